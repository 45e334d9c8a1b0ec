import json
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Barrier

import pandas as pd
import pytest

import recbole_poi
from recbole_poi.cli import main
from recbole_poi.store.adding_checkins import Checkin, add_checkins
from recbole_poi.store.database import Database
from recbole_poi.store.forgetting import forget
from recbole_poi.store.writing import write_to
from tests.building import LIFTED
from tests.servers import eventually
from tests.store import stores
from tests.store.fixtures import fill
from tests.store.stores import CENTRE, SOON, START, USERS, all_lists

pytestmark = pytest.mark.xdist_group("HabitRank")

GONE = USERS[2]


def test_the_lists_are_those_of_a_store_that_never_knew_the_person(city, live, tmp_path):
    rows = stores.checkins().query("user != @GONE")
    recbole_poi.import_checkins(rows, store=tmp_path / "without.db", pois=stores.places(), friends=stores.friends())
    with recbole_poi.load(store=city) as other, recbole_poi.load(store=tmp_path / "without.db") as without:
        live.add_checkins({"user": GONE, "poi": "not known yet", "time": START})
        assert live.forget(GONE) == {"forgotten": True, "checkins": 25, "needs_refit": False}
        pd.testing.assert_frame_equal(all_lists(live), all_lists(without), check_exact=True)
        eventually(lambda: GONE not in other.index.crowd.users)  # long before a refresh is due
        pd.testing.assert_frame_equal(all_lists(other), all_lists(without), check_exact=True)
    assert live.forget(GONE) == {"forgotten": True, "checkins": 0, "needs_refit": False}
    assert [live.forget("never known")["forgotten"] for _ in range(2)] == [False, False]


def test_later_check_ins_under_the_id_start_a_new_history(city, live):
    with closing(Database(city)) as database, live.live._following:  # so that it reads both writes at once
        forget(database, USERS[-1])
        with write_to(database) as write:
            add_checkins(write, [Checkin(USERS[-1], "p01", str(SOON)), Checkin(USERS[-1], "p02", str(START))])
    live.refresh()
    assert live.recommend(USERS[-1], k=99).query("visited")["poi"].tolist() == ["p01"]


def flat_of(user, **columns):
    """Their check-in at a place that nobody else has been to."""
    row = {"user": user, "poi": "flat-7b", "time": START, "latitude": 48.2, "longitude": 11.5, "name": "Annas Wohnung"}
    return pd.DataFrame([row | columns])


def forget_by_command(store, user):
    assert main(["forget", f"--store={store}", f"--user={user}"]) == 0


def test_neither_the_same_files_nor_a_late_check_in_bring_the_person_back(store):
    rows = pd.concat([stores.checkins().merge(stores.places()), flat_of(GONE)])
    recbole_poi.import_checkins(rows, store=store, friends=stores.friends())
    forget_by_command(store, GONE)
    before = stores.content(store)
    summary = recbole_poi.import_checkins(rows, store=store, friends=stores.friends())
    assert (summary.dropped, summary.rows_kept, summary.rows_cut) == (25, 11 * 24, 0)
    assert "dropped   25 rows" in str(summary)
    late = [
        (GONE, "p01", START + 1),
        (GONE, "unknown", START),
        (GONE, "unknown", time.strftime("%FT%T", time.gmtime(SOON))),
    ]
    assert stores.add_checkins(store, *late) == {
        "added": 0,
        "corrected": 0,
        "repeated": 0,
        "dropped": 3,
        "unknown_pois": [],
    }
    assert stores.content(store).write == before.write
    assert GONE not in before.user_ids.values() and "flat-7b" not in before.places.ids
    assert len(before.friendships) == 2

    later = pd.concat([rows, rows[:1].assign(user=GONE, time=SOON)])
    recbole_poi.import_checkins(later, store=store, friends=stores.friends())
    after = stores.content(store)
    assert (after.checkins([GONE]).time.tolist(), len(after.friendships)) == ([SOON], 2)


def test_a_check_in_that_was_dated_ahead_stays_away_too(city):
    stores.add_checkins(city, (GONE, "p01", SOON))
    forget_by_command(city, GONE)
    assert stores.add_checkins(city, (GONE, "p01", SOON), (GONE, "p01", SOON + 1))["dropped"] == 1


