"""One table, as databases, APIs and data tools export it."""

import csv
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from recbole_poi.core.errors import UserError
from tests.sources.samples import HEADER, NEW_YORK, NOON, atomic_bytes, good_rows, rows

RECORDS = [
    {"user_id": f"u{row % 3}", "place_id": f"p{row % 4}", "time": f"2024-05-0{row + 1}T12:00:00Z", "lat": 1.5, "lon": 2}
    for row in range(8)
]
FRAME = pd.DataFrame(RECORDS)
PAGES = [{"count": 8, "results": RECORDS[:5]}, {"count": 8, "results": RECORDS[5:]}, {"count": 8}]
PLACES = [{"id": f"p{n}", "name": f"Place {n}", "category": "Bar", "lat": 1.5, "lon": 2} for n in range(4)]


def lines(values, **options):
    return "".join(json.dumps(value, **options) + "\n" for value in values)


def mongo(record):
    milliseconds = str(pd.Timestamp(record["time"]).value // 10**6)
    return record | {"user_id": {"$oid": record["user_id"]}, "time": {"$date": {"$numberLong": milliseconds}}}


AS_JSON = {
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "wrapped": json.dumps({"status": "ok", "created_at": "2024-06-01", "name": "May", "data": RECORDS}),
    "wrapped twice, beside links": json.dumps({"links": [{"rel": "next"}], "response": {"mine": RECORDS}}),
    "beside other tables": json.dumps({"places": PLACES, "checkins": RECORDS}),
    "a page on each line": lines(PAGES),
    "an array of pages": json.dumps(PAGES),
    "an array on each line": lines([RECORDS[:5], RECORDS[5:]]),
    "printed by jq": lines(RECORDS, indent=1),
    "with record separators": lines(RECORDS).replace("{", "\x1e{"),
    "rows with lists of their own": lines(record | {"with": RECORDS[:1]} for record in RECORDS),
    "under their ids": json.dumps({"checkins": {f"-N{at}": record for at, record in enumerate(RECORDS)}}),
    "a header and rows": json.dumps([list(FRAME), *FRAME.values.tolist()]),
    "lists by column": json.dumps(FRAME.to_dict("list")),
    "MongoDB": json.dumps(list(map(mongo, RECORDS))),
    "Elasticsearch": json.dumps({"hits": {"hits": [{"_id": 1, "_source": record} for record in RECORDS]}}),
    "JSON:API": json.dumps({"data": [{"type": "visits", "id": 1, "attributes": record} for record in RECORDS]}),
    "phpMyAdmin": json.dumps(
        [{"type": "header", "version": "5.2"}, {"type": "database", "name": "app"}]
        + [{"type": "table", "name": name, "data": rows} for name, rows in (("places", PLACES), ("checkins", RECORDS))]
    ),
    "Django": json.dumps([{"model": "app.visit", "pk": 1, "fields": record} for record in RECORDS]),
    **{f"pandas' {orient}": FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("form", AS_JSON)
def test_rows_are_found_in_json_of_any_usual_shape(converted, form):
    clean = atomic_bytes(converted(FRAME))
    assert atomic_bytes(converted(AS_JSON[form])) == clean


def test_one_json_file_can_hold_checkins_and_places(converted, write):
    path = write(AS_JSON["beside other tables"], "app.json")
    assert rows(converted(path, pois=path), "item")[0] == ("p0", 1.5, 2, "Bar", "Place 0")


def test_json_with_two_like_tables_asks_which(converted):
    text = json.dumps({"april": RECORDS, "may": RECORDS[:2]})
    with pytest.raises(UserError, match=r"april, may.*--sheet"):
        converted(text)
    assert converted(text, sheet="may").rows_kept == 2


def test_objects_in_a_dataframe_or_printed_in_a_csv_are_columns(converted):
    venues = [{"id": record["place_id"], "location": {"lat": 1.5, "lng": 2}} for record in RECORDS]
    nested = FRAME[["user_id", "time"]].assign(venue=venues)
    clean = atomic_bytes(converted(FRAME))
    assert atomic_bytes(converted(nested)) == atomic_bytes(converted(nested.to_csv())) == clean


@pytest.mark.parametrize(
    "name",
    ["part-0000{}-3f2a9c1e-c000.snappy.parquet", "part.{}.csv", "visits00000000000{}.json", "data_{}.csv"],
)
def test_a_folder_of_parts_is_one_table(converted, write, name):
    for number, part in enumerate([FRAME[:5], FRAME[5:]]):
        saved = {"parquet": part.to_parquet(), "csv": part.to_csv(), "json": part.to_json(orient="records")}
        write(saved[name.rpartition(".")[2]], f"export/{name.format(number)}")
    write("", f"export/{name.format(2)}")
    write("About this export", "export/README.md")
    folder = write("", "export/_SUCCESS").parent
    clean = atomic_bytes(converted(FRAME))
    assert atomic_bytes(converted(folder)) == atomic_bytes(converted(sorted(folder.glob("[!R]*")))) == clean


def test_the_names_of_partitions_are_a_column(converted, tmp_path):
    places = pd.DataFrame(PLACES).assign(visibility=["private", None, "public", "private"])
    pyarrow.parquet.write_to_dataset(pa.table(FRAME), tmp_path / "visits", ["user_id"])
    pyarrow.parquet.write_to_dataset(pa.table(places), tmp_path / "places", ["visibility"])
    clean = atomic_bytes(converted(FRAME, pois=places))
    assert atomic_bytes(converted(tmp_path / "visits", pois=tmp_path / "places")) == clean


def test_a_rejected_row_is_traced_to_its_part(converted, write):
    write(HEADER + good_rows(30), "export/part-0.csv")
    faulty = write(HEADER + good_rows(1) + "u,p,never,1,2\n", "export/part-1.csv")
    listed = pd.read_csv(converted(faulty.parent).rejected_file)
    assert listed[["file", "line"]].values.tolist() == [[str(faulty), 3]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["visits_v1.csv", "visits_v2.csv"], "holds 2 files"),
        (["monday/part-0.csv", "again/part-0.csv"], "holds 2 files"),
        (["part-0.csv", "part-1.csv", "_delta_log/0.json"], "deleted rows"),
    ],
)
def test_files_that_may_repeat_each_other_are_not_pooled(converted, write, tmp_path, names, message):
    for name in names:
        write(HEADER + good_rows(3), name)
    with pytest.raises(UserError, match=message):
        converted(tmp_path / "raw")


NAMES = ['Chez "Nino"', 'The "Pit", Soho', "AC\\DC", "Two\nlines", 'Ends in 12"', "Ends in \\", "Tab\tbed", "Plain"]


def escaped(name, characters):
    return "".join("\\" + character if character in characters else character for character in name)


DIALECTS = {
    "MySQL, enclosed": (",", lambda name: '"' + escaped(name, '\\"\n') + '"'),
    "MySQL, commas alone": (",", lambda name: escaped(name, "\\,\n")),
    "MySQL's default": ("\t", lambda name: escaped(name, "\\\t\n")),
    "Spark": (",", lambda name: '"' + escaped(name, '\\"') + '"' if set(name) & set('",\n') else name),
    "PostgreSQL's text": ("\t", lambda name: escaped(name, "\\").replace("\n", "\\n").replace("\t", "\\t")),
    "doubled quotes": (",", lambda name: '"' + name.replace('"', '""') + '"'),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("block", [1 << 19, 30])
def test_backslashes_escape_where_the_file_shows_that_they_do(converted, monkeypatch, dialect, block):
    monkeypatch.setattr("recbole_poi.sources.tables.delimited._BLOCK_CHARACTERS", block)
    delimiter, write_name = DIALECTS[dialect]
    names = [name for name in NAMES if dialect != "Spark" or not name.endswith("\\")]
    cells = [["user", "poi", "name", "time", "lat", "lon", "note"]]
    cells += [[f"u{n}", f"p{n}", write_name(name), str(NOON), "1", "2", "\\N"] for n, name in enumerate(names)]
    text = "".join(delimiter.join(row) + "\n" for row in [*cells, ["u", "p", "", "never", "1", "2", ""]])
    summary = converted(text, max_rejected=0.5)
    assert [row[3] for row in rows(summary, "item")] == names
    assert pd.read_csv(summary.rejected_file)["line"].tolist() == [text.count("\n")]


def test_a_quote_in_a_databases_dump_is_only_a_character(converted):
    lines = [f"u\tp{n}\t{NOON}\t1\t2\t{name}\n" for n, name in enumerate(['"Nino bar', "\\N", "B", "C"])]
    assert rows(converted(HEADER.replace(",", "\t")[:-1] + "\tname\n" + "".join(lines)), "item")[0][3] == '"Nino bar'


def test_escaped_quotes_are_found_without_a_header(converted):
    line = f'u,p,"Joe\\\'s \\"Pit\\", Soho",{NOON},{NEW_YORK}\n'
    summary = converted(line, columns="user:1,poi:2,name:3,time:4,lat:5,lon:6")
    assert rows(summary, "item")[0][3] == 'Joe\'s "Pit", Soho'


def test_json_in_a_cell_does_not_pass_for_backslash_quoting(converted):
    frame = FRAME.assign(name="C:\\new\\\\", note=json.dumps({"said": 'a "b"'}))
    assert rows(converted(frame.to_csv(index=False, quoting=csv.QUOTE_ALL)), "item")[0][3] == "C:\\new\\\\"


def test_the_first_escaped_quote_may_come_late(converted):
    text = HEADER.replace("\n", ",name\n") + good_rows(20_000).replace("\n", ",\n")
    assert rows(converted(text + f'u,z,{NOON},{NEW_YORK},"\\"A\\", B"\n'), "item")[-1][3] == '"A", B'
