"""Which column plays which role: by the user's --columns, else by its name."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.sources.tables import HeaderScore, Row, Table

Columns = Mapping[str, str]
Names = Mapping[str, str]
"""For each role, a pattern for its usual names, once they are in lower case and without punctuation."""

_ID = "(id|idx|index|no|key)"
_PLACE = "(poi|venue|place|item|business|location|loc|spot|store|shop)"
_EVENT = "(check(ed)?in|visit(ed)?|event|created)"

POI_NAMES: Names = {
    "poi": f"(poi|venue|place|item|spot)|{_PLACE}{_ID}|gmapid",
    "latitude": f"{_PLACE}?lat(itude)?(deg|degrees)?",
    "longitude": f"{_PLACE}?(lon|lng|long|longitude)(deg|degrees)?",
    "lat_lon": "lat(itude)?(lon|lng|long|longitude)",
    "lon_lat": "(lon|lng|long|longitude)lat(itude)?|wkt",
    "category": f"{_PLACE}?(category|categories|cat)(name)?",
    "name": f"{_PLACE}?name",
    "rating": "rating|stars",
    "visibility": f"{_PLACE}?visibility",
}
CHECKIN_NAMES: Names = {
    "user": f"(user|customer|visitor|member|person){_ID}?|uid",
    **POI_NAMES,
    "time": f"(utc|local|unix|epoch|{_EVENT})?(time|timestamp|datetime|ts)(utc|local|s|ms)?|{_EVENT}at(utc)?"
    "|(unix|epoch)(s|ms|seconds)?",
    "date": f"(utc|local|{_EVENT})?date",
    "utc_offset": "(utc|tz|timezone)offset(min|minutes)?|timezone|tz",
}
# Taken only where no column has one of the usual names.
_LAST_RESORT: Names = {"user": "username", "poi": "location|business|store|shop"}

_ROLE_ALIASES = {"lat": "latitude", "lon": "longitude", "lng": "longitude", "timestamp": "time", "item": "poi"}
_CLOCK_ALONE = re.compile(r"(?i)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[+-][\d:]+)?")


def parse_columns(given: str | Mapping[str, str | int] | None, roles: Names, flag: str = "--columns") -> Columns:
    """`user:uid,poi:id`, or the same as a mapping. An empty column, as in `name:`, leaves the role unfilled."""
    if isinstance(given, str):
        # A comma starts a new entry only before `role:`, so that a column's name may hold one.
        entries = [re.split("[:=]", entry, maxsplit=1) for entry in re.split(r",(?=[^,]*[:=])", given.strip(", "))]
        if any(len(entry) != 2 for entry in entries):
            raise UserError(f"{flag}={given}: write ROLE:COLUMN pairs, such as {flag}=poi:venue,latitude:y.")
        pairs = [(role, column) for role, column in entries]
    else:
        pairs = [(role, "" if column is None else str(column)) for role, column in (given or {}).items()]
    columns: dict[str, str] = {}
    for spelt, column in pairs:
        role = _ROLE_ALIASES.get(spelt.strip().lower(), spelt.strip().lower())
        if role not in roles:
            raise UserError(
                f"{flag}: {spelt} is not a role.{did_you_mean(role, roles)} Write ROLE:COLUMN, with the roles "
                f"{', '.join(roles)}."
            )
        if role in columns:
            raise UserError(f"{flag} gives the role {role} twice.")
        columns[role] = column.strip()
    return columns


def plain_name(name: str) -> str:
    """`User ID`, `user_id:token` and `userId` are all `userid`."""
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)(_seq)?$", "", name.casefold()))


def header_score(names: Names, columns: Columns) -> HeaderScore:
    """A function that counts the cells of a row which name a column."""
    usual = re.compile("|".join([*names.values(), *_LAST_RESORT.values()]))
    chosen = {plain_name(column) for column in columns.values() if not column.isdigit()} - {""}

    def score(row: Row) -> int:
        return sum(name in chosen or bool(usual.fullmatch(name)) for name in set(map(plain_name, row)))

    return score


def find_column(table: Table, column: str) -> int | None:
    """The position of a column given by name, or by number from 1."""
    header = table.header or []
    for spell in (str, plain_name):
        found = [position for position, name in enumerate(header) if spell(name) and spell(name) == spell(column)]
        if len(found) > 1:
            raise UserError(f"{table.label} has {len(found)} columns called {column}. Give its number, from 1.")
        if found:
            return found[0]
    return int(column) - 1 if column.isdecimal() and 1 <= int(column) <= table.width else None


def assign_roles(
    table: Table, names: Names, columns: Columns, required: Collection[str], flag: str = "--columns"
) -> dict[str, int]:
    """The position of each role's column."""
    positions = {role: _chosen(table, role, column, flag) for role, column in columns.items() if column}
    for first, second in combinations(("user", "poi", "time", "latitude", "longitude"), 2):
        if first in positions and positions[first] == positions.get(second):
            raise UserError(f"{flag} gives the column {columns[first]} to both {first} and {second}.")
    free = {at: plain_name(name) for at, name in enumerate(table.header or []) if at not in positions.values()}
    candidates = {}
    for role in names:
        for pattern in (names[role], _LAST_RESORT.get(role)) if role not in columns else ():
            if found := [at for at, name in free.items() if pattern and re.fullmatch(pattern, name)]:
                candidates[role] = found
                break
    _settle_date_and_time(table, positions, candidates)
    if {"latitude", "longitude"} <= {*positions, *candidates}:
        candidates = {role: found for role, found in candidates.items() if role not in ("lat_lon", "lon_lat")}

    header = table.header or []
    if contested := {role: [header[at] for at in found] for role, found in candidates.items() if len(found) > 1}:
        listed = "; ".join(f"{role} could be {' or '.join(options)}" for role, options in contested.items())
        example = ",".join(f"{role}:{options[0]}" for role, options in contested.items())
        raise UserError(f"{table.label}: {listed}. Choose with {flag}, such as {flag}={example}.")
    positions |= {role: found[0] for role, found in candidates.items()}
    if "date" in positions and "time" not in positions:
        positions["time"] = positions.pop("date")
    require_roles(table, positions, required, flag)
    return positions


