"""HabitRank's reasons for lists that were made elsewhere, as by the evaluator."""

import numpy as np

from recbole_poi.habitrank.arrays import CandidateRules, QueryArrays
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.features import crowd_reasons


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
        reason_of = dict(zip(drawn.poi, crowd_reasons(city.describe(query, drawn), task), strict=True))
        row[:] = [reason_of.get(poi, "") for poi in listed]
    return explained
