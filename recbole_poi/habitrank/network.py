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


class Network:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        """`weights` are the torch network's `state_dict`. It raises ValueError or KeyError if they aren't."""
        self._mean = weights["mean"].astype(float)
        self._scale = (weights["used"] / weights["spread"]).astype(float)
        self._first = weights["first.weight"].T.astype(float), weights["first.bias"].astype(float)
        self._second = weights["second.weight"].T.astype(float), weights["second.bias"].astype(float)
        self._heads = weights["head_weight"].transpose(0, 2, 1).astype(float), weights["head_bias"].astype(float)
        self.scores(np.zeros((1, len(NAMES)), np.float32), HEADS[-1])

    def scores(self, features: np.ndarray, head: str) -> np.ndarray:
        """[pairs], from [pairs, features]."""
        # How a matrix product rounds depends on its size. In double precision, that never reaches a float32 score.
        standardised = (np.log(features / _UNITS + 1) - self._mean) * self._scale
        own, crowd = standardised[:, :N_OWN], standardised[:, N_OWN:]
        hidden = _silu(_linear(own, *self._first))
        hidden, factor = np.hsplit(_linear(hidden, *self._second), 2)
        hidden = _silu(hidden) * (factor + 1)
        weight, bias = (by_head[HEADS.index(head)] for by_head in self._heads)
        outputs = _linear(hidden, weight, bias)  # [pairs, f and then the gates]
        gates = _softplus(outputs[:, 1:] + GATE_OFFSET)
        return (outputs[:, 0] + own @ PRIOR + (gates * crowd).sum(axis=1)).astype(np.float32)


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


def _linear(inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return inputs @ weight + bias


def _silu(x: np.ndarray) -> np.ndarray:
    return x / (1 + np.exp(np.minimum(-x, 700)))  # past which exp overflows


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
