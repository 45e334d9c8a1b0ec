"""Training queries: cuts inside the training timelines, with their candidates and what came after."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import DAY, expand_ranges, is_among, pair_keys
from recbole_poi.models.habitrank.candidates import Wanted, draw
from recbole_poi.models.habitrank.features import Described, describe, only, queries_of
from recbole_poi.models.habitrank.network import Scorer
from recbole_poi.models.habitrank.tables import Asked, Atlas, Crowd, local_clock

_HORIZON = 0.25  # the future that is learnt is this share of the history's length...
_SHORTEST_HORIZON, _LONGEST_HORIZON = 5, 200  # ...within these numbers of check-ins
_STALE_SHARE = 0.25
_ALWAYS_KEPT = 8


class Lesson(NamedTuple):
    """One batch of cuts."""

    pairs: Described  # with compressed values, in half precision
    visited: Tensor  # [pairs]
    is_next: Tensor
    is_ahead: Tensor  # among the check-ins within the horizon
    stands_for: Tensor  # how many candidates this one represents, after sampling
    timed: Tensor  # [queries]
    weight: Tensor  # [queries], in `future` and `new`, where every user counts alike


def cut(dataset: POIDataset, most: int, timed_share: float) -> Asked:
    """Up to `most` queries, in random order."""
    timelines = dataset.timelines
    stop = (timelines.position > 0).nonzero()[:, 0]
    stop = stop[torch.randperm(len(stop))[:most]]
    user, timed = timelines.user[stop], torch.rand(len(stop)) < timed_share
    now = torch.where(timed, timelines.time[stop].maximum(timelines.time[stop - 1]), timelines.time[stop - 1])
    # A served model's crowd grows old, so some cuts see one that is up to three months out of date.
    lag = (torch.rand(len(stop)) < _STALE_SHARE) * 90 ** torch.rand(len(stop)).double() * DAY
    parts = user, timelines.offsets[user], stop, now, timed, now - lag, timelines.poi, timelines.time
    clock = local_clock(timelines.time.numpy(), timelines.fields["utc_offset"].numpy())
    return Asked(*(values.contiguous().numpy() for values in parts), clock)  # type: ignore[call-arg]


def some(asked: Asked, rows: slice) -> Asked:
    return Asked(*(values[rows] for values in asked[:6]), *asked[6:])


def prepare(asked: Asked, crowd: Crowd, atlas: Atlas, wanted: Wanted, scorer: Scorer, kept_share: float) -> Lesson:
    drawn = draw(asked, crowd, atlas, wanted)
    query, end = queries_of(drawn), crowd.start[asked.user + 1]
    horizon = np.clip(_HORIZON * (asked.stop - asked.start), _SHORTEST_HORIZON, _LONGEST_HORIZON).astype(np.int64)
    reach = np.minimum(end, asked.stop + horizon)
    owner, ahead = expand_ranges(torch.from_numpy(asked.stop), torch.from_numpy(reach))
    truth = pair_keys(owner, torch.from_numpy(asked.poi)[ahead]).unique()
    is_ahead = is_among(pair_keys(torch.from_numpy(query), torch.from_numpy(drawn.poi)), truth).numpy()
    is_next = drawn.poi == asked.poi[asked.stop][query]

    chance = np.where(is_ahead, 1, np.clip(_ALWAYS_KEPT / (1.0 + drawn.rank), kept_share, 1)).astype(np.float32)
    kept = torch.rand(len(chance)).numpy() < chance
    pairs = describe(asked, crowd, atlas, only(drawn, kept))
    pairs = pairs._replace(values=scorer.compress(pairs.values.to(scorer.units.device)).half().cpu())
    weight = ((reach - asked.stop) / horizon / np.sqrt(end - asked.start)).astype(np.float32)
    parts = drawn.visited[kept], is_next[kept], is_ahead[kept], 1 / chance[kept], asked.timed, weight
    return Lesson(pairs, *map(torch.from_numpy, parts))


def losses(scorer: Scorer, lesson: Lesson) -> dict[str, Tensor]:
    device = scorer.units.device
    pairs = lesson.pairs.to(device)
    visited, is_next, is_ahead, stands_for, timed, weight = (values.to(device) for values in lesson[1:])
    query, count = pairs.query, len(timed)
    future, new, untimed, at_time = scorer(pairs._replace(values=pairs.values.float())).unbind(1)
    weight = (weight / weight.mean() * ~timed)[query]
    errors = torch.nn.functional.binary_cross_entropy_with_logits(future - 3, is_ahead.float(), reduction="none")
    following = _log_softmax(torch.where(timed[query], at_time, untimed), stands_for, query, count)
    discovered = _log_softmax(new, stands_for * ~visited, query, count)
    return {
        "future": (errors * stands_for * weight).sum() / count * 0.2,
        "new": -(discovered * (is_ahead & ~visited) * weight).sum() / count * 0.3,
        "next": -(following * is_next).sum() / count,
    }


def _log_softmax(scores: Tensor, weights: Tensor, query: Tensor, count: int) -> Tensor:
    """Within each query, each candidate counting `weights` times."""
    top = scores.new_zeros(count).scatter_reduce(0, query, scores.detach(), "amax", include_self=False)
    scores = scores - top[query]
    totals = scores.new_full((count,), 1e-20).index_add(0, query, scores.exp() * weights)
    return scores - totals.log().index_select(0, query)
