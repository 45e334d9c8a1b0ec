"""RecBole's own models, subclassed where they crash on today's libraries or would be unfair on check-ins.

Each keeps RecBole's maths. The changes: they read the query's history where their form allows it, count correctly,
rank by logits, and skip padding.
"""

from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.model import general_recommender as general
from recbole.model.general_recommender.ease import EASE as StockEASE
from scipy.sparse import csr_matrix
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.errors import UserError
from recbole_poi.models.base import require_memory


def _history_matrix(batch: Batch, n_pois: int, binary: bool) -> csr_matrix:
    row, poi, times, _ = (values.cpu().numpy() for values in batch.history.visits)
    return csr_matrix((np.ones_like(times) if binary else times, (row, poi)), (len(batch), n_pois), np.float32)


class Pop(general.Pop):
    """RecBole's counts a POI once a batch, and counts sampled negatives too."""

    needs_trained_user = False

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.item_cnt = dataset.timelines.poi.bincount(minlength=self.n_items)[:, None].to(self.device)
        self.max_cnt = self.item_cnt.max()


class _ItemToItem:
    """Scores are the history times a POI x POI matrix, so any history will do, not only a training row."""

    reads_history = True
    needs_trained_user = False
    similarity: Any
    binary: bool

    def full_sort_predict(self, batch: Batch) -> Tensor:
        scores = _history_matrix(batch, self.similarity.shape[0], self.binary) @ self.similarity
        return torch.from_numpy(scores.toarray() if hasattr(scores, "toarray") else np.asarray(scores))


class EASE(_ItemToItem, StockEASE):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        # The matrix, its inverse and the result in float32, and the solver's three copies in float64.
        require_memory(config["model"], 36 * dataset.item_num**2, f"a {dataset.item_num - 1:,}-square matrix")
        super().__init__(config, dataset)
        self.similarity, self.binary = np.ascontiguousarray(self.item_similarity), config["binary_matrix"]


class ItemKNN(_ItemToItem, general.ItemKNN):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        if config["knn_method"] not in (None, "item"):
            raise UserError("ItemKNN runs with knn_method: item only, since it reads the query's history. Try AsymKNN.")
        super().__init__(config, dataset)
        self.similarity, self.binary = self.w.tocsr(), config["binary_matrix"]


class _ReadsHistory:
    """An autoencoder fed the query's history in place of its user's training row."""

    reads_history = True
    needs_trained_user = False
    n_items: int
    _scoring: Batch | None = None

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)  # type: ignore[call-arg]
        self.binary = config["binary_matrix"]

    def get_rating_matrix(self, user: Tensor) -> Tensor:
        if self._scoring is None:
            return super().get_rating_matrix(user)  # type: ignore[misc]
        counts = self._scoring.history.counts(self.n_items)
        return counts.clamp_(max=1) if self.binary else counts

    def full_sort_predict(self, batch: Batch) -> Tensor:
        self._scoring = batch
        try:
            return super().full_sort_predict(batch)  # type: ignore[misc]
        finally:
            self._scoring = None


class MultiVAE(_ReadsHistory, general.MultiVAE):
    pass


class MultiDAE(_ReadsHistory, general.MultiDAE):
    pass


class MacridVAE(_ReadsHistory, general.MacridVAE):
    training_rows = "user"


class ENMF(general.ENMF):
    training_rows = "user"


class NeuMF(general.NeuMF):
    """Ranks by logits, since the sigmoid saturates into ties."""

    def predict(self, batch: Batch) -> Tensor:
        return self.forward(batch[self.USER_ID], batch[self.ITEM_ID])


class _UserPOIGraph:
    """RecBole builds this matrix with a method that scipy no longer has."""

    interaction_matrix: Any
    n_users: int
    n_items: int

    def get_norm_adj_mat(self) -> Tensor:
        """D^-1/2 A D^-1/2 over users, then POIs."""
        user, poi = (torch.from_numpy(ids).long() for ids in self.interaction_matrix.nonzero())
        edges = torch.stack([torch.cat([user, poi + self.n_users]), torch.cat([poi + self.n_users, user])])
        size = self.n_users + self.n_items
        weights = edges[0].bincount(minlength=size)[edges].prod(0).float().rsqrt()
        return torch.sparse_coo_tensor(edges, weights, (size, size), check_invariants=False).coalesce()


class LightGCN(_UserPOIGraph, general.LightGCN):
    pass


class NGCF(_UserPOIGraph, general.NGCF):
    pass


class GCMC(_UserPOIGraph, general.GCMC):
    pass
