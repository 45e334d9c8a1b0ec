"""An LSTM over a window of a few steps, where `nn.LSTM` takes several times as long on a CPU.

torch computes a sigmoid several times faster than a tanh there, so each tanh(x) is written 1 - 2 sigmoid(-2x).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from recbole_poi.models.layers.products import linear, weight_gradient


class WindowLSTM(nn.LSTMCell):
    def last_state(self, inputs: Tensor, steps: Tensor) -> Tensor:
        """[batch, hidden], from a zero start. `steps` [window, batch] index `inputs`, so each is projected once."""
        scale = self.bias_ih.new_tensor([1, 1, -2, 1]).repeat_interleave(self.hidden_size)  # for the candidate's tanh
        projected = linear(inputs, self.weight_ih * scale[:, None], (self.bias_ih + self.bias_hh) * scale)
        recurrent = (self.weight_hh * scale[:, None]).to(projected.dtype)
        return _Recurrence.apply(F.embedding(steps, projected), recurrent)


def _times_tanh(values: Tensor, sigmoid: Tensor, out: Tensor | None = None) -> Tensor:
    """values * tanh(x), given sigmoid(-2x)."""
    return torch.addcmul(values, values, sigmoid, value=-2, out=out)


class _Recurrence(torch.autograd.Function):
    """Its gradient is written out, since autograd's takes three times as many passes over the gates."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, recurrent: Tensor) -> Tensor:
        """`projected` [window, batch, 4 hidden] is the inputs' part of the gates."""
        window, batch, _ = projected.shape
        hidden, cells, squashed = (projected.new_empty(window, batch, recurrent.size(1)) for _ in range(3))
        gates = []
        for step, from_input in enumerate(projected):
            if step:
                gates.append(linear(hidden[step - 1], recurrent).add_(from_input).sigmoid_())
            else:
                gates.append(from_input.sigmoid())
            admit, forget, candidate, show = gates[step].chunk(4, dim=1)
            cell = _times_tanh(admit, candidate, out=cells[step])
            if step:
                cell.addcmul_(forget, cells[step - 1])
            torch.mul(cell, -2, out=squashed[step]).sigmoid_()
            _times_tanh(show, squashed[step], out=hidden[step])
        ctx.save_for_backward(recurrent, hidden, cells, squashed, *gates)
        return hidden[-1]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_hidden: Tensor) -> tuple[Tensor, Tensor]:
        recurrent, hidden, cells, squashed, *gates = ctx.saved_tensors
        through_sigmoid = torch.ops.aten.sigmoid_backward
        of_gates = hidden.new_empty(len(gates), *gates[0].shape)
        of_cell = torch.zeros_like(hidden[0])
        backwards = recurrent.T.contiguous()
        zero = hidden.new_zeros(())
        for step in reversed(range(len(gates))):
            admit, forget, candidate, show = gates[step].chunk(4, dim=1)
            of_admit, of_forget, of_candidate, of_show = of_gates[step].chunk(4, dim=1)
            _times_tanh(of_hidden, squashed[step], out=of_show)
            of_cell.addcmul_(through_sigmoid(of_hidden, squashed[step]), show, value=4)
            _times_tanh(of_cell, candidate, out=of_admit)
            torch.addcmul(zero, of_cell, admit, value=-2, out=of_candidate)
            torch.mul(of_cell, cells[step - 1] if step else zero, out=of_forget)
            through_sigmoid(of_gates[step], gates[step], grad_input=of_gates[step])
            if step:
                of_cell.mul_(forget)
                of_hidden = linear(of_gates[step], backwards)
        return of_gates, weight_gradient(of_gates[1:].flatten(0, 1), hidden[:-1].flatten(0, 1))
