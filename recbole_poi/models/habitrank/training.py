"""How HabitRank learns. A training query is the start of a training timeline, and its truth is what came after."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_poi.core.progress import tracked
from recbole_poi.core.times import HOUR
from recbole_poi.data.timelines import Timelines, expand_ranges, is_among, pair_keys
from recbole_poi.habitrank.arrays import CandidateRules, Candidates, QueryArrays
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.threads import Mapper
from recbole_poi.models.habitrank.network import TrainableNetwork

_HORIZON = 0.25  # the future that is learnt is this share of the history's length...
_SHORTEST_HORIZON, _LONGEST_HORIZON = 5, 200  # ...within these numbers of check-ins
_ALWAYS_KEPT = 8  # wrong candidates further down the cheap order are sampled...
_LEAST_CHANCE = 0.1  # ...with at least this chance...
_TIMED_CHANCE = 0.5  # ...and more thinly when the query is asked again with its target's time
_OUTING = 3 * HOUR  # a check-in so soon after another shows where people go from a position
_EXACT_SHARE = 0.4  # of such positions are a place's own coordinates...
_LEAST_ERROR_KM, _MOST_ERROR_KM = 0.005, 0.15  # ...and the others are as far off as a phone's
_BATCHES_AT_ONCE = 32
_WARM_UP_STEPS = 20
_UNTIMED_HEADS = slice(3)  # of HEADS: future, new and next
_TIMED_HEADS = slice(3, 4)


class TrainingPairs(NamedTuple):
    """Training queries with a sample of their candidates."""

    query: Tensor  # [pairs]
    features: Tensor  # [pairs, features], compressed and in half precision
    is_next: Tensor  # [pairs]
    stands_for: Tensor  # how many candidates this one represents, after sampling

    def to(self, device: torch.device) -> "TrainingPairs":
        return TrainingPairs(*(values.to(device) for values in self))


class TrainingBatch(NamedTuple):
    untimed: TrainingPairs
    timed: TrainingPairs  # the same queries, told the target's time
    visited: Tensor  # [untimed pairs]
    is_ahead: Tensor  # among the check-ins within the horizon
    weight: Tensor  # [queries], in `future` and `new`, which ask a heavy user no more often than a light one


def training_queries(timelines: Timelines, most: int, by_session: bool) -> QueryArrays:
    """Up to `most` queries, in random order."""
    targets = (timelines.position > 0).nonzero()[:, 0]
    return _queries_before(targets[torch.randperm(len(targets))[:most]], timelines, by_session)


def near_queries(city: City, timelines: Timelines, most: int, by_session: bool) -> QueryArrays:
    """Up to `most`. Each stops short of a check-in, is told only where that was, and has the next as its target."""
    gap = timelines.time.roll(-1) - timelines.time
    moves_on = (timelines.position.roll(-1) > 1) & (timelines.poi.roll(-1) != timelines.poi)
    located = torch.from_numpy(city.catalogue.located)[timelines.poi]
    # Where times are only dates, or missing, the order of check-ins says nothing.
    withheld = (moves_on & located & (gap > 0) & (gap <= _OUTING)).nonzero()[:, 0]
    queries = _queries_before(withheld[torch.randperm(len(withheld))[:most]], timelines, by_session)
    return city.standing_at(queries, _roughly(city.catalogue.point[queries.poi[queries.stop], :3]))


def _roughly(points: np.ndarray) -> np.ndarray:
    spread = _LEAST_ERROR_KM * (_MOST_ERROR_KM / _LEAST_ERROR_KM) ** torch.rand(len(points), 1)
    spread *= torch.rand(len(points), 1) > _EXACT_SHARE
    error = (spread * torch.randn(len(points), 3)).numpy()
    upward = points / np.linalg.norm(points, axis=1, keepdims=True)
    return points + error - upward * (error * upward).sum(axis=1, keepdims=True)


def _queries_before(stop: Tensor, timelines: Timelines, by_session: bool) -> QueryArrays:
    user = timelines.user[stop]
    start = timelines.session_start[stop - 1] if by_session else timelines.offsets[user]
    return QueryArrays(
        user=user.numpy(),
        start=start.numpy(),
        stop=stop.numpy(),
        now=timelines.time[stop - 1].numpy(),
        timed=np.zeros(len(stop), bool),
        poi=timelines.poi.int().contiguous().numpy(),
        time=timelines.time.contiguous().numpy(),
        clock=timelines.numpy().local_time,
    )


def batches(
    pieces: list[QueryArrays], map_in_threads: Mapper, rules: CandidateRules, network: TrainableNetwork
) -> Iterator[TrainingBatch]:
    """One for each piece. The truth is never added to the candidates, so that they are what they will be in scoring."""
    for first in range(0, len(pieces), _BATCHES_AT_ONCE):
        some = pieces[first : first + _BATCHES_AT_ONCE]
        drawn = list(map_in_threads(lambda city, queries: city.draw(queries, rules), some))
        # Here, and not in the threads, so that a seed gives the same with any number of them.
        uniform_draws = [[torch.rand(len(candidates.poi)).numpy() for _ in range(2)] for candidates in drawn]
        yield from map_in_threads(partial(_batch, network=network), some, drawn, uniform_draws)


def _batch(
    city: City,
    queries: QueryArrays,
    drawn: Candidates,
    uniform_draws: list[np.ndarray],
    *,
    network: TrainableNetwork,
) -> TrainingBatch:
    query = drawn.query
    timeline_end = city.crowd.start[queries.user + 1]
    horizon = np.clip(_HORIZON * (queries.stop - queries.start), _SHORTEST_HORIZON, _LONGEST_HORIZON).astype(np.int64)
    target = queries.stop
    counts = np.ones(len(query), bool)
    if queries.is_near:
        target = queries.stop + 1
        horizon = np.full_like(horizon, _SHORTEST_HORIZON)
        # Somebody who is merely beside a place may well want it, though this one has just been there.
        withheld = queries.poi[queries.stop]
        is_exact = (queries.here == city.catalogue.point[withheld, :3]).all(axis=1)
        counts = is_exact[query] | (drawn.poi != withheld[query])
    horizon_end = np.minimum(timeline_end, target + horizon)
    is_ahead = _is_among_checkins(target, horizon_end, queries, drawn)
    is_next = drawn.poi == queries.poi[target][query]

    def pairs(asked: QueryArrays, kept: np.ndarray, chance: np.ndarray) -> TrainingPairs:
        features = torch.from_numpy(city.describe(asked, drawn.only(kept))).to(network.units.device)
        return TrainingPairs(
            query=torch.from_numpy(query[kept]),
            features=network.compress(features).half().cpu(),
            is_next=torch.from_numpy(is_next[kept]),
            stands_for=torch.from_numpy(1 / chance[kept]).float(),
        )

    untimed_draws, timed_draws = uniform_draws
    chance_if_wrong = np.clip(_ALWAYS_KEPT / (1.0 + drawn.rank), _LEAST_CHANCE, 1)
    untimed_chance = np.where(is_ahead, 1, chance_if_wrong)
    untimed_kept = counts & (untimed_draws < untimed_chance)

    timed_queries = queries._replace(now=np.maximum(queries.now, queries.time[queries.stop]), timed=~queries.timed)
    # Only `next` is learnt with the time, and a query whose target isn't a candidate teaches it nothing.
    has_target = np.bincount(query, is_next, len(queries.user)) > 0
    timed_chance = np.where(is_next, 1, chance_if_wrong * np.where(drawn.visited, 1, _TIMED_CHANCE)) * has_target[query]
    timed_kept = counts & (timed_draws < timed_chance)

    share_of_horizon = (horizon_end - target) / horizon
    weight = share_of_horizon / np.sqrt(timeline_end - queries.start)
    return TrainingBatch(
        untimed=pairs(queries, untimed_kept, untimed_chance),
        timed=pairs(timed_queries, timed_kept, timed_chance),
        visited=torch.from_numpy(drawn.visited[untimed_kept]),
        is_ahead=torch.from_numpy(is_ahead[untimed_kept]),
        weight=torch.from_numpy(weight.astype(np.float32)),
    )


def _is_among_checkins(first: np.ndarray, end: np.ndarray, queries: QueryArrays, drawn: Candidates) -> np.ndarray:
    """For each candidate: is it among the check-ins `first:end` of its query?"""
    query, checkin = expand_ranges(torch.from_numpy(first), torch.from_numpy(end))
    truth = pair_keys(query, torch.from_numpy(queries.poi)[checkin].long()).unique()
    candidates = pair_keys(torch.from_numpy(drawn.query), torch.from_numpy(drawn.poi))
    return is_among(candidates, truth).numpy()


def losses(network: TrainableNetwork, batch: TrainingBatch) -> dict[str, Tensor]:
    """`future` asks of each candidate whether it lies ahead; `new` and `next` are softmaxes over a query's own."""
    device = network.units.device
    n_queries = len(batch.weight)
    pairs = batch.untimed.to(device)
    is_ahead = batch.is_ahead.to(device)
    is_new = ~batch.visited.to(device)
    query_weight = batch.weight.to(device)
    weight = (query_weight / query_weight.mean())[pairs.query]

    scores = network(pairs.features.float(), _UNTIMED_HEADS)
    next_loss = _next_loss(scores[:, 2], pairs, n_queries)
    # Few candidates lie ahead, so the logits start out low.
    errors = F.binary_cross_entropy_with_logits(scores[:, 0] - 3, is_ahead.float(), reduction="none")
    log_p_new = _log_softmax(scores[:, 1][is_new], pairs.stands_for[is_new], pairs.query[is_new], n_queries)

    timed_pairs = batch.timed.to(device)
    timed_scores = network(timed_pairs.features.float(), _TIMED_HEADS)
    # A query has one next check-in and many ahead; the factors bring the losses to about one size.
    return {
        "future": 0.25 * (errors * pairs.stands_for * weight).sum() / n_queries,
        "new": -0.6 * (log_p_new * (is_ahead * weight)[is_new]).sum() / n_queries,
        "next": next_loss,
        "next_at_time": 0.7 * _next_loss(timed_scores[:, 0], timed_pairs, n_queries),
    }


