"""A checked request -> its lists, and what the caller should know about them. Nothing is logged here."""

import datetime as dt
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.errors import BadRequest
from recbole_poi.core.fields import checked
from recbole_poi.core.places import haversine_km, split_tags
from recbole_poi.core.progress import tracked
from recbole_poi.core.scoring import EligiblePlaces, Lists, Queries, Scorer
from recbole_poi.core.tasks import TASKS
from recbole_poi.serving import feedback
from recbole_poi.serving.favourites import favourites
from recbole_poi.serving.guide import Guide
from recbole_poi.serving.history import SentHistory, Situation, served_histories
from recbole_poi.serving.index import Index
from recbole_poi.serving.reasons import columns_of, explain
from recbole_poi.serving.request import DEFAULT_KM, LISTS, MOST_INTERESTS, Filters, Options, split_at_commas
from recbole_poi.serving.rerank import Limits, Page, Source, predicted
from recbole_poi.serving.scenarios import find_scenario
from recbole_poi.serving.scorers import Popularity, in_turn

ANONYMOUS = ""  # the user of a history that names none
BEFORE_IDS = ": "  # in a note
_MOST_USERS, _MOST_ROWS = 1024, 1_000_000  # per batch
_NARROWING = ("category", "exclude_category", "tags", "exclude", "open_at", "max_per_category", "offset")

Columns = dict[str, np.ndarray]


class Filtered:
    """What recommendations and similar places share: the page, and the notes."""

    def __init__(self, index: Index, filters: Filters, users: list[str], limits: Limits) -> None:
        self.index = index
        self._filters = filters
        self._askers = index.askers(users)
        self.limits = limits
        n_places = max(1, len(index.places) - 1)
        self.page = Page(min(filters.offset, n_places), min(filters.k, n_places))
        self.notes: list[str] = []  # they name ids; more may be added as the lists are made
        self._unknown: dict[str, list[str]] = {}  # places that a field of the request named in vain

    @property
    def unknown_pois(self) -> list[str]:
        return list(dict.fromkeys(poi for ids in self._unknown.values() for poi in ids))

    @property
    def expected(self) -> int:
        """A list with fewer entries gets a note."""
        filters = self._filters
        if filters.candidates is None:
            return filters.k
        return min(filters.k, len(set(filters.candidates)) - filters.offset)

    def _note_unknown(self, field: str, ids: list[str]) -> None:
        self._unknown[field] = ids
        self.notes += noted(f"Unknown or hidden POIs in {field}, left out", ids)

    def _check_filters(self, has_places_close_by: bool = False) -> None:
        filters = self._filters
        askers = self._askers
        catalogue = self.index.catalogue
        for field, given in (("candidates", filters.candidates), ("exclude", filters.exclude)):
            if ids := list(dict.fromkeys(given or ())):
                self._note_unknown(field, list(compress(ids, ~askers.any_may_see(ids))))
        if filters.category and catalogue.shown.any():  # a service that has just begun refuses none
            catalogue.categories.refuse_unknown(dict.fromkeys(filters.category), askers.categories)
        lacking = [name for name in filters.exclude_category or () if not askers.know_category(name)]
        self.notes += noted("Categories in exclude_category that no POI has", lacking)
        self.notes += noted("Tags that no POI has", [tag for tag in filters.tags or () if not askers.know_tag(tag)])
        if filters.near is not None and not has_places_close_by and catalogue.is_far(*filters.near):
            self.notes.append("`near` lies far from every known place. Are its latitude and longitude swapped?")

    def note_on_lists(self, is_short: bool, without_hours: bool) -> None:
        if is_short and (causes := list(self._may_shorten())):
            self.notes.append(f"A list is shorter than k. Possible causes are {'; '.join(causes)}.")
        if without_hours:
            self.notes.append("Some listed places have no opening hours, or vague ones, so they may be shut.")

    def _may_shorten(self) -> Iterator[str]:
        """It mustn't depend on which hidden places pass the filters, or a shrinking circle would find a home."""
        filters = self._filters
        if filters.near is not None or filters.within_km is not None:
            yield f"within_km={filters.within_km or DEFAULT_KM:g}"
        yield from (field for field in _NARROWING if getattr(filters, field))
        if self.limits.per_name:
            yield f"max_per_name={self.limits.per_name}"
        if self.index.catalogue.hides_any and (filters.candidates is None or self._unknown.get("candidates")):
            yield "that private and rarely visited places are hidden from whoever hasn't been there (min_visitors)"

    def lacks_hours(self, ids: np.ndarray) -> bool:
        if self._filters.open_at is None:
            return False
        return not self.index.catalogue.schedules.certain[self.index.places.ids.numbers(ids)].all()

    def _entries(self, lists: Lists, origins: np.ndarray) -> Columns:
        """The columns that every list has. `origins` are the coordinates that each one's distances are from."""
        places = self.index.places
        listed = lists.poi > 0
        row, position = listed.nonzero()
        poi = lists.poi[listed]
        origin = origins[row] if self._filters.near is None else np.array(self._filters.near)
        return {
            "rank": self.page.offset + position + 1,
            "poi": places.ids.ids[poi],
            "score": lists.score[listed],
            **places.described(poi),
            "distance_km": haversine_km(places.coordinates.take(poi, axis=0), origin),
        }

    def _tags(self, lists: Lists) -> Columns:
        texts = self.index.places.tags[lists.poi[lists.poi > 0]]
        return {"tags": np.fromiter(map(split_tags, texts), object, len(texts))}


