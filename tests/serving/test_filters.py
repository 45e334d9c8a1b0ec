"""Closed places, opening hours, categories, chains and similar places."""

from collections import Counter

import pandas as pd
import pytest

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from recbole_poi.core.opening_hours import Schedules, read_open_at
from recbole_poi.core.places import Places
from recbole_poi.serving import categories, rerank
from tests.docs import code_blocks
from tests.store import stores
from tests.store.stores import CENTRE, START, USERS

pytestmark = pytest.mark.xdist_group("HabitRank")


@pytest.fixture(params=[None, "MTPR-2020-all", "OwnVisits-2020-all"])
def each_model(request, trained, city_file):
    with recbole_poi.load(request.param and trained / request.param, store=city_file) as recommender:
        yield recommender


@pytest.fixture
def served(city_file):
    with recbole_poi.load(store=city_file) as recommender:
        yield recommender


def listed(recommender, user=USERS[0], **options):
    return recommender.recommend(user, **{"k": 99} | options)["poi"].tolist()


def test_a_closed_place_is_listed_to_nobody_but_stays_in_histories(each_model):
    before = each_model.recommend([*USERS, "stranger"], k=99)
    each_model.add_places([{"poi": poi, "closed": True} for poi in ("p05", "p11")])
    expected = before.query("poi not in ('p05', 'p11')").drop(columns="rank").reset_index(drop=True)
    pd.testing.assert_frame_equal(each_model.recommend([*USERS, "stranger"], k=99).drop(columns="rank"), expected)
    assert "p05" not in listed(each_model, "stranger", near=CENTRE) + each_model.similar("p01", k=99)["poi"].tolist()
    assert len(each_model.similar("p05")) == 10


@pytest.mark.parametrize(
    ("moment", "shut"),
    [
        ("2023-07-03T09:00", {"night"}),  # a Monday
        ("2023-07-03T07:30Z", {"night"}),
        ("2023-07-03T05:30Z", {"office", "night"}),
        ("2023-07-03T16:30Z", {"office", "night", "tokyo"}),
        ("2023-07-02T01:00", {"office", "sun", "tokyo"}),  # Saturday night goes on
        ("2023-10-03T09:00", {"office", "night"}),  # a public holiday in Germany
        (START, {"office", "night", "tokyo"}),
    ],
)
@pytest.mark.parametrize("from_a_folder", [False, True])
def test_open_at_goes_by_each_places_own_clock(tmp_path, moment, shut, from_a_folder):
    hours = {"office": "Mo-Fr 08:00-18:00; PH off", "night": "Sa 22:00-04:00", "sun": "sunrise-sunset", "unknown": ""}
    pois = pd.DataFrame({"poi": list(hours), "lat": CENTRE[0], "lon": CENTRE[1], "opening_hours": list(hours.values())})
    pois.loc[4] = "tokyo", 35.68, 139.76, "09:00-17:00"
    pois = pd.concat([pois.assign(closed=False), pois[:1].assign(poi="gone", opening_hours="", closed=True)])
    rows = pd.DataFrame({"user": "a", "poi": [*pois["poi"]] * 2, "time": [START + 9000 * n for n in range(12)]})
    if from_a_folder:
        recbole_poi.convert(rows, "hours", pois=pois, data_path=tmp_path)
        recbole_poi.run(
            "OwnVisits", "hours", data_path=tmp_path, output=tmp_path / "run", split="user", topk=1, report=False
        )
    else:
        recbole_poi.import_checkins(rows, store=tmp_path / "a.db", pois=pois)
    source = {"folder": tmp_path / "run/OwnVisits-2020"} if from_a_folder else {"store": tmp_path / "a.db"}
    with recbole_poi.load(**source) as loaded:
        table = loaded.recommend("a", open_at=moment)
    assert set(pois["poi"]) - set(table["poi"]) == {"gone", *shut}
    assert "no opening hours" in table.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("hours", "spot", "maybe_open", "shut"),
    [
        ("22:00+", CENTRE, ["04T23:00", "05T02:00"], ["04T15:00"]),
        ("Mo-Fr 18:00-22:00+", CENTRE, ["04T23:00", "05T01:00"], ["04T17:00", "02T23:00"]),
        ("SH 10:00-18:00", CENTRE, ["04T11:00"], ["04T09:00"]),
        ("Mo-Fr 08:00-12:00; SH 14:00-18:00", CENTRE, ["04T09:00", "04T15:00"], ["04T13:00"]),
        ("Mo-Fr 08:00-12:00; SH Mo-We off", CENTRE, ["04T09:00"], ["04T13:00"]),
        ("SH Sa,Su 10:00-18:00", CENTRE, ["02T11:00"], ["04T11:00"]),
        ("Mo-Fr 08:00-12:00; PH 14:00-18:00", CENTRE, ["04T09:00"], ["04T15:00"]),
        ("Mo-Fr 08:00-12:00; PH 14:00-18:00", (28.6, 77.2), ["04T09:00", "04T15:00"], ["04T13:00"]),  # none are known
    ],
)
def test_a_place_is_shut_only_if_it_is_whatever_the_library_cannot_know(hours, spot, maybe_open, shut):
    """The 2nd is a Sunday."""
    schedules = Schedules(
        Places.of(pd.DataFrame([{"opening_hours": hours, "latitude": spot[0], "longitude": spot[1]}]))
    )
    moments = [*maybe_open, *shut]
    assert [each for each in moments if len(schedules.shut(read_open_at(f"2023-07-{each}"), None))] == shut


