"""discover, nearby and again, with any model; the operator's own; and interests."""

import json
from collections import Counter

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from recbole_poi.server.app import create_app
from recbole_poi.serving import areas
from tests.docs import code_blocks
from tests.serving import guide_city
from tests.serving.guide_city import DAY, FAR, HOUR, LEISURE, NOW, USERS
from tests.store.stores import CENTRE

pytestmark = pytest.mark.xdist_group("HabitRank")

SCENARIOS = ["discover", "nearby", "again"]
USER = USERS[0]
WEST, EAST = (CENTRE[0], CENTRE[1] - 0.035), (CENTRE[0], CENTRE[1] + 0.035)


def listed(recommender, user=USER, **options):
    return recommender.recommend(user, **{"at": NOW} | options)["poi"].tolist()


def codes(table):
    return [[reason["code"] for reason in reasons] for reasons in table["reasons"]]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_lists_leisure_only_where_a_prediction_has_homes_and_offices(any_guide, scenario):
    assert {"Office", "Subway", "Home (private)"} <= set(any_guide.recommend(USERS, k=99)["category"])
    table = any_guide.recommend(USERS, scenario=scenario, at=NOW)
    assert len(table) == 10 * len(USERS)
    assert set(table["category"]) == set(LEISURE)
    assert set(table["visited"]) == {"discover": {False}, "nearby": {False, True}, "again": {True}}[scenario]
    assert table.attrs["scenario"] == scenario


def test_discover_is_varied_in_kind_and_name(any_guide):
    for _, own in any_guide.recommend(USERS, scenario="discover").groupby("user"):
        assert own["category"].value_counts().max() <= 4
        assert own["name"].is_unique


def test_a_requests_own_fields_override_the_scenario(guide):
    assert set(guide.recommend(USER, scenario="discover", category="lodging")["category"]) == {"Hotel"}
    assert guide.recommend(USER, scenario="nearby", within_km=0.5, k=99)["distance_km"].max() <= 0.5
    assert not guide.recommend(USER, scenario="nearby", new_only=True, k=99)["visited"].any()
    assert guide.recommend(USER, scenario="discover", task="next", new_only=False)["visited"].any()
    names = guide.recommend(USER, scenario="discover", category="Coffee Shop", max_per_name=3, k=99)["name"]
    assert Counter(names)["Bean & Co"] == 3


def test_a_tourist_gets_places_around_the_hotel_and_at_home_those_of_home(any_guide):
    for scenario in ("discover", "nearby"):
        table = any_guide.recommend("tourist", scenario=scenario)
        assert len(table) == 10
        assert table["distance_km"].max() < 5
    assert listed(any_guide, "tourist", scenario="again") == []
    assert len(listed(any_guide, "tourist", scenario="again", near=FAR)) == len(LEISURE)


@pytest.mark.parametrize("scenario", [None, *SCENARIOS])
def test_near_ranks_even_where_its_circle_holds_every_place(any_guide, scenario):
    request = {"users": [*USERS[:5], "stranger"], "scenario": scenario, "task": "next", "within_km": 20, "at": NOW}
    west, east = (any_guide.recommend(near=point, **request).groupby("user")["longitude"] for point in (WEST, EAST))
    assert (west.mean() < east.mean() - 0.005).all()


def test_in_a_dense_city_a_list_begins_close_by_and_loses_no_place(guide, monkeypatch):
    request = {"scenario": "discover", "k": 999, "max_per_name": 99}
    usual = guide.recommend(USER, **request)
    monkeypatch.setattr(areas, "_PLENTY", 20)
    dense = guide.recommend(USER, **request)
    assert dense["distance_km"][:12].max() < 1.5 < usual["distance_km"][:12].max()
    assert sorted(dense["poi"]) == sorted(usual["poi"])


def test_nearby_has_the_users_own_hidden_places_and_nobody_elses(guide):
    guide.add_places([{"poi": "den", "latitude": CENTRE[0], "longitude": CENTRE[1], "category": "Bar"}])
    guide.add_checkins([{"user": USER, "poi": "den", "time": NOW - DAY}])
    table = guide.recommend(USERS[:3], scenario="nearby", near=CENTRE, k=999)
    assert table["user"][table["poi"] == "den"].tolist() == [USER]


def test_nearby_leaves_out_what_is_shut_then_and_where_the_user_has_just_been(guide):
    first, second = listed(guide, scenario="nearby")[:2]
    guide.add_places([{"poi": first, "opening_hours": "18:00-23:00"}])
    assert first not in listed(guide, scenario="nearby", k=999)
    assert first in listed(guide, scenario="nearby", k=999, at=NOW + 7 * HOUR)
    guide.add_checkins([{"user": USER, "poi": second, "time": NOW - HOUR}])
    assert second not in listed(guide, scenario="nearby", k=5)


