"""Empty stores of both kinds, ways to take one away, and a small city to fill them with."""

import os
import random
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pytest
from sqlalchemy import create_engine

from recbole_poi.databases import parse_url

POSTGRES = os.environ.get("RECBOLE_POI_TEST_STORAGE")
NEEDS_POSTGRES = pytest.mark.skipif(not POSTGRES, reason="`source .ci/postgres.sh` starts a server")
START = 1_688_205_600  # noon of Saturday, 1 July 2023, in Munich
CENTRE = (48.14, 11.58)
USERS = [f"user-{number:02}" for number in range(12)]
POIS = [f"p{number:02}" for number in range(20)]


def _administer(*statements):
    engine = create_engine(parse_url(POSTGRES, ""), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
    engine.dispose()


@contextmanager
def empty_store(kind, folder):
    name = f"store_{uuid4().hex}"
    if kind == "sqlite":
        yield str(folder / f"{name}.db")
        return
    _administer(f"CREATE DATABASE {name}")
    try:
        yield f"{POSTGRES.rpartition('/')[0]}/{name}"
    finally:
        _administer(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def gone_away(store):
    if "://" not in store:
        Path(store).rename(f"{store}.moved")
        yield
        Path(f"{store}.moved").rename(store)
        return
    name = store.rpartition("/")[2]
    hang_up = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    _administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false", hang_up)
    yield
    _administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def checkins():
    rng = random.Random(0)
    rows = [
        (user, POIS[(number + rng.randrange(12)) % len(POIS)], START + 6 * 3600 * step + 60 * number)
        for number, user in enumerate(USERS)
        for step in range(24)
    ]
    return pd.DataFrame(rows, columns=["user", "poi", "time"])


def places():
    """Every fourth is a branch of one chain."""
    rows = [
        (poi, CENTRE[0] + n // 5 * 0.004, CENTRE[1] + n % 5 * 0.007, f"Place {n}" if n % 4 else "Bean & Co")
        for n, poi in enumerate(POIS)
    ]
    table = pd.DataFrame(rows, columns=["poi", "latitude", "longitude", "name"])
    return table.assign(category=[["Café", "Bar", "Park", "Bar, Club"][n % 4] for n in range(len(table))])


def friends():
    return pd.DataFrame({"user": USERS[:4], "friend": USERS[1:5]})


def all_lists(recommender):
    users = [*recommender.users, "stranger"]
    asked = [{"task": "future"}, {"task": "new"}, {"task": "next", "at": "2024-01-01T12:00"}]
    return pd.concat([recommender.recommend(users, k=30, **options) for options in asked], ignore_index=True)
