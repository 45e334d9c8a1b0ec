"""`load(folder).recommend(...)`. docs/serving.md is the manual."""

import datetime as dt
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_poi.data.eligibility import in_history
from recbole_poi.data.tasks import TASKS
from recbole_poi.geo import haversine_km
from recbole_poi.privacy import MIN_VISITORS
from recbole_poi.serving.catalogue import Catalogue
from recbole_poi.serving.clock import Clock
from recbole_poi.serving.histories import Columns, HistoryStore
from recbole_poi.serving.rankers import Rankers
from recbole_poi.serving.request import BadRequest, Ids, Options, checked
from recbole_poi.serving.sent import SentHistory, read_sent
from recbole_poi.serving.strangers import Popularity
from recbole_poi.serving.visibility import Rule, Visibility
from recbole_poi.settings.schema import TaskName
from recbole_poi.training.saved import SavedModel, load_model

log = logging.getLogger(__name__)

ANONYMOUS = ""  # the user of a history that names none
_BEFORE_IDS = ": "
_MOST_USERS, _MOST_ROWS = 1024, 1_000_000  # per batch
_TEXT_COLUMNS = ("user", "poi", "name", "category", "answered_by", "reason")
_PARTS = {"train": "the training part", "valid": "the training and validation parts", "all": "every part"}

OneOrMoreIds = str | int | Iterable[str | int]


class _ForUsers(Options):
    users: Ids | None = None


class _Asked(NamedTuple):
    task: TaskName
    options: Options
    allowed: Tensor | None  # by the filters
    present: float | None  # where the data is live


@dataclass(frozen=True)
class Answer:
    """The lists, worked out as `batches` is read, and what the caller should know about the request."""

    task: TaskName
    batches: Iterator[Columns]
    unknown_users: list[str] = field(default_factory=list)  # asked for, with neither a stored nor a sent history
    unknown_pois: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # they name ids; one may be added as `batches` is read


def load(
    folder: str | os.PathLike[str],
    model_class: str | type | None = None,
    *,
    min_visitors: int = MIN_VISITORS,
    private_categories: str | Iterable[str] | None = None,
) -> "Recommender":
    """Open a saved model on the CPU. One trained with your own class needs that class, or its `module:Class`.

    A place with under `min_visitors` visitors, or of one of the `private_categories` (by default homes), is shown only
    to those whose stored history holds it.
    """
    rule = checked(Rule, min_visitors=min_visitors, private_categories=private_categories)
    recommender = Recommender(load_model(Path(folder).expanduser(), model_class), rule)
    log.log(logging.WARNING if recommender.simulated else logging.INFO, "%s", recommender)
    return recommender


