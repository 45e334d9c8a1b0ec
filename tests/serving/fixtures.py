import shutil

import pytest

import recbole_poi
from tests.building import LIFTED, MODELS, quick
from tests.serving import guide_city, residents, town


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
        "split": "user",
    }
    models = ["MTPR", town.Witness]
    recbole_poi.run(models, "town", output=folder / "run", save_lists=True, **settings, **town.FILTER, **quick("MTPR"))
    shutil.rmtree(folder / "atomic")
    return folder / "run"


@pytest.fixture(scope="session")
def mtpr(saved):
    return recbole_poi.load(saved / "MTPR-2020", **LIFTED)


@pytest.fixture(scope="session")
def own_visits(saved):
    return recbole_poi.load(saved / "OwnVisits-2020", **LIFTED)


@pytest.fixture(scope="session")
def witness(saved):
    return recbole_poi.load(saved / "Witness-2020", town.Witness, **LIFTED)


@pytest.fixture(scope="session")
def every_model(tmp_path_factory):
    """A run of every model on the city of residents.py. Of the dataset, only `checkins.tsv` is left beside it."""
    root = tmp_path_factory.mktemp("every")
    dataset = residents.write_city(root / "atomic")
    settings = {name: quick(name)[name] | {"epochs": 1, "eval_step": 0} for name in MODELS}
    settings |= {"data_path": str(dataset.parent), "topk": 10, "metrics": "hit", "save_lists": True, "report": False}
    recbole_poi.run(MODELS, "planted", output=root / "run", split="user", query_time=True, **settings)
    (dataset / "planted.inter").rename(root / "checkins.tsv")
    shutil.rmtree(root / "atomic")
    return root / "run"


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a model trained on the simulated city."""
    folder = tmp_path_factory.mktemp("demo")
    settings = {"data_path": str(folder), "demo_users": 20, "tasks": "next", "report": False}
    recbole_poi.run("OwnVisits", "demo", output=folder / "run", **settings)
    return folder / "run" / "OwnVisits-2020"


@pytest.fixture(scope="session")
def guide_files(tmp_path_factory):
    """A store of the city of guide_city.py, and a run of other models on it. Tests change only copies of the store."""
    root = tmp_path_factory.mktemp("guide")
    recbole_poi.import_checkins(guide_city.checkins(), store=root / "city.db", pois=guide_city.places())
    recbole_poi.convert(store=root / "city.db", name="city", data_path=root)
    settings = {"data_path": root, "split": "user", "refit": "all", "report": False, "min_poi_users": 1}
    recbole_poi.run("BPR", "city", output=root / "run", epochs=1, **settings)
    return root


@pytest.fixture
def guide_store(guide_files, tmp_path):
    return shutil.copy(guide_files / "city.db", tmp_path)


@pytest.fixture
def guide(guide_store):
    with recbole_poi.load(store=guide_store) as recommender:
        yield recommender


@pytest.fixture(params=[None, "BPR-2020-all", "OwnVisits-2020-all"])
def any_guide(request, guide_files, guide_store):
    with recbole_poi.load(request.param and guide_files / "run" / request.param, store=guide_store) as recommender:
        yield recommender
