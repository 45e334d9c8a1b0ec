"""The network that scores candidates, with one head for each task. Torch trains it, in models/habitrank/network.py.

score = f(own) + sum_j g_j(own) * crowd_j, where every g_j is positive. What other people's visits add to passes through
no hidden layer, so the score can't fall as any of it rises.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from recbole_poi.core.checkins import expand_ranges
from recbole_poi.core.errors import UserError
from recbole_poi.habitrank.features import N_OWN, NAMES, UNITS

HEADS = ("future", "new", "next", "next_at_time")
N_CROWD = len(NAMES) - N_OWN
# Before any training the model prefers habits, then what is near and popular; so little data does little harm.
_PRIOR = {"visits": 0.3, "in_last_60": 0.5, "km_from_last": -0.2, "visits_2km": 0.2}
PRIOR = np.array([_PRIOR.get(name, 0.0) for name in NAMES[:N_OWN]], np.float32)
GATE_OFFSET = -2.5

SHIPPED = Path(__file__).with_name("pretrained.safetensors")
PRETRAINED_HIDDEN_SIZE = 64

_UNITS = np.array(UNITS, np.float32)
# How a matrix product rounds depends on its size, and on a row's place in it. So each query's rows fill blocks of their
# own, and no score depends on the batch.
_BLOCK = 32
_ONES = np.ones(N_CROWD, np.float32)
_PARTS = ("weight", "bias")
_LARGEST_EXPONENT = np.float32(80)  # exp overflows a little above it


class _Linear(NamedTuple):
    weight: np.ndarray  # [inputs, outputs]
    bias: np.ndarray  # [_BLOCK, outputs], since numpy adds long runs faster than many short ones

    @classmethod
    def of(cls, weight: np.ndarray, bias: np.ndarray) -> "_Linear":
        return cls(np.ascontiguousarray(weight.T, np.float32), _for_a_block(bias))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs @ self.weight
        outputs += self.bias
        return outputs


class Network:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        """`weights` are the torch network's `state_dict`. It raises ValueError or KeyError if they aren't."""
        weights = {name: values.astype(float) for name, values in weights.items()}
        # The standardised log(1 + feature / unit) is scale * log(feature + unit) + shift, which the layers take in.
        scale = weights["used"] / weights["spread"]
        shift = -(np.log(UNITS) + weights["mean"]) * scale
        own_scale, crowd_scale = np.split(scale, [N_OWN])
        own_shift, crowd_shift = np.split(shift, [N_OWN])
        self._units = _for_a_block(_UNITS)
        self._crowd = _for_a_block(crowd_scale), _for_a_block(crowd_shift)
        self._prior = (PRIOR * own_scale).astype(np.float32)

        # The layers before a SiLU give half their values: see `_silu_of_twice`.
        first = weights["first.weight"]
        self._first = _Linear.of(first * own_scale / 2, (first @ own_shift + weights["first.bias"]) / 2)
        (second, factor), (second_bias, factor_bias) = (np.split(weights[f"second.{each}"], 2) for each in _PARTS)
        self._second = _Linear.of(second / 2, second_bias / 2)
        self._factor = _Linear.of(factor, factor_bias + 1)
        self._heads = {
            head: (
                weight[0].astype(np.float32),
                np.float32(bias[0] + PRIOR @ own_shift),
                _Linear.of(weight[1:], bias[1:] + GATE_OFFSET),
            )
            for head, weight, bias in zip(HEADS, *(weights[f"head_{each}"] for each in _PARTS), strict=True)
        }
        self.scores(np.zeros((1, len(NAMES)), np.float32), HEADS[-1])

    def scores(self, features: np.ndarray, head: str, start: np.ndarray | None = None) -> np.ndarray:
        """[pairs], from [pairs, features]. Query q has the pairs `start[q]:start[q + 1]`; by default there is one."""
        if start is None or len(start) == 2:
            rows: Any = np.arange(-(-len(features) // _BLOCK) * _BLOCK)
            real: Any = slice(len(features))
        else:
            rows, real = _in_whole_blocks(start)
        blocks = features.take(rows.reshape(-1, _BLOCK), axis=0, mode="clip")
        return self._scores_of_blocks(blocks, head).ravel()[real]

    def _scores_of_blocks(self, blocks: np.ndarray, head: str) -> np.ndarray:
        """It overwrites `blocks`, which are [blocks, _BLOCK, features]."""
        blocks += self._units
        np.log(blocks, out=blocks)
        own, crowd = blocks[..., :N_OWN], blocks[..., N_OWN:].copy()
        crowd *= self._crowd[0]
        crowd += self._crowd[1]
        first = _silu_of_twice(self._first(own))
        hidden = _silu_of_twice(self._second(first))
        hidden *= self._factor(first)
        weight, bias, gates = self._heads[head]
        crowd *= _softplus(gates(hidden))
        return hidden @ weight + own @ self._prior + crowd @ _ONES + bias


class Networks(NamedTuple):
    """Those of one model."""

    usual: Network
    near: Network | None  # for queries from a position, unless the data had too few to learn from
    counts_own_user: bool  # among the visitors of a candidate's surroundings, as the weights of saved format 2 expect

    @classmethod
    def of(cls, state: Mapping[str, np.ndarray]) -> "Networks":
        """From a model's `state_dict`."""

        def weights(owner: str) -> dict[str, np.ndarray]:
            return {name.removeprefix(owner): values for name, values in state.items() if name.startswith(owner)}

        near = weights("near_scorer.")
        knows_near = near and near["used"].any()
        counts_own_user = bool(state.get("counts_own_user", True))
        return cls(Network(weights("scorer.")), Network(near) if knows_near else None, counts_own_user)


def read_pretrained(path: Path) -> tuple[dict[str, np.ndarray], list[str]]:
    """The model's state, and every dataset that may hold check-ins which they have seen."""
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()["about"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        fits = about["features"] == list(NAMES) and len(weights.get("scorer.first.bias", ())) == PRETRAINED_HIDDEN_SIZE
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"pretrained_weights: {path} can't be read as HabitRank's weights ({error}).") from error
    if not fits:
        raise UserError(f"pretrained_weights: {path} was made by another release. Make it again.")
    return weights, about["learnt_from"]


def _for_a_block(row: np.ndarray) -> np.ndarray:
    return np.tile(row.astype(np.float32), (_BLOCK, 1))


def _in_whole_blocks(start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that fill each query's blocks, and which of them are its own."""
    lengths = start[1:] - start[:-1]
    query, rows = expand_ranges(start[:-1], start[1:] + -lengths % _BLOCK)
    return rows, rows < start[1:][query]


def _silu_of_twice(half: np.ndarray) -> np.ndarray:
    """x * sigmoid(x) is h * (1 + tanh(h)) for h = x / 2, and tanh neither overflows nor needs a division."""
    result = np.tanh(half)
    result *= half
    result += half
    return result


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, np.log1p(np.exp(np.minimum(x, _LARGEST_EXPONENT))))
