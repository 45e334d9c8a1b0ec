import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from recbole_poi import UserError, reproduce
from recbole_poi.cli import main
from recbole_poi.settings.papers import read_paper
from recbole_poi.sources.atomic import write_atomic
from recbole_poi.sources.manifest import Manifest
from recbole_poi.sources.public.demo import simulate_city
from tests.docs import code_blocks


class Announced(Exception):
    pass


def announcement(paper, **arguments):
    def stop(text):
        raise Announced(text)

    with pytest.raises(Announced) as announced:
        reproduce(paper, announce=stop, **arguments)
    return str(announced.value)


def runs_in(folder):
    return [run for path in folder.glob("*/results.json") for run in json.loads(path.read_text())["runs"]]


def flags(planted, folder):
    return [
        f"--dataset={planted['dataset']}",
        f"--data_path={planted['data_path']}",
        f"--output={folder}",
        "--epochs=1",
    ]


def test_quick_mtpr_makes_the_runs_that_it_announces_and_every_table_and_plot(planted, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("recbole_poi.reporting.writing.write_report", lambda results: None)  # tested apart
    assert main(["reproduce", "--quick", "mtpr", *flags(planted, tmp_path)]) == 0
    printed, runs = capsys.readouterr().out, runs_in(tmp_path)
    assert printed.startswith(f"mtpr on planted: {len(runs)} runs to make")
    assert [run["model"] for run in runs].count("MTPR") == 1  # for three parts
    assert {len(run["epochs"]) for run in runs} == {1}
    cell = next(run for run in runs if run["model"] == "MTPR-alpha0.5-beta0")
    assert (cell["settings"]["alpha"], cell["settings"]["beta"]) == (0.5, 0)
    assert f"{cell['test']['future']['pooledf1@10']:.4f}" in (tmp_path / "weights.md").read_text()
    parts = set(read_paper("mtpr").parts)
    assert {path.stem for path in tmp_path.glob("*.tex")} == parts | {"verdicts"}
    assert {path.stem for path in tmp_path.glob("*.pdf")} == parts - {"cases"}
    assert (tmp_path / "report.html").read_text().count("<h2>") == len(parts) + 1
    assert '<p class="warning">Run with --quick' in (tmp_path / "report.html").read_text()
    assert "published" not in printed
    assert re.search(r"counting the user's own visits +fails°", printed)

    again = announcement("mtpr", **planted, quick=True, output=tmp_path, resume=True)
    assert ": 0 runs to make" in again
    with pytest.raises(UserError, match="add --resume"):
        reproduce("mtpr", **planted, output=tmp_path)


def test_quick_sganet_runs_every_part_and_says_who_is_unable_on_cold_users(planted, tmp_path, capsys):
    assert main(["reproduce", "sganet", "--quick", "--report=False", *flags(planted, tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith(f"sganet on planted: {len(runs_in(tmp_path))} runs to make")
    assert ["BPR", "training", "unable"] in [line.split() for line in printed.splitlines()]
    assert "train_fraction 0.2" in printed
    thinned = json.loads((tmp_path / "train_fraction-0.2" / "results.json").read_text())
    assert (
        thinned["dataset"]["parts"]["train"]
        < 0.3 * json.loads((tmp_path / "main" / "results.json").read_text())["dataset"]["parts"]["train"]
    )


def test_the_full_grids_are_counted_before_anything_runs(planted, tmp_path):
    said = announcement("mtpr", **planted, only=["sizes", "weights", "ablations"], output=tmp_path)
    assert said == "mtpr on planted: 249 runs to make (ablations 15, sizes 36, weights 198)."


def test_published_figures_stand_beside_ours_only_on_the_papers_own_data(tmp_path):
    def rows(source):
        write_atomic(simulate_city(30), tmp_path / source / "city", Manifest(source=source))
        properties = {"data_path": tmp_path / source, "min_poi_users": 1, "epochs": 1, "report": False}
        done = reproduce(
            "mtpr", "city", only=["ablations"], quick=True, output=tmp_path / f"{source}-run", **properties
        )
        return [[cell.text for cell in row] for row in done.tables[0].sections[0].rows]

    assert ["MTPR", "published", "0.232", "0.166", "0.132", "0.111"] in rows("foursquare")
    assert not any("published" in row for row in rows("csv"))


def test_a_users_file_is_stronger_than_the_papers_properties(planted, tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"seeds": [7, 8]}))
    said = announcement(
        "mtpr", **planted, only=["ablations"], config_files=tmp_path / "mine.yaml", output=tmp_path / "o"
    )
    assert "10 runs" in said


def test_a_model_that_fails_shows_in_its_table_and_the_status(planted, tmp_path, capsys):
    data_path = Path(shutil.copytree(planted["data_path"], tmp_path / "atomic"))
    (data_path / "planted" / "planted.item").unlink()
    arguments = flags(planted | {"data_path": data_path}, tmp_path / "run")
    assert main(["reproduce", "mtpr", "--quick", "--only=ablations,cases,sizes", "--report=False", *arguments]) == 2
    printed = capsys.readouterr().out
    assert "MTPR failed (seed 1): MTPR needs coordinates" in printed
    assert ["MTPR-NoGeo", "history"] in [line.split()[:2] for line in printed.splitlines()]


def test_an_ablation_is_tested_against_its_full_model_and_the_page_links_to_the_runs(planted, tmp_path, no_plots):
    options = planted | {"output": tmp_path, "epochs": 1, "seeds": 1, "embedding_size": 8}
    ablations, verdicts = reproduce("mtpr", only="ablations", **options).tables
    marks = {row[0].text: row[2].mark for row in ablations.sections[0].rows}
    # All three are far below OwnVisits, and after one epoch alike.
    assert [marks[model] for model in ("OwnVisits", "MTPR", "MTPR-NoGeo", "MTPR-NoGen")] == ["+", "△", "△", "△"]
    assert any(note.startswith("† below MTPR, + above it") for note in ablations.notes)
    found = {claim.text.partition(" ")[2]: verdict.text for claim, verdict in verdicts.sections[0].rows}
    assert found["Geography helps"] == "not shown"
    assert found["Geo-ALM is the best of those four"] == found["Its precision@5 on Gowalla is .153"] == "untested"
    page = (tmp_path / "report.html").read_text()
    assert [(tmp_path / link).is_file() for link in re.findall(r'href="(\./.*?)"', page)] == [True]
    assert "--quick" not in page


@pytest.fixture
def own_file(planted, tmp_path):
    def write(parts):
        properties = planted | {"tasks": ["next"], "epochs": 1, "Tiny": {"variant_of": "BPR", "embedding_size": 2}}
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"properties": properties, "parts": parts}, sort_keys=False))
        return tmp_path / "mine.yaml"

    return write


