"""In Munich, everybody has a café for the morning and a bar for the night. No run here sets `query_time`."""

import datetime as dt
import random
from types import SimpleNamespace

import pandas as pd
import pytest

import recbole_poi
from recbole_poi.serving import history

pytestmark = pytest.mark.xdist_group("HabitRank")

FIRST_DAY, CENTRE = pd.Timestamp("2023-07-01"), (48.14, 11.58)
MORNING, NIGHT = "2023-09-01T08:00", "2023-09-01T23:00"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("munich"), random.Random(0)
    rows = [
        (f"u{user}", f"{kind}{user % 3}", FIRST_DAY + pd.Timedelta(days=2 * day, hours=hour))
        for user in range(18)
        for day in range(30)
        for kind, hour in [rng.choice([("cafe", 8), ("bar", 23)])]
    ]
    # Only three people go to the museum in the training part, and only two of them in the morning.
    rows += [
        (f"u{user}", "museum", FIRST_DAY + pd.Timedelta(days=1, hours=hour)) for user, hour in enumerate([8, 8, 15])
    ]
    rows += [(f"u{user}", "museum", FIRST_DAY + pd.Timedelta(days=57, hours=15)) for user in (3, 4)]
    rows += [(f"u{user}", "nowhere", FIRST_DAY + pd.Timedelta(days=3, hours=15)) for user in range(3)]
    pois = [(f"{kind}{n}", CENTRE[0] + n / 200, CENTRE[1]) for kind in ("cafe", "bar") for n in range(3)]
    pois = pd.DataFrame([*pois, ("museum", 48.2, 11.58), ("nowhere", None, None)], columns=["poi", "lat", "lon"])
    pois["visibility"] = "public"  # without categories, so few visitors would leave them hidden
    checkins = pd.DataFrame(rows, columns=["user", "poi", "time"])
    recbole_poi.convert(checkins, "munich", pois=pois, data_path=folder, timezone="Europe/Berlin")
    settings = {"data_path": folder, "output": folder / "run", "topk": 1, "split": "user", "report": False}
    recbole_poi.run(["HabitRank", "HabitRank-Pretrained"], "munich", **settings)
    return lambda model: recbole_poi.load(folder / "run" / f"{model}-2020")


def first(loaded, *arguments, **request):
    return loaded.recommend(*arguments, **request)["poi"][0]


@pytest.mark.parametrize("model", ["HabitRank", "HabitRank-Pretrained"])
def test_where_next_depends_on_the_hour(run, model):
    loaded = run(model)
    assert [first(loaded, "u4", task="next", at=at) for at in (MORNING, NIGHT)] == ["cafe1", "bar1"]


def test_live_data_is_asked_about_the_present_and_old_data_is_not(run, monkeypatch):
    loaded = run("HabitRank")

    def at_present(moment, *arguments, **request):
        now = dt.datetime.fromisoformat(f"{moment}+02:00").timestamp()
        monkeypatch.setattr(history, "time", SimpleNamespace(time=lambda: now))
        return loaded.recommend(*arguments, task="next", **request)

    for moment in (MORNING, NIGHT):
        for user in ("u4", "stranger"):
            pd.testing.assert_frame_equal(at_present(moment, user), loaded.recommend(user, task="next", at=moment))
    pd.testing.assert_frame_equal(at_present("2030-07-01T08:00", "u4"), at_present("2030-07-01T23:00", "u4"))
    ahead = at_present("2030-07-01T23:00", "u4", [{"poi": "museum", "time": "2030-07-01T23:05"}])
    assert ahead.set_index("poi")["visited"]["museum"]
    assert "usually at this hour" in ahead.set_index("poi")["reason"]["bar1"]


@pytest.mark.parametrize("model", ["HabitRank", "OwnVisits"])
def test_a_stranger_gets_what_is_popular_near_there_at_that_hour(run, model):
    loaded, north = run(model), (CENTRE[0] + 0.01, CENTRE[1])
    assert first(loaded, "stranger", at=MORNING, near=CENTRE) == "cafe0"
    assert first(loaded, "stranger", at=NIGHT, near=north) == "bar2"
    assert first(loaded, "stranger", at="2023-09-01T21:00Z", exclude=["bar0", "bar2"]) == "bar1"
    reasons = loaded.recommend("stranger", at=MORNING).set_index("poi")["reason"]
    assert reasons["cafe0"].startswith("popular at this hour")
    assert reasons["museum"] == "visited by 5 people"  # two people's hours stay theirs


def test_reasons_count_every_stored_visitor_and_give_no_distance_to_an_estimated_spot(run):
    reasons = run("HabitRank").recommend(history=["cafe0"], task="next").set_index("poi")["reason"]
    assert reasons["museum"].endswith("visited by 5 people")
    assert " m " in reasons["cafe1"]
    assert " m " not in reasons["nowhere"]
    assert "close" not in reasons["nowhere"]
