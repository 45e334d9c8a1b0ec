"""Queries -> top-k lists. A RecBole model is asked through here, in evaluation and in serving."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from recbole_poi.core.checkins import RECENT_HISTORY
from recbole_poi.core.errors import UserError
from recbole_poi.core.progress import tracked
from recbole_poi.data.batches import BatchBuilder
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.eligibility import Eligibility, Shortlist
from recbole_poi.data.queries import Batch, Queries
from recbole_poi.data.timelines import pair_keys
from recbole_poi.models.general.counting import OwnVisits, Visitors
from recbole_poi.models.interface import hooks_of, traits_of

_MOST_QUERIES = 1024  # per batch, for a model that reads their histories
_MOST_HISTORY = 2_000_000  # check-ins behind one batch
_SCORES_IN_CACHE = 1_000_000  # more at once make a CPU wait for its memory
_MOST_PAIRS = 32_768  # per call of `predict`


class Lists(NamedTuple):
    poi: Tensor  # [queries, k], best first; 0 where fewer than k are eligible
    score: Tensor  # [queries, k], float64
    fallback: Tensor  # [queries]; True where a counting model answered in the model's place


class Ranker:
    """Asks the model where it can answer, else OwnVisits, and without a history Visitors."""

    def __init__(self, model: Any, dataset: POIDataset, history: str | None = None) -> None:
        """`history` stands in for the property of that name."""
        self.model = model
        self.dataset = dataset
        self.config = dataset.config
        self.traits = traits_of(type(model))
        self.hooks = hooks_of(model)
        self.fields = BatchBuilder(dataset, self.hooks.reads_item_list)
        self.known = (dataset.visitors > 0).to(self.config["device"])
        self.trained_users = (dataset.timelines.lengths > 0).to(self.config["device"])
        self._history = history

    @cached_property
    def _fallbacks(self) -> list["Ranker"]:
        return [Ranker(model(self.config, self.dataset), self.dataset) for model in (OwnVisits, Visitors)]

    def top_k(self, queries: Queries, k: int) -> Lists:
        """Of the POIs in the training part or the history, less what the task masks."""
        eligibility = Eligibility(self.known, new_only=queries.task.masks_history)
        empty = queries.history.lengths == 0
        untrained = ~self.trained_users[queries.user] & self.hooks.needs_trained_user
        unable = empty | untrained
        answers = [(self, ~unable)]
        if unable.any():
            answers += zip(self._fallbacks, (untrained & ~empty, empty), strict=True)
        pois, scores = _empty_lists(queries, k)
        for ranker, chosen in answers:
            rows = chosen.nonzero()[:, 0]
            pois[rows], scores[rows] = ranker.rank(queries[rows], k, eligibility)
        return Lists(pois.cpu(), scores.cpu(), unable.cpu())

    @torch.no_grad()
    def rank(self, queries: Queries, k: int, eligibility: Eligibility) -> tuple[Tensor, Tensor]:
        """The model's own POIs and scores, for queries that it can answer."""
        pois, scores = _empty_lists(queries, k)
        if not len(queries):
            return pois, scores
        if queries.task.has_target_time and not eligibility.new_only:
            queries = _with_recent_history(queries)
        batches = torch.arange(len(queries), device=pois.device).split(self._batch_sizes(queries))
        for rows in tracked(batches, f"Ranking for {queries.task.name}"):
            pois[rows], scores[rows] = self._rank_batch(queries[rows], k, eligibility)
        return pois, scores

    def whole_ranking(self, queries: Queries) -> Tensor:
        """Every eligible POI, best first. A model that shortlists is spared a shortlist of them all, if it can be."""
        if self.traits.scoring == "shortlist":
            by_catalogue = copy(self)
            by_catalogue.traits = replace(self.traits, scoring="full_sort_predict")
            with suppress(NotImplementedError):
                return by_catalogue.whole_ranking(queries)
        return self.top_k(queries, self.dataset.item_num - 1).poi

    @cached_property
    def _most_at_once(self) -> int:
        if self.traits.scoring == "shortlist":
            return _MOST_QUERIES
        most = max(1, self.config["eval_batch_size"] // self.dataset.item_num)
        on_cpu = self.config["device"].type == "cpu"
        return min(most, max(256, _SCORES_IN_CACHE // self.dataset.item_num)) if on_cpu else most

    def _batch_sizes(self, queries: Queries) -> list[int]:
        limit = self._most_at_once
        if self.hooks.reads_history or self.traits.scoring == "shortlist":
            by_scores = torch.arange(len(queries), device=queries.user.device) // min(limit, _MOST_QUERIES)
        else:
            by_scores = queries.user.unique_consecutive(return_inverse=True)[1] // limit
        # Counted anew in each of those batches, so that none is cut unless it reads too much itself.
        read = queries.model_history.lengths.cumsum(0)
        by_history = (read - read[torch.searchsorted(by_scores, by_scores)]) // _MOST_HISTORY
        return pair_keys(by_scores, by_history).unique_consecutive(return_counts=True)[1].tolist()

    def _rank_batch(self, queries: Queries, k: int, eligibility: Eligibility) -> tuple[Tensor, Tensor]:
        if self.model.training:
            self.model.eval()
        if queries.task.has_target_time and not eligibility.new_only:
            queries = self._with_allowed_history(queries)
        if self.traits.scoring == "shortlist":
            pairs = Shortlist(*self.model.shortlist(self.fields.batch(queries), k, eligibility))
            admitted = eligibility.admits(queries.history, pairs.row, pairs.poi)
            pois, scores = (pairs if admitted.all() else pairs.only(admitted)).best(len(queries), k)
        else:
            pois, scores = self._rank_catalogue(queries, k, eligibility)
        if scores.isnan().any():
            raise UserError(f"{self.config['model']} gave a NaN score. If it diverged, lower learning_rate.")
        return pois, scores

    def _with_allowed_history(self, queries: Queries) -> Queries:
        """As much of each history as the property `history` lets a model read."""
        history, setting = queries.model_history, self._history or self.config["history"]
        if setting == "session":
            return replace(queries, told=history.last_session())
        if setting == "training+session":
            trained = self.dataset.timelines.lengths.to(queries.user.device)[queries.user]
            return replace(queries, told=history.head_and_last_session(trained))
        return queries

    def _rank_catalogue(self, queries: Queries, k: int, eligibility: Eligibility) -> tuple[Tensor, Tensor]:
        history = queries.history
        owner = torch.arange(len(queries), device=queries.user.device)  # each query's row of scores
        if self.hooks.reads_history:
            raw = self.scores(queries)
        else:
            _, owner, sizes = queries.user.unique_consecutive(return_inverse=True, return_counts=True)
            raw = self.scores(queries[sizes.cumsum(0) - sizes])
            if eligibility.new_only and len(raw) < len(queries):  # the masks differ by query
                raw = raw[owner]
                owner = torch.arange(len(queries), device=owner.device)
        # A copy, in which -inf is left to mean "not eligible".
        lowest = torch.finfo(raw.dtype).min
        masked = raw.clamp(min=lowest)
        masked.index_fill_(1, (~eligibility.if_unvisited).nonzero()[:, 0], -torch.inf)
        if eligibility.new_only:
            masked[history.rows, history.flat()] = -torch.inf
        pois, scores = (values[owner] for values in best_of_rows(masked, k))
        if eligibility.new_only or eligibility.known[1:].all():
            return pois, scores

        # POIs that are eligible only through a query's own history.
        rows, own = history.distinct(~eligibility.known & eligibility.if_visited(torch.arange(raw.size(1)).to(owner)))
        extra = Shortlist(rows, own, raw[owner[rows], own].clamp(min=lowest).double())
        extra = extra.only(~(extra.score < scores[:, -1][rows]))
        if len(extra.row):
            touched, among_touched = extra.row.unique_consecutive(return_inverse=True)
            listed = pois[touched] > 0
            theirs = listed.nonzero()[:, 0], pois[touched][listed], scores[touched][listed]
            merged = Shortlist(*map(torch.cat, zip(theirs, extra._replace(row=among_touched), strict=True)))
            pois[touched], scores[touched] = merged.best(len(touched), k)
        return pois, scores

    def scores(self, queries: Queries) -> Tensor:
        """[queries, POIs], from the model's `full_sort_predict`, or else its `predict`."""
        if self.traits.scoring != "predict":
            scores = self.model.full_sort_predict(self._batch(queries)).reshape(len(queries), -1)
            scores = scores[:, : self.model.n_items].to(queries.user.device)
            return scores if scores.dtype == torch.float64 else scores.float()
        n_pois = self.dataset.item_num
        pieces = []
        for pairs in torch.arange(len(queries) * n_pois, device=queries.user.device).split(_MOST_PAIRS):
            batch = self._batch(queries[pairs // n_pois])
            batch.interaction.update(self.fields.of_pois(pairs % n_pois))
            pieces.append(self.model.predict(batch).reshape(-1))
        return torch.cat(pieces).view(len(queries), n_pois).float()

    def _batch(self, queries: Queries) -> Batch:
        if self.hooks.reads_history:
            return self.fields.batch(queries)
        # One score serves all of a user's queries, so no one history may shape it.
        return Batch(self.fields.of_users(queries.user), _NoHistory(self.config["model"]), queries.task.name)  # type: ignore[arg-type]


def _empty_lists(queries: Queries, k: int) -> tuple[Tensor, Tensor]:
    pois = queries.user.new_zeros(len(queries), k)
    return pois, pois.new_full(pois.shape, -torch.inf, dtype=torch.float64)


def _with_recent_history(queries: Queries) -> Queries:
    if len(queries) and queries.model_history.lengths.max() > RECENT_HISTORY:
        return replace(queries, told=queries.model_history.tail(RECENT_HISTORY))
    return queries


class _NoHistory:
    def __init__(self, model: str) -> None:
        self.model = model

    def __getattr__(self, name: str) -> Any:
        raise UserError(f"{self.model} reads a query's history, so its class must say `reads_history = True`.")


def best_of_rows(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The top k of each row, equal scores in order of POI number."""
    if scores.size(1) <= k:
        scores = torch.nn.functional.pad(scores, (0, k + 1 - scores.size(1)), value=-torch.inf)
    top, pois = scores.topk(k + 1)
    tied = ((top[:, k - 1] == top[:, k]) & (top[:, k] > -torch.inf) & ~top[:, 0].isnan()).nonzero()[:, 0]
    pois = pois[:, :k].sort().values
    if len(tied):  # at the cut, where topk chose arbitrarily
        rows = scores[tied]
        cut = top[tied, k : k + 1]
        level = rows == cut
        places_left = (top[tied, :k] == cut).sum(1, keepdim=True)
        chosen = (rows > cut) | (level & (level.cumsum(1, dtype=torch.int32) <= places_left))
        pois[tied] = chosen.nonzero()[:, 1].view(-1, k)
    top, order = scores.gather(1, pois).sort(descending=True, stable=True)
    return pois.gather(1, order).masked_fill_(top == -torch.inf, 0), top.double()
