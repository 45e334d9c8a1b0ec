"""From the features of HabitRank's candidates to their reasons."""

from typing import NamedTuple

import numpy as np

from recbole_poi.habitrank.arrays import CandidateRules, QueryArrays
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.features import NAMES
from recbole_poi.habitrank.reasons import FEATURES_TOLD, Reason

_COLUMNS_TOLD = [NAMES.index(name) for name in FEATURES_TOLD]


class Explainer(NamedTuple):
    """What reasons may say beside the features. No score reads it."""

    visitors: np.ndarray  # by POI: distinct users in all the data, and not only in the crowd
    surveyed: np.ndarray  # by POI: its coordinates are its own, and no estimate

    def reasons(
        self, queries: QueryArrays, row: np.ndarray, poi: np.ndarray, features: np.ndarray, task: str
    ) -> list[Reason]:
        """For each of these candidates."""
        exact = self.surveyed[queries.poi]
        guessed = np.append(0, np.cumsum(~exact))
        facts = np.column_stack([features[:, _COLUMNS_TOLD], self.visitors[poi]])
        for name, known in (
            ("km_from_last", exact[queries.stop - 1]),
            ("km_from_nearest", guessed[queries.stop] == guessed[queries.start]),
        ):
            facts[~(known[row] & self.surveyed[poi]), FEATURES_TOLD.index(name)] = np.inf
        timed = bool(queries.timed[0])
        return [Reason(each, task, timed) for each in facts]

    def of_lists(self, city: City, queries: QueryArrays, pois: np.ndarray, task: str) -> np.ndarray:
        """For each of `pois`, which is [queries, k], whether it was a candidate or not; "" where it is 0."""
        city.prepare(queries)
        explained = np.full(pois.shape, "", object)
        for query, listed, row in zip(queries.split(1), pois, explained, strict=True):
            wanted = np.unique(listed[listed > 0]).astype(np.int32)
            chosen = np.isin(np.arange(len(city)), wanted)
            count = len(wanted)
            rules = CandidateRules(chosen, chosen, popular=wanted, n_popular=count, visited=count, unvisited=count)
            drawn = city.draw(query, rules)
            reasons = self.reasons(query, drawn.query, drawn.poi, city.describe(query, drawn), task)
            reason_of = dict(zip(drawn.poi, reasons, strict=True))
            row[:] = [reason_of.get(poi, "") for poi in listed]
        return explained
