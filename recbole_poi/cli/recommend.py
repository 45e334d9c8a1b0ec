"""`recbole-poi recommend`."""

import gc
import io
import os
import sys
from argparse import ArgumentParser
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from recbole_poi.cli.convert import CATEGORIES_HELP
from recbole_poi.cli.properties import true_or_false
from recbole_poi.core.errors import UserError
from recbole_poi.core.files import whole_file
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.property_files import parse_value
from recbole_poi.core.tasks import TASKS
from recbole_poi.core.text import printable, printable_lines

_FORMATS = ("csv", "json", "geojson", "parquet")
_TABLE_ENDINGS = (".txt", ".csv", ".tsv", ".xlsx", ".parquet")  # a mistyped file must not pass for an id
_LOADING = ("store", "model_class", "min_visitors", "private_categories", "categories", "scenarios")
_READING = ("columns", "time_format", "timezone", "encoding")


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    _add_arguments(parser)
    arguments = parser.parse_args(_tidy(argv))

    from recbole_poi.core.fields import checked
    from recbole_poi.serving.request import Options, split_at_commas

    options = {name: getattr(arguments, name) for name in Options.model_fields}
    given = {name: value for name, value in options.items() if value is not None}
    checked(Options, **given)  # before the wait for the model
    format = arguments.format or _format_of(arguments.output)
    if format == "parquet" and arguments.output is None and sys.stdout.isatty():
        raise UserError("Parquet isn't text. Name a file with --output.")

    from recbole_poi.cli.formats import WRITERS
    from recbole_poi.serving.answer import split_lists
    from recbole_poi.serving.recommender import load

    recommender = load(arguments.folder, create=False, **{name: getattr(arguments, name) for name in _LOADING})
    known_pois, known_users = recommender.index.places.ids, recommender.index.mirror.histories
    users = _with_files(split_at_commas(arguments.user, known_users), known_users, "user")
    options |= split_lists(recommender.index, options, recommender.users if users is None else users)
    options |= {flag: _with_files(options[flag], known_pois, "poi") for flag in ("candidates", "exclude")}
    reading = {name: getattr(arguments, name) for name in _READING}
    answer = recommender.ask(users, arguments.history, reading, **options)
    gc.freeze()  # or the entries' many small objects would set off sweeps through all that is loaded
    with recommender, _opened(arguments.output) as stream:
        WRITERS[format](stream, answer.batches(), answer.about())
    for note in answer.notes:
        print(printable(note), file=sys.stderr)
    return 0


def _with_files(values: list[str] | None, known: Container[str], role: str) -> list[str] | None:
    """A value that is no known id, but a file, stands for the ids in it."""
    if values is None:
        return None
    is_file = {value: os.path.isfile(value) or value.lower().endswith(_TABLE_ENDINGS) for value in values}  # noqa: PTH113
    return [
        id for value in values for id in (_ids_in(value, role) if is_file[value] and value not in known else [value])
    ]


def _ids_in(path: str, role: str) -> list[str]:
    from recbole_poi.sources.inputs import one_source
    from recbole_poi.sources.roles import CHECKIN_NAMES, header_score, named_like
    from recbole_poi.sources.tables import FileOptions, open_table

    if Path(path).is_file() and not Path(path).stat().st_size:
        return []
    names = {role: (*CHECKIN_NAMES[role], "id")}
    table = open_table(one_source(path), FileOptions(delimiters="\t,;"), header_score(names, enough=1))
    columns = [0] if table.width == 1 else named_like(table.header or [], names[role])
    if len(columns) != 1 or (rows := table.read({role: columns[0]}))["ragged"].any():
        raise UserError(f"The file {path} must hold one id on each line, or be a table with one column called {role}.")
    return rows[role].tolist()


