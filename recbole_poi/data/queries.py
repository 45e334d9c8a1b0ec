"""What models are asked: a user and a history. The truth is kept apart, where only the evaluator sees it."""

from dataclasses import dataclass
from typing import Literal

import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.data.splits import split_hint
from recbole_poi.data.timelines import DAY, Histories, Timelines, expand_ranges, is_among, pair_keys, split_keys
from recbole_poi.settings.schema import ProtocolSettings, Task

Part = Literal["valid", "test"]
SESSION_GAP = DAY
_MOST_DISORDER = 0.1


class Batch(Interaction):
    """What a model is given, in training and in scoring: RecBole's fields, and the whole history behind them."""

    def __init__(
        self, fields: dict[str, Tensor], history: Histories, task: Task | None = None, query_time: Tensor | None = None
    ) -> None:
        super().__init__(fields)
        self.history = history
        self.task = task  # None in training
        self.query_time = query_time

    @property
    def now(self) -> Tensor:
        """UTC seconds: the target's time where `query_time` tells it, else that of the last check-in."""
        return self.history.latest("time") if self.query_time is None else self.query_time


@dataclass(frozen=True)
class Queries:
    """Any number of queries of one task."""

    task: Task
    user: Tensor  # 0 for somebody the model doesn't know
    history: Histories
    time: Tensor | None = None  # of the target, where models may know it
    told: Histories | None = None  # what the model reads, if it mustn't read all of the history

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Tensor | slice) -> "Queries":
        time, told = (None if each is None else each[rows] for each in (self.time, self.told))
        return Queries(self.task, self.user[rows], self.history[rows], time, told)  # type: ignore[arg-type]

    @property
    def model_history(self) -> Histories:
        return self.history if self.told is None else self.told


@dataclass(frozen=True)
class Exam:
    """One task's queries on one part, with their answers."""

    queries: Queries
    truth_row: Tensor  # with truth_poi: each query's distinct true POIs, ordered by query, then POI
    truth_poi: Tensor
    sampled_from: int | None = None  # how many queries there were before sampling

    @property
    def truth_sizes(self) -> Tensor:
        return self.truth_row.bincount(minlength=len(self.queries))

    def hits(self, lists: Tensor) -> Tensor:
        """[queries, k]: which listed POIs are true."""
        return is_among(pair_keys(torch.arange(len(lists))[:, None], lists), pair_keys(self.truth_row, self.truth_poi))


@dataclass(frozen=True)
class Unsupported:
    """A task that the data can't support."""

    reason: str


def make_exam(
    corpus: Corpus, task: Task, part: Part, settings: ProtocolSettings, device: torch.device | None = None
) -> Exam | Unsupported:
    timelines = corpus.timelines
    start, stop = (corpus.train_end, corpus.valid_end) if part == "valid" else (corpus.valid_end, timelines.lengths)
    if part == "valid":
        stop = torch.where(corpus.cold, start, stop)
    if task == "next" and (reason := _why_no_order(timelines)):
        return Unsupported(reason)
    owner, target = expand_ranges(timelines.offsets[:-1] + start, timelines.offsets[:-1] + stop)

    if task == "next":
        position = target - timelines.offsets[owner]
        asked = position > 0
        if settings.next_targets == "session_end":
            asked &= _ends_a_session(corpus, target, is_last=position + 1 == stop[owner])
        user, length, target = owner[asked], position[asked], target[asked]
        truth_row, truth_poi = torch.arange(len(user)), timelines.poi[target]
    else:
        pairs = pair_keys(owner, timelines.poi[target])[start[owner] > 0].unique()
        if task == "new":
            past = timelines.histories(torch.arange(corpus.n_users), start)
            pairs = pairs[~is_among(pairs, pair_keys(past.visits.row, past.visits.poi))]
        owner, truth_poi = split_keys(pairs)
        user, truth_row = owner.unique_consecutive(return_inverse=True)
        length = start[user]
    if not len(user):
        what = {"future": "a check-in", "new": "a first visit", "next": "a check-in that qualifies"}[task]
        return Unsupported(f"no user has both a history and {what} in the {part} part{split_hint(settings)}")

    chosen = _sample(user, settings, settings.valid_next_queries if (task, part) == ("next", "valid") else None)
    answered = chosen[truth_row]
    device = device or torch.device("cpu")
    time = timelines.time[target[chosen]].to(device) if task == "next" and settings.query_time else None
    user, length = user[chosen].to(device), length[chosen].to(device)
    queries = Queries(task, user, timelines.to(device).histories(user, length), time)
    renumbered = (chosen.cumsum(0) - 1)[truth_row[answered]]
    return Exam(queries, renumbered, truth_poi[answered], None if chosen.all() else len(chosen))


def _why_no_order(timelines: Timelines) -> str | None:
    steps = timelines.time.diff()[timelines.position[1:] > 0]
    if len(steps) and (ties := (steps == 0).double().mean()) > _MOST_DISORDER:
        return f"{ties:.0%} of consecutive check-ins tie in time, so their order is unknown"
    backwards = timelines.user[timelines.position > 0][steps < 0].unique()
    if (share := len(backwards) / (len(timelines.lengths) - 1)) > _MOST_DISORDER:
        return f"the given parts overlap in time for {share:.0%} of users, so nothing comes next"
    return None


def _ends_a_session(corpus: Corpus, target: Tensor, is_last: Tensor) -> Tensor:
    """The last of two or more check-ins without a day's gap, whose user and POI were seen in training."""
    timelines = corpus.timelines
    time = timelines.time
    continues = time[target] - time[target - 1] <= SESSION_GAP
    ends = is_last | (time[(target + 1).clamp(max=len(time) - 1)] - time[target] > SESSION_GAP)
    seen = timelines.head(corpus.train_end).poi.bincount(minlength=corpus.n_pois) > 0
    return continues & ends & seen[timelines.poi[target]] & (corpus.train_end[timelines.user[target]] > 0)


def _sample(user: Tensor, settings: ProtocolSettings, most_queries: int | None) -> Tensor:
    """Which queries to keep: whole users up to `max_queries`, then any `most_queries` of theirs."""
    random = torch.Generator().manual_seed(settings.sample_seed)
    chosen = torch.ones(len(user), dtype=torch.bool)
    if settings.max_queries and len(user) > settings.max_queries:
        users, sizes = user.unique_consecutive(return_counts=True)
        order = torch.randperm(len(users), generator=random)
        fitting = max(1, int((sizes[order].cumsum(0) <= settings.max_queries).sum()))
        chosen = torch.isin(user, users[order[:fitting]])
    if most_queries:
        rows = chosen.nonzero()[:, 0]
        chosen[rows[torch.randperm(len(rows), generator=random)[most_queries:]]] = False
    return chosen
