"""Small made-up datasets, written as plain atomic files."""

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real check-ins in ../shared/data are absent")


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
