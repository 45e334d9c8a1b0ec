"""Small made-up datasets, written as plain atomic files."""

import random
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real check-ins in ../shared/data are absent")

START = 1_700_000_000
TOWNS, POIS_PER_TOWN = 4, 12


def write_dataset(data_path, name, checkins, pois=None, friends=None):
    """Check-ins are (user, POI, time[, rating]); POIs are (POI, latitude, longitude[, category])."""
    folder = Path(data_path) / name
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "inter": (["user_id:token", "item_id:token", "timestamp:float", "rating:float"], checkins),
        "item": (["item_id:token", "latitude:float", "longitude:float", "category:token"], pois),
        "net": (["source_id:token", "target_id:token"], friends),
    }
    for suffix, (header, rows) in files.items():
        if rows:
            lines = ["\t".join(map(str, row)) for row in [header[: len(rows[0])], *rows]]
            (folder / f"{name}.{suffix}").write_text("\n".join(lines) + "\n")
    return folder


def write_planted_city(data_path, name="planted", users=48):
    """Four towns 30 km apart. A user never leaves theirs, and mostly walks a round of six of its POIs.

    Ids start with the town's letter. Each town's last POI is visited only at the very end, by one user.
    """
    rng = random.Random(0)
    towns = "abcd"
    pois = [
        (
            f"{town}{spot:02}",
            48 + 0.27 * (number // 2) + rng.random() / 100,
            11 + 0.4 * (number % 2) + rng.random() / 100,
            f"kind{spot % 3}",
        )
        for number, town in enumerate(towns)
        for spot in range(POIS_PER_TOWN)
    ]
    checkins, regular = [], POIS_PER_TOWN - 1
    for user in range(users):
        town, first, time = towns[user % TOWNS], rng.randrange(regular), START + rng.randrange(86400)
        length = rng.randrange(14, 40)
        for step in range(length):
            spot = rng.randrange(regular) if rng.random() < 0.25 else (first + step % 6) % regular
            spot = regular if user < TOWNS and step >= length - 2 else spot
            time += rng.choice([1, 2, 3, 5, 30]) * 3600
            checkins.append((f"{town}{user:02}", f"{town}{spot:02}", time, 1 + spot % 5))
    friends = [
        (f"{towns[user % TOWNS]}{user:02}", f"{towns[user % TOWNS]}{user + TOWNS:02}") for user in range(users - TOWNS)
    ]
    return write_dataset(data_path, name, checkins, pois, friends)
