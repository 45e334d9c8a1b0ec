"""The methods of `load(store=...)` that change the store. docs/live.md is their manual."""

from dataclasses import replace
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.core.fields import checked
from recbole_poi.core.privacy import HOMES, PrivacyRule
from recbole_poi.serving.answer import noted
from recbole_poi.serving.live import LiveIndex
from recbole_poi.store import changes
from recbole_poi.store.forgetting import forget
from recbole_poi.store.writing import Checkin, write_to


class Writes:
    """Each is stored whole and durably, or not at all, and this index has it when the method returns."""

    live: LiveIndex | None

    def add_checkins(self, checkins: Any) -> dict[str, Any]:
        """Dicts, or a DataFrame, with `user`, `poi` and `time`. All are stored durably, or none."""
        live = self._with_a_store()
        sent = checked(changes.NewCheckins, checkins=changes.as_records(checkins, "checkins"))
        with live.writing(), write_to(live.database) as write:
            result = write.add_checkins(
                [Checkin(each.user, each.poi, each.time, each.rating) for each in sent.checkins]
            )
        live.after_a_write()
        return result

    def add_places(self, places: Any) -> dict[str, Any]:
        """Add or change places, given as dicts or a DataFrame with `poi`. A field that is left out keeps its value."""
        live = self._with_a_store()
        sent = checked(changes.PlaceChanges, places=changes.as_records(places, "places"))
        far = [each.poi for each in sent.places if live.index.catalogue.is_far(each.latitude, each.longitude)]
        notes = noted("Are latitude and longitude swapped? These lie far from every known place", far)
        with live.writing(), write_to(live.database, self._privacy_of_writes) as write:
            result = write.add_places([each.fields(position) for position, each in enumerate(sent.places)])[1]
        live.after_a_write()
        return result | {"notes": notes}

    def forget(self, user: str | int) -> dict[str, Any]:
        """Erase a person from the store and from this index. `needs_refit` says that the model was trained on them."""
        live = self._with_a_store()
        user = checked(changes.Person, user=user).user
        with live.writing():
            result = forget(live.database, user, self._privacy_of_writes)
        live.catch_up()
        live.refresh(only_if_urgent=True)
        return result | {"needs_refit": user in live.index.model.trained_users}

    @property
    def _privacy_of_writes(self) -> PrivacyRule:
        """A store outlasts this server's flags, so to a write a home is private whatever they say."""
        served = self._with_a_store().index.catalogue.privacy
        return replace(served, private_categories=[*HOMES, *served.private_categories])

    def _with_a_store(self) -> LiveIndex:
        if self.live is None:
            raise UserError(
                "Without a store, a saved model is read-only. Give one with --store, or `store=` in Python."
            )
        return self.live
