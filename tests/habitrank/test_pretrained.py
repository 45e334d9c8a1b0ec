"""The shipped weights, on made-up data that they have never seen."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import recbole_poi
from pretraining.measure import beside_reference
from pretraining.sets import SETS
from pretraining.soap import Soap
from recbole_poi.core.tasks import TASKS
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.habitrank.features import NAMES
from recbole_poi.habitrank.network import PRETRAINED_HIDDEN_SIZE, SHIPPED
from recbole_poi.models.habitrank.network import WithNetworks
from recbole_poi.models.habitrank.pretrained import weights_file
from recbole_poi.training.finetuning import is_clear_gain
from tests.building import trained, training_queries
from tests.cities import write_dataset

pytestmark = pytest.mark.xdist_group("HabitRank")

START = 1_699_833_600


def networks(hidden_size=PRETRAINED_HIDDEN_SIZE, without=()):
    made = WithNetworks()
    made.add_networks(hidden_size, without)
    return made


def test_the_file_is_small_and_holds_only_the_networks():
    assert SHIPPED.stat().st_size < 1_000_000
    assert {name: each.shape for name, each in load_file(SHIPPED).items()} == {
        name: each.shape for name, each in networks().state_dict().items()
    }


def assert_is_pretrained(fit):
    for task in TASKS:
        fit.trainer.use(task)
        torch.testing.assert_close(fit.model.state_dict(), load_file(SHIPPED), rtol=0, atol=0, check_device=False)


def test_pretrained_fits_nothing_and_beats_counting_and_finetuned_moves_on_from_it(planted):
    frozen, tuned, counting = (
        trained(name, **planted) for name in ("HabitRank-Pretrained", "HabitRank-Finetuned", "OwnVisits")
    )
    assert_is_pretrained(frozen)
    tuned.trainer.use("next")
    assert torch.equal(tuned.model.scorer.mean, frozen.model.scorer.mean)
    torch.testing.assert_close(tuned.model.near_scorer.state_dict(), frozen.model.near_scorer.state_dict())
    mrr = [fit.trainer.progress.best_figures["next"]["mrr@10"] for fit in (counting, frozen, tuned)]
    assert mrr[0] < mrr[1] < mrr[2]


@pytest.mark.parametrize(
    "changes",
    [{"learning_rate": 3.0}, {"eval_step": 0}],
    ids=["a loss", "no validation"],
)
def test_finetuned_keeps_the_pretrained_weights_unless_validation_shows_a_gain(planted, changes):
    fit = trained("HabitRank-Finetuned", **planted, **changes)
    assert_is_pretrained(fit)
    assert_is_pretrained(fit.again("all"))


def test_finetuning_that_is_thrown_away_is_not_marked_as_still_improving(planted, tmp_path):
    settings = {"learning_rate": 3.0, "passes": 1, "counting_models": False, "report": False}
    (run,) = recbole_poi.run("HabitRank-Finetuned", **planted, output=tmp_path, **settings).runs
    assert set(run.best_epoch.values()) == {1}
    assert len(run.passes) == 1
    assert run.best_at_last_pass == []


def test_a_refit_finetunes_only_the_tasks_that_gained_in_validation(planted):
    refit = trained("HabitRank-Finetuned", **planted, tasks="next").again("all")
    shipped = load_file(SHIPPED)["scorer.first.weight"]
    kept = {}
    for task in TASKS:
        refit.trainer.use(task)
        kept[task] = torch.equal(refit.model.scorer.first.weight.cpu(), shipped)
    assert kept == {"future": True, "new": True, "next": False}


@pytest.mark.parametrize(
    ("gains", "is_clear"),
    [([1] * 6, True), ([1] * 5 + [0] * 50, False), ([1, -1] * 50 + [1] * 15, False), ([1, -1] * 50 + [1] * 25, True)],
)
def test_a_gain_is_clear_if_chance_would_seldom_give_it(gains, is_clear):
    assert is_clear_gain(np.array(gains)) == is_clear


@pytest.mark.parametrize("model", ["HabitRank-Pretrained", "HabitRank-Finetuned"])
@pytest.mark.parametrize("columns", [0, 3, 4], ids=["no coordinates", "no categories", "both"])
@pytest.mark.parametrize("step", [DAY, 7 * HOUR], ids=["dates", "hours"])
def test_a_town_of_fifty_checkins_gets_its_habits_first(tmp_path, model, columns, step):
    visits = [
        (user, f"p{poi}", START + n * step)
        for user in range(5)
        for n, poi in enumerate([user, 5, user, 6, user, user + 7, user, 5, user, user])
    ]
    pois = [(f"p{poi}", 48 + poi / 100, 11, "ab"[poi % 2])[:columns] for poi in range(12)] if columns else None
    write_dataset(tmp_path, "town", visits, pois)
    fit = trained(model, dataset="town", data_path=str(tmp_path), split="last", topk=1)
    first = fit.ranker.top_k(training_queries(fit), 1).poi[:, 0]
    assert fit.dataset.id2token("item_id", first.numpy()).tolist() == [f"p{user}" for user in range(5)]


@pytest.mark.parametrize("without", [[], ["geography"]])
def test_finetuning_brings_in_what_pretraining_never_saw_unless_it_is_switched_off(planted, tmp_path, without):
    (tmp_path / "weights").write_bytes(weights_file(networks(without=["geography"]), []))
    settings = {"pretrained_weights": str(tmp_path / "weights"), "without_features": without, "passes": 1}
    fit, column = trained("HabitRank-Finetuned", **planted, **settings), NAMES.index("km_from_last")
    fit.trainer.use("next")
    scorer = fit.model.scorer
    assert fit.trainer.progress.best_epoch["next"] == 2
    assert (bool(scorer.used[column]), bool(scorer.mean[column] > 0)) == (not without, not without)


def test_soap_learns_from_the_difference_of_two_like_features_sooner_than_adamw():
    random, errors = torch.Generator().manual_seed(0), []
    features = torch.randn(500, 1, generator=random) + 0.03 * torch.randn(500, 2, generator=random)
    for optimizer_of in (lambda weights: Soap(weights, 0.02, 0), lambda weights: torch.optim.AdamW(weights, 0.02)):
        weight = torch.zeros(1, 2, requires_grad=True)
        optimizer = optimizer_of([weight])
        for _ in range(200):
            optimizer.zero_grad()
            error = (features @ weight[0] - features @ torch.tensor([3.0, -1.0])).square().mean()
            error.backward()
            optimizer.step()
        errors.append(error.item())
    assert errors[0] < errors[1] / 10


def test_a_ratio_is_the_mean_over_the_metrics_that_a_set_supports():
    def figures(future):
        return {"future": {"precision@5": future}, "new": {"pooledrecall@10": 0.1}, "next": {"queries": 0}}

    table = beside_reference("yelp", {"HabitRank": figures(0.2), "mine": figures(0.4)})
    assert table["ratio"].tolist() == pytest.approx([1, 1.5])


def test_a_table_says_when_the_weights_have_learnt_from_its_data(planted, tmp_path):
    (tmp_path / "mine.safetensors").write_bytes(weights_file(networks(), ["planted"]))
    for name, weights in (("seen", str(tmp_path / "mine.safetensors")), ("unseen", None)):
        recbole_poi.run("HabitRank-Pretrained", **planted, output=tmp_path / name, pretrained_weights=weights)
        said = "Not a fair test of HabitRank-Pretrained" in (tmp_path / name / "results.md").read_text()
        rows = pd.read_csv(tmp_path / name / "results.csv")
        assert said == (name == "seen")
        assert set(rows["model"][rows["pretrained_on_this_data"]]) == ({"HabitRank-Pretrained"} if said else set())
    (tmp_path / "mine.safetensors").unlink()
    assert len(recbole_poi.load(tmp_path / "seen/HabitRank-Pretrained-2020").recommend(k=1))


def test_the_shipped_weights_name_all_that_they_learnt_from(planted):
    model = trained("HabitRank-Pretrained", **planted).model
    assert all(map(model.has_learnt_from, [*SETS, "gowalla", "gowalla-snap", "foursquare-nyc", "brightkite"]))
    assert not any(map(model.has_learnt_from, ["demo", "foursquare-tky"]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "can't be read"),
        (b"text", "can't be read"),
        (weights_file(networks(8), []), "another release"),
    ],
    ids=["missing", "text", "another size"],
)
def test_other_weights_are_refused_with_the_cause(planted, tmp_path, content, message):
    if content:
        (tmp_path / "weights").write_bytes(content)
    with pytest.raises(recbole_poi.UserError, match=re.escape(message)):
        trained("HabitRank-Pretrained", **planted, pretrained_weights=str(tmp_path / "weights"))
