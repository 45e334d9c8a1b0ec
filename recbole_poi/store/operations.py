"""What an app can do to a store, with its input checked. Python, the shell and HTTP all come through here."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from recbole_poi.core.fields import checked, one_or_more
from recbole_poi.core.privacy import PrivacyRule
from recbole_poi.store import changes
from recbole_poi.store.adding_checkins import Checkin, add_checkins
from recbole_poi.store.adding_places import add_places
from recbole_poi.store.changes import as_records
from recbole_poi.store.database import Database
from recbole_poi.store.deleting import delete_checkins
from recbole_poi.store.feedback import Reaction, add_feedback
from recbole_poi.store.forgetting import forget
from recbole_poi.store.friends import set_friends
from recbole_poi.store.merging import merge_places, merge_users, whether_hidden
from recbole_poi.store.personal_data import personal_data
from recbole_poi.store.ratings import USUAL_SCALE, RatingScale
from recbole_poi.store.visitors import KnownVisitors
from recbole_poi.store.writing import Write, write_to


@dataclass(frozen=True)
class Operations:
    database: Database
    privacy: PrivacyRule = field(default_factory=PrivacyRule)
    scale: RatingScale = USUAL_SCALE
    counted: KnownVisitors | None = None  # which spares a merge of places the reading of all check-ins

    def add_checkins(self, checkins: Any) -> dict[str, Any]:
        sent = checked(changes.NewCheckins, checkins=as_records(checkins, "checkins")).checkins
        rows = [Checkin(each.user, each.poi, each.time, each.rating, each.unrated) for each in sent]
        with self._write() as write:
            return add_checkins(write, rows, self.scale)

    def delete_checkins(self, checkins: Any) -> dict[str, Any]:
        sent = checked(changes.NewCheckins, checkins=as_records(checkins, "checkins")).checkins
        with self._write() as write:
            return delete_checkins(write, [(each.user, each.poi, each.time) for each in sent])

    def add_places(self, places: Any) -> dict[str, Any]:
        sent = checked(changes.PlaceChanges, places=as_records(places, "places")).places
        rows = [each.fields(position) for position, each in enumerate(sent)]
        with self._write() as write:
            return add_places(write, rows)[1]

    def add_feedback(self, feedback: Any) -> dict[str, Any]:
        sent = checked(changes.FeedbackBatch, feedback=as_records(feedback, "feedback")).feedback
        with self._write() as write:
            return add_feedback(write, [Reaction(each.user, each.poi, each.kind, each.time) for each in sent])

    def set_friends(self, user: str | int, friends: Iterable[str | int]) -> dict[str, Any]:
        sent = checked(changes.Friends, user=user, friends=one_or_more(friends))
        with self._write() as write:
            return set_friends(write, sent.user, sent.friends)

    def merge(self, user: str | int | None, poi: str | int | None, into: str | int) -> dict[str, Any]:
        sent = checked(changes.Merge, user=user, poi=poi, into=into)
        sent.check()
        with self._write() as write:
            if sent.user is not None:
                return merge_users(write, sent.user, sent.into)
            merged = merge_places(write, str(sent.poi), sent.into, self.counted)
            return merged | whether_hidden(write, sent.into, self.counted)

    def export(self, user: str | int) -> dict[str, Any]:
        user = checked(changes.Person, user=user).user
        with self.database.transaction() as connection:
            return personal_data(connection, user, self.scale)

    def forget(self, user: str | int) -> dict[str, Any]:
        return forget(self.database, checked(changes.Person, user=user).user, self.privacy)

    def _write(self) -> AbstractContextManager[Write]:
        return write_to(self.database, self.privacy)
