"""Queries from a position."""

import numpy as np
import pytest
import torch

import recbole_poi
from recbole_poi.core.times import HOUR
from recbole_poi.habitrank.neighbours import point_at
from recbole_poi.models.habitrank import training
from tests.building import LIFTED, trained, untrained
from tests.habitrank.test_habitrank import MONDAY, STREET, by_poi, described, one_query, street, walk
from tests.test_format_2 import FORMAT_2

pytestmark = pytest.mark.xdist_group("HabitRank")


def facts_from(fit, latitude, history):
    queries = fit.model._queries(fit.ranker.fields.batch(one_query("next", history)))
    return by_poi(*described(fit.model, fit.model.city.standing_at(queries, point_at(np.array([[latitude, 11]])))))


def test_a_position_takes_the_part_of_the_last_checkin(tmp_path):
    people = [walk(name, [6, 8], step=HOUR) for name in ("bob", "cy", "dee")]
    fit = untrained("HabitRank", **street(tmp_path, walk("ann", [1, 2]), *people))
    found = facts_from(fit, 48.006, [2, 1])
    expected = {
        8: {"km_from_last": 0.222, "km_from_second_last": 0.778, "last_step_km": 0.556, "last_from_favourite": 0.445},
        6: {"is_last": 1},
        1: {"is_last": 0, "is_second_last": 1},
    }
    for poi, values in expected.items():
        assert {name: found[poi][name] for name in values} == pytest.approx(values, abs=2e-3)
    assert found[8]["followed"] == 3

    next_door = facts_from(fit, 48.0066, [2, 1])
    assert (next_door[6]["is_last"], next_door[8]["followed"]) == (0, 0)
    assert next_door[8]["around_next_door"] > 0


def test_a_training_query_withholds_one_checkin_of_an_outing_and_is_told_roughly_where_it_was(tmp_path):
    hours = {"ann": [0, 1, 2, 30, 31], "bob": [0, 0, 0, 0, 0]}  # his times are only dates
    rows = [
        [
            (user, f"p{spot}", MONDAY + hour * HOUR)
            for spot, hour in zip([1, 2, 3, 4, 5, 9, 9], [*own, 90, 99], strict=True)
        ]
        for user, own in hours.items()
    ]
    fit = untrained("HabitRank", **street(tmp_path, *rows), use_gpu=False)
    city = fit.model.city
    torch.manual_seed(0)
    drawn = [training.near_queries(city, fit.dataset.timelines, 99, False) for _ in range(50)]
    queries = drawn[0]
    histories = sorted(
        queries.poi[start:stop].tolist() for start, stop in zip(queries.start, queries.stop, strict=True)
    )
    assert histories == [[1], [1, 2, 3]]
    off = np.concatenate([each.here - city.catalogue.point[each.poi[each.stop], :3] for each in drawn])
    km = np.linalg.norm(off, axis=1)
    assert 0.2 < (km == 0).mean() < 0.6
    assert 0.1 < km.max() < 0.7


def test_the_withheld_checkin_shows_in_no_feature_but_by_its_position(tmp_path):
    """p3 and p5 stand on one spot."""
    pois = [*STREET[:2], ("p3", *STREET[4][1:]), *STREET[3:]]
    others = [walk(name, [3, 5, 7, 1], step=HOUR) for name in ("bob", "cy", "dee")]
    found = []
    for withheld in (3, 5):
        hers = walk("ann", [1, withheld, 7], step=HOUR)
        fit = untrained("HabitRank", **street(tmp_path, hers, *others, pois=pois, name=f"at{withheld}"), use_gpu=False)
        asked = training.near_queries(fit.model.city, fit.dataset.timelines, 99, False).split(1)
        (query,) = (one for one in asked if one.user[0] == 1)
        query = fit.model.city.standing_at(query, point_at(np.array([[48.005, 11]])))
        found.append(by_poi(*described(fit.model, query, training=True)))
    for poi, features in found[0].items():
        assert {name for name in features if features[name] != found[1][poi][name]} <= {"usual_trails"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A row of 30 bars, 220 m apart. Every bar has the same visitors, and ann has been to one in another town."""
    path = tmp_path_factory.mktemp("near") / "city.db"
    bars = [{"poi": f"b{n}", "latitude": 48 + n / 500, "longitude": 11, "category": "Bar"} for n in range(30)]
    random = np.random.default_rng(0)
    visits = [
        {"user": f"u{user}", "poi": f"b{bar}", "time": MONDAY + 30 * HOUR * step}
        for user in range(6)
        for step, bar in enumerate(random.permutation(30))
    ]
    recommender = recbole_poi.load(store=path)
    recommender.add_places([*bars, {"poi": "far", "latitude": 40, "longitude": -74, "category": "Bar"}])
    recommender.add_checkins([*visits, *({"user": "ann", "poi": "far", "time": MONDAY + n * HOUR} for n in range(5))])
    recommender.close()
    return path


@pytest.mark.parametrize("task", ["future", "new", "next"])
@pytest.mark.parametrize("folder", [None, FORMAT_2 / "HabitRank"], ids=["pretrained", "without that network"])
def test_near_ranks_for_a_known_user(store, task, folder):
    recommender = recbole_poi.load(folder, store=store, **LIFTED)
    assert recommender.index.model_scorer.ranks_by_near == (folder is None)
    for latitude in (48.0005, 48.0575):
        listed = recommender.recommend("ann", k=3, task=task, near=(latitude, 11), within_km=20)
        assert set(listed["answered_by"]) == {recommender.name}
        assert listed["distance_km"].max() < 1.5
        assert listed["distance_km"].min() < 0.1
    recommender.close()


def test_habitrank_learns_near_from_its_own_data_if_that_has_enough_outings(planted, tmp_path):
    assert trained("HabitRank", **planted).model.in_numpy().near is None
    outings = [walk(f"u{n}", [1 + (n + step) % 8 for step in range(30)], step=HOUR) for n in range(20)]
    networks = trained("HabitRank", **street(tmp_path, *outings)).model.in_numpy()
    assert networks.near is not None
    assert not networks.counts_own_user


def test_a_hidden_place_starts_no_moves_from_a_position(tmp_path):
    """Or the scores would jump as `near` came within 50 m of it. Three people go from it to one of two like bars."""
    scores = {}
    for latitude in (48.0, 48.0009):
        recommender = recbole_poi.load(store=tmp_path / f"{latitude}.db")
        bars = [{"poi": poi, "latitude": 48.01, "longitude": 11, "category": "Bar"} for poi in ("one", "other")]
        recommender.add_places([*bars, {"poi": "flat", "latitude": latitude, "longitude": 11, "category": "Building"}])
        steps = list(enumerate(["flat", "one", "other"]))
        visits = [{"user": user, "poi": poi, "time": MONDAY + step * HOUR} for user in "abc" for step, poi in steps]
        recommender.add_checkins([*visits, {"user": "ann", "poi": "other", "time": MONDAY}])
        recommender.close()
        recommender = recbole_poi.load(store=tmp_path / f"{latitude}.db")
        listed = recommender.recommend("ann", task="next", new_only=True, near=(48, 11), within_km=5)
        scores[latitude] = dict(zip(listed["poi"], listed["score"], strict=True))
        recommender.close()
    assert list(scores[48.0]) == ["one"]
    assert scores[48.0] == pytest.approx(scores[48.0009], abs=1e-3)
