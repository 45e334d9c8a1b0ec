"""The live index: what counts when, and that it is always what the store holds."""

import gc
import re
import sqlite3
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import recbole_poi
from recbole_poi import UserError
from recbole_poi.core.errors import StoreUnavailable
from recbole_poi.store.adding_checkins import Checkin, add_checkins
from recbole_poi.store.database import Database
from recbole_poi.store.writing import write_to
from tests.building import LIFTED
from tests.servers import eventually
from tests.store import stores
from tests.store.fixtures import KINDS
from tests.store.stores import CENTRE, POIS, SOON, START, USERS, all_lists

pytestmark = pytest.mark.xdist_group("HabitRank")

LATER = START + 10**6
NEW_PLACE = {"poi": "new", "latitude": CENTRE[0], "longitude": CENTRE[1] + 0.001, "name": "New", "category": "Zoo"}


def visited(recommender, user):
    return set(recommender.recommend(user, k=99).query("visited")["poi"])


@pytest.mark.parametrize("model", [None, "HabitRank", "MTPR", "OwnVisits"])
def test_a_store_gives_the_lists_of_a_folder_with_the_same_data(trained, city_file, model):
    folder = trained / f"{model or 'HabitRank-Pretrained'}-2020-all"
    with recbole_poi.load(model and folder, store=city_file) as live:
        pd.testing.assert_frame_equal(all_lists(live), all_lists(recbole_poi.load(folder)))


@pytest.mark.parametrize("model", ["HabitRank", "MTPR"])
def test_histories_and_places_come_from_the_store_alone(trained, store, model):
    with recbole_poi.load(trained / f"{model}-2020-all", store=store, **LIFTED) as live:
        assert live.users == []
        assert live.recommend(USERS[0]).empty
        live.add_places([*stores.places()[5:8].assign(name="Renamed").to_dict("records"), NEW_PLACE])
        live.add_checkins({"user": USERS[0], "poi": "p06", "time": LATER})
        for _ in range(2):
            table = live.recommend(USERS[0], k=99)
            assert set(table["poi"]) == {"p05", "p06", "p07"} | ({"new"} if model == "HabitRank" else set())
            assert set(table["name"]) <= {"Renamed", "New"}
            assert (visited(live, USERS[0]), set(table["answered_by"])) == ({"p06"}, {model})
            live.refresh()


def test_a_check_in_counts_for_its_user_at_once_and_for_the_crowd_after_a_refresh(live):
    live.add_places(NEW_PLACE)
    sent = [{"user": user, "poi": "new", "time": LATER} for user in ("a", "b", "c")]
    assert live.add_checkins(sent + sent[:1]) == {
        "added": 3,
        "corrected": 0,
        "repeated": 1,
        "dropped": 0,
        "unknown_pois": [],
    }
    assert visited(live, "a") == {"new"}
    assert "new" not in set(live.recommend(USERS[0], k=99)["poi"])
    live.refresh()
    assert "new" in set(live.recommend(USERS[0], k=99)["poi"])


def test_an_empty_store_becomes_a_service_by_itself(store):
    with recbole_poi.load(store=store, refresh_seconds=0.2) as live:
        assert live.recommend("a", near=CENTRE, category="Bar", open_at="now").empty
        assert live.similar("p01").empty
        assert len(live.add_checkins(stores.checkins())["unknown_pois"]) == 20
        live.add_places(stores.places())
        eventually(lambda: len(live.recommend("a")) == 10)


def test_a_place_opens_changes_and_closes_at_once(live):
    def listed():
        return live.recommend(USERS[0], near=CENTRE, k=99).set_index("poi")

    assert live.add_places(NEW_PLACE | {"visibility": "Public"}) == {
        "added": 1,
        "changed": 0,
        "hidden": [],
        "notes": [],
    }
    live.add_places({"poi": "new", "name": "Newer"})
    assert listed().loc["new", ["name", "category"]].tolist() == ["Newer", "Zoo"]
    assert live.recommend(USERS[0], category="zoo")["poi"].tolist() == ["new"]
    favourite = listed().query("visited").index[0]
    live.add_places([{"poi": "new", "visibility": "private"}, {"poi": favourite, "closed": True}])
    assert not {"new", favourite} & set(listed().index)
    live.add_places({"poi": favourite, "closed": False})
    assert favourite in listed().index


def test_a_place_that_changes_its_category_is_served_under_it_before_a_refresh(live):
    live.add_places([{"poi": poi, "category": "Park"} for poi in POIS[1:]])
    table = live.recommend(category="Park", k=99)
    assert set(table["poi"]) == set(POIS[1:])
    assert table["score"].notna().all()


