from contextlib import closing

import pytest

import recbole_poi
from recbole_poi.store.database import Database
from recbole_poi.store.operations import Operations
from tests.building import quick
from tests.store import stores

KINDS = ["sqlite", pytest.param("postgres", marks=stores.NEEDS_POSTGRES)]


@pytest.fixture(params=KINDS)
def store(request, tmp_path):
    with stores.empty_store(request.param, tmp_path) as location:
        yield location


def fill(store):
    recbole_poi.import_checkins(stores.checkins(), store=store, pois=stores.places(), friends=stores.friends())
    return store


@pytest.fixture
def city(store):
    return fill(store)


@pytest.fixture
def city_file(tmp_path):
    return fill(str(tmp_path / "city.db"))


@pytest.fixture
def live(city):
    with recbole_poi.load(store=city) as recommender:
        yield recommender


@pytest.fixture
def app(city):
    """The city's writes, without an index."""
    with closing(Database(city)) as database:
        yield Operations(database)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run on the city, by way of a store. Tests change only copies of it."""
    root = tmp_path_factory.mktemp("trained")
    recbole_poi.convert(store=fill(str(root / "city.db")), name="city", data_path=root)
    settings = {"data_path": root, "split": "user", "refit": "all", "save_lists": True, "report": False, "topk": 10}
    models = ["HabitRank", "HabitRank-Pretrained", "MTPR"]
    recbole_poi.run(models, "city", output=root / "run", **settings, **quick("MTPR"), **quick("HabitRank"))
    return root / "run"
