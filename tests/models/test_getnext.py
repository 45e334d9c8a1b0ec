import pytest
import torch

from recbole_poi.errors import UserError
from recbole_poi.testing.city import START
from tests.building import untrained
from tests.cities import write_dataset


@pytest.fixture
def model(tmp_path):
    """Within a day, a is followed twice by b and once by c. The last two check-ins are held out."""
    hours = [0, 1, 2, 3, 4, 5, 50, 51, 52]
    checkins = [("u", poi, START + 3600 * hour) for poi, hour in zip("ababacbaa", hours, strict=True)]
    write_dataset(tmp_path, "steps", checkins, [("a", 0, 0), ("b", 0, 1), ("c", 1, 0)])
    return untrained("GETNext", dataset="steps", data_path=str(tmp_path), split="last", use_gpu=False).model


def test_the_flow_counts_steps_within_a_day_and_its_rows_sum_to_one(model):
    expected = torch.tensor([[1 / 4, 2 / 4, 1 / 4], [2 / 3, 1 / 3, 0], [0, 0, 1]])
    torch.testing.assert_close(model.flow(torch.eye(4))[1:, 1:], expected)


def test_the_transition_map_is_raised_along_the_flow(model):
    model.transitions.ends = torch.nn.Identity()
    rows = model.transitions(model.flow, torch.ones(4, 2), current=torch.tensor([3, 1]), pois=torch.tensor([1, 2]))
    assert rows.tolist() == [[2, 2], [2.5, 3]]


def test_the_heads_must_divide_a_token(planted):
    with pytest.raises(UserError, match="n_heads must divide"):
        untrained("GETNext", **planted, n_heads=97)
