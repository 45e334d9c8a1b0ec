import pytest
import torch

from recbole_poi.models.sequential.apoir import first_visits, policy_loss
from recbole_poi.testing.city import START
from tests.building import training_queries, untrained
from tests.cities import write_dataset


@pytest.mark.parametrize(("friends", "social"), [(None, 0), ([("u", "v")], 0.1)])
def test_the_bonus_rises_near_a_visited_poi_and_where_a_friend_has_been(tmp_path, friends, social):
    checkins = [(user, poi, START + 3600 * step) for user, poi in ("ua", "vb", "wc") for step in range(10)]
    write_dataset(tmp_path, "three", checkins, [("a", 0, 0), ("b", 0.05, 0), ("c", 0.2, 0)], friends)
    fit = untrained("APOIR", dataset="three", data_path=str(tmp_path))
    pois = torch.tensor([[1, 2, 3]], device=fit.model.device)
    bonus = fit.model.bonus(fit.ranker.fields.batch(training_queries(fit)), pois.new_zeros(1), pois)
    assert bonus[0].tolist() == pytest.approx([0.7, 1.0636 + social, 0.7], abs=1e-4)


def test_first_visits_are_each_poi_once_but_the_one_a_user_starts_at(planted):
    fit = untrained("APOIR", **planted, MAX_ITEM_LIST_LENGTH=4)
    batch = next(iter(fit.train_data))
    _, targets = fit.model.training_chunks(batch)
    first = first_visits(batch.history, targets) & targets.real
    assert first.sum() == len(batch.history.visits.poi) - len(batch)


def test_only_a_reward_above_the_others_makes_a_poi_likelier():
    log_p = torch.zeros(2, 2, requires_grad=True)
    policy_loss(log_p, torch.tensor([[3.0, 3.0], [1.0, 3.0]])).backward()
    assert log_p.grad.tolist() == [[0, 0], [0.25, -0.25]]


def test_the_policy_gradient_starts_after_pretraining(planted):
    fit = untrained("APOIR", **planted, pretrain_epochs=1, epochs=2)
    assert ["policy" in epoch["losses"] for epoch in fit.train().trainer.progress.epochs] == [False, True]
