"""What HabitRank's features tell of other people's visits to a place. Serving adds all other reasons."""

import numpy as np

from recbole_poi.core.crowd_reasons import PHRASES
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.habitrank.arrays import CandidateRules, QueryArrays
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.features import NAMES

_FOLLOWED, _FOLLOWED_SHARE, _FRIENDS, _ALIKE = map(NAMES.index, ("followed", "followed_share", "friends", "alike"))
_PHRASES = np.array(PHRASES, object)


def reasons(features: np.ndarray, task: str) -> np.ndarray:
    """For each of these candidates."""
    phrase = 2 * (features[:, _FRIENDS] >= MIN_VISITORS) + 4 * (features[:, _ALIKE] >= 0.15)
    if task == "next":
        phrase += (features[:, _FOLLOWED] >= 2) & (features[:, _FOLLOWED_SHARE] >= 0.05)
    return _PHRASES[phrase]


def reasons_of_lists(city: City, queries: QueryArrays, pois: np.ndarray, task: str) -> np.ndarray:
    """For each of `pois`, which is [queries, k], whether it was a candidate or not; "" where it is 0."""
    city.prepare(queries)
    explained = np.full(pois.shape, "", object)
    for query, listed, row in zip(queries.split(1), pois, explained, strict=True):
        wanted = np.unique(listed[listed > 0]).astype(np.int32)
        chosen = np.isin(np.arange(len(city)), wanted)
        count = len(wanted)
        rules = CandidateRules(chosen, chosen, popular=wanted, n_popular=count, visited=count, unvisited=count)
        drawn = city.draw(query, rules)
        reason_of = dict(zip(drawn.poi, reasons(city.describe(query, drawn), task), strict=True))
        row[:] = [reason_of.get(poi, "") for poi in listed]
    return explained
