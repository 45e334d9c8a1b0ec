"""Numba's compiler, with a cache that notices what a loop calls, is read where it can't be written, and is shared."""

import gc
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from filelock import FileLock
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable
from platformdirs import user_cache_path

from recbole_poi.core.progress import working
from recbole_poi.core.source_hash import Program

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what only compiled loops call. Without a way in from Python, it compiles sooner."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `inner`, for what has one caller. It is compiled as a part of that, and not also by itself."""
    return numba.njit(inline="always")(function)


class Loop(CPUDispatcher):
    """A decorator like `numba.njit`. The loop lets other threads run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions={"nopython": True, "nogil": True, **_OPTIONS})

    def on_a_miss(self) -> None:
        """Called before it is compiled, and not if the cache has it."""

    def compile(self, signature: Any, wait: bool = True) -> Any:
        """One process at a time compiles a loop. Without `wait`, it raises TimeoutError if another is at it."""
        self._cache = self._shared_cache
        # Numba's own lock comes first, or two threads could each hold the one that the other needs.
        with global_compiler_lock, self._cache.locked(wait), working("Compiling"), _without_garbage_collection():
            return super().compile(signature)

    @cached_property
    def _shared_cache(self) -> "_Cache":
        """Made late, since the loop may call what is defined below it."""
        return _Cache(self.py_func, self.on_a_miss)


def keeps_compiled_loops() -> bool:
    return _writable_folder() is not None


class _LoopProgram(Program):
    """Numba builds the values of global arrays into a loop, and the positions of a named tuple's fields."""

    def describe(self, thing: Any) -> Iterator[str]:
        match thing:
            case np.ndarray():
                yield f"{thing.dtype} {thing.tolist()}"
            case np.generic() | np.dtype():
                yield repr(thing)
            case FunctionType() if id(thing) not in self.seen:
                yield repr([getattr(kind, "_fields", None) for kind in thing.__annotations__.values()])
                yield from super().describe(thing)
            case _:
                yield from super().describe(thing)


def fingerprint(function: Callable[..., Any]) -> str:
    """Numba's own covers the function's whole file, comments too, and nothing that it calls in another file."""
    lines = [repr(_OPTIONS), *_LoopProgram(function).lines]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _folders() -> list[Path]:
    """Where compiled loops are looked for, in order."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(named) / "recbole-poi"]
    return [Path(__file__).with_name("__pycache__"), user_cache_path("recbole-poi") / "compiled"]


@cache
def _writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class _Location(NamedTuple):
    """What numba calls a locator."""

    folder: Path
    fingerprint: str

    def from_function(self, *_: Any) -> "_Location":
        return self

    def get_cache_path(self) -> str:
        return os.fspath(self.folder)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self.fingerprint

    def get_disambiguator(self) -> str:
        return self.fingerprint


class _FolderCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], location: _Location) -> None:
        class Located(CompileResultCacheImpl):
            _locator_classes: Any = [location]

        self._impl_class = Located
        super().__init__(function)


class _Cache:
    """Reads every folder, and writes to the first that allows it."""

    def __init__(self, function: Callable[..., Any], on_a_miss: Callable[[], None]) -> None:
        self._fingerprint = fingerprint(function)
        self._by_folder = {each: _FolderCache(function, _Location(each, self._fingerprint)) for each in _folders()}
        self._on_a_miss = on_a_miss
        self.cache_path = _writable_folder()

    def locked(self, wait: bool) -> AbstractContextManager[Any]:
        if self.cache_path is None:
            return nullcontext()
        return FileLock(self.cache_path / f"{self._fingerprint}.lock", blocking=wait)

    def load_overload(self, signature: Any, context: Any) -> Any:
        for each in self._by_folder.values():
            with suppress(OSError):  # a folder that this account may not even read
                if found := each.load_overload(signature, context):
                    return found
        self._on_a_miss()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self.cache_path is not None:
            self._by_folder[self.cache_path].save_overload(signature, compiled)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Its sweeps through the compiler's many objects would find nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
