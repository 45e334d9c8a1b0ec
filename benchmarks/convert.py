"""Time and peak memory of `recbole-poi convert` on a simulated file of the size and layout of SNAP's Gowalla.

python benchmarks/convert.py [--users=107000] [--keep=DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path


def write_snap_file(path: Path, users: int) -> None:
    """Gzipped, grouped by user and newest first, with the neighbourhoods scattered over the world's time zones."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    from recbole_poi.sources.public.demo import simulate_city

    started = time.perf_counter()
    city = simulate_city(users, pois=users * 12)
    seconds = time.perf_counter() - started
    print(f"simulated {len(city.checkins):,} check-ins at {len(city.pois):,} POIs in {seconds:.1f} s")
    rows = city.checkins[::-1]
    poi = rows["poi"].cat.codes.to_numpy()
    rng = np.random.default_rng(0)
    latitude, longitude = (rng.uniform(*span, len(city.pois)).round(10) for span in ((-40, 60), (-125, 150)))
    moments = pa.array(rows["timestamp"].to_numpy(np.int64), pa.timestamp("s"))
    iso = pc.binary_join_element_wise(pc.replace_substring(moments.cast(pa.string()), " ", "T"), "Z", "")
    table = pa.table([rows["user"].cat.codes.to_numpy(), iso, latitude[poi], longitude[poi], poi], names=list("utyxp"))
    with pa.CompressedOutputStream(str(path), "gzip") as stream:
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        pyarrow.csv.write_csv(table, stream, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=107_000, help="each has about 60 check-ins")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the file, and to find it next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = (arguments.keep or Path(scratch)) / f"simulated-snap-{arguments.users}.txt.gz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # In a process of its own, because a child inherits its parent's peak memory.
            with get_context("spawn").Pool(1) as pool:
                pool.apply(write_snap_file, (path, arguments.users))
        command = [sys.executable, "-m", "recbole_poi", "convert", str(path), "--name=big", f"--data_path={scratch}"]
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit("The conversion failed.")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"convert: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, peak memory {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
