import math
from dataclasses import replace
from itertools import combinations

import pytest
import torch

from recbole_poi.core.times import HOUR
from recbole_poi.models.general.sganet import GraphAttention, InteractionModule
from recbole_poi.models.layers.side_information import CategoryPreference, FriendsInfluence, SimilarUsers
from recbole_poi.models.layers.visits import Edges, Windows
from tests.building import quick, trained, training_queries, untrained
from tests.cities import write_dataset
from tests.models.autoencoders import first_batch, reading_of


def windows_of(*histories, most_windows=32, most_pois=100):
    inputs = reading_of(*histories)
    return inputs, Windows.of(inputs, 24 * HOUR, most_windows, most_pois)


def contents(inputs, windows):
    return [inputs.poi[windows.visit[windows.window == number]].tolist() for number in range(len(windows))]


def pairs(edges):
    return set(zip(edges.node.tolist(), edges.neighbour.tolist(), strict=True))


def test_a_gap_of_over_a_day_opens_a_window_and_so_does_another_history():
    inputs, windows = windows_of([(1, 0), (2, 1), (3, 30), (1, 31)], [(4, 32), (5, 56)])
    assert contents(inputs, windows) == [[1, 2], [1, 3], [4, 5]]
    assert windows.row.tolist() == [0, 0, 1]


def test_only_the_latest_windows_and_pois_are_kept():
    history = [(1, 0), (2, 30), (3, 60), (4, 61), (2, 62)]
    assert contents(*windows_of(history, most_windows=2)) == [[2], [2, 3, 4]]
    assert contents(*windows_of(history, most_pois=2)) == [[2], [2, 4]]


def test_hiding_a_poi_neither_splits_its_window_nor_leaves_an_empty_one():
    inputs = reading_of([(1, 0), (2, 20), (3, 40), (2, 100)])
    inputs = replace(inputs, slices=inputs.slices.only(inputs.poi != 2))
    assert contents(inputs, Windows.of(inputs, 24 * HOUR, 32, 100)) == [[1, 3]]


def test_pois_attend_to_those_that_share_a_window():
    _, windows = windows_of([(1, 0), (2, 1), (2, 30), (3, 31)])
    assert pairs(windows.poi_graph()) == {(0, 0), (0, 1), (1, 0), (1, 1), (1, 2), (2, 1), (2, 2)}


def test_windows_attend_to_those_adjacent_in_time_or_in_their_hot_spot():
    _, windows = windows_of([(1, 0), (2, 30), (3, 60), (4, 90)], [(1, 0)])
    points = torch.tensor([[km, 0, 0] for km in (0, 10, 20, 1.5, 0)], dtype=torch.float64)
    assert {(a, b) for a, b in pairs(windows.region_graph(points, 2.0)) if a < b} == {(0, 1), (1, 2), (2, 3), (0, 3)}


@pytest.mark.parametrize(("score", "expected"), [(0.0, 2.0), (math.log(3) / 2, 2.5)])
def test_attention_is_a_softmax_over_neighbours_and_a_plain_mean_when_a_is_zero(score, expected):
    attention = GraphAttention(1, attend=True)
    attention.score.weight.data = torch.tensor([[0.0], [score]])
    edges = Edges(torch.tensor([0, 0, 1]), torch.tensor([0, 1, 1]))
    assert attention(torch.tensor([[1.0], [3.0]]), edges)[:, 0].tolist() == pytest.approx([expected, 3.0])


def test_the_gru_reads_each_history_alone_and_oldest_first():
    torch.manual_seed(0)
    interaction, fused = InteractionModule(3, 2, use_gru=True), torch.randn(5, 3)
    states, last = interaction(fused, torch.tensor([0, 0, 2, 2, 2]), 3)
    expected = torch.cat([interaction.gru(fused[None, :2])[0][0], interaction.gru(fused[None, 2:])[0][0]])
    torch.testing.assert_close(states, expected)
    torch.testing.assert_close(last, torch.stack([expected[1], torch.zeros(2), expected[4]]))


