"""`backup` and `restore`, and a SQLite file that is replaced by hand."""

import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from recbole_poi.core.errors import StoreUnavailable
from recbole_poi.store import backups, journal
from recbole_poi.store.adding_checkins import Checkin, add_checkins
from recbole_poi.store.database import Database
from recbole_poi.store.forgetting import forget
from recbole_poi.store.writing import write_to
from tests.servers import eventually
from tests.store import stores
from tests.store.stores import CENTRE, SOON, START, USERS, content, place

pytestmark = pytest.mark.xdist_group("HabitRank")

SPOT = {"latitude": CENTRE[0], "longitude": CENTRE[1]}


def add_users(database, name, count=300):
    with write_to(database) as write:
        add_checkins(write, [Checkin(f"{name}{number}", "p01", str(START)) for number in range(count)])


def forget_in(store, user):
    with closing(Database(store)) as database:
        forget(database, user)


def run_sql(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def by_sqlites_backup(file, copy):
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


COPIERS = {
    "backup": backups.backup,
    ".backup": by_sqlites_backup,
    "VACUUM INTO": lambda file, copy: run_sql(file, f"VACUUM INTO '{copy}'"),
}


def as_after_a_kill(file, folder):
    """The store's files as they are now. Another process copies them, or this one would lose its locks."""
    folder.mkdir()
    subprocess.run(["cp", file, *journal.beside(Path(file)), folder], check=True)
    return folder / Path(file).name


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("writes_before", [0, 1, 2])
def test_after_a_kill_the_journal_is_applied_to_its_own_file_alone(city_file, tmp_path, copier, writes_before):
    with closing(Database(city_file)) as database:
        for number in range(3):
            if number == writes_before:
                COPIERS[copier](city_file, tmp_path / "copy.db")
            add_users(database, f"new{number}-")
        own, replaced = (as_after_a_kill(city_file, tmp_path / name) for name in ("own", "replaced"))
    assert len(content(own).histories) == 12 + 900

    shutil.copyfile(tmp_path / "copy.db", replaced)
    before = {path: path.read_bytes() for path in replaced.parent.iterdir()}
    with pytest.raises(UserError, match=r"city\.db-wal belongs to the file that had this name before"):
        Database(replaced, create=True)
    assert {path: path.read_bytes() for path in replaced.parent.iterdir()} == before
    for path in journal.beside(replaced):
        path.unlink()
    assert len(content(replaced).histories) == 12 + 300 * writes_before


def test_a_journal_without_its_file_is_kept(city_file, tmp_path):
    with closing(Database(city_file)) as database:
        add_users(database, "new")
        killed = as_after_a_kill(city_file, tmp_path / "killed")
    killed.rename(tmp_path / "moved.db")
    with pytest.raises(UserError, match="put that file back"):
        Database(killed, create=True)
    (tmp_path / "moved.db").rename(killed)
    assert len(content(killed).histories) == 312


@pytest.mark.parametrize("statement", ["VACUUM", "ANALYZE", "PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(RESTART)"])
@pytest.mark.parametrize("writes_before", [0, 1])
def test_upkeep_by_hand_makes_no_journal_foreign(city_file, tmp_path, statement, writes_before):
    with closing(Database(city_file)) as database:
        add_users(database, "before", writes_before)
        if not writes_before:
            run_sql(city_file, "PRAGMA wal_checkpoint(TRUNCATE)")
        run_sql(city_file, statement)
        add_users(database, "after", 1)
        assert len(content(as_after_a_kill(city_file, tmp_path / "killed")).histories) == 13 + writes_before


def test_the_journal_that_a_killed_server_of_schema_1_left_is_applied(tmp_path):
    stores.fill_as_schema(1, file := str(tmp_path / "old.db"))
    with closing(sqlite3.connect(file, isolation_level=None)) as old:
        old.execute("PRAGMA journal_mode=WAL")
        old.execute("UPDATE recbole_poi_users SET id = id || hex(zeroblob(9000))")
        killed = as_after_a_kill(file, tmp_path / "killed")
    assert [len(user) for user in content(killed).user_ids.values()] == [18003, 18002]


@pytest.mark.parametrize("command", ["mv", "cp"])
def test_a_file_that_is_put_in_place_under_a_server_is_refused_unharmed(city_file, tmp_path, command):
    copy = backups.backup(city_file, tmp_path / "copy.db")
    sound = copy.read_bytes()
    with recbole_poi.load(store=city_file) as live:
        add_users(live.live.database, "new")
        subprocess.run([command, copy, city_file], check=True)
        eventually(lambda: live.live.trouble)
        with pytest.raises(StoreUnavailable):
            live.add_checkins({"user": "a", "poi": "p01", "time": START})
        assert len(live.recommend(USERS[0])) == 10
        other = [sys.executable, "-m", "recbole_poi", "forget", f"--store={city_file}", "--user=a"]
        assert "belongs to the file" in subprocess.run(other, capture_output=True, text=True).stderr
    assert Path(city_file).read_bytes() == sound


def test_a_write_that_outlasts_its_file_is_not_acknowledged(city_file, tmp_path):
    copy = backups.backup(city_file, tmp_path / "copy.db")
    with closing(Database(city_file)) as database, pytest.raises(StoreUnavailable), write_to(database) as write:
        add_checkins(write, [Checkin("a", "p01", str(START))])
        copy.rename(city_file)
    assert sorted(content(city_file).histories) == USERS


def test_a_restore_under_a_server_keeps_todays_erasures_and_private_places(city_file, tmp_path, capsys):
    copy, flat = tmp_path / "copy.db", {"poi": "anns-flat", "category": "House"} | SPOT
    copy.touch(0o644)
    with recbole_poi.load(store=city_file) as live:
        live.add_places(flat)
        live.add_checkins([{"user": user, "poi": "anns-flat", "time": START} for user in ["ann-1234"]])
        live.forget(USERS[5])
        live.add_checkins({"user": USERS[5], "poi": "p01", "time": SOON})  # a new history, which the backup has
        assert main(["backup", f"--store={city_file}", f"--output={copy}"]) == 0
        assert stat.S_IMODE(copy.stat().st_mode) == 0o600
        sound = copy.read_bytes()

        live.forget("ann-1234")
        live.add_checkins({"user": "since", "poi": "p01", "time": START})
        live.add_places([{"poi": "p01", "visibility": "private"}, {"poi": "p02", "category": "House", "name": "New"}])
        live.add_places(flat | {"poi": "later", "category": "Bar", "visibility": "private"})
        assert main(["restore", str(copy), f"--store={city_file}"]) == 0
        assert "stay forgotten: 1. Places that stay private: 3." in capsys.readouterr().out
        eventually(lambda: live.users == USERS)
        assert not {"p01", "p02"} & set(live.recommend("stranger", k=99)["poi"])
        assert live.add_checkins({"user": "ann-1234", "poi": "p03", "time": START})["dropped"] == 1
        live.add_places({"poi": "later"} | SPOT)
    assert (place(city_file, "p02")["name"], place(city_file, "later")["visibility"]) == ("Place 2", "private")
    assert content(city_file).checkins([USERS[5]]).time.tolist() == [SOON]
    assert not any(text in Path(city_file).read_bytes() for text in (b"ann-1234", b"anns-flat"))
    assert copy.read_bytes() == sound
    assert sorted(path.name for path in tmp_path.iterdir()) == ["city.db", "copy.db"]


def test_an_erasure_made_under_schema_1_outlasts_a_backup_from_before_it(tmp_path):
    for name in ("old.db", "city.db"):
        stores.fill_as_schema(1, str(tmp_path / name))
    run_sql(tmp_path / "old.db", "DELETE FROM recbole_poi_writes WHERE number = 2")
    run_sql(tmp_path / "old.db", "INSERT INTO recbole_poi_users VALUES (3, 'cy')")
    assert backups.restore(tmp_path / "old.db", tmp_path / "city.db") == {
        "forgotten": 1,
        "hidden": 0,
        "deleted": 0,
        "merged": 0,
    }
    assert sorted(content(tmp_path / "city.db").user_ids.values()) == ["ann", "bo"]


def test_the_erasures_of_two_stores_both_hold_after_a_restore(city_file, tmp_path):
    other = shutil.copyfile(city_file, tmp_path / "other.db")
    forget_in(city_file, USERS[0]), forget_in(other, USERS[1])
    backups.restore(other, city_file)
    assert recbole_poi.import_checkins(stores.checkins(), store=city_file).dropped == 48


def test_an_erasure_during_a_restore_stops_it(city_file, tmp_path, monkeypatch):
    copy, copy_into = backups.backup(city_file, tmp_path / "copy.db"), backups._copy_into
    monkeypatch.setattr(backups, "_copy_into", lambda *given: (forget_in(city_file, USERS[0]), copy_into(*given)))
    with pytest.raises(UserError, match="nothing was restored"):
        backups.restore(copy, city_file)
    assert sorted(content(city_file).histories) == USERS[1:]


@pytest.mark.parametrize("left", [None, b"", b"garbage" * 999])
def test_a_restore_warns_if_it_cannot_read_todays_erasures(city_file, tmp_path, caplog, left):
    copy, file = backups.backup(city_file, tmp_path / "copy.db"), Path(city_file)
    file.unlink() if left is None else file.write_bytes(left)
    assert backups.restore(copy, file) is None
    assert "erasures and private marks" in caplog.text
    assert (sorted(content(file).histories), stat.S_IMODE(file.stat().st_mode)) == (USERS, 0o600)
    assert [path.read_bytes() for path in tmp_path.glob("*unreadable*")] == [left] * (left is not None)


def test_what_is_no_backup_or_no_store_changes_nothing(city_file, tmp_path):
    copy, cut, shop = backups.backup(city_file, tmp_path / "copy.db"), tmp_path / "cut.db", tmp_path / "shop.db"
    cut.write_bytes(copy.read_bytes()[:-9000])
    run_sql(shop, "CREATE TABLE orders (id)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for call, first, second, message in (
        (backups.restore, cut, city_file, "no sound backup"),
        (backups.restore, shop, city_file, "no sound backup"),
        (backups.restore, tmp_path / "missing.db", city_file, "Name the backup's file"),
        (backups.restore, copy, shop, "no store"),
        (backups.restore, copy, "postgresql://app@db/poi", "pg_restore"),
        (backups.backup, city_file, city_file, "Name another file"),
    ):
        with pytest.raises(UserError, match=message):
            call(first, second)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
