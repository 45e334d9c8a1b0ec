"""Linear layers at the CPU's full speed.

torch multiplies matrices with MKL, which leaves AVX-512 unused on AMD's CPUs. oneDNN, which comes with torch too, uses
it on any CPU that has it, and is then twice as fast in the same float32.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_HAS_WIDE_KERNELS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_LEAST_MULTIPLICATIONS = 10_000_000  # fewer don't repay the kernel that oneDNN generates for each new shape


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`."""
    is_large = values.numel() * len(weight) >= _LEAST_MULTIPLICATIONS
    is_float32 = values.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (_HAS_WIDE_KERNELS and values.is_cpu and is_large and is_float32):
        return F.linear(values, weight, bias)
    if values.dim() == 2:
        return _OneDNNLinear.apply(values, weight, bias)
    return _OneDNNLinear.apply(values.reshape(-1, values.size(-1)), weight, bias).view(*values.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(values, weight)
        # It reads a weight by rows or by columns, but is very slow on one with gaps.
        weight = weight if weight.T.is_contiguous() else weight.contiguous()
        bias = None if bias is None else bias.contiguous()
        return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        values, weight = ctx.saved_tensors
        for_values, for_weight, for_bias = ctx.needs_input_grad
        of_output = of_output.contiguous()
        return (
            linear(of_output, weight.T) if for_values else None,
            _summed_outer_products(of_output, values) if for_weight else None,
            of_output.sum(0) if for_bias else None,
        )


def _summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right. oneDNN needs its first matrix by rows, so the fewer numbers are transposed."""
    (rows, height), width = left.shape, right.size(1)
    if rows * height <= (rows + height) * width:
        return linear(_transposed(left), right.T)
    return _transposed(linear(_transposed(right), left.T))


def _transposed(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`, four times as fast: shuffling one pixel's channels is torch's vectorised transpose."""
    pixel = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return F.channel_shuffle(pixel, len(matrix)).view(matrix.size(1), len(matrix))