@pytest.mark.parametrize(
    ("listed", "shared", "is_erased"),
    [
        (None, False, True),
        ({"category": "Home (private)"}, False, True),
        ({"category": "Bar", "visibility": "private"}, False, True),
        ({"category": "Bar"}, False, False),
        ({"category": "Home (private)"}, True, False),
        (None, True, False),
    ],
)
def test_a_place_goes_with_its_only_visitor_if_it_is_private_or_came_from_them(city_file, listed, shared, is_erased):
    rows = pd.concat([flat_of(user) for user in [GONE, *["guest"] * shared]])
    pois = listed and flat_of(GONE, **listed).drop(columns=["user", "time"])
    recbole_poi.import_checkins(rows, store=city_file, pois=pois)
    with recbole_poi.load(store=city_file, **LIFTED) as live:
        live.forget(GONE)
        assert ("flat-7b" in live.index.places.ids) != is_erased
        assert live.index.places.ids.in_use.sum() == 21 - is_erased
        stored = b"".join(path.read_bytes() for path in Path(city_file).parent.iterdir())
    assert [text in stored for text in (b"flat-7b", b"Annas")] == [not is_erased] * 2
    exported = recbole_poi.convert(store=city_file, name="city", data_path=Path(city_file).parent)
    assert exported.pois + exported.unvisited_pois == 21 - is_erased


def test_lists_are_those_of_a_store_that_never_had_the_erased_place(city, live, tmp_path):
    recbole_poi.import_checkins(flat_of("ann"), store=city)
    live.refresh()
    live.forget("ann")
    new = {"poi": "new", "latitude": CENTRE[0], "longitude": CENTRE[1], "visibility": "public"}
    with recbole_poi.load(store=fill(tmp_path / "without.db")) as without:
        for each in (live, without):
            each.add_places(new)
        pd.testing.assert_frame_equal(all_lists(live), all_lists(without), check_exact=True)


def test_an_old_catalogue_does_not_bring_an_erased_private_place_back_or_publish_it(store):
    catalogue = flat_of("", category="Bar").drop(columns=["user", "time"])
    recbole_poi.import_checkins(flat_of("ann"), store=store, pois=catalogue)
    stores.add_places(store, {"poi": "flat-7b", "visibility": "private"})
    forget_by_command(store, "ann")
    assert recbole_poi.import_checkins(store=store, pois=catalogue, visibility="public").held_back == 1
    assert not stores.content(store).places.ids.in_use.any()
    recbole_poi.import_checkins(flat_of("bo"), store=store, pois=catalogue, visibility="public")
    assert stores.place(store, "flat-7b")["visibility"] == "private"


