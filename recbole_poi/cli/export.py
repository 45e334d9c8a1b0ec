"""`recbole-poi export`."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from recbole_poi.cli.accounts import SCALE_HELP, add_store, opened
from recbole_poi.core.errors import UserError
from recbole_poi.core.files import whole_file


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_store(parser)
    parser.add_argument("--user", required=True, metavar="ID")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a JSON file that only its owner can read")
    parser.add_argument("--rating_scale", metavar="LOWEST,HIGHEST", help=SCALE_HELP)
    arguments = parser.parse_args(argv)
    with opened(arguments.store, rating_scale=arguments.rating_scale) as store:
        text = json.dumps(store.export(arguments.user), indent=1)
        output = arguments.output and arguments.output.expanduser()
        if output and output.exists() and store.database.file and output.samefile(store.database.file):
            raise UserError(f"--output={output} is the store. Name another file.")
    if output is None:
        print(text)
    else:
        with whole_file(output, private=True) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    return 0