class _Terminal(io.StringIO):
    """Standard output, where escape codes in ids and names would be obeyed."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable_lines(text))


def _format_of(output: Path | None) -> str:
    ending = output.suffix[1:].lower() if output else ""
    if ending not in ("", *_FORMATS):
        raise UserError(f"--output={output} has an unknown ending. Use .{', .'.join(_FORMATS)}, or give --format.")
    return ending or "csv"


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="MODEL_DIR", help="such as runs/NAME/HabitRank-2020-all")
    parser.add_argument("--store", metavar="FILE_OR_URL", help="check-ins and places; then MODEL_DIR is optional")
    parser.add_argument("--model_class", metavar="MODULE:CLASS", help="for a model trained with your own class")
    parser.add_argument("--scenarios", metavar="FILE", help="your own scenarios, or changes to ours")
    add = parser.add_argument_group("places that are shown only to those who have been there").add_argument
    add("--min_visitors", type=int, default=MIN_VISITORS, metavar="N", help="under N visitors (default: %(default)s)")
    add(
        "--private_categories",
        type=_categories,
        metavar="NAME,...",
        help="of these categories or groups (default: home); [] for none",
    )
    add("--categories", metavar="FILE", help=CATEGORIES_HELP)


def _categories(text: str) -> object:
    return parse_value(text) if text.startswith("[") else text


def _add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "For several IDs or NAMEs, repeat the flag or put commas between them. A file can stand for IDs."
    add_model_arguments(parser)
    add = parser.add_argument_group("for whom (default: everybody)").add_argument
    add("--user", "--users", action="append", metavar="ID")
    add("--history", metavar="FILE", help="check-ins, which extend a known user's: poi, and if known time and user")
    add("--at", metavar="TIME", help="the time of the request: only earlier check-ins count")

    add = parser.add_argument_group("what").add_argument
    add("--scenario", metavar="NAME", help="discover, nearby or again: a list to show (default: the task's prediction)")
    add("--interests", action="append", metavar="NAME", help="categories, groups or words of them; each gets a share")
    add("--k", type=int, help="the longest list wanted (default: 10)")
    add("--offset", type=int, metavar="N", help="for a later page: how many entries to skip")
    add("--task", help=f"one of {', '.join(TASKS)} (default: the first that the model was trained for)")
    add("--near", metavar="LAT,LON", help="where the user is: only POIs around it, the nearer the better")
    add("--within_km", type=float, metavar="KM", help="the radius around --near (default: 2, or the scenario's)")
    add("--category", action="append", metavar="NAME", help="only POIs of these categories or groups")
    add("--exclude_category", action="append", metavar="NAME", help="no POIs of these categories")
    add("--tags", action="append", metavar="TAG", help="only POIs with all of these, such as vegan or price:2")
    add("--open_at", metavar="TIME", help="a time, or now: no POIs that are shut then by their opening hours")
    add("--max_per_category", type=int, metavar="N", help="at most N POIs of any one category")
    add("--max_per_name", type=int, metavar="N", help="at most N POIs of one name (default: 1 for discoveries)")
    add("--new_only", nargs="?", const=True, type=true_or_false, help="only POIs not yet visited")
    add("--candidates", action="append", metavar="ID", help="only these POIs")
    add("--exclude", action="append", metavar="ID", help="never these POIs")

    add = parser.add_argument_group("output").add_argument
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--format", choices=_FORMATS, help="default: as --output ends, or else csv")

    reading = parser.add_argument_group("reading --history, as in `convert`")
    for name in _READING:
        reading.add_argument(f"--{name}")


def _tidy(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--near -33.9,151.2` for a flag, and MODEL_DIR for the value of --new_only."""
    words = iter(argv)
    return [
        f"{word}={next(words, '')}" if word == "--near" else f"{word}=true" if word == "--new_only" else word
        for word in words
    ]


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield _Terminal() if sys.stdout.isatty() else sys.stdout
        return
    if path.exists() and not path.is_file():
        raise UserError(f"--output={path} is a folder or a device. Name a file, or leave it out for standard output.")
    with whole_file(path, private=True) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        yield stream
