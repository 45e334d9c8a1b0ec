"""The catalogue's categories and tags, and which of them a request's words stand for."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import compress

import numpy as np

from recbole_poi.core.errors import BadRequest, did_you_mean
from recbole_poi.core.groups import HOME, Groups
from recbole_poi.core.places import as_tag, split_tags
from recbole_poi.core.text import category_pattern, plain_words

_WORD = r"[^\s,;|>]+"
_UNGROUPED = "ungrouped"  # among a scenario's weights
_REMEMBERED = 64  # categories asked for
_COMPOUNDS = ("store", "shop", "house")  # so that `books` finds `Bookstore`

_Codes = dict[str, list[int]]


class Categories:
    """A hidden place's category may tell of it. So whatever names one takes `shown`, a mask of the `texts`."""

    def __init__(self, texts: list[str], groups: Groups, earlier: "Categories | None" = None) -> None:
        """The `earlier` texts are the first of these, and aren't read again."""
        self.texts = texts
        self.groups = groups
        start = len(earlier.texts) if earlier else 0
        new = texts[start:]
        self._folded: list[str] = (earlier._folded if earlier else []) + [text.casefold() for text in new]
        self._with_word: _Codes = _codes_by(_words, new, start, earlier._with_word if earlier else {})
        self._with_stem: _Codes = _codes_by(_stems, new, start, earlier._with_stem if earlier else {})
        self._of_group: _Codes = _codes_by(groups.of, new, start, earlier._of_group if earlier else {})
        number = {name: number for number, name in enumerate(groups.names, 1)}
        group = np.array([min(map(number.__getitem__, groups.of(text)), default=0) for text in new])
        # By code: a number for its group, or for the first of several. It is 0 for one in no group.
        self.group: np.ndarray = np.append(earlier.group, group) if earlier else group
        self._n_parts: Counter[str] = earlier._n_parts.copy() if earlier else Counter()
        self._n_parts.update(part.strip() for text in new for part in re.split("[,;|]", text))
        # Where no part recurs, a comma is more likely a name's own, as in "Arts, Crafts".
        self._are_lists = max(self._n_parts.values()) > 1
        self._remembered = lru_cache(_REMEMBERED)(self._search)
        self.in_groups = cache(self._in_groups)
        self.weights = cache(self._weights)

    def of_group(self, group: str) -> list[int]:
        return self._of_group.get(group, [])

    def names(self, shown: np.ndarray) -> list[str]:
        return sorted({name for text in compress(self.texts, shown) for name in self._parts(text)})

    def is_known(self, name: str, shown: np.ndarray) -> bool:
        """A group is, and so is the name of a kind of home, whether or not any place has it."""
        in_general = name in self.groups.names or self.groups.lists(name, HOME)
        return bool(in_general or shown[self.listing(name)].any())

    def refuse_unknown(self, names: Iterable[str], shown: np.ndarray) -> None:
        for name in (name[:80] for name in names if not self.is_known(name, shown)):
            if not (known := self.names(shown)):
                raise BadRequest("category", "these POIs have no categories.")
            raise BadRequest(
                "category", f"no POI has the category {name!r}.{did_you_mean(name, [*self.groups.names, *known])}"
            )

    def matching(self, name: str) -> list[int]:
        """As `listing`, and those in this group. A group is written in lower case, so that `Food` stays a category."""
        return self.listing(name) + (self.of_group(name) if name in self.groups.names else [])

    def listing(self, name: str) -> list[int]:
        """The codes of the texts that list it, in any case."""
        return self._remembered(" ".join(name.casefold().split()))

    def mask(self, codes: Iterable[int]) -> np.ndarray:
        """By code."""
        wanted = np.zeros(len(self.texts), bool)
        wanted[list(codes)] = True
        return wanted

    def of_interest(self, name: str, shown: np.ndarray) -> np.ndarray:
        """By code. A group or a category stands for itself, and other words for the categories that have them."""
        if self.is_known(name, shown):
            return self.mask(self.matching(name))
        return self.mask(self.matching(name.casefold()) + self.with_words(name))

    def with_words(self, name: str) -> list[int]:
        """The codes of the texts that have all of its words, in the singular or the plural."""
        holders = [set(self._with_stem.get(_singular(word), ())) for word in plain_words(name)]
        return list(set.intersection(*holders)) if holders else []

    def _in_groups(self, *groups: str) -> np.ndarray:
        """By code: whether it is in any of these, or in none at all. A home must be asked for by name."""
        wanted = self.mask(code for group in groups for code in self.of_group(group)) | (self.group == 0)
        wanted[self.of_group(HOME)] = HOME in groups
        return wanted

    def _weights(self, *weights: tuple[str, float]) -> np.ndarray:
        """By code: its group's weight, times the least of those whose words it has."""
        of_groups = np.ones(len(self.texts))
        of_words = np.full(len(self.texts), np.inf)
        for name, weight in weights:
            if name == _UNGROUPED:
                of_groups[self.group == 0] = weight
            elif name in self.groups.names:
                of_groups[self.group == 1 + self.groups.names.index(name)] = weight
            else:
                np.minimum.at(of_words, self.with_words(name), weight)
        return of_groups * np.where(of_words < np.inf, of_words, 1)

    def listed_in(self, number: int) -> set[str]:
        return self._parts(self._folded[number])

    def _parts(self, text: str) -> set[str]:
        return {part.strip() for part in (re.split("[,;|]", text) if self._are_lists else [text])} - {""}

    def _search(self, name: str) -> list[int]:
        words = set(re.findall(_WORD, name))
        rarest = min((self._with_word.get(word, []) for word in words), key=len, default=[])
        # A pattern is costly, so one is made only of a name that some text has the words and the room for.
        texts = {number: text for number in rarest if len(text := self._folded[number]) >= len(name)}
        texts = {number: text for number, text in texts.items() if all(word in text for word in words)}
        pattern = category_pattern([name] if texts else [])
        return [number for number, text in texts.items() if pattern.search(text)]


