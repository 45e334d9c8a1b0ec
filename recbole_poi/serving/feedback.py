"""How dislikes and saves reach a scorer, which knows only histories."""

import numpy as np

from recbole_poi.core.checkins import SESSION_GAP, Checkins
from recbole_poi.core.scoring import EligiblePlaces, Lists, Scorer
from recbole_poi.serving.history import Situation
from recbole_poi.serving.rerank import Source

_MOST_SAVES = 200  # the latest, which count as taste
_FIRST_SAVED, _SAVED_EVERY = 2, 5  # positions in a list of unvisited places


def by_row(checkins: Checkins, rows: np.ndarray) -> list[list[int]]:
    """The places of each of these rows."""
    return [checkins.poi[checkins.offsets[row] : checkins.offsets[row + 1]].tolist() for row in rows]


def visible_saves(saved: Checkins, history: Checkins, shown: np.ndarray) -> Checkins:
    """A scorer may list any place of a history, so a hidden one mustn't get there by being saved."""
    return saved.where(shown[saved.poi] | history.holds(saved.row, saved.poi))


def taste(situation: Situation) -> Checkins:
    """The history as scorers are to see it: without the disliked places, and with a check-in at each saved one.

    Those come before the last check-in's session, so that none passes for where the user is.
    """
    assert situation.feedback is not None
    liked = situation.liked
    saved = situation.feedback.saved.tail(_MOST_SAVES)
    if not len(saved):
        return liked
    latest = liked.last("time", np.inf) - SESSION_GAP - 1
    if situation.at is not None:
        latest = np.minimum(latest, situation.at - 1)
    times = {"time": np.minimum(saved.time, latest[saved.row]), "utc_offset": liked.last("utc_offset", 0)[saved.row]}
    both = liked.followed_by(Checkins(saved.offsets, saved.columns | times).with_columns(liked.kinds))
    order = np.lexsort((np.where(saved.lengths[both.row] > 0, both.time, 0), both.row))
    return Checkins(both.offsets, {name: values[order] for name, values in both.columns.items()})


def with_saved_places(source: Source, situation: Situation) -> Source:
    """For lists of unvisited places. The scorer takes saved ones for visited, so they are put back, latest first."""
    assert situation.feedback is not None
    saved = situation.feedback.saved.tail(_MOST_SAVES)
    unvisited = saved.where(~situation.history.holds(saved.row, saved.poi))

    def top_k(rows: np.ndarray, k: int, eligible: EligiblePlaces) -> Lists:
        lists = source.top_k(rows, k, eligible)
        for position, own in enumerate(by_row(unvisited, rows)):
            if pois := [poi for poi in reversed(own) if eligible.if_unvisited[poi]]:
                _insert(pois, Lists(*(values[position] for values in lists)))
        return lists

    # Where a saved place comes depends on what else is eligible, as with a shortlist.
    return source._replace(top_k=top_k, steady_k=min(source.steady_k, Scorer.steady_k))


def _insert(pois: list[int], one: Lists) -> None:
    """Each takes the score of the place before it."""
    kept = (one.poi > 0) & ~np.isin(one.poi, pois)
    poi, score, reason = (values[kept] for values in one)
    before = np.minimum(_FIRST_SAVED + (_SAVED_EVERY - 1) * np.arange(len(pois)), len(poi))
    scores = score[before - 1] if len(poi) else 0
    longer = np.insert(poi, before, pois), np.insert(score, before, scores), np.insert(reason, before, "")
    for values, with_saved in zip(one, longer, strict=True):
        values[: len(with_saved)] = with_saved[: len(values)]
