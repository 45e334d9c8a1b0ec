"""Training queries: cuts inside the training timelines, with their candidates and what came after."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.timelines import Timelines, expand_ranges, is_among, pair_keys
from recbole_poi.models.habitrank.arrays import Crowd, POIArrays, QueryArrays, local_clock
from recbole_poi.models.habitrank.candidates import CandidateRules, draw
from recbole_poi.models.habitrank.features import Features, describe
from recbole_poi.models.habitrank.network import Scorer

_HORIZON = 0.25  # the future that is learnt is this share of the history's length...
_SHORTEST_HORIZON, _LONGEST_HORIZON = 5, 200  # ...within these numbers of check-ins
_ALWAYS_KEPT, _LEAST_CHANCE = 8, 0.1  # wrong candidates further down the cheap order are sampled


class TrainingBatch(NamedTuple):
    """One batch of cuts."""

    pairs: Features  # with compressed values, in half precision
    visited: Tensor  # [pairs]
    is_next: Tensor
    is_ahead: Tensor  # among the check-ins within the horizon
    stands_for: Tensor  # how many candidates this one represents, after sampling
    timed: Tensor  # [queries]
    weight: Tensor  # [queries], in `future` and `new`, which query_arrays a heavy user no more often than a light one


def cut(timelines: Timelines, most: int, also_timed: bool) -> QueryArrays:
    """Up to `most` queries, in random order. With `also_timed`, half of them know their target's time."""
    targets = (timelines.position > 0).nonzero()[:, 0]
    chosen = torch.randperm(len(targets) * (1 + also_timed))[:most]
    stop, timed, time = targets[chosen % len(targets)], chosen >= len(targets), timelines.time
    user, now = timelines.user[stop], torch.where(timed, time[stop].maximum(time[stop - 1]), time[stop - 1])
    parts = user, timelines.offsets[user], stop, now, timed, timelines.poi.int(), time
    clock = local_clock(time.numpy(), timelines.fields["utc_offset"].numpy())
    return QueryArrays._make([*(values.contiguous().numpy() for values in parts), clock])


def prepare(
    queries: QueryArrays, crowd: Crowd, catalogue: POIArrays, rules: CandidateRules, scorer: Scorer
) -> TrainingBatch:
    """The truth is never slipped in among the candidates, so that they are what they will be in scoring."""
    drawn = draw(queries, crowd, catalogue, rules)
    query, end = drawn.query, crowd.start[queries.user + 1]
    horizon = np.clip(_HORIZON * (queries.stop - queries.start), _SHORTEST_HORIZON, _LONGEST_HORIZON).astype(np.int64)
    reach = np.minimum(end, queries.stop + horizon)
    owner, ahead = expand_ranges(torch.from_numpy(queries.stop), torch.from_numpy(reach))
    truth = pair_keys(owner, torch.from_numpy(queries.poi)[ahead].long()).unique()
    is_ahead = is_among(pair_keys(torch.from_numpy(query), torch.from_numpy(drawn.poi)), truth).numpy()
    is_next = drawn.poi == queries.poi[queries.stop][query]

    chance = np.where(is_ahead, 1, np.clip(_ALWAYS_KEPT / (1.0 + drawn.rank), _LEAST_CHANCE, 1)).astype(np.float32)
    kept = torch.rand(len(chance)).numpy() < chance
    pairs = describe(queries, crowd, catalogue, drawn.only(kept))
    pairs = pairs._replace(values=scorer.compress(pairs.values.to(scorer.units.device)).half().cpu())
    weight = ((reach - queries.stop) / horizon / np.sqrt(end - queries.start)).astype(np.float32)
    parts = drawn.visited[kept], is_next[kept], is_ahead[kept], 1 / chance[kept], queries.timed, weight
    return TrainingBatch(pairs, *map(torch.from_numpy, parts))


def losses(scorer: Scorer, batch: TrainingBatch) -> dict[str, Tensor]:
    """`future` asks of each candidate whether it lies ahead; `new` and `next` are softmaxes over a query's own."""
    device = scorer.units.device
    pairs = batch.pairs.to(device)
    visited, is_next, is_ahead, stands_for, timed, weight = (values.to(device) for values in batch[1:])
    query, count = pairs.query, len(timed)
    scores = scorer(pairs._replace(values=pairs.values.float()), slice(4 if batch.timed.any() else 3))
    future, new, untimed, at_time = scores[:, 0], scores[:, 1], scores[:, 2], scores[:, -1]
    weight = (weight / weight.mean() * ~timed)[query]
    # Few candidates lie ahead, so the logits start out low.
    errors = torch.nn.functional.binary_cross_entropy_with_logits(future - 3, is_ahead.float(), reduction="none")
    following = _log_softmax(torch.where(timed[query], at_time, untimed), stands_for, query, count)
    discovered = _log_softmax(new[~visited], stands_for[~visited], query[~visited], count)
    # A cut has one next check-in and many ahead; the factors bring the three losses to about one size.
    return {
        "future": 0.25 * (errors * stands_for * weight).sum() / count,
        "new": -0.3 * (discovered * (is_ahead * weight)[~visited]).sum() / count,
        "next": -(following * is_next).sum() / count,
    }


def _log_softmax(scores: Tensor, weights: Tensor, query: Tensor, count: int) -> Tensor:
    """Within each query, each candidate counting `weights` times."""
    top = scores.new_zeros(count).scatter_reduce(0, query, scores.detach(), "amax", include_self=False)
    scores = scores - top[query]
    totals = scores.new_zeros(count).index_add(0, query, scores.exp() * weights)
    return scores - totals.index_select(0, query).log()


def learn(
    scorer: Scorer, batches: list[TrainingBatch], passes: int, optimizer: torch.optim.Optimizer
) -> dict[str, float]:
    """With a rate that falls to nothing. Gives the last pass's mean losses."""
    scorer.calibrate(torch.cat([batch.pairs.values for batch in batches[:64]]).to(scorer.units))
    steps = passes * len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1 - step / steps))
    for _ in range(passes):
        means: dict[str, float] = {}
        for index in torch.randperm(len(batches)).tolist():
            by_task = losses(scorer, batches[index])
            optimizer.zero_grad()
            torch.stack(list(by_task.values())).sum().backward()
            optimizer.step()
            schedule.step()
            means = {task: means.get(task, 0) + loss.item() / len(batches) for task, loss in by_task.items()}
    return means
