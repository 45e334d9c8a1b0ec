"""Who has been where, by all stored check-ins. The privacy rule and `similar` go by it."""

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.columns import with_room
from recbole_poi.core.privacy import Attendance, attendance


class VisitCounts:
    def __init__(self, checkins: Checkins, n_places: int, without_double_taps: Checkins | None = None) -> None:
        """The last has the same visitors. Where a crowd holds it anyway, keeping it takes no memory."""
        visits = checkins.visits()
        visitors, homelike = attendance(visits.poi, visits.times, n_places)
        self.attendance = Attendance(with_room(visitors.astype(np.int32)), with_room(homelike))
        self.checkins = np.bincount(checkins.poi, minlength=n_places).astype(np.int32)  # by place
        kept = checkins if without_double_taps is None else without_double_taps
        self._visited = Checkins(kept.offsets, {"poi": kept.poi})

    def visitors_of(self, poi: int) -> np.ndarray:
        return np.unique(self._visited.offsets.searchsorted(np.flatnonzero(self._visited.poi == poi), "right") - 1)

    def shared_visitors(self, poi: int) -> np.ndarray:
        """By place: how many of this one's visitors have been there too."""
        return np.bincount(self._visited.take(self.visitors_of(poi)).visits().poi, minlength=len(self.checkins))
