"""SAE-NAD: a self-attentive encoder and a neighbour-aware decoder.

Ma, Zhang, Wang and Liu, "Point-of-Interest Recommendation: Exploiting Self-Attentive Autoencoders with Neighbor-Aware
Influence", CIKM 2018.

Departures from the authors' code: the kernel keeps each POI's nearest neighbours, not a dense matrix, and measures
km, not degrees; and the attention matrix is trained, where theirs is left at its random start. The defaults add
`hide` and `prior_bias`, as SGANet's do; SAE-NAD-Paper is the published recipe.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from recbole_poi.data.training_data import TrainingData
from recbole_poi.models.general.autoencoder import AutoencoderSettings, CheckinAutoencoder, Encoded, Network, bottleneck
from recbole_poi.models.layers.sparse import some_products, weighted_rows
from recbole_poi.models.layers.visits import Embedded

_TINY = 1e-6  # the total of a history without visits


class SAENADSettings(AutoencoderSettings):
    attention_size: PositiveInt  # aspects, each with its own attention over the visited POIs


class SelfAttentiveEncoder(nn.Module):
    """z1 = tanh(w' A E + b), where each row of A is a softmax of tanh(W_a E') over the visited POIs."""

    def __init__(self, width: int, aspects: int) -> None:
        super().__init__()
        self.aspects = nn.Linear(width, aspects, bias=False)  # W_a
        self.merge = nn.Linear(aspects, 1)  # w and b

    def attention(self, embedded: Embedded) -> Tensor:
        """w' A [visits]. Merging the aspects first gives the same, without an embedding for each.

        A logit lies in -1..1 and depends on the POI alone, so the softmax needs no shift, and no copy for each visit.
        """
        inputs = embedded.inputs
        raised = self.aspects(embedded.pois).float().tanh().exp()  # [POIs, aspects]
        ones = torch.ones(len(inputs.row), device=raised.device)
        totals = weighted_rows(raised, inputs.slot, ones, inputs.row, inputs.size).clamp(min=_TINY)
        return some_products(self.merge.weight / totals, raised, inputs.sizes, inputs.slot)

    def forward(self, embedded: Embedded) -> Tensor:
        inputs = embedded.inputs
        merged = weighted_rows(embedded.pois, inputs.slot, self.attention(embedded), inputs.row, inputs.size)
        return (merged + self.merge.bias).tanh()


class SAENADNetwork(Network):
    def __init__(self, settings: SAENADSettings, dataset: TrainingData) -> None:
        super().__init__(settings, dataset)
        self.checkin_bias.requires_grad_(False)  # unused: the encoder has its own
        self.encoder = SelfAttentiveEncoder(settings.embedding_size, settings.attention_size)
        self.bottleneck = nn.Sequential(*bottleneck(settings, nn.Tanh()))

    def encode(self, embedded: Embedded) -> Encoded:
        return Encoded(self.bottleneck(self.encoder(embedded)))


class SAENAD(CheckinAutoencoder):
    Settings = SAENADSettings
    Network = SAENADNetwork
