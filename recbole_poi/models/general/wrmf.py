"""WRMF: weighted matrix factorisation, fitted by alternating least squares.

Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", ICDM 2008.

No user table is kept. A user's factors are solved from the query's history by the paper's own Eq. 4, so the model
reads check-ins made since training, and answers users that it never trained on.
"""

from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from recbole.config import Config
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional as F

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import Visits
from recbole_poi.models.interface import GeneralPOIModel
from recbole_poi.models.layers.least_squares import LeastSquares
from recbole_poi.models.layers.products import weight_gradient
from recbole_poi.settings.schema import Checked, Share


class WRMFSettings(Checked):
    embedding_size: PositiveInt
    reg_weight: PositiveFloat  # lambda
    confidence: Literal["log", "linear"]  # 1 + alpha ln(1 + visits / epsilon) (Eq. 6), or 1 + alpha visits
    alpha: PositiveFloat
    epsilon: PositiveFloat
    loss_tolerance: Share  # training ends with the first sweep that lowers the loss by less than this share


class WRMF(GeneralPOIModel):
    Settings = WRMFSettings
    reads_history = True
    needs_trained_user = False
    compiles = True

    factors: Tensor  # Y [POIs, d]
    shared: Tensor  # Y'Y + lambda I, the part of the equations that all users have in common

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.loss_tolerance = self.settings.loss_tolerance
        factors = F.pad(0.01 * torch.randn(self.n_items - 1, self.settings.embedding_size), (0, 0, 1, 0))
        self.register_buffer("factors", factors)
        self.register_buffer("shared", self._shared(factors))
        self._against_pois: LeastSquares | None = None

    def _shared(self, factors: Tensor) -> Tensor:
        return weight_gradient(factors, factors) + self.settings.reg_weight * torch.eye(factors.size(1))

    def confidence(self, times: Tensor) -> Tensor:
        settings = self.settings
        return 1 + settings.alpha * (
            (times / settings.epsilon).log1p() if settings.confidence == "log" else times.float()
        )

    def _confidences(self, visits: Visits, n_rows: int) -> csr_array:
        """C [rows, POIs], where a row has been."""
        starts = torch.searchsorted(visits.row, torch.arange(n_rows + 1, device=visits.row.device))
        parts = (self.confidence(visits.times), visits.poi.int(), starts.int())
        return csr_array(tuple(part.cpu().numpy() for part in parts), (n_rows, self.n_items))

    def weights_changed(self) -> None:
        self._against_pois = None

    def user_factors(self, confidences: csr_array) -> Tensor:
        """X [rows, d] (Eq. 4)"""
        if self._against_pois is None:
            self._against_pois = LeastSquares(self.factors, self.shared)
        return self._against_pois.solve(confidences)[0]

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> dict[str, Tensor]:
        """One sweep: all users, then all POIs."""
        confidences = self._confidences(dataset.visits, self.n_users)
        users = self.user_factors(confidences)
        factors, explained = LeastSquares(users, self._shared(users)).solve(confidences.T.tocsr())
        self.factors = factors.to(self.device)
        self.shared = self._shared(factors).to(self.device)
        self.weights_changed()
        # With the POIs' factors at their best, the objective (Eq. 3) comes down to this.
        penalty = self.settings.reg_weight * users.norm(dim=1).double().square().sum().item()
        objective = confidences.data.sum(dtype=np.float64) - explained + penalty
        return {"loss": torch.tensor(objective / (self.n_users - 1))}

    def full_sort_predict(self, batch: Batch) -> Tensor:
        users = self.user_factors(self._confidences(batch.history.visits, len(batch)))
        return users.to(self.device) @ self.factors.T
