"""`recbole-poi delete`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.accounts import add_batch, add_store, batch, opened


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_store(parser)
    add_batch(parser, "/checkins/delete")
    arguments = parser.parse_args(argv)
    checkins = batch(arguments, "checkins", ["user", "poi", "time"])
    with opened(arguments.store) as store:
        print(json.dumps(store.delete_checkins(checkins)))
    return 0
