"""The data's own ids, and the numbers that arrays go by."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from recbole_poi.core.columns import put, with_room


class IdMap:
    """Number 0 is padding, and stands for any unknown id. It has the empty id, and so has whatever was erased."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids: np.ndarray = np.asarray(ids if isinstance(ids, np.ndarray) else list(ids), object)
        # A `renumbered` map shares the other's dict, which takes long to build, and looks up here what it finds.
        self.position: np.ndarray | None = None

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
        if self.position is not None:
            return self.position.take(found, mode="clip")
        return np.where(found < len(self.ids), found, 0)  # a later map may have added to the dict

    def take(self, numbers: np.ndarray) -> "IdMap":
        """Only these ids, numbered in this order. The first is the padding."""
        return IdMap(self.ids[numbers])

    def renumbered(self, numbers: np.ndarray) -> "IdMap":
        """As `take`, for most of them. The result also finds redirected ids, and can follow changes."""
        taken = IdMap(with_room(self.ids[numbers]))
        taken.in_use = with_room(self.in_use[numbers])
        taken._number_of, taken.position = self._number_of, with_room(inverse(numbers, len(self)))
        return taken

    def following(self, source: "IdMap", changed: np.ndarray) -> "IdMap":
        """`source` is a later version of the map that this one renumbers. Its new numbers go last."""
        assert self.position is not None
        new = np.arange(len(self.position) - 1, len(source) + 1)
        position = put(self.position, new, np.append(len(self) + np.arange(len(new) - 1), 0))
        changed = changed[position[changed] > 0]
        later = self._with(position[changed], source.ids[changed])
        later.position = position
        return later

    def updated(self, numbers: np.ndarray, ids: np.ndarray) -> "IdMap":
        """With these numbers added, or erased. This map no longer finds the erased ones either."""
        assert self.position is None
        later = self._with(numbers, ids)
        for id in self.ids[numbers[(ids == "") & (numbers < len(self))]]:
            later._number_of.pop(id, None)
        later._number_of.update((id, number) for id, number in zip(ids, numbers.tolist(), strict=True) if id)
        return later

    def _with(self, numbers: np.ndarray, ids: np.ndarray) -> "IdMap":
        later = IdMap(put(self.ids, numbers, ids))
        later.in_use = put(self.in_use, numbers, ids != "")
        later._number_of = self._number_of
        return later

    def redirect(self, id: str, number: int) -> None:
        """Let an id that has no number of its own stand for another's, or with 0 no longer. Earlier maps follow."""
        assert self.position is None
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
