import torch

from tests.building import untrained
from tests.models.autoencoders import reading_of


def test_a_single_visited_poi_gets_all_of_the_attention(planted):
    network = untrained("SAE-NAD", **planted, use_gpu=False).model.network
    merged = network.encoder.attention(network.embed(reading_of([(3, 0)])))
    torch.testing.assert_close(merged, network.encoder.merge.weight.sum(1))


def test_the_encoder_follows_the_papers_formula_in_any_order_of_visits(planted):
    network = untrained("SAE-NAD", **planted, use_gpu=False).model.network
    encoder, pois = network.encoder, network.inputs.weight[[3, 5, 9]]
    aspects = (encoder.aspects.weight @ pois.T).tanh().softmax(dim=1) @ pois
    expected = encoder.merge(aspects.T).T.tanh()
    inputs = reading_of([(3, 0), (5, 1), (9, 2)], [(9, 0), (3, 1), (5, 2), (3, 3)])
    torch.testing.assert_close(encoder(network.embed(inputs)), expected.expand(2, -1))


def test_a_kernel_of_zeros_adds_nothing(planted):
    network = untrained("SAE-NAD-Paper", **planted, use_gpu=False, sigma_km=1e-6).model.network
    influence = network.kernel(network.embed(reading_of([(3, 0)])), network.outputs.weight, torch.arange(49))
    assert not influence.any()
