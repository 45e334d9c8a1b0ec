"""`recbole-poi merge`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.accounts import add_store, opened
from recbole_poi.cli.convert import CATEGORIES_HELP


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_store(parser)
    old = parser.add_mutually_exclusive_group(required=True)
    old.add_argument("--user", metavar="ID")
    old.add_argument("--poi", metavar="ID")
    parser.add_argument("--into", required=True, metavar="ID", help="the id that stays")
    parser.add_argument("--categories", metavar="FILE", help=CATEGORIES_HELP)
    arguments = parser.parse_args(argv)
    with opened(arguments.store, arguments.categories) as store:
        print(json.dumps(store.merge(arguments.user, arguments.poi, arguments.into)))
    return 0
