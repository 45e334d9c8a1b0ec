"""MTPR: an adversarial, multi-task LSTM.

Xia, Bai, Yin, Li and Xu, "MTPR: A Multi-Task Learning Based POI Recommendation Considering Temporal Check-Ins and
Geographical Locations", Applied Sciences 10(19):6664, 2020. Equation numbers are the paper's.

The defaults depart from the paper's recipe (MTPR-Paper), which is slower and learns only with `batch_norm`: Adam with
large batches, small initial embeddings, rescaled attention, dropout in the POI head, and windows that aren't yet full.
"""

from typing import Any, Literal, NamedTuple, Self

import torch
from pydantic import PositiveFloat, PositiveInt, model_validator
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.core.errors import UserError
from recbole_poi.data.queries import Batch
from recbole_poi.geo import unit_square
from recbole_poi.models.interface import AdversarialModel, Losses, SequentialPOIModel
from recbole_poi.models.layers.basic import BatchNorm, QuickDropout, normal_table
from recbole_poi.models.layers.products import Linear, linear
from recbole_poi.models.layers.sampling import LogitBatchNorm, SamplingSettings, ScoredPOIs
from recbole_poi.models.layers.window_lstm import WindowLSTM
from recbole_poi.settings.schema import Dropout, Share

_ALMOST_ONE = 1 - 1e-6
_TINY = 1e-30


class MTPRSettings(SamplingSettings):
    window: PositiveInt  # check-ins of context
    full_windows: bool  # train only where the history fills the window
    embedding_size: PositiveInt  # d
    hidden_size: PositiveInt  # h, of each LSTM
    poi_head_size: PositiveInt
    location_head_size: PositiveInt
    discriminator_head_size: PositiveInt
    init_std: PositiveFloat  # of the embeddings
    rescale_attention: bool
    dropout_prob: Dropout  # before both layers of the POI head
    batch_norm: bool = False  # after both layers of the POI head, as in the authors' code
    alpha: Share  # weight of the prediction loss
    beta: Share  # of the location loss; the adversarial loss has the rest
    use_geography: bool
    use_discriminator: bool
    prediction_loss: Literal["binary", "softmax"]  # Eq. 5, or the cross-entropy of the authors' code
    generator_loss: Literal["minimax", "non_saturating"]  # Eq. 7, or the authors' code's -ln D
    alternate: Literal["batch", "epoch"]

    @model_validator(mode="after")
    def _weights_sum_to_one(self) -> Self:
        if self.alpha + self.beta > 1 + 1e-9:
            raise ValueError(f"MTPR's alpha + beta must be at most 1, not {self.alpha} + {self.beta}")
        return self


class Context(NamedTuple):
    user: Tensor  # [batch]
    pois: Tensor  # the batch's distinct POIs
    places: Tensor | None  # [distinct, 2], their coordinates scaled to 0..1
    steps: Tensor  # [window, batch], each an index into those


class Generated(NamedTuple):
    context: Context
    p: Tensor  # [batch, scored]
    scored: ScoredPOIs
    target: Tensor  # [batch], the true POI's column
    place: Tensor | None  # [batch, 2]


class Encoder(nn.Module):
    """Reweights a user's taste by where they have just been (Eq. 1)."""

    def __init__(self, settings: MTPRSettings, n_users: int, n_pois: int, sparse: bool) -> None:
        super().__init__()
        width, hidden = settings.embedding_size, settings.hidden_size
        self.users = normal_table(n_users, width, settings.init_std, sparse)
        self.pois = normal_table(n_pois, width, settings.init_std, sparse)
        self.checkin_lstm = WindowLSTM(width, hidden)
        self.location_lstm = WindowLSTM(2, hidden) if settings.use_geography else None
        self.attention = Linear(hidden * (1 + settings.use_geography), width)
        # Softmax weights average 1/width, which would shrink the gradient by as much.
        self.scale = width if settings.rescale_attention else 1

    def forward(self, context: Context) -> tuple[Tensor, Tensor | None]:
        """The attended taste o_a [batch, d], and the location LSTM's state [batch, h]."""
        state = self.checkin_lstm.last_state(self.pois(context.pois), context.steps)
        where = None
        if self.location_lstm is not None and context.places is not None:
            where = self.location_lstm.last_state(context.places, context.steps)
            state = torch.cat([state, where], dim=1)
        return self.scale * self.attention(state).softmax(dim=1) * self.users(context.user), where


