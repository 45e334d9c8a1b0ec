"""Files -> store -> atomic files, and the store as a stored format."""

import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from recbole_poi.store import schema
from recbole_poi.store.adding_checkins import Checkin, add_checkins
from recbole_poi.store.adding_places import add_places
from recbole_poi.store.database import Database
from recbole_poi.store.operations import Operations
from recbole_poi.store.writing import write_to
from tests.store import stores
from tests.store.stores import CENTRE, START, content, place


def rows_of(checkins, *columns):
    return list(zip(*(checkins.columns[name].tolist() for name in columns), strict=True))


def test_a_store_gives_the_atomic_files_that_its_sources_give(store, tmp_path):
    rows = stores.checkins().astype({"time": float}).assign(rating=[None, 4.5, 2] * 96)
    rows.loc[:23, "user"] = "NA\t'); DROP TABLE x; --"
    rows.loc[30:33, "time"] = START + 0.25  # a tie, which keeps the file's order
    places = stores.places().assign(visibility="private", closed="true", opening_hours="Mo-Fr 08:00-18:00")
    given = {"pois": places, "friends": stores.friends()}
    rows = rows.drop_duplicates(["user", "poi", "time"])
    recbole_poi.convert(rows, "city", data_path=tmp_path / "direct", **given)
    for _ in range(2):
        summary = recbole_poi.import_checkins(rows, store=store, **given)
    assert "0 new check-ins, 0 new places, 0 changed places" in str(summary)
    assert main(["convert", f"--store={store}", "--name=city", f"--data_path={tmp_path / 'stored'}"]) == 0
    for name in ("city.inter", "city.item", "city.net"):
        assert (tmp_path / "stored/city" / name).read_text() == (tmp_path / "direct/city" / name).read_text()


def test_a_cut_of_a_store_is_the_cut_of_its_sources(city, tmp_path):
    cut = {"bbox": (48.141, 11, 49, 12), "since": "2023-07-03", "data_path": tmp_path}
    recbole_poi.convert(stores.checkins(), "direct", pois=stores.places(), **cut)
    assert 0 < recbole_poi.convert(store=city, name="stored", **cut).rows_kept < 200
    assert (tmp_path / "stored/stored.inter").read_text() == (tmp_path / "direct/direct.inter").read_text()


def test_a_catalogue_can_come_first_and_check_ins_without_coordinates_later(store):
    summary = recbole_poi.import_checkins(store=store, pois=stores.places(), visibility="public")
    assert (summary.unvisited_pois, summary.hidden_pois) == (20, 0)
    summary = recbole_poi.import_checkins(
        pd.DataFrame({"user": ["a"], "poi": "p01", "time": "2023-07-01 12:00"}), store=store
    )
    assert summary.hidden_pois == 0
    assert rows_of(content(store).checkins(["a"]), "time", "utc_offset") == [(START, 120)]


def test_an_import_neither_opens_a_closed_place_nor_shows_a_private_one(city):
    with closing(Database(city)) as database, write_to(database) as write:
        add_places(write, [{"poi": "p01", "closed": True}, {"poi": "p02", "visibility": "private"}])
    recbole_poi.import_checkins(stores.checkins(), store=city, pois=stores.places(), visibility="public")
    assert (place(city, "p01")["closed"], place(city, "p02")["visibility"]) == ("true", "private")
    assert place(city, "p03")["visibility"] == "public"


def test_a_later_import_may_befriend_users_of_an_earlier_one(city):
    rows = pd.DataFrame({"user": ["new"], "poi": "p01", "time": START})
    recbole_poi.import_checkins(rows, store=city, friends=pd.DataFrame({"user": ["new"], "friend": stores.USERS[9]}))
    assert len(content(city).friendships) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": time.time() + 10**6}, "in the future: 1"),
        ({"user": "x" * 257}, "longer than 256"),
        ({"user": "a\0"}, "NUL"),
        ({"category": "x" * 1001}, "category 'xxx.* longer than 1,000"),
    ],
)
def test_an_import_is_taken_whole_or_not_at_all(store, change, message):
    rows, pois = stores.checkins().astype({"time": float}), stores.places()
    (pois if "category" in change else rows).loc[5, list(change)] = list(change.values())
    with pytest.raises(UserError, match=message):
        recbole_poi.import_checkins(rows, store=store, pois=pois)
    if "://" in store:
        assert content(store).write == 0
    else:
        assert not list(Path(store).parent.iterdir())


def test_a_refused_import_leaves_an_empty_store_that_was_there_before(tmp_path):
    Database(store := tmp_path / "new.db", create=True).close()
    with pytest.raises(UserError, match="no column"):
        recbole_poi.import_checkins(stores.checkins(), store=store)
    assert content(store).write == 0


