"""Two versions of a model, of a metric or of a file of lists never share a row."""

import json
import sys
from types import ModuleType

import pandas as pd
import pytest

from recbole_poi import UserError, report, run, score, tune
from recbole_poi.core.source_hash import source_hash
from recbole_poi.results.frames import ModelsFailed
from recbole_poi.results.scoreboard import Scoreboard
from recbole_poi.settings import registry

pytestmark = pytest.mark.usefixtures("no_plots")

HELPERS = "def damped(scores):\n    return scores * 0.9\n"
SOURCE = """
import torch
from recbole.evaluator.base_metric import TopkMetric
from recbole.model.general_recommender.bpr import BPR

import helpers

SCALE = 2
LAYERS = {"widths": [64, 32]}
LOG, CACHE = [], {}


@torch.no_grad()
def scaled(scores, power=1):
    return helpers.damped(scores) ** power * SCALE


class Gate(torch.nn.Module):
    def forward(self, scores):
        return scores + 0.25


class Mine(BPR):
    floor = -5

    def full_sort_predict(self, batch):
        LOG.append(len(LAYERS["widths"]))
        scores = super().full_sort_predict(batch)
        CACHE["last"] = scores
        return Gate()(scaled(scores)).clamp(min=self.floor)


class Other(BPR):
    floor = -7


class Misses(TopkMetric):
    def calculate_metric(self, data):
        return self.topk_result("misses", (~self.used_info(data)[0]).cumsum(axis=1))
"""


@pytest.fixture
def version(monkeypatch):
    """The user's module after one edit. As in a notebook, its code is in no file."""
    monkeypatch.setattr(registry, "_GIVEN_CLASSES", {})

    def edited(old="", new=""):
        for name, text in (("helpers", HELPERS), ("mine", SOURCE)):
            module = ModuleType(name)
            module.__file__ = f"/home/someone/{name}.py"
            monkeypatch.setitem(sys.modules, name, module)
            exec(text.replace(old, new), vars(module))
        return module

    return edited


@pytest.fixture
def ran(planted, tmp_path):
    usual = planted | {"epochs": 1, "tasks": "future", "report": False, "seeds": 1}
    return lambda model, name, **changes: run(model, output=tmp_path / name, **usual | changes)


def seeds_by_row(results):
    board = Scoreboard(results)
    return {model: board.seeds(model) for model in board.runs if "Visit" not in model}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min=self", "max=self"),
        ("floor = -5", "floor = -4"),
        ("SCALE = 2", "SCALE = 3"),
        ("[64, 32]", "[64, 16]"),
        ("power=1", "power=3"),
        ("* SCALE", "/ SCALE"),
        ("+ 0.25", "+ 0.5"),
        ("* 0.9", "* 0.8"),
    ],
)
def test_an_edit_of_the_class_or_of_what_it_uses_changes_the_hash(version, old, new):
    assert source_hash(version().Mine) != source_hash(version(old, new).Mine)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class Gate", "# A comment\n\n\nclass Gate"),
        ("        LOG.", '        """A docstring."""\n        LOG.'),
        ("floor = -7", "floor = -8"),
        ("SCALE = 2", "SCALE = 2\nSEEDS = [1, 2]"),
        ("= [], {}", "= [1], {'last': 1}"),
    ],
)
def test_comments_other_models_logs_and_caches_leave_the_hash(version, old, new):
    assert old in SOURCE
    assert source_hash(version().Mine) == source_hash(version(old, new).Mine)


def test_resuming_an_edited_model_is_refused_and_changes_nothing(version, ran, tmp_path):
    ran(version().Mine, "run")
    assert seeds_by_row(ran(version("floor = -7", "floor = 0").Mine, "run", seeds=2, resume=True)) == {"Mine": [1, 2]}
    ran("EASE", "run", resume=True)  # the hash outlives a call without the model
    before = (tmp_path / "run" / "results.json").read_bytes()
    with pytest.raises(UserError, match="the code of Mine has changed"):
        ran(version("SCALE = 2", "SCALE = -2").Mine, "run", seeds=3, resume=True)
    assert (tmp_path / "run" / "results.json").read_bytes() == before


