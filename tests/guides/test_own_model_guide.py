import re

import pytest
import torch

import recbole_poi
from recbole_poi.data.batches import BatchBuilder
from tests.building import untrained
from tests.docs import ROOT
from tests.guides.harness import reading

GUIDE = (ROOT / "docs/guides/own-model.md").read_text(encoding="utf-8")

# A smaller city and shorter training.
SUBSTITUTIONS = {
    "--dataset=demo": "--dataset=demo --demo_users=30 --epochs=2 --report=False",
    "CategoryMTPR,MTPR": "CategoryMTPR,MTPR --category_weight=0.1 --output=mtpr",
}


def test_the_guide_can_be_followed(tmp_path):
    with reading("own-model.md", tmp_path, SUBSTITUTIONS) as reader:
        reader.follow()
    assert recbole_poi.open_results(reader.folder / "mtpr").runs[0].settings["category_weight"] == 0.1


def table_under(heading):
    """Each name in the table's first column, with the other cells of its row."""
    _, *rows = GUIDE.partition(f"\n{heading}\n")[2].partition("\n\n")[0].splitlines()
    cells = [[cell.strip() for cell in row.strip("|").split("|")] for row in rows]
    return {name: others for names, *others in cells for name in re.findall("`(.*?)`", names)}


def shape(written, rows, pois):
    sizes = {"batch": rows, "POIs": pois}
    return tuple(sizes.get(size) or int(size) for size in written.strip("[]").split(", "))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return {"dataset": "demo", "data_path": str(tmp_path_factory.mktemp("atomic")), "demo_users": 30, "use_gpu": False}


def batches(model, **properties):
    """The training part, a training batch, and each task's batch for scoring."""
    fit = untrained(model, **properties)
    dataset = fit.train_data.dataset
    scoring = {each.queries.task.name: BatchBuilder(dataset).batch(each.queries) for each in fit.valid_data}
    return dataset, next(iter(fit.train_data)), scoring


@pytest.mark.parametrize("model", ["MTPR", "SGANet"])
def test_the_table_has_exactly_the_fields_of_a_batch_with_their_shapes(demo, model):
    table = table_under("| Field | Shape | In training | In scoring |")
    fields = {name: cells for name, cells in table.items() if not name.startswith("batch.")}
    dataset, training, scoring = batches(model, **demo)
    assert set(training.columns) == (set(fields) if model == "MTPR" else {"user_id"})
    for batch in scoring.values():
        assert set(batch.columns) == {name for name, (*_, in_scoring) in fields.items() if in_scoring != "absent"}
        assert not batch["item_id"].any()
    for batch in (training, *scoring.values()):
        for name in batch.columns:
            assert batch[name].shape == shape(fields[name][0], len(batch), dataset.item_num)
    if model == "SGANet":
        assert torch.equal(training.history.lengths, dataset.timelines.lengths[training["user_id"]])


@pytest.mark.parametrize("query_time", [False, True])
def test_the_fields_hold_what_the_table_says(demo, query_time):
    dataset, training, scoring = batches("MTPR", **demo, query_time=query_time)
    target = dataset.timelines.offsets[training["user_id"]] + training.history.lengths
    assert torch.equal(training["item_id"], dataset.timelines.poi[target])
    assert torch.equal(training["timestamp"], dataset.timelines.time[target])
    assert torch.equal(training["category"], dataset.places.category[training["item_id"]])
    assert torch.equal(training.now, training["timestamp"] if query_time else training.history.latest("time"))
    assert set(scoring) == {"next", "future", "new"}
    for task, batch in {None: training, **scoring}.items():
        assert batch.task == task
        assert torch.equal(batch["item_id_list"], batch.history.padded(50))
        assert torch.equal(batch["item_length"], (batch["item_id_list"] > 0).sum(dim=1))
        is_told = query_time and task in (None, "next")
        assert torch.equal(batch.now, batch.history.latest("time")) != is_told


def test_the_calls_on_a_history_have_the_shapes_that_the_table_gives(demo):
    dataset, training, scoring = batches("MTPR", **demo)
    calls = table_under("| Call | Shape | Gives |")
    assert len(calls) == 4
    for batch in (training, scoring["next"]):
        for call, (written, _) in calls.items():
            given = eval(call, {"batch": batch, "n_items": dataset.item_num})
            assert given.shape == shape(written, len(batch), dataset.item_num)
