"""Follows deploy/Dockerfile without a container engine, and then uses the result as its container would.

Run it as root, with a PostgreSQL from .ci/postgres.sh. The image's folders lie in a temporary one. The system's own
python3 stands in for the base image, since another account must be able to read it.
"""

import json
import os
import re
import secrets
import shlex
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

PROJECT = Path(__file__).resolve().parents[1]
MOST_MB = 750
IMAGES_FOLDERS = re.compile(r"(?<![\w/])/(src|opt|data)\b")
TOKEN = secrets.token_urlsafe()
USER, PLACE, NEAR = "u00", "p04", "-1.29,36.81"  # of the simulated city in tests/format-1
COMPILED = "numba compiles"
# As sitecustomize.py, it ends any process at the moment when that would start to compile.
TRIPWIRE = f"""
import os, sys
from numba.core import event

class Tripwire(event.Listener):
    def on_start(self, started):
        print("{COMPILED}", started.data["dispatcher"], started.data["args"], file=sys.stderr, flush=True)
        os._exit(1)

    def on_end(self, ended):
        pass

event.register("numba:compile", Tripwire())
"""


class Image:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.prefix = root / "opt/recbole-poi"
        self.environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.process: dict[str, Any] = {}  # its account and folder
        self.commands: dict[str, list[str]] = {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def build(self) -> None:
        for line in (PROJECT / "deploy/Dockerfile").read_text().splitlines():
            if line and not line.startswith("#"):
                line = line.replace("0.0.0.0", "127.0.0.1").replace("8000", str(self.port))
                self._follow(*IMAGES_FOLDERS.sub(rf"{self.root}/\1", line).split(" ", 1))

    def _follow(self, instruction: str, rest: str) -> None:
        match instruction:
            case "FROM":
                version = self.run("python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')").strip()
                assert rest == f"python:{version}-slim", f"Python {version} can't stand in for {rest}"
            case "ENV":
                name, value = rest.split("=", 1)
                self.environment[name] = Template(value).substitute(self.environment)
            case "COPY":
                *sources, folder = shlex.split(rest)
                Path(folder).mkdir(parents=True, exist_ok=True)
                for source in sources:
                    _copy(source, Path(folder))
            case "RUN":  # with this machine's settings for pip, but without its code
                inherited = {name: value for name, value in os.environ.items() if not re.match("PYTHON|NUMBA", name)}
                subprocess.run(rest, shell=True, check=True, cwd=self.root, env=inherited | self.environment)
            case "USER":
                user, group = map(int, rest.split(":"))
                self.process |= {"user": user, "group": group, "extra_groups": []}
            case "WORKDIR":
                self.process["cwd"] = rest
            case "ENTRYPOINT" | "CMD" | "HEALTHCHECK":
                self.commands[instruction] = json.loads(rest[rest.index("[") :])
            case _:
                assert instruction in ("EXPOSE", "VOLUME"), f"This check doesn't know {instruction}"

    def run(self, *command: str, status: int = 0, **environment: str) -> str:
        """What it has printed."""
        output: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, env=self.environment | environment, timeout=120, **output, **self.process)
        assert done.returncode == status, f"{shlex.join(command)} ended with {done.returncode}:\n{done.stdout}"
        return done.stdout

    def command(self, line: str, status: int = 0, **environment: str) -> str:
        return self.run(*self.commands["ENTRYPOINT"], *line.split(), status=status, **environment)

    @contextmanager
    def serving(self, *more: str) -> Iterator[None]:
        """By the image's own command. Of a flag that is given twice, the later counts."""
        command = [*self.commands["ENTRYPOINT"], *self.commands["CMD"], *more]
        environment = self.environment | {"RECBOLE_POI_TOKEN": TOKEN}
        log = self.root / "log"
        with log.open("w") as stream:
            server = subprocess.Popen(command, env=environment, stdout=stream, stderr=stream, **self.process)
        try:
            deadline = time.monotonic() + 120
            while not re.search(f"Serving on|{COMPILED}", log.read_text()):
                assert server.poll() is None and time.monotonic() < deadline, "The server didn't start"
                time.sleep(0.1)
            self.run(*self.commands["HEALTHCHECK"])
            yield
            assert COMPILED not in log.read_text(), "A worker has compiled"
        except BaseException:
            print(log.read_text())
            raise
        finally:
            server.terminate()
            server.wait()

    def ask(self, path: str, body: Any = None) -> Any:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
        connection.close()
        assert response.status == 200, (path, response.status, content)
        return json.loads(content) if response.getheader("content-type") == "application/json" else content