def test_the_docs_own_grid_runs(planted, tmp_path, capsys, no_plots):
    (tmp_path / "mine.yaml").write_text(code_blocks("grids.md", "yaml")[0])
    assert main(["reproduce", str(tmp_path / "mine.yaml"), *flags(planted, tmp_path / "out"), "--seeds=1"]) == 0
    cell = next(run for run in runs_in(tmp_path / "out") if run["model"] == "BPR-embedding_size16-learning_rate0.01")
    assert (cell["settings"]["embedding_size"], cell["settings"]["learning_rate"]) == (16, 0.01)
    assert re.search(rf"embedding_size 16 +\S+ +{cell['test']['next']['mrr@all']:.4f}", capsys.readouterr().out)
    assert not (tmp_path / "out" / "verdicts.md").exists()


def test_an_own_grid_takes_one_key_any_spelling_and_the_validation_part(own_file, tmp_path, no_plots):
    part = {"models": ["bpr", "Tiny"], "metric": "hit@10", "grid": {"learning_rate": [0.001, 0.1]}}
    (table,) = reproduce(own_file({"rates": part}), output=tmp_path / "out", skip_test=True).tables
    figures = {run["model"]: run["valid"]["next"]["hit@10"] for run in runs_in(tmp_path / "out")}
    assert table.sections[0].header == ["next hit@10", "BPR", "Tiny"]
    assert table.sections[0].rows[1][2].text == f"{figures['Tiny-learning_rate0.1']:.4f}"
    assert "validation part" in table.title

    reproduce(own_file({"renamed": part}), output=tmp_path / "out", skip_test=True, resume=True)
    assert [path.name for path in (tmp_path / "out").glob("*.pdf")] == ["renamed.pdf"]


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({}, r"mine.yaml, parts: .*at least 1"),
        ({"a": {"modles": ["BPR"]}}, r"parts.a.modles: there is no such key. Did you mean models\?"),
        ({"../a": {"models": ["BPR"]}}, "needs another name"),
        ({"a": {"models": ["BPR"], "grid": {"epochs": [1, 2]}}}, "name the figure to show"),
        ({"a": {"models": ["BPR"], "metric": "hit@7", "grid": {"epochs": [1]}}}, "shows hit@7"),
        ({"a": {"models": ["BPR"], "metric": "hit@5", "grid": {"size": [1]}}}, "size in mine.yaml isn't a setting"),
        ({"a": {"models": ["BPR"], "metric": "hit@5", "protocol": {"epochs": [1]}}}, "one key of the protocol"),
        ({"a": {"models": ["BPR"], "metric": "hit@5", "protocol": {"train_fraction": [7]}}}, "Bad value 7"),
        ({"a": {"models": ["BPR"], "reference": "MTPR"}}, "MTPR isn't among these models"),
    ],
)
def test_a_mistake_in_an_own_file_is_named_before_anything_is_made(own_file, tmp_path, parts, said):
    with pytest.raises(UserError, match=said):
        reproduce(own_file(parts), output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_levels_of_cold_users_show_these_and_say_where_they_show_all(own_file, tmp_path, no_plots):
    part = {"models": ["EASE"], "metric": "hit@1", "protocol": {"cold_users": [0, 0.25]}}
    (table,) = reproduce(own_file({"cold": part}), output=tmp_path / "out", report=False).tables
    stored = json.loads((tmp_path / "out" / "cold_users-0.25" / "results.json").read_text())["runs"][0]
    assert {section.header[0]: [cell.text for cell in section.rows[0][3:]] for section in table.sections} == {
        "next cold hit@1": [f"{stored['slices']['next']['cold users']['hit@1']:.4f}"],
        "next hit@1, all users": [f"{stored['test']['next']['hit@1']:.4f}"],
    }


def test_a_table_says_what_its_variants_are_what_was_overridden_and_which_part_is_missing(planted, tmp_path):
    options = planted | {"epochs": 1, "seeds": 1, "MTPR-NoGen": {"alpha": 0.4}, "report": False}
    ablations, verdicts = reproduce("mtpr", only="ablations", output=tmp_path, **options).tables
    assert "MTPR-NoGen: MTPR without the discriminator." in ablations.notes
    (overridden,) = [note for note in ablations.notes if note.startswith("Overridden defaults: ")]
    assert set(overridden[21:-1].split(", ")) - {"split=user"} == {"epochs=1", "MTPR-NoGen.alpha=0.4"}
    (section,) = verdicts.sections
    needed = {
        row[0].text.partition(" ")[2]: re.findall(r"--only=(\w+)", note)
        for row, note in zip(section.rows, section.notes, strict=True)
    }
    assert needed["Geo-ALM is the best of those four"] == ["baselines"]
    assert needed["F1 is poor at alpha 0"] == ["weights"]
    assert needed["Geography helps"] == []


def test_a_variants_note_leaves_out_what_it_shares_with_its_parent(own_file, tmp_path):
    part = {"models": ["BPR", "Tiny"]}
    tuned = {"learning_rate": 0.00514216302, "embedding_size": 4, "valid_metric": "hit@5"}
    (table,) = reproduce(own_file({"ablations": part}), output=tmp_path / "out", BPR=tuned, report=False).tables
    assert "Tiny: BPR with embedding_size=2." in table.notes
    assert "learning_rate=0.005142, " in " ".join(table.notes) and "valid_metric=hit@5" in " ".join(table.notes)


def test_a_grids_notes_claim_no_one_value_for_the_key_that_it_varies(own_file, tmp_path):
    part = {"models": ["BPR"], "metric": "hit@10", "grid": {"embedding_size": [2, 4]}}
    options = {"embedding_size": 8, "learning_rate": 0.1, "report": False}
    (table,) = reproduce(own_file({"sizes": part}), output=tmp_path / "out", **options).tables
    assert "Overridden defaults: learning_rate=0.1." in table.notes
