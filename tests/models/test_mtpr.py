import json
from copy import deepcopy

import pytest
import torch
from torch import nn

from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.models.layers.sampling import LogitBatchNorm, SamplingSettings, ScoredPOIs
from recbole_poi.models.layers.window_lstm import WindowLSTM
from recbole_poi.models.sequential.mtpr import MTPR, prediction_loss
from recbole_poi.training.checkpoint import snapshot
from recbole_poi.training.saved import load_model
from tests.building import quick, trained, training_queries, untrained
from tests.cities import write_dataset


@pytest.fixture
def four_pois(tmp_path):
    """One training row, whose target lies at (.2, .9) of the map."""
    pois = [("a", 0, 0), ("b", 10, 10), ("c", 5, 5), ("d", 2, 9)]
    write_dataset(tmp_path, "four", [("u", poi, 1000 * step) for step, poi in enumerate("abcdab")], pois)
    return {"dataset": "four", "data_path": str(tmp_path), "full_windows": True, "use_gpu": False}


def test_the_losses_of_a_hand_worked_case(four_pois):
    fit = untrained("MTPR", **four_pois)
    model, batch = fit.model, next(iter(fit.train_data))
    for layer in (model.generator.poi_weights, model.generator.location_head[2], model.discriminator.verdict[1]):
        for weight in layer.parameters():
            nn.init.zeros_(weight)
    generated = model.generate(batch)
    losses = model.generator_losses(batch, generated) | model.discriminator_losses(batch, generated)
    expected = {"prediction": 2.2493, "location": 0.125, "adversarial": -0.6931, "generator": 1.0235}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        expected | {"discriminator": 1.3863}, abs=1e-4
    )


def test_even_attention_leaves_the_users_embedding_as_it_is(four_pois):
    fit = untrained("MTPR", **four_pois)
    encoder = fit.model.generator.encoder
    for weight in encoder.attention.parameters():
        nn.init.zeros_(weight)
    taste, _ = encoder(fit.model.generate(next(iter(fit.train_data))).context)
    torch.testing.assert_close(taste[0], encoder.users.weight[1])


def by_torchs_cell(lstm, inputs, steps):
    state = None
    for step in inputs[steps]:
        state = nn.LSTMCell.forward(lstm, step, state)
    return state[0]


@pytest.mark.parametrize("window", [1, 3, 5])
def test_the_unrolled_lstm_has_the_state_and_the_gradients_of_torchs(window):
    torch.manual_seed(0)
    lstm, inputs, steps = WindowLSTM(5, 4), torch.randn(6, 5, requires_grad=True), torch.randint(6, (window, 7))
    of_state = torch.randn(7, 4)
    results = []
    for state in (lstm.last_state(inputs, steps), by_torchs_cell(lstm, inputs, steps)):
        results.append([state, *torch.autograd.grad(state, [inputs, *lstm.parameters()], of_state)])
    torch.testing.assert_close(*results)


def test_at_full_size_the_losses_and_gradients_are_those_of_plain_torch_in_float64(planted, monkeypatch):
    fit = untrained("MTPR", **planted, dropout_prob=0, use_gpu=False)
    batch = next(iter(fit.train_data))
    assert len(batch) == 512  # enough for the products to go to oneDNN

    def losses_and_gradients(model):
        generated = model.generate(batch)
        generated = generated._replace(p=generated.p.to(model.places.dtype))
        losses = model.generator_losses_alone(batch, generated) | model.discriminator_losses(batch, generated)
        gradients = torch.autograd.grad(losses["generator"] + losses["discriminator"], [*model.parameters()])
        return [*losses.values(), *gradients]

    def equation_5(p, target, binary):
        return nn.functional.binary_cross_entropy(p, nn.functional.one_hot(target, p.size(1)).to(p)) * p.size(1)

    ours = losses_and_gradients(fit.model)
    monkeypatch.setattr(WindowLSTM, "last_state", by_torchs_cell)
    monkeypatch.setattr("recbole_poi.models.sequential.mtpr.prediction_loss", equation_5)
    for our, plain in zip(ours, losses_and_gradients(deepcopy(fit.model).double()), strict=True):
        assert (our - plain).norm() <= 1e-3 * plain.norm()


@pytest.mark.parametrize("sure_of", [0, 1])
def test_the_binary_loss_is_finite_for_a_generator_that_is_sure(sure_of):
    p = nn.functional.one_hot(torch.tensor([sure_of]), 2000).float()
    assert prediction_loss(p, torch.tensor([0]), True).item() == pytest.approx(sure_of * (69.08 + 13.8), abs=0.1)


def test_each_players_step_moves_all_of_its_weights_and_none_of_the_others(planted):
    fit = untrained("MTPR", **planted, **quick("MTPR"))
    batch = next(iter(fit.train_data))
    generated = fit.model.generate(batch)
    for player, step in (("discriminator", fit.trainer.discriminator_step), ("generator", fit.trainer.generator_step)):
        before = snapshot(fit.model)
        step(batch, generated)
        moved = {name for name, weight in snapshot(fit.model).items() if not torch.equal(weight, before[name])}
        assert moved == {name for name in before if name.startswith(player)}


class WithOwnLayers(MTPR):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.extra = nn.Embedding(self.n_items, 1, sparse=True)
        self.scale = nn.Parameter(torch.ones(()))

    def generator_losses(self, batch, generated):
        losses = super().generator_losses(batch, generated)
        return losses | {"generator": losses["generator"] + self.scale * self.extra(batch[self.ITEM_ID]).mean()}


