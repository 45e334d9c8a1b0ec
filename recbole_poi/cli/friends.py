"""`recbole-poi friends`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.accounts import add_store, opened
from recbole_poi.core.errors import UserError


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_store(parser)
    parser.add_argument("--user", required=True, metavar="ID")
    parser.add_argument("friends", nargs="*", metavar="FRIEND", help="the ids of all of their friends")
    parser.add_argument("--none", action="store_true", help="end all of their friendships")
    arguments = parser.parse_intermixed_args(argv)
    if bool(arguments.friends) == arguments.none:
        raise UserError("Name all of the user's friends, or give --none. `recbole-poi export` shows those they have.")
    with opened(arguments.store) as store:
        print(json.dumps(store.set_friends(arguments.user, arguments.friends)))
    return 0
