"""`recbole-poi serve`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.recommend import add_model_arguments
from recbole_poi.serving.server import TOKEN_VARIABLE, serve


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_model_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument("--token", help=f"a secret that clients must send; ${TOKEN_VARIABLE} keeps it out of `ps`")
    serve(**vars(parser.parse_args(argv)))
    return 0
