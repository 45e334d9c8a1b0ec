from functools import partial

import pytest
import torch

from recbole_poi.core.errors import UserError
from recbole_poi.models.layers.encoders import spread
from recbole_poi.models.layers.sampling import SamplingSettings, ScoredPOIs
from recbole_poi.testing.city import START
from tests.building import training_queries, untrained
from tests.cities import write_dataset


@pytest.mark.parametrize("length", [1, 4, 50])
def test_every_step_of_a_timeline_is_trained_on_once(planted, length):
    fit = untrained("APOIR", **planted, MAX_ITEM_LIST_LENGTH=length)
    batch = next(iter(fit.train_data))
    inputs, targets = fit.model.training_chunks(batch)
    history = batch.history
    for field in ("poi", "time"):
        flat, later = history.flat(field), history.positions > 0
        assert torch.equal(getattr(targets, field)[inputs.real], flat[later])
        assert torch.equal(getattr(inputs, field)[inputs.real], flat[:-1][later[1:]])
    assert torch.equal(inputs.user.repeat_interleave(inputs.real.sum(1)), batch["user_id"][history.rows[later]])


@pytest.mark.parametrize("length", [1, 4, 50])
def test_an_epochs_chunks_hold_every_step_once_and_are_cut_anew(planted, length):
    fit = untrained("Flashback", **planted, MAX_ITEM_LIST_LENGTH=length, train_batch_size=7)
    timelines, cuts = fit.dataset.timelines, []
    expected = sorted(
        zip(*(each[timelines.position > 0].tolist() for each in (timelines.user, timelines.time)), strict=True)
    )
    for _ in range(2):
        targets = [fit.model.training_chunks(batch)[1] for batch in fit.train_data]
        users = torch.cat([each.user.repeat_interleave(each.real.sum(1)) for each in targets])
        assert (
            sorted(zip(users.tolist(), torch.cat([each.time[each.real] for each in targets]).tolist(), strict=True))
            == expected
        )
        assert max(each.poi.size(1) for each in targets) <= length
        cuts.append(sorted(torch.cat([each.time[:, 0] for each in targets]).tolist()))
    assert (cuts[0] != cuts[1]) == (length == 4)


ENCODERS = {
    "Flashback": lambda model, chunks: model(chunks),
    "GETNext": lambda model, chunks: spread(model(chunks), chunks.real),
    "ROTAN": lambda model, chunks: spread(model(chunks), chunks.real),
    "STAN": lambda model, chunks: model.aggregate(chunks, model.embed(chunks)),
    "APOIR": lambda model, chunks: model.generator(chunks),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_a_position_sees_neither_later_ones_nor_other_chunks(planted, name):
    fit = untrained(name, **planted)
    encode = partial(ENCODERS[name], fit.model.eval())
    chunks = fit.model.last_chunks(fit.ranker.fields.batch(training_queries(fit)))
    pois, times = chunks.poi.clone(), chunks.time.clone()
    pois[1:], pois[0, 3:] = 30, 30
    times[0, 3:] += 5000
    before, after = encode(chunks), encode(chunks._replace(poi=pois, time=times))
    torch.testing.assert_close(before[0, :3], after[0, :3])
    assert not torch.allclose(before[0, 3], after[0, 3])


def test_data_without_a_second_checkin_is_refused(tmp_path):
    write_dataset(tmp_path, "short", [("u", "a", START + 3600 * step) for step in range(3)], [("a", 0, 0)])
    with pytest.raises(UserError, match="nothing to learn from"):
        untrained("STAN", dataset="short", data_path=str(tmp_path), split="last", min_user_checkins=1)


def test_a_sampled_softmax_costs_about_what_the_full_one_does():
    torch.manual_seed(0)
    vectors, weight, targets = torch.randn(20, 4), torch.randn(5000, 4) / 2, torch.randint(1, 5000, (20,))
    losses = []
    for limit in (100, 5000):
        candidates = ScoredPOIs.of(targets, 5000, SamplingSettings(sample_above=limit, sampled_pois=1000))
        assert torch.equal(candidates.pois[candidates.columns(targets)], targets)
        losses.append(candidates.losses(candidates.logits(vectors, weight), targets).mean().item())
    assert losses[0] == pytest.approx(losses[1], abs=0.05)