def test_their_rejected_rows_go_and_are_not_listed_again(store, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    text = stores.checkins().merge(stores.places()).to_csv(index=False)
    Path("in.csv").write_text(f"{text}=ann,p01,never,1,1,,\nx,=ann,p01,{START},1,1,a,b\nbo,p01,never,1,1,,\n")
    listing = recbole_poi.import_checkins("in.csv", store=store).rejected_file.resolve()
    assert listing.read_text().count("=ann") == 2
    monkeypatch.chdir("elsewhere")
    forget_by_command(store, "=ann")
    assert pd.read_csv(listing)["user"].tolist() == ["bo"]
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(text + "=ann,p01,never,1,1,,\n" * 100 + "bo,p01,never,1,1,,\n")
    summary = recbole_poi.import_checkins("in.csv", store=store)
    assert (summary.dropped, summary.rows_rejected, "=ann" in listing.read_text()) == (100, 1, False)


def test_twenty_forgets_at_once_all_succeed(city):
    people = [f"person-{number}" for number in range(20)]
    stores.add_checkins(city, *((person, "p01", START) for person in people))
    together = Barrier(len(people))

    def erase(person):
        with closing(Database(city)) as database:
            together.wait()
            return forget(database, person)

    with ThreadPoolExecutor(len(people)) as pool:
        assert list(pool.map(erase, people)) == [{"forgotten": True, "checkins": 1}] * len(people)


def test_no_byte_of_an_id_stays_in_the_file_or_its_journal(tmp_path):
    """Many ids in random order, so that rows move between pages, while another connection keeps the journal open."""
    rng = random.Random(0)
    ids = [f"{rng.getrandbits(64):x}-{'x' * rng.randrange(60)}@example.org" for _ in range(3000)]
    with closing(Database(tmp_path / "city.db", create=True)) as database, database.connection():
        for start in range(0, len(ids), 100):
            with write_to(database) as write:
                add_checkins(write, [Checkin(user, "p", str(START)) for user in ids[start : start + 100]])
        for user in ids[:1500:25]:
            forget(database, user)
            stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
            assert user[:12].encode() not in stored
        assert ids[1].encode() in stored


@pytest.mark.parametrize(
    ("model", "needs_refit"),
    [("HabitRank", True), ("MTPR", True), ("HabitRank-Pretrained", False), ("OwnVisits", False)],
)
def test_the_answer_says_whether_the_model_was_trained_on_them(
    trained, city_file, tmp_path, capsys, model, needs_refit
):
    folder = shutil.copytree(trained / f"{model}-2020", tmp_path / "model")
    with recbole_poi.load(folder, store=city_file) as live:
        live.add_checkins({"user": "since", "poi": "p01", "time": START})
        assert (live.forget(GONE)["needs_refit"], live.forget("since")["needs_refit"]) == (needs_refit, False)
        assert set(live.recommend(GONE)["answered_by"]) == {"Visitors"}
    assert main(["forget", str(folder), f"--user={GONE}"]) == 0
    assert json.loads(capsys.readouterr().out) == {"forgotten": True, "checkins": 24, "needs_refit": needs_refit}


def test_a_folder_keeps_nothing_of_the_person_and_all_of_the_others(trained, tmp_path):
    folder = shutil.copytree(trained / "MTPR-2020", tmp_path / "model")
    user = json.loads((folder / "examples.json").read_text())["next"][0]["user"]
    (tmp_path / "current").symlink_to(folder)
    before = recbole_poi.load(folder, min_visitors=0).recommend().query("user != @user").reset_index(drop=True)
    lists = (folder / "lists-next.tsv").read_text().splitlines()
    assert main(["forget", str(tmp_path / "current"), f"--user={user}"]) == 0
    assert (tmp_path / "current").is_symlink()
    assert not any(user.encode() in path.read_bytes() for path in folder.iterdir())
    assert user not in set(pd.read_parquet(folder / "users.parquet")["id"])
    assert (folder / "lists-next.tsv").read_text().splitlines() == [row for row in lists if not row.startswith(user)]
    after = recbole_poi.load(folder, min_visitors=0)
    assert after.index.n_checkins == 11 * 24
    assert after.recommend(user).attrs["unknown_users"] == [user]
    # Reasons count a place's visitors, of whom the person is no longer one.
    unexplained = (each.drop(columns=["reason", "reasons"]) for each in (after.recommend(), before))
    pd.testing.assert_frame_equal(*unexplained, atol=1e-5)
    visitors = stores.checkins().query("user != @user").groupby("poi")["user"].nunique()
    counted = [(row.poi, re.search(r"visited by (\d+)", row.reason)) for row in after.recommend().itertuples()]
    assert {int(found[1]) == visitors[poi] for poi, found in counted if found} == {True}


def test_a_run_is_still_reported_after_one_of_its_folders_forgot_an_example(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    user = json.loads((run / "MTPR-2020/examples.json").read_text())["next"][0]["user"]
    assert main(["forget", str(run / "MTPR-2020"), f"--user={user}"]) == 0
    assert main(["report", str(run), "--examples=True"]) == 0


def test_a_run_forgets_in_every_model_and_names_what_else_holds_people(trained, tmp_path, capsys):
    run = shutil.copytree(trained, tmp_path / "run")
    assert main(["report", str(run), "--examples=True"]) == 0
    capsys.readouterr()
    assert main(["forget", str(run), f"--user={GONE}"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "forgotten": True,
        "checkins": 24,
        "needs_refit": True,
        "models": len(list(run.glob("*/model.json"))),
        "not_erased": [str(run / "report.html")],
    }
    assert not [path for path in run.glob("*/*") if GONE.encode() in path.read_bytes()]
    assert not [path for path in run.glob("*/*.parquet") if pd.read_parquet(path).isin([GONE]).any(axis=None)]


def test_a_damaged_model_does_not_keep_the_person_in_the_others(trained, tmp_path, capsys):
    run = shutil.copytree(trained, tmp_path / "run")
    (run / "HabitRank-2020/weights.safetensors").unlink()
    assert main(["forget", str(run), f"--user={GONE}"]) == 2
    assert "HabitRank-2020 is damaged" in capsys.readouterr().err
    assert GONE not in recbole_poi.load(run / "Visitors-2020").users


def test_a_folder_of_format_1_forgets_too(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "format-1/MTPR", tmp_path / "old")
    assert main(["forget", str(folder), "--user=007"]) == 0
    assert {"007", "NA"} & set(recbole_poi.load(folder).users) == {"NA"}


def test_the_command_erases_from_a_store_that_is_being_served(city, live, capsys):
    assert main(["forget", f"--store={city}", f"--user={GONE}"]) == 0
    assert json.loads(capsys.readouterr().out) == {"forgotten": True, "checkins": 24}
    eventually(lambda: GONE not in {*live.users, *live.index.crowd.users.ids})
