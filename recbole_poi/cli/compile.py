"""`recbole-poi compile`, for an install script or an image that is read-only later."""

from argparse import ArgumentParser
from collections.abc import Sequence


def main(parser: ArgumentParser, argv: Sequence[str]) -> int:
    parser.parse_args(argv)

    from recbole_poi.core.groups import read_groups
    from recbole_poi.core.privacy import MIN_VISITORS
    from recbole_poi.serving.answer import warm_up
    from recbole_poi.serving.index import Index, OperatorChoice
    from recbole_poi.serving.model import HabitRankModel
    from recbole_poi.serving.scenarios import read_scenarios
    from recbole_poi.store.mirror import Mirror

    model = HabitRankModel(None, learns_from_users=False)
    choice = OperatorChoice(MIN_VISITORS, None, read_groups(), read_scenarios())
    warm_up(Index.of_a_store(model, choice, Mirror(), Mirror()))
    return 0
