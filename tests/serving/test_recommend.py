import datetime as dt
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

import recbole_poi
from recbole_poi import UserError
from recbole_poi.core.places import EARTH_RADIUS_KM
from recbole_poi.serving import answer
from tests.cities import write_dataset
from tests.serving import town
from tests.serving.town import CENTRE, HOUR, LONG, START

ALL = 100


def km_from(point, table):
    radians = np.radians(table[["latitude", "longitude"]].to_numpy())
    return EARTH_RADIUS_KM * haversine_distances(radians, np.radians([point]))[:, 0]


def test_a_list_has_the_datas_own_ids_and_facts(mtpr):
    table = mtpr.recommend("007", k=ALL)
    facts = town.pois().set_index("poi").loc[table["poi"]]
    assert set(table["poi"]) == set(town.POIS)
    assert table["rank"].tolist() == list(range(1, 21))
    assert table["score"].is_monotonic_decreasing
    assert table[["name", "category"]].values.tolist() == facts[["name", "category"]].values.tolist()
    np.testing.assert_allclose(table[["latitude", "longitude"]], facts[["latitude", "longitude"]])
    assert set(table["poi"][table["visited"]]) == set(town.checkins().query("user == '007'")["poi"]) - {"rare"}
    assert set(zip(table["user"], table["answered_by"], strict=True)) == {("007", "MTPR")}
    assert table["reason"].str.match(r"visited (once|twice|\d+ times)").tolist() == table["visited"].tolist()


def test_distance_is_from_the_pin_or_else_the_very_last_checkin(mtpr):
    rare = town.pois().iloc[-1]
    plain, pinned = mtpr.recommend("007"), mtpr.recommend("007", near=CENTRE)
    np.testing.assert_allclose(plain["distance_km"], km_from((rare.latitude, rare.longitude), plain))
    np.testing.assert_allclose(pinned["distance_km"], km_from(CENTRE, pinned), atol=1e-9)
    assert mtpr.recommend("nobody")["distance_km"].isna().all()


def test_integers_stand_for_their_digits(mtpr):
    table = mtpr.recommend(np.array([42, int(LONG)]), candidates=[7, int(LONG)])
    assert table["user"].tolist() == ["42", "42", LONG, LONG]
    assert set(table["poi"]) == {"7", LONG}
    assert mtpr.recommend(7).attrs["unknown_users"] == ["7"]


@pytest.mark.parametrize("model", ["mtpr", "own_visits"])
@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({"near": CENTRE, "within_km": 1.5}, lambda table: km_from(CENTRE, table) <= 1.5),
        ({"near": "48.14,11.58"}, lambda table: km_from(CENTRE, table) <= 2),
        ({"near": (-48, -170), "within_km": 1e9}, lambda table: table["rank"] > 0),
        ({"category": "park"}, lambda table: table["category"] == "Park"),
        ({"category": ["Bar", "Arts, Crafts"]}, lambda table: table["category"] != "Park"),
        ({"new_only": True}, lambda table: ~table["visited"]),
        ({"candidates": {"p9", "NA"}}, lambda table: table["poi"].isin(["p9", "NA"])),
        ({"candidates": []}, lambda table: table["rank"] < 0),
        ({"exclude": town.POIS[:9]}, lambda table: ~table["poi"].isin(town.POIS[:9])),
        (
            {"category": "Bar", "new_only": True, "exclude": "p3"},
            lambda table: (table["category"] == "Bar") & ~table["visited"] & (table["poi"] != "p3"),
        ),
    ],
)
def test_filters_apply_before_the_list_is_cut(request, model, filters, passes):
    loaded, users = request.getfixturevalue(model), ["007", "u3", "brief", "nobody"]
    everything = loaded.recommend(users, k=ALL)
    passing = everything[passes(everything)]
    if "near" in filters:  # which also reorders them
        in_the_circle, passing = passing, loaded.recommend(users, k=ALL, **filters)
        assert sorted(passing[["user", "poi"]].values.tolist()) == sorted(
            in_the_circle[["user", "poi"]].values.tolist()
        )
    expected = passing.groupby("user").head(4)
    filtered = loaded.recommend(users, k=4, **filters)
    assert filtered[["user", "poi", "score"]].values.tolist() == expected[["user", "poi", "score"]].values.tolist()


