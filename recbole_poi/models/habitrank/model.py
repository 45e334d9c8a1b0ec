"""HabitRank as a RecBole model. docs/habitrank.md says how it works."""

from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from recbole.config import Config
from recbole.utils import ModelType
from torch import Tensor

from recbole_poi.data.corpus import Places
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.eligibility import Eligibility, Shortlist
from recbole_poi.data.queries import Batch
from recbole_poi.models.base import GeneralPOIModel
from recbole_poi.models.habitrank import lessons
from recbole_poi.models.habitrank.candidates import Wanted, draw
from recbole_poi.models.habitrank.features import GROUPS, NAMES, describe, only, queries_of
from recbole_poi.models.habitrank.network import HEADS, Scorer
from recbole_poi.models.habitrank.reasons import reason
from recbole_poi.models.habitrank.tables import Asked, ask, make_atlas, make_crowd
from recbole_poi.settings.schema import Checked

_POPULAR = 200  # of the most visited eligible POIs join every pool...
_POPULAR_IF_FILTERED = 4000  # ...and more where a filter may shut out all that the walks find
_QUERIES_AT_ONCE = 64


class HabitRank(GeneralPOIModel):
    class Settings(Checked):
        visited_candidates: PositiveInt
        new_candidates: PositiveInt
        hidden_size: Annotated[int, Field(ge=2)]
        max_train_queries: PositiveInt
        passes: PositiveInt
        without_features: list[Literal[tuple(GROUPS)]]  # type: ignore[valid-type]

    type = ModelType.TRADITIONAL
    reads_history = True
    needs_trained_user = False

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.config, self.dataset = config, dataset
        self.reads_time = config["query_time"]
        self.scorer = Scorer(dataset.places.n_categories, self.settings.hidden_size, self.settings.without_features)
        self.adopt_places(dataset.places)

    def adopt_places(self, places: Places) -> None:
        self.n_items = len(places)
        self.crowd = make_crowd(self.dataset, len(places))
        self.atlas = make_atlas(places, self.crowd.visitors)
        self.by_popularity = np.argsort(-self.crowd.visitors, kind="stable")
        self.crowd_ends = self.crowd.time.max(initial=-np.inf)

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> dict[str, float]:
        settings, config, known = self.settings, self.config, self.crowd.visitors > 0
        cuts = lessons.cut(dataset, settings.max_train_queries, 0.6 * self.reads_time)
        popular = self.by_popularity[:_POPULAR]
        wanted = Wanted(known, known, popular, settings.visited_candidates, settings.new_candidates, True)
        size = config["train_batch_size"]
        course = [
            lessons.prepare(
                lessons.some(cuts, slice(first, first + size)), self.crowd, self.atlas, wanted, self.scorer, 0.2
            )
            for first in range(0, len(cuts.user), size)
        ]
        if not course:
            return {}
        self.scorer.calibrate(torch.cat([lesson.pairs.values for lesson in course[:32]]).float().to(self.device))
        passes = max(settings.passes, min(30, 300 // len(course)))
        optimizer = torch.optim.AdamW(
            self.parameters(), config["learning_rate"], weight_decay=config["weight_decay"], fused=True
        )
        steps = passes * len(course)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1 - step / steps))
        for _ in range(passes):
            totals: dict[str, float] = {}
            for index in torch.randperm(len(course)).tolist():
                losses = lessons.losses(self.scorer, course[index])
                optimizer.zero_grad()
                torch.stack(list(losses.values())).sum().backward()
                optimizer.step()
                schedule.step()
                totals = {name: totals.get(name, 0) + loss.item() / len(course) for name, loss in losses.items()}
        return totals

    def _ask(self, batch: Batch) -> Asked:
        time = batch.query_time if self.reads_time and batch.task == "next" else None
        return ask(batch[self.USER_ID], batch.history, time, self.crowd_ends)

    @torch.no_grad()
    def shortlist(self, batch: Batch, k: int, eligibility: Eligibility) -> Shortlist:
        settings, asked = self.settings, self._ask(batch)
        if_unvisited = eligibility.if_unvisited.cpu().numpy()
        if_visited = np.full(self.n_items, not eligibility.new_only)
        popular = _POPULAR
        if eligibility.allowed is not None:
            if_visited &= eligibility.allowed.cpu().numpy()
            popular = _POPULAR_IF_FILTERED
        order = self.by_popularity[if_unvisited[self.by_popularity]]
        order = order[: popular + k]
        counts = max(k, settings.visited_candidates), max(k, settings.new_candidates)
        wanted = Wanted(if_visited, if_unvisited, order, *counts, False)
        head = HEADS.index("next_at_time" if asked.timed.any() else batch.task or "next")
        parts = []
        for first in range(0, len(batch), _QUERIES_AT_ONCE):
            some = lessons.some(asked, slice(first, first + _QUERIES_AT_ONCE))
            drawn = draw(some, self.crowd, self.atlas, wanted)
            pairs = describe(some, self.crowd, self.atlas, drawn).to(self.device)
            scores = self.scorer(pairs._replace(values=self.scorer.compress(pairs.values)))[:, head]
            parts.append((pairs.query + first, torch.from_numpy(drawn.poi).to(self.device), scores))
        return Shortlist(*map(torch.cat, zip(*parts, strict=True)))

    def explain(self, batch: Batch, pois: Tensor) -> list[list[str]]:
        """A few words for each of `pois`, [queries, k]; "" where it is 0."""
        asked, reasons = self._ask(batch), []
        for row, listed in enumerate(pois.cpu().numpy()):
            one, chosen = lessons.some(asked, slice(row, row + 1)), np.zeros(self.n_items, bool)
            chosen[listed] = listed > 0
            drawn = draw(
                one, self.crowd, self.atlas, Wanted(chosen, chosen, listed.copy(), len(listed), len(listed), False)
            )
            values = describe(one, self.crowd, self.atlas, drawn).values.tolist()
            words = {
                poi: reason(dict(zip(NAMES, facts, strict=True))) for poi, facts in zip(drawn.poi, values, strict=True)
            }
            reasons.append([words.get(poi, "") for poi in listed])
        return reasons