def test_a_model_that_crashed_may_come_back_mended(version, ran):
    with pytest.raises(ModelsFailed):
        ran(version("* SCALE", "* SCAEL").Mine, "run")
    assert seeds_by_row(ran(version().Mine, "run", resume=True)) == {"Mine": [1]}


def test_an_own_class_cannot_resume_its_packaged_namesake(version, ran):
    ran("BPR", "run")
    with pytest.raises(UserError, match=r"BPR was recbole.*, and is now mine:BPR"):
        ran(version("class Mine", "class BPR").BPR, "run", seeds=2, resume=True)


@pytest.mark.parametrize("seed", [1, 2])
def test_joining_keeps_both_versions_of_a_model(version, ran, tmp_path, seed):
    before, after = ran(version().Mine, "before"), ran(version("+ 0.25", "+ 1").Mine, "after", seeds=seed)
    assert seeds_by_row(report([before, after], tmp_path / "both")) == {"Mine": [1], "Mine (after)": [seed]}


def test_a_seed_that_gave_other_figures_is_kept_and_one_that_gave_the_same_counts_once(ran, tmp_path, caplog):
    runs = [ran("BPR", name).output for name in ("one", "same", "other")]
    stored = json.loads((file := runs[2] / "results.json").read_text())
    stored["runs"][0]["test"]["future"]["hit@5"] += 0.1  # as another release or device might give
    file.write_text(json.dumps(stored))
    assert seeds_by_row(report(runs, tmp_path / "all")) == {"BPR": [1], "BPR (other)": [1]}
    assert "seed 1 gave other figures" in caplog.text


def test_an_edited_metric_neither_resumes_nor_joins(version, ran, tmp_path):
    before = ran("Visitors", "before", metrics=["precision", version().Misses])
    edited = {"metrics": ["precision", version("(~self", "(self").Misses], "seeds": 2}
    with pytest.raises(UserError, match="the metric misses has changed"):
        ran("Visitors", "before", **edited, resume=True)
    with pytest.raises(UserError, match="the metric misses differs"):
        report([before, ran("Visitors", "after", **edited)], tmp_path / "both")


def test_two_files_of_one_name_and_seed_are_two_rows_and_two_seeds_are_one(ran, planted, tmp_path):
    hosted = ran("BPR", "hosted", save_lists=True).output
    first, second = (
        pd.read_csv(hosted / f"{model}-1" / "lists-future.tsv", sep="\t") for model in ("BPR", "OwnVisits")
    )

    def scored(lists, name, seed):
        return score(lists, "Mine", **planted, tasks="future", seeds=seed, output=tmp_path / name, report=False)

    a, again, b, c = (
        scored(first, "a", 1),
        scored(first[::-1], "again", 1),
        scored(second, "b", 1),
        scored(second, "c", 2),
    )
    assert seeds_by_row(report([a, again, c], tmp_path / "pooled")) == {"Mine": [1, 2]}
    assert seeds_by_row(report([a, b], tmp_path / "apart")) == {"Mine": [1], "Mine (b)": [1]}
    assert seeds_by_row(report([a, c, b], tmp_path / "unclear")) == {"Mine": [1], "Mine (c)": [2], "Mine (b)": [1]}


def test_a_study_isnt_continued_with_an_edited_model(version, planted, tmp_path):
    options = planted | {"epochs": 1, "tasks": "future", "output": tmp_path, "search_space": {"embedding_size": [4, 8]}}
    tune(version().Mine, trials=1, **options)
    assert len(tune(version().Mine, trials=2, **options).trials) == 2
    with pytest.raises(UserError, match="the hash of its code was"):
        tune(version("SCALE = 2", "SCALE = -2").Mine, trials=3, **options)
