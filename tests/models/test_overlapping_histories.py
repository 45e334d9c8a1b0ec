"""A user's `next` queries share the reading of their check-ins. That must change no visit and no score."""

from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from recbole_poi.core.times import HOUR
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import Histories, Timelines
from recbole_poi.data.visit_slices import overlapping_visits
from recbole_poi.models.layers import side_information, visits
from recbole_poi.models.layers.visits import InputVisits, Windows
from tests.building import untrained

LENGTH = 300
SPANS = st.lists(st.lists(st.integers(0, LENGTH), min_size=2, max_size=2).map(sorted), max_size=40)


def histories_of(spans, n_pois=12):
    """Slices of one timeline, with pauses of all lengths and some ratings."""
    random = torch.Generator().manual_seed(0)
    rating = torch.randint(6, (LENGTH,), generator=random).float()
    fields = {
        "poi": torch.randint(1, n_pois, (LENGTH,), generator=random),
        "time": (torch.rand(LENGTH, generator=random).double() * 27 * HOUR).cumsum(0),
        "rating": rating.masked_fill(rating == 0, torch.nan),
    }
    start, stop = torch.tensor(spans, dtype=torch.long).view(-1, 2).T.contiguous()
    return Histories(Timelines(torch.tensor([0, LENGTH]), fields), start, stop)


def each_alone(history, field):
    return [each.tolist() for each in history.flat(field).split(history.lengths.tolist())]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(SPANS)
def test_visits_are_those_of_each_history_counted_alone(spans):
    history = histories_of(spans)
    expected = []
    for row, pois in enumerate(each_alone(history, "poi")):
        latest = {poi: position for position, poi in enumerate(pois)}
        expected += [[row, poi, times, latest[poi]] for poi, times in sorted(Counter(pois).items())]
    assert torch.stack(history.visits, dim=1).tolist() == expected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(SPANS, st.integers(1, 40), st.integers(1, 12))
def test_windows_are_those_of_each_history_cut_alone(spans, most_windows, most_pois):
    history = histories_of(spans)
    expected = []
    for row, (pois, times) in enumerate(zip(each_alone(history, "poi"), each_alone(history, "time"), strict=True)):
        recent = set(list(dict.fromkeys(reversed(pois)))[:most_pois])
        sessions = []
        for step, poi in enumerate(pois):
            if not step or times[step] - times[step - 1] > 24 * HOUR:
                sessions.append(set())
            sessions[-1].add(poi)
        expected += [(row, sorted(each & recent)) for each in sessions[-most_windows:] if each & recent]
    inputs = InputVisits.of_queries(history)
    windows = Windows.of(inputs, 24 * HOUR, most_windows, most_pois)
    members = inputs.poi[windows.visit].split(windows.window.bincount().tolist())
    assert [(row, pois.tolist()) for row, pois in zip(windows.row.tolist(), members, strict=True)] == expected


def test_only_histories_that_overlap_are_counted_together():
    poi, steps = torch.arange(LENGTH) % 12, torch.arange(30)
    assert overlapping_visits(poi, steps, steps + 200) is not None
    assert overlapping_visits(poi, 10 * steps, 10 * steps + 10) is None


@pytest.mark.parametrize("name", ["SGANet", "SGANet-NoGAT", "SGANet-NoRegions", "SSANet", "SAE-NAD", "WRMF"])
@torch.no_grad()
def test_a_sliding_history_scores_as_each_of_its_queries_alone(planted, name, monkeypatch):
    model = untrained(name, **planted, use_gpu=False).model.eval()
    for weight in model.parameters():  # some start at zero, and would hide their terms
        nn.init.normal_(weight, std=0.2)
    history = histories_of([(max(0, stop - 150), stop) for stop in range(LENGTH, 0, -3)], model.n_items)

    def scores(history):
        return model.full_sort_predict(Batch({model.USER_ID: torch.zeros(len(history), dtype=torch.long)}, history))

    monkeypatch.setattr(visits, "_CELLS_PER_EDGE", 10**6)
    monkeypatch.setattr(side_information, "_VISITS_PER_POI", 1)
    together = scores(history)
    monkeypatch.setattr(visits, "_CELLS_PER_EDGE", 0)
    monkeypatch.setattr(side_information, "_VISITS_PER_POI", 10**6)
    alone = torch.cat([scores(history[row : row + 1]) for row in range(len(history))])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-5)
