"""`recbole-poi serve` on loopback, by the clock. Run it on a quiet machine.

python benchmarks/serving.py MODEL_DIR...        latency, and whether many clients get the same answers as one
python benchmarks/serving.py --live=ATOMIC_DIR   the live service on this data (Linux)
python benchmarks/serving.py --live=world        the same on 6.4M simulated check-ins

It exits with status 1 if a request fails or an answer differs.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from clients import Reply, Request, ask, ask_at_once, serving, workloads
from live import FIGURES, benchmark_live

WARM_UP = 20


def measure(label: str, port: int, server: psutil.Process, requests: list[Request], clients: int = 1) -> list[Reply]:
    """Prints a row of the table."""
    cpu = sum(server.cpu_times()[:2])
    replies, rate = ask_at_once(port, requests, clients)
    cpu = sum(server.cpu_times()[:2]) - cpu
    median, high = np.percentile([reply.milliseconds for reply in replies], [50, 99])
    errors = sum(reply.status != 200 for reply in replies)
    print(f"| {label} | {median:.1f} | {high:.1f} | {1000 * cpu / len(replies):.1f} | {rate:.0f} | {errors} |")
    return replies


def _workloads_of(folder: Path, count: int) -> dict[str, list[Request]]:
    users, pois = (pd.read_parquet(folder / f"{name}.parquet")[1:] for name in ("users", "pois"))
    points = pois[["latitude", "longitude"]].dropna().to_numpy()
    return workloads(users["id"].tolist(), pois["id"].tolist(), points, count)


def benchmark(folder: Path, count: int, clients: int) -> bool:
    started = time.perf_counter()
    with serving(folder) as (port, server):
        summary = json.loads(ask(port, [Request("GET", "/health")])[0].body)["summary"]
        print(f"\n{summary} Ready after {time.perf_counter() - started:.1f} s.\n")
        print("| Requests | Median ms | 99th percentile ms | Server CPU ms each | Per second | Errors |")
        print("|---|---|---|---|---|---|")
        alone: list[tuple[Request, Reply]] = []
        for kind, requests in _workloads_of(folder, count).items():
            ask(port, requests[:WARM_UP])
            alone += zip(requests, measure(kind, port, server, requests), strict=True)
        mixed = random.Random(0).sample(alone, min(len(alone), 2 * count))
        together = measure(f"mixed, {clients} clients", port, server, [request for request, _ in mixed], clients)
        megabytes = server.memory_info().rss / 1e6
    expected = [reply for _, reply in mixed]
    differing = sum(one.body != other.body for one, other in zip(expected, together, strict=True))
    by = pd.Series([row["answered_by"] for _, reply in alone for row in _rows(reply)[:1]]).value_counts(normalize=True)
    print(f"\n{differing} of {len(together)} concurrent answers differ from one client's. Memory: {megabytes:.0f} MB.")
    print("Answered by " + ", ".join(f"{name} {share:.0%}" for name, share in by.items()) + ".")
    return not differing and all(reply.status == 200 for reply in [*together, *(reply for _, reply in alone)])


def _rows(reply: Reply) -> list[dict[str, object]]:
    return json.loads(reply.body).get("recommendations", [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="MODEL_DIR")
    parser.add_argument("--requests", type=int, default=1000, help="of each kind")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--live", metavar="DATA")
    parser.add_argument("--work", type=Path, help="keeps what --live prepares, for the next time")
    parser.add_argument("--refresh_seconds", type=float, default=60)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=FIGURES, help="only these of --live")
    arguments = parser.parse_args()
    if arguments.live:
        with tempfile.TemporaryDirectory() as scratch:
            work = arguments.work or Path(scratch)
            benchmark_live(
                arguments.live,
                work,
                arguments.requests,
                arguments.clients,
                arguments.refresh_seconds,
                arguments.figures,
            )
    passed = [benchmark(folder, arguments.requests, arguments.clients) for folder in arguments.folders]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
