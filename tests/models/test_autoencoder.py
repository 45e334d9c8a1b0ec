"""What SGANet, SSANet and SAE-NAD share."""

import math

import pytest
import torch

from recbole_poi.core.errors import UserError
from recbole_poi.core.places import EARTH_RADIUS_KM
from recbole_poi.geo import pairwise_km
from recbole_poi.models.general.autoencoder import RunningAverage, confidence
from recbole_poi.models.layers.side_information import GaussianKernel, visit_weights
from recbole_poi.models.layers.visits import Embedded, InputVisits
from tests.building import quick, trained, training_queries, untrained
from tests.cities import write_dataset
from tests.models.autoencoders import checkins_of, first_batch, reading_of

MODELS = ["SGANet", "SGANet-Adv", "SSANet", "SAE-NAD"]


def along_a_meridian(*km):
    return torch.tensor([[math.degrees(north / EARTH_RADIUS_KM), 0] for north in (0, *km)])


def test_counts_of_one_and_three_weigh_five_and_seven_sixths():
    inputs = reading_of([(1, 0), (2, 1), (2, 2), (2, 3)])
    assert visit_weights(inputs, "log", use_ratings=True).tolist() == pytest.approx([5 / 6, 7 / 6])
    assert visit_weights(inputs, "raw", use_ratings=True)[0].item() == pytest.approx(0.5 + 1 / (1 + math.e**2))
    assert visit_weights(inputs, None, use_ratings=True).tolist() == [1, 1]


def test_a_better_rating_weighs_more_and_a_missing_one_counts_as_the_users_mean():
    inputs = reading_of([(1, 0, 1), (1, 1, 3), (1, 2), (2, 3, 4), (3, 4)], [(1, 0)])
    assert inputs.ratings().tolist() == [2, 4, 3, 0]
    expected = 0.5 + 1.5 * torch.tensor([2.0, 4, 3]).softmax(0)
    assert visit_weights(inputs, None, use_ratings=True).tolist() == pytest.approx([*expected.tolist(), 1])
    assert visit_weights(inputs, None, use_ratings=False).tolist() == pytest.approx([1, 1, 1, 1])


def test_hiding_takes_whole_visits_and_scales_up_the_rest():
    torch.manual_seed(0)
    checkins = checkins_of([(1 + hour % 400, hour) for hour in range(800)])
    inputs = InputVisits.of(checkins, 1, hide=0.75)
    assert (len(inputs.poi), inputs.scale) == (pytest.approx(100, abs=25), 4)
    assert torch.equal(~inputs.hidden(), torch.isin(checkins.poi, inputs.poi))
    assert torch.equal(checkins.poi[inputs.slices.latest], inputs.poi)
    assert (inputs.slices.times == 2).all()


def test_a_poi_influences_itself_and_its_nearest_by_the_kernel_and_no_other():
    kernel = GaussianKernel(along_a_meridian(0, 0.5, 0.8), k=1, sigma_km=0.5, with_self=True)
    embedded = Embedded(reading_of([(1, 0)]), torch.tensor([[1.0, 2.0]]), torch.ones(1), None)
    influence = kernel(embedded, torch.ones(3, 2), torch.arange(1, 4))
    assert influence[0].tolist() == pytest.approx([3, 3 * 0.6065, 0], abs=1e-3)


@pytest.mark.parametrize("with_self", [True, False])
def test_the_sparse_influence_and_its_gradients_equal_the_dense_formula(with_self):
    torch.manual_seed(0)
    coordinates = along_a_meridian(0, 0, 0.3, 0.5, 0.9, 1.2)
    inputs, columns = reading_of([(1, 0), (4, 1)], [(4, 0), (5, 1), (6, 2)]), torch.tensor([1, 2, 4, 5, 6])
    tables, weights = torch.randn(2, 7, 3, requires_grad=True), torch.rand(5)
    embedded = Embedded(inputs, tables[0, inputs.pois], weights, None)
    sparse = GaussianKernel(coordinates, 100, 0.5, with_self)(embedded, tables[1, columns], columns)

    kernel = (-2 * pairwise_km(coordinates, coordinates).square()).exp().fill_diagonal_(with_self)
    visited = torch.zeros(2, 7).index_put((inputs.row, inputs.poi), weights)
    dense = (visited @ (kernel * (tables[0] @ tables[1].T)))[:, columns]
    torch.testing.assert_close(sparse, dense, atol=1e-3, rtol=1e-3)
    gradients = [torch.autograd.grad(scores.square().sum(), tables) for scores in (sparse, dense)]
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)


