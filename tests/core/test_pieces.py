"""What spares a large store's memory gives what a small one's way does."""

import numpy as np
import pytest

from recbole_poi.core import checkins, ids
from recbole_poi.core.checkins import Checkins, distinct
from recbole_poi.core.ids import IdMap
from recbole_poi.core.places import Labels
from recbole_poi.habitrank.category_use import with_category_use
from recbole_poi.habitrank.crowd import make_crowd
from recbole_poi.serving.scorers import CrowdCounts


@pytest.mark.parametrize("many", [2, 1000])
def test_ids_are_found_erased_and_redirected_whether_or_not_they_go_by_their_hashes(monkeypatch, many):
    monkeypatch.setattr(ids, "_MANY", many)
    names = [f"p{number}" for number in range(1, 51)]
    first = IdMap([""]).updated(np.arange(1, 51), np.array(names, object))
    assert first.numbers([*names, "", "unknown"]).tolist() == [*range(1, 51), 0, 0]
    later = first.updated(np.array([2, 3, 4, 51, 52]), np.array(["", "", "p4", "new", "p2"], object))
    later.redirect("p3", 7)
    assert later.numbers(["p2", "p3", "p4", "new"]).tolist() == [52, 7, 4, 51]
    assert first.numbers(["p2", "p3", "p4", "new"]).tolist() == [0, 7, 4, 0]
    later.redirect("p3", 0)
    assert "p3" not in later


def test_labels_outgrow_their_smallest_codes():
    labels = Labels.of([""])
    for row in range(1, 300):
        labels = labels.updated(np.array([row]), np.array([str(row)], object))
    assert labels[:].tolist() == ["", *map(str, range(1, 300))]


@pytest.mark.parametrize("keys", [[], [4], [4, 1, 4, 4, 2]])
def test_distinct_keys_are_those_of_numpy(keys):
    np.testing.assert_array_equal(distinct(np.array(keys, int)), np.unique(keys, return_counts=True))


@pytest.mark.xdist_group("HabitRank")
def test_a_crowd_is_counted_alike_in_pieces(monkeypatch):
    rng = np.random.default_rng(0)
    user = np.sort(rng.choice([1, 2, 2, 2, 2, *range(4, 20)], 600))
    columns = {"poi": rng.integers(1, 30, 600), "time": np.arange(600) * 5000.0, "utc_offset": np.zeros(600)}
    rows, friends, category = Checkins.of(user, 22, columns), np.zeros((0, 2), int), rng.integers(0, 5, 30)

    def counted():
        crowd = with_category_use(make_crowd(rows, friends, 30), category, 5)
        counts = CrowdCounts(checkins.Crowd(IdMap([""]), rows, friends))
        return crowd.kind_moves, crowd.kind_move_tally, crowd.by_hour, counts.visitors, counts.by_hour

    at_once = counted()
    monkeypatch.setattr(checkins, "_CHECKINS_AT_ONCE", 37)
    assert len(list(rows.pieces())) > 10
    np.testing.assert_equal(counted(), at_once)
