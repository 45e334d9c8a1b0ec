"""What dislikes, low ratings, saves and sightings do to lists; and tags and pages."""

import pandas as pd
import pytest

from recbole_poi.serving import areas
from tests.serving.guide_city import DAY, HOUR, NOW, USERS
from tests.store.stores import CENTRE

pytestmark = pytest.mark.xdist_group("HabitRank")

USER = USERS[0]
REQUESTS = [
    {},
    {"task": "new"},
    {"task": "new", "max_per_category": 20},
    {"task": "next", "near": CENTRE, "within_km": 9},
    {"interests": ["bar", "outdoors"]},
    {"scenario": "discover"},
    {"scenario": "discover", "interests": ["sushi", "books"], "max_per_category": 30},
    {"scenario": "nearby"},
    {"scenario": "again"},
]


def listed(recommender, user=USER, **options):
    return recommender.recommend(user, **{"at": NOW} | options)["poi"].tolist()


def tell(recommender, kind, pois, user=USER, time=NOW - 2 * DAY):
    recommender.add_feedback([{"user": user, "poi": poi, "kind": kind, "time": time} for poi in pois])


def test_a_disliked_place_is_in_no_list_of_that_user_until_it_is_cleared(any_guide):
    before = [listed(any_guide, **request) for request in REQUESTS]
    of_another = listed(any_guide, USERS[1], k=99)
    disliked = {poi for pois in before for poi in pois[:2]}
    tell(any_guide, "dislike", disliked)
    for request in REQUESTS:
        assert len(listed(any_guide, **request)) == 10
        assert not disliked & set(listed(any_guide, k=999, **request))
    assert listed(any_guide, candidates=disliked) == []
    assert listed(any_guide, USERS[1], k=99) == of_another
    tell(any_guide, "clear", disliked, time=NOW - DAY)
    assert [listed(any_guide, **request) for request in REQUESTS] == before


def test_similar_places_leave_out_the_askers_dislikes(guide):
    first, *others = guide.similar("p003", k=11)["poi"]
    tell(guide, "dislike", [first])
    assert guide.similar("p003", user=USER)["poi"].tolist() == others
    assert guide.similar("p003", user=USERS[1])["poi"][0] == first


def test_a_disliked_or_badly_rated_visit_is_no_taste(guide):
    def visit(user, pois, **more):
        guide.add_checkins([{"user": user, "poi": poi, "time": NOW - int(poi[1:]) * HOUR} | more for poi in pois])

    liked, bad = ["p001", "p002"], ["p390", "p391", "p392"]
    for user in ("never", "disliked", "rated", "pleased"):
        visit(user, liked)
    visit("disliked", bad)
    tell(guide, "dislike", bad, "disliked")
    visit("rated", bad, rating=1)
    visit("pleased", bad, rating=5)
    never, disliked, rated, pleased = (
        guide.recommend(user, exclude=bad, k=30).drop(columns="user")
        for user in ("never", "disliked", "rated", "pleased")
    )
    pd.testing.assert_frame_equal(disliked, never)
    pd.testing.assert_frame_equal(rated, never)
    assert pleased["poi"].tolist() != never["poi"].tolist()
    assert not set(bad) & set(listed(guide, "rated", k=999))


def test_a_save_is_taste_but_no_visit(guide):
    corner = ["p000", "p001", "p021"]
    tell(guide, "save", corner, "newcomer")
    table = guide.recommend("newcomer", task="new", k=20, max_per_name=99)
    assert (set(table["answered_by"]), table.attrs["notes"]) == ({"HabitRank-Pretrained"}, [])
    assert table.query("poi not in @corner")["longitude"].median() < CENTRE[1] - 0.015
    assert not table["visited"].any()
    assert set(table["poi"][table["reason"].str.startswith("saved by you")]) == set(corner)
    assert "visited" not in {reason["code"] for reasons in table["reasons"] for reason in reasons}


def test_a_saved_place_is_in_again_and_isnt_where_the_user_is(any_guide):
    new = listed(any_guide, scenario="discover", k=99)[-1]
    distances = any_guide.recommend(USER, k=999).set_index("poi")["distance_km"]
    tell(any_guide, "save", [new, "far0"], time=NOW - 60)
    assert new in listed(any_guide, scenario="again")
    assert listed(any_guide, task="new", candidates=[new]) == [new]
    table = any_guide.recommend(USER, scenario="nearby", at=NOW).set_index("poi")
    assert table["distance_km"].tolist() == distances[table.index].tolist()


def test_saving_reveals_no_hidden_place(any_guide):
    home = f"home-{USERS[1]}"
    before = [any_guide.recommend(USER, k=999, **request) for request in REQUESTS]
    tell(any_guide, "save", [home])
    for request, expected in zip(REQUESTS, before, strict=True):
        table = any_guide.recommend(USER, k=999, **request)
        pd.testing.assert_frame_equal(table, expected)
        assert table.attrs == expected.attrs


def test_seen_places_sink_from_the_users_next_day_for_30_days(any_guide):
    def first_page(at):
        return listed(any_guide, scenario="discover", at=at)

    seen, predicted = first_page(NOW), listed(any_guide, task="new", at=NOW + DAY)
    tell(any_guide, "seen", seen, time=NOW)
    assert first_page(NOW + 11 * HOUR) == seen
    for later in (13 * HOUR, 30 * DAY):  # past midnight in Munich, but not yet in UTC
        assert not set(seen) & set(first_page(NOW + later))
    assert set(seen) < set(listed(any_guide, scenario="discover", at=NOW + DAY, k=60, max_per_name=99))
    assert first_page(NOW + 31 * DAY) == seen
    assert listed(any_guide, task="new", at=NOW + DAY) == predicted


