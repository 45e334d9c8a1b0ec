import io
import os
import re
from contextlib import redirect_stdout
from copy import deepcopy
from unittest.mock import patch

import pytest

from recbole_poi import run
from recbole_poi.reporting.comparison import main_table
from recbole_poi.reporting.console import print_results, print_table
from recbole_poi.reporting.table import Table
from recbole_poi.results.scoreboard import Scoreboard
from recbole_poi.testing.city import START
from tests.cities import write_dataset


def printed(results, width=120):
    with patch.dict(os.environ, COLUMNS=str(width)), redirect_stdout(io.StringIO()) as out:
        print_results(results)
    return out.getvalue().splitlines()


def edited(results, **content):
    return deepcopy(results).changed(**content)


@pytest.mark.parametrize("width", [40, 80, 100, 120])
@pytest.mark.parametrize("overridden", [[], ["metrics", "topk"]])
def test_the_table_fits_the_terminal_and_cuts_no_figure(odd_run, width, overridden):
    results = edited(odd_run, overridden=overridden)
    lines = printed(results, width)
    assert max(map(len, lines)) <= width
    cells = [cell for section in main_table(Scoreboard(results)).sections for row in section.rows for cell in row[2:]]
    figures = [figure for cell in cells for figure in (cell.text, cell.spread)]
    assert sorted(re.findall(r"\d+\.\d{4}", "\n".join(lines))) == sorted(figures)


def test_the_usual_columns_stay_together_in_80_columns_beside_a_long_name(odd_run):
    results = edited(odd_run)
    for each in results.runs:
        if each.model == "MTPR":
            each.model, each.approximation = "SGANet-Unweighted", True
    lines = printed(results, 80)
    assert sum(line.startswith("SGANet-Unweighted~ ") for line in lines) == 3
    assert "~ an approximation of the published model." in lines


def test_a_note_never_splits_a_name_at_its_hyphen():
    with patch.dict(os.environ, COLUMNS="30"), redirect_stdout(io.StringIO()) as out:
        print_table(Table("Claims", [], notes=["Under three seeds: BPR, Rank-GeoFM."]))
    assert "  Rank-GeoFM." in out.getvalue().splitlines()


def test_the_notes_give_all_that_qualifies_the_figures(tmp_path):
    properties = {"max_queries": 20, "query_time": True, "next_targets": "session_end", "train_fraction": 0.5}
    results = run("OwnVisits", data_path=tmp_path, demo_users=40, output=tmp_path / "run", report=False, **properties)
    text = "\n".join(printed(results))
    assert text.startswith("demo (simulated), test part")
    assert "future: a seeded sample of 20 of 40 queries." in text
    assert "next: only sessions' ends are targets, and its time is told to the models." in text
    assert "Trained on 50% of the training check-ins." in text
    assert re.search(r"OwnVisits +history", text)
    assert re.search(r"\nVisitors +training", text)


def test_a_task_that_the_data_cannot_support_gets_its_reason_and_no_zero(tmp_path):
    write_dataset(tmp_path, "days", [(user, (user + step) % 25, START) for user in range(25) for step in range(9)])
    results = run(
        "Visitors", "days", data_path=tmp_path, output=tmp_path / "run", tasks=["future", "next"], split="user"
    )
    lines = printed(results)
    assert [line for line in lines if line.startswith("next")] == [
        "next isn't supported: 100% of consecutive check-ins tie in time, so their order is unknown."
    ]
    assert "next,Visitors,unsupported: " in (results.output / "results.csv").read_text().replace('"', "")
    assert (results.output / "report.html").exists()


def test_validation_figures_are_called_so_and_get_no_test(planted, tmp_path):
    results = run("Visitors", **planted, output=tmp_path, skip_test=True, topk=5, metrics="distance")
    text = "\n".join(printed(results))
    assert "validation part" in text
    assert "†" not in text
    assert "The test part is not scored" in (tmp_path / "report.html").read_text()


def test_an_ascii_terminal_gets_other_signs_and_no_control_character(odd_run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    print_results(edited(odd_run, dataset=odd_run.dataset.changed(name="東京\x1b[2J")))
    text = stdout.buffer.getvalue().decode()
    assert text.startswith("?? [2J")
    assert re.search(r"0\.\d{4} \+-0\.0000\*", text)


def test_the_terminal_has_only_the_notes_that_matter_and_an_improvement_only_with_a_reference(tmp_path):
    results = run("EASE", data_path=tmp_path, demo_users=40, output=tmp_path / "run", tasks="future,next", report=False)
    notes = "\n".join(printed(results)).rpartition("\n\n")[2].splitlines()
    assert [note.split()[:3] for note in notes] == [["†", "below", "the"], ["The", "data", "is"]]
    assert not any("Improvement" in line for line in printed(results))
    assert sum(line.startswith("Improvement  ") for line in printed(results.shown_with(reference="EASE"))) == 2
