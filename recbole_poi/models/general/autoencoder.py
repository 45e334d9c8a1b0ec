"""What SAE-NAD, SSANet and SGANet share: all but the encoder that sums a history up.

    y = sigmoid((bottleneck(h) + e) W4' + b4 + q)

h is the encoder's summary, e the embedded multi-hot check-in vector, and q the visited POIs' influence on their
neighbours. The loss is the squared error of y, with more weight where the user has been.
"""

from copy import deepcopy
from typing import NamedTuple

import torch
from pydantic import PositiveFloat, PositiveInt
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.data.queries import Batch
from recbole_poi.data.training_data import TrainingData
from recbole_poi.models.interface import GeneralPOIModel
from recbole_poi.models.layers.sampling import SamplingSettings, ScoredPOIs
from recbole_poi.models.layers.side_information import CountSoftmax, GaussianKernel, visit_weights
from recbole_poi.models.layers.sparse import group_sum, weighted_rows
from recbole_poi.models.layers.visits import Embedded, HistoryCheckins, InputVisits
from recbole_poi.settings.schema import Dropout


class AutoencoderSettings(SamplingSettings):
    embedding_size: PositiveInt  # d
    bottleneck_size: PositiveInt  # the narrowest layer
    dropout_prob: Dropout
    hide: Dropout  # the chance that a training step hides a visited POI from the input
    prior_bias: bool  # start the output bias at popularity
    averaging: Dropout  # score with a running average of the weights that keeps this much at each step; 0 is off
    weighted_loss: bool
    confidence_scale: PositiveFloat  # of the weight that the loss gives a visited POI
    balance_above: PositiveInt | None  # with more POIs than this, that weight grows in proportion
    use_kernel: bool
    neighbours: PositiveInt  # of each POI, in the kernel
    sigma_km: PositiveFloat
    self_kernel: bool  # K_ii = 1, which lets a visit raise that POI's own score


class AncillarySettings(AutoencoderSettings):
    use_skip: bool  # add e to the bottleneck's output
    use_counts: bool
    count_softmax: CountSoftmax  # over ln(1 + visits), or over the visits themselves
    use_ratings: bool


class Pull(NamedTuple):
    """What each visit [visits] adds to the logits of its own POI, and of the POIs around it."""

    own: Tensor
    around: Tensor


class Encoded(NamedTuple):
    taste: Tensor  # [batch, d], the bottleneck's output
    pull: Pull | None = None


class Reconstruction(NamedTuple):
    embedded: Embedded
    columns: ScoredPOIs
    logits: Tensor  # [batch, columns]
    counts: Tensor  # [batch, columns]: the visits to be predicted


def confidence(counts: Tensor, settings: AutoencoderSettings, n_pois: int) -> Tensor:
    """omega, in SAE-NAD's form: 1 for an unvisited POI, much more for one visit, and slowly more for more."""
    # A large catalogue has more unvisited POIs for each visited one, and their errors would drown it.
    scale = settings.confidence_scale * max(1, n_pois / (settings.balance_above or n_pois))
    return 1 + settings.weighted_loss * scale * (counts / 1e-5).log1p()


def prior_logits(dataset: TrainingData, settings: AutoencoderSettings) -> Tensor:
    """[POIs]: the constant output with the least loss, smoothed."""
    visits = dataset.visits
    weights = confidence(visits.times, settings, dataset.item_num)
    absent = (dataset.timelines.lengths > 0).sum() - dataset.visitors
    return ((1 + group_sum(weights, visits.poi, dataset.item_num)) / absent.clamp(min=1)).log()


def bottleneck(settings: AutoencoderSettings, last: nn.Module) -> list[nn.Module]:
    """What follows the first bottleneck layer: the narrow one, and the one that widens again."""
    wide = settings.embedding_size
    narrow = settings.bottleneck_size
    dropout = nn.Dropout(settings.dropout_prob)
    return [dropout, nn.Linear(wide, narrow), nn.Tanh(), dropout, nn.Linear(narrow, wide), last, dropout]


