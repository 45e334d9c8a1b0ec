"""The command and the docs' examples, as a user meets them."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import recbole_poi
from recbole_poi.cli import main
from tests.docs import ROOT, code_blocks


@pytest.fixture
def flags(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["--dataset=planted", "--data_path", planted["data_path"], "--output=out", "--report=False"]


@pytest.fixture
def own_model(flags, monkeypatch):
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    Path("my_model.py").write_text(code_blocks("guides/own-model.md", "python")[0])
    Path("my_model.yaml").write_text(code_blocks("guides/own-model.md", "yaml")[0])
    return ["run", "--model=my_model:NearAndAlike", "--config_files=my_model.yaml", *flags]


def test_the_own_model_page_runs_and_its_model_learns(own_model):
    assert main(own_model) == 0
    hits = {
        run["model"]: run["test"]["next"]["hit@10"] for run in json.loads(Path("out/results.json").read_text())["runs"]
    }
    assert hits["NearAndAlike"] > 2 * hits["Visitors"]


def test_the_model_interfaces_subclass_and_metric_run(own_model):
    subclass, metric = code_blocks("own-model.md", "python")
    exec(subclass.replace("epochs=2", "epochs=1, demo_users=30, report=False"), {"__name__": __name__})
    Path("my_metric.py").write_text(metric)
    assert main([*shlex.split(code_blocks("own-model.md", "sh")[0])[1:], *own_model[-5:], "--epochs=1"]) == 0
    figures = json.loads(Path("out/results.json").read_text())["runs"][0]["test"]["next"]
    assert figures["misses@1"] == pytest.approx(1 - figures["hit@1"])


def test_a_misspelt_key_of_an_own_model_is_refused_before_training(own_model, capsys):
    assert main([*own_model, "--embeding_size=3"]) == 2
    assert re.search(r"Unknown key embeding_size .* Did you mean embedding_size\?", capsys.readouterr().err)
    assert not Path("out").exists()


def test_a_key_that_an_own_model_lacks_is_named(own_model, capsys):
    Path("my_model.yaml").write_text("embedding_size: 4")
    assert main(own_model) == 2
    assert "NearAndAlike reads initial_distance_cost, which no property file or flag sets" in capsys.readouterr().err


def test_one_table_goes_to_standard_output_and_the_log_to_standard_error(flags, capsys):
    assert main(["run", "--model=bprmf,EASE", "--BPR.epochs", "2", *flags]) == 0
    out, err = capsys.readouterr()
    assert re.search(r"BPR .*training", out)
    assert all(re.search(rf"{model} .*history", out) for model in ("EASE", "OwnVisits"))
    assert "BPR epoch 2" in err
    assert "BPR.epochs=2" in err
    assert sorted(path.name for path in Path().iterdir()) == ["out"]


def test_saved_lists_hold_the_datas_ids_and_give_the_reported_figure(flags, planted):
    assert main(["run", "--model=OwnVisits", "--save_lists", *flags]) == 0
    lists = pd.read_csv("out/OwnVisits-2020/lists-next.tsv", sep="\t")
    assert list(lists) == ["user", "position", "rank", "poi", "score"]
    checkins = pd.read_csv(Path(planted["data_path"], "planted/planted.inter"), sep="\t")
    checkins = checkins.set_axis(["user", "poi", "time", "rating"], axis=1)
    checkins["position"] = checkins.groupby("user").cumcount()
    first = lists[lists["rank"] == 1]
    reported = json.loads(Path("out/results.json").read_text())["runs"][0]["test"]["next"]
    assert len(first) == reported["queries"]
    assert len(first.merge(checkins, on=["user", "position", "poi"])) / len(first) == pytest.approx(reported["hit@1"])


def test_a_row_of_saved_lists_is_one_line_whatever_its_ids_hold(tmp_path):
    ids = ["a\tb", "two\nlines", "\x1b[2J", "a\u2028b", "NA", "100%20"]
    rows = [(user, poi, 1_700_000_000 + 9000 * step, 1, 2) for user in ids for step, poi in enumerate(ids * 3)]
    frame = pd.DataFrame(rows, columns=["user", "poi", "time", "latitude", "longitude"])
    recbole_poi.convert(frame, "odd", data_path=tmp_path, timezone="UTC")
    recbole_poi.run("OwnVisits", "odd", data_path=tmp_path, output=tmp_path / "out", save_lists=True, topk=6)
    lines = (tmp_path / "out/OwnVisits-2020/lists-next.tsv").read_text().splitlines()[1:]
    users, _, _, pois, _ = zip(*(line.split("\t") for line in lines), strict=True)
    assert set(users) == set(pois) == {"a%09b", "two%0Alines", "%1B[2J", "a%E2%80%A8b", "NA", "100%20"}


def test_a_saved_split_gives_the_same_figures_as_a_given_one(planted, tmp_path):
    first = recbole_poi.run(
        "EASE", **planted, min_user_checkins=20, save_split=True, output=tmp_path / "a", report=False
    )
    again = recbole_poi.run("EASE", "split", data_path=first.output, split="given", output=tmp_path / "b", report=False)
    assert again.dataset.fingerprint == first.dataset.fingerprint
    pd.testing.assert_frame_equal(again.table(), first.table())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--topk=49"], "topk asks for 49 POIs, and planted has only 48"),
        (["--min_poi_users=99"], "leaves nothing"),
        (["--config_files=lost.yaml"], "lost.yaml: No such file"),
        (["--dataset=plantd"], r"Did you mean planted\?"),
        (["--model=lost:Model"], "Can't import lost:Model"),
        (["--model=json:JSONDecoder"], "must subclass"),
        (["--split=given"], r"needs .*planted\.train\.inter"),
        (["--BPR.epochs=1"], "BPR isn't in this run"),
        (["--learner=sgd", "--learning_rate=1e12"], "MTPR diverged"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(flags, capsys, arguments, message):
    assert main(["run", *flags, *arguments]) == 2
    err = capsys.readouterr().err
    assert re.search(f"error: .*{message}", err)
    assert "Traceback" not in err


def test_help_list_and_a_mistyped_model_never_import_torch():
    script = (
        "import sys; from recbole_poi.cli import main; "
        "statuses = main(['list']), main(['run', '--model=MTRP']); "
        "print(statuses, {'torch', 'pandas'} & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert out.endswith("(0, 2) set()\n")
    assert all(name in out for name in ("MTPR-NoGeo", "SASRec", "foursquare", "snap"))


def test_the_version_is_printed_without_importing_any_dependency():
    command = [sys.executable, "-S", "-m", "recbole_poi", "--version"]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert out == f"recbole-poi {recbole_poi.__version__}\n"


def test_results_and_saved_models_name_the_versions_that_wrote_them(flags, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("recbole_poi.experiments.compare_models.__version__", "0.1.0")
        assert main(["run", "--model=Visitors", *flags]) == 0
    for _ in range(2):
        assert main(["run", "--model=EASE", "--resume", *flags]) == 0
    now = recbole_poi.__version__
    assert json.loads(Path("out/results.json").read_text())["environment"]["recbole-poi"] == f"0.1.0, {now}"
    assert json.loads(Path("out/EASE-2020/model.json").read_text())["written_by"] == f"recbole-poi {now}"


def test_the_script_gives_the_pip_commands_when_a_dependency_is_missing():
    finished = subprocess.run([sys.executable, "-S", ROOT / "run_recbole_poi.py"], capture_output=True, text=True)
    assert finished.returncode == 2
    assert "pip install -e ." in finished.stderr
    assert "Traceback" not in finished.stderr
