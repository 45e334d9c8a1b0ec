"""Latency of `recbole-poi serve` on loopback, and whether many clients at once get the same answers as one.

python benchmarks/serving.py MODEL_DIR... [--requests=1000] [--clients=16]

Run it on a quiet machine. It exits with status 1 if a request fails or an answer differs.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil

WARM_UP = 20
SENT_CHECKINS = 20


class Request(NamedTuple):
    method: str
    url: str
    body: bytes | None = None


class Reply(NamedTuple):
    status: int
    body: bytes
    milliseconds: float


def workloads(folder: Path, count: int) -> dict[str, list[Request]]:
    """Seeded requests for users and POIs drawn evenly from all that the folder holds."""
    rng = random.Random(0)
    users = pd.read_parquet(folder / "users.parquet")["id"].tolist()[1:]
    pois = pd.read_parquet(folder / "pois.parquet")[1:]
    ids, points = pois["id"].tolist(), pois[["latitude", "longitude"]].dropna().to_numpy().tolist()

    def get(**options: object) -> Request:
        return Request("GET", "/recommend?" + urlencode({"user": rng.choice(users), "k": 10, **options}))

    def post() -> Request:
        visits = enumerate(rng.choices(ids, k=SENT_CHECKINS))
        history = [{"poi": poi, "time": f"2030-01-{1 + day:02}T12:00"} for day, poi in visits]
        return Request(
            "POST", "/recommend", json.dumps({"user": rng.choice(users), "task": "next", "history": history}).encode()
        )

    kinds = {f"GET {task}": [get(task=task) for _ in range(count)] for task in ("future", "new", "next")}
    if points:
        kinds["GET near, new only"] = [get(near=f"{y},{x}", new_only=True) for y, x in rng.choices(points, k=count)]
    return kinds | {f"POST {SENT_CHECKINS} check-ins": [post() for _ in range(count)]}


@contextmanager
def serving(folder: Path) -> Iterator[tuple[int, psutil.Process]]:
    with tempfile.TemporaryDirectory() as scratch, (log := Path(scratch) / "log").open("w") as stream:
        server = subprocess.Popen([sys.executable, "-m", "recbole_poi", "serve", folder, "--port=0"], stderr=stream)
        try:
            while not (found := re.search(r"Serving on http://[\d.]+:(\d+)/", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield int(found[1]), psutil.Process(server.pid)
        finally:
            server.terminate()
            server.wait()


def ask(port: int, requests: list[Request]) -> list[Reply]:
    """One after another, over one connection."""
    replies = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for request in requests:
            started = time.perf_counter()
            connection.request(*request, {"content-type": "application/json"})
            response = connection.getresponse()
            replies.append(Reply(response.status, response.read(), 1000 * (time.perf_counter() - started)))
    return replies


def measure(label: str, port: int, server: psutil.Process, shares: list[list[Request]]) -> list[Reply]:
    """One client for each share. Prints a row of the table."""
    cpu, started = sum(server.cpu_times()[:2]), time.perf_counter()
    with ThreadPoolExecutor(len(shares)) as pool:
        replies = [reply for share in pool.map(lambda share: ask(port, share), shares) for reply in share]
    rate, cpu = len(replies) / (time.perf_counter() - started), sum(server.cpu_times()[:2]) - cpu
    median, high = np.percentile([reply.milliseconds for reply in replies], [50, 99])
    errors = sum(reply.status != 200 for reply in replies)
    print(f"| {label} | {median:.1f} | {high:.1f} | {1000 * cpu / len(replies):.1f} | {rate:.0f} | {errors} |")
    return replies


def benchmark(folder: Path, count: int, clients: int) -> bool:
    started = time.perf_counter()
    with serving(folder) as (port, server):
        summary = json.loads(ask(port, [Request("GET", "/health")])[0].body)["summary"]
        print(f"\n{summary} Ready after {time.perf_counter() - started:.1f} s.\n")
        print("| Requests | Median ms | 99th percentile ms | Server CPU ms each | Per second | Errors |")
        print("|---|---|---|---|---|---|")
        alone: list[tuple[Request, Reply]] = []
        for kind, requests in workloads(folder, count).items():
            ask(port, requests[:WARM_UP])
            alone += zip(requests, measure(kind, port, server, [requests]), strict=True)
        mixed = random.Random(0).sample(alone, min(len(alone), 2 * count))
        shares = [mixed[client::clients] for client in range(clients)]
        together = measure(f"mixed, {clients} clients", port, server, [[each for each, _ in share] for share in shares])
        megabytes = server.memory_info().rss / 1e6
    expected = [reply for share in shares for _, reply in share]
    differing = sum(one.body != other.body for one, other in zip(expected, together, strict=True))
    by = pd.Series([row["answered_by"] for _, reply in alone for row in _rows(reply)[:1]]).value_counts(normalize=True)
    print(f"\n{differing} of {len(together)} concurrent answers differ from one client's. Memory: {megabytes:.0f} MB.")
    print("Answered by " + ", ".join(f"{name} {share:.0%}" for name, share in by.items()) + ".")
    return not differing and all(reply.status == 200 for reply in [*together, *(reply for _, reply in alone)])


def _rows(reply: Reply) -> list[dict[str, object]]:
    return json.loads(reply.body).get("recommendations", [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="MODEL_DIR")
    parser.add_argument("--requests", type=int, default=1000, help="of each kind")
    parser.add_argument("--clients", type=int, default=16)
    arguments = parser.parse_args()
    passed = [benchmark(folder, arguments.requests, arguments.clients) for folder in arguments.folders]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
