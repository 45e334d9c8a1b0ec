"""What every model must do. A model with a file in properties/model is tested here without being named."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from recbole_poi.data.timelines import Timelines
from recbole_poi.experiments.trial import Exams, fit
from recbole_poi.settings.files import PROPERTIES
from recbole_poi.settings.schema import TASKS
from recbole_poi.training.build import all_values
from recbole_poi.training.saved import load_model, write_model
from tests.building import planned, quick

MODELS = sorted(path.stem for path in (PROPERTIES / "model").glob("*.yaml"))
UNPERSONALISED = {"Visitors", "Pop"}
K = 10


class Subject:
    def __init__(self, name, planted):
        self.name = name
        plan, self.exams = planned(name, **planted, **quick(name))
        self.plan, self.corpus = plan.models[0], self.exams.corpus
        self.fitted = fit(self.plan, 2020, self.exams)
        self.trainer = self.fitted.trainer
        self.lists = cache(lambda task: self.lists_of(self.fitted, self.exams, task))

    def queries(self, task, exams=None):
        return (exams or self.exams).supported("test", self.trainer.config["device"])[task].queries

    def lists_of(self, fitted, exams, task):
        fitted.use(task)
        return fitted.trainer.ranker.top_k(self.queries(task, exams), K)

    def exams_with_other_pois_from(self, position):
        """The same catalogue, with every user's check-ins from `position[user]` on at other POIs and other ratings."""
        timelines = self.corpus.complete
        later = timelines.position >= position[timelines.user]
        fields = timelines.fields | {
            "poi": torch.where(later, (timelines.poi + 16) % (self.corpus.n_pois - 1) + 1, timelines.poi),
            "rating": torch.where(later, 1.0, timelines.fields["rating"]),
        }
        return Exams(replace(self.corpus, complete=Timelines(timelines.offsets, fields)), self.exams.settings)


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def subject(request, planted):
    return Subject(request.param, planted)


def assert_same_but_for_rounding(one, other):
    torch.testing.assert_close(one.score, other.score, rtol=1e-4, atol=1e-4)
    # Rounding may swap POIs whose scores all but tie, so compare those that stand clear of both neighbours.
    gaps = -one.score.diff(dim=1) > 1e-3 * (1 + one.score[:, 1:].abs())
    clear = gaps & torch.cat([torch.ones_like(gaps[:, :1]), gaps[:, :-1]], dim=1)
    assert torch.equal(one.poi[:, :-1][clear], other.poi[:, :-1][clear])


def test_changing_the_test_part_changes_no_weight_and_no_list(subject):
    """Being a second fit, this also shows that a seed gives the same weights and lists again."""
    exams = subject.exams_with_other_pois_from(subject.corpus.valid_end)
    again = fit(subject.plan, 2020, exams)
    assert again.progress.best_epoch == subject.fitted.progress.best_epoch
    torch.testing.assert_close(again.progress.states, subject.fitted.progress.states, rtol=0, atol=0)
    for task in ("future", "new"):
        # Who has a `new` query depends on the truth.
        users, others = subject.queries(task).user.cpu(), subject.queries(task, exams).user.cpu()
        before = subject.lists(task).poi[torch.isin(users, others)]
        assert len(before) >= 10
        assert torch.equal(before, subject.lists_of(again, exams, task).poi[torch.isin(others, users)])


def test_changing_a_later_checkin_changes_no_earlier_next_list(subject):
    changed_from = subject.corpus.valid_end + 2
    after = subject.lists_of(subject.fitted, subject.exams_with_other_pois_from(changed_from), "next")
    queries, before = subject.queries("next"), subject.lists("next")
    earlier = queries.history.lengths.cpu() <= changed_from[queries.user.cpu()]
    assert_same_but_for_rounding(*(type(lists)(*(part[earlier] for part in lists)) for lists in (before, after)))
    if subject.trainer.ranker.traits.reads_history:
        assert not torch.equal(before.score[~earlier], after.score[~earlier])


@pytest.mark.parametrize("task", TASKS)
def test_batch_size_changes_no_score(subject, task):
    together, queries = subject.lists(task), subject.queries(task)
    subject.fitted.use(task)
    rows = torch.linspace(0, len(queries) - 1, 6).long()
    alone = [subject.trainer.ranker.top_k(queries[row : row + 1], K) for row in rows]
    joined = type(together)(*map(torch.cat, zip(*alone, strict=True)))
    assert_same_but_for_rounding(type(together)(*(part[rows] for part in together)), joined)


def test_padding_changes_no_score(subject):
    config, queries = subject.trainer.config, subject.queries("future")
    width = config["MAX_ITEM_LIST_LENGTH"]
    short = replace(queries, history=queries.history.tail(min(width, 6)))
    subject.fitted.use("future")
    padded = subject.trainer.ranker.top_k(short, K)
    config["MAX_ITEM_LIST_LENGTH"] = min(width, 6)
    try:
        assert_same_but_for_rounding(padded, subject.trainer.ranker.top_k(short, K))
    finally:
        config["MAX_ITEM_LIST_LENGTH"] = width


def test_the_restored_best_epoch_scores_what_it_scored_then(subject):
    for task, exam in subject.exams.supported("valid", subject.trainer.config["device"]).items():
        subject.fitted.use(task)
        assert subject.trainer.evaluate(exam).figures == pytest.approx(subject.fitted.progress.best_figures[task])


def test_it_learns_that_people_stay_in_their_town(subject):
    ids, queries = subject.corpus.pois["id"].to_numpy(), subject.queries("future")
    towns = [user[0] for user in subject.corpus.user_ids[queries.user.cpu().numpy()]]
    listed = ids[subject.lists("future").poi[:, :5].numpy()]
    at_home = sum(poi[0] == town for town, row in zip(towns, listed, strict=True) for poi in row) / listed.size
    assert at_home == pytest.approx(0.25) if subject.name in UNPERSONALISED else at_home > 0.8


@pytest.mark.parametrize("task", TASKS)
def test_lists_are_full_and_hold_only_what_may_be_listed(subject, task):
    pois, history = subject.lists(task).poi, subject.queries(task).history
    visited = history.counts(subject.corpus.n_pois).cpu().gather(1, pois) > 0
    assert (pois > 0).all()
    assert (pois.sort().values.diff() > 0).all()
    assert ((subject.trainer.dataset.visitors[pois] > 0) | visited).all()
    assert not (task == "new" and visited.any())


def test_a_stranger_with_one_checkin_gets_a_list(subject):
    queries = subject.queries("next")[:3]
    strangers = replace(queries, user=torch.zeros_like(queries.user), history=queries.history.tail(1))
    lists = subject.trainer.ranker.top_k(strangers, K)
    assert (lists.poi > 0).all()
    assert lists.fallback.tolist() == [subject.trainer.ranker.traits.needs_trained_user] * 3


def test_the_saved_model_gives_the_same_lists(subject, tmp_path):
    write_model(tmp_path, subject.fitted, subject.corpus, all_values(subject.plan, subject.exams.settings, 2020))
    saved = load_model(tmp_path, use_gpu=True)
    for task in TASKS:
        ranker = saved.ranker(task)
        assert torch.equal(ranker.top_k(subject.queries(task), K).poi, subject.lists(task).poi)
