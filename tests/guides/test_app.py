import json
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.guides.harness import reading

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["curl", "jq", "openssl"])), reason="curl, jq or openssl isn't installed"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_the_guide_leads_from_a_file_to_a_restored_store(tmp_path):
    with reading("app.md", tmp_path, {"8000": str(free_port())}, {"no_proxy": "127.0.0.1"}) as reader:
        reader.follow(until='"closed": true')
        assert "p326" in reader.printed_by('"scenario": "nearby"')
        asked_again = reader.run(next(step.code for step in reader.done if '"scenario": "nearby"' in step.code))
        assert "p276" in asked_again and "p326" not in asked_again
        assert "recommendations" not in json.loads(reader.run("RECBOLE_POI_TOKEN=wrong get /recommend"))
        reader.follow()

    def holds_ann(name):
        with closing(sqlite3.connect(reader.folder / name)) as database:
            return any("'ann'" in line for line in database.iterdump())

    assert holds_ann("backup.db") and not holds_ann("city.db")
