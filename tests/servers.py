"""A real `recbole-poi serve` on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2

LOG_LINE = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z (INFO|WARNING|ERROR) \[\d+\] "


@contextmanager
def serving(log, *arguments, token=None):
    command = [sys.executable, "-m", "recbole_poi", "serve", *map(str, arguments), "--port=0"]
    with log.open("w") as stream:
        process = subprocess.Popen(
            command, stdout=stream, stderr=stream, env=os.environ | {"RECBOLE_POI_TOKEN": token or ""}
        )
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:(\d+)/", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.1)
        headers = {"authorization": f"Bearer {token}"} if token else {}
        with httpx2.Client(base_url=address[0], headers=headers, timeout=60, trust_env=False) as client:
            yield SimpleNamespace(url=address[0], port=int(address[1]), log=log, client=client, process=process)
    finally:
        process.terminate()
        process.wait()


def eventually(condition, seconds=60):
    """The limit is only there to end a test that fails."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
