"""What each write costs in stores of different sizes: `python benchmarks/store.py SMALL.db LARGE.db`.

It times copies of SQLite files, in CPU milliseconds: the write, and a server's reading of it into its mirror.
"""

import argparse
import random
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from recbole_poi.store.backups import backup
from recbole_poi.store.database import Database
from recbole_poi.store.feedback import MOST_SEEN
from recbole_poi.store.mirror import Mirror
from recbole_poi.store.operations import Operations

TURNS = 50


def write_times(database: Database) -> dict[str, float]:
    """It needs 300 users and 2,000 places."""
    store, mirror = Operations(database), Mirror().follow(database)
    users = random.Random(0).sample(mirror.users, 6 * TURNS)
    pois = random.Random(0).sample([poi for poi in mirror.places.ids.ids if poi], 2 * MOST_SEEN)
    start = time.time() - TURNS

    def visit(turn: int) -> dict[str, object]:
        return {"user": users[turn], "poi": pois[turn], "time": start + turn}

    def say(kind: str, user: str, some: list[str]) -> None:
        store.add_feedback([{"user": user, "poi": poi, "kind": kind} for poi in some])

    say("seen", users[-1], pois[MOST_SEEN:])
    writes: dict[str, Callable[[int], object]] = {
        "one check-in": lambda turn: store.add_checkins(visit(turn)),
        "correcting its rating": lambda turn: store.add_checkins(visit(turn) | {"rating": 1}),
        "deleting it": lambda turn: store.delete_checkins(visit(turn)),
        "a dislike": lambda turn: say("dislike", users[turn], [pois[turn]]),
        "ten `seen`": lambda turn: say("seen", users[turn], pois[:10]),
        "ten `seen`, of a user who has 1,000": lambda turn: say("seen", users[-1], pois[10 * turn :][:10]),
        "ten friends": lambda turn: store.set_friends(users[turn], users[TURNS + turn :][:10]),
        "an export": lambda turn: store.export(users[turn]),
        "merging two users": lambda turn: store.merge(users[turn], None, users[3 * TURNS + turn]),
        "merging two places": lambda turn: store.merge(None, pois[turn], pois[TURNS + turn]),
    }

    def timed(write: Callable[[int], object], turn: int) -> float:
        started = time.process_time()
        write(turn)
        mirror.follow(database)
        return 1000 * (time.process_time() - started)

    times = {name: median(timed(write, turn) for turn in range(TURNS)) for name, write in writes.items()}
    return {"check-ins in the store": len(mirror.checkins(mirror.users))} | times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs="+", metavar="STORE")
    columns = []
    for store in parser.parse_args().stores:
        with TemporaryDirectory() as folder, closing(Database(backup(store, Path(folder) / "copy.db"))) as database:
            columns.append(write_times(database))
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:,.1f}' for column in columns)} |")


if __name__ == "__main__":
    main()
