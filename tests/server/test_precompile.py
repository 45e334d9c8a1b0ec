"""`recbole-poi compile` leaves nothing to compile."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.xdist_group("HabitRank")

# In a process of its own, since a dry run notes only the loops that haven't run yet.
PROGRAM = """
import gc, sys
import recbole_poi
from recbole_poi.habitrank.compiling import HabitRankLoop
from recbole_poi.habitrank.precompile import first_calls

foreseen = set(first_calls())
loops = {each for each in gc.get_objects() if type(each) is HabitRankLoop}
assert {loop for loop, _ in foreseen} == loops and len(loops) > 5
assert not any(loop.signatures for loop in loops)

folder, store = sys.argv[1:]
for recommender in (recbole_poi.load(folder), recbole_poi.load(store=store), recbole_poi.load(folder, store=store)):
    place = recommender.recommend(task="next", at="2030-01-01").iloc[0]
    recommender.recommend(near=(place.latitude, place.longitude), scenario="nearby")
    recommender.close()
unforeseen = [loop.__name__ for loop in loops for types in loop.signatures if (loop, types) not in foreseen]
assert not unforeseen, unforeseen
"""


def test_every_loop_is_compiled_ahead_for_the_types_that_it_will_get(trained, city_file):
    arguments = [trained / "HabitRank-2020-all", city_file]
    done = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
