"""What the values in a table's first rows say of its columns, for a role that no name fills."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from recbole_poi.core.times import parse_time
from recbole_poi.sources.shapes import SHAPE
from recbole_poi.sources.tables import InputTable

_DEGREES = r"[-+]?\d{1,3}[.,]\d+"
_BEYOND_THE_POLES = r"[-+]?(9\d|1\d\d)[.,]"


def mostly(cells: Sequence[str], pattern: str) -> bool:
    return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > sum(map(bool, cells)) / 2


def holds_shapes(table: InputTable) -> list[int]:
    """The columns of WKT, WKB or GeoJSON, which can be nothing else."""
    return [at for at in range(table.width) if mostly(table.column(at), f"(?:{SHAPE})(?s:.*)")]


def times_of(cells: Sequence[str]) -> list[float]:
    """Each cell's clock, with a doubtful date read either way; NaN for what is no time."""
    readings = ([parse_time(cell[:64], order)[0] for order in (None, "day_first", "month_first")] for cell in cells)
    return [next(filter(math.isfinite, clocks), math.nan) for clocks in readings]


def columns_that_fit(table: InputTable, found: Mapping[str, int], missing: Collection[str]) -> dict[str, int]:
    """A guess at a column for each missing role, for the user to confirm."""
    free = {at: table.column(at) for at in range(table.width) if at not in found.values() and any(table.column(at))}
    fitting: dict[str, int] = {}

    def choose(role: str, options: Sequence[int]) -> None:
        if options := [at for at in options if at not in fitting.values()]:
            fitting[role] = options[0]

    times = [at for at, cells in free.items() if sum(map(math.isfinite, times_of(cells))) > len(cells) / 2]
    degrees = [at for at, cells in free.items() if mostly(cells, _DEGREES) and re.search(r"[.,]\d\d", " ".join(cells))]
    pairs = [at for at, cells in free.items() if mostly(cells, rf"[(\[]?{_DEGREES}[,; ]+{_DEGREES}[)\]]?")]
    # A long id can look like a Unix time, so a written time comes first.
    choose("time", sorted(times, key=lambda at: mostly(free[at], r"[\d.]+")) if "time" in missing else [])
    eastings = [at for at in degrees if _is_longitude(free[at]) or (table.header and table.header[at].lower() == "x")]
    choose("latitude", [at for at in degrees if at not in eastings] if "latitude" in missing else [])
    choose("longitude", eastings + degrees if "longitude" in missing else [])
    if "latitude" in missing and "longitude" not in fitting and pairs:
        choose("lon_lat" if _is_longitude(free[pairs[0]]) or free[pairs[0]][0][:1] == "[" else "lat_lon", pairs)

    ids = [at for at in free if at not in (*degrees, *pairs, *fitting.values()) and mostly(free[at], r"\S+")]
    spots = [table.column(at) for role, at in (dict(found) | fitting).items() if role.startswith(("lat", "lon"))]

    def misfit(at: int) -> int:
        """A POI's id changes with its coordinates, and with nothing else. Without them, POIs outnumber users."""
        together = len(set(zip(free[at], *spots, strict=True)))
        alone = len(set(free[at]))
        return 2 * together - alone if spots else -alone

    # Among equals, the user's column usually comes first. One in which nothing repeats may only number the rows.
    choose("poi", sorted(ids, key=lambda at: (misfit(at), -at)) if "poi" in missing else [])
    choose("user", sorted(ids, key=lambda at: len(set(free[at])) == len(free[at])) if "user" in missing else [])
    return dict(sorted(fitting.items(), key=lambda pair: pair[1]))


def _is_longitude(cells: Sequence[str]) -> bool:
    return any(re.match(_BEYOND_THE_POLES, cell.lstrip("([")) for cell in cells)
