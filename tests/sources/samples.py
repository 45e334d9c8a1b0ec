"""Small made-up check-ins, and a reader of atomic files that shares no code with the package."""

from urllib.parse import unquote

HEADER = "user,poi,time,lat,lon\n"
NEW_YORK = "40.72,-74.0"
TOKYO = "35.68,139.69"
NOON = 1_333_454_400  # 2012-04-03 12:00 UTC


def table(*times, place=NEW_YORK):
    """One user at one POI at these times."""
    return HEADER + "".join(f'u,p,"{time}",{place}\n' for time in times)


def good_rows(count):
    return "".join(f"u{row % 3},p{row % 5},{NOON + row * 600},{NEW_YORK}\n" for row in range(count))


def rows(summary, suffix="inter"):
    """The rows of an atomic file as tuples: tokens as text, floats as numbers or None."""
    header, *lines = (summary.folder / f"{summary.name}.{suffix}").read_bytes().decode().split("\n")[:-1]
    readers = [unquote if field.endswith(":token") else _number for field in header.split("\t")]
    return [tuple(read(cell) for read, cell in zip(readers, line.split("\t"), strict=True)) for line in lines]


def times(summary):
    return [row[2:4] for row in rows(summary)]


def atomic_bytes(summary):
    return [(summary.folder / f"{summary.name}.{suffix}").read_bytes() for suffix in ("inter", "item")]


def _number(cell):
    return float(cell) if cell else None
