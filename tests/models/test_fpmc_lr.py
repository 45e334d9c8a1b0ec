import torch

from recbole_poi.geo import haversine_km
from tests.building import training_queries, untrained


def test_an_endless_radius_gives_the_scores_of_fpmc(planted):
    ours = untrained("FPMC-LR", **planted, embedding_size=8, radius_km=1e9)
    stock = untrained("FPMC", **planted, embedding_size=8)
    stock.model.load_state_dict(ours.model.state_dict())
    queries = training_queries(ours)
    torch.testing.assert_close(ours.ranker.scores(queries), stock.ranker.scores(queries))


def test_no_poi_outside_the_region_outranks_one_inside(planted):
    fit = untrained("FPMC-LR", **planted, radius_km=5)
    queries, places = training_queries(fit), fit.model.coordinates
    scores = fit.ranker.scores(queries)
    inside = haversine_km(places[queries.history.latest(), None], places) <= 5
    assert (scores.masked_fill(~inside, torch.inf).amin(1) > scores.masked_fill(inside, -torch.inf).amax(1)).all()


def test_a_negative_is_in_the_region_and_is_not_the_target(planted):
    model = untrained("FPMC-LR", **planted, radius_km=5, negative_draws=200).model
    last = model.known.repeat(10)
    negatives = model.negatives(last, targets=last)
    assert (negatives != last).all()
    assert (haversine_km(model.coordinates[last], model.coordinates[negatives]) <= 5).all()
