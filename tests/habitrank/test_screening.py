"""Serving scores only the contenders exactly, and must list what scoring all candidates would."""

import numpy as np
import pytest

import recbole_poi
from recbole_poi.habitrank import scorer
from recbole_poi.sources.atomic import write_atomic
from recbole_poi.sources.manifest import Manifest
from recbole_poi.sources.public.demo import simulate_city

pytestmark = pytest.mark.xdist_group("HabitRank")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_atomic(simulate_city(150, pois=400), folder / "demo", Manifest(source="test", simulated=True))
    recbole_poi.import_checkins(folder / "demo", store=folder / "demo.db")
    with recbole_poi.load(store=folder / "demo.db") as recommender:
        yield recommender


@pytest.mark.parametrize("k", [1, 10])
@pytest.mark.parametrize("task", ["future", "new", "next"])
def test_screening_changes_no_list_and_no_score(demo, monkeypatch, task, k):
    near = tuple(demo.index.places.coordinates[demo.index.busiest[0]])
    requests = [{"users": demo.users[:40], "task": task, "k": k, **more} for more in ({}, {"near": near})]
    kept = []

    def contenders(rough, start, k, screen=scorer._contenders):
        kept.append(len(some := screen(rough, start, k)) / len(rough))
        return some

    monkeypatch.setattr(scorer, "_contenders", contenders)
    screened = [demo.recommend(**each) for each in requests]
    assert min(kept) < 0.5
    monkeypatch.setattr(scorer, "_contenders", lambda rough, start, k: np.arange(len(rough)))
    for each, lists in zip(requests, screened, strict=True):
        assert demo.recommend(**each).equals(lists)


def test_candidates_within_rounding_of_the_last_place_stay_in():
    rough = np.array([5, 1, 2, 2.00001, 1.99, 7, 7], np.float32)
    assert scorer._contenders(rough, np.array([0, 5, 5, 7]), 2).tolist() == [0, 2, 3, 5, 6]


def test_rough_scores_are_off_by_far_less_than_is_allowed_for(demo, monkeypatch):
    network = demo.index.model_scorer.networks["next"].usual
    seen = []
    rough_scores = network.rough_scores
    monkeypatch.setattr(network, "rough_scores", lambda *given: seen.append(given) or rough_scores(*given))
    demo.recommend(demo.users[:40], task="next")
    assert seen
    for given in seen:
        exact = network.scores(*given)
        assert abs(rough_scores(*given) - exact).max() < scorer._ROUNDING / 10 * (1 + abs(exact).max())
