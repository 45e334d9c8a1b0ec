"""A made-up city with every kind of place that a guide must tell apart, and a far one that a tourist comes from."""

import random

import pandas as pd

from tests.store.stores import CENTRE, START

HOUR, DAY = 3600, 86400
FAR = (41.9, 12.5)
NOW = START + 70 * DAY  # noon
LEISURE = ["Coffee Shop", "Sushi Restaurant", "Bar", "Park", "Bookstore", "Ramen /  Noodle House", "Art Museum"]
OTHERS = ["Office", "Subway", "Hotel"]
USERS = [f"u{number:02}" for number in range(40)]
N_PLACES = 400


def places():
    """On a grid of 20 by 20, 300 m apart. Every other coffee shop is a branch of one chain."""
    kinds = LEISURE + OTHERS
    rows = [
        (f"p{n:03}", CENTRE[0] + (n // 20 - 10) * 0.0027, CENTRE[1] + (n % 20 - 10) * 0.004, kinds[n * 7 % 10])
        for n in range(N_PLACES)
    ]
    rows += [(f"far{n}", FAR[0] + n * 0.001, FAR[1], kinds[n]) for n in range(10)]
    rows += [(f"home-{user}", *CENTRE, "Home (private)") for user in USERS]
    table = pd.DataFrame(rows, columns=["poi", "latitude", "longitude", "category"])
    is_branch = (table["category"] == "Coffee Shop") & (table.index % 20 == 0)
    return table.assign(name=("Place " + table["poi"]).where(~is_branch, "Bean & Co"))


def checkins():
    """Everybody has six haunts and a home, and roams besides. Bars are for the night, and all else for the day."""
    rng = random.Random(0)
    category = places().set_index("poi")["category"]
    town = [f"p{n:03}" for n in range(N_PLACES)]
    rows = []
    for user in USERS:
        haunts = [*rng.sample(town, 6), f"home-{user}"]
        for day in range(66):
            for step, poi in enumerate([rng.choice(haunts), rng.choice(town)]):
                hour = 10 if category[poi] == "Bar" else -3
                rows.append((user, poi, START + day * DAY + hour * HOUR + step * 1800))
    for user in ("roman0", "roman1", "roman2", "tourist"):
        rows += [(user, f"far{step % 10}", START + step * DAY) for step in range(50)]
    rows.append(("tourist", "p207", NOW - HOUR))  # a hotel
    return pd.DataFrame(rows, columns=["user", "poi", "time"])
