"""`recbole-poi simulate`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.add_argument("--users", type=int, default=200, help="each has about 60 check-ins (default: %(default)s)")
    parser.add_argument("--output", type=Path, default=Path(), metavar="DIR", help="default: the current folder")
    parser.epilog = "It writes checkins.csv and places.csv, and replaces neither. The city is that of --dataset=demo."
    arguments = parser.parse_args(argv)

    from recbole_poi.sources.public.sample_files import write_sample_files

    for path, rows in write_sample_files(arguments.output, arguments.users).items():
        print(f"Wrote {path}: {rows:,} simulated rows")
    return 0
