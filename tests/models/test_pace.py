import math

import pytest
import torch

from tests.building import training_queries, untrained


@pytest.mark.parametrize("weight", [0, 1])
def test_the_context_tables_learn_only_where_the_context_has_weight(planted, weight):
    trainer = untrained("PACE", **planted, context_weight=weight)
    model = trainer.model
    sum(model.calculate_loss(next(iter(trainer.loader)))).backward()
    for context in (model.poi_context, model.user_context):
        assert context.table.weight.grad.any() == bool(weight)


def test_a_zero_last_layer_costs_ln_2_an_example(planted):
    trainer = untrained("PACE", **planted)
    for weight in trainer.model.layers[-1].parameters():
        weight.data.zero_()
    preference, _ = trainer.model.calculate_loss(next(iter(trainer.loader)))
    assert preference.item() == pytest.approx(math.log(2))


def test_a_context_is_at_most_two_hops_away(planted):
    """In the planted city, each town's users form a chain of friends, and are numbered along it."""
    model = untrained("PACE", **planted).model
    users = torch.arange(1, model.n_users, device=model.device).repeat(20)
    assert (model.user_context.walk(users) - users).unique().tolist() == [-2, -1, 0, 1, 2]


def test_it_scores_the_catalogue_as_it_scores_pairs(planted):
    trainer = untrained("PACE", **planted)
    batch = next(iter(trainer.loader))
    scores = trainer.ranker.scores(training_queries(trainer))
    torch.testing.assert_close(scores[batch["user_id"] - 1, batch["item_id"]], trainer.model.predict(batch))
