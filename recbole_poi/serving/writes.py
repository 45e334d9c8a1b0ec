"""The methods of `load(store=...)` that need its store. docs/live.md is their manual."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.core.fields import as_id, checked
from recbole_poi.core.privacy import HOMES
from recbole_poi.serving.answer import noted
from recbole_poi.serving.live import LiveIndex
from recbole_poi.store import changes
from recbole_poi.store.operations import Operations
from recbole_poi.store.ratings import RatingScale

_FAR = "Are latitude and longitude swapped? These lie far from every known place"
_PRIVATE = "These are private, and are shown only to their visitors"
_UNVOUCHED = "These are hidden from strangers until enough people have been there, or their visibility is `public`"


class Writes:
    """Each is stored whole and durably, or not at all, and this index has it when the method returns."""

    live: LiveIndex | None
    rating_scale: RatingScale

    def add_checkins(self, checkins: Any) -> dict[str, Any]:
        """Dicts, or a DataFrame, with `user`, `poi`, `time` and perhaps `rating`. To correct that, send one again."""
        with self._writing() as store:
            return store.add_checkins(checkins)

    def delete_checkins(self, checkins: Any) -> dict[str, Any]:
        """Remove check-ins, given as to `add_checkins`. No import brings them back."""
        with self._writing() as store:
            return store.delete_checkins(checkins)

    def add_places(self, places: Any) -> dict[str, Any]:
        """Add or change places, given as dicts or a DataFrame with `poi`. A field that is left out keeps its value.

        `hidden` names those of them that strangers aren't shown.
        """
        live = self._with_a_store()
        sent = checked(changes.PlaceChanges, places=changes.as_records(places, "places")).places
        far = [each.poi for each in sent if live.index.catalogue.is_far(each.latitude, each.longitude)]
        with self._writing() as store:
            result = store.add_places(sent)
        hidden, notes = self._hidden(each.poi for each in sent)
        return result | {"hidden": hidden, "notes": noted(_FAR, far) + notes}

    def add_feedback(self, feedback: Any) -> dict[str, Any]:
        """Dicts, or a DataFrame, with `user`, `poi`, `kind` (dislike, save, seen or clear) and perhaps `time`."""
        with self._writing() as store:
            return store.add_feedback(feedback)

    def set_friends(self, user: str | int, friends: Iterable[str | int]) -> dict[str, Any]:
        """Replace a user's friends. A friendship is mutual, so those who are left out lose this friend too."""
        with self._writing() as store:
            return store.set_friends(user, friends)

    def merge(
        self, user: str | int | None = None, into: str | int = "", *, poi: str | int | None = None
    ) -> dict[str, Any]:
        """Let `into` take over the rows of a `user` or a `poi`, and whatever comes under that id later."""
        with self._writing() as store:
            return store.merge(user, poi, into)

    def export(self, user: str | int) -> dict[str, Any]:
        """All that the store holds of a person. `checkins`, `feedback` and `friends` can be sent back as they are."""
        return self._store.export(user)

    def forget(self, user: str | int) -> dict[str, Any]:
        """Erase a person from the store and from this index. `needs_refit` says that the model was trained on them."""
        live = self._with_a_store()
        with live.writing():
            result = self._store.forget(user)
        live.catch_up()
        live.refresh(only_if_urgent=True)
        ids = [as_id(user), *result.get("merged_ids", ())]
        return result | {"needs_refit": any(each in live.index.model.trained_users for each in ids)}

    def _hidden(self, pois: Iterable[str]) -> tuple[list[str], list[str]]:
        """Those of these places that strangers aren't shown, and notes that say why."""
        catalogue = self._with_a_store().index.catalogue
        places = catalogue.places
        ids = list(dict.fromkeys(pois))
        numbers = places.ids.numbers(ids)
        is_hidden = ~catalogue.shown[numbers] & (numbers > 0)
        hidden, numbers = list(compress(ids, is_hidden)), numbers[is_hidden]
        is_private = list(map(catalogue.privacy.is_private, places.category[numbers], places.visibility[numbers]))
        unvouched = [poi for poi, private in zip(hidden, is_private, strict=True) if not private]
        return hidden, noted(_PRIVATE, list(compress(hidden, is_private))) + noted(_UNVOUCHED, unvouched)

    @contextmanager
    def _writing(self) -> Iterator[Operations]:
        live = self._with_a_store()
        with live.writing():
            yield self._store
        live.after_a_write()

    @property
    def _store(self) -> Operations:
        """A store outlasts this server's flags, so to a write a home is private whatever they say."""
        live = self._with_a_store()
        served = live.index.catalogue.privacy
        privacy = replace(served, private_categories=[*HOMES, *served.private_categories])
        return Operations(live.database, privacy, self.rating_scale, live.index.known_visitors)

    def _with_a_store(self) -> LiveIndex:
        if self.live is None:
            raise UserError(
                "Without a store, a saved model is read-only. Give one with --store, or `store=` in Python."
            )
        return self.live
