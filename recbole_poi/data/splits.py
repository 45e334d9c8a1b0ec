"""Where each timeline's training and validation parts end."""

from fractions import Fraction

import torch
from torch import Tensor

from recbole_poi.data.timelines import Timelines
from recbole_poi.settings.schema import SPLIT_RATIOS, ProtocolSettings

TRAIN, VALID, TEST = range(3)


def assign_parts(timelines: Timelines, settings: ProtocolSettings) -> Tensor:
    """TRAIN, VALID or TEST for every check-in, under the splits user, global and last."""
    parts = torch.zeros(len(timelines), dtype=torch.int8)
    if settings.split == "last":
        for held_out in (2, 1):
            # A user's first check-in always trains, as in RecBole.
            parts += timelines.position >= (timelines.lengths - held_out).clamp(min=1)[timelines.user]
        return parts
    # Fractions, since 0.7 * 90 is 62.99... in floating point.
    train, valid, test = (Fraction(str(ratio)) for ratio in settings.split_ratios or SPLIT_RATIOS[str(settings.split)])
    for end in (train, train + valid):
        share = (end / (train + valid + test)).limit_denominator(10**9)
        if settings.split == "user":
            parts += timelines.position >= (timelines.lengths * share.numerator // share.denominator)[timelines.user]
        else:
            parts += timelines.time >= timelines.time.kthvalue(int(len(timelines) * share) + 1).values
    return parts


def split_hint(settings: ProtocolSettings) -> str:
    """A clause for when a split leaves too little."""
    if settings.split != "global":
        return ""
    return ". The global split needs users who are active before and after its dates, and --split=user doesn't"


def thin(timelines: Timelines, parts: Tensor, settings: ProtocolSettings) -> tuple[Tensor, Tensor]:
    """Apply `train_fraction` and `cold_users`: which check-ins stay, and which users are kept out of training."""
    # Not the stream of `max_queries`, whose sample would be the cold users.
    random = torch.Generator().manual_seed(settings.sample_seed + 1)
    n_users = len(timelines.lengths)
    cold = torch.zeros(n_users, dtype=torch.bool)
    cold[torch.randperm(n_users - 1, generator=random)[: round(settings.cold_users * (n_users - 1))] + 1] = True
    stays = torch.ones(len(timelines), dtype=torch.bool)
    if settings.train_fraction < 1:
        stays = (parts != TRAIN) | (torch.rand(len(timelines), generator=random) < settings.train_fraction)
    if cold.any():
        stays = torch.where(cold[timelines.user], (parts == TEST) | (timelines.position < settings.cold_history), stays)
    return stays, cold
