"""Pretraining itself."""

from functools import cache
from pathlib import Path

import torch

from pretraining.mixture import COPIES, Lessons, Mixed, lessons_of
from pretraining.sets import SETS
from pretraining.soap import Soap
from recbole_poi.core.files import whole_file
from recbole_poi.core.memory import reusing_memory
from recbole_poi.habitrank.network import PRETRAINED_HIDDEN_SIZE
from recbole_poi.models.habitrank import training
from recbole_poi.models.habitrank.network import TrainableNetwork, WithNetworks
from recbole_poi.models.habitrank.pretrained import weights_file

PASSES, BATCHES_A_STEP, LEARNING_RATE, WEIGHT_DECAY = 5, 6, 0.008, 0.15


def pretrain(names: list[str], data_path: Path) -> bytes:
    copies = [lessons for name in names for lessons in copies_of(name, data_path)]
    torch.manual_seed(0)
    networks = WithNetworks()
    networks.add_networks(PRETRAINED_HIDDEN_SIZE, without=[])
    usual = Mixed([batch for each in copies for batch in each.usual], BATCHES_A_STEP)
    networks.scorer.calibrate(training.sample_values(usual, 256))
    _teach(networks.scorer, usual)
    _teach(networks.begin_near(), Mixed([batch for each in copies for batch in each.near], BATCHES_A_STEP))
    learnt_from = sorted({seen for name in names for seen in (name, *SETS[name].overlaps)})
    return weights_file(networks, learnt_from)


@cache
def copies_of(name: str, data_path: Path) -> list[Lessons]:
    return [lessons_of(name, number, data_path) for number in range(COPIES + 1)]


def _teach(network: TrainableNetwork, batches: Mixed) -> None:
    with reusing_memory():
        losses = training.learn(network, batches, PASSES, Soap(network.parameters(), LEARNING_RATE, WEIGHT_DECAY))
    print(f"{batches.n_queries:,} queries: {losses}")


def weights_without(source: str, work: Path) -> Path:
    """Made if they aren't there yet."""
    path = work / f"without-{source}.safetensors"
    if not path.exists():
        with whole_file(path) as draft:
            draft.write_bytes(pretrain([name for name, each in SETS.items() if each.source != source], work / "data"))
    return path
