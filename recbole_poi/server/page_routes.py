"""What the page shows beside the lists: /model, /places and /history."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import compress
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response

from recbole_poi.core.places import split_tags
from recbole_poi.server import schemas
from recbole_poi.server.tiles import Tiles
from recbole_poi.serving.answer import records
from recbole_poi.serving.index import Index
from recbole_poi.serving.recommender import Recommender

_SAMPLE_USERS = 200
_MOST_TAGS = 200
_MOST_WORDS = 8
_ACCENTS_AND_APOSTROPHES = re.compile("[\u0300-\u036f'’]")


def facts(recommender: Recommender) -> dict[str, Any]:
    index = recommender.index
    return {
        "model": recommender.name,
        "dataset": index.model.training.dataset if index.model.training else None,
        "summary": str(recommender),
        "simulated": recommender.simulated,
        "fit_on": recommender.fit_on,
        "trained_until": recommender.trained_until,
        "history_until": recommender.history_until,
        "users": len(index.mirror.histories),
        "pois": int(index.places.ids.in_use.sum()),
        "writable": recommender.live is not None,
    }


def add_page_routes(
    router: APIRouter, recommender: Recommender, current_index: Callable[[], Index], tiles: Tiles | None
) -> None:
    @router.get("/model")
    def model() -> dict[str, Any]:
        """What the model was trained on, the scenarios, what a request may filter by, and some of the users."""
        index = current_index()
        scenarios = [each.model_dump(include={"name", "description", "defaults"}) for each in index.scenarios.values()]
        return facts(recommender) | {
            "default_task": index.model.default_task,
            "scenarios": scenarios,
            "located": bool(index.places.located.any()),
            **_choices(index),
            "tiles": tiles and {"url": tiles.url, "credit": tiles.credit},
            "some_users": index.mirror.users[:_SAMPLE_USERS],
        }

    @router.get("/places")
    def places(box: Annotated[schemas.Box, Query()]) -> Response:
        """The POIs with the most check-ins in a box, of those that anybody may be shown."""
        index = current_index()
        latitude, longitude = index.places.coordinates[index.busiest].T
        outside = (latitude < box.south) | (latitude > box.north) | (longitude < box.west) | (longitude > box.east)
        pois = index.busiest[~outside & (box.closed | ~index.places.closed[index.busiest])]
        pois = _found(index, pois, box.q) if box.q.strip() else pois
        return JSONResponse({"places": records(_described(index, pois[: box.limit]))})

    @router.post("/history")
    def history(whose: schemas.Whose) -> Response:
        """The `places` of one user's stored check-ins, and under `feedback` those that they saved or disliked.

        The latest come first. `last_visit` is on the place's own clock, and `hidden` says that strangers aren't shown
        the place. It stores nothing.
        """
        index = current_index()
        checkins = index.stored([whose.user])
        pois, since, visits = np.unique(checkins.poi[::-1], return_index=True, return_counts=True)
        order = since.argsort()[: schemas.MAX_PLACES]
        pois = pois[order]
        columns = {
            "visits": visits[order],
            "last_visit": _local_times(index, pois, checkins.time[::-1][since[order]]),
            "hidden": ~index.catalogue.shown[pois],
        }
        places = records(_described(index, pois) | columns)
        return JSONResponse({"places": places, "feedback": _opinions(index, whose.user, visited=checkins.poi)})


def _choices(index: Index) -> dict[str, Any]:
    """Only of places that anybody may be shown."""
    catalogue = index.catalogue
    categories, shown = catalogue.categories, catalogue.shown_categories
    groups = [group for group in categories.groups.names if shown[categories.of_group(group)].any()]
    leisure = index.scenarios["discover"].groups or groups
    tags = Counter(tag for text in compress(catalogue.tags.texts, catalogue.shown_tags) for tag in split_tags(text))
    return {
        "categories": categories.names(shown),
        "groups": groups,
        "interests": [group for group in groups if group in leisure],
        "tags": sorted(tag for tag, _ in tags.most_common(_MOST_TAGS)),
        "has_hours": catalogue.has_hours,
    }


def _opinions(index: Index, user: str, visited: np.ndarray) -> list[dict[str, Any]]:
    """Without hidden places that the user hasn't been to, since anybody can save a guessed id."""
    if (feedback := index.feedback([user])) is None:
        return []
    shown = index.catalogue.shown
    opinions = []
    for kind, given in (("save", feedback.saved), ("dislike", feedback.disliked)):
        pois = given.poi[shown[given.poi] | np.isin(given.poi, visited)][::-1][: schemas.MAX_PLACES]
        opinions += records(_described(index, pois) | {"hidden": ~shown[pois], "kind": np.full(len(pois), kind)})
    return opinions


def _local_times(index: Index, pois: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """In ISO 8601, or None for data without real dates."""
    moments = zip(map(index.clock.date, seconds.tolist()), index.clock.zones_of(pois), strict=True)
    return np.array([moment and moment.astimezone(zone).isoformat() for moment, zone in moments], object)


def _described(index: Index, pois: np.ndarray) -> dict[str, np.ndarray]:
    places = index.places
    tags = np.fromiter(map(split_tags, places.tags[pois]), object, len(pois))
    details = {"closed": places.closed[pois], "opening_hours": places.opening_hours[pois], "tags": tags}
    return {"poi": places.ids.ids[pois]} | places.described(pois) | details


def _found(index: Index, pois: np.ndarray, words: str) -> np.ndarray:
    """The place with that id, then those with all the words in their name, then in their name and category."""
    places = index.places
    names, categories = (list(map(_plain, texts)) for texts in (places.name[pois], places.category.texts))
    by_name, by_either = np.ones((2, len(pois)), bool)
    for word in _plain(words).split()[:_MOST_WORDS]:
        in_name = np.fromiter((word in name for name in names), bool, len(names))
        in_category = np.array([word in category for category in categories])[places.category.codes[pois]]
        by_name = by_name & in_name
        by_either = by_either & (in_name | in_category)
    by_id = pois == places.ids.number(words.strip())
    return np.concatenate([pois[by_id], pois[by_name & ~by_id], pois[by_either & ~by_name & ~by_id]])


def _plain(text: str) -> str:
    """As one types it into a search: without case, accents and apostrophes."""
    if text.isascii():  # most are, and this is several times as quick
        return text.lower().replace("'", "")
    return _ACCENTS_AND_APOSTROPHES.sub("", unicodedata.normalize("NFKD", text).lower())