def has_coordinates(roles: Collection[str]) -> bool:
    return {"latitude", "longitude"} <= set(roles) or "lat_lon" in roles or "lon_lat" in roles


def require_roles(table: Table, found: Collection[str], required: Collection[str], flag: str, hint: str = "") -> None:
    present = {*found, *(("latitude", "longitude") if has_coordinates(found) else ())}
    if missing := [role for role in required if role not in present]:
        example = ",".join(f"{role}:COLUMN" for role in missing)
        raise UserError(
            f"{table.label}: found no column for {', '.join(missing)}. {_describe(table)} "
            f"Say which is which with {flag}={example}{hint}."
        )


def _chosen(table: Table, role: str, column: str, flag: str) -> int:
    position = find_column(table, column)
    if position is None:
        nearest = did_you_mean(column, table.header or (table.sample[0] if table.sample else []))
        raise UserError(f"{flag}={role}:{column}: {table.label} has no such column.{nearest} {_describe(table)}")
    return position


def _describe(table: Table) -> str:
    if table.header:
        return f"Its columns are: {_shortened(table.header)}."
    return f"Its first row is: {_shortened(table.sample[0])}. A column goes by its name, or its number from 1."


def _shortened(cells: Sequence[str]) -> str:
    return ", ".join(cell[:40] for cell in cells[:40] if cell)


def _settle_date_and_time(table: Table, positions: Mapping[str, int], candidates: dict[str, list[int]]) -> None:
    """A date column completes a column of clock times; beside full times it is a rival only if it has hours too."""
    times = [positions["time"]] if "time" in positions else candidates.get("time", [])
    if not times or "date" not in candidates:
        return
    cells = [row[times[0]] for row in table.sample if row[times[0]]]
    if len(times) == 1 and sum(bool(_CLOCK_ALONE.fullmatch(cell)) for cell in cells) > len(cells) / 2:
        return
    with_hours = [
        at for at in candidates.pop("date") if any(re.search(r":(?!00)\d\d", row[at]) for row in table.sample)
    ]
    if "time" in candidates:
        candidates["time"] += with_hours
