import math

import pytest
import torch

from recbole_poi.models.general.geo_alm import regions
from recbole_poi.training.adversarial import AdversarialTrainer
from tests.building import training_queries, untrained


@pytest.fixture
def fit(planted):
    return untrained("Geo-ALM", **planted)


def test_the_generator_never_draws_a_visited_poi(fit):
    batch = next(iter(fit.train_data))
    drawn = fit.model.generate(batch).pois
    assert len(drawn) == batch.history.lengths.sum()
    assert not batch.history.counts(fit.model.n_items)[batch.history.rows, drawn].any()


def test_without_regions_the_discriminator_scores_as_bpr_does(fit):
    judge = fit.model.discriminator
    judge.regions.weight.data.zero_()
    expected = judge.users.weight[1:] @ judge.pois.weight.T
    torch.testing.assert_close(fit.ranker.scores(training_queries(fit)), expected)


def test_equal_scores_give_a_reward_of_ln_2(fit):
    model, batch = fit.model, next(iter(fit.train_data))
    model.discriminator.users.weight.data.zero_()
    assert model.ranking_losses(batch, model.generate(batch)).unique().tolist() == pytest.approx([math.log(2)])


def test_the_generator_learns_to_draw_what_the_discriminator_overrates(planted):
    fit = untrained("Geo-ALM", **planted, init_std=0.1, temperature=1, weight_decay=0, learning_rate=0.05)
    assert isinstance(fit.trainer, AdversarialTrainer)
    model, batch = fit.model, next(iter(fit.train_data))
    model.discriminator.users.weight.data.mul_(10)
    before = model.ranking_losses(batch, model.generate(batch)).mean()
    for _ in range(20):
        fit.trainer.generator_step(batch, model.generate(batch))
    assert model.ranking_losses(batch, model.generate(batch)).mean() > 1.5 * before


def test_regions_are_adjacent_only_where_their_squares_touch():
    km_north_and_east = torch.tensor([[0, 0], [0, 0], [0.5, 0.5], [1.5, 1.5], [0, 3.5]])
    region_of, adjacent = regions(km_north_and_east / 111.2, side_km=1)
    assert region_of[1:].tolist() == [1, 1, 3, 2]
    assert [set(row) - {0} for row in adjacent.tolist()] == [set(), {3}, set(), {1}]
