"""The data's own ids, and the numbers that arrays go by."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np


class IdMap:
    """Number 0 is padding, and stands for any unknown id. It has the empty id, and so has whatever was erased."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids: np.ndarray = np.asarray(ids if isinstance(ids, np.ndarray) else list(ids), object)
        # A map that is made from another shares its dict, which takes long to build, and renumbers what it finds.
        self._renumbered: np.ndarray | None = None

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {id: number for number, id in enumerate(self.ids.tolist()) if id}

    def __len__(self) -> int:
        """With the padding."""
        return len(self.ids)

    def __contains__(self, id: object) -> bool:
        return isinstance(id, str) and self.number(id) > 0

    @cached_property
    def in_use(self) -> np.ndarray:
        """By number: whether it has an id."""
        return self.ids != ""

    def number(self, id: str) -> int:
        return int(self.numbers([id])[0])

    def numbers(self, ids: Iterable[str]) -> np.ndarray:
        number_of = self._number_of
        found = np.array([number_of.get(id, 0) for id in ids], np.int64)
        if self._renumbered is not None:
            return self._renumbered.take(found, mode="clip")
        return np.where(found < len(self.ids), found, 0)  # a later map may have added to the dict

    def take(self, numbers: np.ndarray) -> "IdMap":
        """Only these ids, numbered in this order. The first is the padding."""
        taken = IdMap(self.ids[numbers])
        if self._renumbered is None:
            taken._number_of, taken._renumbered = self._number_of, inverse(numbers, len(self))
        return taken

    def updated(self, numbers: np.ndarray, ids: np.ndarray) -> "IdMap":
        """With these numbers added, or erased. This map no longer finds the erased ones either."""
        assert self._renumbered is None
        later = IdMap(put(self.ids, numbers, ids))
        later._number_of = self._number_of
        for id in self.ids[numbers[(ids == "") & (numbers < len(self))]]:
            later._number_of.pop(id, None)
        later._number_of.update((id, number) for id, number in zip(ids, numbers.tolist(), strict=True) if id)
        return later

    def redirect(self, id: str, number: int) -> None:
        """Let an id that has no number of its own stand for another's, or with 0 no longer. Earlier maps follow."""
        assert self._renumbered is None
        if number:
            self._number_of[id] = number
        else:
            self._number_of.pop(id, None)


def inverse(numbers: np.ndarray, size: int) -> np.ndarray:
    """Where each number below `size` stands in `numbers`, or 0. It ends in one more 0, for any number beyond."""
    position = np.zeros(size + 1, np.int64)
    position[numbers] = np.arange(len(numbers))
    position[0] = 0
    return position


def put(column: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A copy with these values, and as much longer as they need. Any gap is filled like row 0."""
    further = max(0, int(numbers.max()) + 1 - len(column))
    longer = np.concatenate([column, column[:1].repeat(further, axis=0)])
    longer[numbers] = values
    return longer
