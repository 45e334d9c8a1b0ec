"""ROTAN: a rotation-based temporal attention network, for a check-in whose time is known (Feng et al. 2024).

Embeddings are complex numbers, which a time turns by its own angles. Two Transformers read the turned check-ins, one
as user and POI, the other as POI and map tile. Their outputs are turned by the target's time, and name the POI.

Departures: POI embeddings start at random, where the authors pretrain them on the graph of steps. The learning rate
falls when validation stalls, not along a cosine. Unless `query_time` is on, the target's time is taken to be the last
check-in's.
"""

from typing import Annotated, Any, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from recbole.config import Config
from torch import Tensor, nn

from recbole_poi.core.times import DAY
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.models.layers.basic import QuickDropout
from recbole_poi.models.layers.encoders import EncoderLayer, PackedTransformer, Time2Vec, sinusoids
from recbole_poi.models.layers.products import Linear
from recbole_poi.models.layers.sampling import SamplingSettings, ScoredPOIs
from recbole_poi.models.sequential.chunks import ChunkedModel, Chunks, mean_or_zero
from recbole_poi.settings.schema import Dropout, Share

_SLOTS_IN_DAY = 96
_EPOCH_WEEKDAY = 3
_RANGE = 26  # RotatE's: over the number of angles, it is the feature that stands for half a turn
_MOST_LATITUDE = 85.05  # of the Mercator tiles


class ROTANSettings(SamplingSettings):
    embedding_size: PositiveInt  # of users, POIs and tiles
    n_layers: PositiveInt
    n_heads: PositiveInt
    inner_size: PositiveInt
    dropout_prob: Dropout
    tile_zoom: Annotated[int, Field(ge=1, le=30)]  # digits of a quadkey...
    tile_ngram: Annotated[int, Field(ge=1, le=8)]  # ...of which each run of so many is a token
    tile_layers: PositiveInt
    tile_dropout_prob: Dropout
    hour_share: Share  # of a turn by the time of day; the rest is by the weekday
    user_share: Share  # of the logits from the Transformer that reads the user

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if 2 * self.embedding_size % self.n_heads:
            raise ValueError(f"ROTAN's n_heads must divide 2 * embedding_size = {2 * self.embedding_size}")
        if self.tile_ngram > self.tile_zoom:
            raise ValueError("ROTAN's tile_ngram can't exceed tile_zoom")
        return self


def quadkey_ngrams(coordinates: Tensor, zoom: int, ngram: int) -> Tensor:
    """[POIs, zoom - ngram + 1]: each run of digits in the key of a POI's map tile, as a number in base 4."""
    latitude, longitude = coordinates.double().unbind(1)
    down = 0.5 - latitude.clamp(-_MOST_LATITUDE, _MOST_LATITUDE).deg2rad().sin().atanh() / (2 * torch.pi)
    x, y = ((share * 2**zoom).long().clamp(0, 2**zoom - 1)[:, None] for share in (longitude / 360 + 0.5, down))
    bits = torch.arange(zoom - 1, -1, -1)
    digits = (x >> bits & 1) + 2 * (y >> bits & 1)
    return (digits.unfold(1, ngram, 1) * 4 ** torch.arange(ngram - 1, -1, -1)).sum(2)


class TileEncoder(nn.Module):
    def __init__(self, settings: ROTANSettings, coordinates: Tensor) -> None:
        super().__init__()
        width = settings.embedding_size
        keys = quadkey_ngrams(coordinates, settings.tile_zoom, settings.tile_ngram)
        self.keys = nn.Buffer(keys, persistent=False)
        self.tokens = nn.Embedding(4**settings.tile_ngram, width)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(
            EncoderLayer(width, 1, 2 * width, settings.tile_dropout_prob) for _ in range(settings.tile_layers)
        )
        self._kept: tuple[Tensor, Tensor] | None = None

    def forward(self, pois: Tensor) -> Tensor:
        distinct, index = pois.unique(return_inverse=True)
        is_scoring = not (self.training or torch.is_grad_enabled())
        return (self._recall(distinct) if is_scoring else self._encode(distinct)).index_select(0, index)

    def forget(self) -> None:
        self._kept = None

    def _encode(self, pois: Tensor) -> Tensor:
        tokens = self.tokens(self.keys[pois]) * self.tokens.embedding_dim**0.5
        layer: Any
        for layer in self.layers:
            tokens = layer.one_head(tokens)
        return self.norm(tokens.mean(1))

    def _recall(self, pois: Tensor) -> Tensor:
        """A POI is encoded once for all the queries that hold it."""
        if self._kept is None:
            table = self.tokens.weight.new_empty(len(self.keys), self.tokens.embedding_dim)
            self._kept = table, torch.zeros(len(self.keys), dtype=torch.bool, device=pois.device)
        table, is_encoded = self._kept
        missing = pois[~is_encoded[pois]]
        if len(missing):
            table[missing] = self._encode(missing)
            is_encoded[missing] = True
        return table[pois]


