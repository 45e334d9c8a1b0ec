"""Embedding tables."""

from torch import nn


def normal_table(rows: int, width: int, std: float, sparse: bool = False) -> nn.Embedding:
    table = nn.Embedding(rows, width, sparse=sparse)
    nn.init.normal_(table.weight, std=std)
    return table