class Generator(nn.Module):
    """Predicts the next POI (Eq. 2) and its coordinates (Eq. 3)."""

    def __init__(self, settings: MTPRSettings, n_users: int, n_pois: int, sparse: bool) -> None:
        super().__init__()
        self.encoder = Encoder(settings, n_users, n_pois, sparse)
        width = settings.poi_head_size
        dropout = settings.dropout_prob
        self.poi_head = nn.Sequential(
            QuickDropout(dropout),
            Linear(settings.embedding_size, width),
            BatchNorm(width) if settings.batch_norm else nn.Identity(),
            nn.ReLU(),
            QuickDropout(dropout),
        )
        # The last layer is a table, so that a step on sampled POIs touches only their rows.
        self.poi_weights = normal_table(n_pois, width, (3 * width) ** -0.5, sparse)
        self.poi_biases = normal_table(n_pois, 1, 0.0, sparse)
        self.logit_norm = LogitBatchNorm(n_pois, sparse) if settings.batch_norm else None
        self.location_head = None
        if settings.use_geography:
            width = settings.location_head_size
            self.location_head = nn.Sequential(
                Linear(settings.hidden_size, width), nn.ReLU(), Linear(width, 2), nn.Sigmoid()
            )

    def forward(self, context: Context, scored: ScoredPOIs) -> tuple[Tensor, Tensor | None]:
        taste, where = self.encoder(context)
        hidden = self.poi_head(taste)
        if self.logit_norm is None:
            logits = scored.logits(hidden, self.poi_weights, self.poi_biases)
        else:
            biases = scored.rows(self.poi_biases).flatten() + scored.stands_for.log()
            logits = self.logit_norm(linear(hidden, scored.rows(self.poi_weights)), scored, biases)
        return logits, None if self.location_head is None else self.location_head(where)


class Discriminator(nn.Module):
    """Tells a real check-in vector from a predicted one, in the light of its own encoder (Eq. 4). Gives logits."""

    def __init__(self, settings: MTPRSettings, n_users: int, n_pois: int, sparse: bool) -> None:
        super().__init__()
        self.encoder = Encoder(settings, n_users, n_pois, sparse)
        width, head = settings.embedding_size, settings.discriminator_head_size
        self.projection = normal_table(n_pois, width, (3 * n_pois) ** -0.5, sparse)  # W_v
        self.from_checkin = Linear(width, head, bias=False)
        self.from_taste = Linear(width, head)  # its bias also stands for b_v
        self.verdict = nn.Sequential(nn.ReLU(), Linear(head, 1), nn.Flatten(0))

    def forward(self, context: Context, scored: ScoredPOIs) -> tuple[Tensor, Tensor]:
        """The two halves of the first layer: the taste's [batch, head], and each POI's [columns, head].

        No activation parts W_v from that layer, so multiplying the two first gives the same for a third of the work.
        """
        return self.from_taste(self.encoder(context)[0]), self.from_checkin(scored.rows(self.projection))


class _BinaryLoss(torch.autograd.Function):
    """Eq. 5, with p kept inside 0..1. Its gradient is written out, since autograd's takes seven passes over p."""

    @staticmethod
    def forward(ctx: Any, p: Tensor, target: Tensor) -> Tensor:
        misses = torch.rsub(p, 1, alpha=_ALMOST_ONE).scatter_(1, target[:, None], 1.0)
        hits = p.gather(1, target[:, None]) + _TINY
        ctx.save_for_backward(misses, hits, target)
        # A row of p sums to 1, so the product of its misses is at least 1 - _ALMOST_ONE, and takes one logarithm.
        return -(misses.prod(1).log().sum() + hits.log().sum()) / len(p)

    @staticmethod
    def backward(ctx: Any, of_loss: Tensor) -> tuple[Tensor, None]:
        misses, hits, target = ctx.saved_tensors
        share = of_loss / len(misses)
        return (_ALMOST_ONE * share / misses).scatter_(1, target[:, None], -share / hits), None


