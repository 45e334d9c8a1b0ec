"""What the commands that do to a store as its HTTP routes do have in common. Each prints the route's JSON."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.core.errors import UserError

if TYPE_CHECKING:
    from recbole_poi.store.operations import Operations

STORE_HELP = "a SQLite file, or a PostgreSQL URL"
SCALE_HELP = "of visits' ratings; one in its lowest two fifths is a dislike (default: 1,5)"


def add_store(parser: ArgumentParser) -> None:
    parser.add_argument("--store", required=True, metavar="FILE_OR_URL", help=STORE_HELP)


def add_batch(parser: ArgumentParser, route: str) -> None:
    """One row by its flags, or many from a file."""
    parser.add_argument("file", nargs="?", metavar="FILE", help=f"the JSON body of POST {route}; - for standard input")
    parser.add_argument("--user", metavar="ID")
    parser.add_argument("--poi", metavar="ID")
    parser.add_argument("--time", help="ISO 8601 or Unix time; without a zone it is local to the place")


def batch(arguments: Namespace, key: str, fields: Sequence[str]) -> Any:
    row = {name: value for name in fields if (value := getattr(arguments, name)) is not None}
    if (arguments.file is None) == (not row):
        raise UserError(f"Give either a FILE, or {', '.join(f'--{name}' for name in fields)}.")
    if row:
        return [row]
    try:
        text = sys.stdin.buffer.read() if arguments.file == "-" else Path(arguments.file).expanduser().read_bytes()
        body = json.loads(text)
    except OSError as error:
        raise UserError(f"Can't read {arguments.file}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        body = None
    if not (isinstance(body, dict) and isinstance(body.get(key), list)):
        raise UserError(f'{arguments.file} should be JSON such as {{"{key}": [{{"user": ..., "poi": ...}}]}}.')
    return body[key]


@contextmanager
def opened(store: str, categories: str | None = None, rating_scale: str | None = None) -> Iterator["Operations"]:
    from recbole_poi.core.groups import read_groups
    from recbole_poi.core.privacy import PrivacyRule
    from recbole_poi.store.database import Database
    from recbole_poi.store.operations import Operations
    from recbole_poi.store.ratings import RatingScale

    privacy, scale = PrivacyRule(groups=read_groups(categories)), RatingScale.of(rating_scale)
    with closing(Database(store)) as database:
        yield Operations(database, privacy, scale)
