import csv
import subprocess
import sys
from pathlib import Path

import pytest

from recbole_poi.cli import main
from recbole_poi.core.errors import UserError
from recbole_poi.core.text import spreadsheet_safe
from recbole_poi.sources import atomic
from tests.sources.samples import HEADER, NEW_YORK, NOON, TOKYO, atomic_bytes, good_rows, rows, table

BAD_ROWS = {
    "no user id": f",p,{NOON},{NEW_YORK}",
    "no POI id": f"u,,{NOON},{NEW_YORK}",
    "no time": f"u,p,,{NEW_YORK}",
    "unreadable time": f"=1+1,p,soon,{NEW_YORK}",
    "coordinates unreadable": f"u,p,{NOON},north,inf",
    "coordinates out of range": f"u,p,{NOON},91,-74.0",
    "coordinates 0,0": f"u,p,{NOON},0,0.0",
    "wrong number of cells": f"u,p,{NOON},40,72,-74,0",
}
TWO_CITIES = HEADER + "".join(
    f"u,{poi},2012-04-0{day} 23:30,{place}\n" for poi, place in (("ny", NEW_YORK), ("t", TOKYO)) for day in (1, 2, 3)
)


def test_each_unusable_row_is_counted_and_listed_with_its_line(converted):
    before = "A title\n" + HEADER + f'"two\nlines",p,{NOON},{NEW_YORK}\n\n'
    summary = converted(before + "\n".join(BAD_ROWS.values()) + "\n" + good_rows(199))
    assert (summary.rows_read, summary.rows_kept, summary.rejected) == (208, 200, dict.fromkeys(BAD_ROWS, 1))
    with summary.rejected_file.open(newline="") as stream:
        listed = list(csv.DictReader(stream))
    assert [(int(row["line"]), row["cause"]) for row in listed] == list(enumerate(BAD_ROWS, start=6))
    assert (listed[3]["user"], listed[3]["longitude"]) == ("'=1+1", "-74.0")


@pytest.mark.parametrize("cell", ["=A1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =A1"])
def test_what_a_spreadsheet_would_run_stays_text(cell):
    assert spreadsheet_safe(cell) == f"'{cell}"


def test_too_many_bad_rows_stop_the_conversion_and_leave_the_last_one(converted):
    first = converted(HEADER + good_rows(5))
    before, text = atomic_bytes(first), HEADER + good_rows(18) + f"u,p,{NOON},139.69,35.68\n"
    with pytest.raises(UserError, match=r"(?s)1 of 19 rows.*line 20.*latitude and longitude swapped"):
        converted(text)
    listing = first.folder.with_name("mine.rejected.csv")
    assert atomic_bytes(first) == before and listing.exists()
    assert converted(text, max_rejected=0.1).rows_kept == 18 and not listing.exists()
    assert converted(text + good_rows(1)).rows_rejected == 1


def test_swapped_coordinates_that_stay_in_range_stop_it_until_the_columns_are_named(converted):
    text = table(NOON, place="-74.0,40.72")
    with pytest.raises(UserError, match="Say which is which"):
        converted(text)
    assert converted(text, columns="latitude:lon,longitude:lat").notes == []
    assert "swapped" in converted(text, columns="latitude:lat,longitude:lon").notes[0]
    assert converted(table(NOON)).notes == []


def test_a_poi_gets_its_commonest_coordinates_and_category(converted):
    seen = ["1,5,", "2,6,Bar", "1,7,", "2,6,Pub", "1,8,Pub", "3,9,"]
    summary = converted("user,poi,time,lat,lon,category\n" + "".join(f"u,p,{NOON},{cells}\n" for cells in seen))
    assert rows(summary, "item") == [("p", 2, 6, "Pub")]


