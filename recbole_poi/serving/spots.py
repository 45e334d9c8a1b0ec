"""Finding the places in a box on the map."""

import math
from dataclasses import dataclass, replace

import numpy as np

from recbole_poi.core.columns import put, with_room
from recbole_poi.core.places import EARTH_RADIUS_KM, MOST_LOOSE, Places

_ROUNDING = 1e-4  # degrees; more than float32 loses of a longitude


@dataclass(frozen=True)
class Spots:
    """Some places in the order of their latitudes. Those without one come last."""

    pois: np.ndarray
    latitudes: np.ndarray
    longitudes: np.ndarray
    # Changed places are kept apart, so that a change needn't sort all the others again.
    is_current: np.ndarray | None = None  # by place: its entry above holds
    loose: "Spots | None" = None

    @classmethod
    def of(cls, places: Places, pois: np.ndarray) -> "Spots":
        pois = pois[places.coordinates[pois, 0].argsort()]
        latitudes, longitudes = (places.coordinates[pois, axis].astype(np.float32) for axis in (0, 1))
        return cls(pois.astype(np.int32), latitudes, longitudes)

    @classmethod
    def among(cls, places: Places, mask: np.ndarray) -> "Spots":
        """These can be `updated`."""
        return replace(cls.of(places, np.flatnonzero(mask)), is_current=with_room(mask))

    def updated(self, places: Places, mask: np.ndarray, changed: np.ndarray) -> "Spots":
        """The `changed` places have moved, or have entered or left the mask."""
        assert self.is_current is not None
        if not len(changed):
            return self
        loose = changed[mask[changed]]
        if self.loose:
            loose = np.append(self.loose.pois[~np.isin(self.loose.pois, changed)], loose)
        if len(loose) > MOST_LOOSE:
            return self.among(places, mask)
        outdated = changed[changed < len(self.is_current)]
        is_current = put(self.is_current, outdated, np.zeros(len(outdated), bool))
        return replace(self, is_current=is_current, loose=self.of(places, loose))

    def in_a_box(self, point: tuple[float, float], km: float) -> np.ndarray:
        """The numbers of those in the box around that circle, or within some metres of it."""
        found = self._sorted_in_a_box(point, km).astype(np.int64)
        if self.loose is None or self.is_current is None:
            return found
        return np.concatenate([found[self.is_current[found]], self.loose.in_a_box(point, km)])

    def _sorted_in_a_box(self, point: tuple[float, float], km: float) -> np.ndarray:
        degrees = min(math.degrees(km / EARTH_RADIUS_KM), 180) + _ROUNDING
        band = slice(*self.latitudes.searchsorted(np.array([point[0] - degrees, point[0] + degrees], np.float32)))
        pois, longitudes = self.pois[band], self.longitudes[band]
        across = degrees / max(1e-9, math.cos(math.radians(min(90, abs(point[0]) + degrees))))
        west, east = point[1] - across, point[1] + across
        if west >= -180 and east <= 180:
            return pois[(longitudes >= west) & (longitudes <= east)]
        return pois[abs(abs(longitudes - point[1]) - 180) >= 180 - across]