def _copy(source: str, folder: Path) -> None:
    let_through = (PROJECT / ".dockerignore").read_text().splitlines()
    assert f"!{source}" in let_through, f".dockerignore keeps {source} from the image"
    if (PROJECT / source).is_dir():
        shutil.copytree(PROJECT / source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(PROJECT / source, folder)


def check_the_install(image: Image) -> None:
    megabytes = int(image.run("du", "--summarize", "--block-size=1MB", str(image.prefix)).split()[0])
    print(f"The light install takes {megabytes} MB.")
    assert megabytes < MOST_MB
    assert not image.run("find", str(image.prefix), "-writable")
    installed = {_pin(line) for line in image.run("pip", "--no-cache-dir", "freeze").splitlines()}
    unpinned = installed - {_pin(line) for line in (PROJECT / "constraints.txt").read_text().splitlines()}
    assert [line.split()[0] for line in unpinned] == ["recbole-poi"], f"constraints.txt lacks {unpinned}"
    for package in ("torch", "recbole"):
        assert "ModuleNotFoundError" in image.run("python", "-c", f"import {package}", status=1)
    assert "isn't installed" in image.command("run", status=2)
    image.run(*image.commands["HEALTHCHECK"], status=1)  # with no server


def _pin(line: str) -> str:
    return line.lower().replace("_", "-")


def lay_out_inputs(image: Image) -> None:
    """Check-ins, their places and a saved model, in the folder above the working one; and the tripwire."""
    for ending, name in (("inter", "checkins.csv"), ("item", "places.csv")):
        table = (PROJECT / f"tests/format-1/atomic/demo/demo.{ending}").read_text()
        (image.root / name).write_text(re.sub(":token|:float", "", table).replace("\t", ","))
    model = image.root / "HabitRank"
    model.mkdir()
    for file in (PROJECT / "tests/format-2/HabitRank").iterdir():
        shutil.copyfile(file, model / file.name)
    (image.root / "tripwire").mkdir()
    (image.root / "tripwire/sitecustomize.py").write_text(TRIPWIRE)
    image.environment["PYTHONPATH"] = str(image.root / "tripwire")


def check_lists(image: Image) -> None:
    for fields in ("task=next", "task=new", f"task=next&near={NEAR}", f"scenario=nearby&near={NEAR}", "category=Cafe"):
        listed = image.ask(f"/recommend?user={USER}&{fields}")["recommendations"]
        assert listed[0]["answered_by"].startswith("HabitRank"), fields
    for path in (f"/recommend?user={USER}&scenario=again", f"/recommend?near={NEAR}", f"/similar?poi={PLACE}"):
        assert image.ask(path)["recommendations"], path


def check_sqlite(image: Image) -> None:
    store = "--store=store.db"
    image.command(f"import ../checkins.csv --pois=../places.csv {store}")
    with image.serving():
        assert image.command("--version").split()[1] == image.ask("/health")["version"]
        for path in ("/", "/static/page.js", "/static/leaflet/leaflet.js", "/docs", "/model", "/metrics"):
            assert image.ask(path)
        check_lists(image)
        image.command(f"backup {store} --output=copy.db")
        image.command(f"feedback {store} --user={USER} --poi={PLACE} --kind=save")
        assert json.loads(image.command(f"export {store} --user={USER}"))["feedback"]
        assert json.loads(image.command(f"forget {store} --user=u01"))["forgotten"]
        assert "stay forgotten: 1" in image.command(f"restore copy.db {store}")
    assert "HabitRank" in image.command(f"recommend {store}")
    image.run("cp", "-r", "../HabitRank", "mine")
    assert json.loads(image.command("forget mine --user=u01"))["forgotten"]
    assert "HabitRank" in image.command("recommend mine")
    # The tripwire does go off, where the compiled code is for another processor.
    assert COMPILED in image.command(f"recommend {store}", status=1, NUMBA_CPU_NAME="another")


def check_postgres(image: Image) -> None:
    """As compose.yaml starts it: on an empty database, with the password apart."""
    server = urlsplit(os.environ["RECBOLE_POI_TEST_STORAGE"])
    image.environment["PGPASSWORD"] = server.password or ""
    address = f"postgresql://{server.username}@{server.hostname}:{server.port}"
    database = f"image_{secrets.token_hex(4)}"
    connection = f"psycopg.connect('{address}{server.path}', autocommit=True)"
    image.run("python", "-c", f"import psycopg; {connection}.execute('CREATE DATABASE {database}')")
    store = f"--store={address}/{database}"
    with image.serving(store, "--workers=2"):
        assert image.ask("/health")["store"] == "ok"
        assert image.ask("/recommend")["recommendations"] == []
        image.command(f"import ../checkins.csv --pois=../places.csv {store}")
        assert image.ask("/checkins", {"checkins": [{"user": USER, "poi": PLACE, "time": "2025-01-01"}]})["added"]
        assert image.ask(f"/recommend?user={USER}")["recommendations"]
    with image.serving(store, "--workers=2"):
        assert image.ask("/forget", {"user": "u01"})["forgotten"]
        check_lists(image)
    with image.serving("../HabitRank", store):
        check_lists(image)


def main() -> None:
    os.umask(0o022)
    with TemporaryDirectory(prefix="recbole-poi-image-", dir="/tmp") as root:
        Path(root).chmod(0o755)
        image = Image(Path(root))
        image.build()
        check_the_install(image)
        lay_out_inputs(image)
        check_sqlite(image)
        check_postgres(image)
    print("The Dockerfile's steps give a server that runs from read-only files, and compiles nothing.")


if __name__ == "__main__":
    main()
