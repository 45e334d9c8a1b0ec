"""Deleting check-ins, exporting a person, merging ids, and friends."""

import io
import json
import stat
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from recbole_poi.store.database import Database
from recbole_poi.store.operations import Operations
from tests.store import stores
from tests.store.fixtures import fill
from tests.store.stores import CENTRE, START, USERS, content, feedback_of, place, visits_of

SPOT = {"latitude": CENTRE[0], "longitude": CENTRE[1]}
FIRST = stores.checkins().iloc[0].to_dict()


def visit(user, poi, time=START, **more):
    return {"user": user, "poi": poi, "time": time} | more


def said(user, poi, kind, time=START):
    return visit(user, poi, time, kind=kind)


def friends(app, user):
    return app.export(user)["friends"]


def pairs(mirror):
    return sorted(sorted(map(mirror.user_ids.get, pair)) for pair in mirror.friendships.tolist())


def test_a_deleted_check_in_stays_out_of_imports_until_the_app_sends_it_again(city, app):
    follower, before = content(city), visits_of(city, USERS[0])
    assert app.delete_checkins([FIRST, FIRST | {"time": START + 1}, visit("nobody", "p01")]) == {
        "deleted": 1,
        "missing": 2,
    }
    assert app.delete_checkins(FIRST) == {"deleted": 0, "missing": 1}
    for rows in (stores.checkins(), stores.checkins()[::-1]):
        assert "deleted from the store: 1." in str(recbole_poi.import_checkins(rows, store=city))
    assert visits_of(follower.follow(app.database), USERS[0]) == visits_of(city, USERS[0]) == before[1:]
    assert app.add_checkins(FIRST)["added"] == 1
    assert (visits_of(follower.follow(app.database), USERS[0]), app.export(USERS[0])["deleted_checkins"]) == (
        before,
        [],
    )


def test_deleting_a_users_only_check_in_takes_its_rating_and_its_time_along(city, app):
    latest = content(city).latest
    app.add_checkins([visit("ann", "p01", START + 10**7, rating=1), visit("ann", "unknown", "2023-07-01T12:00")])
    follower = content(city)
    sent_otherwise = [visit("ann", "p01", 1000 * (START + 10**7)), visit("ann", "unknown", "2023-07-01 12:00:00")]
    assert app.delete_checkins(sent_otherwise)["deleted"] == 2
    app.add_places({"poi": "unknown"} | SPOT)
    follower.follow(app.database)
    assert (follower.users, follower.latest, follower.has_feedback(["ann"])) == (USERS, latest, False)


def test_a_check_in_is_deleted_by_its_clock_though_its_place_has_another_zone_since(city, app):
    noon = visit("ann", "cafe", "2023-07-01T12:00")
    app.add_places({"poi": "cafe", "latitude": None, "longitude": None})
    app.add_checkins(noon)
    app.add_places({"poi": "cafe"} | SPOT)
    assert app.delete_checkins(noon)["deleted"] == 1
    recbole_poi.import_checkins(pd.DataFrame([noon]), store=city)
    assert visits_of(city, "ann") == []


def test_forgetting_erases_a_home_whose_check_in_was_deleted_before(city_file):
    with closing(Database(city_file)) as database:
        app = Operations(database)
        app.add_places({"poi": "anns-flat", "category": "Home"} | SPOT)
        app.add_checkins(visit("ann", "anns-flat"))
        app.delete_checkins(visit("ann", "anns-flat"))
        app.forget("ann")
        assert app.export("ann")["deleted_checkins"] == []
    assert b"anns-flat" not in Path(city_file).read_bytes()


