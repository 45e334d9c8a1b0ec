"""Check-ins, places and feedback in memory: a store's, whose changes it follows, or those of a saved model."""

from collections.abc import Iterable, Iterator
from copy import copy
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from recbole_poi.core.checkins import Checkins, pair_keys
from recbole_poi.core.columns import overwritten, put
from recbole_poi.core.ids import IdMap
from recbole_poi.core.places import Places
from recbole_poi.core.times import UNIX_SECONDS
from recbole_poi.store.database import Database, Record
from recbole_poi.store.following import CHECKIN, DISLIKED, REACTION, SAVED, SEEN, Position, changes_since

_MOST_LOOSE_CHANGES = 1000


class Feedback(NamedTuple):
    """Each has a row for each user, and the columns `poi` and `time`, oldest first."""

    disliked: Checkins  # one entry for a place, which may stand for a low rating
    saved: Checkins  # one entry for a place, and none for a disliked one
    seen: Checkins  # one entry for a place and UTC day, with that day's first time


class PlaceLog:
    """A link in the chain of changes to places. Whoever holds one can ask what has changed since."""

    def __init__(self) -> None:
        self._next: tuple[np.ndarray, PlaceLog] | None = None

    def followed_by(self, numbers: np.ndarray) -> "PlaceLog":
        self._next = numbers, PlaceLog()
        return self._next[1]

    def changed_since(self) -> np.ndarray:
        numbers, link = [np.zeros(0, np.int64)], self
        while link._next:
            changed, link = link._next
            numbers.append(changed)
        return np.unique(np.concatenate(numbers))


