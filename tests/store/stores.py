"""Empty stores of both kinds, ways to take one away, and a small city to fill them with."""

import os
import random
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine

from recbole_poi.core.databases import parse_url
from recbole_poi.store import adding_checkins, adding_places
from recbole_poi.store.adding_checkins import Checkin
from recbole_poi.store.database import Database
from recbole_poi.store.mirror import Mirror
from recbole_poi.store.writing import write_to

POSTGRES = os.environ.get("RECBOLE_POI_TEST_STORAGE")
NEEDS_POSTGRES = pytest.mark.skipif(not POSTGRES, reason="`source .ci/postgres.sh` starts a server")
START = 1_688_205_600  # noon of Saturday, 1 July 2023, in Munich
SOON = int(time.time()) + 3 * 3600  # later than any erasure in a test
CENTRE = (48.14, 11.58)
USERS = [f"user-{number:02}" for number in range(12)]
POIS = [f"p{number:02}" for number in range(20)]


def administer(*statements, url=POSTGRES):
    engine = create_engine(parse_url(url, ""), isolation_level="AUTOCOMMIT")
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
    administer(f"CREATE DATABASE {name}")
    try:
        yield f"{POSTGRES.rpartition('/')[0]}/{name}"
    finally:
        administer(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def gone_away(store):
    if "://" not in store:
        Path(store).rename(f"{store}.moved")
        yield
        Path(f"{store}.moved").rename(store)
        return
    name = store.rpartition("/")[2]
    hang_up = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false", hang_up)
    yield
    administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def fill_as_schema(revision, store):
    """Never make schema-N.sql again: users hold stores like it. PostgreSQL gets its rows, in the released tables."""
    script = (Path(__file__).parent / f"schema-{revision}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(":memory:" if "://" in store else store)) as old:
        old.executescript(script)
        if "://" not in store:
            return
        engine, tables = create_engine(parse_url(store, "")), MetaData()
        with engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "recbole_poi.store:migrations")
            command.upgrade(config, str(revision))
            tables.reflect(connection)
            for name in tables.tables.keys() - {"recbole_poi_version"}:
                rows = old.execute(f"SELECT * FROM {name}")
                columns = [each[0] for each in rows.description]
                for row in rows:
                    connection.execute(tables.tables[name].insert(), dict(zip(columns, row, strict=True)))
        engine.dispose()


def content(store):
    with closing(Database(store)) as database:
        return Mirror().follow(database)


def feedback_of(store, user):
    """The ids of the places that they dislike, have saved and have seen, from a store or a mirror."""
    mirror = store if isinstance(store, Mirror) else content(store)
    return tuple(mirror.places.ids.ids[each.poi].tolist() for each in mirror.feedback([user]))


def visits_of(store, user):
    mirror = store if isinstance(store, Mirror) else content(store)
    visits = mirror.checkins([user])
    return list(zip(mirror.places.ids.ids[visits.poi].tolist(), visits.time.tolist(), strict=True))


def places_in(store):
    return pd.DataFrame(content(store).places.columns()).set_index("id")


def place(store, poi):
    return places_in(store).loc[poi]


def add_places(store, *sent):
    with closing(Database(store, create=True)) as database, write_to(database) as write:
        return adding_places.add_places(write, sent)[1]


def add_checkins(store, *sent):
    with closing(Database(store, create=True)) as database, write_to(database) as write:
        return adding_checkins.add_checkins(write, [Checkin(user, poi, str(moment)) for user, poi, moment in sent])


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
