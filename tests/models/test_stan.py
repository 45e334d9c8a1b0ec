from dataclasses import replace

import pytest
import torch

from tests.building import training_queries, untrained


def stan(planted, coefficients, **properties):
    fit = untrained("STAN", **planted, init_std=0.5, **properties)
    fit.model.eval()
    fit.model.gap.coefficients.data.copy_(torch.tensor(coefficients))
    return fit


@pytest.mark.parametrize("c1", [0, -1])
def test_coordinates_count_only_through_the_gap(planted, c1):
    fit = stan(planted, [1, c1, 0])
    queries = training_queries(fit)
    before = fit.ranker.scores(queries)
    fit.model.points = fit.model.points.flip(0)
    assert torch.equal(before, fit.ranker.scores(queries)) == (c1 == 0)


def test_sampled_and_full_scores_agree(planted):
    fit = stan(planted, [1, -2, 3])
    queries, model = training_queries(fit, "next"), fit.model
    queries = replace(queries, time=queries.history.latest("time") + 86400)
    chunks = model.last_chunks(fit.ranker.fields.batch(queries))
    pois = torch.randint(1, model.n_items, (len(queries), 5), device=model.device)
    voters, now = model.aggregate(chunks, model.embed(chunks)), queries.time[:, None].expand_as(chunks.time)
    sampled = chunks.at_last(model.match(chunks, voters, now, pois, model.pois(pois)))
    torch.testing.assert_close(sampled, fit.ranker.scores(queries).gather(1, pois), atol=1e-4, rtol=1e-4)


def test_the_query_is_at_the_last_checkin_unless_its_time_is_told(planted):
    fit = stan(planted, [1, 0, -1])
    queries = training_queries(fit, "next")
    at_once, a_day_later = (replace(queries, time=queries.history.latest("time") + wait) for wait in (0, 86400))
    assert torch.equal(fit.ranker.scores(queries), fit.ranker.scores(at_once))
    assert not torch.allclose(fit.ranker.scores(queries), fit.ranker.scores(a_day_later))