@pytest.mark.parametrize(
    ("write", "bad", "field"),
    [
        ("checkins", {"user": "a", "poi": "p01"}, "time"),
        ("checkins", {"user": "a", "poi": "p01", "time": "03/04/2012"}, "time"),
        ("checkins", {"user": "a", "poi": "p01", "time": "2099-01-01"}, "time"),
        ("checkins", {"user": "a", "poi": "unknown", "time": "2099-01-01"}, "time"),
        ("checkins", {"user": " ", "poi": "p01", "time": START}, "user"),
        ("checkins", {"user": "a\0", "poi": "p01", "time": START}, "user"),
        ("checkins", {"user": "a", "poi": "p" * 257, "time": START}, "poi"),
        ("places", {"poi": "mistyped", "closed": True}, "latitude"),
        ("places", {"poi": "p01", "latitude": 91, "longitude": 0}, "latitude"),
        ("places", {"poi": "p01", "latitude": 48}, "longitude"),
        ("places", {"poi": "p01", "longitude": 11}, "latitude"),
        ("places", {"poi": "p01", "latitude": 0, "longitude": 0}, "latitude"),
        ("places", {"poi": "p01", "visibility": "secret"}, "visibility"),
        ("places", {"poi": "p01", "opening_hours": "whenever"}, "opening_hours"),
        ("places", {"poi": "p01", "closed": "maybe"}, "closed"),
        ("places", {"poi": "p01", "lat": 1}, "lat"),
    ],
)
def test_a_batch_with_a_fault_is_refused_whole(city_file, write, bad, field):
    good = {"user": "a", "poi": "p01", "time": START} if write == "checkins" else NEW_PLACE
    with recbole_poi.load(store=city_file) as live:
        with pytest.raises(UserError, match=rf"^{write}\.1\.{field}: "):
            getattr(live, f"add_{write}")([good, bad])
        assert getattr(live, f"add_{write}")([good])["added"] == 1


_USER = st.sampled_from([*USERS[:4], "a", "b", "c"])
_POI = st.sampled_from([*POIS[:4], "a-first", "p015", "z-last"])
# Only those that are dated ahead count for somebody who was forgotten.
_TIME = st.builds(lambda first, n: first + 80 * n**3, st.sampled_from([START, SOON]), st.integers(0, 9))
_CHECKIN = st.fixed_dictionaries(
    {"user": _USER, "poi": _POI, "time": _TIME}, optional={"rating": st.sampled_from([1, 5, None])}
)
_FEEDBACK = st.fixed_dictionaries(
    {"user": _USER, "poi": _POI, "kind": st.sampled_from(["dislike", "save", "seen", "clear"])},
    optional={"time": _TIME},
)
_PLACE = st.fixed_dictionaries(
    {"poi": _POI, "spot": st.sampled_from([(None, None), CENTRE, (48.15, 11.6), (35.7, 139.7)])},
    optional={
        "closed": st.booleans(),
        "visibility": st.sampled_from(["public", "private", None]),
        "category": st.sampled_from(["Aquarium", "Bar", "Home", None]),
    },
).map(lambda place: dict(zip(("latitude", "longitude"), place.pop("spot"), strict=True)) | place)
_WRITE = st.one_of(
    st.tuples(st.just("add_checkins"), st.lists(_CHECKIN, max_size=8)),
    st.tuples(st.just("add_places"), st.lists(_PLACE, max_size=3)),
    st.tuples(st.just("add_feedback"), st.lists(_FEEDBACK, min_size=1, max_size=8)),
    st.tuples(st.just("delete_some"), _USER, st.integers(1, 3)),
    st.tuples(st.just("rate_some"), _USER, st.integers(1, 3), st.sampled_from([1, 5, None])),
    st.tuples(st.just("set_friends"), _USER, st.lists(_USER, max_size=4)),
    st.tuples(st.just("merge_users"), _USER, _USER),
    st.tuples(st.just("merge_places"), _POI, _POI),
    st.tuples(st.just("import_again"), st.sampled_from([None, "Asia/Tokyo"])),
    st.tuples(st.just("forget"), _USER),
)


def apply(live, store, method, *given):
    """Some of these writes are refused, which must change nothing."""

    def some(user, step):
        return live.export(user)["checkins"][::step]

    def import_again(timezone):
        rows = stores.checkins().assign(time=lambda rows: pd.to_datetime(rows["time"], unit="s"))
        recbole_poi.import_checkins(rows, store=store, pois=stores.places(), friends=stores.friends(), timezone="UTC")
        recbole_poi.import_checkins(rows, store=store, timezone=timezone or "UTC", replace=True)

    others = {
        "delete_some": lambda user, step: live.delete_checkins(some(user, step)),
        "rate_some": lambda user, step, rating: live.add_checkins(
            [row | {"rating": rating} for row in some(user, step)]
        ),
        "merge_users": live.merge,
        "merge_places": lambda poi, into: live.merge(poi=poi, into=into),
        "import_again": import_again,
    }
    try:
        (others.get(method) or getattr(live, method))(*given)
    except UserError as error:
        if not re.search("the same id|merged into another|no such place|their own friend|imported before", str(error)):
            raise


