"""`recbole-poi report`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.properties import true_or_false
from recbole_poi.core.text import printable


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.add_argument("runs", nargs="+", metavar="RUN_DIR", help="those on one dataset must share their protocol")
    parser.add_argument("--metrics", metavar="hit@1,...", help="the table's columns, of those that the runs measured")
    parser.add_argument("--reference", metavar="MODEL", help="test the others against it (default: the best)")
    parser.add_argument(
        "--output", metavar="DIR", help="default: one run's own folder; for several, a new one in runs/"
    )
    parser.add_argument(
        "--examples",
        type=true_or_false,
        metavar="True",
        help="show a few users' ids and places (default: as the run asked, else only for a named dataset)",
    )
    arguments = parser.parse_intermixed_args([f"{each}=true" if each == "--examples" else each for each in argv])

    from recbole_poi.experiments.report import report

    results = report(**vars(arguments))

    from recbole_poi.reporting.console import print_results

    print_results(results)
    print(printable(f"Report: {results.output / 'report.html'}"))
    return 0
