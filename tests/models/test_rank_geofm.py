import pytest
import torch

from recbole_poi.models.general.rank_geofm import harmonic, neighbour_weights
from tests.building import quick, trained, untrained


def test_neighbours_weigh_by_inverse_distance_with_a_floor():
    assert neighbour_weights(torch.tensor([0.2, 1, 2])).tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7])


def test_an_error_weighs_the_harmonic_number_of_its_rank():
    assert harmonic(torch.tensor([0, 1, 3])).tolist() == pytest.approx([0, 1, 11 / 6], abs=1e-6)


def test_where_every_draw_violates_the_loss_is_that_of_the_lowest_rank(planted):
    fit = untrained("Rank-GeoFM", **planted, init_std=1e-9, margin=0.3)
    batch, model = next(iter(fit.train_data)), fit.model
    batch.history = batch.history.tail(1)
    model.known = torch.zeros_like(model.known[:3])  # three times a POI that nobody visits
    assert model.calculate_loss(batch).item() == pytest.approx(len(batch) * 11 / 6 * torch.tensor(0.3).sigmoid().item())


def test_the_norm_bounds_hold_after_training(planted):
    model = trained("Rank-GeoFM", **planted, **quick("Rank-GeoFM"), max_norm=0.1).model
    for table, bound in ((model.users, 0.1), (model.pois, 0.1), (model.geo_users, 0.05)):
        assert table.weight.norm(dim=1).max().item() == pytest.approx(bound, rel=1e-4)