def test_an_export_can_be_sent_to_another_store_as_it_is(city, app, tmp_path):
    user = USERS[1]
    app.add_checkins([visit(user, "p01", "2023-08-01T10:00:00.250-04:00", rating=1), visit(user, "new", "2023-08-02")])
    app.add_feedback([said(user, "p02", "save"), said(user, "p03", "seen"), said(user, "new", "dislike", None)])
    exported = json.loads(json.dumps(app.export(f" {user} ")))
    assert [len(exported[part]) for part in ("checkins", "feedback", "friends")] == [26, 3, 2]
    assert exported["checkins"][-2] == visit(user, "p01", "2023-08-01T10:00:00.250-04:00", rating=1)
    assert {"poi": "p01", "name": "Place 1", "category": "Bar"}.items() < exported["places"][0].items()

    recbole_poi.import_checkins(store=tmp_path / "other.db", pois=stores.places())
    with closing(Database(tmp_path / "other.db")) as database:
        other = Operations(database)
        for each, added in ((other, (26, 3, 2)), (app, (0, 0, 0))):
            results = each.add_checkins(exported["checkins"]), each.add_feedback(exported["feedback"])
            assert tuple(result["added"] for result in (*results, each.set_friends(user, exported["friends"]))) == added
            assert each.export(user) == exported
    assert feedback_of(tmp_path / "other.db", user) == (["p01"], ["p02"], ["p03"])


def test_an_export_tells_nothing_of_a_place_whose_id_was_only_guessed(app):
    app.add_places({"poi": "flat", "name": "Annas Wohnung", "category": "Home"} | SPOT)
    app.add_feedback(said("eve", "flat", "save"))
    assert "Wohnung" not in json.dumps(app.export("eve"))
    assert not any(value for name, value in app.export("nobody").items() if name != "user")


def test_a_user_takes_over_anothers_rows_and_later_writes(city, app):
    app.add_checkins([visit("guest", "p01", rating=1), visit("guest", "p02"), visit("guest", "later")])
    app.add_checkins([visit("ann", "p01"), visit("ann", "p03", START - 1), visit("guest", "p04")])
    app.delete_checkins(visit("guest", "p04"))
    app.add_feedback(
        [said("guest", "p05", "save", START + 1), said("ann", "p05", "dislike"), said("guest", "x", "save")]
    )
    app.set_friends("guest", ["ann", USERS[9]])
    follower = content(city)
    assert app.merge("guest", None, "ann") == {"merged": True, "checkins": 2}
    assert app.merge("guest", None, "ann") == app.merge("ann", None, "guest") == {"merged": False, "checkins": 0}
    app.add_checkins(visit("guest", "p06", START + 1))
    rows = pd.DataFrame([visit("guest", "p07", START + 2), visit("guest", "p04"), visit("ann", "p02")])
    recbole_poi.import_checkins(rows, store=city)
    app.add_places([{"poi": poi} | SPOT for poi in ("later", "x")])
    for mirror in (follower.follow(app.database), content(city)):
        assert [poi for poi, _ in visits_of(mirror, "ann")] == ["p03", "p01", "p02", "later", "p06", "p07"]
        assert feedback_of(mirror, "ann") == feedback_of(mirror, "guest") == (["p01"], ["x", "p05"], [])
        assert ("guest" in mirror.users, ["ann", USERS[9]] in pairs(mirror), len(pairs(mirror))) == (False, True, 5)
    assert app.export("guest") == app.export("ann")


def test_an_id_that_was_merged_cannot_join_two_people(app):
    app.merge("shared-phone", None, USERS[0])
    with pytest.raises(UserError, match=r"^user: it was merged"):
        app.merge("shared-phone", None, USERS[1])
    assert len(app.export(USERS[1])["checkins"]) == 24


