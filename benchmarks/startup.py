"""How soon the command answers `--help` and a mistyped model, beside `import torch`.

python benchmarks/startup.py
"""

import subprocess
import sys
import timeit


def wall_seconds(*arguments: str) -> float:
    return min(
        timeit.repeat(lambda: subprocess.run([sys.executable, *arguments], capture_output=True), repeat=5, number=1)
    )


if __name__ == "__main__":
    torch = wall_seconds("-c", "import torch")
    for command in (["--help"], ["run", "--help"], ["run", "--model=MTRP"]):
        took = wall_seconds("-m", "recbole_poi", *command)
        print(f"recbole-poi {' '.join(command)}: {took:.2f} s, {took / torch:.2f} of import torch's {torch:.2f} s")
