"""`recbole-poi import`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.convert import parse_with_reading_flags


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.add_argument("--store", required=True, metavar="FILE_OR_URL", help="a SQLite file, or a PostgreSQL URL")
    arguments = parse_with_reading_flags(parser, argv)

    from recbole_poi.store.transfer import import_checkins

    print(import_checkins(**arguments))
    return 0