def test_a_forecast_reads_only_windows_that_come_before_those_it_predicts(planted):
    fit = untrained("SGANet", **planted, forecast=1.0, forecast_span=1.0)
    batch = first_batch(fit)
    given, wanted = fit.model.inputs_and_targets(batch)
    forecasts = 0
    for row, length in enumerate(batch.history.lengths.tolist()):
        earlier, later = given.time[given.row == row], wanted.time[wanted.row == row]
        if len(earlier) == length:
            assert earlier.diff().max() <= 24 * HOUR
            assert torch.equal(earlier, later)
        else:
            assert len(earlier) + len(later) == length
            assert later[0] - earlier[-1] > 24 * HOUR
            forecasts += 1
    assert forecasts > len(batch) / 2


SWITCHES = ["use_regions", "use_gat", "use_kernel", "use_counts", "use_ratings", "use_gru", "use_pull", "use_skip"]


@pytest.mark.parametrize("switch", [*SWITCHES, "weighted_loss", "self_kernel", "prior_bias", "hide", "forecast"])
def test_each_switch_changes_the_loss(planted, switch):
    losses = []
    for setting in ({}, {switch: 0}):
        fit = untrained("SGANet", **planted, **quick("SGANet"), **setting)
        torch.manual_seed(0)
        losses.append(fit.model.calculate_loss(first_batch(fit)).item())
    assert losses[0] != losses[1]


@pytest.mark.parametrize("model", ["SGANet", "SGANet-NoGRU", "SGANet-NoGAT", "SGANet-NoKernel"])
def test_the_loss_reaches_every_weight(planted, model):
    fitted = trained(model, **planted, epochs=1, train_batch_size=16)
    unreached = [name for name, weight in fitted.model.network.named_parameters() if not weight.grad.any()]
    assert not unreached


def test_unweighted_forecasting_teaches_it_that_a_recent_haunt_beats_an_abandoned_one(tmp_path):
    """Each user goes to one POI 13 times, then for good to another, whose 7 training visits count for less."""
    pois = [(f"p{poi:02}", 40 + poi, 0) for poi in range(12)]
    moves = [(old, new) for old in range(12) for new in range(12) if old != new]
    checkins = [(f"u{move}", f"p{move[day >= 13]:02}", day * 30 * HOUR) for move in moves for day in range(29)]
    write_dataset(tmp_path, "movers", checkins, pois)
    settings = quick("SGANet")["SGANet"] | {"epochs": 10, "eval_step": 0, "forecast": 1, "hide": 0}
    # The weighted loss would saturate the sigmoid for both haunts first, which docs/sganet.md gives as a limit.
    fitted = trained("SGANet", dataset="movers", data_path=str(tmp_path), SGANet=settings, weighted_loss=False, topk=5)
    queries = training_queries(fitted)
    best = fitted.ranker.top_k(queries, 1).poi[:, 0]
    assert (best == queries.history.latest().cpu()).float().mean() > 0.9


def test_each_adversary_steps_without_moving_the_other(planted):
    fit = untrained("SGANet-Adv", **planted, **quick("SGANet-Adv"))
    batch, players = first_batch(fit), (fit.model.generator, fit.model.discriminator)
    made = fit.model.generate(batch)

    def moved(step):
        before = [torch.nn.utils.parameters_to_vector(player.parameters()) for player in players]
        step(batch, made)
        after = [torch.nn.utils.parameters_to_vector(player.parameters()) for player in players]
        return [not torch.equal(*pair) for pair in zip(before, after, strict=True)]

    assert moved(fit.trainer.discriminator_step) == [False, True]
    assert moved(fit.trainer.generator_step) == [True, False]


def test_an_undecided_discriminator_gives_the_losses_of_a_coin_toss(planted):
    fit = untrained("SGANet-Adv", **planted, adversarial_weight=3)
    model, batch = fit.model, first_batch(fit)
    for weight in model.discriminator.verdict.parameters():
        weight.data.zero_()
    made = model.generate(batch)
    losses = model.generator_losses(batch, made)
    assert model.discriminator_losses(batch, made)["discrimination"].item() == pytest.approx(2 * math.log(2))
    assert (losses["generator"] - losses["reconstruction"]).item() == pytest.approx(3 * math.log(2), abs=1e-4)


