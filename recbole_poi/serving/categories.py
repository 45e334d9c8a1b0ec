"""The single categories in the POIs' texts, of which each may list several."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from recbole_poi.errors import BadRequest, did_you_mean
from recbole_poi.text import category_pattern

_WORD = r"[^\s,;|]+"
_REMEMBERED = 64  # categories asked for


class Categories:
    def __init__(self, texts: list[str]) -> None:
        self.texts, self._folded = texts, [text.casefold() for text in texts]
        self._with_word = defaultdict(list)
        for number, text in enumerate(self._folded):
            for word in set(re.findall(_WORD, text)):
                self._with_word[word].append(number)
        parts = Counter(part.strip() for text in texts for part in re.split("[,;|]", text))
        # Where no part recurs, a comma is more likely a name's own, as in "Arts, Crafts".
        self._are_lists = max(parts.values()) > 1
        self._names = sorted(filter(None, parts if self._are_lists else texts))
        self._remembered = lru_cache(_REMEMBERED)(self._search)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return bool(self.matching(str(name)))

    def numbers(self, name: str) -> list[int]:
        """Of the texts that list it, in any case."""
        if numbers := self.matching(name):
            return numbers
        if not self._names:
            raise BadRequest("category", "these POIs have no categories.")
        raise BadRequest("category", f"no POI has the category {name[:80]!r}.{did_you_mean(name[:80], self._names)}")

    def matching(self, name: str) -> list[int]:
        return self._remembered(" ".join(name.casefold().split()))

    def listed_in(self, number: int) -> set[str]:
        text = self._folded[number]
        return {part.strip() for part in (re.split("[,;|]", text) if self._are_lists else [text])} - {""}

    def _search(self, name: str) -> list[int]:
        words = set(re.findall(_WORD, name))
        rarest = min((self._with_word.get(word, []) for word in words), key=len, default=[])
        # A pattern is costly, so one is made only of a name that some text has the words and the room for.
        texts = {number: text for number in rarest if len(text := self._folded[number]) >= len(name)}
        texts = {number: text for number, text in texts.items() if all(word in text for word in words)}
        pattern = category_pattern([name] if texts else [])
        return [number for number, text in texts.items() if pattern.search(text)]
