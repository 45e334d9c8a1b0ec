"""How the work uses two cores, by the clock. Run it on an idle machine that has just two.

python benchmarks/cores.py side_by_side [RUN'S FLAGS]   two runs at once with default threads, over one alone
python benchmarks/cores.py habitrank [RUN'S FLAGS]      HabitRank's fit and evaluation on two threads, beside one
python benchmarks/cores.py first_answer                 with nothing compiled, over a later start
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEFAULT_THREADS = {name: value for name, value in os.environ.items() if "OMP_" not in name}


def seconds_of(*commands: list[object], **variables: str) -> float:
    started = time.perf_counter()
    quiet = {"env": DEFAULT_THREADS | variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    running = [subprocess.Popen([sys.executable, "-m", "recbole_poi", *map(str, each)], **quiet) for each in commands]
    if any(process.wait() for process in running):
        sys.exit(f"This failed: recbole-poi {' '.join(map(str, commands[0]))}")
    return time.perf_counter() - started


def run(output: Path, *flags: str) -> list[object]:
    return ["run", "--dataset=demo", "--report=False", "--counting_models=False", f"--output={output}", *flags]


def fit_seconds(output: Path) -> float:
    """Without the imports and the reading of the data."""
    return json.loads((output / "results.json").read_text())["runs"][0]["seconds"]


def side_by_side(scratch: Path, flags: list[str]) -> None:
    for model in ("MTPR", "SGANet", "BPR"):
        alone, one, other = (run(scratch / f"{model}{n}", f"--model={model}", "--epochs=2", *flags) for n in range(3))
        seconds_of(alone), seconds_of(one, other)
        first, *both = (fit_seconds(scratch / f"{model}{n}") for n in range(3))
        print(f"{model}: alone {first:.1f} s, side by side {max(both):.1f} s: {max(both) / first:.2f}x", flush=True)


def habitrank(scratch: Path, flags: list[str]) -> None:
    seconds_of(["compile"])
    for threads in "12":
        seconds_of(run(scratch / threads, "--model=HabitRank", *flags), OMP_NUM_THREADS=threads)
    one, two = (fit_seconds(scratch / threads) for threads in "12")
    print(f"HabitRank's fit and evaluation: one thread {one:.1f} s, two {two:.1f} s: {one / two:.2f}x")


def first_answer(scratch: Path, flags: list[str]) -> None:
    seconds_of(run(scratch / "run", "--model=HabitRank-Pretrained", f"--data_path={scratch}"))
    ask = ["recommend", scratch / "run" / "HabitRank-Pretrained-2020", "--k=1"]
    first, later = (seconds_of(ask, NUMBA_CACHE_DIR=str(scratch / "pip")) for _ in range(2))
    print(f"after pip install: first answer {first:.1f} s, a later one {later:.1f} s: {first / later:.2f}x")
    compiling, first = (seconds_of(each, NUMBA_CACHE_DIR=str(scratch / "make")) for each in (["compile"], ask))
    print(f"after `recbole-poi compile` ({compiling:.1f} s): first answer {first:.1f} s: {first / later:.2f}x")


if __name__ == "__main__":
    works = {work.__name__: work for work in (side_by_side, habitrank, first_answer)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=works)
    arguments, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        works[arguments.work](Path(folder), rest)
