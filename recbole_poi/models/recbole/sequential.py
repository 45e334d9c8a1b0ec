"""RecBole's sequential models, subclassed to skip padding or to mend a fault. Each keeps RecBole's maths."""

from typing import Any

import torch
from recbole.config import Config
from recbole.model.sequential_recommender import din, gru4rec, narm, sasrec, shan
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.models.layers.basic import QuickDropout
from recbole_poi.models.layers.encoders import LastState
from recbole_poi.models.layers.products import linear


class _SkipsPadding:
    """Encodes rows of like length together, each group cut to its longest. The batch and its loss stay the same."""

    rows_per_group = 128

    def forward(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        order = item_seq_len.argsort(stable=True)
        # A GPU gains more from one large call than it loses to padding.
        groups = [order] if item_seq.is_cuda else order.split(self.rows_per_group)
        outputs = [self.encode(item_seq[rows, : item_seq_len[rows[-1]]], item_seq_len[rows]) for rows in groups]
        return torch.cat(outputs)[order.argsort()]

    def encode(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        return super().forward(item_seq, item_seq_len)  # type: ignore[misc]


class _ScoresInBlocks:
    """RecBole's cross-entropy over the catalogue, a few rows at a time. A batch's logits would each need new memory."""

    most_logits = 3_000_000

    def calculate_loss(self: Any, batch: Batch) -> Tensor:
        if self.loss_type != "CE":
            return super().calculate_loss(batch)  # type: ignore[misc]
        states = self.forward(batch[self.ITEM_SEQ], batch[self.ITEM_SEQ_LEN])
        size = len(states) if states.is_cuda else max(128, self.most_logits // self.n_items)
        losses = [
            self.loss_fct(linear(some, self.item_embedding.weight), targets) * len(some)
            for some, targets in zip(states.split(size), batch[self.POS_ITEM_ID].split(size), strict=True)
        ]
        return torch.stack(losses).sum() / len(states)


class GRU4Rec(_SkipsPadding, _ScoresInBlocks, gru4rec.GRU4Rec):
    rows_per_group = 256

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.emb_dropout = QuickDropout(self.dropout_prob)

    def encode(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        """The rows come shortest first."""
        if item_seq.is_cuda or self.num_layers > 1 or torch.is_autocast_enabled("cpu"):
            return super().encode(item_seq, item_seq_len)
        real = torch.arange(item_seq.size(1), device=item_seq.device)[:, None] < item_seq_len.flip(0)
        inputs = self.emb_dropout(self.item_embedding(item_seq.flip(0).T[real]))
        weights = self.gru_layers.weight_ih_l0, self.gru_layers.weight_hh_l0
        return self.dense(LastState.apply(inputs, *weights, real.sum(1).tolist()).flip(0))


class NARM(_SkipsPadding, _ScoresInBlocks, narm.NARM):
    pass


class SASRec(_SkipsPadding, _ScoresInBlocks, sasrec.SASRec):
    def encode(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        """As RecBole's, except that the last layer works out only the last position, which is all that is used."""
        positions = self.position_embedding.weight[: item_seq.size(1)]
        hidden = self.dropout(self.LayerNorm(self.item_embedding(item_seq) + positions))
        *earlier, last = self.trm_encoder.layer
        mask = self.get_attention_mask(item_seq)
        for layer in earlier:
            hidden = layer(hidden, mask)

        attention = last.multi_head_attention
        final = self.gather_indexes(hidden, item_seq_len - 1)
        heads = (len(hidden), -1, attention.num_attention_heads, attention.attention_head_size)
        query = attention.query(final).view(heads)  # [batch, 1, heads, size]
        keys, values = attention.key(hidden).view(heads), attention.value(hidden).view(heads)
        scores = (query * keys).sum(3) / attention.sqrt_attention_head_size  # [batch, length, heads]
        weights = attention.attn_dropout(scores.masked_fill(item_seq[..., None] == 0, -torch.inf).softmax(1))
        attended = attention.dense((weights[..., None] * values).sum(1).flatten(1))
        return last.feed_forward(attention.LayerNorm(attention.out_dropout(attended) + final))


class SHAN(shan.SHAN):
    def full_sort_predict(self, batch: Batch) -> Tensor:
        """RecBole's trains with the padding first, but scores with it last."""
        batch[self.ITEM_SEQ] = batch.history.padded(self.max_seq_length, pad_left=True)
        return super().full_sort_predict(batch)


class DIN(din.DIN):
    uses_labels = True
