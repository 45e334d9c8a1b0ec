import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from recbole_poi.core.errors import UserError
from tests.sources.samples import HEADER, NEW_YORK, NOON, atomic_bytes, good_rows, rows

CELLS = [
    ["user_id", "venue_id", "time", "lat", "lon", "name"],
    ["007", "p1", "2012-04-03 18:00:09", "40.7198", "-74.0025", "Joe's Café, Inc"],
    ["7", "p2", "2012-04-13 08:10:00", "35.6895", "139.6917", "一蘭 新宿"],
]


def saved(delimiter=",", end="\n", cells=CELLS, pad=""):
    quoted = [[f'"{cell}"' if delimiter in cell else cell for cell in row] for row in cells]
    return "".join(delimiter.join(pad + cell + pad for cell in row) + end for row in quoted)


def respelt(old, new):
    return [[cell.replace(old, new) if at in (3, 4) else cell for at, cell in enumerate(row)] for row in CELLS]


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


TYPED = pd.read_csv(io.StringIO(saved()), dtype={"user_id": str}, parse_dates=["time"])
SAME_TABLE = {
    "tabs": saved("\t"),
    "bars": saved("|"),
    "semicolons and decimal commas": saved(";", cells=respelt(".", ",")),
    "quoted decimal commas": saved(cells=respelt(".", ",")),
    "typographic minus": saved(cells=respelt("-", "−")),
    "full-width digits": saved(cells=respelt("4", "４")),
    "compass points": saved().replace("-74.0025", "74.0025° W").replace("40.7198", "40.7198N"),
    "byte-order mark and CRLF": "\ufeff" + saved(end="\r\n"),
    "CR alone": saved(end="\r"),
    "no final newline": saved()[:-1],
    "spaces round cells": saved(pad=" "),
    "empty rows": "\n" + saved(end="\n\n,,,,,\n  \n"),
    "title": "Check-ins, April\nExported by user: admin\n\n" + saved(),
    "separator hint": "sep=;\n" + saved(";"),
    "trailing separators": saved(end=",,\n"),
    "unnamed last column": saved(cells=[[*CELLS[0], ""], *([*row, "note"] for row in CELLS[1:])]),
    "header repeated": saved(cells=[CELLS[0], CELLS[1], CELLS[0], CELLS[2]]),
    "other names and order": saved(cells=[["Name", "LNG", "Latitude", "Check-in Time", "placeId", "User ID"]])
    + saved(cells=[row[::-1] for row in CELLS[1:]]),
    "spaces": saved(" ").replace(" p", "   p"),
    "JSON lines": "\n".join(json.dumps(dict(zip(CELLS[0], row, strict=True))) + "\n" for row in CELLS[1:]),
    "JSON lines with inner objects": "\n".join(
        json.dumps(
            {"user": {"id": user}, "time": time, "venue": {"id": poi, "name": name, "lat": float(y), "lng": float(x)}}
        )
        for user, poi, time, y, x, name in CELLS[1:]
    ),
    "gzip": gzip.compress(saved().encode()),
    "zip with clutter": zipped(**{"a/x.csv": saved(), "__MACOSX/a/._x.csv": "?", "a/README.txt": "Hello"}),
    "parquet": TYPED.to_parquet(),
    "workbook with a title and notes": workbook(
        notes=[["About"]], data=[["April"], [], CELLS[0], *TYPED.values.tolist()]
    ),
    "DataFrame": TYPED,
    "DataFrame with an index and categories": TYPED.astype({"venue_id": "category"}).set_index("user_id"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_the_same_table_saved_another_way_gives_the_same_files(converted, form):
    clean = atomic_bytes(converted(saved()))
    assert atomic_bytes(converted(SAME_TABLE[form])) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_flag(converted, encoding):
    content = saved(cells=CELLS[:2]).encode(encoding)
    with pytest.raises(UserError, match="--encoding"):
        converted(content)
    assert rows(converted(content, encoding=encoding), "item")[0][3] == "Joe's Café, Inc"


def test_a_byte_that_does_not_decode_is_reported_with_its_line(converted):
    with pytest.raises(UserError, match="line 1002"):
        converted((HEADER + good_rows(1000)).encode() + b"caf\xe9,p,1,2,3\n")


@pytest.mark.parametrize("later", ["", f'"v",p,{NOON},{NEW_YORK}\n'])
def test_a_stray_quote_does_not_swallow_the_rows_after_it(converted, later):
    with pytest.raises(UserError, match="line 3: a quote opens"):
        converted(HEADER + good_rows(1) + f'"u,p,{NOON},{NEW_YORK}\n' + good_rows(100) + later)


def test_a_quoted_review_may_hold_anything(converted):
    review = '"Good, ""cheap"", fast,\nand 1, 2, 3, 4, 5, 6" '
    assert converted(HEADER.replace("\n", ",text\n") + f"u,p,{NOON},{NEW_YORK},{review}\n").rows_kept == 1


def test_a_workbook_with_two_tables_asks_which(converted):
    content = workbook(april=CELLS, may=CELLS[:2])
    with pytest.raises(UserError, match=r"april, may.*--sheet"):
        converted(content)
    assert converted(content, sheet="may").rows_kept == 1


def test_an_archive_of_several_files_lists_paths_that_then_work(converted, write):
    path = write(zipped(**{"a/one.csv": saved(), "a/two.csv": saved(cells=CELLS[:2])}), "both.zip")
    with pytest.raises(UserError, match=r"both\.zip/a/two\.csv"):
        converted(path)
    assert converted(path / "a/two.csv").rows_kept == 1


@pytest.mark.parametrize(
    "content",
    [
        b"x" * 200_000,
        gzip.compress(b"x" * 200_000),
        gzip.compress(b"x" * 200_000) + gzip.compress(b"x"),
        zipped(big=b"x" * 200_000),
        zipped(big=gzip.compress(b"x" * 200_000)),
        workbook(big=[CELLS[1]] * 500),
        pd.concat([TYPED] * 1000).to_parquet(),
    ],
    ids=["plain", "gzip", "gzip with a small last member", "zip", "gzip in a zip", "xlsx", "parquet"],
)
def test_input_that_unpacks_past_the_limit_is_refused(converted, content):
    with pytest.raises(UserError, match=r"limit of 0\.0001 GB"):
        converted(content, max_gigabytes=0.0001)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "no check-ins"),
        (gzip.compress((HEADER + good_rows(500)).encode())[:-30], "damaged or cut short"),
        (zipped(a=saved())[:-30], "damaged or cut short"),
        (b"PAR1 and no more", "not a readable Parquet"),
        (b"\xd0\xcf\x11\xe0 old", "Save it as xlsx"),
        (b'{"user": 1}', "is JSON"),
        (b'["user", "poi"]', "is JSON"),
        (b'{"checkins": []}', "is JSON"),
        (b'{"user": 1, "poi": 2}\n{"user": 1, "po\n', "line 2: the JSON is faulty"),
        (b'{"a":' * 50_000, "is JSON"),
        (b'# export\n{"user": 1, "poi": 2}\n', "line 1: the JSON is faulty"),
        (pd.DataFrame({"user": [0] * 500_000}).to_parquet(), "100 times its size"),
        (gzip.compress(b"junk\n" * 1_000_000), "100 times its size"),
        (zipped(a=HEADER + good_rows(200) + "\n" * 5_000_000), "100 times its size"),
        ((HEADER + good_rows(200) + "\n" * 3_000_000).encode(), "rows are empty"),
        ((HEADER + good_rows(200) + "junk\n" * 60_000).encode(), "rows have the wrong number of cells"),
        (bytes(range(128, 256)) * 4, "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_holds_no_table_says_so(converted, content, message):
    with pytest.raises(UserError, match=message):
        converted(content)


def test_a_missing_file_offers_its_neighbour(converted, write):
    with pytest.raises(UserError, match=r"does not exist\. Did you mean checkins\.csv"):
        converted(write(saved()).with_name("chekins.csv"))


def test_json_keeps_long_ids_zones_and_a_key_that_comes_late(converted):
    line = '{"user": 118234567890123456789, "poi": "%s", "time": "2012-04-03T21:00+09:00", "latlon": "35,139"%s}\n'
    summary = converted(line % ("a", "") * 150 + line % ("b", ', "visibility": "private"'))
    assert rows(summary)[0] == ("118234567890123456789", "a", NOON, 540)
    assert [row[-1] for row in rows(summary, "item")] == ["", "private"]


def test_blocks_of_text_change_neither_the_rows_nor_their_lines(converted, monkeypatch):
    row = f'u,p,{NOON},{NEW_YORK}, "a ""long"",\nreview\n"\n'
    text = HEADER.replace("\n", ",text\n") + row * 400 + '"bad\nrow",p\n\n' + row + "u,p,never,1,2,\n"
    for size in (1 << 19, 50):
        monkeypatch.setattr("recbole_poi.sources.tables.delimited._BLOCK_CHARACTERS", size)
        summary = converted(text)
        assert (summary.rows_kept, pd.read_csv(summary.rejected_file)["line"].tolist()) == (401, [1202, 1208])


def test_the_empty_rows_that_a_spreadsheet_saves_are_no_fault(converted):
    assert converted(HEADER + good_rows(3) + ",,,,\n" * 1_048_000).rows_read == 3
