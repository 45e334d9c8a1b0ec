"""A hash of the code behind a class or function, by which two versions of a model or a compiled loop are told apart.

It covers the class, its bases, and the user's functions, classes and constants that they name. So an edit of a helper
counts, and one of a comment, of another model in the file, or of the script's call to `run` doesn't. It reads the
compiled code, which is what runs: a notebook has no file, and a file may have changed since it was imported.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from inspect import unwrap
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

_PACKAGED = ("recbole", "recbole_poi")
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
_INSTALLED = {"site-packages", "dist-packages"}
_MUTATORS = {"append", "extend", "add", "update", "setdefault", "pop", "clear"}


def source_hash(own_class: type) -> str:
    return hashlib.sha256("\n".join(Program(own_class).lines).encode()).hexdigest()[:16]


class Program:
    """Written out as lines of text. Code that isn't the user's stands by its name alone."""

    def __init__(self, start: Any) -> None:
        """From a class or a function."""
        self.package = start.__module__.partition(".")[0]
        self.seen: dict[int, Any] = {}  # by id; holding each keeps its id from being used again
        self.containers: dict[str, list[Any]] = {}  # lists and dicts, by the name that they go by
        self.written_to: set[str] = set()
        self.lines = list(self.describe(start))
        # One that the code itself fills is a log or a cache, and no part of the program.
        while names := sorted(self.containers.keys() - self.written_to):
            for container in self.containers.pop(names[0]):
                self.lines += self.describe(container)

    def is_own(self, module_name: str | None) -> bool:
        package = (module_name or "").partition(".")[0]
        if package in (self.package, "__main__"):
            return True
        file = getattr(sys.modules.get(module_name or ""), "__file__", None)
        if file is None or package in _PACKAGED:
            return False
        return not file.startswith(_LIBRARIES) and not _INSTALLED.intersection(PurePath(file).parts)

    def describe(self, thing: Any) -> Iterator[str]:
        match thing:
            case None | bool() | int() | float() | str() | bytes() | Enum() | PurePath() | range():
                yield repr(thing)
            case set() | frozenset():
                yield from sorted("\n".join(self.describe(each)) for each in thing)
            case tuple():
                for each in thing:
                    yield from self.describe(each)
            case list() | dict() if self.is_new(thing):
                yield from self.describe(tuple(thing.items() if isinstance(thing, dict) else thing))
            case property():
                yield from self.describe(thing.fget)
            case cached_property():
                yield from self.describe(thing.func)
            case partial():
                yield from self.describe((thing.func, thing.args, thing.keywords))
            case type() if self.is_own(thing.__module__):
                yield from self.of_class(thing) if self.is_new(thing) else ()
            case FunctionType() if self.is_own(thing.__globals__.get("__name__")):
                yield from self.of_function(thing) if self.is_new(thing) else ()
            case classmethod() | staticmethod():
                yield from self.describe(thing.__func__)
            case type():
                yield thing.__qualname__
            case _ if callable(thing):
                yield from self.of_callable(thing)
            case _:
                yield from self.of_object(thing)

    def is_new(self, thing: Any) -> bool:
        new = id(thing) not in self.seen
        self.seen[id(thing)] = thing
        return new

    def named(self, name: str, thing: Any) -> Iterator[str]:
        yield name
        if isinstance(thing, list | dict | set):
            self.containers.setdefault(name, []).append(thing)
        else:
            yield from self.describe(thing)

    def of_callable(self, thing: Any) -> Iterator[str]:
        """A library's function, which may be a decorator round the user's."""
        if (inner := unwrap(thing)) is not thing:
            yield from self.describe(inner)
        else:
            yield from [thing.__qualname__] if hasattr(thing, "__qualname__") else self.of_object(thing)

    def of_object(self, thing: Any) -> Iterator[str]:
        """The values count in an object of the user's own class, such as a dataclass of settings."""
        yield from self.describe(type(thing))
        if self.is_own(type(thing).__module__) and self.is_new(thing):
            for name, value in getattr(thing, "__dict__", {}).items():
                yield from self.named(name, value)

    def of_class(self, own_class: type) -> Iterator[str]:
        yield from self.describe(own_class.__bases__)
        for name, member in sorted(vars(own_class).items()):
            if isinstance(member, FunctionType) or not name.startswith("__"):
                yield from self.named(name, member)

    def of_function(self, function: FunctionType) -> Iterator[str]:
        yield from self.describe((function.__defaults__, tuple((function.__kwdefaults__ or {}).items())))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                yield from self.named(name, cell.cell_contents)
        yield from self.of_code(function.__code__, function.__globals__)

    def of_code(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
        steps = list(dis.get_instructions(code))
        module = None
        for number, step in enumerate(steps):
            yield step.opname
            operand = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
            yield from self.of_code(operand, namespace) if isinstance(operand, CodeType) else self.describe(operand)
            if not step.opname.startswith(("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF")):
                module = None
                continue
            name = step.argval
            if _is_written_to(steps[number + 1 : number + 3]):
                self.written_to.add(name)
            # `helpers.scale` is followed into the user's own module.
            scope = namespace if step.opname == "LOAD_GLOBAL" else vars(module) if module else {}
            found = scope.get(name)
            module = found if isinstance(found, ModuleType) and self.is_own(found.__name__) else None
            if name in scope and not name.startswith("__"):
                yield from self.named(name, found)


def _is_written_to(following: list[dis.Instruction]) -> bool:
    """As in `name.append(value)` or `name[key] = value`."""
    first = following[0]
    second = following[-1]
    calls_mutator = first.opname in ("LOAD_ATTR", "LOAD_METHOD") and first.argval in _MUTATORS
    return calls_mutator or (second.opname == "STORE_SUBSCR" and first is not second)
