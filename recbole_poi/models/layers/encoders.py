"""Encoders for runs of check-ins of unequal length, which do no work on the padding: a transformer and a GRU."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.models.layers.basic import QuickDropout
from recbole_poi.models.layers.products import linear

_TOKENS_IN_CACHE = 2560  # more at once make a CPU wait for its memory


def spread(packed: Tensor, real: Tensor) -> Tensor:
    """[rows, length, d] from [tokens, d], with zeros where `real` is false."""
    padded = packed.new_zeros(real.numel(), packed.size(1)).index_copy_(0, real.flatten().nonzero()[:, 0], packed)
    return padded.view(*real.shape, packed.size(1))


def pack(padded: Tensor, real: Tensor) -> Tensor:
    """The reverse of `spread`. It is `padded[real]`, with a quicker gradient."""
    return padded.flatten(0, 1).index_select(0, real.flatten().nonzero()[:, 0])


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


class EncoderLayer(nn.TransformerEncoderLayer):
    """torch's layer, on tokens [tokens, d] without padding. Its attention comes in three forms of one formula."""

    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__(width, heads, inner, dropout, batch_first=True)
        self.dropout = QuickDropout(dropout)

    def causal(self, tokens: Tensor, real: Tensor) -> Tensor:
        """Each attends to those up to it in its row. The tokens are those that `real` [rows, length] marks."""
        attention = self.self_attn
        projected = spread(linear(tokens, attention.in_proj_weight, attention.in_proj_bias), real)
        by_head = projected.view(*real.shape, 3, attention.num_heads, -1).unbind(2)
        query, key, value = (each.transpose(1, 2) for each in by_head)
        mixed = F.scaled_dot_product_attention(query, key, value, None, attention.dropout * self.training, True)
        mixed = pack(mixed.transpose(1, 2).flatten(2), real)
        return self._feed_forward(tokens, linear(mixed, attention.out_proj.weight, attention.out_proj.bias))

    def at_last(self, tokens: Tensor, real: Tensor) -> Tensor:
        """[rows, d]: `causal` at each row's last token, in scoring. No other token needs a key or a value made."""
        attention = self.self_attn
        heads = attention.num_heads
        to_query, to_key, to_value = attention.in_proj_weight.view(3, heads, attention.head_dim, -1)
        query_bias, _, value_bias = attention.in_proj_bias.view(3, heads, -1)  # a softmax ignores the keys' bias
        last = tokens[real.sum(1).cumsum(0) - 1]
        rows = spread(tokens, real)
        query = torch.einsum("rd,hed->rhe", last, to_query) + query_bias
        logits = torch.einsum("rhe,hed->rhd", query, to_key) @ rows.mT / attention.head_dim**0.5
        weights = logits.masked_fill(~real[:, None], -torch.inf).softmax(2)  # [rows, heads, length]
        mixed = torch.einsum("rhd,hed->rhe", weights @ rows, to_value) + value_bias
        return self._feed_forward(last, attention.out_proj(mixed.flatten(1)))

    def one_head(self, rows: Tensor) -> Tensor:
        """Each token of `rows` [rows, length, d] attends to its whole row.

        With one head, the keys' matrix folds into the queries', and the output's into the values'.
        """
        attention = self.self_attn
        to_query, to_key, to_value = attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)  # a softmax ignores the keys' bias
        to_output = attention.out_proj.weight
        query = linear(rows, to_key.T @ to_query, query_bias @ to_key)
        value = linear(rows, to_output @ to_value, to_output @ value_bias)
        weights = (query @ rows.mT / attention.head_dim**0.5).softmax(2)
        attended = F.dropout(weights, attention.dropout, self.training) @ value + attention.out_proj.bias
        return self._feed_forward(rows.flatten(0, 1), attended.flatten(0, 1)).view_as(rows)

    def _feed_forward(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = self.norm1(tokens + self.dropout(attended))
        inner = self.dropout(linear(tokens, self.linear1.weight, self.linear1.bias).relu_())
        return self.norm2(tokens + self.dropout(linear(inner, self.linear2.weight, self.linear2.bias)))


class PackedTransformer(nn.ModuleList):
    """Causal encoder layers, run on the real tokens alone: most of a batch of sessions would be padding."""

    def __init__(self, width: int, layers: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__(EncoderLayer(width, heads, inner, dropout) for _ in range(layers))

    def forward(self, tokens: Tensor, real: Tensor, only_last: bool = False) -> Tensor:
        """`tokens` [tokens, d] are those that `real` [rows, length] marks. Scoring wants `only_last` of each row."""
        if only_last:
            groups = real.split(max(1, _TOKENS_IN_CACHE // real.size(1))) if tokens.is_cpu else (real,)
            pieces = tokens.split([int(group.sum()) for group in groups])
            return torch.cat([self._at_last(*each) for each in zip(pieces, groups, strict=True)])
        for layer in cast(Iterable[EncoderLayer], self):
            tokens = layer.causal(tokens, real)
        return tokens

    def _at_last(self, tokens: Tensor, real: Tensor) -> Tensor:
        *earlier, last = cast(Iterable[EncoderLayer], self)
        for layer in earlier:
            tokens = layer.causal(tokens, real)
        return last.at_last(tokens, real)


class LastState(torch.autograd.Function):
    """A GRU's last state, without biases. It is quicker on a CPU than `nn.GRU`.

    Each step writes into arrays that all steps share, and a weight's gradient is one product.
    `inputs` lie step by step as in a `PackedSequence`: step t has a row for each of the `sizes[t]` longest.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, input_weight: Tensor, state_weight: Tensor, sizes: list[int]) -> Tensor:
        width = state_weight.size(1)
        gates = inputs @ input_weight.T  # reset, update and candidate; made into their activations below
        before, recalled = inputs.new_empty(2, len(inputs), width)
        state = inputs.new_zeros(sizes[0], width)
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            own = state[: stop - start]
            step = gates[start:stop]
            before[start:stop] = own
            from_state = own @ state_weight.T if start else torch.zeros_like(step)
            reset, update = step[:, : 2 * width].add_(from_state[:, : 2 * width]).sigmoid_().chunk(2, dim=1)
            recalled[start:stop] = from_state[:, 2 * width :]
            candidate = step[:, 2 * width :].addcmul_(reset, recalled[start:stop])
            candidate.mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, which torch computes several times more slowly
            torch.lerp(candidate, own, update, out=own)
        ctx.save_for_backward(inputs, input_weight, state_weight, gates, before, recalled)
        ctx.sizes = sizes
        return state

    @staticmethod
    def backward(ctx: Any, of_last: Tensor) -> tuple[Tensor | None, ...]:
        inputs, input_weight, state_weight, gates, before, recalled = ctx.saved_tensors
        width = state_weight.size(1)
        of_state = of_last.clone()
        derivative = torch.ops.aten
        of_gates = torch.empty_like(gates)
        of_candidates = torch.empty_like(before)
        for start, stop in reversed(list(pairwise(accumulate(ctx.sizes, initial=0)))):
            own = of_state[: stop - start]
            reset, update, candidate = gates[start:stop].chunk(3, dim=1)
            of_reset, of_update, of_recalled = of_gates[start:stop].chunk(3, dim=1)
            derivative.sigmoid_backward((before[start:stop] - candidate).mul_(own), update, grad_input=of_update)
            kept = own * update
            of_candidate = derivative.tanh_backward(own.sub_(kept), candidate, grad_input=of_candidates[start:stop])
            derivative.sigmoid_backward(of_candidate * recalled[start:stop], reset, grad_input=of_reset)
            torch.mul(of_candidate, reset, out=of_recalled)
            if start:
                torch.addmm(kept, of_gates[start:stop], state_weight, out=own)
        later = ctx.sizes[0]  # the first step starts from zeros
        of_state_weight = of_gates[later:].T @ before[later:]
        of_gates[:, 2 * width :] = of_candidates
        return of_gates @ input_weight, of_gates.T @ inputs, of_state_weight, None