@pytest.mark.parametrize("asked", ["guest-1234", "phone-1234", "ann-1234"])
def test_forgetting_covers_every_id_of_a_person(city, app, asked, tmp_path):
    ids = ["guest-1234", "phone-1234", "ann-1234"]
    app.add_checkins([visit(user, "p01", START + n) for n, user in enumerate(ids)])
    behind = content(city)
    app.merge(ids[0], None, ids[1]), app.merge(ids[1], None, ids[2])
    follower = content(city)
    assert app.forget(asked) == {"forgotten": True, "checkins": 3, "merged_ids": sorted(set(ids) - {asked})}
    assert app.merge(ids[0], None, ids[1])["merged"] is False
    assert app.add_checkins([visit(user, "p01") for user in ids])["dropped"] == 3
    assert app.set_friends(USERS[0], ids)["dropped"] == 3
    for mirror in (behind, follower):
        assert "-1234" not in repr(vars(mirror.follow(app.database)))
        assert mirror.last_erasure
    assert not any(b"-1234" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_place_takes_over_anothers_rows_and_later_writes(city, app):
    app.add_places([{"poi": "arena", "name": "Arena", "tags": ["a"], "opening_hours": "24/7"} | SPOT])
    app.add_places([{"poi": "stadium", "name": "Stadium", "tags": ["b"]} | SPOT])
    app.add_checkins([visit("ann", "arena", rating=1), visit("ann", "stadium"), visit("bo", "arena")])
    app.add_checkins([visit("cy", "arena"), visit("di", "old name")])
    app.delete_checkins(visit("cy", "arena"))
    app.add_feedback(said("bo", "arena", "save"))
    follower = content(city)
    for answer in (app.merge(None, "arena", "stadium"), app.merge(None, "old name", "arena")):
        assert (answer["merged"], answer["checkins"], answer["hidden"]) == (True, 1, ["stadium"])
    assert app.merge(None, "arena", "stadium")["merged"] is False
    app.add_places({"poi": "arena", "category": "Stadium"})
    app.add_feedback(said("di", "arena", "seen"))
    old_table = pd.DataFrame([{"poi": "arena", "name": "Arena", "closed": True} | SPOT])
    recbole_poi.import_checkins(pd.DataFrame([visit("cy", "arena")]), store=city, pois=old_table)
    recbole_poi.import_checkins(pd.DataFrame([visit("ed", "arena"), visit("cy", "stadium")]), store=city)
    for mirror in (follower.follow(app.database), content(city)):
        assert [visits_of(mirror, user) for user in ("ann", "bo", "di", "ed")] == [[("stadium", START)]] * 4
        assert [feedback_of(mirror, user)[n] for n, user in enumerate(["ann", "bo", "di"])] == [["stadium"]] * 3
        assert mirror.places.ids.ids[mirror.places.ids.numbers(["arena", "old name"])].tolist() == ["stadium"] * 2
        assert ("cy" in mirror.users, "arena" in mirror.places.ids.ids) == (False, False)
    described = place(city, "stadium")[["name", "category", "tags", "opening_hours", "closed"]]
    assert described.tolist() == ["Stadium", "Stadium", "a,b", "24/7", ""]


@pytest.mark.parametrize(
    ("one", "other", "visibility"),
    [
        ({"visibility": "public"}, {"visibility": "public"}, "public"),
        ({"visibility": "public"}, {}, ""),
        ({"visibility": "public"}, {"visibility": "private"}, "private"),
        ({"visibility": "public", "category": "Bar"}, {"category": "Home"}, "private"),
    ],
)
def test_two_places_keep_the_stricter_visibility(city, app, one, other, visibility):
    app.add_places([{"poi": poi} | SPOT | fields for poi, fields in zip("abcd", [one, other, other, one], strict=True)])
    app.merge(None, "a", "b"), app.merge(None, "c", "d")
    assert stores.places_in(city)["visibility"][["b", "d"]].tolist() == [visibility] * 2


def test_an_erased_home_takes_its_old_ids_along(city, app, tmp_path):
    app.add_places([{"poi": poi, "category": "Home"} | SPOT for poi in ("flat-7b", "flat-7c")])
    app.add_checkins(visit("ann", "flat-7b"))
    app.merge(None, "flat-7b", "flat-7c")
    follower = content(city)
    app.forget("ann")
    assert "flat-7b" not in follower.follow(app.database).places.ids
    assert not any(b"flat-7" in path.read_bytes() for path in tmp_path.iterdir())
    app.add_places({"poi": "flat-7b"} | SPOT)
    assert place(city, "flat-7b")["visibility"] == "private"


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ((None, None, "a"), "user"),
        (("a", "p01", "b"), "user"),
        (("a", None, " a"), "into"),
        ((None, "p01", "p0l"), "into"),
    ],
)
def test_a_mistaken_merge_is_refused(city, app, given, field):
    with pytest.raises(UserError, match=f"^{field}: "):
        app.merge(*given)
    assert content(city).write == 1


