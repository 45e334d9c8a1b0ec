"""The simulated city as the two tables that an app would export, for trying `import` and `convert`."""

from pathlib import Path

import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import whole_file
from recbole_poi.sources.public.demo import simulate_city


def write_sample_files(folder: Path, users: int) -> dict[Path, int]:
    """Returns each file's number of rows."""
    checkins_path, places_path = folder / "checkins.csv", folder / "places.csv"
    for path in (checkins_path, places_path):
        if path.exists():
            raise UserError(f"{path} is there already, and may hold real data. Move it, or give another --output.")

    city = simulate_city(users)
    local_time = pd.to_datetime(city.checkins["timestamp"] + 60 * city.checkins["utc_offset"], unit="s")
    checkins = city.checkins[["user", "poi"]].assign(time=local_time, simulated="true")
    tables = {checkins_path: checkins, places_path: city.pois}
    for path, table in tables.items():
        with whole_file(path) as draft:
            table.to_csv(draft, index=False, date_format="%Y-%m-%dT%H:%M:%S")
    return {path: len(table) for path, table in tables.items()}