def test_a_group_stands_for_its_categories(served):
    assert set(served.recommend(USERS[0], k=99, category=["drinks", "park"])["category"]) == {
        "Bar",
        "Bar, Club",
        "Park",
    }
    assert set(served.recommend(USERS[0], k=99, exclude_category="food")["category"]) == {"Bar", "Bar, Club", "Park"}


def test_an_excluded_category_goes_singly_and_an_unknown_one_gets_a_note(served):
    table = served.recommend(USERS[0], k=99, exclude_category=["bar", "Zoo"])
    assert set(table["category"]) == {"Café", "Park"}
    assert "'Zoo'" in table.attrs["notes"][0]


@pytest.mark.parametrize("spare", [0, 20])
@pytest.mark.parametrize("user", [USERS[0], "stranger"])
def test_limits_keep_the_best_of_each_category(each_model, monkeypatch, user, spare):
    monkeypatch.setattr(rerank, "_SPARE", spare)
    counts, expected = Counter(), []
    for poi, category in each_model.recommend(user, k=99, near=CENTRE, within_km=9)[["poi", "category"]].to_numpy():
        if all(counts[each] < 2 for each in category.split(", ")):
            counts.update(category.split(", "))
            expected.append(poi)
    for k in (5, 10):
        assert listed(each_model, user, k=k, near=CENTRE, within_km=9, max_per_category=2) == expected[:k]


def test_a_list_of_discoveries_has_one_branch_of_a_chain(each_model):
    each_model.add_places([{"poi": "p04", "name": "BEAN & CO."}, {"poi": "p08", "name": "Bean & Co #12"}])
    each_model.add_places([{"poi": poi, "name": None} for poi in ("p13", "p14")])
    branches = {"p00", "p04", "p08", "p12", "p16"}
    for discovering in ({"task": "new"}, {"new_only": True}):
        every = listed(each_model, "stranger", max_per_name=99, **discovering)
        others = [poi for poi in every if poi in branches][1:]
        assert len(others) >= 3
        assert listed(each_model, "stranger", **discovering) == [poi for poi in every if poi not in others]
        assert set(listed(each_model, "stranger", candidates=others, **discovering)) == set(others)
    assert branches & set(every) <= set(listed(each_model, "stranger", task="future"))


def test_similar_places_share_visitors_or_a_category_and_none_is_hidden(served):
    far = {"latitude": 48.3, "longitude": 11.7}
    served.add_places([{"poi": poi, "category": poi} | far for poi in ("gym", "pool", "clinic", "den")])
    visits = {"gym": "abcdef", "pool": "abc", "clinic": "dexyz", "den": "a"}
    served.add_checkins([{"user": u, "poi": poi, "time": START} for poi, users in visits.items() for u in users])
    served.refresh()
    like_the_gym = served.similar("gym", k=99).set_index("poi")
    assert (like_the_gym.index[0], like_the_gym["reason"]["pool"]) == (
        "pool",
        "a similar kind of place, visited by the same people",
    )
    assert like_the_gym["reason"]["clinic"] == "about 10 m from it"  # two people's visits stay theirs
    assert not {"gym", "den"} & set(like_the_gym.index)
    assert set(served.similar("p02", k=3)["category"]) == {"Park"}
    assert set(served.similar("p02", category="Club")["category"]) == {"Bar, Club"}
    hidden, unknown = served.similar("den"), served.similar("nowhere")
    assert hidden.empty
    assert str(hidden.attrs).replace("'den'", "'nowhere'") == str(unknown.attrs)


def test_no_pattern_is_made_of_a_category_that_no_place_could_have(served, monkeypatch):
    patterns, make = [], categories.category_pattern
    monkeypatch.setattr(categories, "category_pattern", lambda names: patterns.extend(names) or make(names))
    served.recommend(USERS[0], exclude_category=["bar " * 100_000, "park café", " BAR", "bar  "])
    assert patterns == ["bar"]


def test_coordinates_far_from_every_place_get_a_note(served):
    assert "swapped" in served.recommend(USERS[0], near=CENTRE[::-1]).attrs["notes"][0]
    assert "swapped" not in str(served.recommend(USERS[0], near=(48.5, 11.2)).attrs)
    notes = served.add_places({"poi": "home", "latitude": CENTRE[1], "longitude": CENTRE[0]})["notes"]
    assert "swapped" in notes[0]
    assert "swapped" in served.recommend(USERS[0], near=CENTRE[::-1]).attrs["notes"][0]  # it is hidden


@pytest.mark.parametrize("bad", [{"open_at": "soon"}, {"max_per_category": 0}, {"max_per_name": True}])
def test_a_bad_filter_is_named(served, bad):
    with pytest.raises(UserError, match=f"^{next(iter(bad))}: "):
        served.recommend(USERS[0], **bad)


def test_the_shell_imports_and_recommends(tmp_path, capsys):
    stores.checkins().merge(stores.places()).to_csv(tmp_path / "checkins.csv", index=False)
    store = f"--store={tmp_path / 'city.db'}"
    assert main(["import", str(tmp_path / "checkins.csv"), store]) == 0
    flags = ["--exclude_category=Park,Club", "--max_per_category=1", "--open_at=now", f"--output={tmp_path / 'a.csv'}"]
    assert main(["recommend", store, f"--user={USERS[0]}", *flags]) == 0
    assert sorted(pd.read_csv(tmp_path / "a.csv")["category"]) == ["Bar", "Café"]


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = code_blocks("live.md", "python")
    exec(example, {})
    assert main(["recommend", "--store=new.db"]) == 0
