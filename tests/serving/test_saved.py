import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import recbole_poi
from recbole_poi import UserError
from recbole_poi.training import saved as saving
from tests.serving.town import Witness

BRIEFLY = {"tasks": "future", "counting_models": False, "report": False}
FILES = ["checkins.safetensors", "model.json", "pois.parquet", "users.parquet", "weights.safetensors"]


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved / "MTPR-2020-all", tmp_path / "model"))


def edit(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def test_the_folder_holds_the_documented_files_and_no_path(folder, saved):
    manual = (Path(__file__).parents[2] / "docs" / "saved-models.md").read_text(encoding="utf-8")
    assert sorted(path.name for path in folder.iterdir()) == FILES
    assert all(f"`{name}`" in manual for name in FILES)
    assert len({(folder / name).stat().st_mode for name in FILES}) == 1
    assert saved.parent.name not in (folder / "model.json").read_text()


@pytest.mark.parametrize("name", FILES)
def test_a_cut_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(UserError, match=f"is damaged: {name}"):
        recbole_poi.load(folder)
    (folder / name).unlink()
    with pytest.raises(UserError, match=name):
        recbole_poi.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: it.update(format_version=4, dataset=None), "format version 4.*Upgrade"),
        (lambda it: it.pop("format_version"), "damaged: model.json has no format_version"),
        (lambda it: it.update(packaged_model="Oracle"), "holds a Oracle, which this recbole-poi lacks"),
        (lambda it: it.update(best_epoch={"next": 2}), "damaged: in model.json, best_epoch"),
        (lambda it: it["dataset"].update(n_pois=5), "damaged: the sizes"),
        (lambda it: it["dataset"].update(n_users=5), "damaged: the sizes"),
        (lambda it: it["settings"].update(tasks=[]), "damaged: in model.json, tasks"),
        (lambda it: it["settings"].update(window="three"), "damaged: in model.json, window"),
        (lambda it: it["settings"].update(hidden_size=3), "weights in .* don't fit MTPR"),
    ],
)
def test_a_wrong_description_gets_a_clear_message(folder, change, message):
    edit(folder, change)
    with pytest.raises(UserError, match=message):
        recbole_poi.load(folder)


def test_a_runs_folder_lists_its_models(saved):
    with pytest.raises(UserError, match="It holds: MTPR-2020, MTPR-2020-all"):
        recbole_poi.load(saved)
    with pytest.raises(UserError, match="isn't a folder"):
        recbole_poi.load(saved / "results.json")


def test_a_folder_cannot_make_the_loader_import_anything(folder, tmp_path, monkeypatch):
    (tmp_path / "uninvited.py").write_text("class Model: ...")
    monkeypatch.syspath_prepend(tmp_path)
    for packaged, message in [(None, "--model_class=uninvited:Model"), ("uninvited:Model", "lacks")]:
        edit(folder, lambda it, packaged=packaged: it.update(packaged_model=packaged, own_class="uninvited:Model"))
        with pytest.raises(UserError, match=message):
            recbole_poi.load(folder)
    assert "uninvited" not in sys.modules


def test_an_own_class_is_named_by_its_path_and_only_where_there_is_one(saved):
    assert recbole_poi.load(saved / "Witness-2020", "tests.serving.town:Witness").name == "Witness"
    with pytest.raises(UserError, match="Leave out --model_class"):
        recbole_poi.load(saved / "MTPR-2020", Witness)


def test_a_folder_cannot_make_recbole_unpickle_pretrained_weights(planted, tmp_path, monkeypatch):
    recbole_poi.run("NeuMF", **planted, output=tmp_path, epochs=1, **BRIEFLY)
    edit(tmp_path / "NeuMF-2020", lambda it: it["settings"].update(use_pretrain=True, mf_pretrain_path="mf.pth"))
    monkeypatch.delattr(torch, "load")
    assert len(recbole_poi.load(tmp_path / "NeuMF-2020").recommend("a00")) == 10


def test_a_model_from_a_gpu_loads_on_the_cpu(folder, monkeypatch, saved):
    expected = recbole_poi.load(saved / "MTPR-2020-all").recommend("u1")
    edit(folder, lambda it: it["settings"].update(use_gpu=True, gpu_id="7", enable_amp=True))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    pd.testing.assert_frame_equal(recbole_poi.load(folder).recommend("u1"), expected)


def test_a_loaded_model_needs_its_files_no_more(folder):
    loaded = recbole_poi.load(folder)
    before = loaded.recommend()
    for name in FILES:
        with (folder / name).open("r+b") as file:
            file.write(bytes((folder / name).stat().st_size))
    pd.testing.assert_frame_equal(loaded.recommend(), before)


def test_loading_leaves_the_callers_random_numbers_alone(folder):
    def drawn_after(action):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(1)
        action()
        return random.random(), np.random.rand(), torch.rand(1).item()

    assert drawn_after(lambda: recbole_poi.load(folder)) == drawn_after(lambda: None)


def test_a_failed_save_leaves_no_folder(planted, tmp_path, monkeypatch):
    def disk_full(path):
        raise OSError("No space left on device")

    monkeypatch.setattr(saving, "file_sha256", disk_full)
    with pytest.raises(UserError):
        recbole_poi.run("Visitors", **planted, output=tmp_path, **BRIEFLY)
    assert list(tmp_path.glob("*Visitors*")) == []
