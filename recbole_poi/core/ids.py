"""The data's own ids, and the numbers that arrays go by."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from recbole_poi.core.columns import Put, put, with_room

_MANY = 200_000  # ids. A dict finds a few ids sooner, and up to here is small enough.


class _Directory:
    """The numbers of ids. Many that come at once go by their hashes, which take a fifth of a dict's memory."""

    def __init__(self, ids: np.ndarray) -> None:
        self._by_id = {id: number for number, id in enumerate(ids.tolist()) if id}
        self._hashes = np.zeros(0, np.int64)  # sorted. An unknown id has one of them once in 10^13 tries.
        self._numbers = np.zeros(0, np.int32)

    def find(self, ids: Iterable[str]) -> np.ndarray:
        """0 for an unknown one."""
        by_id = self._by_id
        if not len(self._hashes):
            return np.array([by_id.get(id, 0) for id in ids], np.int64)
        ids = list(ids)
        found = np.array([by_id.get(id, 0) for id in ids], np.int64)
        where, is_hashed = self._search(ids)
        return np.where(is_hashed & (found == 0), self._numbers[where], found)

    def add(self, ids: np.ndarray, numbers: np.ndarray) -> None:
        if len(ids) >= _MANY and not len(self._hashes):
            hashes = _hashes_of(ids)
            order = hashes.argsort()
            if np.diff(hashes[order]).all():
                self._numbers = numbers[order].astype(np.int32)
                self._hashes = hashes[order]  # last, since other threads may be reading
                return
        self._by_id.update(zip(ids, numbers.tolist(), strict=True))

    def remove(self, ids: Collection[str]) -> None:
        if len(ids) and len(self._hashes):
            where, is_hashed = self._search(ids)
            self._numbers[where[is_hashed]] = 0
        for id in ids:
            self._by_id.pop(id, None)

    def _search(self, ids: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        hashes = _hashes_of(ids)
        where = self._hashes[:-1].searchsorted(hashes)
        return where, self._hashes[where] == hashes


def _hashes_of(ids: Collection[str]) -> np.ndarray:
    return np.fromiter(map(hash, ids), np.int64, len(ids))


class IdMap:
    """Number 0 is padding, and stands for any unknown id. It has the empty id, and so has whatever was erased."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids: np.ndarray = np.asarray(ids if isinstance(ids, np.ndarray) else list(ids), object)
        # A `renumbered` map shares the other's directory, which takes long to build, and looks up here what it finds.
        self.position: np.ndarray | None = None

    @cached_property
    def _directory(self) -> _Directory:
        return _Directory(self.ids)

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
        found = self._directory.find(ids)
        if self.position is not None:
            return self.position.take(found, mode="clip").astype(np.int64)
        return np.where(found < len(self.ids), found, 0)  # a later map may have added to the directory

    def take(self, numbers: np.ndarray) -> "IdMap":
        """Only these ids, numbered in this order. The first is the padding."""
        return IdMap(self.ids[numbers])

    def renumbered(self, numbers: np.ndarray) -> "IdMap":
        """As `take`, for most of them. The result also finds redirected ids, and can follow changes."""
        taken = IdMap(with_room(self.ids[numbers]))
        taken.in_use = with_room(self.in_use[numbers])
        taken._directory = self._directory
        taken.position = with_room(inverse(numbers, len(self)).astype(np.int32))
        return taken

    def following(self, source: "IdMap", changed: np.ndarray) -> "IdMap":
        """`source` is a later version of the map that this one renumbers. Its new numbers go last."""
        assert self.position is not None
        new = np.arange(len(self.position) - 1, len(source) + 1)
        position = put(self.position, new, np.append(len(self) + np.arange(len(new) - 1), 0))
        changed = changed[position[changed] > 0]
        later = self._with(position[changed], source.ids[changed], put)
        later.position = position
        return later

    def updated(self, numbers: np.ndarray, ids: np.ndarray, put: Put = put) -> "IdMap":
        """With these numbers added, or erased. This map no longer finds the erased ones either."""
        assert self.position is None
        has_id = ids != ""
        self._directory.remove(self.ids[numbers[~has_id & (numbers < len(self))]])
        later = self._with(numbers, ids, put)
        self._directory.add(ids[has_id], numbers[has_id])
        return later

    def _with(self, numbers: np.ndarray, ids: np.ndarray, put: Put) -> "IdMap":
        later = IdMap(put(self.ids, numbers, ids))
        later.in_use = put(self.in_use, numbers, ids != "")
        later._directory = self._directory
        return later

    def redirect(self, id: str, number: int) -> None:
        """Let an id that has no number of its own stand for another's, or with 0 no longer. Earlier maps follow."""
        assert self.position is None
        if number:
            self._directory.add(np.array([id], object), np.array([number]))
        else:
            self._directory.remove([id])


def inverse(numbers: np.ndarray, size: int) -> np.ndarray:
    """Where each number below `size` stands in `numbers`, or 0. It ends in one more 0, for any number beyond."""
    position = np.zeros(size + 1, np.int64)
    position[numbers] = np.arange(len(numbers))
    position[0] = 0
    return position
