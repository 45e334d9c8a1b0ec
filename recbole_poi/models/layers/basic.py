"""torch's everyday layers, as our models need them: embedding tables, dropout and batch normalisation."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def normal_table(rows: int, width: int, std: float, sparse: bool = False) -> nn.Embedding:
    table = nn.Embedding(rows, width, sparse=sparse)
    nn.init.normal_(table.weight, std=std)
    return table


class QuickDropout(nn.Dropout):
    """Dropout that is quick on a CPU, where torch draws each number singly and on one thread.

    Each draw of 64 bits decides four entries, so the chance is rounded to 1/65,536.
    """

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1) or values.is_cuda:
            return super().forward(values)
        bits = torch.empty(-(-values.numel() // 4), dtype=torch.long, device=values.device).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: values.numel()].view(values.shape)
        kept = draws.float().ge_(int(self.p * 2**16) - 2**15)  # in floats, since booleans aren't vectorised
        return values * kept.to(values.dtype).div_(1 - self.p)


class BatchNorm(nn.BatchNorm1d):
    """An epoch's last batch may be a single row. That has no variance, so it takes the running statistics."""

    def forward(self, values: Tensor) -> Tensor:
        from_batch = self.training and len(values) > 1
        return F.batch_norm(values, self.running_mean, self.running_var, self.weight, self.bias, from_batch)
