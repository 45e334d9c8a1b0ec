"""The seam between a request and a model: queries and the eligible places go in, and lists come out."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import RECENT_HISTORY, Checkins, Crowd, pair_keys
from recbole_poi.core.columns import widened, with_room
from recbole_poi.core.tasks import Task


@dataclass(frozen=True)
class Queries:
    """Some users' queries of one request."""

    task: Task
    users: list[str]
    history: Checkins  # a row for each user
    new_only: bool = False  # no place of the history is eligible
    time: np.ndarray | None = None  # of the request, if it is known: UTC seconds, by user
    local_time: float | None = None  # the same, on the clock of somebody without a history
    near: tuple[float, float] | None = None

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> "Queries":
        """`rows` are distinct, and in order."""
        if len(rows) == len(self):
            return self
        time = None if self.time is None else self.time[rows]
        return replace(self, users=[self.users[row] for row in rows], history=self.history.take(rows), time=time)


class EligiblePlaces(NamedTuple):
    """By place: whether it may be listed."""

    if_unvisited: np.ndarray  # for a query whose history lacks it
    if_visited: np.ndarray
    is_filtered: bool = False  # by the request, so that few may be left
    few: np.ndarray | None = None  # the numbers of `if_unvisited`, where they are at hand

    def among(self, allowed: np.ndarray) -> "EligiblePlaces":
        return EligiblePlaces(self.if_unvisited & allowed, self.if_visited & allowed, is_filtered=True)


class Lists(NamedTuple):
    """All are [queries, k], best first."""

    poi: np.ndarray  # 0 where fewer than k are eligible
    score: np.ndarray
    reason: np.ndarray  # a few words, where the scorer knows something that the history doesn't tell

    @classmethod
    def empty(cls, n_queries: int, k: int) -> "Lists":
        lists = cls(np.zeros((n_queries, k), np.int64), np.empty((n_queries, k)), np.empty((n_queries, k), object))
        lists.score.fill(-np.inf)
        lists.reason.fill("")
        return lists

    def put(self, rows: np.ndarray | slice, others: "Lists") -> None:
        for mine, theirs in zip(self, others, strict=True):
            mine[rows] = theirs


class Scorer(ABC):
    """Anything that makes lists. One thread at a time may use it."""

    name: str  # which its lists go under
    ranks_by_near: bool = False  # its scores heed `Queries.near`. Any other's lists are reranked by distance.
    # Up to this k, a list is the start of any longer one. Past it, a scorer that draws a shortlist draws another.
    steady_k: float = 100

    def can_answer(self, queries: Queries) -> np.ndarray:
        """By query. The next scorer of the chain is asked about the others."""
        return queries.history.lengths > 0

    @abstractmethod
    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        """Equal scores go in order of the places' numbers."""

    def has_no_training_for(self, task: Task, pois: np.ndarray) -> np.ndarray:
        """Which of these places it has learnt nothing about."""
        return np.zeros(len(pois), bool)


class HistoryLimit:
    """How much of a history the property `history` lets a model read, when it predicts the next check-in."""

    def __init__(self, history: str, crowd: Crowd) -> None:
        self._setting, self._users = history, crowd.users
        self._trained_until = crowd.checkins.last("time", -np.inf)

    def readable(self, queries: Queries) -> Checkins:
        history = queries.history
        if self._setting == "whole" or queries.new_only or not queries.task.has_target_time:
            return history
        kept = history.in_last_session()
        if self._setting == "training+session":
            kept |= history.time <= self._trained_until[self._users.numbers(queries.users)][history.row]
        return history.where(kept).tail(RECENT_HISTORY)


class MostVisited:
    """Places by their visitors, and equal ones by number."""

    def __init__(self, visitors: np.ndarray) -> None:
        self.visitors = with_room(visitors)
        self.order = with_room(np.argsort(-visitors, kind="stable").astype(np.int32))

    def widened(self, n_places: int) -> "MostVisited":
        """With further places, which have no visitors."""
        later = copy(self)
        later.visitors = widened(self.visitors, n_places)
        later.order = widened(self.order, n_places, np.arange(len(self.order), n_places))
        return later

    def first(self, count: int, eligible: EligiblePlaces) -> np.ndarray:
        """Of those that are eligible if unvisited. It goes through the whole catalogue only where it must."""
        if eligible.few is not None:
            return self._in_order(eligible.few)[:count]
        mask = eligible.if_unvisited
        likely = self.order[: 4 * count]
        if len(found := likely[mask.take(likely)]) >= count:
            return found[:count]
        if np.count_nonzero(mask) < len(mask) // 64:
            return self._in_order(np.flatnonzero(mask))[:count]
        return self.order[mask[self.order]][:count]

    def _in_order(self, pois: np.ndarray) -> np.ndarray:
        keys = pair_keys(-self.visitors[pois], pois)
        keys.sort()
        return keys.astype(np.int32)


def best_pairs(row: np.ndarray, poi: np.ndarray, score: np.ndarray, n_queries: int, k: int) -> tuple[Lists, np.ndarray]:
    """The lists of scored (query, place) pairs in any order; and which pairs those are, list after list."""
    order = np.lexsort((poi, -score, row))
    row = row[order]
    rank = np.arange(len(row)) - row.searchsorted(row)
    is_listed = rank < k
    chosen = order[is_listed]
    listed = (row[is_listed], rank[is_listed])
    lists = Lists.empty(n_queries, k)
    lists.poi[listed], lists.score[listed] = poi[chosen], score[chosen]
    return lists, chosen


def best_places(pois: np.ndarray, scores: np.ndarray, k: int) -> Lists:
    """One list, from any number of scored places. One whose score is NaN comes last."""
    if len(pois) > k:
        contenders = ~(scores < -np.partition(-scores, k - 1)[k - 1])
        pois, scores = pois[contenders], scores[contenders]
    return best_pairs(np.zeros(len(pois), np.int64), pois, scores, 1, k)[0]
