import pytest
import torch

from recbole_poi.geo import grid_cells, haversine_km, nearest_neighbours, pairwise_km

KM_PER_DEGREE = 111.195


def test_distances_are_right_next_door_and_across_the_date_line():
    points = torch.tensor([[0.0, 179.5], [0.0, -179.5], [1.3, 103.8], [1.301, 103.8], [90.0, 0.0]])
    km = haversine_km(points[:, None], points[None])
    expected = [KM_PER_DEGREE * degrees for degrees in (1, 0.001, 90)]
    assert [km[0, 1], km[2, 3], km[0, 4]] == pytest.approx(expected, rel=1e-3)
    torch.testing.assert_close(pairwise_km(points, points), km, rtol=1e-3, atol=1e-3)


def test_neighbours_leave_out_the_padding_and_the_poi_itself_even_at_one_spot():
    ids, km = nearest_neighbours(torch.tensor([[0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.0, 1.0]]), k=10)
    assert ids[:3].tolist() == [[0, 0], [2, 3], [1, 3]]
    assert km[1].tolist() == pytest.approx([0, KM_PER_DEGREE], rel=1e-4)


def test_grid_cells_are_square_on_the_ground():
    points = torch.tensor([[60.0, 0.0], [60.0, 0.0], [60.0, 0.1], [60.05, 0.0]])
    assert grid_cells(points, side_km=1)[1:].tolist() == [[0, 0], [0, 5], [5, 0]]
