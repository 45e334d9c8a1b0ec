"""What files may change of a place that the store has. They may be older than a correction made since."""

from collections.abc import Container, Mapping
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.core.places import split_tags
from recbole_poi.core.privacy import PRIVATE, PUBLIC, PrivacyRule
from recbole_poi.sources.tags import with_column
from recbole_poi.store.schema import LONGEST_TAG, MOST_TAGS
from recbole_poi.store.writing import Place

_DESCRIPTION = ("latitude", "longitude", "name", "category", "opening_hours")


class FromFiles:
    """A `Revise` for places with `listed`: the fields that a POI table gave, and `poi` if it has the place at all.

    Their `tags` are by kept column, and those columns are among the fields.

    A table updates. Rows of check-ins only fill what is missing. Either may hide a place, and only a table with
    `update_places` may reopen one, or make a private one public.
    """

    def __init__(self, privacy: PrivacyRule, update_places: bool, all_public: bool, homelike: Container[str]) -> None:
        """`homelike` are the ids of the places that are hidden only because they are in no group."""
        self._privacy, self._update_places, self._all_public = privacy, update_places, all_public
        self._homelike = homelike
        self.held_back = 0  # places

    def __call__(self, stored: Place, given: Mapping[str, Any]) -> Place:
        listed = given["listed"]
        stated = {name: value for name, value in given.items() if name not in ("poi", "listed", "tags")}
        if given["poi"] != stored["id"]:  # the id was merged, and its closing may be just that of a duplicate
            listed = ()
            stated.pop("closed", None)
        is_new = "write" not in stored and not stored["visibility"]  # an erased private place isn't
        fields = stated if is_new else self._allowed(stored, stated, listed)
        self.held_back += not stated.items() <= (stored | fields).items()
        if "tags" in given:
            fields = fields | {"tags": _tags(stored, given["tags"], listed)}
        return fields | {"listed": stored["listed"] or "poi" in listed}

    def _allowed(self, stored: Place, stated: Place, listed: Container[str]) -> Place:
        fields = {
            name: stated[name]
            for name in _DESCRIPTION
            if name in stated and (name in listed or stored[name] in ("", None))
        }
        if "category" in fields and self._would_unhide(stored, fields["category"], "category" in listed):
            del fields["category"]
        if stated.get("closed") or ("closed" in stated and "closed" in listed and self._update_places):
            fields["closed"] = stated["closed"]
        if visibility := self._visibility(stored, stated, listed, (stored | fields)["category"]):
            fields["visibility"] = visibility
        return fields

    def _would_unhide(self, stored: Place, category: str, is_listed: bool) -> bool:
        if self._privacy.is_private(category, stored["visibility"]):
            return False
        if is_listed:
            return self._is_private(stored) and not self._update_places
        return stored["id"] in self._homelike and bool(self._privacy.groups.of(category))

    def _visibility(self, stored: Place, stated: Place, listed: Container[str], category: str) -> str | None:
        """`category` is the one that the place will have."""
        said = stated.get("visibility")
        is_a_home = self._privacy.is_private_category
        if said == PUBLIC:
            # --visibility=public speaks for a whole table, and so for no home.
            vouched = "visibility" in listed or (self._all_public and "poi" in listed and not is_a_home(category))
            return PUBLIC if vouched and (self._update_places or not self._is_private(stored)) else None
        rows_call_it_a_home = stated.get("category", category) != category and is_a_home(stated["category"])
        return PRIVATE if said == PRIVATE or (rows_call_it_a_home and not self._is_private(stored)) else None

    def _is_private(self, place: Place) -> bool:
        return self._privacy.is_private(place["category"], place["visibility"])


def _tags(stored: Place, by_column: Mapping[str, str], listed: Container[str]) -> str:
    tags = stored["tags"]
    for key, stated in by_column.items():
        tags = with_column(tags, key, stated, replace=key in listed)
    each = split_tags(tags)
    if len(each) > MOST_TAGS or any(len(tag) > LONGEST_TAG or "\0" in tag for tag in each):
        raise UserError(
            f"--keep: a place has at most {MOST_TAGS} tags, each of at most {LONGEST_TAG} characters and without a "
            f"NUL. Those of {stored['id'][:40]!r} don't fit, so nothing was imported. Keep columns of short values."
        )
    return tags
