"""What is in a store's predictions and scenarios, and what a list costs: `python benchmarks/scenarios.py city.db`."""

import logging
import sys
import time
from typing import Any

import pandas as pd

import recbole_poi
from recbole_poi.core.groups import HOME, read_groups
from recbole_poi.serving.recommender import Recommender

MOST_USERS, ONE_BY_ONE, ROUNDS = 1000, 100, 5
REQUESTS = [{"task": "future"}, {"task": "new"}, *({"scenario": name} for name in ("discover", "nearby", "again"))]


def contents(guide: Recommender, users: list[str], request: dict[str, Any]) -> dict[str, float]:
    table = guide.recommend(users, **request)
    leisure = set(guide.index.scenarios["discover"].groups or ())
    groups = table["category"].map(read_groups().of)
    return {
        "not leisure": groups.map(lambda own: bool(own) and not own & leisure).mean(),
        "a home first": groups[table["rank"] == 1].map(lambda own: HOME in own).sum() / len(users),
        "visited": table["visited"].mean(),
        "median km": table["distance_km"].median(),
        "full": (table["rank"] == 10).sum() / len(users),
    }


def cpu_ms(guide: Recommender, batches: list[list[str]]) -> list[float]:
    """For a list of each request. They take turns, and the best round of each counts."""

    def seconds(request: dict[str, Any]) -> float:
        started = time.process_time()
        for users in batches:
            list(guide.ask(users, None, {}, **request).batches())
        return time.process_time() - started

    rounds = [list(map(seconds, REQUESTS)) for _ in range(ROUNDS)]
    return [1000 * min(each) / sum(map(len, batches)) for each in zip(*rounds, strict=True)]


def main(store: str) -> None:
    logging.disable(logging.WARNING)
    with recbole_poi.load(store=store, create=False) as guide:
        users = guide.users[:: max(1, len(guide.users) // MOST_USERS)]
        alone = [[user] for user in users[:: max(1, len(users) // ONE_BY_ONE)]]
        names = [next(iter(request.values())) for request in REQUESTS]
        table = pd.DataFrame([contents(guide, users, request) for request in REQUESTS], names)
        table["ms alone"] = cpu_ms(guide, alone)
        table["ms together"] = cpu_ms(guide, [users])
    print(table.round(2).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
