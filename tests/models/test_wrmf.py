from dataclasses import replace

import pytest
import torch

from recbole_poi.models.general.wrmf import solve
from tests.building import training_queries, untrained


def test_one_visit_with_confidence_three_gives_a_factor_of_three_quarters():
    first = torch.zeros(1, dtype=torch.long)
    assert solve(torch.ones(1, 1), torch.tensor([[2.0]]), first, first, torch.tensor([3.0]), 1).item() == 0.75


def test_each_sweep_lowers_the_papers_objective_and_reports_it(planted):
    fit = untrained("WRMF", **planted, embedding_size=4, reg_weight=2, use_gpu=False)
    model, (user, poi, times, _) = fit.model, fit.dataset.visits
    counts = fit.dataset.histories.counts(model.n_items)
    optimizations = []
    for epoch in range(1, 5):
        users = solve(model.factors, model.shared, user, poi, model.confidence(times), model.n_users)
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
