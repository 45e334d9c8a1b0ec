"""What is in a store's predictions and scenarios, and what a list costs: `python benchmarks/scenarios.py city.db`."""

import logging
import sys
import time

import pandas as pd

import recbole_poi
from recbole_poi.core.groups import HOME, read_groups
from recbole_poi.serving.recommender import Recommender

MOST_USERS, ONE_BY_ONE, ROUNDS = 1000, 100, 5
REQUESTS = [{"task": "future"}, {"task": "new"}, *({"scenario": name} for name in ("discover", "nearby", "again"))]


def contents(guide: Recommender, users: list[str], request: dict[str, str]) -> dict[str, float]:
    table = guide.recommend(users, **request)
    leisure = set(guide.index.scenarios["discover"].groups)
    groups = table["category"].map(read_groups().of)
    return {
        "not leisure": groups.map(lambda own: bool(own) and not own & leisure).mean(),
        "a home first": groups[table["rank"] == 1].map(lambda own: HOME in own).sum() / len(users),
        "visited": table["visited"].mean(),
        "median km": table["distance_km"].median(),
        "full": (table["rank"] == 10).sum() / len(users),
    }


def cpu_ms(guide: Recommender, batches: list[list[str]], request: dict[str, str]) -> float:
    """For each list, in the best of some rounds."""
    rounds = []
    for _ in range(ROUNDS):
        started = time.process_time()
        for users in batches:
            list(guide.ask(users, None, {}, **request).batches())
        rounds.append(time.process_time() - started)
    return 1000 * min(rounds) / sum(map(len, batches))


def main(store: str) -> None:
    logging.disable(logging.WARNING)
    with recbole_poi.load(store=store, create=False) as guide:
        users = guide.users[:: max(1, len(guide.users) // MOST_USERS)]
        alone = [[user] for user in users[:: max(1, len(users) // ONE_BY_ONE)]]
        rows = {
            next(iter(request.values())): contents(guide, users, request)
            | {"ms alone": cpu_ms(guide, alone, request), "ms together": cpu_ms(guide, [users], request)}
            for request in REQUESTS
        }
    print(pd.DataFrame(rows).T.round(2))


if __name__ == "__main__":
    main(sys.argv[1])
