import json
import re
from copy import deepcopy

import pytest

from benchmarks.collect_results import FOLDER, collect
from benchmarks.collected import Collected
from benchmarks.results_page import PAGE, Page
from recbole_poi import run
from recbole_poi.reporting import claims
from recbole_poi.results.record import Results


def test_the_page_is_up_to_date_with_the_committed_results():
    assert PAGE.read_text(encoding="utf-8") == Page(FOLDER).text(), "run: python -m benchmarks.results_page"


def test_the_committed_results_are_small_and_of_real_data():
    files = list(FOLDER.rglob("*.json"))
    assert files
    assert max(path.stat().st_size for path in files) < 100_000
    assert not any(json.loads(path.read_bytes())["dataset"]["simulated"] for path in files)


@pytest.fixture(scope="module")
def original(planted, tmp_path_factory):
    return run("BPR", **planted, output=tmp_path_factory.mktemp("original"), epochs=1, seeds=[1, 2], report=False)


@pytest.fixture
def board(original, tmp_path):
    collect([original.output], tmp_path)
    return tmp_path / "planted" / "leaderboard"


def test_collected_files_name_no_user_place_or_folder(board):
    text = "".join(path.read_text() for path in board.iterdir())
    assert len(list(board.iterdir())) == 3
    assert not re.search(r'"[a-d]\d\d"|/|"latitude":|48\.\d{3}', text)


def test_collected_files_give_the_runs_own_tests(original, board):
    theirs = original.content["significance"]["next"]["mrr@10"]
    ours = Collected.read(board).against_best("next", "mrr@10")
    assert ours["best"] == theirs["best"]
    assert ours["others"]["BPR"] == pytest.approx(theirs["others"]["BPR"], abs=1e-4)


def test_a_model_collected_again_alone_loses_its_old_tests(planted, board, tmp_path):
    again = run("BPR", **planted, output=tmp_path / "again", epochs=2, counting_models=False, report=False)
    collect([again.output], tmp_path)
    assert set(Collected.read(board).against_best("future", "precision@5")["others"]) == {"Visitors"}


@pytest.mark.parametrize(
    ("task", "winner", "losers", "verdict"),
    [
        ("future", "OwnVisits", ["Visitors", "BPR"], "holds"),
        ("future", "Visitors", ["OwnVisits", "PRME"], "fails"),
        ("new", "Visitors", ["OwnVisits"], "not shown"),
        ("future", "OwnVisits", ["Visitors", "PRME"], "untested"),
        ("future", "MTPR", ["Visitors"], "untested"),
    ],
)
def test_a_verdict_follows_from_the_figures(board, task, winner, losers, verdict):
    assert claims.beats(task, "precision@10", [winner], losers)(Collected.read(board)).verdict == verdict


@pytest.mark.parametrize(("ours", "verdict"), [(0.111, "holds"), (0.103, "fails"), (0.1, "fails")])
def test_a_claimed_gain_fails_only_above_the_interval(board, ours, verdict):
    files = []
    for model, figure in (("SGANet", ours), ("SSANet", 0.1)):
        content = deepcopy(Collected.read(board).files["Visitors"].content)
        for each in content["runs"]:
            each["model"], each["test"]["new"]["map@10"] = model, figure
        content["errors"] = {"against": ["SGANet", "SSANet"], "new map@10": {"users": 1000, "errors": [0.002] * 2}}
        files.append(Results(board, content))
    assert claims.gains("SSANet", {"map@10": 10}, Collected(files)).verdict == verdict


def test_without_results_every_claim_is_untested(tmp_path):
    verdicts = re.findall(r"- (?:\w+: )?\*\*([a-z ]+)\*\*\.", Page(tmp_path).text())
    assert verdicts == ["untested"] * len([*claims.MTPR, *claims.SGANET])
