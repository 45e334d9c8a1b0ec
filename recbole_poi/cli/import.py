"""`recbole-poi import`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.accounts import SCALE_HELP, STORE_HELP
from recbole_poi.cli.convert import parse_with_reading_flags
from recbole_poi.cli.properties import true_or_false

_SWITCHES = {
    "--update_places": "let --pois also reopen a closed place, or make a private one public",
    "--replace": "swap the check-ins of an earlier import of these files, as after a wrong --timezone",
}


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.add_argument("--store", required=True, metavar="FILE_OR_URL", help=STORE_HELP)
    for flag, meaning in _SWITCHES.items():
        parser.add_argument(flag, nargs="?", const=True, default=False, type=true_or_false, help=meaning)
    parser.add_argument("--keep", metavar="COLUMN,...", help="columns that become places' tags, such as price,cuisine")
    parser.add_argument("--rating_scale", metavar="LOWEST,HIGHEST", help=SCALE_HELP)
    # Or a FILE after a switch would pass for its value.
    arguments = parse_with_reading_flags(parser, [f"{word}=true" if word in _SWITCHES else word for word in argv])

    from recbole_poi.store.importing import import_checkins

    print(import_checkins(**arguments))
    return 0
