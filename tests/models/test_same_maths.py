"""The quick forms of the models give the losses, gradients and scores of their plain statements."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from recbole.model.general_recommender import EASE

from recbole_poi.core.errors import UserError
from recbole_poi.models.layers.encoders import EncoderLayer
from recbole_poi.models.sequential import poi2vec
from recbole_poi.testing.city import START
from tests.building import training_queries, untrained
from tests.cities import write_dataset
from tests.models import plain

SMALL_ROTAN = {"embedding_size": 32, "inner_size": 64, "n_layers": 2, "tile_ngram": 3}
CASES = [
    ("ROTAN", SMALL_ROTAN),
    ("ROTAN", SMALL_ROTAN | {"query_time": True, "n_layers": 1, "n_heads": 4}),
    ("GETNext", {}),
    ("GETNext", {"leave_step_out": False, "graph_hidden_sizes": [5, 6, 7], "n_layers": 1, "n_heads": 1}),
    ("STAN", {}),
    ("STAN", {"query_time": True}),
    ("APOIR", {"learn_revisits": True, "likelihood_weight": 0.1}),
]


def write_town(folder, users, pois):
    """Histories of 5 to 90 check-ins with revisits and friends, over 0.4 degrees: not all POIs are near each other."""
    draw = random.Random(0)
    checkins = []
    for user in range(users):
        time, own = START, draw.sample(range(pois), min(pois, 60))
        for _ in range(draw.choice([5, 8, 20, 50, 90])):
            time += draw.choice([900, 7_000, 40_000, 200_000])
            checkins.append((user, draw.choice(own), time))
    places = [(poi, 40 + 0.4 * draw.random(), 0.4 * draw.random()) for poi in range(pois)]
    write_dataset(folder, "town", checkins, places, [(user, user + 1) for user in range(0, users - 1, 3)])
    return {"dataset": "town", "data_path": str(folder), "split": "user", "use_gpu": False}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("atomic"), users=70, pois=600)


def shaken(name, town, settings):
    """No weight is left at 0 or 1, where a missing term wouldn't show."""
    fit = untrained(name, **town, **settings)
    for weight in fit.model.parameters():
        weight.data += torch.randn_like(weight) * (0.5 if weight.dim() == 1 or name == "APOIR" else 0.02)
    fit.model.eval().begin_epoch(99)
    return fit


def assert_agree(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-4 * float(theirs.abs().max()) + 1e-7)


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_the_loss_and_its_gradients_are_the_plain_ones(town, name, settings):
    fit = shaken(name, town, settings)
    batch = next(iter(fit.train_data))
    results = []
    for loss_of in (fit.model.calculate_loss, getattr(plain, name)(fit).loss):
        torch.manual_seed(0)
        loss = loss_of(batch)
        loss = sum(loss) if isinstance(loss, tuple) else loss
        results.append([loss.detach(), *torch.autograd.grad(loss, list(fit.model.parameters()))])
    for ours, theirs in zip(*results, strict=True):
        assert_agree(ours, theirs)


@pytest.mark.parametrize(("name", "settings"), CASES)
@torch.no_grad()
def test_the_scores_are_the_plain_ones(town, name, settings):
    fit = shaken(name, town, settings)
    queries = training_queries(fit, "next")
    queries = replace(queries, time=queries.history.latest("time") + 30_000)
    batch = fit.ranker.fields.batch(queries)
    statement = getattr(plain, name)(fit)
    expected = []
    for run, now in zip(plain.runs(fit.model.last_chunks(batch)), batch.now, strict=True):
        is_told = name == "STAN" or settings.get("query_time")
        expected.append(statement.scores(run, now) if is_told else statement.scores(run, run.time[-1]))
    assert_agree(fit.ranker.scores(queries), torch.stack(expected))


def test_poi2vecs_loss_and_gradients_are_the_plain_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(poi2vec, "_MOST_LOGITS", 1)  # two blocks of users
    fit = shaken("POI2Vec", write_town(tmp_path, users=200, pois=150), {"train_batch_size": 1000})
    batch = next(iter(fit.train_data))
    losses = sum(fit.model.calculate_loss(batch)), plain.poi2vec_loss(fit.model, batch)
    results = ([loss.detach(), *torch.autograd.grad(loss, list(fit.model.parameters()))] for loss in losses)
    for ours, theirs in zip(*results, strict=True):
        assert_agree(ours, theirs)


def test_one_head_drops_what_the_general_form_drops():
    torch.manual_seed(0)
    layer, rows = EncoderLayer(8, 1, 16, 0.5), torch.randn(50, 1, 8)  # a lone token sees its whole row either way
    for weight in layer.parameters():
        torch.nn.init.normal_(weight)
    torch.manual_seed(1)
    folded = layer.one_head(rows)[:, 0]
    torch.manual_seed(1)
    assert_agree(folded.detach(), layer.causal(rows[:, 0], torch.ones(50, 1, dtype=torch.bool)).detach())


@pytest.mark.parametrize("tell", ["weights_changed", "train"])
@torch.no_grad()
def test_rotan_encodes_its_tiles_anew_once_its_weights_may_have_changed(town, tell):
    fit = shaken("ROTAN", town, SMALL_ROTAN)
    pois = torch.tensor([3, 1, 3])
    fit.model.tiles(pois[:1])
    fit.model.tiles.tokens.weight.neg_()
    getattr(fit.model, tell)()
    fit.model.tiles.eval()
    assert_agree(fit.model.tiles(pois), plain.ROTAN(fit).tiles[pois])


@pytest.mark.parametrize(("users", "pois"), [(140, 600), (200, 150)])
@pytest.mark.parametrize("settings", [{}, {"reg_weight": 0.5, "binary_matrix": False}])
@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_eases_weights_are_recboles_with_fewer_users_than_pois_or_more(tmp_path, users, pois, settings):
    fit = untrained("EASE", **write_town(tmp_path, users, pois), **settings)
    stock = EASE(fit.config, fit.dataset)
    np.testing.assert_allclose(fit.model.similarity, stock.item_similarity, rtol=1e-6, atol=1e-10)
    pairs = {"user_id": torch.tensor([1, 2]), "item_id": torch.tensor([5, 9])}
    torch.testing.assert_close(fit.model.predict(pairs), stock.predict(pairs))


def test_ease_refuses_a_penalty_that_leaves_no_inverse(town):
    with pytest.raises(UserError, match="reg_weight must be above 0"):
        untrained("EASE", **town, reg_weight=0)
