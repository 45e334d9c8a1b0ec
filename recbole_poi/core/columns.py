"""Later versions of a long array, at the cost of the rows that change. Whoever holds an earlier one sees no change.

Rows are added in spare room behind the array. For any other change two blocks of memory take turns: the one that
nobody reads any more is brought up to date. Only while both are being read is the array copied.
One thread at a time may make versions of an array, and only its maker may write to the first.
"""

from collections.abc import Callable
from threading import Lock
from weakref import WeakSet

import numpy as np

Put = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""`put`, or `overwritten`."""


class _Block:
    """The memory of some versions, each of which is the start of the next."""

    def __init__(self, column: np.ndarray, length: int) -> None:
        self.rows = np.zeros((with_spare_rows(length), *column.shape[1:]), column.dtype)
        if column.dtype == object or column.any():  # zeros take no memory until they are written to
            self.rows[: len(column)] = column
        self.length = len(column)  # of the latest version
        self.leases: WeakSet[_Lease] = WeakSet()
        self.n_versions = 0
        self.previous: _Block | None = None
        self.n_previous = 0  # its versions when this block took over. Any further one is of another line.
        self.edited = np.zeros(0, np.int64)  # the rows in which `previous` differs, but for the added ones

    def version(self, length: int) -> np.ndarray:
        self.length = length
        self.n_versions += 1
        self.leases.add(lease := _Lease(self))
        return np.asarray(lease)


class _Lease:
    """The base of a version. It lives as long as that array, or any view of it."""

    def __init__(self, block: _Block) -> None:
        self.block = block
        self.__array_interface__ = block.rows[: block.length].__array_interface__


_with_a_second_block: WeakSet[_Block] = WeakSet()
_listing = Lock()


def free_second_blocks() -> None:
    """Of all arrays, ahead of work that needs the memory. Each one's next edit copies it."""
    with _listing:
        for block in _with_a_second_block:
            block.previous = None
        _with_a_second_block.clear()


def with_spare_rows(length: int) -> int:
    """They take no memory until they are used."""
    return length + length // 64 + 1000


def with_room(column: np.ndarray) -> np.ndarray:
    """So that the first `put` of further rows needn't copy it."""
    return column if _latest_block(column) else _Block(column, len(column)).version(len(column))


def put(column: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A version with these values, and as much longer as they need. Any gap is filled like row 0."""
    length = max(len(column), int(numbers.max(initial=0)) + 1)
    is_there = numbers < len(column)
    edited = numbers[is_there]
    if len(edited):
        edited = edited[differ(column[edited], values[is_there])]
    if length == len(column) and not len(edited):
        return column

    block = _latest_block(column)
    if len(edited) or block is None or length > len(block.rows):
        block = _next_block(block, column, length)
        block.edited = edited
    block.rows[len(column) : length] = column[:1]
    block.rows[numbers] = values
    return block.version(length)


def overwritten(column: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As `put`, where nobody reads an earlier version any more. It spares the second block."""
    column = widened(column, max(len(column), int(numbers.max(initial=0)) + 1), column[:1])
    if block := _latest_block(column):
        block.previous = None
    column[numbers] = values
    return column


def widened(column: np.ndarray, length: int, fill: object = 0) -> np.ndarray:
    """A version with `fill` in the further rows."""
    if length == len(column):
        return column
    block = _latest_block(column)
    if block is None or length > len(block.rows):
        block = _Block(column, length)
    block.rows[len(column) : length] = fill
    return block.version(length)


def differ(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """By row. NaN equals NaN."""
    differs = old != new
    if old.dtype.kind == "f":
        differs &= ~(np.isnan(old) & np.isnan(new))
    return differs.any(axis=1) if differs.ndim > 1 else differs


def _latest_block(column: np.ndarray) -> _Block | None:
    """None unless this is the latest version in a block."""
    lease: object = column.base
    return lease.block if isinstance(lease, _Lease) and lease.block.length == len(column) else None


def _next_block(block: _Block | None, column: np.ndarray, length: int) -> _Block:
    """One that nobody reads, and that holds the column."""
    if block is None:
        return _Block(column, length)
    free, block.previous = block.previous, None
    if free is None or free.leases or free.n_versions != block.n_previous or length > len(free.rows):
        free = _Block(column, length)
    else:
        free.rows[block.edited] = column[block.edited]
        free.rows[free.length : len(column)] = column[free.length :]
    free.previous, free.n_previous = block, block.n_versions
    with _listing:
        _with_a_second_block.add(free)
    return free
