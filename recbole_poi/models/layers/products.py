"""Linear layers at the CPU's full speed.

torch multiplies matrices with MKL, which leaves AVX-512 unused on AMD's CPUs. oneDNN, which comes with torch too, uses
it on any CPU that has it, and is then twice as fast in the same float32.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

_HAS_WIDE_KERNELS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_LEAST_MULTIPLICATIONS = 10_000_000  # a smaller product doesn't repay the cost of the call


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`."""
    if not _suits_onednn(values, weight):
        return F.linear(values, weight, bias)
    if values.dim() == 2:
        return _OneDNNLinear.apply(values, weight, bias)
    return _OneDNNLinear.apply(values.reshape(-1, values.size(-1)), weight, bias).view(*values.shape[:-1], -1)


def weight_gradient(of_output: Tensor, values: Tensor) -> Tensor:
    """`of_output.T @ values`, for a backward pass that is written out."""
    if not _suits_onednn(values, of_output.T):
        return of_output.T @ values
    return _summed_outer_products(of_output.contiguous(), values.contiguous())


def _suits_onednn(values: Tensor, weight: Tensor) -> bool:
    is_large = values.numel() * len(weight) >= _LEAST_MULTIPLICATIONS
    is_float32 = values.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _HAS_WIDE_KERNELS and values.is_cpu and is_large and is_float32


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


class _OneDNNLinear(torch.autograd.Function):
    """oneDNN generates and keeps a kernel for each shape, so sizes that vary by batch are rounded up, with zeros."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.shapes = values.shape, weight.shape
        (rows, width), columns = values.shape, len(weight)
        values = _padded(values, _steady_height(values), width)
        weight = _padded(weight, _steady_height(weight), width)
        bias = None if bias is None else F.pad(bias, (0, len(weight) - columns))
        ctx.save_for_backward(values, weight)
        return _cut(_product(values, weight, bias), rows, columns)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        values, weight = ctx.saved_tensors
        values_shape, weight_shape = ctx.shapes
        for_values, for_weight, for_bias = ctx.needs_input_grad
        padded = _padded(of_output, len(values), len(weight))
        return (
            _cut(_product(padded, weight.T), *values_shape) if for_values else None,
            _cut(_summed_outer_products(padded, values), *weight_shape) if for_weight else None,
            of_output.sum(0) if for_bias else None,
        )


def _product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")


def _steady_height(matrix: Tensor) -> int:
    """Rounded up to five significant bits, which adds a sixteenth at most. A table of weights keeps its own."""
    size = len(matrix)
    if isinstance(matrix, nn.Parameter) or isinstance(matrix._base, nn.Parameter):
        return size
    step = 1 << max(0, size.bit_length() - 5)
    return -(-size // step) * step


def _padded(matrix: Tensor, rows: int, columns: int) -> Tensor:
    if matrix.shape == (rows, columns):
        return matrix.contiguous()
    height, width = matrix.shape
    padded = matrix.new_empty(rows, columns)
    padded[:height, :width] = matrix
    padded[:height, width:] = 0
    padded[height:] = 0
    return padded


def _cut(matrix: Tensor, rows: int, columns: int) -> Tensor:
    # Autograd wouldn't let a view that was made here be changed in place.
    return matrix[:rows, :columns].contiguous().detach()


def _summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right. oneDNN needs its first matrix by rows, so the fewer numbers are transposed."""
    (rows, height), width = left.shape, right.size(1)
    if rows * height <= (rows + height) * width:
        return _product(_transposed(left), right.T)
    return _transposed(_product(_transposed(right), left.T))


def _transposed(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`, four times as fast: shuffling one pixel's channels is torch's vectorised transpose."""
    pixel = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return F.channel_shuffle(pixel, len(matrix)).view(matrix.size(1), len(matrix))
