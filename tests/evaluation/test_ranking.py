import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recbole.model.abstract_recommender import GeneralRecommender

from recbole_poi import UserError
from recbole_poi.data.eligibility import Eligibility
from recbole_poi.evaluation.ranking import Ranker
from tests.building import CPU, planned, untrained


class Table(GeneralRecommender):
    """Scores from a given [users, POIs] table."""

    def __init__(self, dataset, table):
        super().__init__(dataset.config, dataset)
        self.table = table

    def full_sort_predict(self, batch):
        return self.table[batch["user_id"]].flatten()


class TableOfHistory(Table):
    reads_history = True


class PairsOnly(Table):
    full_sort_predict = GeneralRecommender.full_sort_predict

    def predict(self, batch):
        return self.table[batch["user_id"], batch["item_id"]]


@pytest.fixture(scope="module")
def city(planted):
    trainer = untrained("OwnVisits", **planted, use_gpu=False)
    return trainer, planned(**planted)[1].of("test", CPU)["next"].queries[:40]


def by_the_rules(scores, queries, k, eligibility):
    visited = queries.history.counts(scores.size(1)) > 0
    eligible = (
        eligibility.known & ~visited if eligibility.new_only else eligibility.known | visited
    ) & eligibility.allowed
    ranked = [
        sorted((poi for poi in range(1, len(row)) if may[poi]), key=lambda poi: (-row[poi], poi))
        for row, may in zip(scores.tolist(), eligible.tolist(), strict=True)
    ]
    return [(pois + [0] * k)[:k] for pois in ranked]


def random_eligibility(dataset, new_only, random):
    known, allowed = torch.rand(2, dataset.item_num, generator=random) < torch.rand(2, 1, generator=random) + 0.1
    return Eligibility(known & (dataset.visitors > 0), new_only, allowed)


@given(st.sampled_from([Table, TableOfHistory, PairsOnly]), st.integers(1, 55), st.booleans(), st.integers(0, 999))
def test_lists_hold_the_best_eligible_pois_with_ties_by_number(city, kind, k, new_only, seed):
    (trainer, queries), random = city, torch.Generator().manual_seed(seed)
    dataset = trainer.dataset
    table = torch.randint(4, (dataset.user_num, dataset.item_num), generator=random).log()  # ties, and -inf
    eligibility = random_eligibility(dataset, new_only, random)
    lists = Ranker(kind(dataset, table), dataset, shown=eligibility.known).top_k(
        queries, k, new_only, eligibility.allowed
    )
    assert lists.poi.tolist() == by_the_rules(table[queries.user], queries, k, eligibility)


@given(st.integers(1, 55), st.booleans(), st.integers(0, 999))
def test_a_shortlist_gives_what_scoring_the_catalogue_would(city, k, new_only, seed):
    trainer, queries = city
    eligibility = random_eligibility(trainer.dataset, new_only, torch.Generator().manual_seed(seed))
    ranker = Ranker(trainer.model, trainer.dataset, shown=eligibility.known)
    lists = ranker.top_k(queries, k, new_only, eligibility.allowed)
    assert lists.poi.tolist() == by_the_rules(trainer.ranker.scores(queries), queries, k, eligibility)


def test_a_nan_score_is_an_error(city):
    trainer, queries = city
    table = torch.zeros(trainer.dataset.user_num, trainer.dataset.item_num)
    table[1, 5] = torch.nan
    with pytest.raises(UserError, match="NaN score"):
        Ranker(Table(trainer.dataset, table), trainer.dataset).top_k(queries, 3)


def test_a_model_that_ignores_history_is_scored_once_per_user(city):
    trainer, queries = city
    model, asked = Table(trainer.dataset, torch.zeros(trainer.dataset.user_num, trainer.dataset.item_num)), []

    class Watched(Table):
        def full_sort_predict(self, batch):
            asked.extend(batch["user_id"].tolist())
            return model.full_sort_predict(batch)

    Ranker(Watched(trainer.dataset, None), trainer.dataset).top_k(queries, 3)
    assert asked == queries.user.unique().tolist()
    assert len(asked) < len(queries)


def test_a_model_that_reads_history_without_saying_so_is_told(city):
    class Peeking(Table):
        def full_sort_predict(self, batch):
            return batch.history.counts(self.n_items)

    trainer, queries = city
    with pytest.raises(UserError, match="reads_history = True"):
        Ranker(Peeking(trainer.dataset, None), trainer.dataset).top_k(queries, 3)
