import pytest

from recbole_poi.testing.city import START
from tests.building import quick, trained, training_queries
from tests.cities import write_dataset

WITH_SOFTMAX = ["POI2Vec", "APOIR", "Flashback", "GETNext"]
MODELS = [*WITH_SOFTMAX, "PRME", "PRME-G", "GeoIE", "Geo-ALM", "Rank-GeoFM", "PACE", "STAN", "FPMC-LR", "USG"]


def assert_scores_are_finite(name, data, **settings):
    settings = quick(name)[name] | {"epochs": 2} | settings | ({"pretrain_epochs": 1} if name == "APOIR" else {})
    fit = trained(name, **data, topk=1, **{name: settings})
    queries = training_queries(fit, "next")
    assert fit.ranker.scores(queries[queries.history.lengths > 0]).isfinite().all()


@pytest.mark.parametrize("pois", ["a", "ab"])
@pytest.mark.parametrize("name", MODELS)
def test_it_fits_pois_at_one_spot_with_users_who_have_been_everywhere_or_barely_anywhere(tmp_path, name, pois):
    lengths = {"u": 10, "v": 2, "w": 1}
    checkins = [
        (user, pois[step % len(pois)], START + 3600 * step) for user in lengths for step in range(lengths[user])
    ]
    write_dataset(tmp_path, "odd", checkins, [(poi, 1, 1) for poi in pois], [("u", "w")])
    data = {"dataset": "odd", "data_path": str(tmp_path), "min_user_checkins": 1}
    assert_scores_are_finite(name, data, train_batch_size=1)


@pytest.mark.parametrize("name", WITH_SOFTMAX)
def test_it_fits_on_a_sample_of_a_large_catalogue(planted, name):
    assert_scores_are_finite(name, planted, sample_above=10, sampled_pois=5)
