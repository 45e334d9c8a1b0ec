"""Dropout that is quick on a CPU, where torch draws each number singly and on one thread."""

import torch
from torch import Tensor, nn


class QuickDropout(nn.Dropout):
    """Each draw of 64 bits decides four entries, so the chance is rounded to 1/65,536."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1) or values.is_cuda:
            return super().forward(values)
        bits = torch.empty(-(-values.numel() // 4), dtype=torch.long, device=values.device).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: values.numel()].view(values.shape) >= int(self.p * 2**16) - 2**15
        return values * kept.to(values.dtype).div_(1 - self.p)
