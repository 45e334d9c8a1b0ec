"""Transformer parts for runs of check-ins of unequal length."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.models.layers.dropout import QuickDropout


def spread(packed: Tensor, real: Tensor) -> Tensor:
    """[rows, length, d] from [tokens, d], with zeros where `real` is false."""
    padded = packed.new_zeros(real.numel(), packed.size(1)).index_copy(0, real.flatten().nonzero()[:, 0], packed)
    return padded.view(*real.shape, packed.size(1))


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


class Time2Vec(nn.Linear):
    """One linear feature of a time, and sines of it."""

    def __init__(self, width: int) -> None:
        super().__init__(1, width)

    def forward(self, times: Tensor) -> Tensor:
        phases = super().forward(times[:, None])
        return torch.cat([phases[:, :1], phases[:, 1:].sin()], dim=1)


class PackedTransformer(nn.ModuleList):
    """torch's encoder layers, run on the real tokens alone: most of a batch of sessions would be padding."""

    def __init__(self, width: int, layers: int, heads: int, inner: int, dropout: float, causal: bool = True) -> None:
        super().__init__(nn.TransformerEncoderLayer(width, heads, inner, batch_first=True) for _ in range(layers))
        self.heads, self.chance, self.causal = heads, dropout, causal
        for layer in self:
            layer.dropout = QuickDropout(dropout)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        """`tokens` [tokens, d] are those that `real` [rows, length] marks. Unless it is causal, it must mark all."""
        index, width = real.flatten().nonzero()[:, 0], tokens.size(1)
        padded = len(index) < real.numel()
        layer: nn.TransformerEncoderLayer
        for layer in self:  # type: ignore[assignment]
            attention, dropout = layer.self_attn, layer.dropout
            projected = F.linear(tokens, attention.in_proj_weight, attention.in_proj_bias)
            projected = spread(projected, real) if padded else projected
            query, key, value = projected.view(*real.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(query, key, value, None, self.chance * self.training, self.causal)
            mixed = mixed.transpose(1, 2).reshape(-1, width)
            tokens = layer.norm1(tokens + dropout(attention.out_proj(mixed[index] if padded else mixed)))
            tokens = layer.norm2(tokens + dropout(layer.linear2(dropout(layer.linear1(tokens).relu_()))))
        return tokens