class Batch(NamedTuple):
    """Some users' lists."""

    columns: Columns
    row: np.ndarray  # by entry: its position among the users
    answered_by: np.ndarray  # by user, even if their list is empty
    is_lost: np.ndarray  # by user: a scenario couldn't tell where they are


class Answer(Filtered):
    """Checks a request when made. The lists are made as they are read."""

    def __init__(self, index: Index, users: list[str] | None, sent: SentHistory | None, options: Options) -> None:
        self.scenario = None if options.scenario is None else find_scenario(options.scenario, index.scenarios)
        if self.scenario:
            options = self.scenario.applied_to(options, index.catalogue.has_hours)
        self.options = options
        self.task = TASKS[options.task or index.model.default_task]
        self._new_only = options.new_only or self.task.masks_history
        if options.at is not None:
            index.clock.read(options.at, dt.UTC, "at")  # refuse now, not halfway through the output
        if users is None:
            users = index.mirror.users if sent is None else [ANONYMOUS] if sent.users is None else sent.users
        self.users = list(dict.fromkeys(users))
        limits = Limits.of(index.catalogue, options, is_discovery=self._new_only or bool(options.interests))
        super().__init__(index, options, self.users, limits)
        self._interests = self._known_interests(options.interests) if options.interests else {}
        self._lists_favourites = bool(self.scenario and self.scenario.source == "favourites")
        self._is_guided = bool(self.scenario or self._interests)
        has_places_close_by = False
        if self._is_guided:
            index.catalogue.check(options)  # a guide finds the eligible places around each user
        else:
            self._eligible = index.catalogue.eligible(options, self._new_only)
            few = self._eligible.few
            has_places_close_by = options.within_km is None and few is not None and len(few) > 0
        self.answered_by = ""  # for one user, once their list is made

        self.sent: Checkins | None
        self.sent, left_out = (None, []) if sent is None else self._assigned(sent)
        has_sent = np.zeros(len(self.users), bool) if self.sent is None else self.sent.lengths > 0
        self.unknown_users = [user for user in compress(self.users, ~has_sent) if user and not index.knows(user)]
        instead = "" if self._lists_favourites else ", who get popular POIs"
        self.notes += noted(f"Unknown users without a history{instead}", self.unknown_users)
        self._note_unknown("history", left_out)
        self._check_filters(has_places_close_by)
        self.present = index.clock.present(None if self.sent is None else self.sent.time)
        self._note_on_the_model()

    def _known_interests(self, names: list[str]) -> dict[str, np.ndarray]:
        """A mask of the categories for each. Hidden places have no say."""
        if len(names := list(dict.fromkeys(names))) > MOST_INTERESTS:
            raise BadRequest("interests", f"at most {MOST_INTERESTS} in one request. A group stands for many.")
        catalogue = self.index.catalogue
        shown = catalogue.shown_categories
        masks = {name: catalogue.categories.of_interest(name[:200], shown) for name in names}
        unknown = [name for name, wanted in masks.items() if not (wanted & shown).any()]
        self.notes += noted("Interests that no POI has", unknown)
        return {name: wanted for name, wanted in masks.items() if name not in unknown}

    def _assigned(self, sent: SentHistory) -> tuple[Checkins, list[str]]:
        """The sent check-ins that count, with a row for each user; and the places that were left out."""
        if sent.users is None and len(self.users) > 1:
            raise BadRequest("history", "it needs a user column, since several users are asked for.")
        row_of = {user: row for row, user in enumerate(self.users)}
        others = [user for user in dict.fromkeys(sent.users or ()) if user not in row_of]
        self.notes += noted("Users in the history who weren't asked for, left out", others)
        row = np.zeros(len(sent.pois), np.int64)
        poi = self.index.places.ids.numbers(sent.pois)
        if sent.users is not None:
            row[:] = [row_of.get(user, -1) for user in sent.users]
        shown = self._askers.each_may_see(row, poi)
        used = np.flatnonzero(shown & (row >= 0) & (row < len(self.users)))
        used = used[row[used].argsort(kind="stable")]
        columns = {"poi": poi[used], "time": sent.time[used], "utc_offset": sent.utc_offset[used]}
        return Checkins.of(row[used], len(self.users), columns), sorted(set(compress(sent.pois, ~shown)))

    def _note_on_the_model(self) -> None:
        index = self.index
        options = self.options
        name = self.index.model.name
        if options.candidates:
            pois = np.unique(index.places.ids.numbers(set(options.candidates) - set(self._unknown["candidates"])))
            untrained = index.places.ids.ids[pois[index.model_scorer.has_no_training_for(self.task, pois)]]
            self.notes += noted(f"Candidates that {name} saw no visit to in training", untrained.tolist())
        lacks_time = self.task.has_target_time and options.at is None and self.present is None
        if lacks_time and index.model.settings.query_time:
            self.notes.append(f"{name} was trained with query_time. Give `at`, or it takes the last check-in's time.")

    def about(self) -> dict[str, Any]:
        about: dict[str, Any] = {
            "model": self.index.model.name,
            "task": self.task.name,
            "scenario": self.options.scenario,
        }
        about |= {"simulated": self.index.simulated}
        return about | {"unknown_users": self.unknown_users, "unknown_pois": self.unknown_pois, "notes": self.notes}

    def _may_shorten(self) -> Iterator[str]:
        if self._lists_favourites:
            yield "that only visited and saved places are listed"
        if self.scenario and self.scenario.groups is not None and self.options.category is None:
            yield f"the groups of {self.scenario.name}"
        if self._new_only:
            yield "that visited places are left out"
        if (opinions := self.index.feedback(self.users)) and len(opinions.disliked):
            yield "dislikes"
        yield from super()._may_shorten()

    def _note_on_the_way(self, is_lost: bool) -> None:
        if is_lost and not self._lists_favourites and self.index.places.located.any():
            self.notes.append("Nothing tells where the user is, so the places may lie anywhere. Give `near`.")

    def batches(self) -> Iterator[Columns]:
        size = max(1, min(_MOST_USERS, _MOST_ROWS // (self.page.end * (1 + len(self._interests)))))
        is_short = without_hours = is_lost = False
        # An empty answer has its columns too.
        for start in tracked(range(0, max(1, len(self.users)), size), "Recommending"):
            users = self.users[start : start + size]
            sent = None if self.sent is None else self.sent.take(start + np.arange(len(users)))
            batch = self._lists(users, sent)
            is_short = is_short or len(batch.row) < len(users) * self.expected
            without_hours = without_hours or self.lacks_hours(batch.columns["poi"])
            is_lost = is_lost or bool(batch.is_lost.any())
            yield batch.columns
        self._note_on_the_way(is_lost)
        self.note_on_lists(is_short, without_hours)

    def _lists(self, users: list[str], sent: Checkins | None) -> Batch:
        """This is the way of every request."""
        index = self.index
        situation = self._situation(users, sent)
        guide = None
        if self._is_guided:
            guide = Guide(index, self.scenario, self.options, [*self._interests.values()], situation, self._new_only)
        has_times = np.ones(len(users), bool)
        if sent is not None:
            has_times[sent.row[np.isnan(sent.time)]] = False

        lists = Lists.empty(len(users), self.page.k)
        answered_by = np.empty(len(users), object)
        with index.model.one_at_a_time:
            for source, rows in self._sources(situation, has_times):
                if guide:
                    lists.put(rows, guide.lists(source, rows, self.page, self.limits))
                else:
                    disliked = situation.feedback and feedback.by_row(situation.feedback.disliked, rows)
                    page = predicted(source, rows, self._eligible, self.page, self.limits, situation.near, disliked)
                    lists.put(rows, page)
                answered_by[rows] = source.name

        listed = lists.poi > 0
        row = listed.nonzero()[0]
        entries = self._entries(lists, origins=index.places.coordinates[situation.history.last("poi", 0)])
        visited, reasons = explain(
            index,
            situation,
            *(row, lists.poi[listed], entries["distance_km"], lists.reason[listed]),
            interests=self._interests,
            has_times=has_times,
            heeds_hour=(answered_by == Popularity.name) | self.task.has_target_time,
        )
        columns = {"user": np.array(users, object)[row]} | entries
        columns |= (
            {"visited": np.array(visited, bool), "answered_by": answered_by[row]}
            | columns_of(reasons)
            | self._tags(lists)
        )
        is_lost = np.isnan(guide.origins[:, 0]) if guide and self.scenario else np.zeros(len(users), bool)
        return Batch(columns, row, answered_by, is_lost)

    def _situation(self, users: list[str], sent: Checkins | None) -> Situation:
        index, options = self.index, self.options
        repeat_seconds = index.model.settings.repeat_seconds
        history, at = served_histories(index.stored(users), sent, options, self.present, index.clock, repeat_seconds)
        if opinions := index.feedback(users):
            opinions = opinions._replace(saved=feedback.visible_saves(opinions.saved, history, index.catalogue.shown))
        return Situation(list(map(index.mirror.current_id, users)), history, at, options.near, opinions)

    def _sources(self, situation: Situation, has_times: np.ndarray) -> Iterator[tuple[Source, np.ndarray]]:
        """Whatever answers any of the users, with their rows."""
        index, options = self.index, self.options
        users = situation.users
        if self._lists_favourites:
            if users:
                yield favourites(situation, index.catalogue, has_times & index.clock.unix), np.arange(len(users))
            return
        history = feedback.taste(situation) if situation.feedback else situation.history
        local_time = None if history.lengths.all() else index.clock.local_time(options, self.present)
        queries = Queries(self.task, users, history, self._new_only, situation.at, local_time, options.near)
        for scorer, rows in in_turn(index.chain, queries):
            source = Source(scorer.name, partial(_top_k, scorer, queries), scorer.steady_k, scorer.ranks_by_near)
            puts_back = self._new_only and situation.feedback and len(situation.feedback.saved)
            yield feedback.with_saved_places(source, situation) if puts_back else source, rows

    @property
    def batch_key(self) -> Hashable:
        """Answers for one user each can be worked out together if this is the same."""
        if not self.index.model.scores_alike_in_a_batch:
            return self
        values = [getattr(self.options, name) for name in Options.model_fields]
        return self.index, self.present, *(tuple(value) if isinstance(value, list) else value for value in values)

    @staticmethod
    def together(answers: Sequence["Answer"]) -> tuple[Columns, list[int]]:
        """For answers with one user each and the same `batch_key`: all their lists, and where each starts and ends."""
        sent = None
        if parts := [each.sent for each in answers if each.sent]:
            columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
            sent = Checkins(np.cumsum([0, *(len(each.sent or ()) for each in answers)]), columns)
        batch = answers[0]._lists([each.users[0] for each in answers], sent)
        ends = batch.row.searchsorted(np.arange(len(answers) + 1)).tolist()
        for row, (answer, (start, stop)) in enumerate(zip(answers, pairwise(ends), strict=True)):
            answer.answered_by = batch.answered_by[row]
            answer._note_on_the_way(batch.is_lost[row])
            answer.note_on_lists(stop - start < answer.expected, answer.lacks_hours(batch.columns["poi"][start:stop]))
        return batch.columns, ends


def _top_k(scorer: Scorer, queries: Queries, rows: np.ndarray, k: int, eligible: EligiblePlaces) -> Lists:
    return scorer.top_k(queries.take(rows), k, eligible)


def split_lists(index: Index, options: Mapping[str, Any], users: list[str]) -> dict[str, list[str] | None]:
    """The options that are lists, as a flag or a URL may write them. What is hidden from `users` counts as unknown."""

    def is_known(field: str, value: str) -> bool:
        askers = index.askers(users)
        if field in ("candidates", "exclude"):
            return bool(askers.any_may_see([value])[0])
        return field != "tags" and askers.know_category(value)

    lists = {field: options[field] for field in LISTS if options.get(field) is not None}
    return {
        field: split_at_commas(values, {value for value in set(values) if "," in value and is_known(field, value)})
        for field, values in lists.items()
    }


def records(columns: Columns) -> list[dict[str, Any]]:
    """Rows of plain values, with None for a number that JSON can't hold."""

    def cells(values: np.ndarray) -> list[Any]:
        if values.dtype != float:
            return values.tolist()
        return [cell if math.isfinite(cell) else None for cell in values.tolist()]

    return [dict(zip(columns, row, strict=True)) for row in zip(*map(cells, columns.values()), strict=True)]


def noted(what: str, ids: list[str]) -> list[str]:
    more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
    return [f"{what}{BEFORE_IDS}{', '.join(repr(each[:80]) for each in ids[:5])}{more}."] if ids else []


def warm_up(index: Index) -> None:
    """So that no client waits for weights, compiled code or time zones to load, even if the store is still empty."""
    index.prepare()
    user = next(iter(index.mirror.histories), ANONYMOUS)
    columns = {"poi": np.array([min(1, len(index.places) - 1)]), "time": np.full(1, np.nan), "utc_offset": np.zeros(1)}
    for task in TASKS:
        for at in (None, "2100-01-01"):
            answer = Answer(index, [user], None, checked(Options, task=task, at=at, k=1))
            answer._lists([user], Checkins(np.arange(2), columns))
