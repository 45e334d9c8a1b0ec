"""The two models that only count. A learned model that loses to them isn't worth running."""

import torch
from recbole.config import Config
from recbole.utils import ModelType
from torch import Tensor

from recbole_poi.data.corpus import Places
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.eligibility import Eligibility, Shortlist
from recbole_poi.data.queries import Batch
from recbole_poi.models.interface import GeneralPOIModel


class Visitors(GeneralPOIModel):
    """Ranks POIs by their distinct training visitors."""

    type = ModelType.TRADITIONAL
    needs_trained_user = False
    learns_pois = False
    learns_from_users = False

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self._count(dataset.visitors.to(self.device))

    def _count(self, visitors: Tensor) -> None:
        self.visitors = visitors.double()
        self.by_popularity = visitors.argsort(descending=True, stable=True)

    def adopt_places(self, places: Places) -> None:
        self.n_items = len(places)
        self._count(torch.cat([self.visitors, self.visitors.new_zeros(len(places) - len(self.visitors))]))

    def _score(self, pois: Tensor, own_visits: Tensor | int) -> Tensor:
        return self.visitors[pois]

    def full_sort_predict(self, batch: Batch) -> Tensor:
        return self.visitors.expand(len(batch), -1)

    def shortlist(self, batch: Batch, k: int, eligibility: Eligibility) -> Shortlist:
        visits = batch.history.visits
        rows, pois = eligibility.first_unvisited(self.by_popularity, batch.history, k)
        scores = [self._score(visits.poi, visits.times), self._score(pois, 0)]
        return Shortlist(torch.cat([visits.row, rows]), torch.cat([visits.poi, pois]), torch.cat(scores))


class OwnVisits(Visitors):
    """Ranks the history by visit count. Ties, and all other POIs, go as in Visitors."""

    reads_history = True

    def _score(self, pois: Tensor, own_visits: Tensor | int) -> Tensor:
        return own_visits + self.visitors[pois] / self.n_users

    def full_sort_predict(self, batch: Batch) -> Tensor:
        return self._score(torch.arange(self.n_items, device=self.device), batch.history.counts(self.n_items))
