"""A file that is imported again: read as before, read another way, or to replace its rows."""

import gzip

import pandas as pd
import pytest

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from tests.store import stores
from tests.store.stores import START, USERS, content, feedback_of, visits_of

HEADER = "user,poi,time\n"
NOON, TWO = "ann,p01,2023-07-01 12:00\n", "ann,p01,2023-07-01 14:00\n"  # in Munich, two hours ahead of UTC


@pytest.fixture
def file(tmp_path):
    (tmp_path / "visits.csv").write_text(HEADER + NOON + TWO)
    return tmp_path / "visits.csv"


def hours(store, user="ann"):
    """After noon."""
    return [(time - START) / 3600 for _, time in visits_of(store, user)]


def test_a_file_read_another_way_is_refused_or_replaces_its_own_rows_alone(city, app, file, capsys):
    command = ["import", f"--store={city}", "--timezone=local"]
    recbole_poi.import_checkins(file, store=city, timezone="Asia/Tokyo")
    app.add_checkins({"user": "ann", "poi": "p02", "time": START + 9 * 3600})
    follower = content(city)
    renamed = file.with_name("renamed.csv.gz")
    renamed.write_bytes(gzip.compress(file.read_bytes()))
    assert main([*command, str(renamed)]) == 2
    assert "before, with --timezone=Asia/Tokyo. With --timezone=local it would add 2" in capsys.readouterr().err
    assert hours(city) == [-7, -5, 9]
    for _ in range(2):
        assert main([*command, "--replace", str(file)]) == 0
        assert hours(follower.follow(app.database)) == [0, 2, 9]
    assert follower.checkins(USERS).lengths.tolist() == [24] * 12
    with pytest.raises(UserError, match="imported before, with --timezone=local"):
        recbole_poi.import_checkins(file, store=city, timezone="Asia/Tokyo")


def test_other_flags_are_taken_if_they_only_choose_rows_or_change_nothing(city, file):
    for flags in ({"until": "2023-07-01T13:00"}, {}, {"timezone": "Europe/Berlin", "columns": "user:1"}):
        recbole_poi.import_checkins(file, store=city, **flags)
    assert hours(city) == [0, 2]


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_file_that_has_grown_is_still_the_same(city, file, as_frame):
    def imported(text, **flags):
        file.write_text(text)
        recbole_poi.import_checkins(pd.read_csv(file) if as_frame else file, store=city, **flags)

    imported(HEADER + NOON, timezone="Asia/Tokyo")
    with pytest.raises(UserError, match="imported before"):
        imported(HEADER + NOON + TWO)
    imported(HEADER + NOON + TWO, timezone="Asia/Tokyo")
    with pytest.raises(UserError, match="have grown since"):
        imported(HEADER + NOON, replace=True)
    imported(HEADER + NOON + TWO, replace=True)
    assert hours(city) == [0, 2]


def test_replacing_needs_all_files_of_a_recorded_import(city, file):
    other = file.with_name("other.csv")
    other.write_text(HEADER + "bo,p01,2023-07-01 12:00\n")
    with pytest.raises(UserError, match="no record"):
        recbole_poi.import_checkins(file, store=city, replace=True)
    recbole_poi.import_checkins([file, other], store=city, timezone="UTC")
    with pytest.raises(UserError, match="together with others"):
        recbole_poi.import_checkins(file, store=city, replace=True)
    recbole_poi.import_checkins([other, file], store=city, replace=True)
    assert (hours(city), hours(city, "bo")) == ([0, 2], [0])


def test_replacing_keeps_what_the_app_or_an_earlier_file_sent_too(city, app, file):
    recbole_poi.import_checkins(pd.DataFrame({"user": ["ann"], "poi": "p01", "time": START}), store=city)
    recbole_poi.import_checkins(file, store=city)
    app.add_checkins({"user": "ann", "poi": "p01", "time": START + 7200})
    summary = recbole_poi.import_checkins(file, store=city, replace=True, timezone="Asia/Tokyo")
    assert hours(city) == [-7, -5, 0, 2]
    assert "had them from elsewhere: 1." in str(summary)


@pytest.mark.parametrize(
    ("deleted", "flags", "left"), [(2, {}, [2]), (4, {}, [0]), (2, {"until": "2023-07-01T13:00"}, [])]
)
def test_a_deleted_check_in_stays_out_at_its_corrected_time(city, app, file, deleted, flags, left):
    """Read as UTC, the first has the very time that the second should have."""
    recbole_poi.import_checkins(file, store=city, timezone="UTC")
    assert app.delete_checkins({"user": "ann", "poi": "p01", "time": START + 3600 * deleted})["deleted"] == 1
    for replace in (True, False):
        recbole_poi.import_checkins(file, store=city, replace=replace, **flags)
        assert hours(city) == left


@pytest.mark.parametrize("revision", [1, 2])
def test_an_older_stores_check_ins_can_be_replaced_once_their_file_is_known(store, file, revision):
    stores.fill_as_schema(revision, store)
    file.write_text("user,poi,time,rating\nann,cafe,2023-07-01 12:00,1\n")
    assert "0 new check-ins" in str(recbole_poi.import_checkins(file, store=store))
    assert feedback_of(store, "ann")[0] == ["cafe"]
    recbole_poi.import_checkins(file, store=store, timezone="Asia/Tokyo", replace=True)
    assert [time for poi, time in visits_of(store, "ann") if poi == "cafe"] == [START - 7 * 3600]


def test_friendships_can_come_alone_but_not_for_somebody_who_was_forgotten(city, app, tmp_path, capsys):
    app.forget(USERS[9])
    app.add_checkins({"user": USERS[9], "poi": "p01", "time": stores.SOON})
    file = tmp_path / "friends.csv"
    file.write_text("user,friend\n" + "".join(f"{USERS[7]},{other}\n" for other in (USERS[8], USERS[9], "unknown")))
    assert main(["import", f"--store={city}", f"--friends={file}"]) == 0
    assert "1 new friendships" in capsys.readouterr().out
    assert app.export(USERS[7])["friends"] == [USERS[8]]
