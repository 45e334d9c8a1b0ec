"""How well `near` and `similar` find the places that people then went to, through the service's own Python door.

python benchmarks/near.py ATOMIC_DIR [--model=MODEL_DIR] [--skip_test]

A store is given the first 80% of the check-ins in time, and the later first visits are asked for. The shipped weights
have seen the public sets, so on those, name a saved HabitRank-Pretrained whose `pretrained_weights` haven't.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common  # noqa: F401
import numpy as np
import pandas as pd

import recbole_poi
from recbole_poi.core.times import HOUR
from recbole_poi.serving.recommender import Recommender

OUTING = 3 * HOUR
PHONE_ERROR_KM = 0.03
KM_A_DEGREE = 111.2
ASKED = {"task": "next", "new_only": True, "k": 10}

Ask = Callable[[Any], pd.DataFrame]


def read_checkins(folder: Path) -> pd.DataFrame:
    """With their places' columns, in order of time."""

    def table(suffix: str) -> pd.DataFrame:
        rows = pd.read_csv(folder / f"{folder.name}.{suffix}", sep="\t", quoting=3, dtype=str, keep_default_na=False)
        return rows.rename(columns=lambda name: name.partition(":")[0])

    rows = table("inter").merge(table("item"), on="item_id")
    rows = rows.rename(columns={"user_id": "user", "item_id": "poi", "timestamp": "time"})
    rows = rows.filter(["user", "poi", "time", "latitude", "longitude", "category", "name"])
    rows = rows.astype(dict.fromkeys(["time", "latitude", "longitude"], float))
    return rows.sort_values("time", kind="stable", ignore_index=True)


def near_rows(recommender: Recommender, checkins: pd.DataFrame, stored: int, most: int) -> None:
    """The first visits that come soon after the user's previous check-in, which is withheld."""
    by_user = checkins.groupby("user")
    before = by_user[["poi", "time", "latitude", "longitude"]].shift().add_prefix("last_")
    targets = checkins.join(before)
    soon = (targets["time"] - targets["last_time"]).between(1, OUTING)
    is_known = targets["user"].isin(checkins["user"][:stored]) & (by_user.cumcount() > 1)
    is_unseen = targets["last_time"] > checkins["time"][stored - 1]
    targets = _sample(targets[soon & is_known & is_unseen & ~checkins.duplicated(["user", "poi"])], most)
    later = dict(list(checkins[stored:].groupby("user")))
    random = np.random.default_rng(0)

    def history(target: Any, until: float) -> list[dict[str, Any]]:
        own = later[target.user]
        return own.loc[own["time"] < until, ["poi", "time"]].to_dict("records")  # type: ignore[no-any-return]

    def from_position(target: Any, user: str, error_km: float = 0) -> pd.DataFrame:
        error = random.normal(0, error_km / KM_A_DEGREE, 2) / [1, np.cos(np.radians(target.last_latitude))]
        near = error + np.array([target.last_latitude, target.last_longitude])
        sent = history(target, target.last_time) if user == target.user else []
        return recommender.recommend(user, sent or None, near=tuple(near), within_km=10, at=target.last_time, **ASKED)

    ways: dict[str, Ask] = {
        "an unknown user, with `near`": lambda target: from_position(target, "a stranger"),
        "the user, with `near`": lambda target: from_position(target, target.user),
        "the user, with `near` about 40 m off": lambda target: from_position(target, target.user, PHONE_ERROR_KM),
        "the user, with the check-in itself": lambda target: recommender.recommend(
            target.user, history(target, target.time), **ASKED
        ),
    }
    _compare("near", ways, targets)


def similar_rows(recommender: Recommender, checkins: pd.DataFrame, stored: int, most: int) -> None:
    """The first visits of people who had been to another place of that category. Its similar places are listed."""
    firsts = checkins[~checkins.duplicated(["user", "poi"]) & (checkins["category"] != "")]
    targets = firsts.assign(earlier=firsts.groupby(["user", "category"])["poi"].shift()).dropna()
    targets = _sample(targets[targets.index >= stored], most)
    listable = {poi for poi in set(targets["earlier"]) if len(recommender.similar(poi, k=1))}
    ways: dict[str, Ask] = {
        "the category's most visited": lambda target: recommender.recommend(
            "a stranger", category=[target.category], exclude=[target.earlier], k=10
        ),
        "`similar`": lambda target: recommender.similar(target.earlier, k=10),
    }
    _compare("similar", ways, targets[targets["earlier"].isin(listable)])


def _sample(targets: pd.DataFrame, most: int) -> pd.DataFrame:
    return targets.sample(min(most, len(targets)), random_state=0)


def _compare(title: str, ways: dict[str, Ask], targets: pd.DataFrame) -> None:
    print(f"\n| {title}: {len(targets):,} first visits | hit@10 | over the first row |\n|---|---|---|")
    first = None
    for label, ask in ways.items():
        hits = np.mean([target.poi in set(ask(target)["poi"]) for target in targets.itertuples()])
        first = first or hits
        print(f"| {label} | {hits:.3f} | {hits / first:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("atomic", type=Path)
    parser.add_argument("--model", type=Path, help="by default, the pretrained HabitRank")
    parser.add_argument("--queries", type=int, default=2000, help="at most, of each kind")
    parser.add_argument("--skip_test", action="store_true", help="leave the last 20%% out, while choosing settings")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    checkins = read_checkins(arguments.atomic)
    if arguments.skip_test:
        checkins = checkins[: int(0.8 * len(checkins))]
    stored = int(0.8 * len(checkins))
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "city.db")
        recbole_poi.import_checkins(checkins[:stored], store=store)
        recommender = recbole_poi.load(arguments.model, store=store)
        near_rows(recommender, checkins, stored, arguments.queries)
        if "category" in checkins:
            similar_rows(recommender, checkins, stored, arguments.queries)
        recommender.close()


if __name__ == "__main__":
    main()
