"""What scenarios know of kinds of place: which are chains, and at which hours people go to each category."""

from collections import Counter

import numpy as np

from recbole_poi.core.times import DAY, HOUR
from recbole_poi.serving.eligibility import Catalogue
from recbole_poi.serving.scorers import CrowdCounts

_BRANCHES = 3  # make a chain
_AS_IF_CHECKINS = 20  # at everybody's hours are added to a category's own, so that a few decide little
_LEAST_FIT = 0.05


class PlaceKinds:
    """Hidden places have no say. It is counted at a refresh, and knows nothing of what comes before the next."""

    def __init__(self, catalogue: Catalogue, counts: CrowdCounts) -> None:
        self._is_chain = _chains(catalogue)
        self._fit = _fit_for_hours(catalogue, counts)

    def is_chain(self, pois: np.ndarray) -> np.ndarray:
        return self._is_chain.take(pois, mode="clip")

    def fit_for_hour(self, categories: np.ndarray, local_time: float) -> np.ndarray:
        """By code, up to 1. It is low for pubs at six in the morning, whether or not their opening hours are known."""
        return self._fit[int(local_time % DAY // HOUR)].take(categories, mode="clip")


def _chains(catalogue: Catalogue) -> np.ndarray:
    """By place, and then False."""
    is_chain = np.zeros(len(catalogue.places) + 1, bool)
    if catalogue.places.has_names:
        shown = np.flatnonzero(catalogue.shown)
        names = catalogue.places.name[shown].tolist()
        chains = {name for name, branches in Counter(names).items() if name and branches >= _BRANCHES}
        is_chain[shown] = [name in chains for name in names]
    return is_chain


def _fit_for_hours(catalogue: Catalogue, counts: CrowdCounts) -> np.ndarray:
    """[24, categories + 1]: the share of a category's check-ins around that hour, over the share of all."""
    category = catalogue.places.category
    n_columns = len(category.texts) + 1
    checkins = np.zeros(24 * n_columns)
    for some in counts.crowd.checkins.pieces():
        cells = (some.local_time // HOUR % 24).astype(int) * n_columns + category.codes[some.poi]
        checkins += np.bincount(cells[catalogue.shown[some.poi]], minlength=len(checkins))
    by_hour = checkins.reshape(24, n_columns)
    around = by_hour + np.roll(by_hour, 1, axis=0) + np.roll(by_hour, -1, axis=0)
    share_of_all = (around.sum(axis=1, keepdims=True) + 3) / (by_hour.sum() + 24)
    fit = (around / share_of_all + _AS_IF_CHECKINS) / (by_hour.sum(axis=0) + _AS_IF_CHECKINS)
    return fit.clip(_LEAST_FIT, 1).astype(np.float32)