def all_of(mirror):
    """What a mirror knows, under every id."""
    users = [*USERS, "a", "b", "c"]
    tables = [mirror.checkins(users), *mirror.feedback(users)]
    return repr(
        [
            [(table.offsets.tolist(), *(each.tolist() for each in table.columns.values())) for table in tables],
            [mirror.users, sorted(mirror.user_ids.items()), mirror.friendships.tolist(), float(mirror.latest)],
            [column.tolist() for column in mirror.places.columns().values()],
            mirror.places.ids.numbers([*POIS, "a-first", "p015", "z-last"]).tolist(),
        ]
    )


@pytest.mark.parametrize("kind", KINDS)
# Shrinking would take minutes, with a new store for each try.
@settings(max_examples=15, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(filled=st.booleans(), writes=st.lists(st.tuples(st.integers(0, 1), _WRITE), min_size=8, max_size=20))
def test_after_any_writes_to_two_servers_both_give_the_lists_of_a_fresh_index(kind, tmp_path, filled, writes):
    with (
        stores.empty_store(kind, tmp_path) as store,
        recbole_poi.load(store=store) as one,
        recbole_poi.load(store=store) as other,
    ):
        if filled:
            apply(one, store, "import_again", None)
        rarely = stores.content(store)  # which reads many writes at once
        for number, (side, write) in enumerate(writes):
            apply((one, other)[side], store, *write)
            (one, other)[side].recommend(k=3)
            if number % 7 == 0:
                rarely.follow(one.live.database)
        with recbole_poi.load(store=store) as fresh:
            assert all_of(rarely.follow(one.live.database)) == all_of(fresh.index.mirror)
            for live in (one, other):
                live.live.catch_up()
                assert all_of(live.index.mirror) == all_of(fresh.index.mirror)
                assert all(visited(live, user) == visited(fresh, user) for user in fresh.users)
                live.refresh()
                pd.testing.assert_frame_equal(all_lists(live), all_lists(fresh), check_exact=True)
                for scenario in ("discover", "again"):
                    lists = (each.recommend(scenario=scenario, at=SOON + 2 * 86_400) for each in (live, fresh))
                    pd.testing.assert_frame_equal(*lists, check_exact=True)


def test_a_write_that_began_first_and_commits_last_reaches_every_server(city, live):
    """A follower that went by row numbers would miss it, if a later number could be committed before it."""
    with recbole_poi.load(store=city) as other, closing(Database(city)) as database, ThreadPoolExecutor(1) as pool:
        with write_to(database) as slow:
            add_checkins(slow, [Checkin("slow", "p01", str(LATER))])
            quick = pool.submit(other.add_checkins, {"user": "quick", "poi": "p02", "time": LATER})
            with pytest.raises(TimeoutError):
                quick.result(timeout=0.5)
            live.live.catch_up()
        quick.result()
        for each in (live, other):
            eventually(lambda each=each: (visited(each, "slow"), visited(each, "quick")) == ({"p01"}, {"p02"}))
            each.refresh()
        pd.testing.assert_frame_equal(all_lists(live), all_lists(other), check_exact=True)


def test_without_its_store_it_answers_from_memory_refuses_writes_and_recovers(city, live):
    before, checkin = all_lists(live), {"user": "a", "poi": "p01", "time": LATER}
    live.add_checkins(checkin | {"user": USERS[0], "poi": "elsewhere"})
    with stores.gone_away(city):
        with pytest.raises(StoreUnavailable):
            live.add_checkins(checkin)
        eventually(lambda: live.live.trouble)
        pd.testing.assert_frame_equal(all_lists(live), before)
    eventually(lambda: not live.live.trouble)
    assert live.add_checkins([checkin, checkin | {"user": USERS[0], "poi": "elsewhere"}])["added"] == 1


def test_a_restored_backup_is_read_again_though_as_many_writes_follow(city_file):
    with (
        recbole_poi.load(store=city_file) as live,
        closing(sqlite3.connect(city_file)) as file,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        file.backup(backup)
        live.add_checkins({"user": "lost", "poi": "p01", "time": LATER})
        with live.live._following, closing(Database(city_file)) as database:
            backup.backup(file)
            with write_to(database) as write:
                add_checkins(write, [Checkin("kept", "p02", str(LATER))])
        eventually(lambda: live.users == ["kept", *USERS])


def test_an_old_index_is_freed_without_a_sweep(city_file):
    """A server freezes the collector's view of its first index, which may hold somebody who is then forgotten."""
    with recbole_poi.load(store=city_file) as live:
        all_lists(live), live.similar("p01")
        index = live.index
        parts = [
            weakref.ref(each)
            for each in (index, index.crowd.checkins, index.visits, index.model_scorer.shortlister.city)
        ]
        del index
        gc.disable()
        try:
            live.forget(USERS[0])
            assert [part() is None for part in parts] == [True] * 4
        finally:
            gc.enable()


def test_without_a_store_nothing_can_be_written(trained):
    with pytest.raises(UserError, match="read-only"):
        recbole_poi.load(trained / "OwnVisits-2020").forget(USERS[0])
    with pytest.raises(UserError, match="folder, a --store, or both"):
        recbole_poi.load()
