from dataclasses import replace

import pytest
import torch

from tests.building import training_queries, untrained


def stan(planted, coefficients, **properties):
    trainer = untrained("STAN", **planted, init_std=0.5, **properties)
    trainer.model.eval()
    trainer.model.gap.coefficients.data.copy_(torch.tensor(coefficients))
    return trainer


@pytest.mark.parametrize("c1", [0, -1])
def test_coordinates_count_only_through_the_gap(planted, c1):
    trainer = stan(planted, [1, c1, 0])
    queries = training_queries(trainer)
    before = trainer.ranker.scores(queries)
    trainer.model.coordinates = trainer.model.coordinates.flip(0)
    assert torch.equal(before, trainer.ranker.scores(queries)) == (c1 == 0)


def test_sampled_and_full_scores_agree(planted):
    trainer = stan(planted, [1, -2, 3])
    queries, model = training_queries(trainer, "next"), trainer.model
    queries = replace(queries, time=queries.history.latest("time") + 86400)
    chunks = model.last_chunks(trainer.ranker.fields.batch(queries))
    pois = torch.randint(1, model.n_items, (len(queries), 5), device=model.device)
    sampled = chunks.at_last(model.match(chunks, queries.time[:, None].expand_as(chunks.time), pois))
    torch.testing.assert_close(sampled, trainer.ranker.scores(queries).gather(1, pois), atol=1e-4, rtol=1e-4)


def test_the_query_is_at_the_last_checkin_unless_its_time_is_told(planted):
    trainer = stan(planted, [1, 0, -1])
    queries = training_queries(trainer, "next")
    at_once, a_day_later = (replace(queries, time=queries.history.latest("time") + wait) for wait in (0, 86400))
    assert torch.equal(trainer.ranker.scores(queries), trainer.ranker.scores(at_once))
    assert not torch.allclose(trainer.ranker.scores(queries), trainer.ranker.scores(a_day_later))
