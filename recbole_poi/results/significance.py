"""Paired tests between models, by a bootstrap over users.

One user's queries aren't independent, so resampling queries would find gaps that aren't there.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import variance
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from recbole_poi.evaluation.formulas import Sums, from_totals, sums_needed

Errors = dict[str, dict[str, float]]  # by model and other model: the standard error of their difference

LEVEL = 0.05
_MOST_RESAMPLES, FEWEST_RESAMPLES = 2000, 200
_MOST_DRAWS, _DRAWS_AT_ONCE = 100_000_000, 2_000_000
_ROUNDING = 1e-9


class Difference(NamedTuple):
    difference: float
    low: float  # with high: the 95% interval, uncorrected
    high: float
    p: float  # two-sided


def errors_between(by_model: Mapping[str, np.ndarray]) -> Errors:
    table = np.stack(list(by_model.values()))
    return {
        model: dict(zip(by_model, (own - table).std(axis=1, ddof=1).tolist(), strict=True))
        for model, own in by_model.items()
    }


def deviations(sums: Mapping[str, Sums], metrics: Sequence[str], seed: int = 0) -> dict[str, dict[str, np.ndarray]]:
    """By metric and model: how far the figure lies from its mean in each resample of two or more users.

    The resamples depend on the seed and the number of users alone, so those of separate calls pair up too."""
    names = list(dict.fromkeys(name for metric in metrics for name in sums_needed(metric)))
    table = np.stack([of_model[name] for name in names for of_model in sums.values()], dtype=float)
    users = table.shape[1]

    def every_metric(drawn: np.ndarray, axis: int) -> np.ndarray:
        times_drawn = np.stack([np.bincount(resample, minlength=users) for resample in np.atleast_2d(drawn)])
        totals = dict(zip(names, (table @ times_drawn.T).reshape(len(names), len(sums), -1), strict=True))
        return np.stack([from_totals(metric, totals) for metric in metrics])

    resampled = stats.bootstrap(
        (np.arange(users),),
        every_metric,
        n_resamples=int(np.clip(_MOST_DRAWS // users, FEWEST_RESAMPLES, _MOST_RESAMPLES)),
        batch=max(1, _DRAWS_AT_ONCE // users),
        vectorized=True,
        method="percentile",
        rng=seed,
    ).bootstrap_distribution  # [metrics, models, resamples]
    unbiased = (resampled - resampled.mean(axis=2, keepdims=True)) * (users / (users - 1)) ** 0.5
    return {metric: dict(zip(sums, each, strict=True)) for metric, each in zip(metrics, unbiased, strict=True)}


def paired_test(difference: float, error: float, users: int, by_seed: Iterable[Sequence[float]] = ()) -> Difference:
    """Student's t with the bootstrap's standard error, so that the number of resamples sets no floor under p.

    `by_seed` has each model's figures. The variance of their mean is added, with Welch's degrees of freedom.
    """
    difference = 0.0 if abs(difference) < _ROUNDING else difference
    variances = [(max(error, _ROUNDING) ** 2, users - 1)]
    variances += [(variance(own) / len(own), len(own) - 1) for own in by_seed if len(own) > 1]
    total = sum(each for each, _ in variances)
    freedom = total**2 / sum(each**2 / degrees for each, degrees in variances)
    margin = float(stats.t.isf(LEVEL / 2, freedom)) * total**0.5
    p = 2 * float(stats.t.sf(abs(difference) / total**0.5, freedom))
    # A handful of users who all agree have no spread, yet agree by chance this often.
    return Difference(difference, difference - margin, difference + margin, max(p, 2.0 ** (1 - users)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)[order.argsort()].tolist()


def against_best(
    means: Mapping[str, float],
    errors: Errors,
    users: int,
    reference: str | None = None,
    by_seed: Mapping[str, Sequence[float]] = {},
) -> dict[str, Any]:
    """Each model's difference from the best, or from the `reference`.

    The best is picked by the very figures that are tested, and any pair might have been the one shown. So Holm's
    correction runs over all pairs; over the shown ones alone, one of several equal models would win too often.
    A reference is named beforehand, so only its own pairs count.
    """
    ranked = sorted(means, key=lambda model: -means[model])
    every = [(reference, model) for model in ranked if model != reference] if reference else combinations(ranked, 2)
    pairs = [(one, other) for one, other in every if one in means and other in errors.get(one, {})]
    tests = [
        paired_test(
            means[other] - means[one], errors[one][other], users, [by_seed.get(one, ()), by_seed.get(other, ())]
        )
        for one, other in pairs
    ]
    corrected = holm([test.p for test in tests]) if tests else []
    others = {
        other: test._asdict() | {"p_holm": p}
        for (one, other), test, p in zip(pairs, tests, corrected, strict=True)
        if one == (reference or ranked[0])
    }
    return {"best": ranked[0], "users": users, "others": others} | ({"reference": reference} if reference else {})
