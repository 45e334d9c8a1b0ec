"""`recbole-poi compile`, for an install script or an image that is read-only later."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.core.errors import UserError


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.parse_args(argv)

    from recbole_poi.core.compiling import keeps_compiled_loops
    from recbole_poi.habitrank.precompile import compile_all

    if not keeps_compiled_loops():
        raise UserError("No folder can keep the compiled code. Set NUMBA_CACHE_DIR to one that you may write to.")
    compile_all()
    return 0
