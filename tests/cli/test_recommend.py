import csv
import io
import json
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recbole_poi.cli import main
from recbole_poi.cli.formats import write_csv, write_geojson
from recbole_poi.core.text import spreadsheet_safe
from recbole_poi.server import running as server
from tests.serving.town import FORMULA, LONG


@pytest.fixture
def recommend(saved, capsys):
    def run(*flags):
        assert main(["recommend", str(saved / "MTPR-2020"), *map(str, flags)]) == 0
        return capsys.readouterr()

    return run


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_csv_has_the_lists_that_python_gives(recommend, mtpr):
    flags = ["--user", "007,NA", f"--user={LONG}", "--k=3", "--task=next", "--at=2023-07-04", "--exclude=a,b"]
    printed = recommend(*flags, "--near", "48.15,11.6", "--within_km=1.5", "--new_only", "--category=Arts, Crafts")
    filters = {"near": (48.15, 11.6), "within_km": 1.5, "new_only": True, "category": "Arts, Crafts", "exclude": "a,b"}
    expected = mtpr.recommend(["007", "NA", LONG], k=3, task="next", at="2023-07-04", **filters)
    rows = rows_of(printed.out)
    assert list(rows[0]) == list(expected)
    assert [(row["user"], float(row["score"])) for row in rows] == list(zip(expected.user, expected.score, strict=True))
    assert "up to 2023-07-05" in printed.err


def test_csv_holds_no_formula(recommend):
    rows = rows_of(recommend("--user=u1", "--candidates=007,@home").out)
    assert {row["poi"]: row["name"] for row in rows} == {"007": f"'{FORMULA}", "'@home": "Place @home"}


def test_a_line_break_in_a_name_starts_no_row():
    write_csv(stream := io.StringIO(), [{"name": np.array(["a\r=1", "b\n=2"], object)}], {})
    assert stream.getvalue() == 'name\n"a\r=1"\n"b\n=2"\n'


@given(st.lists(st.tuples(st.text(alphabet='ab ,"\r\n=é'), st.floats(), st.booleans(), st.integers(0, 99))))
def test_any_csv_reads_back_as_it_was(rows):
    kinds = {"name": object, "score": float, "visited": bool, "rank": int}
    batch = {name: np.array([row[at] for row in rows], kind) for at, (name, kind) in enumerate(kinds.items())}
    write_csv(stream := io.StringIO(newline=""), [batch], {})
    header, *read = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    assert header == list(kinds)
    assert [(name, float(score) if score else None, visited, rank) for name, score, visited, rank in read] == [
        (spreadsheet_safe(name), score if np.isfinite(score) else None, str(visited), str(rank))
        for name, score, visited, rank in rows
    ]


def test_a_history_file_is_served_and_its_unknown_pois_reported(recommend, tmp_path):
    (tmp_path / "visits.csv").write_text("poi,time\n007,2023-08-01 10:00\nghost,2023-08-01 11:00\n")
    printed = recommend("--history", tmp_path / "visits.csv", "--format=json", "--k=1")
    answer = json.loads(printed.out)
    assert [(row["poi"], row["name"], row["visited"]) for row in answer["recommendations"]] == [("007", FORMULA, True)]
    assert answer["unknown_pois"] == ["ghost"]
    assert "ghost" in printed.err


def test_the_outputs_name_chooses_the_format(recommend, tmp_path):
    assert recommend("--user=nobody", "--candidates=007", f"--output={tmp_path}/lists.geojson").out == ""
    (feature,) = json.loads((tmp_path / "lists.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [11.58, 48.14]}
    assert feature["properties"]["distance_km"] is None
    recommend(f"--output={tmp_path}/all.csv")
    assert len(pd.read_csv(tmp_path / "all.csv")) == 13 * 10


def test_a_poi_without_coordinates_has_no_geometry():
    write_geojson(stream := io.StringIO(), [dict.fromkeys(["latitude", "longitude"], np.array([np.nan]))], {})
    assert json.loads(stream.getvalue())["features"][0]["geometry"] is None


def test_a_pin_far_south_gives_a_header_alone(recommend):
    assert len(recommend("--near", "-33.9,151.2").out.splitlines()) == 1


def test_simulated_data_is_labelled(demo, capsys):
    assert main(["recommend", str(demo), "--k=1", "--format=json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["simulated"]
    assert "simulated" in printed.err


@pytest.mark.parametrize(
    ("command", "flag", "message"),
    [
        ("recommend", "--k=0", "error: k: "),
        ("recommend", "--at=soon", "error: at: "),
        ("recommend", "--history=absent.csv", "absent.csv"),
        ("recommend", "--output=.", "is a folder"),
        ("serve", "--host=0.0.0.0", "RECBOLE_POI_TOKEN"),
        ("serve", "--host=", "RECBOLE_POI_TOKEN"),
        ("serve", "--token=two words", "ASCII, without spaces"),
        ("serve", "--port=70000", "outside 0..65535"),
    ],
)
def test_a_mistake_is_one_message_and_no_output(saved, capsys, monkeypatch, command, flag, message):
    monkeypatch.delenv(server.TOKEN_VARIABLE, raising=False)
    assert main([command, str(saved / "OwnVisits-2020"), flag]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert message in printed.err


def test_a_port_in_use_is_refused_before_the_model_loads(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "no-such-model", f"--port={taken.getsockname()[1]}"]) == 2
    assert "Can't listen on 127.0.0.1" in capsys.readouterr().err


def test_without_the_extra_serve_says_what_to_install_and_imports_no_torch():
    script = "import sys; sys.modules.update(fastapi=None, starlette=None, torch=None); import recbole_poi.__main__"
    done = subprocess.run([sys.executable, "-c", script, "serve", "model"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install '.[serve]'" in done.stderr


def test_the_output_is_what_its_ending_says_and_private(recommend, saved, mtpr, tmp_path, capsys):
    recommend(f"--output={tmp_path / 'all.parquet'}")
    written = pd.read_parquet(tmp_path / "all.parquet")
    lists = {name: list(map(json.loads, written[name])) for name in ("reasons", "tags")}
    pd.testing.assert_frame_equal(written.assign(**lists), mtpr.recommend(), check_dtype=False)
    assert (tmp_path / "all.parquet").stat().st_mode & 0o777 == 0o600
    assert main(["recommend", str(saved / "MTPR-2020"), f"--output={tmp_path / 'all.xlsx'}"]) == 2
    assert "unknown ending" in capsys.readouterr().err
    assert not (tmp_path / "all.xlsx").exists()