def test_simulated_data_stays_marked(store, tmp_path):
    recbole_poi.run("Visitors", "demo", demo_users=12, data_path=tmp_path, output=tmp_path / "run", report=False)
    recbole_poi.import_checkins(tmp_path / "demo", store=store)
    recbole_poi.import_checkins(stores.checkins(), store=store, pois=stores.places())
    recbole_poi.convert(store=store, name="back", data_path=tmp_path)
    assert '"simulated": true' in (tmp_path / "back/back.json").read_text()


@pytest.mark.parametrize("spelt", [["TRUE", "FALSE", ""], ["1", "0", "NULL"], ["yes", "no", ""], ["t", "f", "\\N"]])
def test_closed_is_read_as_databases_and_spreadsheets_write_it(tmp_path, spelt):
    places = stores.places()[:3].assign(is_closed=spelt, opening_hours=["24/7", "ring the bell", ""])
    summary = recbole_poi.import_checkins(store=tmp_path / "a.db", pois=places)
    assert "'ring the bell'" in str(summary)
    assert stores.places_in(tmp_path / "a.db")[["closed", "opening_hours"]][1:].to_numpy().tolist() == [
        ["true", "24/7"],
        ["", ""],
        ["", ""],
    ]
    with pytest.raises(UserError, match="closed 'on Mondays' is not true, false or empty"):
        recbole_poi.import_checkins(store=tmp_path / "a.db", pois=places.assign(is_closed="on Mondays"))


def test_a_check_in_at_an_unknown_place_waits_for_it_and_for_its_time_zone(store):
    sent = [Checkin("a", "cafe", "2023-07-01T12:00")]
    with closing(Database(store, create=True)) as database:
        for step in (sent, sent, [{"poi": "cafe", "latitude": CENTRE[0], "longitude": CENTRE[1]}], sent):
            with write_to(database) as write:
                add_checkins(write, step) if step is sent else add_places(write, step)
    assert rows_of(content(store).checkins(["a"]), "time", "utc_offset") == [(START, 120)]


def test_the_migrations_make_the_schema(store):
    with closing(Database(store, create=True)) as database, database.connection() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_store_of_schema_1_opens_whole(store):
    stores.fill_as_schema(1, store)
    stores.add_places(store, {"poi": "later", "latitude": None, "longitude": None})
    assert stores.add_checkins(store, ("ann", "cafe", START), ("di", "cafe", START))["added"] == 1
    with closing(Database(store)) as database, database.connection() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    mirror = content(store)
    assert mirror.user_ids == {1: "ann", 2: "bo", 4: "di"}  # 3 was forgotten
    assert rows_of(mirror.checkins(["ann", "bo"]), "time", "poi", "utc_offset") == [
        (START, 1, 120),
        (START + 60, 2, 0),
        (START + 3600, 1, 120),
    ]
    assert place(store, "cafe").to_dict() == {
        "latitude": CENTRE[0],
        "longitude": CENTRE[1],
        "closed": "true",
        "zone": "Europe/Berlin",
        "name": "Café Süd",
        "category": "Café",
        "visibility": "public",
        "opening_hours": "24/7",
        "tags": "",
    }
    assert [[mirror.user_ids[number] for number in pair] for pair in mirror.friendships] == [["ann", "bo"]]


def assert_whole_as_of_schema_2(store):
    with closing(Database(store)) as database:
        with database.connection() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
            assert compare_metadata(context, schema.metadata) == []
        app = Operations(database)
        app.add_places({"poi": "later", "latitude": None, "longitude": None, "added": None})
        assert app.add_checkins({"user": "cy", "poi": "cafe", "time": START})["dropped"] == 1
        ann = app.export("ann")
        assert [(each["poi"], each["rating"]) for each in ann["other_ratings"]] == [("cafe", 1), ("bar", -999)]
        assert (app.add_checkins(ann["checkins"])["repeated"], ann["friends"]) == (2, ["bo"])
    mirror = content(store)
    assert rows_of(mirror.checkins(["ann", "bo"]), "time", "poi", "rating") == [
        (START, 2, 1),
        (START + 3600, 1, -999),
        (START + 60, 2, 4.5),
        (START + 120, 4, 2),
    ]
    assert not mirror.has_feedback(["ann", "bo"])  # such ratings may be the venues' stars
    assert mirror.places.name.tolist() == ["", "Bar Nord", "Café Süd", "", ""]
    assert np.isnan(mirror.places.added).all()


def test_a_store_of_schema_2_opens_whole(store):
    stores.fill_as_schema(2, store)
    assert_whole_as_of_schema_2(store)


