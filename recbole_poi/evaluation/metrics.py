"""Metrics for RecBole's evaluator: our own, and those of its own that no longer run on numpy 2."""

from typing import Any

import numpy as np
from recbole.evaluator import Evaluator, metrics, register
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct


class MRR(metrics.MRR):
    def metric_info(self, pos_index: np.ndarray) -> np.ndarray:
        return np.maximum.accumulate(pos_index / _ranks(pos_index), axis=1)


class MAP(metrics.MAP):
    """Divided by min(k, truths), as in RecBole."""

    def metric_info(self, pos_index: np.ndarray, pos_len: np.ndarray) -> np.ndarray:
        ranks = _ranks(pos_index)
        return (pos_index * pos_index.cumsum(1) / ranks).cumsum(1) / np.minimum(ranks, pos_len[:, None])


class NDCG(metrics.NDCG):
    def metric_info(self, pos_index: np.ndarray, pos_len: np.ndarray) -> np.ndarray:
        ranks = _ranks(pos_index)
        gains = 1 / np.log2(ranks + 1)
        return (pos_index * gains).cumsum(1) / gains.cumsum()[np.minimum(ranks, pos_len[:, None]) - 1]


def _ranks(pos_index: np.ndarray) -> np.ndarray:
    return np.arange(1, pos_index.shape[1] + 1)


def _harmonic_mean(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0


class _OverAllQueries(TopkMetric):
    """A metric that isn't a mean over queries."""

    def calculate_metric(self, dataobject: DataStruct) -> dict[str, float]:
        name = type(self).__name__.lower()
        return {f"{name}@{k}": round(float(self.at(k, dataobject)), self.decimal_place) for k in self.topk}

    def hits_and_truths(self, k: int, data: DataStruct) -> tuple[np.ndarray, np.ndarray]:
        pos_index, pos_len = self.used_info(data)
        return pos_index[:, :k].sum(1), pos_len

    def at(self, k: int, data: DataStruct) -> float:
        raise NotImplementedError


class PooledRecall(_OverAllQueries):
    """All hits over all truths, as in the MTPR paper."""

    def at(self, k: int, data: DataStruct) -> float:
        hits, truths = self.hits_and_truths(k, data)
        return hits.sum() / truths.sum()


class PooledF1(_OverAllQueries):
    def at(self, k: int, data: DataStruct) -> float:
        hits, truths = self.hits_and_truths(k, data)
        return _harmonic_mean(hits.mean() / k, hits.sum() / truths.sum())


class F1(_OverAllQueries):
    """Of mean precision and mean recall."""

    def at(self, k: int, data: DataStruct) -> float:
        hits, truths = self.hits_and_truths(k, data)
        return _harmonic_mean(hits.mean() / k, (hits / truths).mean())


class Coverage(_OverAllQueries):
    """The share of the catalogue that is in some list."""

    metric_need = ["rec.items", "data.num_items"]

    def at(self, k: int, data: DataStruct) -> float:
        listed = data.get("rec.items")[:, :k].flatten().bincount()
        return int(listed[1:].count_nonzero()) / (data.get("data.num_items") - 1)


class ItemCoverage(Coverage):
    """RecBole's name for it."""


class Distance(_OverAllQueries):
    """Median km from a query's last check-in to the listed POIs, over all lists."""

    metric_need = ["rec.items", "rec.km"]
    smaller = True

    def at(self, k: int, data: DataStruct) -> float:
        km = data.get("rec.km")[:, :k][data.get("rec.items")[:, :k] > 0]
        return float(np.median(km.numpy())) if len(km) else 0.0


for _metric in (PooledRecall, PooledF1, F1, Coverage, Distance):
    _name = _metric.__name__.lower()
    register.metrics_dict.setdefault(_name, _metric)
    register.metric_information.setdefault(_name, _metric.metric_need)
    register.metric_types.setdefault(_name, _metric.metric_type)
    if _metric.smaller and _name not in register.smaller_metrics:
        register.smaller_metrics.append(_name)


def smaller_is_better(metric: str) -> bool:
    return metric.partition("@")[0] in register.smaller_metrics


class POIEvaluator(Evaluator):
    """RecBole's evaluator, with the repaired metrics swapped in here rather than in its global register."""

    def __init__(self, names: list[str], topk: list[int]) -> None:
        # RecBole's rounding to four places would make a slow gain look like a plateau.
        config: dict[str, Any] = {"metrics": names, "topk": topk, "metric_decimal_place": 12, "tail_ratio": None}
        super().__init__(config)
        for repaired in (MRR, MAP, NDCG, ItemCoverage):
            if (name := repaired.__name__.lower()) in names:
                self.metric_class[name] = repaired(config)
