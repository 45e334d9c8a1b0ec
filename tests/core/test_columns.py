"""Versions of an array."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recbole_poi.core.columns import free_second_blocks, put, widened, with_room

_STEP = st.tuples(
    st.sampled_from([-1, -1, -1, 0]),  # which of the held versions it starts from
    st.dictionaries(st.integers(0, 12) | st.just(1100), st.integers(0, 3), max_size=3),
    st.integers(0, 2),  # further rows
    st.sampled_from(["dropped", "dropped", "held", "viewed"]),  # what becomes of the version before
)


@pytest.mark.parametrize("kind", [float, object])
@given(steps=st.lists(_STEP, max_size=30))
def test_no_version_changes_while_it_or_a_view_of_it_is_held(kind, steps):
    versions, views = [(with_room(np.arange(5).astype(kind)), list(range(5)))], []
    for start, values, further, fate in steps:
        column, content = versions[start] if fate == "held" else versions.pop(start)
        if further == 2:
            free_second_blocks()
        if fate == "viewed":
            views.append((column[1:][::-1], content[1:][::-1]))
        column = put(column, np.array(list(values), int), np.array(list(values.values()), kind))
        content = content + content[:1] * (max(values, default=0) + 1 - len(content))
        content = [values.get(row, old) for row, old in enumerate(content)]
        versions.append((widened(column, len(column) + further, 7), content + [7] * further))
        assert all(array.tolist() == expected for array, expected in versions + views)


def test_after_the_first_edit_a_change_takes_no_memory_of_the_columns_size():
    column = put(with_room(np.zeros((100_000, 2))), np.array([1]), np.ones((1, 2)))
    tracemalloc.start()
    for row in range(2, 20):
        column = put(column, np.array([row]), np.ones((1, 2)))
        column = put(column, np.array([len(column)]), np.ones((1, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert column.sum() == 2 * 37
    assert peak < column.nbytes / 20


def test_what_a_side_branch_added_does_not_turn_up_in_the_main_one():
    first = with_room(np.zeros(2))
    main = widened(put(first, np.array([0]), np.ones(1)), 3, 5)
    assert widened(first, 3, 9).tolist() == [0, 0, 9]
    del first
    assert put(main, np.array([1]), np.ones(1)).tolist() == [1, 1, 5]