def test_the_surroundings_of_a_poi_leave_it_out():
    kernel = GaussianKernel(along_a_meridian(0, 0.5, -0.5), k=2, sigma_km=0.5, with_self=True)
    table = torch.tensor([[100.0], [100], [1], [3]])
    assert kernel.surroundings(torch.tensor([1]), table).item() == pytest.approx(2)


def test_one_visit_weighs_24_times_as_much_as_none(planted):
    settings = untrained("SAE-NAD-Paper", **planted).model.settings
    assert confidence(torch.tensor([0, 1]), settings, 10**6).tolist() == pytest.approx([1, 24.03], abs=0.01)


@pytest.mark.parametrize(("pois", "weight"), [(10, 9.06), (1000, 9.06), (8000, 65.47)])
def test_a_visit_weighs_more_in_a_large_catalogue(planted, pois, weight):
    settings = untrained("SGANet", **planted).model.settings
    assert confidence(torch.tensor([0, 1]), settings, pois).tolist() == pytest.approx([1, weight], abs=0.01)


def test_the_output_bias_starts_at_popularity(tmp_path):
    checkins = [(f"u{user}", "a" if user + step == 0 else "b", step * 3600) for user in range(11) for step in range(5)]
    write_dataset(tmp_path, "one", checkins, [("a", 0, 0), ("b", 0, 1)])
    network = untrained("SGANet", dataset="one", data_path=str(tmp_path), confidence_scale=2).model.network
    assert network.biases.weight[1].item() == pytest.approx(0.9173, abs=1e-4)


def test_the_running_average_forgets_its_start_and_then_trails_the_weights():
    network = torch.nn.Linear(1, 1)
    average = RunningAverage(network, keep=0.5)
    for value in [2.0] * 6 + [4.0]:
        network.weight.data.fill_(value)
        average.follow(network)
    assert average.network.weight.item() == pytest.approx(3)


def test_the_loss_on_sampled_pois_averages_to_the_loss_on_all(planted):
    steady = {"hide": 0, "forecast": 0, "weight_decay": 0, "train_batch_size": 2, "sampled_pois": 8}
    means = []
    for sample_above, draws in ((1000, 1), (1, 150)):
        fit = untrained("SGANet", **planted, **steady, embedding_size=8, sample_above=sample_above)
        model, batch = fit.model.eval(), first_batch(fit)
        with torch.no_grad():
            means.append(sum(model.calculate_loss(batch).item() for _ in range(draws)) / draws)
    assert len(model.reconstruct(batch).columns.pois) < 30
    assert means[1] == pytest.approx(means[0], rel=0.05)


@pytest.mark.parametrize("model", MODELS)
def test_trained_on_sampled_pois_it_still_keeps_people_in_their_town(planted, model):
    fitted = trained(model, **planted, **quick(model), sample_above=1, sampled_pois=8, tasks=["future"])
    queries = training_queries(fitted)
    towns = fitted.train_data.corpus.pois["id"].str[:1].to_numpy()
    listed = fitted.ranker.top_k(queries, 5).poi
    assert fitted.model.network.outputs.weight.grad.is_sparse
    assert (towns[listed.numpy()] == towns[queries.history.latest().cpu().numpy(), None]).mean() > 0.8


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_pois", [1, 2])
def test_it_trains_on_pois_at_one_spot_even_when_a_step_hides_everything(tmp_path, model, n_pois):
    checkins = [(f"u{user}", f"p{step % n_pois}", step * 3600) for user in range(2) for step in range(2 + 6 * user)]
    write_dataset(tmp_path, "tiny", checkins, [("p0", 1, 1), ("p1", 1, 1)])
    tiny = {"dataset": "tiny", "data_path": str(tmp_path), "min_user_checkins": 1, "topk": 1}
    fitted = trained(model, **tiny, hide=0.99, epochs=2, train_batch_size=1)
    assert fitted.ranker.scores(training_queries(fitted)).isfinite().all()


@pytest.mark.parametrize("model", MODELS)
def test_it_trains_in_mixed_precision(planted, model):
    fitted = trained(model, **planted, epochs=1, embedding_size=8, enable_amp=True, tasks=["future"])
    assert all(math.isfinite(loss) for loss in fitted.trainer.progress.epochs[0]["losses"].values())


def test_without_coordinates_only_those_without_a_kernel_or_regions_run(tmp_path):
    write_dataset(tmp_path, "nowhere", [("u", f"p{step}", step * 3600) for step in range(8)])
    nowhere = {"dataset": "nowhere", "data_path": str(tmp_path)}
    assert untrained("SAE-NAD", **nowhere, use_kernel=False).model.network.kernel is None
    with pytest.raises(UserError, match="needs coordinates"):
        untrained("SGANet", **nowhere)