def _next_loss(scores: Tensor, pairs: TrainingPairs, n_queries: int) -> Tensor:
    log_p = _log_softmax(scores, pairs.stands_for, pairs.query, n_queries)
    return -(log_p * pairs.is_next).sum() / n_queries


def _log_softmax(scores: Tensor, weights: Tensor, query: Tensor, n_queries: int) -> Tensor:
    """Within each query, each candidate counting `weights` times."""
    top = scores.new_zeros(n_queries).scatter_reduce(0, query, scores.detach(), "amax", include_self=False)
    scores = scores - top[query]
    totals = scores.new_zeros(n_queries).index_add(0, query, scores.exp() * weights)
    return scores - totals.index_select(0, query).log()


def sample_values(batches: Sequence[TrainingBatch], most: int = 64) -> Tensor:
    """Compressed features, to standardise by."""
    some = batches[:: math.ceil(len(batches) / most)]
    return torch.cat([pairs.features for batch in some for pairs in (batch.untimed, batch.timed)]).float()


def learn(
    network: TrainableNetwork,
    batches: Sequence[TrainingBatch],
    passes: int,
    optimizer: torch.optim.Optimizer,
    end_pass: Callable[[dict[str, float]], None] = lambda losses: None,
) -> dict[str, float]:
    """With a rate that falls to nothing. Gives the last pass's mean losses."""
    steps = passes * len(batches)

    def share_of_rate(step: int) -> float:
        return min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_rate)
    for number in range(1, passes + 1):
        means: dict[str, float] = {}
        for index in tracked(torch.randperm(len(batches)).tolist(), f"Training, pass {number} of {passes}"):
            by_task = losses(network, batches[index])
            optimizer.zero_grad()
            torch.stack(list(by_task.values())).sum().backward()
            optimizer.step()
            schedule.step()
            means = {task: means.get(task, 0) + loss.item() / len(batches) for task, loss in by_task.items()}
        end_pass(means)
    return means