def test_the_task_new_lists_nothing_visited(mtpr):
    assert mtpr.recommend(task="new")["visited"].tolist() == [False] * 130


def test_everybody_is_served_in_batches_as_they_would_be_alone(own_visits, monkeypatch):
    history = pd.DataFrame({"user": ["u7", "007", "u7"], "poi": ["p1", "p13", "p1"]})
    alone = [own_visits.recommend(user, history[history["user"] == user], k=ALL) for user in own_visits.users]
    monkeypatch.setattr(answer, "_MOST_USERS", 5)
    assert set(own_visits.recommend()["user"]) == {*town.USERS, "brief"}
    together = own_visits.recommend(own_visits.users, history, k=ALL)
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True))


def test_an_empty_answer_has_the_usual_columns(mtpr):
    usual = mtpr.recommend("007")
    for empty in (mtpr.recommend([]), mtpr.recommend("007", near=(0, 0))):
        assert len(empty) == 0
        assert empty.dtypes.equals(usual.dtypes)


def test_a_column_says_who_stood_in_for_the_model(mtpr, witness):
    history = pd.DataFrame({"user": ["new", "odd"], "poi": ["p1", "rare"]})
    users = ["u1", "brief", "new", "odd", "nobody"]
    assert mtpr.recommend(users, history, k=1)["answered_by"].tolist() == ["MTPR", *["OwnVisits"] * 3, "Visitors"]
    assert witness.recommend(users, history, k=1)["answered_by"].tolist() == [*["Witness"] * 3, "OwnVisits", "Visitors"]
    assert mtpr.recommend("u1", at=START, k=1)["answered_by"].tolist() == ["Popularity"]
    assert mtpr.recommend(history=[], k=1)["answered_by"].tolist() == ["Visitors"]


def test_a_user_whom_the_filter_removed_keeps_their_history(mtpr):
    assert mtpr.recommend("brief", k=2)["poi"].tolist() == ["p3", "NA"]


def test_a_model_that_adopts_places_ranks_those_that_the_filter_removed(own_visits, mtpr):
    assert own_visits.recommend("007", candidates="rare")[["score", "visited"]].values.tolist() == [[2, True]]
    assert own_visits.recommend("u1", candidates="rare")["poi"].tolist() == ["rare"]
    assert "rare" not in own_visits.recommend("007", k=ALL, new_only=True)["poi"].tolist()
    table = mtpr.recommend("007", candidates=["rare", "p1"])
    assert table["poi"].tolist() == ["p1"]
    assert table.attrs["notes"] == ["Candidates that MTPR saw no visit to in training: 'rare'."]


def test_reasons_come_from_the_model(witness):
    table = witness.recommend(history=["p2", "p1", "p2"], k=3, exclude="007")
    assert table[["poi", "reason"]].values.tolist() == [["p2", "2 visits"], ["p1", "1 visits"], ["7", "0 visits"]]


