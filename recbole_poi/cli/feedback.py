"""`recbole-poi feedback`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.accounts import add_batch, add_store, batch, opened


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_store(parser)
    add_batch(parser, "/feedback")
    parser.add_argument("--kind", choices=["dislike", "save", "seen", "clear"])
    arguments = parser.parse_args(argv)
    feedback = batch(arguments, "feedback", ["user", "poi", "kind", "time"])
    with opened(arguments.store) as store:
        print(json.dumps(store.add_feedback(feedback)))
    return 0
