"""`recbole-poi forget`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from recbole_poi.errors import UserError


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.epilog = "It prints JSON. `needs_refit` says that the folder's weights were trained on this person."
    parser.add_argument("folder", nargs="?", type=Path, metavar="MODEL_DIR", help="a saved model")
    parser.add_argument("--store", metavar="FILE_OR_URL", help="a store; its servers follow by themselves")
    parser.add_argument("--user", required=True, action="append", metavar="ID")
    arguments = parser.parse_args(argv)
    if (arguments.folder is None) == (arguments.store is None):
        raise UserError("Name either a saved model's folder or a --store.")
    if len(arguments.user) > 1 or not arguments.user[0].strip():
        raise UserError("Give one --user, with an id.")

    if arguments.store is None:
        from recbole_poi.serving.forgetting import forget_in_folder

        result = forget_in_folder(arguments.folder.expanduser(), arguments.user[0])
    else:
        from recbole_poi.store.database import Database
        from recbole_poi.store.writing import forget

        with closing(Database(arguments.store)) as database:
            result = forget(database, arguments.user[0].strip())
    print(json.dumps(result))
    return 0
