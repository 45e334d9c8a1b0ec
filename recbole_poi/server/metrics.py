"""Figures for Prometheus. No label holds anything that a client wrote."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from recbole_poi.serving.answer import Answer
from recbole_poi.serving.recommender import Recommender

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


@lru_cache(2**10)
def _labelled(metric: Any, *labels: Any) -> Any:
    return metric.labels(*labels)


class Metrics:
    """Counts are of all workers together. Gauges are of the one that answers."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._registry = CollectorRegistry()
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        own = None if shared else self._registry
        labels = ["method", "path", "status"]
        self._requests = Counter("recbole_poi_requests", "Requests answered.", labels, registry=own)
        self._seconds = Histogram(
            "recbole_poi_request_seconds", "Time to answer.", labels[:2], buckets=_SECONDS, registry=own
        )
        self.swaps = Counter("recbole_poi_model_swaps", "New models found.", ["result"], registry=own)
        by_kind = ["scenario", "answered_by"]
        self._lists = Counter("recbole_poi_lists", "Lists of recommendations made.", by_kind, registry=own)
        self._empty = Counter("recbole_poi_empty_lists", "Those without an entry.", by_kind, registry=own)
        if shared:
            MultiProcessCollector(self._registry)
        self._registry.register(self)

    def observe(self, method: str, path: str, status: int, seconds: float) -> None:
        _labelled(self._requests, method, path, status).inc()
        _labelled(self._seconds, method, path).observe(seconds)

    def count_list(self, answer: Answer, length: int) -> None:
        """An answer's scenario is one that exists."""
        labels = answer.options.scenario or "none", answer.answered_by
        _labelled(self._lists, *labels).inc()
        _labelled(self._empty, *labels).inc(length == 0)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        index, live = self._recommender.index, self._recommender.live
        yield GaugeMetricFamily("recbole_poi_users", "Users with a stored history.", len(index.mirror.histories))
        yield GaugeMetricFamily("recbole_poi_places", "Places in the index.", int(index.places.ids.in_use.sum()))
        yield GaugeMetricFamily("recbole_poi_checkins", "Check-ins at the last refresh.", index.n_checkins)
        if live:
            is_up = not (live.trouble or live.write_trouble)
            yield GaugeMetricFamily("recbole_poi_store_up", "Whether the store answers, and takes writes.", is_up)
            yield GaugeMetricFamily(
                "recbole_poi_crowd_behind_seconds",
                "Age of the oldest change that the crowd lacks.",
                live.seconds_behind,
            )

    def text(self) -> bytes:
        return generate_latest(self._registry)
