"""What a list costs, through HTTP and through the shell.

python benchmarks/list_cost.py STORE

The first figure is the server's CPU time for a personal list, half of them with `near`, over that for an empty route of
the same framework, which may be an `async def` or a plain one. The second is the CPU time that
`recommend --output` takes for each further user.
"""

import argparse
import random
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import common  # noqa: F401
import numpy as np
import psutil
from clients import Request, ask, serving

import recbole_poi

EMPTY_APP = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/")
{kind} empty():
    return dict()
uvicorn.run(app, port=int(sys.argv[1]))
"""
ROUNDS = 5  # in which the servers take turns, so that the machine's moods hit both


@contextmanager
def empty_server(kind: str) -> Iterator[tuple[int, psutil.Process]]:
    """With uvicorn's defaults, so it logs a line for each request, as ours does."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryFile() as log:
        server = psutil.Popen([sys.executable, "-c", EMPTY_APP.format(kind=kind), str(port)], stdout=log, stderr=log)
        try:
            while not server.net_connections() and server.poll() is None:
                time.sleep(0.05)
            yield port, server
        finally:
            server.terminate()
            server.wait()


def personal_lists(store: str, count: int) -> list[Request]:
    """For users drawn evenly. Every other one stands a few doors from one of their check-ins."""
    rng = random.Random(0)
    requests = []
    with recbole_poi.load(store=store) as recommender:
        index = recommender.index
        for number, user in enumerate(rng.choices(recommender.users, k=count)):
            fields = {"user": user}
            spot = index.places.coordinates[rng.choice(index.stored([user]).poi)] + rng.gauss(0, 0.001)
            if number % 2 and np.isfinite(spot).all():
                fields["near"] = "{:.5f},{:.5f}".format(*spot)
            requests.append(Request("GET", "/recommend?" + urlencode(fields)))
    return requests


def cpu_milliseconds(port: int, server: psutil.Process, requests: list[Request]) -> float:
    """For each."""
    before = sum(server.cpu_times()[:2])
    if any(reply.status != 200 for reply in ask(port, requests)):
        sys.exit("A request failed.")
    return 1000 * (sum(server.cpu_times()[:2]) - before) / len(requests)


def through_http(store: str, count: int) -> None:
    requests = personal_lists(store, count * (1 + ROUNDS))
    nothing = [Request("GET", "/")] * 3 * count
    rounds = []
    with serving(f"--store={store}") as ours, empty_server("async def") as lean, empty_server("def") as plain:
        for start in range(0, len(requests), count):
            turns = (ours, requests[start : start + count]), (lean, nothing), (plain, nothing)
            rounds.append([cpu_milliseconds(*server, some) for server, some in turns])
    a_list, *routes = np.mean(rounds[1:], axis=0)
    for kind, a_route in zip(("async def", "def"), routes, strict=True):
        print(f"HTTP: a list {a_list:.3f} ms, an empty `{kind}` {a_route:.3f} ms: {a_list / a_route:.2f}x", flush=True)


def cpu_seconds(*arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "recbole_poi", *arguments], check=True, stderr=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def through_the_shell(store: str, repeats: int) -> None:
    with recbole_poi.load(store=store) as recommender:
        users = recommender.users
    with tempfile.TemporaryDirectory() as scratch:
        command = "recommend", f"--store={store}", f"--output={Path(scratch) / 'lists.csv'}"
        rounds = [(cpu_seconds(*command, f"--user={users[0]}"), cpu_seconds(*command)) for _ in range(repeats)]
    one, everybody = np.median(rounds, axis=0)
    each = 1000 * (everybody - one) / len(users)
    print(f"Shell: {len(users):,} users {everybody:.1f} s, one user {one:.1f} s: {each:.3f} ms for each further user")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--requests", type=int, default=600, help="in each round")
    parser.add_argument("--repeats", type=int, default=5, help="of the shell's commands")
    arguments = parser.parse_args()
    through_http(arguments.store, arguments.requests)
    through_the_shell(arguments.store, arguments.repeats)
