"""The user's own favourites and saved places, those that are due first. No model has a part in it."""

import math

import numpy as np

from recbole_poi.core.checkins import Checkins, distinct, pair_keys
from recbole_poi.core.scoring import EligiblePlaces, Lists, best_pairs
from recbole_poi.core.times import DAY
from recbole_poi.serving.eligibility import Catalogue
from recbole_poi.serving.history import Situation
from recbole_poi.serving.rerank import Source

NAME = "Favourites"
_SAVED_AS_DAYS = 3  # a saved place counts as one that was visited on so many further days
_RHYTHM_DAYS = 3  # with visits on fewer days, a place has no rhythm to speak of
_USUAL_GAP = 14  # days, after which such a place is due
_REGULAR_GAPS = 3  # a reason tells of a rhythm if so many gaps, and most, are from half to twice the median
_LOW_BITS = 2**32 - 1
_LAPSED_GAPS, _LAPSED_DAYS = 4, 30  # past both since the last visit, a habit may have been given up


def favourites(situation: Situation, catalogue: Catalogue, has_dates: np.ndarray) -> Source:
    """First come the favourites that are due and the saved places, then other favourites, then places tried once.

    `has_dates` says by row whether the history's times are real.
    """
    history = situation.liked
    saved = history.where(np.zeros(len(history), bool)) if situation.feedback is None else situation.feedback.saved
    keys = np.union1d(pair_keys(history.row, history.poi), pair_keys(saved.row, saved.poi))
    row, poi = keys >> 32, keys & _LOW_BITS
    rhythm = _Rhythm(history, keys)
    days, gap = rhythm.days, rhythm.gap
    is_saved = saved.holds(row, poi)

    now = situation.history.last("time", 0.0) if situation.at is None else situation.at
    since = (now[row] - rhythm.last) / DAY  # infinite for a saved place without a visit
    patience = np.maximum(_LAPSED_GAPS * gap, _LAPSED_DAYS)
    is_ripe = since >= gap - 0.5  # the hour needn't have come round
    is_due = is_ripe & (since <= patience) & (days >= _RHYTHM_DAYS)

    tier = np.where(is_due | (is_saved & is_ripe), 3, np.where(is_saved | (days > 1), 2, 1))
    tier[catalogue.may_be_homes(poi) & ~is_saved] = 0
    ripeness = np.minimum(1, (since + 0.1) / gap)
    freshness = np.where(is_saved, 1, patience / np.maximum(patience, since))
    merit = np.sqrt(days + _SAVED_AS_DAYS * is_saved) * ripeness * freshness
    score = tier + merit / (1 + merit)

    def top_k(rows: np.ndarray, k: int, eligible: EligiblePlaces) -> Lists:
        may_be_listed = np.where(days > 0, eligible.if_visited[poi], eligible.if_unvisited[poi])
        kept = np.flatnonzero(np.isin(row, rows) & may_be_listed)
        lists, chosen = best_pairs(rows.searchsorted(row[kept]), poi[kept], score[kept], len(rows), k)
        for *position, pair in zip(*lists.poi.nonzero(), kept[chosen], strict=True):
            if is_due[pair] and rhythm.is_regular[pair] and has_dates[row[pair]]:
                lists.reason[*position] = [{"code": "due", "every_days": round(gap[pair])}]
        return lists

    return Source(NAME, top_k, steady_k=math.inf, ranks_by_near=False)


class _Rhythm:
    """Of the visits of each pair of a row and a place. Those of one local day count as one."""

    def __init__(self, history: Checkins, keys: np.ndarray) -> None:
        pair = keys.searchsorted(pair_keys(history.row, history.poi))
        self.last = np.full(len(keys), -np.inf)
        np.maximum.at(self.last, pair, history.time)

        all_days, day = np.unique(history.local_time // DAY, return_inverse=True)
        pair_days, _ = distinct(pair_keys(pair, day))
        pair, days = pair_days >> 32, all_days[pair_days & _LOW_BITS]
        self.days = np.bincount(pair, minlength=len(keys))

        follows = pair[1:] == pair[:-1]
        pair, gaps = pair[1:][follows], np.diff(days)[follows]
        n_gaps = np.bincount(pair, minlength=len(keys))
        in_order = np.append(gaps[np.lexsort((gaps, pair))], 0)
        median = in_order[n_gaps.cumsum() - n_gaps + n_gaps // 2]
        self.gap = np.where(self.days >= _RHYTHM_DAYS, median, _USUAL_GAP)
        is_usual = (gaps >= self.gap[pair] / 2) & (gaps <= self.gap[pair] * 2)
        usual_gaps = np.bincount(pair[is_usual], minlength=len(keys))
        self.is_regular = (usual_gaps >= _REGULAR_GAPS) & (2 * usual_gaps > n_gaps)
