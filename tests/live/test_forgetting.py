import json
import random
import shutil
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import recbole_poi
from recbole_poi.cli import main
from recbole_poi.store.database import Database
from recbole_poi.store.writing import Checkin, forget, write_to
from tests.live import stores
from tests.live.stores import START, USERS, all_lists
from tests.servers import eventually

pytestmark = pytest.mark.xdist_group("HabitRank")

GONE = USERS[2]


def test_the_lists_are_those_of_a_store_that_never_knew_the_person(city, live, tmp_path):
    rows = stores.checkins().query("user != @GONE")
    recbole_poi.import_checkins(rows, store=tmp_path / "without.db", pois=stores.places(), friends=stores.friends())
    with recbole_poi.load(store=city) as other, recbole_poi.load(store=tmp_path / "without.db") as without:
        live.add_checkins({"user": GONE, "poi": "not known yet", "time": START})
        assert live.forget(GONE) == {"forgotten": True, "checkins": 25, "needs_refit": False}
        pd.testing.assert_frame_equal(all_lists(live), all_lists(without), check_exact=True)
        eventually(lambda: GONE not in other.index.user_numbers)  # long before a refresh is due
        pd.testing.assert_frame_equal(all_lists(other), all_lists(without), check_exact=True)
    assert live.forget(GONE)["forgotten"] is False


def test_later_check_ins_under_the_id_start_a_new_history(city, live):
    with closing(Database(city)) as database, live.live._following:  # so that it reads both writes at once
        forget(database, USERS[-1])
        with write_to(database) as write:
            write.add_checkins([Checkin(USERS[-1], "p01", str(START))])
    live.refresh()
    assert live.recommend(USERS[-1], k=99).query("visited")["poi"].tolist() == ["p01"]


def test_no_byte_of_an_id_stays_in_the_file_or_its_journal(tmp_path):
    """Many ids in random order, so that rows move between pages, while another connection keeps the journal open."""
    rng = random.Random(0)
    ids = [f"{rng.getrandbits(64):x}-{'x' * rng.randrange(60)}@example.org" for _ in range(3000)]
    with closing(Database(tmp_path / "city.db", create=True)) as database, database.connection():
        for start in range(0, len(ids), 100):
            with write_to(database) as write:
                write.add_checkins([Checkin(user, "p", str(START)) for user in ids[start : start + 100]])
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
    assert len(after.index.corpus.complete) == 11 * 24
    assert after.recommend(user).attrs["unknown_users"] == [user]
    pd.testing.assert_frame_equal(after.recommend(), before, atol=1e-5)


def test_a_run_is_still_reported_after_one_of_its_folders_forgot_an_example(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    user = json.loads((run / "MTPR-2020/examples.json").read_text())["next"][0]["user"]
    assert main(["forget", str(run / "MTPR-2020"), f"--user={user}"]) == 0
    assert main(["report", str(run), "--examples=True"]) == 0


def test_a_folder_of_format_1_forgets_too(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "format-1/MTPR", tmp_path / "old")
    assert main(["forget", str(folder), "--user=007"]) == 0
    assert {"007", "NA"} & set(recbole_poi.load(folder).users) == {"NA"}


def test_the_command_erases_from_a_store_that_is_being_served(city, live, capsys):
    assert main(["forget", f"--store={city}", f"--user={GONE}"]) == 0
    assert json.loads(capsys.readouterr().out) == {"forgotten": True, "checkins": 24}
    eventually(lambda: GONE not in {*live.users, *live.index.user_numbers})