class Tags:
    """Which of the catalogue's texts of tags hold each tag."""

    def __init__(self, texts: list[str], earlier: "Tags | None" = None) -> None:
        """`earlier` is as for `Categories`."""
        self.texts = texts
        start = len(earlier.texts) if earlier else 0
        self._codes: dict[str, np.ndarray] = earlier._codes.copy() if earlier else {}
        for tag, codes in _codes_by(split_tags, texts[start:], start, {}).items():
            self._codes[tag] = np.append(self._codes[tag], codes) if tag in self._codes else np.array(codes)

    def holding(self, tags: Iterable[str]) -> np.ndarray:
        """By code: whether it has all of these."""
        wanted = {as_tag(tag) for tag in tags}
        found = np.zeros(len(self.texts), np.int32)
        for tag in wanted & self._codes.keys():
            found[self._codes[tag]] += 1
        return found == len(wanted)

    def is_known(self, tag: str, shown: np.ndarray) -> bool:
        """`shown` is a mask of the `texts`."""
        codes = self._codes.get(as_tag(tag))
        return codes is not None and bool(shown[codes].any())


def _codes_by(keys_of: Callable[[str], Iterable[str]], texts: list[str], start: int, earlier: _Codes) -> _Codes:
    """`earlier`, and for each key of these texts their codes, which count from `start`."""
    further = defaultdict(list)
    for code, text in enumerate(texts, start):
        for key in set(keys_of(text)):
            further[key].append(code)
    return earlier | {key: earlier.get(key, []) + codes for key, codes in further.items()}


def _words(text: str) -> list[str]:
    return re.findall(_WORD, text.casefold())


def _stems(text: str) -> list[str]:
    return [word.removesuffix(ending) for word in map(_singular, plain_words(text)) for ending in ("", *_COMPOUNDS)]


@lru_cache(2**14)
def _singular(word: str) -> str:
    return re.sub(r"(?<=..)ies$", "y", re.sub(r"(?<=[cs]h)es$|(?<=..[^se])s$|(?<=[^i]e)s$", "", word))
