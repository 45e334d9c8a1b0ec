"""Places like one: by their group, category, visitors and distance. No model has a part in it."""

import math
from typing import Any

import numpy as np

from recbole_poi.core.checkins import padded
from recbole_poi.core.places import haversine_km
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.scoring import EligiblePlaces, Lists, best_places
from recbole_poi.core.text import plain_words
from recbole_poi.serving.answer import Filtered
from recbole_poi.serving.index import Index
from recbole_poi.serving.reasons import CLOSE_KM, Reason, close_to, columns_of
from recbole_poi.serving.request import Similar
from recbole_poi.serving.rerank import Limits, Source, predicted

# Beside the cosine of the visitors, which is at most 1. The group outweighs all the rest together.
_SAME_GROUP, _SAME_CATEGORY, _SAME_LAST_WORD, _NEXT_DOOR, _WELL_KNOWN = 3.0, 1.0, 0.4, 0.1, 0.2
_WELL_KNOWN_VISITORS = 20  # who earn half of that
_NEXT_DOOR_KM, _ELSEWHERE_KM, _OUT_OF_REACH_KM = 1.0, 25.0, 100.0


class SimilarPlaces(Filtered):
    """But for dislikes, the list is the same for everybody, so it holds nothing that is hidden."""

    def __init__(self, index: Index, request: Similar) -> None:
        super().__init__(index, request, [], Limits.of(index.catalogue, request, is_discovery=True))
        eligible = index.catalogue.eligible(request, new_only=True)
        poi = index.places.ids.number(request.poi)
        is_known = bool(index.catalogue.shown[poi])
        self._note_unknown("poi", [] if is_known else [request.poi])
        self._check_filters()
        others = np.flatnonzero(eligible.if_unvisited & is_known)
        likeness = Likeness(index, poi, others[others != poi])
        source = Source("", likeness.top_k, steady_k=math.inf, ranks_by_near=False)
        opinions = index.feedback([request.user]) if request.user else None
        disliked = opinions and [opinions.disliked.poi.tolist()]
        lists = predicted(source, np.zeros(1, int), eligible, self.page, self.limits, disliked=disliked)
        reasons = [likeness.reasons(other) for other in lists.poi[lists.poi > 0].tolist()]
        self.columns = self._entries(lists, origins=index.places.coordinates[[poi]])
        self.columns |= columns_of(reasons) | self._tags(lists)
        listed = self.columns["poi"]
        self.note_on_lists(is_known and len(listed) < self.expected, self.lacks_hours(listed))

    def about(self) -> dict[str, Any]:
        return {"simulated": self.index.simulated, "unknown_pois": self.unknown_pois, "notes": self.notes}


class Likeness:
    """How like one place some others are."""

    def __init__(self, index: Index, poi: int, others: np.ndarray) -> None:
        """`others` are in order."""
        self._catalogue = catalogue = index.catalogue
        self._others = others
        places, visitors, categories = catalogue.places, catalogue.visitors, catalogue.categories
        self._code = places.category.codes[poi]
        codes = places.category.codes[others]

        shared = padded(index.visits.shared_visitors(poi), len(places))[others]
        self._shared = shared * (shared >= MIN_VISITORS)  # fewer would tell of them
        cosine = self._shared / np.sqrt((1.0 + visitors[poi]) * (1.0 + visitors[others]))
        self._km = haversine_km(places.coordinates[others], places.coordinates[poi])
        km = np.nan_to_num(self._km, nan=_ELSEWHERE_KM)

        # By code. `Sushi Restaurant` is more like `Thai Restaurant` than like `Coffee Shop`, though all are food.
        text = categories.texts[self._code]
        groups = categories.groups.of(text)
        same_group = categories.mask(code for group in groups for code in categories.of_group(group))
        own = categories.listed_in(self._code)
        of_its_kind = np.zeros(len(categories.texts))
        for name in own:
            of_its_kind[categories.listing(name)] += _SAME_CATEGORY / len(own)
        same_last_word = categories.mask(categories.with_words("".join(plain_words(text)[-1:])))
        of_its_kind += _SAME_LAST_WORD * (same_last_word & same_group)
        same_group |= of_its_kind > 0  # for a category that is in none

        # A café in another town is no alternative to this one, unless its visitors go there.
        in_reach = (km <= _OUT_OF_REACH_KM) | (self._shared > 0)
        self._scores = _SAME_GROUP * (same_group[codes] & in_reach) + of_its_kind[codes] / (1 + km / _ELSEWHERE_KM)
        self._scores += cosine + _NEXT_DOOR / (1 + km / _NEXT_DOOR_KM)
        self._scores += _WELL_KNOWN * visitors[others] / (visitors[others] + _WELL_KNOWN_VISITORS)

    def top_k(self, rows: np.ndarray, k: int, eligible: EligiblePlaces) -> Lists:
        left = eligible.if_unvisited[self._others]
        return best_places(self._others[left], self._scores[left], k)

    def reasons(self, other: int) -> list[Reason]:
        categories = self._catalogue.categories
        code = self._catalogue.places.category.codes[other]
        position = self._others.searchsorted(other)
        groups = categories.groups.of(categories.texts[code]) & categories.groups.of(categories.texts[self._code])
        reasons: list[Reason] = []
        if categories.listed_in(code) & categories.listed_in(self._code):
            reasons.append({"code": "same_category", "category": categories.texts[code]})
        elif groups:
            reasons.append({"code": "same_group", "group": min(groups)})
        if shared := int(self._shared[position]):
            reasons.append({"code": "same_visitors", "count": shared})
        if (km := float(self._km[position])) < CLOSE_KM:
            reasons.append(close_to("poi", km))
        return reasons
