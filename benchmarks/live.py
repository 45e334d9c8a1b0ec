"""The live service's figures. `serving.py --live` runs this."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count, cycle, islice, product, takewhile
from pathlib import Path
from threading import Event
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil
from clients import Reply, Request, ask, ask_at_once, post, serving, workloads
from common import in_new_process, write_world

FIGURES = ("reads", "writes", "crowded", "forget")
WRITES_A_SECOND = 20
WRITES_OF_A_KIND = 15  # before each kind of request
PLACE_WRITERS = 4
ROUNDS = 3  # in which one client and many take turns, so that the machine's moods hit both


def _command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "recbole_poi", *map(str, arguments)], check=True, stdout=sys.stderr)


def _atomic_file(folder: Path, suffix: str) -> pd.DataFrame:
    return pd.read_csv(folder / f"{folder.name}.{suffix}", sep="\t", dtype=str, keep_default_na=False)


def _prepare(atomic: Path, work: Path) -> None:
    """A store of the data, and one of a tenth of its users."""
    if (work / "tenth.db").exists():
        return
    (tenth := work / "tenth").mkdir(parents=True, exist_ok=True)
    _command("import", atomic, f"--store={work / 'whole.db'}")
    rows, pois = _atomic_file(atomic, "inter"), _atomic_file(atomic, "item")
    rows = rows[pd.factorize(rows["user_id:token"])[0] % 10 == 0]
    rows.to_csv(tenth / "tenth.inter", sep="\t", index=False)
    pois[pois["item_id:token"].isin(rows["item_id:token"])].to_csv(tenth / "tenth.item", sep="\t", index=False)
    _command("import", tenth, f"--store={work / 'tenth.db'}", "--time_format=seconds")


def _reads(atomic: Path, n_requests: int) -> dict[str, list[Request]]:
    users = _atomic_file(atomic, "inter")["user_id:token"].unique().tolist()
    pois = _atomic_file(atomic, "item")
    points = pois[["latitude:float", "longitude:float"]].apply(pd.to_numeric)
    return workloads(users, pois["item_id:token"].tolist(), points.dropna().to_numpy(), n_requests)


def _writes(work: Path) -> Iterator[Request]:
    """Single check-ins that both stores know the user and the place of."""
    rows = _atomic_file(work / "tenth", "inter")
    for user, poi, seconds, *_ in cycle(rows.sample(5000, replace=True, random_state=0).to_numpy()):
        yield post("/checkins", checkins=[{"user": user, "poi": poi, "time": float(seconds) + 1e5 * random.random()}])


def _paced(requests: Iterator[Request], end: float) -> Iterator[Request]:
    while time.monotonic() < end:
        yield next(requests)
        time.sleep(1 / WRITES_A_SECOND)


def _milliseconds(replies: list[Reply]) -> np.ndarray:
    if failed := [reply for reply in replies if reply.status != 200]:
        sys.exit(f"{len(failed)} requests failed, the first with {failed[0].body!r}")
    return np.array([reply.milliseconds for reply in replies])


def _throughput(port: int, kinds: dict[str, list[Request]], clients: int) -> None:
    mixed = [request for requests in kinds.values() for request in requests]
    random.Random(0).shuffle(mixed)
    ask_at_once(port, mixed[len(mixed) // 5 :][:500], clients)  # which fills its caches
    for label, requests in (("GET future", kinds["GET future"]), ("five kinds mixed", mixed[: len(mixed) // 5])):
        rates = np.zeros((ROUNDS, 2))
        for number, side in np.ndindex(rates.shape):
            replies, rates[number, side] = ask_at_once(port, requests[number::ROUNDS], (1, clients)[side])
            _milliseconds(replies)
        one, many = 1 / (1 / rates).mean(0)
        print(
            f"| answers a second, {clients} clients, {label} | one client: {one:.0f} | {many:.0f} | {many / one:.2f} |"
        )
    median = np.median(_milliseconds(ask(port, mixed[-len(mixed) // 10 :])))
    print(f"| median ms of one client, mixed | | {median:.1f} | |")


def _latency(port: int, reads: list[Request], writes: Iterator[Request], refresh_seconds: float) -> None:
    def read_until(end: float) -> np.ndarray:
        return _milliseconds(ask(port, takewhile(lambda _: time.monotonic() < end, cycle(reads))))

    idle = read_until(time.monotonic() + refresh_seconds / 3)
    end = time.monotonic() + 1.2 * refresh_seconds
    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(ask, port, _paced(writes, end))
        busy = read_until(end)
    _milliseconds(written.result())
    metrics = ask(port, [Request("GET", "/metrics")])[0].body.decode()
    if float(metrics.partition("\nrecbole_poi_crowd_behind_seconds ")[2].split()[0]) > refresh_seconds:
        sys.exit("The index didn't refresh in time.")
    for label, rank in (("p99", 99), ("slowest", 100)):
        old, new = (np.percentile(each, rank) for each in (idle, busy))
        _row(f"{label} ms of one client, during writes and a refresh", "idle", old, new)


def _place_writes(work: Path) -> dict[str, Iterator[Request]]:
    """Of single places that both stores know, and of new ones among them."""
    known = _atomic_file(work / "tenth", "item").sample(frac=1, random_state=0)
    pois = iter(known["item_id:token"])
    points = cycle(known[["latitude:float", "longitude:float"]][:5000].apply(pd.to_numeric).dropna().to_numpy())

    def spot() -> dict[str, float]:
        return dict(zip(("latitude", "longitude"), next(points) + random.gauss(0, 0.001), strict=True))

    def writes(place: Callable[[int], dict[str, object]]) -> Iterator[Request]:
        return (post("/places", places=[place(number)]) for number in count())

    return {
        "adding a place": writes(lambda n: {"poi": f"new{n}", "name": f"New {n}", "visibility": "public"} | spot()),
        "closing a place": writes(lambda _: {"poi": next(pois), "closed": True}),
        "editing a place": writes(lambda n: {"poi": next(pois), "name": f"Edited {n}", "tags": [f"t{n}"]} | spot()),
        "merging two places": (post("/merge", poi=next(pois), into=next(pois)) for _ in count()),
    }


def _first_reads(work: Path) -> dict[str, Iterator[Request]]:
    """Each for another user, so that none finds HabitRank's caches filled for it."""
    users = cycle(
        _atomic_file(work / "tenth", "inter")["user_id:token"].drop_duplicates().sample(frac=1, random_state=0)
    )
    known = _atomic_file(work / "tenth", "item")[["latitude:float", "longitude:float"]]
    points = cycle(f"{y},{x}" for y, x in known.sample(1000, replace=True, random_state=0).to_numpy() if y)

    def reads(options: Callable[[], dict[str, str]]) -> Iterator[Request]:
        return (Request("GET", "/recommend?" + urlencode({"user": user} | options())) for user in users)

    return {
        "plain": reads(dict),
        "near": reads(lambda: {"near": next(points)}),
        "discover": reads(lambda: {"scenario": "discover"}),
    }


