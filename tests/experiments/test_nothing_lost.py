"""Failed writes, moved folders and deleted models."""

import json
import resource
import shutil
import stat

import pytest

from recbole_poi import UserError, run
from recbole_poi.cli import main
from recbole_poi.experiments.reproduce import reproduce
from recbole_poi.testing.city import START
from tests.cities import write_dataset
from tests.experiments.toys import HERE, Fragile

pytestmark = pytest.mark.usefixtures("no_plots")
SMALL = {"embedding_size": 8, "tasks": "future", "seeds": 1}


def flags(properties):
    return [f"--{key}={value}" for key, value in properties.items()]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def fragile(planted, tmp_path):
    Fragile.epochs_begun.clear()
    Fragile.trouble.clear()
    properties = planted | SMALL | {"epochs": 6, "stopping_step": 0, "output": tmp_path / "run"}
    return lambda *more: main(["run", f"--model={HERE}:Fragile", *flags(properties), *more])


@pytest.mark.parametrize("last_good", [4, 6])
def test_a_failed_write_gives_one_message_and_the_run_goes_on_from_its_checkpoint(
    fragile, monkeypatch, capsys, last_good
):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(*_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))

    with monkeypatch.context() as patch:
        if last_good == 6:  # so it is the saved model that doesn't fit
            patch.setattr("recbole_poi.training.saved.file_sha256", lambda path: fill_the_disk())
        Fragile.trouble[1, last_good + 1] = fill_the_disk
        try:
            status = fragile()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    said = capsys.readouterr().err
    assert (status, said.count("Can't write"), "Traceback" in said) == (2, 1, False)
    assert "File too large" in said
    Fragile.epochs_begun.clear()
    assert fragile("--resume") == 0
    assert [epoch for _, epoch in Fragile.epochs_begun] == list(range(last_good + 1, 7))


@pytest.mark.parametrize(("more", "first_epoch"), [([], 5), (["--Fragile.embedding_size=4"], 1)])
def test_a_crashed_model_goes_on_from_its_checkpoint_unless_its_settings_change(fragile, tmp_path, more, first_epoch):
    Fragile.trouble[1, 5] = MemoryError()
    assert fragile() == 1
    assert [mode(path) for path in (tmp_path / "run" / ".unfinished").glob("*/*.safetensors")] == [0o600]
    Fragile.epochs_begun.clear()
    assert fragile("--resume", *more) == 0
    assert Fragile.epochs_begun[0] == (1, first_epoch)


@pytest.fixture
def joined(planted, tmp_path):
    runs = [
        run(model, **planted, **SMALL, epochs=1, output=tmp_path / "old" / model, report=False).output
        for model in ("BPR", "NeuMF,BPR")
    ]
    assert main(["report", *map(str, runs), f"--output={tmp_path / 'old' / 'both'}", "--examples"]) == 0
    page = (tmp_path / "old" / "both" / "report.html").read_text()
    assert "†" in page
    assert "Map of user" in page
    return page


def test_a_joined_report_keeps_its_tests_and_maps_when_its_parent_is_renamed(joined, planted, tmp_path):
    (tmp_path / "old").rename(tmp_path / "new")
    run("BPR", **planted, **SMALL, epochs=9, output=tmp_path / "old" / "BPR", report=False)  # takes the old path
    assert main(["report", str(tmp_path / "new" / "both")]) == 0
    assert (tmp_path / "new" / "both" / "report.html").read_text() == joined


def test_a_joined_report_whose_run_is_gone_is_not_overwritten(joined, tmp_path, capsys):
    shutil.rmtree(tmp_path / "old" / "BPR")
    assert main(["report", str(tmp_path / "old" / "both")]) == 2
    assert "no longer there" in capsys.readouterr().err
    assert (tmp_path / "old" / "both" / "report.html").read_text() == joined


@pytest.mark.parametrize(("deleted", "untested"), [("BPR", "BPR"), ("OwnVisits", "BPR, Visitors")])
def test_a_gap_whose_sums_are_deleted_is_called_not_tested(planted, tmp_path, deleted, untested):
    run("BPR", **planted, **SMALL, epochs=1, metrics="precision", topk=5, output=tmp_path)
    assert "not tested" not in (tmp_path / "report.html").read_text()
    shutil.rmtree(tmp_path / f"{deleted}-1")
    assert main(["report", str(tmp_path)]) == 0
    for name in ("report.html", "results.md", "results.tex"):
        assert f"not tested against the best, however large the gap: {untested}." in (tmp_path / name).read_text()
    assert next(line for line in (tmp_path / "results.md").read_text().splitlines() if "| BPR" in line).endswith("‡△ |")


