"""RecBole's own models. Those with a file in properties/model also go through the contract suite."""

import pytest
import torch
from recbole.model.general_recommender import LightGCN as StockLightGCN
from recbole.model.general_recommender import MultiVAE
from recbole.model.sequential_recommender import NARM, GRU4Rec, SASRec

from recbole_poi import UserError
from recbole_poi.core.property_files import PROPERTIES
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.settings.files import recbole_properties
from recbole_poi.settings.registry import model_names, refused_models
from recbole_poi.testing.city import write_planted_city
from recbole_poi.training.saved import load_model
from tests.building import INSTALLED, trained, training_queries, untrained
from tests.cities import write_dataset

OTHERS = [name for name in INSTALLED if not (PROPERTIES / "model" / f"{name}.yaml").exists()]
FOR_A_TINY_CITY = {name: {"reranker_CAN_NUM": 10} for name in ("GRU4RecCPR", "SASRecCPR")}


@pytest.fixture(scope="module")
def hamlet(tmp_path_factory):
    data_path = write_planted_city(tmp_path_factory.mktemp("atomic"), users=8).parent
    return {"dataset": "planted", "data_path": str(data_path), "tasks": "future", "MAX_ITEM_LIST_LENGTH": 8}


def test_every_model_of_recboles_is_either_offered_or_refused():
    theirs = {path.stem for path in (recbole_properties().parent / "model").glob("*_recommender/[!_]*.py")}
    assert theirs <= {name.lower() for name in [*model_names(), *refused_models()]}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OTHERS)
def test_it_trains_and_gives_the_same_full_lists_once_saved(name, hamlet, tmp_path):
    fitted = trained(name, **hamlet, epochs=1, **FOR_A_TINY_CITY.get(name, {}))
    queries = training_queries(fitted)
    fitted.trainer.save(tmp_path)
    lists = []
    for ranker in (fitted.ranker, Ranker(*load_model(tmp_path, use_gpu=True).trained("future"))):
        torch.manual_seed(0)  # for Random
        lists.append(ranker.top_k(queries, 5).poi)
    assert (lists[0] > 0).all()
    assert torch.equal(*lists)


@pytest.mark.parametrize("stock", [GRU4Rec, NARM, SASRec])
def test_skipping_the_padding_changes_neither_loss_nor_gradient(stock, planted):
    layers = {"n_layers": 2} if stock is SASRec else {}
    fit = untrained(stock.__name__, **planted, train_batch_size=300, use_gpu=False, **layers)
    ours, theirs = fit.model.eval(), stock(fit.config, fit.dataset).eval()
    theirs.load_state_dict(ours.state_dict())
    ours.most_logits = 1  # three blocks
    batch = next(iter(fit.train_data))
    losses = [model.calculate_loss(batch) for model in (ours, theirs)]
    sum(losses).backward()
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*([weight.grad for weight in model.parameters()] for model in (ours, theirs)))


def test_multivae_starts_from_recboles_weights_and_has_its_loss_and_gradients(planted):
    fit = untrained("MultiVAE", **planted, use_gpu=False)
    batch = next(iter(fit.train_data))
    results = []
    for kind in (type(fit.model), MultiVAE):
        torch.manual_seed(0)
        model = kind(fit.config, fit.dataset)
        model.calculate_loss(batch).backward()
        results.append({name: (weight, weight.grad) for name, weight in model.named_parameters()})
    torch.testing.assert_close(*results)


def test_neumfs_full_ranking_equals_its_pairwise_logits(planted):
    fit = untrained("NeuMF", **planted, use_gpu=False)
    model, queries = fit.model.eval(), training_queries(fit)[:3]
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    users, pois = torch.cartesian_prod(queries.user, torch.arange(model.n_items)).T
    torch.testing.assert_close(fit.ranker.scores(queries).flatten(), model(users, pois))


def test_pop_counts_every_checkin_and_lightgcn_normalises_by_degree(tmp_path):
    walks = {"u": "aabxx", "v": "aaaxx"}
    write_dataset(
        tmp_path, "two", [(user, poi, 999 * at) for user, walk in walks.items() for at, poi in enumerate(walk)]
    )
    properties = {"dataset": "two", "data_path": str(tmp_path), "use_gpu": False}
    assert untrained("Pop", **properties).model.item_cnt.flatten().tolist() == [0, 5, 1, 0]
    model = untrained("LightGCN", **properties).model
    assert isinstance(model, StockLightGCN)
    user_by_poi = model.norm_adj_matrix.to_dense()[1:3, 4:6]
    torch.testing.assert_close(user_by_poi, torch.tensor([[0.5, 0.5**0.5], [0.5**0.5, 0]]))


def test_a_model_too_large_for_memory_is_refused_with_the_estimate(tmp_path):
    checkins = [(step % 100, step, step) for step in range(300_000)]
    write_dataset(tmp_path, "wide", checkins)
    with pytest.raises(UserError, match=r"EASE needs about 361\.5 GB for a 300,000-square matrix"):
        untrained("EASE", dataset="wide", data_path=str(tmp_path))
