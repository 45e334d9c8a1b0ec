"""A GRU's last state over sequences of unlike lengths, without biases. It is quicker on a CPU than `nn.GRU`.

No padding is worked on, each step writes into arrays that all steps share, and a weight's gradient is one product.
"""

from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor


class LastState(torch.autograd.Function):
    """`inputs` lie step by step as in a `PackedSequence`: step t has a row for each of the `sizes[t]` longest."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, input_weight: Tensor, state_weight: Tensor, sizes: list[int]) -> Tensor:
        width = state_weight.size(1)
        gates = inputs @ input_weight.T  # reset, update and candidate; made into their activations below
        before, recalled = inputs.new_empty(2, len(inputs), width)
        state = inputs.new_zeros(sizes[0], width)
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            own, step = state[: stop - start], gates[start:stop]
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
        width, of_state, derivative = state_weight.size(1), of_last.clone(), torch.ops.aten
        of_gates, of_candidates = torch.empty_like(gates), torch.empty_like(before)
        for start, stop in reversed(list(pairwise(accumulate(ctx.sizes, initial=0)))):
            own, (reset, update, candidate) = of_state[: stop - start], gates[start:stop].chunk(3, dim=1)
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