class Recommender:
    """A saved model, ready to answer. It never changes, and threads may share it."""

    def __init__(self, saved: SavedModel, rule: Rule) -> None:
        corpus = saved.corpus
        self.name, self.dataset, self.fit_on = saved.name, corpus.name, saved.fit_on
        self.simulated = corpus.simulated
        self.default_task: TaskName = saved.values["tasks"][0]
        self.users: list[str] = corpus.user_ids[1:].tolist()
        self.user_numbers = dict(zip(self.users, range(1, len(corpus.user_ids)), strict=True))
        self.catalogue = Catalogue(corpus)
        self.clock = Clock(corpus, self.catalogue)
        self._wants_time = saved.values["query_time"]
        self._store = HistoryStore(corpus.complete, saved.values["repeat_seconds"], self.clock)
        self.visibility = Visibility(corpus, rule, saved.values["private_categories"])
        self._rankers = Rankers(saved, self.visibility, self.default_task)
        self._popularity = Popularity(self._rankers.dataset, self.catalogue.coordinates, self.visibility.shown)
        self._one_at_a_time = Lock()
        trained_on = self._rankers.dataset.timelines
        self.trained_checkins = len(trained_on)
        # None where the data's times name no date.
        self.trained_until, self.history_until = map(self.clock.date, (float(trained_on.time.max()), self.clock.latest))
        self.checkins_by_poi = corpus.complete.poi.bincount(minlength=len(self.catalogue)).numpy()

    def __repr__(self) -> str:
        until = f"up to {self.trained_until:%Y-%m-%d %H:%M} UTC" if self.trained_until else "without real dates"
        return (
            f"{self.name}, trained on {_PARTS[self.fit_on]} of {self.dataset}: "
            f"{self.trained_checkins:,} check-ins {until}."
            + (" The data is simulated." if self.simulated else "")
            + ("" if self.fit_on == "all" else " For production, train with --refit=all.")
        )

    def recommend(
        self,
        users: OneOrMoreIds | None = None,
        history: Any = None,
        k: int = 10,
        *,
        task: TaskName | None = None,
        near: Sequence[float] | None = None,
        within_km: float | None = None,
        category: str | Iterable[str] | None = None,
        new_only: bool = False,
        candidates: OneOrMoreIds | None = None,
        exclude: OneOrMoreIds | None = None,
        at: str | float | dt.date | None = None,
        columns: str | Mapping[str, str | int] | None = None,
        time_format: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Up to `k` rows for each user, best first; without `users` or `history`, for everybody.

        `history` is a DataFrame or a file of check-ins, read with `columns`, `time_format`, `timezone` and `encoding`
        as `convert` reads one; or a list of POI ids, or of `{"poi": ..., "time": ...}`. It extends a known user's
        stored history. Only check-ins before `at` count. The filters apply before the list is cut, and `near`
        (latitude, longitude) reaches 2 km unless `within_km` says otherwise.

        The result's `attrs` hold `unknown_users`, `unknown_pois` and `notes`. The notes are also logged as warnings,
        without their ids.
        """
        filters: dict[str, Any] = {"near": near, "within_km": within_km, "category": category, "new_only": new_only}
        filters |= {"candidates": candidates, "exclude": exclude}
        reading = {"columns": columns, "time_format": time_format, "timezone": timezone, "encoding": encoding}
        answer = self.ask(users, history, reading, k=k, task=task, at=at, **filters)
        batches = list(answer.batches)
        table = _frame({name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]})
        table.attrs = self.about(answer)
        for note in answer.notes:
            log.warning("%s", note.partition(_BEFORE_IDS)[0])
        return table

    def ask(self, users: Any, history: Any, reading: Mapping[str, Any], **options: Any) -> Answer:
        """`recommend`, with the lists left in batches."""
        request = checked(_ForUsers, users=users, **options)
        reading = {name: value for name, value in reading.items() if value is not None}
        if reading and history is None:
            raise BadRequest(next(iter(reading)), "it says how to read a history, and none is given.")
        sent = None if history is None else read_sent(history, self.catalogue, self.clock, **reading)
        return self.answer(request.users, sent, request)

    def about(self, answer: Answer) -> dict[str, Any]:
        return {
            "model": self.name,
            "task": answer.task,
            "simulated": self.simulated,
            "unknown_users": answer.unknown_users,
            "unknown_pois": answer.unknown_pois,
            "notes": answer.notes,
        }

    def answer(self, users: list[str] | None, sent: SentHistory | None, options: Options) -> Answer:
        """For a request that is already checked. Logs nothing."""
        task, allowed = options.task or self.default_task, self.catalogue.allowed(options)
        if options.at is not None:
            self.clock.read_at(options.at, dt.UTC)  # refuse now, not halfway through the output
        if users is None:
            users = self.users if sent is None else [ANONYMOUS] if sent.users is None else sent.users
        users = list(dict.fromkeys(users))
        numbers = np.array([self.user_numbers.get(user, 0) for user in users], dtype=np.int64)
        checkins, left_out, notes = (None, [], []) if sent is None else self._assign(sent, users, numbers)

        senders = set() if checkins is None else set(checkins["row"].tolist())
        strangers = [user for row, user in enumerate(users) if user not in self.user_numbers and row not in senders]
        strangers = [user for user in strangers if user != ANONYMOUS]
        notes += _note("Unknown users without a history, who get popular POIs", strangers)
        # A hidden place is answered exactly as an unknown one, so that guessing ids tells nothing.
        unknown = {"history": left_out}
        for name, given in (("candidates", options.candidates), ("exclude", options.exclude)):
            if ids := list(dict.fromkeys(given or ())):
                shown = self.visibility.shown_to_any(numbers, self.catalogue.numbers(ids))
                unknown[name] = list(compress(ids, ~shown))
        for name, ids in unknown.items():
            notes += _note(f"Unknown or hidden POIs in {name}, left out", ids)
        if options.candidates:
            pois = np.unique(self.catalogue.numbers(set(options.candidates) - set(unknown["candidates"])))
            with self._one_at_a_time:
                untrained = self.catalogue.ids[pois[self._rankers.untrained(task, pois)]]
            notes += _note(f"Candidates that {self.name} saw no visit to in training", untrained.tolist())
        present = self.clock.present(None if checkins is None else checkins["time"])
        if self._wants_time and TASKS[task].has_target_time and options.at is None and present is None:
            notes.append(f"{self.name} was trained with query_time. Give `at`, or it takes the last check-in's time.")
        unknown_pois = list(dict.fromkeys(poi for ids in unknown.values() for poi in ids))
        batches = self._batches(users, checkins, _Asked(task, options, allowed, present))
        # The note mustn't depend on which hidden places pass the filters, or a shrinking circle would find a home.
        if self.visibility.hides_any and (options.candidates is None or unknown.get("candidates")):
            batches = self._noting_short_lists(batches, len(users) * options.k, notes)
        return Answer(task, batches, strangers, unknown_pois, notes)

    def _assign(self, sent: SentHistory, users: list[str], numbers: np.ndarray) -> tuple[Columns, list[str], list[str]]:
        """The sent check-ins that count, each with the position of its user; the POIs left out; and a note."""
        if sent.users is None and len(users) > 1:
            raise BadRequest("history", "it needs a user column, since several users are asked for.")
        row_of = {user: row for row, user in enumerate(users)}
        row = np.zeros(len(sent.poi), np.int64)
        if sent.users is not None:
            row[:] = [row_of.get(user, -1) for user in sent.users]
        others = [user for user in dict.fromkeys(sent.users or ()) if user not in row_of]
        shown = self.visibility.shown_to_each(np.append(numbers, 0)[row], sent.poi)
        hidden = self.catalogue.ids[sent.poi[~shown & (sent.poi > 0)]]
        used = np.flatnonzero((row >= 0) & shown)
        used = used[row[used].argsort(kind="stable")]
        checkins = {"row": row, "poi": sent.poi, "time": sent.time, "utc_offset": sent.utc_offset}
        return (
            {name: values[used] for name, values in checkins.items()},
            sorted({*sent.unknown_pois, *hidden}),
            _note("Users in the history who weren't asked for, left out", others),
        )

    def _noting_short_lists(self, batches: Iterator[Columns], wanted: int, notes: list[str]) -> Iterator[Columns]:
        for batch in batches:
            wanted -= len(batch["poi"])
            yield batch
        if wanted:
            notes.append(
                f"A list is shorter than k. Private places, and those with under {self.visibility.min_visitors} "
                "visitors, are hidden from whoever hasn't been there. See min_visitors and private_categories."
            )

    def _batches(self, users: list[str], sent: Columns | None, asked: _Asked) -> Iterator[Columns]:
        k = min(asked.options.k, len(self.catalogue) - 1)
        size = max(1, min(_MOST_USERS, _MOST_ROWS // k))
        for start in range(0, max(1, len(users)), size):  # an empty answer has its columns too
            theirs = None
            if sent is not None:
                rows = slice(*np.searchsorted(sent["row"], [start, start + size]))
                theirs = {name: values[rows] for name, values in sent.items()} | {"row": sent["row"][rows] - start}
            with self._one_at_a_time:
                batch = self._batch(users[start : start + size], theirs, k, asked)
            yield batch

    def _batch(self, users: list[str], sent: Columns | None, k: int, asked: _Asked) -> Columns:
        task, options, allowed, present = asked
        numbers = np.array([self.user_numbers.get(user, 0) for user in users], dtype=np.int64)
        served = self._store.serve(numbers, sent, options, present)
        ranked, history = self._rankers.top_k(task, numbers, served, k, options.new_only, allowed)
        strangers = (history.lengths == 0).numpy()
        if strangers.any() and (served.at is not None or options.near is not None):
            popular = self._popularity.top_k(k, self.clock.of_a_stranger(options, present), options.near, allowed)
            ranked.poi[strangers], ranked.score[strangers], ranked.reason[strangers] = popular
        row, place = ranked.poi.nonzero()
        poi = ranked.poi[row, place]
        coordinates, rows, pois = self.catalogue.coordinates, torch.from_numpy(row), torch.from_numpy(poi)
        if options.near is None:
            origin = coordinates[history.latest() * (history.lengths > 0)][rows]
        else:
            origin = torch.tensor(options.near, dtype=torch.float64)
        return {
            "user": np.array(users, dtype=object)[row],
            "rank": place + 1,
            "poi": self.catalogue.ids[poi],
            "score": ranked.score[row, place],
            **self.catalogue.columns(poi),
            "distance_km": haversine_km(coordinates[pois], origin).numpy(),
            "visited": in_history(history, rows, pois).numpy(),
            "answered_by": ranked.answered_by[row],
            "reason": ranked.reason[row, place],
        }


def _note(what: str, ids: list[str]) -> list[str]:
    more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
    return [f"{what}{_BEFORE_IDS}{', '.join(repr(each[:80]) for each in ids[:5])}{more}."] if ids else []


def _frame(columns: Columns) -> pd.DataFrame:
    text = {name: pd.array(columns[name], dtype="str") for name in _TEXT_COLUMNS}
    return pd.DataFrame(columns | text, copy=False)