def test_the_adversarial_loss_reaches_the_generator(planted):
    fit = untrained("SGANet-Adv", **planted)
    model, batch = fit.model, first_batch(fit)
    model.generator_losses(batch, model.generate(batch))["adversarial"].backward()
    assert model.network.outputs.weight.grad.any()


@pytest.mark.parametrize(("switch", "part"), [("use_categories", "categories"), ("use_friends", "friends")])
def test_categories_and_friends_are_learnt_where_the_data_has_them(tmp_path, switch, part):
    checkins = [(user, (user + step) % 6, step * 30 * HOUR) for user in range(6) for step in range(8)]
    pois = [(poi, 40, poi, f"kind{poi % 2}") for poi in range(6)]
    write_dataset(tmp_path, "with", checkins, pois, list(combinations(range(6), 2)))
    write_dataset(tmp_path, "without", checkins, [poi[:3] for poi in pois])
    settings = {"data_path": str(tmp_path), "topk": 1, "epochs": 1, "eval_step": 0, switch: True}
    module = getattr(trained("SGANet", dataset="with", **settings).model.network, part)
    assert all(weight.grad.any() for weight in module.parameters())
    assert getattr(untrained("SGANet", dataset="without", **settings).model.network, part) is None


def circle(tmp_path, friends=None, categories="abcdef", **visits):
    """The training data of users who visit the POIs of a string, and then twice `f`, which is held out."""
    checkins = [(user, poi, step * HOUR) for user, walk in visits.items() for step, poi in enumerate(walk + "ff")]
    pois = [(poi, 40, at, category) for at, (poi, category) in enumerate(zip("abcdef", categories, strict=True))]
    write_dataset(tmp_path, "d", checkins, pois, friends)
    return untrained("Visitors", dataset="d", data_path=str(tmp_path), split="last", min_user_checkins=1).dataset


def test_each_category_of_a_list_lifts_its_own_pois(tmp_path):
    data = circle(tmp_path, categories=["Bar, Cafe", "Bar", "cafe", "Bar; Park", "Park", ""], u="abcde")
    preference = CategoryPreference(data, hidden=2)
    torch.nn.utils.vector_to_parameters(torch.zeros(1000), preference.parameters())
    preference.own.data.fill_(math.sqrt(2))
    lifted = preference(reading_of([(1, 0)]), torch.arange(1, 7))
    assert lifted[0].tolist() == pytest.approx([1, 1, 1, 0.5, 0, 0])


def test_friends_lift_a_poi_only_if_three_have_been_there_and_it_is_not_private(tmp_path):
    friends = [("u", "v"), ("u", "w"), ("u", "x"), ("y", "v"), ("y", "w")]
    categories = ["Bar", "Bar", "Home (private)", "Bar", "Bar", "Bar"]
    data = circle(tmp_path, friends, categories, u="e", v="abcd", w="abc", x="ac", y="b")
    influence, table, columns = FriendsInfluence(data, width=7), torch.eye(7), torch.arange(1, 7)
    users = torch.tensor([1, 5, 0])  # u; y, who has two friends; and a stranger

    influence.shared.data.fill_(1)
    influence.taste.weight.data.zero_()
    assert influence(users, table, table[1:], columns).tolist() == [
        pytest.approx([math.log(4), 0, 0, 0, 0, 0]),
        [0] * 6,
        [0] * 6,
    ]
    influence.shared.data.zero_()
    influence.taste.weight.data.copy_(table)
    assert influence(users, table, table[1:], columns).tolist() == [
        pytest.approx([3 / 5, 2 / 5, 0, 0, 0, 0]),  # `d` has one visitor
        [0] * 6,
        [0] * 6,
    ]


def test_similar_users_are_the_others_who_share_a_poi_that_is_not_private(tmp_path):
    categories = ["Bar", "Bar", "Bar", "Bar", "Home (private)", "Bar"]
    data = circle(tmp_path, None, categories, u="ae", v="ab", w="abcd", x="ed")
    visited = data.timelines.histories(torch.tensor([1])).counts(7) > 0
    # v and w share `a` with u. It is half of v's POIs and a quarter of w's, so v counts double.
    assert SimilarUsers(data)(visited, torch.tensor([1]))[0].tolist() == pytest.approx([0, 1, 1, 1 / 3, 1 / 3, 0, 0])
