"""Putting an exam to a model, and marking its lists with RecBole's evaluator."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from recbole.evaluator.collector import DataStruct

from recbole_poi import processes
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Exam
from recbole_poi.evaluation.metrics import POIEvaluator
from recbole_poi.evaluation.ranking import Lists, Ranker
from recbole_poi.geo import haversine_km


@dataclass(frozen=True)
class Outcome:
    exam: Exam
    lists: Lists
    figures: dict[str, Any]  # "queries", each "metric@k", and where they apply "fallback_share" and "sampled_from"


def examine(ranker: Ranker, exam: Exam, metrics: list[str], topk: list[int]) -> Outcome:
    lists = _shared_out(ranker, exam, max(topk))
    figures: dict[str, Any] = {"queries": len(exam.queries)} | measure(exam, lists, ranker.dataset, metrics, topk)
    if lists.fallback.any():
        figures["fallback_share"] = lists.fallback.double().mean().item()
    if exam.sampled_from:
        figures["sampled_from"] = exam.sampled_from
    return Outcome(exam, lists, figures)


def _shared_out(ranker: Ranker, exam: Exam, k: int) -> Lists:
    size = -(-len(exam.queries) // processes.count())
    mine = exam.queries[processes.rank() * size : (processes.rank() + 1) * size]
    shares = processes.together(lambda: ranker.top_k(mine, k))
    return Lists(*(torch.cat(parts) for parts in zip(*shares, strict=True)))


def measure(exam: Exam, lists: Lists, dataset: POIDataset, metrics: list[str], topk: list[int]) -> dict[str, float]:
    """RecBole's collector would take its own top k, with arbitrary ties, so its structure is filled from our lists."""
    pois = lists.poi[:, : max(topk)]
    data = DataStruct()
    data.set("rec.topk", torch.cat([exam.hits(pois), exam.truth_sizes[:, None]], dim=1))
    data.set("rec.items", pois)
    data.set("data.num_items", dataset.item_num)
    if {"averagepopularity", "tailpercentage"} & set(metrics):
        data.set("data.count_items", Counter(dataset.timelines.poi.tolist()))
    if (coordinates := dataset.places.coordinates) is None:
        metrics = [metric for metric in metrics if metric != "distance"]
    elif "distance" in metrics:
        data.set("rec.km", haversine_km(coordinates[exam.queries.history.latest().cpu(), None], coordinates[pois]))
    return {name: float(value) for name, value in POIEvaluator(metrics, topk).evaluate(data).items()}
