"""When freed memory goes back to the system. Only glibc needs telling, so elsewhere these do nothing."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names
_LARGEST_REUSED = 2**25  # bytes; glibc's own thresholds rise to this and to twice this
_LARGE = 2**22  # from here numpy asks for huge pages, so that mapping an array anew costs little


def _glibc(function: str, *arguments: int) -> None:
    with suppress(OSError, AttributeError):
        getattr(ctypes.CDLL("libc.so.6"), function)(*arguments)


def return_freed_memory() -> None:
    _glibc("malloc_trim", 0)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Or each training step would have its tensors' pages mapped anew, which takes a tenth of its time."""
    _glibc("mallopt", _MMAP_THRESHOLD, _LARGEST_REUSED)
    _glibc("mallopt", _TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        _glibc("mallopt", _TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


@contextmanager
def returning_memory() -> Iterator[None]:
    """For work on large arrays of many sizes. On the heap, the freed ones would leave gaps that stay resident."""
    return_freed_memory()
    _glibc("mallopt", _MMAP_THRESHOLD, _LARGE)
    _glibc("mallopt", _TRIM_THRESHOLD, 2 * _LARGE)
    try:
        yield
    finally:
        _glibc("mallopt", _MMAP_THRESHOLD, _LARGEST_REUSED)
        _glibc("mallopt", _TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
        return_freed_memory()
