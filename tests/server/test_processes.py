"""Real servers: killed, several at once, stalled, and given new models."""

import itertools
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Event

import httpx2
import psutil
import pytest

from recbole_poi.store.database import Database
from recbole_poi.store.mirror import Mirror
from tests.servers import LOG_LINE, eventually, serving
from tests.store.stores import START, USERS

pytestmark = pytest.mark.xdist_group("live servers")


@pytest.fixture
def counting(trained):
    """A model that starts quickly."""
    return trained / "OwnVisits-2020-all"


def test_kill_9_loses_no_acknowledged_check_in_and_a_retry_doubles_none(counting, city, tmp_path):
    def batch(user, number):
        return {"checkins": [{"user": user, "poi": f"p0{at}", "time": START + 10 * number + at} for at in range(5)]}

    def stream(client, user):
        with suppress(httpx2.TransportError):
            for number in itertools.count():
                client.post("/checkins", json=batch(user, number)).raise_for_status()
                acknowledged[user] = number + 1

    def stored(user):
        with closing(Database(city)) as database:
            return Mirror().follow(database).checkins([user]).time.tolist()

    def times(user, batches):
        return [each["time"] for number in range(batches) for each in batch(user, number)["checkins"]]

    acknowledged = dict.fromkeys("abcd", 0)
    with serving(tmp_path / "log", counting, f"--store={city}") as server, ThreadPoolExecutor(4) as pool:
        streams = [pool.submit(stream, server.client, user) for user in acknowledged]
        eventually(lambda: min(acknowledged.values()) >= 10)
        server.process.kill()
        assert [each.result() for each in streams] == [None] * 4
    with serving(tmp_path / "log", counting, f"--store={city}") as server:
        for user, count in acknowledged.items():
            assert stored(user) in (times(user, count), times(user, count + 1))
            for number in (count - 1, count):
                server.client.post("/checkins", json=batch(user, number)).raise_for_status()
            assert stored(user) == times(user, count + 1)


def test_each_worker_knows_a_write_that_another_acknowledged_and_all_end_with_their_parent(counting, city, tmp_path):
    with serving(tmp_path / "log", counting, f"--store={city}", "--workers=2") as server:
        once = {"connection": "close"}

        def write_then_read(user):
            body = {"checkins": [{"user": user, "poi": "p01", "time": START}]}
            server.client.post("/checkins", json=body, headers=once).raise_for_status()
            return server.client.get(f"/recommend?user={user}", headers=once).json()["unknown_users"]

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(write_then_read, map(str, range(60)))) == [[]] * 60
        eventually(lambda: 'path="/checkins",status="200"} 60.0' in server.client.get("/metrics").text)
        workers = psutil.Process(server.process.pid).children()
        server.process.send_signal(signal.SIGTERM if "://" in city else signal.SIGKILL)
        eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))


def test_the_lines_of_the_server_and_of_its_workers_have_a_time_and_a_level(counting, tmp_path):
    with serving(tmp_path / "log", counting, "--workers=2") as server:
        server.client.get("/health")
    log = server.log.read_text()
    assert all(re.match(LOG_LINE, line) for line in log.splitlines())
    assert (log.count("Serving on"), log.count("GET /health 200")) == (1, 1)


def test_workers_that_cannot_start_end_the_server_with_the_reason(tmp_path):
    with pytest.raises(AssertionError, match="isn't a saved model"), serving(tmp_path / "log", tmp_path, "--workers=2"):
        pass
    assert re.search(f"{LOG_LINE}Child process .* failed to start", (tmp_path / "log").read_text())  # uvicorn's


def test_stalled_clients_are_dropped_and_do_not_hold_up_the_end(counting, city_file, tmp_path):
    beginnings = [b"", b"GET /hea", b"POST /recommend HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99\r\n\r\n{"]

    def stall(stack, port):
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60)) for _ in range(60)]
        for client, sent in zip(clients, itertools.cycle(beginnings)):
            client.sendall(sent)
        return clients

    with serving(tmp_path / "log", counting, f"--store={city_file}") as server, ExitStack() as stack:
        assert server.client.get("/health", headers={"padding": "x" * 60_000}).status_code == 200
        endless = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
        endless.sendall(b"GET / HTTP/1.1\r\npadding: " + b"x" * 70_000)
        assert b"400" in endless.recv(99)
        for client in stall(stack, server.port):
            with suppress(ConnectionResetError):
                assert client.recv(1) == b""
        stall(stack, server.port)
        server.client.post("/forget", json={"user": USERS[0]}).raise_for_status()
        server.process.terminate()
        assert server.process.wait() == -signal.SIGTERM  # and not by its deadline
    assert "timeout graceful" not in server.log.read_text()
    assert not Path(f"{city_file}-wal").exists()


@pytest.mark.parametrize("with_a_store", [False, True])
def test_a_new_model_takes_over_without_a_failed_request_and_a_damaged_one_does_not(
    trained, counting, city_file, tmp_path, with_a_store
):
    def point_to(folder):
        (tmp_path / "draft").symlink_to(folder)
        (tmp_path / "draft").replace(tmp_path / "current")

    def ask_until(done):
        names = []
        while not done.is_set():
            names.append(server.client.get(f"/recommend?user={USERS[0]}").raise_for_status().json()["model"])
        return [name for name, _ in itertools.groupby(names)]

    def health():
        return server.client.get("/health").json()

    second = shutil.copytree(trained / "MTPR-2020-all", tmp_path / "second")
    weights = (second / "weights.safetensors").read_bytes()
    (second / "weights.safetensors").write_bytes(weights[:-9])
    point_to(counting)
    arguments, done = [tmp_path / "current", *[f"--store={city_file}"] * with_a_store], Event()
    with serving(tmp_path / "log", *arguments) as server, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask_until, done)
        try:
            point_to(second)
            assert "weights.safetensors has changed" in eventually(lambda: health().get("refused_model"))
            (second / "weights.safetensors").write_bytes(weights)
            eventually(lambda: health()["model"] == "MTPR" and "refused_model" not in health())
            shutil.rmtree(second)
            shutil.copytree(trained / "Visitors-2020-all", second)
            eventually(lambda: 'swaps_total{result="loaded"} 2.0' in server.client.get("/metrics").text)
            assert health()["model"] == "Visitors"
        finally:
            done.set()
        assert asking.result()[:2] == ["OwnVisits", "MTPR"]
