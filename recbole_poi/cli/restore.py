"""`recbole-poi restore`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.convert import CATEGORIES_HELP


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.epilog = "What was forgotten, deleted or merged since the backup stays so, and private places stay private."
    parser.add_argument("copy", metavar="BACKUP", help="a file that `backup` wrote")
    parser.add_argument("--store", required=True, metavar="FILE", help="a SQLite store; its servers may keep running")
    parser.add_argument("--categories", metavar="FILE", help=CATEGORIES_HELP)
    arguments = parser.parse_args(argv)

    from recbole_poi.store.backups import restore

    kept = restore(**vars(arguments))
    print(f"Restored {arguments.store} from {arguments.copy}.")
    if kept:
        print(f"People who stay forgotten: {kept['forgotten']:,}. Places that stay private: {kept['hidden']:,}.")
        print(f"Check-ins that stay deleted: {kept['deleted']:,}. Ids that stay merged: {kept['merged']:,}.")
    return 0
