"""RecBole's own models, subclassed where they crash on today's libraries or would be unfair on check-ins.

Each keeps RecBole's maths. The changes: they read the query's history where their form allows it, count correctly,
rank by logits, and skip needless work.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import psutil
import torch
from recbole.config import Config
from recbole.model import general_recommender as general
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.model.general_recommender import admmslim, ease, slimelastic
from scipy.sparse import csr_matrix, issparse
from torch import Tensor, nn

from recbole_poi.core.errors import UserError
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.models.layers.products import Linear, linear
from recbole_poi.models.recbole.ease_weights import ease_bytes, ease_weights


def require_memory(model: str, needed_bytes: int, reason: str) -> None:
    """Refuse before allocating, since the system would kill the process without a word."""
    free = psutil.virtual_memory().available
    if needed_bytes > free:
        raise UserError(
            f"{model} needs about {needed_bytes / 1e9:,.1f} GB for {reason}, and {free / 1e9:,.1f} GB are free. "
            "Raise min_poi_users, cut the data with `convert --bbox`, or choose another model."
        )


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

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> None:
        """It has counted already, and RecBole's `calculate_loss` would count again."""


class _ItemToItem:
    """Scores are the history times a POI x POI matrix, so any history will do, not only a training row."""

    reads_history = True
    needs_trained_user = False
    similarity: Any
    binary: bool

    def full_sort_predict(self, batch: Batch) -> Tensor:
        scores = _history_matrix(batch, self.similarity.shape[0], self.binary) @ self.similarity
        return torch.from_numpy(scores.toarray() if issparse(scores) else np.asarray(scores))


class EASE(_ItemToItem, ease.EASE):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        GeneralRecommender.__init__(self, config, dataset)  # RecBole's EASE would go on to invert the whole matrix
        penalty = config["reg_weight"]
        if not penalty > 0:
            raise UserError(f"EASE's reg_weight must be above 0, and is {penalty}.")
        visits = dataset.inter_matrix(form="csr").astype(np.float32)
        require_memory(config["model"], ease_bytes(*visits.shape), f"a {dataset.item_num - 1:,}-square matrix")
        self.dummy_param = nn.Parameter(torch.zeros(1))
        self.interaction_matrix = visits
        self.similarity = ease_weights(visits, penalty)
        self.item_similarity = self.similarity.view(np.matrix)
        self.other_parameter_name = ["interaction_matrix", "item_similarity"]
        self.binary = config["binary_matrix"]


class SLIMElastic(_ItemToItem, slimelastic.SLIMElastic):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.similarity = self.item_similarity.tocsr()
        self.binary = config["binary_matrix"]


class ADMMSLIM(admmslim.ADMMSLIM):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        require_memory(config["model"], 64 * dataset.item_num**2, f"several {dataset.item_num - 1:,}-square matrices")
        super().__init__(config, dataset)


class ItemKNN(_ItemToItem, general.ItemKNN):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        if config["knn_method"] not in (None, "item"):
            raise UserError("ItemKNN runs with knn_method: item only, since it reads the query's history. Try AsymKNN.")
        super().__init__(config, dataset)
        self.similarity = self.w.tocsr()
        self.binary = config["binary_matrix"]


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
    def mlp_layers(self, layer_dims: list[int]) -> nn.Sequential:
        """RecBole's, with a quicker product."""
        layers = [layer for sizes in pairwise(layer_dims) for layer in (Linear(*sizes), nn.Tanh())]
        return nn.Sequential(*layers[:-1])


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

    def full_sort_predict(self, batch: Batch) -> Tensor:
        """As `predict` for every POI, with the first layer's two halves worked out once, not once a pair."""
        users = batch[self.USER_ID]
        weights = self.predict_layer.weight[0]
        scores = self.predict_layer.bias.repeat(len(users), self.n_items)
        if self.mf_train:
            scores += (
                self.user_mf_embedding(users) * weights[: self.mf_embedding_size]
            ) @ self.item_mf_embedding.weight.T
        if self.mlp_train:
            first, rest = self.mlp_layers.mlp_layers[1], self.mlp_layers.mlp_layers[2:]  # [0] is dropout
            for_users, for_pois = first.weight.chunk(2, dim=1)
            of_pois = self.item_mlp_embedding.weight @ for_pois.T + first.bias
            for row, of_user in enumerate(self.user_mlp_embedding(users) @ for_users.T):
                hidden = of_pois + of_user
                for layer in rest:
                    hidden = linear(hidden, layer.weight, layer.bias) if isinstance(layer, nn.Linear) else layer(hidden)
                scores[row] += hidden @ weights[-self.mlp_hidden_size[-1] :]
        return scores


class _UserPOIGraph:
    """RecBole builds this matrix with a method that scipy no longer has."""

    interaction_matrix: Any
    n_users: int
    n_items: int

    def get_norm_adj_mat(self) -> Tensor:
        """D^-1/2 A D^-1/2."""
        edges, degrees = self._edges()
        return self._matrix(edges, degrees.prod(0).rsqrt())

    def _edges(self) -> tuple[Tensor, Tensor]:
        """Both [2, edges]: the nodes (users, then POIs) at each end, and their degrees."""
        user, poi = (torch.from_numpy(ids).long() for ids in self.interaction_matrix.nonzero())
        edges = torch.stack([torch.cat([user, poi + self.n_users]), torch.cat([poi + self.n_users, user])])
        return edges, edges[0].bincount()[edges].float()

    def _matrix(self, edges: Tensor, weights: Tensor) -> Tensor:
        size = self.n_users + self.n_items
        return torch.sparse_coo_tensor(edges, weights, (size, size), check_invariants=False).coalesce()


class LightGCN(_UserPOIGraph, general.LightGCN):
    pass


class NGCF(_UserPOIGraph, general.NGCF):
    pass


class GCMC(_UserPOIGraph, general.GCMC):
    pass


class SpectralCF(_UserPOIGraph, general.SpectralCF):
    def get_laplacian_matrix(self) -> Tensor:
        """I - D^-1 A."""
        edges, degrees = self._edges()
        return self.get_eye_mat(self.n_users + self.n_items) - self._matrix(edges, 1 / degrees[0])


class DGCF(general.DGCF):
    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        # RecBole's can ask for a sample of more users or POIs than there are.
        self.cor_batch_size: int = min(self.cor_batch_size, self.n_users, self.n_items)