def test_friends_are_replaced_on_both_sides_and_no_file_renews_them(city, app):
    follower = content(city)
    assert app.set_friends(USERS[1], [USERS[2], "new", "new"]) == {"added": 1, "removed": 1, "dropped": 0}
    assert app.set_friends(USERS[1], [USERS[2], "new"]) == {"added": 0, "removed": 0, "dropped": 0}
    other_way_round = pd.DataFrame({"user": [USERS[1]], "friend": USERS[0]})
    recbole_poi.import_checkins(stores.checkins(), store=city, friends=other_way_round)
    fill(city)
    assert (friends(app, USERS[0]), friends(app, "new")) == ([], [USERS[1]])
    assert pairs(follower.follow(app.database)) == pairs(content(city))
    assert USERS[:2] not in pairs(follower)
    app.set_friends(USERS[0], [USERS[1]])
    assert USERS[:2] in pairs(follower.follow(app.database))
    assert app.export(USERS[1])["former_friends"] == []


def test_a_restore_keeps_deletions_merges_and_ended_friendships(city_file, tmp_path):
    with closing(Database(city_file)) as database:
        app = Operations(database)
        app.add_feedback(said(USERS[5], "p01", "dislike"))
        app.add_checkins(visit(USERS[0], "unknown"))
        app.merge("early", None, USERS[5])
        copy = recbole_poi.backup(city_file, tmp_path / "copy.db")
        app.add_checkins(since := visit("since", "p01"))
        app.delete_checkins([FIRST, since, visit(USERS[0], "unknown")])
        app.add_places({"poi": "stadium", "name": "Stadium"} | SPOT)
        app.merge(None, "p01", "stadium"), app.merge(None, FIRST["poi"], "p19")
        app.merge(USERS[5], None, "renamed"), app.merge(USERS[0], None, USERS[7])
        app.merge(USERS[8], None, USERS[9]), app.forget(USERS[9])
        app.set_friends(USERS[2], [])
        before = [app.export(user) for user in [*USERS, "early", "since"]]
        assert recbole_poi.restore(copy, city_file) == {"forgotten": 2, "hidden": 0, "deleted": 2, "merged": 4}
        fill(city_file), recbole_poi.import_checkins(pd.DataFrame([since]), store=city_file)
        assert [app.export(user) for user in [*USERS, "early", "since"]] == before
    assert feedback_of(city_file, "early")[0] == ["stadium"]


@pytest.mark.parametrize("category", ["Home", ""])
def test_a_restore_erases_a_forgotten_persons_place_whose_guest_deleted_their_visit(city_file, tmp_path, category):
    rows = pd.DataFrame([visit(user, "flat-7b", category=category) | SPOT for user in ("ann", "guest")])
    recbole_poi.import_checkins(rows, store=city_file)
    copy = recbole_poi.backup(city_file, tmp_path / "copy.db")
    with closing(Database(city_file)) as database:
        Operations(database).delete_checkins(visit("guest", "flat-7b"))
        Operations(database).forget("ann")
    recbole_poi.restore(copy, city_file)
    assert b"flat-7b" not in Path(city_file).read_bytes()


def test_the_shell_does_what_the_routes_do(city, tmp_path, capsys, monkeypatch):
    def run(command, *arguments):
        assert main([command, f"--store={city}", *arguments]) == 0
        return json.loads(capsys.readouterr().out or "null")

    assert run("feedback", "--user=guest", "--poi=p01", "--kind=dislike")["added"] == 1
    assert run("friends", "--user=guest", USERS[5], USERS[6])["added"] == 2
    assert run("merge", "--user=guest", f"--into={USERS[0]}")["merged"]
    assert run("merge", "--poi=p01", "--into=p02").keys() == {"merged", "checkins", "hidden", "notes"}
    assert run("delete", *(f"--{name}={value}" for name, value in FIRST.items()))["deleted"] == 1
    run("export", "--user=guest", f"--output={(file := tmp_path / 'ann.json')}")
    exported = json.loads(file.read_text())
    assert (exported, stat.S_IMODE(file.stat().st_mode)) == (run("export", f"--user={USERS[0]}"), 0o600)
    assert (exported["feedback"][0]["poi"], len(exported["friends"])) == ("p02", 3)
    assert run("delete", str(file))["deleted"] == 23
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    assert run("feedback", "-")["repeated"] == 1
    assert run("friends", "--user=guest", "--none")["removed"] == 3
    for arguments in (["friends", "--user=a"], ["delete"], ["delete", "--user=a"], ["feedback", __file__]):
        assert main([*arguments, f"--store={city}"]) == 2