@pytest.mark.parametrize(
    ("cut", "kept"),
    [
        ({"bbox": "40,-75,41,-73"}, 3),
        ({"bbox": (30, 130, 45, -170)}, 3),
        ({"since": "2012-04-02"}, 4),
        ({"until": "2012-04-02"}, 4),
        ({"until": "2012-04-02T23:30Z"}, 3),
        ({"bbox": "35,139,36,140", "since": "2012-04-02", "until": "2012-04-02"}, 1),
    ],
)
def test_a_cut_keeps_a_city_or_a_period(converted, cut, kept):
    summary = converted(TWO_CITIES, **cut)
    assert (summary.rows_kept, summary.rows_cut, summary.rows_rejected) == (kept, 6 - kept, 0)
    assert {row[0] for row in rows(summary, "item")} == {row[1] for row in rows(summary)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bbox": "-75,40,-73,41"}, "No check-in is inside.*The data spans latitude 35.68 to 40.72"),
        ({"bbox": "1,2,3"}, "SOUTH,WEST,NORTH,EAST"),
        ({"since": "2013-01-01"}, "from 2012-04-01 to 2012-04-03"),
        ({"since": "01/02/2012"}, "write a date as"),
        ({"max_rejected": 5}, "from 0 to 1"),
        ({"name": "../up"}, "can't name a folder"),
        ({"format": "snaps"}, "Did you mean snap"),
        ({"encoding": "klingon"}, "not a text encoding"),
    ],
)
def test_a_bad_option_is_explained(converted, options, message):
    with pytest.raises(UserError, match=message):
        converted(TWO_CITIES, **options)


def test_a_period_cannot_be_cut_from_days_that_are_labels(converted):
    with pytest.raises(UserError, match="days are only labels"):
        converted("USER_1\tLOC_1\t1.3,103.8\t10:00\t5\n", since="2012-01-01")


def test_converting_again_leaves_nothing_of_the_old_dataset(converted):
    assert converted(HEADER + good_rows(30) + BAD_ROWS["no time"]).rejected_file.exists()
    folder = converted(HEADER + good_rows(3)).folder
    assert sorted(path.name for path in folder.parent.rglob("*")) == ["mine", "mine.inter", "mine.item", "mine.json"]


def test_an_interrupted_conversion_changes_nothing(converted, monkeypatch):
    first = converted(HEADER + good_rows(3))
    before = atomic_bytes(first)

    def interrupt(path):
        raise KeyboardInterrupt

    monkeypatch.setattr(atomic, "file_sha256", interrupt)
    with pytest.raises(KeyboardInterrupt):
        converted(HEADER + good_rows(9))
    assert atomic_bytes(first) == before and list(first.folder.parent.iterdir()) == [first.folder]


@pytest.mark.parametrize("touched", ["mine.item", "notes.txt", "mine.json"])
def test_work_done_by_hand_is_replaced_only_by_force(converted, touched):
    path = converted(HEADER + good_rows(3)).folder / touched
    path.write_text("{}")
    with pytest.raises(UserError, match="--force"):
        converted(HEADER + good_rows(9))
    assert path.read_text() == "{}"
    assert converted(HEADER + good_rows(9), force=True).rows_kept == 9


def test_not_even_force_replaces_the_folder_that_holds_the_input(converted):
    with pytest.raises(UserError, match="would be replaced"):
        converted(converted(HEADER + good_rows(3)).folder / "mine.inter", force=True)


def test_the_command_prints_a_summary(write, tmp_path, capsys):
    path = write(table("2012-04-03 22:00", "2012-04-05 10:00", place="-33.87,151.2"))
    flags = ["--name", "mine", f"--data_path={tmp_path}", "--bbox", "-34,151,-33,152", "--force=True"]
    assert main(["convert", str(path), *flags]) == 0
    printed = capsys.readouterr().out
    for expected in ("2 read, 2 kept, 0 rejected", "2012-04-03 to 2012-04-05", "latitude -33.87", "50.0% of check-ins"):
        assert expected in printed
    assert main(["convert", "absent.csv", *flags]) == 2
    assert capsys.readouterr().err.startswith("error: absent.csv does not exist")


def test_escape_codes_in_a_header_do_not_reach_the_terminal(converted):
    summary = converted(table(NOON).replace("user", "who\x1b[2J\x9b"), columns="user:1")
    assert r"user:who\x1b[2J\x9b," in str(summary) and "\x1b" not in str(summary)


def test_names_load_without_pandas_and_converting_without_torch():
    script = (
        "import sys, recbole_poi.sources.named, recbole_poi.cli.convert; print('pandas' in sys.modules);"
        "import recbole_poi.sources.convert; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "False"]


def test_the_manuals_python_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/data.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python\n")[1].split("```")[0], {})
    assert (tmp_path / "dataset_atomic/tiny/tiny.item").is_file()