class Mirror:
    """One thread at a time may call `follow`, while any others read. Places go by the store's numbers.

    `follow` writes over the table of places, so other threads read that from a `snapshot`.
    """

    def __init__(self) -> None:
        self.histories: dict[str, bytes] = {}  # records of check-ins, oldest first
        self.user_ids: dict[int, str] = {}  # by the store's number, without those that were merged
        self.places = Places.of({"id": [""]})  # row 0 and those of erased or merged places are blank
        self.place_log = PlaceLog()  # its last link
        self.latest = -np.inf  # of the check-ins' times
        self.calendar = True  # false where the times only count days, as those of some public files do
        self.simulated = False
        self.follows_a_store = True
        # The numbers of the last write that changed more than feedback, and of the last that forgot somebody.
        self.last_change = self.last_erasure = 0
        self.position = Position()
        self._record = CHECKIN
        self._reactions: dict[str, bytes] = {}  # as `histories`
        self._merged_users: dict[int, str] = {}  # the old ids, by the store's number
        self._merged_places: dict[int, str] = {}
        self._taken_over_by: dict[str, str] = {}  # users' ids
        self._friendships: list[np.ndarray] = []  # as they were read. A later row overrules an earlier one.
        self._snapshots: WeakSet[Mirror] = WeakSet()

    @classmethod
    def read_only(cls, users: IdMap, checkins: Checkins, places: Places, calendar: bool) -> "Mirror":
        mirror = cls()
        mirror.follows_a_store = False
        mirror.places = places
        mirror.calendar = calendar
        mirror.latest = float(checkins.time.max())
        mirror._record = np.dtype(list(checkins.kinds.items()))
        records = np.empty(len(checkins), mirror._record)
        for name, values in checkins.columns.items():
            records[name] = values
        spans = zip(users.ids.tolist(), pairwise(checkins.offsets.tolist()), strict=True)
        mirror.histories = {user: records[start:stop].tobytes() for user, (start, stop) in spans if user}
        return mirror

    @property
    def users(self) -> list[str]:
        """Those who have a check-in, in an order that doesn't depend on that of the writes."""
        return sorted(self.histories) if self.follows_a_store else list(self.histories)

    @property
    def write(self) -> int:
        """The number of the last."""
        return self.position.write

    def current_id(self, user: str) -> str:
        """The id that took this one over, or else itself."""
        return self._taken_over_by.get(user, user)

    def checkins(self, users: Iterable[str], columns: Iterable[str] = ()) -> Checkins:
        """With a row for each of these, which is empty for an unknown one. By default it has all columns."""
        return self._gathered(self.histories, users, self._record, columns)

    def has_feedback(self, users: Iterable[str]) -> bool:
        return bool(self._reactions) and any(self.current_id(user) in self._reactions for user in users)

    def feedback(self, users: Iterable[str]) -> Feedback:
        """As `checkins`."""
        reactions = self._gathered(self._reactions, users, REACTION)
        kinds = reactions.columns.pop("kind")
        return Feedback(*(reactions.where(kinds == kind) for kind in (DISLIKED, SAVED, SEEN)))

    def _gathered(
        self, by_user: dict[str, bytes], users: Iterable[str], record: np.dtype, columns: Iterable[str] = ()
    ) -> Checkins:
        rows = [by_user.get(user, b"") for user in (map(self.current_id, users) if self._taken_over_by else users)]
        offsets = np.array([0, *map(len, rows)]).cumsum() // record.itemsize
        records = np.frombuffer(b"".join(rows), record)
        return Checkins(offsets, {name: records[name].copy() for name in columns or record.names or ()})

    @property
    def friendships(self) -> np.ndarray:
        """[pairs, 2] of the store's numbers, in the direction that was given."""
        if not self._friendships:
            return np.zeros((0, 2), np.int64)
        standing = self._standing_friendships()
        return np.column_stack([standing["source"], standing["target"]])

    def _standing_friendships(self) -> np.ndarray:
        rows = np.concatenate(self._friendships)[::-1]
        rows = rows[np.unique(pair_keys(rows["source"], rows["target"]), return_index=True)[1]]
        users = list(self.user_ids)
        return rows[~rows["ended"] & np.isin(rows["source"], users) & np.isin(rows["target"], users)]

    def friends_among(self, users: IdMap) -> np.ndarray:
        """As `friendships`, by the numbers of these users."""
        numbers = np.zeros(max(self.user_ids, default=0) + 1, np.int64)
        numbers[list(self.user_ids)] = users.numbers(self.user_ids.values())
        pairs = numbers[self.friendships]
        return pairs[pairs.all(axis=1)]

    def snapshot(self) -> "Mirror":
        """A copy of the check-ins, places and friendships, which later changes leave alone."""
        self._snapshots.add(other := copy(self))
        other.histories, other.user_ids = self.histories.copy(), self.user_ids.copy()
        other._friendships = self._friendships.copy()
        other._reactions, other._taken_over_by = {}, {}
        return other

    def follow(self, database: Database) -> "Mirror":
        """The work grows with the users and places that have changed, unless the latest check-in is gone."""
        with database.transaction() as connection:
            changes = changes_since(connection, self.position)
        if changes is None:
            return self
        # First, since there may be new rows under the same id again.
        lost_the_latest = any([self._forget(number) for number in changes.forgotten])  # noqa: C419
        merged = self._add_users(changes.users)
        if changes.places is not None:
            self._set_places(changes.place_numbers, changes.places, changes.merged_places)
        lost_the_latest |= self._set_checkins(changes.checkins, changes.reread)
        if changes.reacted or len(changes.feedback):
            self._set_feedback(changes.feedback, changes.reacted)
        lost_the_latest |= self._hand_over(merged)  # last, so that no request finds them without their rows
        if len(changes.friendships):
            self._add_friendships(changes.friendships)
        if lost_the_latest:
            last = b"".join(history[-CHECKIN.itemsize :] for history in self.histories.values())
            self.latest = np.frombuffer(last, CHECKIN)["time"].max(initial=-np.inf)

        self.position, self.simulated = changes.position, changes.simulated
        self.calendar = not 0 <= self.latest < UNIX_SECONDS[0]
        if changes.concern_the_crowd:
            self.last_change = self.write
        if changes.forgotten:
            self.last_erasure = self.write
        return self

    def _forget(self, number: int) -> bool:
        """Whether they had the latest check-in."""
        if number in self._merged_users:
            del self._taken_over_by[self._merged_users.pop(number)]
        return number in self.user_ids and self._drop_rows(self.user_ids.pop(number))

    def _drop_rows(self, user: str) -> bool:
        had_the_latest = self._has_the_latest(user)
        self.histories.pop(user, None)
        self._reactions.pop(user, None)
        return had_the_latest

    def _has_the_latest(self, user: str) -> bool:
        return user in self.histories and np.frombuffer(self.histories[user], CHECKIN)["time"][-1] >= self.latest

    def _add_users(self, rows: list[Record]) -> list[Record]:
        """Gives back those that were merged."""
        self.user_ids.update((number, user) for number, user, merged_into in rows if merged_into is None)
        return [row for row in rows if row[2] is not None]

    def _hand_over(self, merged: list[Record]) -> bool:
        had_the_latest = False
        for number, user, merged_into in merged:
            self._merged_users[number] = user
            self._taken_over_by[user] = self.user_ids[merged_into]
            self.user_ids.pop(number, None)
            had_the_latest |= self._drop_rows(user)
        return had_the_latest

    def _set_places(self, numbers: np.ndarray, changed: Places, merged: list[Record]) -> None:
        for number in filter(self._merged_places.__contains__, numbers[numbers < len(self.places)].tolist()):
            self.places.ids.redirect(self._merged_places.pop(number), 0)
        self.places = self.places.updated(numbers, changed, put if self._snapshots else overwritten)
        self.place_log = self.place_log.followed_by(numbers)
        for number, poi, merged_into in merged:
            self._merged_places[number] = poi
            self.places.ids.redirect(poi, merged_into)

    def _set_checkins(self, read: np.ndarray, reread: set[int]) -> bool:
        """Whether the latest may be gone."""
        emptied = {self.user_ids[number] for number in reread if number in self.user_ids}
        had_the_latest = any(map(self._has_the_latest, emptied))
        latest = read["time"].max(initial=-np.inf) / 1000
        for number, history in _by_visitor(read, CHECKIN):
            user = self.user_ids[number]
            if number not in reread and (earlier := self.histories.get(user)):
                history = np.frombuffer(earlier + history.tobytes(), CHECKIN)
                history = history[history["time"].argsort(kind="stable")]
            self.histories[user] = history.tobytes()
            emptied.discard(user)
        for user in emptied:
            self.histories.pop(user, None)
        may_be_gone = had_the_latest and latest < self.latest
        self.latest = max(self.latest, latest)
        return may_be_gone

    def _set_feedback(self, read: np.ndarray, reacted: set[int]) -> None:
        emptied = {self.user_ids[number] for number in reacted if number in self.user_ids}
        # By place first, so that entries of one time have an order that doesn't depend on the database.
        for number, reactions in _by_visitor(read[read["poi"].argsort(kind="stable")], REACTION):
            self._reactions[self.user_ids[number]] = reactions.tobytes()
            emptied.discard(self.user_ids[number])
        for user in emptied:
            self._reactions.pop(user, None)

    def _add_friendships(self, read: np.ndarray) -> None:
        """They are gathered only now and then, so that a small change doesn't cost as much as all of them."""
        self._friendships.append(read)
        if len(self._friendships) > _MOST_LOOSE_CHANGES:
            self._friendships = [self._standing_friendships()]


def _by_visitor(read: np.ndarray, record: np.dtype) -> Iterator[tuple[int, np.ndarray]]:
    """Each one's records, oldest first, with their times in seconds."""
    if not len(read):
        return
    order = read["visitor"].argsort(kind="stable")
    visitor = read["visitor"][order]
    records = np.empty(len(read), record)
    for field in record.names or ():
        records[field] = read[field][order]
    del order
    records["time"] /= 1000
    # Most come in the order of time, so only the others are sorted.
    same_visitor = visitor[1:] == visitor[:-1]
    unsorted = set(visitor[1:][same_visitor & (records["time"][1:] < records["time"][:-1])].tolist())
    for start, stop in pairwise([0, *(np.flatnonzero(~same_visitor) + 1).tolist(), len(read)]):
        number, theirs = int(visitor[start]), records[start:stop]
        yield number, theirs[theirs["time"].argsort(kind="stable")] if number in unsorted else theirs
