"""`recbole-poi report`."""

from argparse import ArgumentParser
from collections.abc import Sequence

from recbole_poi.cli.properties import true_or_false


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.add_argument("runs", nargs="+", metavar="RUN_DIR", help="runs on the same data, under the same protocol")
    parser.add_argument(
        "--output", metavar="DIR", help="default: one run's own folder; for several, a new one in runs/"
    )
    parser.add_argument(
        "--examples",
        type=true_or_false,
        metavar="True",
        help="show a few users' ids and places (default: as the run asked, else only for simulated or public data)",
    )
    arguments = parser.parse_intermixed_args([f"{each}=true" if each == "--examples" else each for each in argv])

    from recbole_poi.experiments.rereport import report

    results = report(**vars(arguments))

    from recbole_poi.report.console import print_results

    print_results(results)
    print(f"Report: {results.output / 'report.html'}")
    return 0
