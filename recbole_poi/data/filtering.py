"""Which check-ins count: double taps go, then rare POIs and users. Rows are ordered by user, then time."""

import numpy as np

from recbole_poi.settings.schema import ProtocolSettings


def double_taps(user: np.ndarray, poi: np.ndarray, time: np.ndarray, repeat_seconds: float) -> np.ndarray:
    """True where a check-in comes soon enough after its user's previous one at that POI, kept or not."""
    taps = np.zeros(len(user), dtype=bool)
    if repeat_seconds and len(user):
        soon = (np.diff(user) == 0) & (np.abs(np.diff(time)) <= repeat_seconds)
        # Only check-ins with a close neighbour in time can be involved, and they are few.
        close = np.flatnonzero(np.append(soon, False) | np.append(False, soon))
        close = close[np.lexsort((poi[close], user[close]))]
        same = (np.diff(user[close]) == 0) & (np.diff(poi[close]) == 0)
        taps[close[1:]] = same & (np.abs(np.diff(time[close])) <= repeat_seconds)
    return taps


def passes_filter(user: np.ndarray, poi: np.ndarray, settings: ProtocolSettings) -> np.ndarray:
    """True for the rows left once the limits on POIs and users, applied again and again, remove nothing more."""
    if not len(user):
        return np.zeros(0, dtype=bool)
    n_users, n_pois = int(user.max()) + 1, int(poi.max()) + 1
    pairs, times = np.unique(user.astype(np.int64) * n_pois + poi, return_counts=True)
    pair_user, pair_poi = np.divmod(pairs, n_pois)
    while True:
        checkins = np.bincount(pair_user, times, n_users)
        good_user = (checkins >= settings.min_user_checkins) & _within(checkins, settings.user_inter_num_interval)
        good_poi = np.bincount(pair_poi, minlength=n_pois) >= settings.min_poi_users
        good_poi &= _within(np.bincount(pair_poi, times, n_pois), settings.item_inter_num_interval)
        keep = good_user[pair_user] & good_poi[pair_poi]
        if keep.all():
            return (checkins > 0)[user] & (np.bincount(pair_poi, minlength=n_pois) > 0)[poi]
        pair_user, pair_poi, times = pair_user[keep], pair_poi[keep], times[keep]


def _within(counts: np.ndarray, intervals: str | None) -> np.ndarray:
    inside = np.full(len(counts), intervals is None)
    for interval in intervals.replace(" ", "").split(";") if intervals else ():
        low, high = map(float, interval[1:-1].split(","))
        above = counts >= low if interval[0] == "[" else counts > low
        inside |= above & (counts <= high if interval[-1] == "]" else counts < high)
    return inside