def test_nearby_knows_from_the_crowd_that_bars_are_for_the_night(any_guide):
    def bars(hour):
        return sum(any_guide.recommend(USERS, scenario="nearby", at=NOW + hour * HOUR)["category"] == "Bar")

    assert bars(10) > 5 * bars(-3)


def test_again_puts_first_what_is_due(guide):
    visits = {
        "p000": range(7, 50, 7),  # weekly, and last a week ago
        "p001": [0, 4, 8, 12, 16, 20, 24, 28, 32],  # more often, but today
        "p002": [20],
        "p003": [60, 61, 62, 63],  # given up
    }
    rows = [{"user": "ann", "poi": poi, "time": NOW - HOUR - day * DAY} for poi, days in visits.items() for day in days]
    guide.add_places([{"poi": poi, "category": "Bar", "name": poi} for poi in visits])
    guide.add_checkins(rows)
    table = guide.recommend("ann", scenario="again", at=NOW)
    assert table["poi"].tolist() == ["p000", "p003", "p001", "p002"]
    assert table["reason"][0] == "you go about every 7 days, visited 7 times"
    assert sum("due" in each for each in codes(table)) == 1


@pytest.mark.parametrize("has_coordinates", [True, False])
def test_data_without_categories_still_gets_lists_and_no_home_in_them(tmp_path, has_coordinates):
    places = guide_city.places()[["poi", "latitude", "longitude"]]
    with recbole_poi.load(store=tmp_path / "bare.db") as bare:
        bare.add_places(
            places if has_coordinates else [{"poi": poi, "latitude": None, "longitude": None} for poi in places["poi"]]
        )
        bare.add_checkins(guide_city.checkins())
        bare.refresh()
        for scenario in SCENARIOS:
            table = bare.recommend(USERS, scenario=scenario)
            assert (len(table), table.attrs["notes"]) == (10 * len(USERS), [])
            assert not table["poi"].str.startswith("home").any()


def test_each_interest_gets_a_share_and_an_unknown_one_a_note(any_guide):
    for user in (USER, "newcomer"):
        for scenario in (None, "discover", "nearby"):
            table = any_guide.recommend(user, scenario=scenario, interests=["sushi", "Coffee", "books", "zoos"])
            shares = Counter(table["category"])
            assert [shares[each] for each in ("Sushi Restaurant", "Coffee Shop", "Bookstore")] == [3, 3, 2]
            assert table["name"].is_unique
            assert "Interests that no POI has: 'zoos'." in table.attrs["notes"]
            assert table["reasons"][2][0] == {"code": "interest", "interest": "books"}


def test_an_interest_may_lie_outside_leisure_but_finds_no_hidden_category(guide):
    assert "Hotel" in set(guide.recommend(USER, scenario="discover", interests="lodging")["category"])
    guide.add_places([{"poi": "den", "latitude": CENTRE[0], "longitude": CENTRE[1], "category": "Secret Den"}])
    hidden, unknown = (guide.recommend(USER, interests=each) for each in ("secret", "absent"))
    pd.testing.assert_frame_equal(hidden, unknown)
    assert str(hidden.attrs).replace("secret", "absent") == str(unknown.attrs)
    with pytest.raises(UserError, match=r"^interests: at most"):
        guide.recommend(USER, interests=list(map(str, range(31))))


def add_young(guide, poi, near, added=NOW - DAY, **fields):
    place = {"poi": poi, "latitude": near[0], "longitude": near[1], "category": "Thai Restaurant", "added": added}
    guide.add_places([place | {"visibility": "public"} | fields])


