import pytest
import torch

from recbole_poi.models.sequential.chunks import Chunks
from recbole_poi.testing.city import START
from tests.building import untrained


def at_one_place(hours):
    time = START + 3600 * torch.tensor([hours], dtype=torch.float64)
    return Chunks(torch.tensor([0]), torch.tensor([1]), torch.ones_like(time).long(), time, torch.zeros_like(time))


@pytest.fixture
def model(planted):
    return untrained("Flashback", **planted, lambda_t=0.1, use_gpu=False).model


def test_the_same_hour_of_yesterday_counts_and_the_opposite_hour_does_not(model):
    assert model.relevance(at_one_place([0, 12, 24]))[0, 2].tolist() == pytest.approx([0.9048, 0, 1], abs=1e-4)


def test_a_checkin_in_another_town_does_not_count(model):
    chunks = at_one_place([0, 0])._replace(poi=torch.tensor([[1, 20]]))
    assert model.relevance(chunks)[0, 1].tolist() == pytest.approx([0, 1], abs=0.03)


def test_a_single_checkin_gives_its_own_state(model):
    chunks = at_one_place([0])
    state = model.rnn(model.pois(chunks.poi))[0]
    torch.testing.assert_close(model(chunks)[:, :, : state.size(2)], state)
