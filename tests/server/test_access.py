"""A real server without a token: whose connections it takes, which clients, and what it says of a full disk."""

import json
import os
import re
import socket
import sys
from contextlib import ExitStack
from http.client import HTTPResponse

import psutil
import pytest

from recbole_poi.server import accounts
from recbole_poi.server import running as server
from tests.servers import eventually, serving
from tests.store.fixtures import fill
from tests.store.stores import START, USERS

pytestmark = [pytest.mark.xdist_group("live servers"), pytest.mark.skipif(sys.platform != "linux", reason="Linux only")]

AS_ROOT = pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can act as another account")
NOBODY = 65534


@pytest.fixture(scope="module")
def running(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    with serving(folder / "log", trained / "OwnVisits-2020-all", f"--store={fill(folder / 'city.db')}") as started:
        yield started


def socket_of(account, family=socket.AF_INET):
    own = os.geteuid()
    os.seteuid(account)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(own)


def request(path, body=None, headers=""):
    content = "" if body is None else json.dumps(body)
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nhost: localhost\r\n{headers}"
    return f"{head}content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n{content}".encode()


def answer(client):
    response = HTTPResponse(client)
    response.begin()
    return response.status, json.loads(response.read())


@AS_ROOT
def test_another_account_gets_the_bare_health_and_nothing_else(running):
    with socket_of(NOBODY) as client:
        client.connect(("127.0.0.1", running.port))
        for sent in (
            request(f"/recommend?user={USERS[0]}"),
            request("/model", headers="x-forwarded-for: 127.0.0.1\r\n"),
            request("/history", {"user": USERS[0]}),
            request("/forget", {"user": USERS[0]}),
        ):
            client.sendall(sent)
            status, body = answer(client)
            assert (status, "only the account that runs it" in body["detail"]) == (403, True)
        client.sendall(request("/health"))
        assert answer(client) == (200, {"status": "ok", "store": "ok"})
    assert running.client.post("/history", json={"user": USERS[0]}).json()["places"]


@pytest.mark.parametrize(
    ("listening", "dialled"), [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("127.0.0.1", "::ffff:127.0.0.1")]
)
@pytest.mark.parametrize("account", ["own", "closed", pytest.param("other", marks=AS_ROOT)])
def test_a_connections_account_is_told_over_ipv4_and_ipv6(listening, dialled, account):
    def family(host):
        return socket.AF_INET6 if ":" in host else socket.AF_INET

    with ExitStack() as stack:
        try:
            listener = stack.enter_context(socket.create_server((listening, 0), family=family(listening)))
            client = stack.enter_context(socket_of(NOBODY if account == "other" else os.geteuid(), family(dialled)))
        except OSError:
            pytest.skip("this machine has no IPv6")
        client.connect((dialled, listener.getsockname()[1]))
        accepted, peer = listener.accept()
        stack.enter_context(accepted)
        if account == "closed":  # the kernel then lists it as root's, whoever sent its request
            client.close()
        assert accounts.can_tell_accounts(listener)
        assert accounts.is_own_account(peer[:2], accepted.getsockname()[:2]) == (account == "own")


def test_where_accounts_cannot_be_told_the_server_makes_a_token(tmp_path, monkeypatch, caplog):
    started = []
    monkeypatch.setattr(accounts, "_owner", lambda client, server: None)
    monkeypatch.setattr(server, "_run_one", lambda config, listener: started.append(config.app))
    monkeypatch.delenv(server.TOKEN_VARIABLE, raising=False)
    server.serve(None, "127.0.0.1", 0, create=True, store=tmp_path / "new.db")
    assert re.search(r"it is (\S{32,}) ", caplog.text)[1] == started[0].token
    assert (tmp_path / "new.db").exists()


@pytest.mark.parametrize("split", [False, True])
def test_a_client_that_offers_http_2_is_answered_in_http_1(running, split):
    offer = "connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"
    with socket.create_connection(("127.0.0.1", running.port), timeout=60) as client:
        for step in range(2):
            sent = request(
                "/checkins", {"checkins": [{"user": f"h2c{split}", "poi": "p01", "time": START + step}]}, offer
            )
            head, body = sent.split(b"\r\n\r\n")
            for part in [head[:30], head[30:] + b"\r\n\r\n", body] if split else [sent]:
                client.sendall(part)
                running.client.get("/health")  # by which time the server has read that part
            counts = {"added": 1, "corrected": 0, "repeated": 0, "dropped": 0, "unknown_pois": []}
            assert answer(client) == (200, counts)
        client.sendall(request("/health", headers=offer))
        assert answer(client)[0] == 200
    assert "upgrade" not in running.log.read_text().lower()


def test_a_full_disk_shows_in_every_workers_health_and_in_the_log_until_it_is_mended(trained, city_file, tmp_path):
    def limit_files(size):
        for worker in psutil.Process(full.process.pid).children():
            worker.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    def get(path):
        return full.client.get(path, headers={"connection": "close"})

    many = {"checkins": [{"user": f"new{number}", "poi": "p01", "time": START} for number in range(3000)]}
    with serving(tmp_path / "log", trained / "OwnVisits-2020-all", f"--store={city_file}", "--workers=2") as full:
        limit_files(100_000)
        assert full.client.post("/checkins", json=many).status_code == 503
        assert {(each["status"], each["store"]) for each in (get("/health").json() for _ in range(20))} == {
            ("degraded", "unwritable")
        }
        assert "recbole_poi_store_up 0.0" in get("/metrics").text
        assert full.log.read_text().count("Writes fail") == 1
        limit_files(psutil.RLIM_INFINITY)
        eventually(lambda: get("/health").json()["status"] == "ok")
        assert full.client.post("/checkins", json=many).json()["added"] == 3000
