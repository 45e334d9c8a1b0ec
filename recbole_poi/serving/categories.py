"""The catalogue's categories and tags, and which of them a request's words stand for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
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


class Categories:
    """A hidden place's category may tell of it. So whatever names one takes `shown`, a mask of the `texts`."""

    def __init__(self, texts: list[str], groups: Groups) -> None:
        self.texts = texts
        self._folded = [text.casefold() for text in texts]
        self.groups = groups
        self._with_word = defaultdict(list)
        for number, text in enumerate(self._folded):
            for word in set(re.findall(_WORD, text)):
                self._with_word[word].append(number)
        parts = Counter(part.strip() for text in texts for part in re.split("[,;|]", text))
        # Where no part recurs, a comma is more likely a name's own, as in "Arts, Crafts".
        self._are_lists = max(parts.values()) > 1
        self._remembered = lru_cache(_REMEMBERED)(self._search)
        self.of_group = cache(self._search_group)
        self.in_groups = cache(self._in_groups)
        self.weights = cache(self._weights)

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
        holders = [self._with_stem.get(_singular(word), set()) for word in plain_words(name)]
        return list(set.intersection(*holders)) if holders else []

    @cached_property
    def _with_stem(self) -> dict[str, set[int]]:
        codes = defaultdict(set)
        for code, text in enumerate(self.texts):
            for word in map(_singular, plain_words(text)):
                for ending in ("", *_COMPOUNDS):
                    codes[word.removesuffix(ending)].add(code)
        return codes

    @cached_property
    def group(self) -> np.ndarray:
        """By code: a number for its group, or for the first of several. It is 0 for one in no group."""
        number = {name: number for number, name in enumerate(self.groups.names, 1)}
        return np.array([min(map(number.__getitem__, self.groups.of(text)), default=0) for text in self.texts])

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

    def _search_group(self, group: str) -> list[int]:
        return [number for number, text in enumerate(self.texts) if group in self.groups.of(text)]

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

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    @cached_property
    def _codes(self) -> dict[str, np.ndarray]:
        codes = defaultdict(list)
        for code, text in enumerate(self.texts):
            for tag in split_tags(text):
                codes[tag].append(code)
        return {tag: np.array(holders) for tag, holders in codes.items()}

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


def _singular(word: str) -> str:
    return re.sub(r"(?<=..)ies$", "y", re.sub(r"(?<=[cs]h)es$|(?<=..[^se])s$|(?<=[^i]e)s$", "", word))