def test_one_place_in_ten_is_a_young_one_drawn_by_user_and_day(any_guide):
    for number in range(12):
        add_young(any_guide, f"new{number}", (CENTRE[0] + number / 1000, CENTRE[1]))

    def young(user=USER, at=NOW):
        table = any_guide.recommend(user, scenario="discover", near=CENTRE, k=30, at=at)
        said = table[table["reason"].str.startswith("new here")]
        assert [(rank - 1) // 10 for rank in said["rank"]] == [0, 1, 2]
        assert said["poi"].str.startswith("new").all()
        return tuple(said["poi"])

    assert young() == young(at=NOW + 5 * HOUR)
    assert listed(any_guide, scenario="discover", candidates="new3") == ["new3"]
    assert len({young(user) for user in USERS[:5]}) > 2
    assert len({young(at=NOW + day * DAY) for day in range(5)}) > 2


def test_a_young_place_next_door_is_drawn_most_and_no_old_hidden_or_shut_out_one_ever(guide):
    add_young(guide, "next door", (CENTRE[0] + 0.00012, CENTRE[1]))
    for number in range(20):
        add_young(guide, f"new{number}", (CENTRE[0] + 0.02, CENTRE[1] + number / 1000))
    add_young(guide, "old", CENTRE, added=NOW - 31 * DAY)
    add_young(guide, "hidden", CENTRE, visibility=None)
    add_young(guide, "office", CENTRE, category="Office")
    add_young(guide, "abroad", FAR)
    table = guide.recommend(USERS, scenario="discover", near=CENTRE, at=NOW)
    drawn = Counter(table["poi"][["young" in each for each in codes(table)]])
    assert drawn["next door"] > len(USERS) / 2
    assert not {"old", "hidden", "office", "abroad"} & set(drawn)


def test_the_manuals_own_scenarios_work_in_python_the_shell_and_http(guide_store, tmp_path, capsys):
    path = tmp_path / "mine.yaml"
    path.write_text(*code_blocks("scenarios.md", "yaml"))
    with recbole_poi.load(store=guide_store, scenarios=path) as served:
        assert list(served.index.scenarios) == [*SCENARIOS, "lunch"]
        table = served.recommend(USER, scenario="lunch", interests=["sushi", "ramen"], offset=2)
        assert (len(table), table["distance_km"].max() <= 1.5) == (5, True)
        assert set(table["category"]) <= {"Sushi Restaurant", "Ramen /  Noodle House", "Coffee Shop"}
        with TestClient(create_app(served), "http://localhost") as client:
            body = {"user": USER, "scenario": "lunch", "interests": ["sushi", "ramen"], "offset": 2}
            answers = [client.post("/recommend", json=body).json()]
            answers.append(client.get("/recommend", params=body | {"interests": "sushi,ramen"}).json())
    flags = ["--scenario=lunch", "--interests=sushi,ramen", "--offset=2", f"--user={USER}", "--format=json"]
    assert main(["recommend", f"--store={guide_store}", f"--scenarios={path}", *flags]) == 0
    for answer in [*answers, json.loads(capsys.readouterr().out)]:
        assert answer["scenario"] == "lunch"
        assert answer["recommendations"] == table.to_dict("records")


def test_a_file_of_one_scenario_gives_it_its_name(guide_store, tmp_path):
    (tmp_path / "parks.yaml").write_text("category: Park\nk: 3\n")
    with recbole_poi.load(store=guide_store, scenarios=tmp_path / "parks.yaml") as served:
        assert served.recommend(USER, scenario="parks")["category"].tolist() == ["Park"] * 3
        with pytest.raises(UserError, match=r"^scenario: .* There are discover, nearby, again, parks"):
            served.recommend(USER, scenario="park")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: {varety: 1}", "scenario a: there is no key varety. Did you mean variety?"),
        ("a: {extends: b}", "there is none called 'b'"),
        ("a: {groups: [fod]}", "fod is no group"),
        ("a: {k: 0}", "k: "),
        ("a: {open_at: soon}", "open_at: "),
        ("a: {weights: {gym: 0}}", "weights.gym: "),
        ("a b: {k: 1}", "a scenario's name"),
    ],
)
def test_a_mistake_in_a_file_of_scenarios_is_named(tmp_path, text, complaint):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=r"mine\.yaml") as refusal:
        recbole_poi.load(store=tmp_path / "a.db", scenarios=tmp_path / "mine.yaml")
    assert complaint in str(refusal.value)


def test_metrics_count_lists_by_scenario_and_who_answered_and_the_empty_ones(guide):
    with TestClient(create_app(guide), "http://localhost") as client:
        for query in (f"user={USER}", f"user={USER}&scenario=discover", "scenario=again", "scenario=again"):
            client.get(f"/recommend?{query}").raise_for_status()
        assert client.get("/recommend?scenario=typed").status_code == 422
        lines = client.get("/metrics").text.splitlines()
    assert {line.removeprefix("recbole_poi_") for line in lines if "lists_total{" in line} == {
        'lists_total{answered_by="HabitRank-Pretrained",scenario="none"} 1.0',
        'lists_total{answered_by="HabitRank-Pretrained",scenario="discover"} 1.0',
        'lists_total{answered_by="Favourites",scenario="again"} 2.0',
        'empty_lists_total{answered_by="HabitRank-Pretrained",scenario="none"} 0.0',
        'empty_lists_total{answered_by="HabitRank-Pretrained",scenario="discover"} 0.0',
        'empty_lists_total{answered_by="Favourites",scenario="again"} 2.0',
    }


def test_the_manuals_example_runs(guide_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*code_blocks("scenarios.md", "python"), names := {})
    with names["guide"] as guide:
        assert names["best"] not in listed(guide, names["user"], scenario="discover")
