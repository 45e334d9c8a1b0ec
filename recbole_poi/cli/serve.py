"""`recbole-poi serve`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.accounts import SCALE_HELP
from recbole_poi.cli.recommend import add_model_arguments
from recbole_poi.server.logs import keeping_the_log
from recbole_poi.server.running import TOKEN_VARIABLE, serve
from recbole_poi.serving import REFRESH_SECONDS


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    add_model_arguments(parser)
    parser.add_argument("--create", action="store_true", help="make the --store, empty, if it isn't there")
    parser.add_argument("--rating_scale", metavar="LOWEST,HIGHEST", help=SCALE_HELP)
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument("--token", help=f"a secret that clients must send; ${TOKEN_VARIABLE} keeps it out of `ps`")
    parser.add_argument("--workers", type=int, default=1, help="processes, each with an index of its own (default: 1)")
    parser.add_argument(
        "--refresh_seconds",
        type=float,
        default=REFRESH_SECONDS,
        help="within which a store's new check-ins count for the crowd (default: %(default)g)",
    )
    parser.add_argument(
        "--tiles", metavar="URL", help="a street map for the page, whose host then learns where one looks"
    )
    parser.add_argument("--tiles_credit", metavar="TEXT", help="the attribution that the tiles' terms ask for")
    arguments = parser.parse_args(argv)
    with keeping_the_log():
        serve(**vars(arguments))
    return 0