@pytest.mark.parametrize("use_discriminator", [True, False])
def test_a_subclasss_own_weights_are_trained_with_the_generator(planted, use_discriminator):
    fit = untrained(WithOwnLayers, **planted, **quick("MTPR")["MTPR"], use_discriminator=use_discriminator)
    batch, before = next(iter(fit.train_data)), snapshot(fit.model)
    fit.trainer.generator_step(batch, fit.model.generate(batch))
    moved = {name for name, weight in snapshot(fit.model).items() if not torch.equal(weight, before[name])}
    assert moved == {"extra.weight", "scale"} | {name for name in before if name.startswith("generator")}


def test_the_adversarial_loss_reaches_the_generator(planted):
    fit = untrained("MTPR", **planted, **quick("MTPR"))
    model, batch = fit.model, next(iter(fit.train_data))
    model.generator_losses(batch, model.generate(batch))["adversarial"].backward()
    assert model.generator.poi_weights.weight.grad.abs().sum() > 0


@pytest.mark.parametrize(("name", "moves"), [("MTPR", True), ("MTPR-NoGeo", False)])
def test_only_nogeo_ignores_coordinates(name, moves, tmp_path):
    scores = []
    for folder, latitude in (("one", 2), ("other", 7)):
        checkins = [("u", poi, 1000 * step) for step, poi in enumerate("abcabc")]
        write_dataset(tmp_path, folder, checkins, [("a", 0, 0), ("b", 10, 10), ("c", latitude, 5)])
        fit = untrained(name, dataset=folder, data_path=str(tmp_path))
        scores.append(fit.ranker.top_k(training_queries(fit), 3).score)
    assert torch.equal(*scores) != moves


@pytest.mark.parametrize(
    ("name", "options", "losses"),
    [
        ("MTPR", {}, ["discriminator", "generator", "prediction", "location", "adversarial"]),
        ("MTPR", {"alternate": "epoch"}, ["discriminator", "generator", "prediction", "location", "adversarial"]),
        ("MTPR-NoGeo", {}, ["discriminator", "generator", "prediction", "adversarial"]),
        ("MTPR-NoGen", {}, ["generator", "prediction", "location"]),
    ],
)
def test_every_loss_is_logged(planted, name, options, losses):
    fitted = trained(name, **planted, **{name: quick(name)[name] | options | {"epochs": 1}})
    assert list(fitted.trainer.progress.epochs[0]["losses"]) == losses


def test_a_weighted_sum_over_sampled_pois_is_unbiased():
    torch.manual_seed(0)
    samples = [
        ScoredPOIs.of(torch.tensor([3, 3, 90]), 101, SamplingSettings(sample_above=1, sampled_pois=20))[:2]
        for _ in range(1000)
    ]
    assert all({3, 90} <= set(pois.tolist()) for pois, _ in samples)
    assert sum((pois * weights).sum() for pois, weights in samples) / 1000 == pytest.approx(5050, rel=0.02)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_it_learns_from_sampled_pois_too(planted, batch_norm):
    settings = quick("MTPR")["MTPR"] | {"batch_norm": batch_norm}
    figures = [
        trained("MTPR", **planted, MTPR=settings | options).trainer.progress.best_figures["next"]["hit@10"]
        for options in ({}, {"sample_above": 10, "sampled_pois": 8})
    ]
    assert min(figures) > 0.8


def test_the_binary_losss_written_out_gradient_is_its_derivative():
    p = torch.rand(4, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).softmax(1).requires_grad_()
    assert torch.autograd.gradcheck(lambda p: 0.7 * prediction_loss(p, torch.tensor([0, 5, 2, 2]), True), p)


def test_logits_are_normalised_by_poi_and_only_the_scored_pois_statistics_move():
    norm, scored = LogitBatchNorm(5, sparse=False), ScoredPOIs(torch.tensor([1, 3]), torch.ones(2), True)
    logits = norm(torch.tensor([[1.0, 10.0], [3.0, 30.0]]), scored, biases=torch.tensor([0.0, 5.0]))
    torch.testing.assert_close(logits, torch.tensor([[-1.0, 4.0], [1.0, 6.0]]))
    assert norm.running_mean.tolist() == pytest.approx([0, 0.2, 0, 2, 0])
    assert norm.running_var.tolist() == pytest.approx([1, 1.1, 1, 20.9, 1])


def test_batch_norm_takes_a_batch_of_one_row(four_pois):
    fit = untrained("MTPR-Paper", **four_pois)
    batch = next(iter(fit.train_data))
    assert len(batch) == 1
    assert fit.model.train().calculate_loss(batch).isfinite()


def test_a_paper_model_that_was_saved_without_the_key_batch_norm_gives_its_lists(planted, tmp_path):
    settings = quick("MTPR-Paper")["MTPR-Paper"] | {"epochs": 1, "batch_norm": False}
    fit = trained("MTPR-Paper", **planted, **settings, use_gpu=False)
    fit.trainer.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    del description["settings"]["batch_norm"]
    (tmp_path / "model.json").write_text(json.dumps(description))
    queries, loaded = training_queries(fit), Ranker(*load_model(tmp_path).trained("future"))
    assert torch.equal(loaded.top_k(queries, 5).poi, fit.ranker.top_k(queries, 5).poi)