class Network(nn.Module):
    """A subclass provides `encode`."""

    def __init__(self, settings: AutoencoderSettings, dataset: TrainingData) -> None:
        super().__init__()
        self.settings = settings
        n_pois = dataset.item_num
        width = settings.embedding_size
        sparse = settings.sparse_tables(n_pois, dataset.config["learner"])
        self.inputs = nn.Embedding(n_pois, width, sparse=sparse)  # W1
        self.outputs = nn.Embedding(n_pois, width, sparse=sparse)  # W4
        self.biases = nn.Embedding(n_pois, 1, sparse=sparse)  # b4
        self.checkin_bias = nn.Parameter(torch.zeros(width))  # b1
        self.kernel = None
        if settings.use_kernel:
            shape = (settings.neighbours, settings.sigma_km, settings.self_kernel)
            self.kernel = GaussianKernel(dataset.coordinates, *shape)

    @torch.no_grad()
    def initialise(self, dataset: TrainingData) -> None:
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.xavier_normal_(module.weight)
            if isinstance(module, nn.Linear) and module.bias is not None:
                module.bias.zero_()
        settings = self.settings
        self.biases.weight[:, 0] = prior_logits(dataset, settings) if settings.prior_bias else 0

    def encode(self, embedded: Embedded) -> Encoded:
        raise NotImplementedError

    def embed(self, inputs: InputVisits, users: Tensor | None = None) -> Embedded:
        settings = self.settings
        pois = self.inputs(inputs.pois)
        weights = ones = torch.ones(len(inputs.row), device=pois.device)
        if isinstance(settings, AncillarySettings):
            counts = settings.count_softmax if settings.use_counts else None
            weights = visit_weights(inputs, counts, settings.use_ratings)
        total = weighted_rows(pois, inputs.slot, ones * inputs.scale, inputs.row, inputs.size)
        return Embedded(inputs, pois, weights, (total + self.checkin_bias).tanh(), users)

    def forward(self, embedded: Embedded, columns: Tensor) -> Tensor:
        """Logits [batch, columns], for sorted `columns` that include every visited POI."""
        settings = self.settings
        outputs = self.outputs(columns)
        taste, pull = self.encode(embedded)
        if isinstance(settings, AncillarySettings) and settings.use_skip:
            taste = taste + F.dropout(embedded.checkins, settings.dropout_prob, self.training)
        logits = F.linear(taste, outputs, self.biases(columns)[:, 0]).float()
        if self.kernel is not None:
            logits = logits + self.kernel(embedded, outputs, columns, None if pull is None else pull.around)
        if pull is not None:
            inputs = embedded.inputs
            cells = inputs.row * len(columns) + torch.searchsorted(columns, inputs.pois).index_select(0, inputs.slot)
            logits = logits.flatten().index_add(0, cells, pull.own).view_as(logits)
        return logits


class RunningAverage(nn.Module):
    """A copy of a network that trails its weights. Hiding makes single steps noisy, and the average steadier."""

    steps: Tensor

    def __init__(self, network: Network, keep: float) -> None:
        super().__init__()
        self.network = deepcopy(network).requires_grad_(False)
        self.keep = keep
        self.register_buffer("steps", torch.zeros(()))

    @torch.no_grad()
    def follow(self, network: Network) -> None:
        self.steps += 1
        share = max(1 - self.keep, 5 / (4 + float(self.steps)))  # larger at first, to forget the random start
        for average, current in zip(self.network.parameters(), network.parameters(), strict=True):
            average.lerp_(current, share)


class CheckinAutoencoder(GeneralPOIModel):
    """Knows a user by their history alone, so it also answers those it never trained on."""

    Network: type[Network]
    reads_history = True
    needs_trained_user = False
    training_rows = "user"
    runs_on_recbole_data = True

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        dataset = self.training_data(dataset)
        self.weight_decay = config["weight_decay"]
        self.network = self.Network(self.settings, dataset)
        self.network.initialise(dataset)
        self.average = RunningAverage(self.network, self.settings.averaging) if self.settings.averaging else None

    def inputs_and_targets(self, batch: Batch) -> tuple[HistoryCheckins, HistoryCheckins]:
        """The check-ins that a training step reads, and those that it is to predict."""
        checkins = HistoryCheckins.of(batch.history)
        return checkins, checkins

    def reconstruct(self, batch: Batch) -> Reconstruction:
        if self.average is not None and self.training:
            self.average.follow(self.network)
        given, wanted = self.inputs_and_targets(batch)
        embedded = self.network.embed(InputVisits.of(given, len(batch), self.settings.hide), batch[self.USER_ID])
        columns = ScoredPOIs.of(batch.history.flat(), self.n_items, self.settings)
        logits = self.network(embedded, columns.pois)

        def counts(checkins: HistoryCheckins) -> Tensor:
            cells = checkins.row * len(columns.pois) + columns.columns(checkins.poi)
            return cells.bincount(minlength=logits.numel()).view_as(logits)

        targets = counts(wanted)
        if wanted is not given:  # hidden POIs are like new ones, so a forecast asks for them too
            targets = torch.maximum(targets, counts(given.select(embedded.inputs.hidden())))
        return Reconstruction(embedded, columns, logits, targets)

    def reconstruction_loss(self, made: Reconstruction) -> Tensor:
        weights = confidence(made.counts, self.settings, self.n_items)
        errors = ((made.counts > 0).float() - made.logits.sigmoid()).square() * weights
        loss = (errors * made.columns.stands_for).sum() / len(errors)
        if self.network.outputs.sparse:  # the optimiser of sparse tables has no weight decay of its own
            outputs = self.network.outputs(made.columns.pois).square().sum(1) * made.columns.stands_for
            loss = loss + self.weight_decay / 2 * (outputs.sum() + made.embedded.pois.square().sum())
        return loss

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        return self.reconstruction_loss(self.reconstruct(self.training_batch(interaction)))

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        """Logits, since the sigmoid would saturate into ties."""
        batch = self.batch_of(interaction)
        network = self.network if self.average is None else self.average.network
        embedded = network.embed(InputVisits.of_queries(batch.history), batch[self.USER_ID])
        return network(embedded, torch.arange(self.n_items, device=self.device))
