"""The cache of compiled loops."""

import importlib
import sys

import numba
import numpy as np
import pytest
from filelock import FileLock

from recbole_poi.core import compiling

LOOP = """
from typing import NamedTuple
import numpy as np
from recbole_poi.core.compiling import Loop
from town import parts

class Pair(NamedTuple):
    first: float
    second: float

@Loop
def loop(pair: Pair) -> float:
    return parts.scaled(pair.first) + parts.TABLE[1]
"""
PARTS = """
import numpy as np
from recbole_poi.core.compiling import inner

FACTOR = 2
TABLE = np.array([0.0, 10.0])

@inner
def scaled(x):
    return FACTOR * x
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports the loop as a new process would, after these edits. Gives its module."""
    (package := tmp_path / "town").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    compiling._writable_folder.cache_clear()

    def forget():
        for name in ("town", "town.main", "town.parts"):
            sys.modules.pop(name, None)

    def start(old="", new=""):
        forget()
        for name, text in (("__init__", ""), ("main", LOOP), ("parts", PARTS)):
            (package / f"{name}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module("town.main")

    yield start
    forget()
    compiling._writable_folder.cache_clear()


def run(main):
    """The result, and whether it was compiled."""
    return main.loop(main.Pair(first=1.0, second=5.0)), bool(main.loop.stats.cache_misses)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import numpy as np", "# A comment\nimport numpy as np"),
        ("def scaled(x):", 'def scaled(x):\n    """A docstring."""'),
        ("FACTOR = 2", "FACTOR = 2\nUNUSED = 3"),
    ],
)
def test_an_edit_that_changes_no_code_of_a_loop_compiles_nothing(start, old, new):
    assert run(start()) == (12, True)
    assert run(start(old, new)) == (12, False)


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("FACTOR = 2", "FACTOR = 3", 13),
        ("FACTOR * x", "FACTOR - x", 11),
        ("10.0]", "20.0]", 22),
        ("first: float\n    second: float", "second: float\n    first: float", 12),
    ],
)
def test_an_edit_of_what_a_loop_calls_or_reads_compiles_it_again(start, old, new, result):
    run(start())
    assert run(start(old, new)) == (result, True)


def test_a_cache_that_cant_be_written_is_read(start, monkeypatch):
    run(start())

    def refuse(**_):
        raise PermissionError

    monkeypatch.setattr(compiling.tempfile, "TemporaryFile", refuse)  # since root may write anywhere
    compiling._writable_folder.cache_clear()
    assert not compiling.keeps_compiled_loops()
    assert run(start()) == (12, False)
    assert [run(start("FACTOR = 2", "FACTOR = 3")) for _ in range(2)] == [(13, True)] * 2


def test_a_loop_that_another_process_is_compiling_can_be_passed_over(start, tmp_path):
    main = start()
    types = (numba.typeof(main.Pair(np.float64(1), np.float64(2))),)
    (folder := tmp_path / "cache" / "recbole-poi").mkdir(parents=True)
    with FileLock(folder / f"{compiling.fingerprint(main.loop.py_func)}.lock"), pytest.raises(TimeoutError):
        main.loop.compile(types, wait=False)
    main.loop.compile(types, wait=False)
    assert main.loop.signatures == [types]