def test_a_backup_of_schema_2_is_restored_whole(city_file, tmp_path):
    stores.fill_as_schema(2, copy := str(tmp_path / "old.db"))
    before = Path(copy).read_bytes()
    recbole_poi.restore(copy, city_file)
    assert_whole_as_of_schema_2(city_file)
    assert Path(copy).read_bytes() == before


def test_a_server_of_schema_2_cannot_write_once_its_store_is_migrated(store):
    stores.fill_as_schema(2, store)
    as_it_writes = "(number, stamp, simulated, last_user, last_checkin) VALUES (4, 1, false, 3, 5)"
    with closing(Database(store)) as database, pytest.raises(UserError), database.transaction(write=True) as connection:
        connection.exec_driver_sql(f"INSERT INTO recbole_poi_writes {as_it_writes}")


@pytest.mark.parametrize(
    ("category", "visibility"), [("Residential Building > Apartment or Condo", ""), ("Apartment or Condo", "public")]
)
def test_a_home_that_schema_1_published_unawares_is_hidden_again(tmp_path, category, visibility):
    stores.fill_as_schema(1, store := str(tmp_path / "old.db"))
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.execute("UPDATE recbole_poi_places SET category = ?", [category])
    assert place(store, "cafe")["visibility"] == visibility


def test_a_store_of_a_later_release_is_refused(city):
    with closing(Database(city)) as database, database.transaction(write=True) as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '99'")
    with pytest.raises(UserError, match=r"schema version 99.*Upgrade"):
        Database(city, create=True)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (tmp_path / "notes.db").write_text("user,poi\n" * 100)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    for name, message in (("notes.db", "not a database"), ("shop.db", "another program's"), (".", "is a folder")):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(UserError, match=message):
            Database(tmp_path / name, create=True)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        ["recommend"],
        ["serve", "--port=0"],
        ["backup", "--output=b.db"],
        ["forget", "--user=a"],
        ["convert", "--name=x"],
    ],
)
def test_a_mistyped_store_is_not_made(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    assert main([*command, "--store=cty.db"]) == 2
    assert "no store at cty.db" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "address",
    [
        "host=db dbname=poi user=app password=hunter2",
        "password = hunter2 host=db",
        "Server=db;User Id=app;Password=hunter2",
        "postgresql:/app:hunter2@db/poi",
        "postgres:app:hunter2@db/poi",
        "jdbc:postgresql://db/poi?password=hunter2",
        "app:hunter2@db:5432/poi",
    ],
)
def test_a_mistyped_address_makes_no_file_and_shows_no_password(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="Write postgresql://") as raised:
        recbole_poi.import_checkins(store=address, pois=stores.places())
    assert "hunter2" not in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["postgres.db", "me@work.db", "year=2024/city.db", "12:30.db"])
def test_an_odd_name_is_still_a_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    recbole_poi.import_checkins(store=name, pois=stores.places())
    assert Path(name).is_file()


@pytest.mark.parametrize("before", [(None, None), (35.7, 139.7)])
def test_a_time_without_a_zone_counts_once_though_its_place_has_another_zone_since(store, before):
    noon, one = ("a", "cafe", "2023-07-01T12:00"), ("a", "cafe", "2023-07-01T13:00")
    stores.add_places(store, {"poi": "cafe", "latitude": before[0], "longitude": before[1]})
    stores.add_checkins(store, noon)
    stores.add_places(store, {"poi": "cafe", "latitude": CENTRE[0], "longitude": CENTRE[1]})
    assert stores.add_checkins(store, noon, one) == {
        "added": 1,
        "corrected": 0,
        "repeated": 1,
        "dropped": 0,
        "unknown_pois": [],
    }
    rows = pd.DataFrame([noon, one], columns=["user", "poi", "time"])
    assert "0 new check-ins" in str(recbole_poi.import_checkins(rows, store=store))
    assert content(store).checkins(["a"]).lengths.tolist() == [2]


def test_both_check_ins_of_the_hour_that_autumn_repeats_count(city):
    added = [stores.add_checkins(city, ("a", "p01", f"2023-10-29T02:30+0{hours}:00"))["added"] for hours in (2, 1)]
    assert added == [1, 1]


def test_only_its_owner_can_read_the_file_and_its_journal(city_file):
    with closing(Database(city_file)) as database, write_to(database) as write:
        add_checkins(write, [Checkin("a", "p01", str(START))])
        assert [stat.S_IMODE(path.stat().st_mode) for path in Path(city_file).parent.iterdir()] == [0o600] * 3


@stores.NEEDS_POSTGRES
def test_no_message_shows_the_password():
    with pytest.raises(UserError, match="password authentication failed") as raised:
        Database("postgresql://tuner:hunter2@" + stores.POSTGRES.partition("@")[2])
    assert "hunter2" not in str(raised.value)
