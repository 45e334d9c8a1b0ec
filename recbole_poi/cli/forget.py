"""`recbole-poi forget`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from recbole_poi.cli.convert import CATEGORIES_HELP
from recbole_poi.core.errors import UserError
from recbole_poi.core.groups import read_groups
from recbole_poi.core.privacy import PrivacyRule


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.epilog = "It prints JSON. `needs_refit` says that the folder's weights were trained on this person."
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="a saved model, or a run with all its models"
    )
    parser.add_argument("--store", metavar="FILE_OR_URL", help="a store; its servers follow by themselves")
    parser.add_argument("--user", required=True, action="append", metavar="ID")
    parser.add_argument("--categories", metavar="FILE", help=CATEGORIES_HELP)
    arguments = parser.parse_args(argv)
    if (arguments.folder is None) == (arguments.store is None):
        raise UserError("Name either a saved model's or a run's folder, or a --store.")
    if len(arguments.user) > 1 or not arguments.user[0].strip():
        raise UserError("Give one --user, with an id.")

    groups = read_groups(arguments.categories)
    if arguments.store is None:
        from recbole_poi.experiments.forgetting import forget_in_folder

        result = forget_in_folder(arguments.folder.expanduser(), arguments.user[0].strip(), groups)
    else:
        from recbole_poi.store.database import Database
        from recbole_poi.store.forgetting import forget

        with closing(Database(arguments.store)) as database:
            result = forget(database, arguments.user[0].strip(), PrivacyRule(groups=groups))
    print(json.dumps(result))
    return 0
