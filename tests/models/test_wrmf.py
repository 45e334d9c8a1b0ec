import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.models.layers.least_squares import LeastSquares
from recbole_poi.training.saved import load_model
from tests.building import trained, training_queries, untrained


def by_equation_4(fixed, reg_weight, confidence):
    """A full system for each row, in float64. `confidence` is dense, and 0 where a row has no entry."""
    fixed = fixed.astype(np.float64)
    penalty = reg_weight * np.eye(fixed.shape[1])
    return np.stack([np.linalg.solve(fixed.T * row.clip(min=1) @ fixed + penalty, row @ fixed) for row in confidence])


def users_by_equation_4(model, counts):
    confidence = model.confidence(counts) * (counts > 0)
    users = by_equation_4(model.factors.numpy(), model.settings.reg_weight, confidence.numpy())
    return torch.from_numpy(users).float()


def random_rows(width, reg_weight, most_confidence):
    """Rows of every size, from none of the columns to all of them."""
    random = np.random.default_rng(0)
    fixed = (random.normal(size=(300, width)) * np.geomspace(1, 0.01, width)).astype(np.float32)
    observed = random.random((200, 300)) < np.linspace(0, 1, 200)[:, None] ** 2
    confidence = (observed * most_confidence ** random.random(observed.shape)).astype(np.float32)
    shared = fixed.T @ fixed + reg_weight * np.eye(width)
    return fixed, LeastSquares(torch.from_numpy(fixed), torch.from_numpy(shared)), confidence


def test_one_visit_with_confidence_three_gives_a_factor_of_three_quarters():
    factors, _ = LeastSquares(torch.ones(1, 1), torch.tensor([[2.0]])).solve(csr_array([[3.0]]))
    assert factors.item() == pytest.approx(0.75, rel=2e-7)  # one step of a float32


@pytest.mark.parametrize(("width", "reg_weight", "most_confidence"), [(128, 60, 50), (5, 1, 1), (64, 0.01, 10_000)])
def test_conjugate_gradients_give_the_solution_of_the_full_system(width, reg_weight, most_confidence):
    fixed, solver, confidence = random_rows(width, reg_weight, most_confidence)
    expected = by_equation_4(fixed, reg_weight, confidence) @ fixed.T
    factors, explained = solver.solve(csr_array(confidence))
    np.testing.assert_allclose(factors.numpy() @ fixed.T, expected, atol=1e-4 * abs(expected).max())
    assert explained == pytest.approx((confidence * expected).sum(), rel=1e-5)


def test_several_threads_give_the_factors_of_one(monkeypatch):
    _, solver, confidence = random_rows(16, 1, 50)
    rows = csr_array(np.tile(confidence, (2, 1)))
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(solver.solve(rows)[0])
    assert torch.equal(*results)


def test_each_sweep_lowers_the_papers_objective_and_reports_it(planted):
    fit = untrained("WRMF", **planted, embedding_size=4, reg_weight=2, use_gpu=False)
    model = fit.model
    counts = fit.dataset.histories.counts(model.n_items)
    optimizations = []
    for epoch in range(1, 5):
        users = users_by_equation_4(model, counts)
        reported = model.fit_epoch(fit.dataset, epoch)["loss"].item() * (model.n_users - 1)
        errors = model.confidence(counts) * ((counts > 0).float() - users @ model.factors.T).square()
        optimizations.append((errors.sum() + 2 * (users.square().sum() + model.factors.square().sum())).item())
        assert reported == pytest.approx(optimizations[-1], rel=1e-3)
    assert optimizations == sorted(optimizations, reverse=True)


@pytest.mark.parametrize(("form", "expected"), [("log", 1 + 2 * 1.3863), ("linear", 7)])
def test_confidence_grows_with_visits(planted, form, expected):
    model = untrained("WRMF", **planted, confidence=form, alpha=2, epsilon=1).model
    assert model.confidence(torch.tensor([0, 3])).tolist() == pytest.approx([1, expected], abs=1e-3)


def test_a_stranger_with_a_users_history_gets_that_users_scores(planted):
    fit = untrained("WRMF", **planted)
    fit.model.fit_epoch(fit.dataset, 1)
    queries = training_queries(fit)
    scores = fit.ranker.scores(queries)
    assert torch.equal(fit.ranker.scores(replace(queries, user=torch.zeros_like(queries.user))), scores)
    assert not torch.equal(scores[0], scores[1])


def test_training_ends_with_a_validation_at_the_first_flat_epoch(planted):
    epochs = trained("WRMF", **planted, loss_tolerance=0.001, eval_step=100).trainer.progress.epochs
    losses = np.array([epoch["losses"]["loss"] for epoch in epochs])
    falls = 1 - losses[1:] / losses[:-1]
    assert falls[-1] < 0.001 <= falls[:-1].min()
    assert "valid" in epochs[-1]


def test_a_refit_reaches_the_chosen_epoch_though_its_loss_is_flat_sooner(planted):
    fit = trained("WRMF", **planted, loss_tolerance=0.9)
    fit.trainer.progress.best_epoch["new"] = 5
    assert len(fit.again("valid").trainer.progress.epochs) == 5


def test_a_model_saved_without_the_key_loss_tolerance_scores_by_equation_4(planted, tmp_path):
    fit = trained("WRMF", **planted, epochs=3, use_gpu=False)
    fit.trainer.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    del description["settings"]["loss_tolerance"]
    (tmp_path / "model.json").write_text(json.dumps(description))
    queries, loaded = training_queries(fit), Ranker(*load_model(tmp_path).trained("future"))
    expected = users_by_equation_4(fit.model, queries.history.counts(fit.model.n_items)) @ fit.model.factors.T
    torch.testing.assert_close(loaded.scores(queries), expected)