def test_unknown_ids_are_reported(mtpr, caplog):
    table = mtpr.recommend("u1", ["p1", "ghost"], exclude=["gone", "p2"])
    assert table.attrs["unknown_pois"] == ["ghost", "gone"]
    assert "Unknown or hidden POIs in history, left out: 'ghost'." in table.attrs["notes"]
    assert "Unknown or hidden POIs in history" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k: "),
        ({"k": True}, "k: give a number"),
        ({"task": "soon"}, "task: .*'future', 'new' or 'next'"),
        ({"users": float(LONG)}, "users.0: an id is text or an integer"),
        ({"near": (103.8, 1.3)}, "near: the latitude comes first"),
        ({"near": (float("nan"), 1)}, "near: "),
        ({"near": 5}, "near: give a latitude and a longitude"),
        ({"within_km": 2}, "within_km: a radius needs `near`"),
        ({"near": CENTRE, "within_km": -1}, "within_km: "),
        ({"category": "Prak"}, "category: .*Did you mean Park"),
        ({"at": "soon"}, "at: write a time"),
        ({"at": 2023}, "at: write a time"),
        ({"history": 5}, "history: give a DataFrame"),
        ({"history": {"poi": "p1"}}, "history: a dict must hold columns"),
        ({"history": [{"poi": "p1", "time": START}, "p2"]}, "history.1.time: give every check-in a time"),
        ({"history": [{"poi": "p1", "when": START}]}, "history.0.when: there is no such field"),
        ({"history": ["p1"], "users": ["u1", "u2"]}, "history: it needs a user column"),
        ({"history": ["p1"], "timezone": "UTC"}, "timezone: it applies to a history in a file"),
        ({"timezone": "UTC"}, "timezone: it says how to read a history"),
    ],
)
def test_a_mistake_names_its_argument(mtpr, arguments, message):
    with pytest.raises(UserError, match=message):
        mtpr.recommend(**arguments)


def test_threads_get_the_same_answers(mtpr):
    with ThreadPoolExecutor(6) as pool:
        for user, table in zip(town.USERS, pool.map(mtpr.recommend, town.USERS), strict=True):
            pd.testing.assert_frame_equal(table, mtpr.recommend(user))


def test_refit_all_saves_a_model_that_has_seen_every_checkin(saved, mtpr):
    final = recbole_poi.load(saved / "MTPR-2020-all")
    last, last_in_training = (dt.datetime.fromtimestamp(START + 6 * HOUR * step, dt.UTC) for step in (23, 15))
    assert (final.index.model.training.checkins, final.trained_until) == (12 * 24, last)
    assert (mtpr.index.model.training.checkins, mtpr.trained_until) == (12 * 16, last_in_training)
    assert "2023-07-07 04:00 UTC" in str(final)
    assert ["--refit=all" in str(each) for each in (mtpr, final)] == [True, False]
    assert not final.recommend("u1")["score"].equals(mtpr.recommend("u1")["score"])
    visitors = recbole_poi.load(saved / "Visitors-2020-all").recommend("u1", k=20).set_index("poi")["score"]
    expected = town.checkins().query("user != 'brief' and poi != 'rare'").groupby("poi")["user"].nunique()
    assert visitors.to_dict() == expected.to_dict()


def test_a_model_trained_on_simulated_data_says_so(demo, mtpr, caplog):
    table = recbole_poi.load(demo).recommend(k=1)
    assert "The data is simulated." in caplog.text
    assert table.attrs["task"] == "next"  # the only one that it was trained for
    assert [table.attrs["simulated"], mtpr.simulated] == [True, False]


def test_the_manuals_example_runs(demo):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(example.replace("runs/demo/HabitRank-2020-all", demo.as_posix()), names := {})
    assert names["nearby"]["distance_km"].max() <= 1
    assert [len(names[table]) for table in ("liked", "newcomer", "everybody")] == [5, 10, 60]


def test_data_without_coordinates_or_dates_is_served(tmp_path):
    write_dataset(tmp_path, "bare", [(user, step % (3 + user), step) for user in range(3) for step in range(10)])
    settings = {"data_path": str(tmp_path), "topk": 2, "valid_metric": "hit@2", "repeat_seconds": 0}
    recbole_poi.run("OwnVisits", "bare", output=tmp_path / "run", report=False, **settings)
    loaded = recbole_poi.load(tmp_path / "run" / "OwnVisits-2020", min_visitors=0)
    history = pd.DataFrame({"poi": [4, 4, 3], "time": [0.5, 0.7, 5]})
    table = loaded.recommend(0, history, k=2, at=1)
    assert table["poi"].tolist() == ["4", "0"]
    assert table[["latitude", "distance_km"]].isna().all(axis=None)
    assert loaded.trained_until is None
    for name, value in {"near": CENTRE, "category": "Bar"}.items():
        with pytest.raises(UserError, match=f"{name}: these POIs have no"):
            loaded.recommend(**{name: value})