def test_a_slice_says_how_much_of_it_ownvisits_answered(planted, tmp_path):
    results = run("BPR", **planted, **SMALL, epochs=1, cold_users=0.25, output=tmp_path)
    share = results.runs[0].slices["future"]["short histories"]["fallback_share"]
    assert 0 < share < 1
    slices = (tmp_path / "results.md").read_text().partition("## Slices")[2]
    assert "OwnVisits answered for BPR: " in slices
    assert f"{share:.1%} of short histories" in slices
    assert ["§" in line for line in slices.splitlines() if line.startswith(("| BPR", "| Visitors"))].count(True) == 1


def test_redoing_one_part_of_a_reproduction_keeps_the_others_on_the_page(planted, tmp_path):
    options = planted | {"output": tmp_path, "epochs": 1, "seeds": 1, "embedding_size": 8}
    reproduce("mtpr", only=["ablations", "weights"], quick=True, **options)
    before = (tmp_path / "report.html").read_text().split("<h2>")[1:]
    assert len(reproduce("mtpr", only=["cases"], resume=True, **options).tables) == 2  # with the verdicts
    after = (tmp_path / "report.html").read_text().split("<h2>")[1:]
    assert [part.partition("</table>")[0] for part in after[:3]] == [part.partition("</table>")[0] for part in before]
    assert "--examples=True" in after[3]
    assert "This holds for: ablations, weights." in (tmp_path / "report.html").read_text()


def test_only_a_run_that_asks_names_users_or_places_outside_the_saved_models(tmp_path):
    checkins = [
        (f"secret{user}", f"secret-{(user + step) % 24}", START + 3600 * step)
        for user in range(9)
        for step in range(20)
    ]
    write_dataset(tmp_path, "mine", checkins, [(f"secret-{poi}", 1 + poi / 100, 103) for poi in range(24)])
    folder = run(
        "OwnVisits", "mine", data_path=tmp_path, output=tmp_path / "run", save_lists=True, save_split=True
    ).output
    private = {folder / name for name in ("OwnVisits-2020", "Visitors-2020", "split")}
    for path in folder.rglob("*"):
        if path in private or path.parent in private:
            assert mode(path) == (0o700 if path.is_dir() else 0o600), path
        elif path.is_file():
            assert b"secret" not in path.read_bytes(), path

    assert main(["report", str(folder), "--examples=True"]) == 0
    assert "secret" in (folder / "report.html").read_text()
    assert mode(folder / "report.html") == 0o600
    (folder / "report.html").chmod(0o640)
    assert main(["report", str(folder), "--examples=True"]) == 0
    assert mode(folder / "report.html") == 0o640


def test_dated_data_is_split_in_time_by_default_and_every_table_says_so(planted, tmp_path, capsys):
    assert main(["run", "--model=Visitors", *flags(planted | {"split": None, "output": tmp_path})]) == 0
    assert "split: global" in capsys.readouterr().out
    assert json.loads((tmp_path / "results.json").read_text())["settings"]["split"] == "global"
    headings = [line for line in (tmp_path / "results.md").read_text().splitlines() if line.startswith("## ")]
    assert [heading for heading in headings if "split: global" not in heading] == [
        "## Efficiency: planted",
        "## Statistics of the data",
        "## Protocol",
    ]
    assert all("global" in line for line in (tmp_path / "results.csv").read_text().splitlines()[1:])
    assert (tmp_path / "results.tex").read_text().count("split: global") == 3


def test_distance_cannot_choose_epochs_without_coordinates(tmp_path):
    write_dataset(
        tmp_path, "mine", [(user, (user + step) % 24, START + step) for user in range(9) for step in range(20)]
    )
    with pytest.raises(UserError, match="distance needs coordinates"):
        run("BPR", "mine", data_path=tmp_path, output=tmp_path / "run", valid_metric="distance@5")