class Rotation(nn.Module):
    """Turns vectors, whose halves are the real and imaginary parts, by the time of day and by the weekday."""

    def __init__(self, angles: int, hour_share: float) -> None:
        super().__init__()
        self.by_hour = Time2Vec(angles)
        self.by_weekday = Time2Vec(angles)
        self.hour_share = hour_share
        for weight in self.parameters():
            nn.init.normal_(weight)

    def forward(self, vectors: Tensor, local_time: Tensor) -> Tensor:
        real, imaginary = vectors.chunk(2, dim=1)
        slot = (local_time % DAY * _SLOTS_IN_DAY // DAY).long()
        weekday = ((local_time // DAY + _EPOCH_WEEKDAY) % 7).long()
        by_hour = self._turns(self.by_hour, _SLOTS_IN_DAY) * self.hour_share
        by_weekday = self._turns(self.by_weekday, 7) * (1 - self.hour_share)
        cos, sin = (by_hour.index_select(0, slot) + by_weekday.index_select(0, weekday)).chunk(2, dim=1)
        return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=1)

    @staticmethod
    def _turns(time2vec: Time2Vec, steps: int) -> Tensor:
        """[steps, 2 * angles]: the cosines and sines of the angles, at each step of a period."""
        features = time2vec(torch.arange(steps, device=time2vec.weight.device) / steps)
        radians = features * (torch.pi * features.size(1) / _RANGE)
        return torch.cat([radians.cos(), radians.sin()], dim=1)


class TemporalAttention(nn.Module):
    def __init__(self, settings: ROTANSettings, length: int) -> None:
        super().__init__()
        width = 2 * settings.embedding_size
        self.positions = nn.Buffer(sinusoids(length, width), persistent=False)
        self.then, self.now = (Rotation(settings.embedding_size, settings.hour_share) for _ in range(2))
        self.dropout = QuickDropout(settings.dropout_prob)
        self.layers = PackedTransformer(
            width, settings.n_layers, settings.n_heads, settings.inner_size, settings.dropout_prob
        )

    def forward(self, tokens: Tensor, chunks: Chunks, now: Tensor, only_last: bool) -> Tensor:
        real = chunks.real
        tokens = self.then(tokens, chunks.local_time[real]) * tokens.size(1) ** 0.5
        states = self.layers(self.dropout(tokens + self.positions[real.nonzero()[:, 1]]), real, only_last)
        return self.now(states, chunks.at_last(now) if only_last else now[real])


class ROTAN(ChunkedModel):
    Settings = ROTANSettings

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        width = settings.embedding_size
        self.knows_target_time = config["query_time"]
        self.users = nn.Embedding(self.n_users, width)
        self.pois = nn.Embedding(self.n_items, width)
        self.tiles = TileEncoder(settings, dataset.coordinates)
        self.of_user, self.of_place = (TemporalAttention(settings, self.max_seq_length) for _ in range(2))
        self.next_poi = Linear(6 * width, self.n_items)  # the authors' two decoders, side by side
        nn.init.uniform_(self.pois.weight, -0.4, 0.4)
        nn.init.uniform_(self.next_poi.weight, -0.1, 0.1)
        nn.init.zeros_(self.next_poi.bias)

    def forward(self, chunks: Chunks, now: Tensor | None = None, only_last: bool = False) -> Tensor:
        """The state at each real check-in, or chunk. `now` [chunks, length] is the local time of the check-in after."""
        real = chunks.real
        now = chunks.local_time if now is None else now
        share = self.settings.user_share
        users = self.users(chunks.user[real.nonzero()[:, 0]])
        pois = self.pois(chunks.poi[real])
        tiles = self.tiles(chunks.poi[real])
        of_user = self.of_user(torch.cat([users, pois], dim=1), chunks, now, only_last)
        of_place = self.of_place(torch.cat([pois, tiles], dim=1), chunks, now, only_last)
        if only_last:
            last = real.sum(1).cumsum(0) - 1
            pois, tiles = pois[last], tiles[last]
        return torch.cat([share * of_user, share * pois, (1 - share) * of_place, (1 - share) * tiles], dim=1)

    def train(self, mode: bool = True) -> Self:
        self.weights_changed()  # for a training loop of the user's own, which wouldn't call it
        return super().train(mode)

    def weights_changed(self) -> None:
        self.tiles.forget()

    def calculate_loss(self, batch: Batch) -> Tensor:
        inputs, targets = self.training_chunks(batch)
        # A query tells the instant, and not the target's time zone.
        now = targets.time + 60 * inputs.utc_offset if self.knows_target_time else None
        pois = targets.poi[inputs.real]
        scored = ScoredPOIs.of(pois, self.n_items, self.settings)
        logits = scored.logits(self(inputs, now), self.next_poi.weight, self.next_poi.bias)
        return mean_or_zero(scored.losses(logits, pois))

    def full_sort_predict(self, batch: Batch) -> Tensor:
        chunks = self.last_chunks(batch)
        now = batch.now[:, None] + 60 * chunks.utc_offset if self.knows_target_time else None
        return self.next_poi(self(chunks, now, only_last=True))