def test_once_all_is_seen_what_was_seen_longest_ago_comes_first(guide):
    few = listed(guide, scenario="discover", k=4)
    tell(guide, "seen", few[:2], time=NOW - DAY)
    tell(guide, "seen", few[2:], time=NOW - 5 * DAY)
    assert set(listed(guide, scenario="discover", candidates=few)[:2]) == set(few[2:])


@pytest.mark.parametrize(("user", "plenty"), [(USER, 20), (USER, 3000), ("stranger", 3000)])
def test_pages_are_slices_of_one_list(any_guide, monkeypatch, user, plenty):
    monkeypatch.setattr(areas, "_PLENTY", plenty)
    place = {"latitude": CENTRE[0], "longitude": CENTRE[1], "visibility": "public", "added": NOW - DAY}
    any_guide.add_places([place | {"poi": f"new{number}", "category": "Bar"} for number in range(5)])
    some = listed(any_guide, scenario="discover", k=40)
    for kind, pois in {"seen": some[:20], "dislike": some[20:25], "save": some[30:] * (user == USER)}.items():
        tell(any_guide, kind, pois, user)
    for request in REQUESTS:
        whole = any_guide.recommend(user, k=999, at=NOW, **request)
        assert whole["poi"].is_unique
        assert whole["score"].is_monotonic_decreasing
        offsets = [0, 7, 40, 95, 130, 260]
        pages = [
            any_guide.recommend(user, offset=start, k=stop - start, at=NOW, **request)
            for start, stop in zip(offsets, [*offsets[1:], 999], strict=True)
        ]
        assert [row for page in pages for row in page.fillna(0).to_dict("records")] == whole.fillna(0).to_dict(
            "records"
        )


@pytest.mark.parametrize("plenty", [20, 3000])
def test_everybody_at_once_gets_what_each_would_alone(guide, monkeypatch, plenty):
    monkeypatch.setattr(areas, "_PLENTY", plenty)
    for number, kind in enumerate(["seen", "dislike", "save"]):
        tell(guide, kind, listed(guide, USERS[number], scenario="discover"), USERS[number])
    users = [*USERS[:6], "tourist", "roman0", "stranger"]
    for request in REQUESTS:
        alone = [guide.recommend(user, at=NOW, **request).to_dict("records") for user in users]
        together = guide.recommend(users, at=NOW, **request).to_dict("records")
        assert str(together) == str([row for rows in alone for row in rows])


def test_a_place_needs_every_tag_and_a_hidden_ones_tag_is_unknown(any_guide):
    tags = {"p001": ["vegan", "price:2"], "p002": ["Vegan"], "p003": ["price:2"], f"home-{USERS[1]}": ["sauna"]}
    any_guide.add_places([{"poi": poi, "tags": own} for poi, own in tags.items()])
    assert set(listed(any_guide, tags="VEGAN")) == {"p001", "p002"}
    assert listed(any_guide, tags=["vegan", "Price : 2"]) == ["p001"]
    assert any_guide.recommend(USER, candidates="p001")["tags"][0] == ["price:2", "vegan"]
    assert any_guide.similar("p010", tags=["vegan", "price:2"])["poi"].tolist() == ["p001"]
    hidden, unknown = (any_guide.recommend(USER, tags=tag) for tag in ("sauna", "cellar"))
    assert hidden.empty
    assert hidden.attrs["notes"][0] == "Tags that no POI has: 'sauna'."
    assert str(hidden.attrs).replace("sauna", "cellar") == str(unknown.attrs)


def test_the_note_on_a_short_list_names_what_may_have_cut_it(guide):
    (note,) = guide.recommend(USER, k=50, category="Coffee Shop", max_per_name=1).attrs["notes"]
    assert note.startswith("A list is shorter than k. Possible causes are category; max_per_name=1; that private")
    assert guide.recommend(USER, candidates=["p001", "p002"]).attrs["notes"] == []
    tell(guide, "dislike", ["p001"])
    (note,) = guide.recommend(USER, candidates=["p001", "p002"]).attrs["notes"]
    assert note.endswith("causes are dislikes.")


@pytest.mark.parametrize("name", ["Ramen /  Noodle House", "ramen / noodle house"])
def test_a_category_with_two_spaces_in_its_name_matches(guide, name):
    assert set(guide.recommend(USER, category=name)["category"]) == {"Ramen /  Noodle House"}


def test_similar_places_are_of_the_same_category_and_then_of_the_same_group(guide):
    table = guide.similar("p003", k=999, max_per_name=999).query("distance_km < 100")
    tiers = table["category"].map({"Sushi Restaurant": 0, "Coffee Shop": 1, "Ramen /  Noodle House": 1}).fillna(2)
    assert (tiers.is_monotonic_increasing, set(tiers)) == (True, {0, 1, 2})
    assert guide.similar("p003", offset=4, k=3)["poi"].tolist() == guide.similar("p003")["poi"].tolist()[4:7]


def test_after_merges_an_old_user_id_gets_the_new_ones_list_and_no_place_comes_twice(any_guide):
    first, second = listed(any_guide, USERS[1])[:2]
    any_guide.merge(user=USER, into=USERS[1])
    any_guide.merge(poi=first, into=second)
    any_guide.refresh()
    old, new = (any_guide.recommend(user, k=999) for user in (USER, USERS[1]))
    pd.testing.assert_frame_equal(old.assign(user=USERS[1]), new)
    assert (old.attrs["unknown_users"], new["poi"].is_unique, first in set(new["poi"])) == ([], True, False)