def _row(label: str, beside: str, old: float, new: float) -> None:
    print(f"| {label} | {beside}: {old:.1f} | {new:.1f} | {new / old:.2f} |", flush=True)


def _write_times(ports: list[int], work: Path, writes: dict[str, Iterator[Request]]) -> None:
    """The stores and the kinds take turns. After each write comes a request, which mustn't pay for it."""
    reads = _first_reads(work)
    times = np.zeros((len(writes), len(reads), WRITES_OF_A_KIND, len(ports), 2))
    for turn in range(WRITES_OF_A_KIND):
        for (which, after), (kind, requests) in product(enumerate(reads.values()), enumerate(writes.values())):
            pair = [next(requests), next(after)]
            times[kind, which, turn] = [_milliseconds(ask(port, pair)) for port in ports]
    for label, each in zip(writes, times, strict=True):
        _row(f"median ms of {label}", "a tenth of the data", *np.median(each[..., 0], axis=(0, 1)))
    usual, *after_places = np.median(times[..., -1, 1], axis=2)
    for label, old, new in zip(reads, usual, np.max(after_places, axis=0), strict=True):
        _row(f"median ms of the next request ({label}), after the worst of those", "after a check-in", old, new)


def _crowded_checkin(port: int, checkins: Iterator[Request], places: Iterator[Request]) -> None:
    """The check-ins come one after another, and so do each client's places."""
    alone, crowded = [], []
    for _ in range(ROUNDS):
        alone += ask(port, islice(checkins, 100))
        done = Event()
        shares = [list(islice(places, 500)) for _ in range(PLACE_WRITERS)]
        with ThreadPoolExecutor(PLACE_WRITERS) as pool:
            writers = [
                pool.submit(ask, port, takewhile(lambda _, done=done: not done.is_set(), each)) for each in shares
            ]
            crowded += ask(port, islice(checkins, 100))
            if any(each.done() for each in writers):
                sys.exit("A client ran out of places before the last check-in.")
            done.set()
        _milliseconds([reply for each in writers for reply in each.result()])
    label = f"median ms of a check-in while {PLACE_WRITERS} clients add single places"
    _row(label, "alone", np.median(_milliseconds(alone)), np.median(_milliseconds(crowded)))


def _forgetting(ports: list[int], checkin: Request) -> None:
    request = post("/forget", user=json.loads(checkin.body or "")["checkins"][0]["user"])
    _row(
        "ms of forgetting a person", "a tenth of the data", *(_milliseconds(ask(port, [request]))[0] for port in ports)
    )


def _peak_gigabytes(server: psutil.Process) -> float:
    return int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def benchmark_live(
    data: str, work: Path, n_requests: int, clients: int, refresh_seconds: float, figures: list[str]
) -> None:
    atomic, work = (work / "world" if data == "world" else Path(data)).resolve(), work.resolve()
    if data == "world" and not atomic.exists():
        in_new_process(write_world, atomic)
    _prepare(atomic, work)
    (scratch := work / "scratch").mkdir(exist_ok=True)
    for stale in scratch.iterdir():
        stale.unlink()
    whole, tenth = (f"--store={shutil.copy(work / name, scratch)}" for name in ("whole.db", "tenth.db"))
    checkins, places = _writes(work), _place_writes(work)
    started = time.perf_counter()
    with serving(whole, f"--refresh_seconds={refresh_seconds}") as (port, server):
        summary = json.loads(ask(port, [Request("GET", "/health")])[0].body)["summary"]
        print(f"\n{summary} Ready after {time.perf_counter() - started:.1f} s.\n")
        print("| Figure | Beside | Live | Ratio |\n|---|---|---|---|", flush=True)
        if "reads" in figures:
            kinds = _reads(atomic, n_requests)
            _throughput(port, kinds, clients)
            _latency(port, kinds["GET next"], checkins, refresh_seconds)
        with serving(tenth) if {"writes", "forget"} & set(figures) else nullcontext((0, None)) as (small, _):
            if "writes" in figures:
                _write_times([small, port], work, {"one check-in": checkins} | places)
            if "crowded" in figures:
                _crowded_checkin(port, checkins, places["adding a place"])
            if "forget" in figures:
                _forgetting([small, port], next(checkins))
        print(f"| peak GB, with any refreshes so far | | {_peak_gigabytes(server):.2f} | |")