def prediction_loss(p: Tensor, target: Tensor, binary: bool) -> Tensor:
    """Eq. 5; or without its terms for the other POIs, plain cross-entropy."""
    return _BinaryLoss.apply(p, target) if binary else -(p.gather(1, target[:, None]) + _TINY).log().mean()


class MTPR(AdversarialModel, SequentialPOIModel):
    Settings: type[MTPRSettings] = MTPRSettings
    runs_on_recbole_data = True
    generator: Generator
    discriminator: Discriminator | None

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        self.alternate = settings.alternate
        self.min_history = settings.window if settings.full_windows else 1
        sparse = settings.sparse_tables(self.n_items, config["learner"])
        if sparse and config["weight_decay"]:
            raise UserError("With this many POIs, MTPR's weight_decay needs --learner=adam: sparse_adam has none.")
        places = unit_square(self.training_data(dataset).coordinates) if settings.use_geography else None
        self.register_buffer("places", places, persistent=False)
        sizes = (settings, self.n_users, self.n_items, sparse)
        self.generator = Generator(*sizes)
        self.discriminator = Discriminator(*sizes) if settings.use_discriminator else None

    def context(self, batch: Interaction) -> Context:
        pois, steps = self.last_pois(batch, self.settings.window).T.unique(return_inverse=True)
        return Context(batch[self.USER_ID], pois, None if self.places is None else self.places[pois], steps)

    def generate(self, batch: Batch) -> Generated:
        context = self.context(batch)
        true_pois = batch[self.ITEM_ID]
        scored = ScoredPOIs.of(true_pois, self.n_items, self.settings)
        logits, place = self.generator(context, scored)
        return Generated(context, logits.softmax(dim=1, dtype=torch.float32), scored, scored.columns(true_pois), place)

    def discriminator_losses(self, batch: Batch, generated: Generated) -> Losses:
        assert self.discriminator is not None
        taste, of_pois = self.discriminator(generated.context, generated.scored)
        real = self.discriminator.verdict(taste + of_pois[generated.target])
        fake = self.discriminator.verdict(taste + linear(generated.p.detach(), of_pois.T))
        return {"discriminator": -(F.logsigmoid(real) + F.logsigmoid(-fake)).mean()}  # Eq. 9

    def generator_losses(self, batch: Batch, generated: Generated) -> Losses:
        settings = self.settings
        parts = {"prediction": prediction_loss(generated.p, generated.target, settings.prediction_loss == "binary")}
        if generated.place is not None:
            parts["location"] = (
                0.5 * (generated.place - self.places[batch[self.ITEM_ID]]).square().sum(1).mean()
            )  # Eq. 6
        if self.discriminator is not None:
            taste, of_pois = self.discriminator(generated.context, generated.scored)
            fake = self.discriminator.verdict(taste + linear(generated.p, of_pois.T))
            minimax = settings.generator_loss == "minimax"
            parts["adversarial"] = (F.logsigmoid(-fake) if minimax else -F.logsigmoid(fake)).mean()  # Eq. 7
        weights = {"prediction": settings.alpha, "location": settings.beta}
        weights["adversarial"] = 1 - settings.alpha - settings.beta
        total = torch.stack([weights[name] * loss for name, loss in parts.items()]).sum()  # Eq. 8
        return {"generator": total} | parts

    def full_sort_predict(self, batch: Interaction) -> Tensor:
        return F.pad(self.generator(self.context(batch), ScoredPOIs.all(self.n_items, self.device))[0], (1, 0))
