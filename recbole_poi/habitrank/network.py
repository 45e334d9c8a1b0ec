"""The network that scores candidates, with one head for each task. Torch trains it, in models/habitrank/network.py.

score = f(own) + sum_j g_j(own) * crowd_j, where every g_j is positive. What other people's visits add to passes through
no hidden layer, so the score can't fall as any of it rises.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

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
_LARGEST_EXPONENT = 80.0  # a little above it, exp overflows in single precision


class Network:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        """`weights` are the torch network's `state_dict`. It raises ValueError or KeyError if they aren't."""
        # How a matrix product rounds depends on its size. In double precision, that never reaches a float32 score.
        self.scores = _Layers(weights, np.float64)
        # Twice as fast, and good enough to tell which candidates may be among the best.
        self.rough_scores = _Layers(weights, np.float32)
        self.scores(np.zeros((1, len(NAMES)), np.float32), HEADS[-1])


class _Linear(NamedTuple):
    weight: np.ndarray  # [inputs, outputs]
    bias: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs @ self.weight
        outputs += self.bias
        return outputs


class _Layers:
    """In one precision. They take in the standardising of the features, which is then no step of its own."""

    def __init__(self, weights: Mapping[str, np.ndarray], precision: type) -> None:
        def linear(weight: np.ndarray, bias: np.ndarray) -> _Linear:
            return _Linear(np.ascontiguousarray(weight.T, precision), bias.astype(precision))

        scale = (weights["used"] / weights["spread"]).astype(float)
        weights = {name: values.astype(float) for name, values in weights.items()}
        own_scale, crowd_scale = np.split(scale, [N_OWN])
        own_shift, crowd_shift = np.split(-weights["mean"] * scale, [N_OWN])
        self._precision = precision
        self._crowd = linear(np.diag(crowd_scale), crowd_shift)
        self._prior = (PRIOR * own_scale).astype(precision)
        self._ones: np.ndarray = np.ones(N_CROWD, precision)

        # The layers before a SiLU give half their values: see `_silu_of_twice`.
        first = weights["first.weight"]
        self._first = linear(first * own_scale / 2, (first @ own_shift + weights["first.bias"]) / 2)
        second, factor = np.split(weights["second.weight"], 2)
        second_bias, factor_bias = np.split(weights["second.bias"], 2)
        self._second = linear(second / 2, second_bias / 2)
        self._factor = linear(factor, factor_bias + 1)
        self._heads = {
            head: (linear(weight[0], bias[0] + PRIOR @ own_shift), linear(weight[1:], bias[1:] + GATE_OFFSET))
            for head, weight, bias in zip(HEADS, weights["head_weight"], weights["head_bias"], strict=True)
        }

    def __call__(self, features: np.ndarray, head: str) -> np.ndarray:
        """[pairs], from [pairs, features]."""
        compressed = features / _UNITS
        compressed += 1
        compressed = np.log(compressed, out=compressed).astype(self._precision, copy=False)
        own, crowd = compressed[:, :N_OWN], self._crowd(compressed[:, N_OWN:])
        first = _silu_of_twice(self._first(own))
        hidden = _silu_of_twice(self._second(first))
        hidden *= self._factor(first)
        plain, gates = self._heads[head]
        crowd *= _softplus(gates(hidden))
        return (plain(hidden) + own @ self._prior + crowd @ self._ones).astype(np.float32, copy=False)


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


def _silu_of_twice(half: np.ndarray) -> np.ndarray:
    """x * sigmoid(x) is h * (1 + tanh(h)) for h = x / 2, and tanh neither overflows nor needs a division."""
    result = np.tanh(half)
    result *= half
    result += half
    return result


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, np.log1p(np.exp(np.minimum(x, _LARGEST_EXPONENT))))
