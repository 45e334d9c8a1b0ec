"""`recbole-poi convert`."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from recbole_poi.sources.archives import MAX_GIGABYTES
from recbole_poi.sources.layouts import FORMATS
from recbole_poi.sources.public.catalogue import MAX_REJECTED

CATEGORIES_HELP = "your own categories by group, in lines such as `home: [Wohnung, Casa]`"


def main(parser: argparse.ArgumentParser, argv: Sequence[str]) -> int:
    parser.add_argument("--name", required=True, help="the dataset's name, for `run --dataset`")
    parser.add_argument("--store", metavar="FILE_OR_URL", help="take the check-ins from this store, in place of files")
    parser.add_argument("--data_path", default="dataset_atomic", metavar="DIR", help="default: %(default)s")
    parser.add_argument("--force", action="store_true", help="replace the folder even if it holds files made by hand")
    parser.add_argument("--keep", metavar="COLUMN,...", help="further columns for load_col, such as price,level1")
    arguments = parse_with_reading_flags(parser, argv)

    from recbole_poi.store.convert import convert

    print(convert(**arguments))
    return 0


def parse_with_reading_flags(parser: argparse.ArgumentParser, argv: Sequence[str]) -> dict[str, Any]:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="check-ins: text, JSON, Parquet or xlsx; plain, gzipped, zipped or a folder of parts",
    )

    add = parser.add_argument_group("reading the files").add_argument
    add("--format", help=f"insist on a layout: {', '.join(FORMATS)}")
    add("--columns", metavar="ROLE:COLUMN,...", help="such as user:uid,poi:id,time:at,latitude:y,longitude:x")
    spellings = "day_first, month_first, year_first, seconds, milliseconds, microseconds, nanoseconds, excel"
    add("--time_format", metavar="F", help=f"{spellings}, or a strptime pattern")
    add("--timezone", metavar="ZONE", help="the clock of times without a zone or marked Z: UTC, local, Asia/Tokyo")
    add("--encoding", help="such as cp1252; default: UTF-8, or the layout's own")
    add("--sheet", help="the workbook's sheet, or the JSON object's key, that holds the check-ins")
    add("--missing", metavar="WORD,...", help="what stands for no id, name or category, such as NULL,-1")
    add("--exact_ids", action="store_true", default=None, help="NULL and NA are ids, and 7.0 isn't 7")

    add = parser.add_argument_group("other tables").add_argument
    add("--pois", metavar="FILE", help="POIs with coordinates, categories or names: a table or GeoJSON")
    add("--poi_columns", metavar="ROLE:COLUMN,...", help="as --columns, for the POI table")
    add("--poi_encoding", metavar="ENCODING", help="as --encoding, where the POI table's differs")
    add("--visibility", metavar="public", help="the POI table lists businesses: show them however few have been there")
    add("--categories", metavar="FILE", help=CATEGORIES_HELP)
    add("--friends", metavar="FILE", help="pairs of user ids")
    add("--friend_columns", metavar="ROLE:COLUMN,...", help="such as source:asker,target:asked")
    for part in ("train", "valid", "test"):
        add(f"--{part}", metavar="FILE", help=f"the {part} part of a published split, with or without times")

    add = parser.add_argument_group("cuts and limits").add_argument
    add("--bbox", metavar="SOUTH,WEST,NORTH,EAST", help="keep the POIs in this box")
    add("--since", metavar="TIME", help="keep check-ins from this date or time on")
    add("--until", metavar="TIME", help="keep check-ins up to and including this date or time")
    add(
        "--max_rejected",
        type=float,
        metavar="SHARE",
        help=f"stop above this share of bad rows; default: {MAX_REJECTED}",
    )
    add("--max_gigabytes", type=float, metavar="GB", help=f"of input, unpacked; default: {MAX_GIGABYTES:g}")
    return vars(parser.parse_intermixed_args(_tidy(argv)))


def _tidy(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--bbox -34,151,-33,152` for a flag, and refuse RecBole's `--force=True`."""
    joined: list[str] = []
    for argument in argv:
        if joined and joined[-1] in ("--bbox", "--timezone", "--missing"):
            joined[-1] += f"={argument}"
        elif switch := re.fullmatch("(--force|--exact_ids)=(true|false)", argument.lower()):
            joined += [switch[1]] if switch[2] == "true" else []
        else:
            joined.append(argument)
    return joined
