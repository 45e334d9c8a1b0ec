import shutil

import pytest

import recbole_poi
from tests.building import quick
from tests.serving import town


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A run's folder. The dataset that it came from is gone."""
    folder = tmp_path_factory.mktemp("town")
    recbole_poi.convert(town.checkins(), pois=town.pois(), name="town", data_path=folder / "atomic")
    settings = {
        "data_path": str(folder / "atomic"),
        "topk": [5, 10],
        "refit": "all",
        "query_time": True,
        "report": False,
    }
    models = ["MTPR", town.Witness]
    recbole_poi.run(models, "town", output=folder / "run", save_lists=True, **settings, **town.FILTER, **quick("MTPR"))
    shutil.rmtree(folder / "atomic")
    return folder / "run"


@pytest.fixture(scope="session")
def mtpr(saved):
    return recbole_poi.load(saved / "MTPR-2020")


@pytest.fixture(scope="session")
def own_visits(saved):
    return recbole_poi.load(saved / "OwnVisits-2020")


@pytest.fixture(scope="session")
def witness(saved):
    return recbole_poi.load(saved / "Witness-2020", town.Witness)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a model trained on the simulated city."""
    folder = tmp_path_factory.mktemp("demo")
    settings = {"data_path": str(folder), "demo_users": 20, "tasks": "next", "report": False}
    recbole_poi.run("OwnVisits", "demo", output=folder / "run", **settings)
    return folder / "run" / "OwnVisits-2020"
