"""The contract suite, which every packaged model passes, for anybody's class: `check_model(MyModel)`."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.testing.checks import CHECKS, Subject
from recbole_poi.testing.city import write_planted_city

__all__ = ["CHECKS", "check_model"]


def check_model(model: str | type, *, skip: Collection[str] = (), **properties: Any) -> None:
    """Train the model on a small planted city, and raise one AssertionError that names every check it fails.

    The keywords are properties, as for `run`. `skip` names checks that don't apply, such as "learning" for a model that
    is the same for everybody.
    """
    skip = [skip] if isinstance(skip, str) else skip
    for name in set(skip) - CHECKS.keys():
        raise UserError(f"There is no check {name}.{did_you_mean(name, CHECKS)} Checks: {', '.join(CHECKS)}.")
    failures = []
    with TemporaryDirectory() as scratch:
        subject = Subject(model, write_planted_city(Path(scratch)), properties)
        for name in [name for name in CHECKS if name not in skip]:
            try:
                CHECKS[name](subject)
            except Exception as error:
                failures.append(f"{name}: {error if isinstance(error, AssertionError) else repr(error)}")
    if failures:
        raise AssertionError("\n".join([f"{subject.config['model']} fails these checks:", *failures]))
