"""Which column plays which role: by the user's --columns, else by its name, else by its values."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.sources.suggestions import columns_that_fit, holds_shapes, mostly
from recbole_poi.sources.tables import HeaderScore, InputTable

Columns = Mapping[str, str]
Names = Mapping[str, tuple[str, ...]]
"""For each role, patterns for its names in lower case and without punctuation. A later one is a last resort."""

_ID = "(id|idx|index|no|key)"
PLACE = "(poi|venue|place|item|business|location|loc|spot|store|shop)"
_EVENT = "(check(ed)?in|visit(ed)?|event|created)"
_LONGITUDE = "(lon|lng|long|longitude)"
_OF_PLACE = f"{PLACE}?(location)?"
_POINT = f"{PLACE}?(coordinates|coords|geometrylocation|geocodesmain|center|geo|position)"

POI_NAMES: Names = {
    "poi": (f"(poi|venue|place|item|spot)|{PLACE}{_ID}|gmapid", "location|business|store|shop"),
    "latitude": (f"{_OF_PLACE}lat(itude)?(deg|degrees)?", f"geometryy|{_POINT}lat(itude)?"),
    "longitude": (f"{_OF_PLACE}{_LONGITUDE}(deg|degrees)?", f"geometryx|{_POINT}{_LONGITUDE}"),
    "lat_lon": (f"lat(itude)?{_LONGITUDE}",),
    "lon_lat": (f"{_LONGITUDE}lat(itude)?|wkt", "geometry|(the)?geom|(geometry|location)coordinates"),
    "category": (f"{PLACE}?(category|categories|cat)(name)?", "categoriesprimary|fsqcategorylabels"),
    "name": (f"{PLACE}?name", "namesprimary"),
    "rating": ("rating|stars",),
    "opening_hours": (f"{PLACE}?openinghours",),
    # marks.py knows the many names of these.
    **dict.fromkeys(("visibility", "private", "public", "closed", "open", "status", "deleted"), ()),
}
LISTING_NAMES: Names = {
    **POI_NAMES,
    # Beside a check-in, these names would be the user's or the visit's.
    "category": (
        *POI_NAMES["category"],
        "taxonomyprimary",
        "primarycategory",
        "maincategory",
        "basiccategory",
        "categorylabels|fclass|(place|venue|business)types?",
    ),
    "name": (*POI_NAMES["name"], "displayname(text)?", "title"),
}
"""Of a POI table."""
CHECKIN_NAMES: Names = {
    "user": (f"(user|customer|visitor|member|person){_ID}?|uid", "username"),
    **POI_NAMES,
    "category": (*POI_NAMES["category"], "amenity|primarytype"),  # of a catalogue that was joined on
    "time": (
        f"(utc|local|unix|epoch|{_EVENT})?(time|timestamp|datetime|ts)(utc|local|s|ms)?|{_EVENT}at(utc)?"
        "|(unix|epoch)(s|ms|seconds)?",
        "utctimeoffset",  # STHGCN's name for the local time
    ),
    "date": (f"(utc|local|{_EVENT})?date",),
    "utc_offset": ("(utc|tz|timezone)offset(in)?(min|minutes)?|timezone|tz",),
    "session": ("pseudosessiontrajectoryid", "(trajectory|traj|trail)id", "session(id)?"),
    "simulated": ("simulated",),
}
PAIR_NAMES: Names = {
    "user": CHECKIN_NAMES["user"],
    **POI_NAMES,
    "count": ("(visit|checkin)?(counts?|cnt|freq|frequency)|(n|num)?(visits|checkins)|clicktimes|numrepeat",),
}
_USER = "(user|account|profile|member|person)"
_ONE_END = "source|src|from|origin|requester|requestor|follower|sender|inviter|initiator"
_OTHER_END = "friends?|target|dst|to|destination|addressee|requestee|followee|followed|following|receiver|recipient"
FRIEND_NAMES: Names = {
    "source": (f"(user|uid|{_ONE_END}){_USER}?(id)?(1|a|one)?(id)?|u1",),
    "target": (f"({_OTHER_END}|invitee|other){_USER}?(ids?)?|(user|uid)(id)?(2|b|two)(id)?|u2",),
    "status": (),
    "deleted": (),
}
COORDINATES = ("latitude", "longitude")
OF_THE_ROW = ("status", "deleted")  # roles that speak of the check-in in one table, and of the place in another

_ROLE_ALIASES = {"lat": "latitude", "lon": "longitude", "lng": "longitude", "timestamp": "time", "item": "poi"}
_KEY_OF_AN_OBJECT = re.compile(r"""["']:$""")  # of one that is printed in a cell, and cut at its spaces
_CLOCK_ALONE = r"(?i)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[+-][\d:]+)?"


def parse_columns(given: str | Mapping[str, str | int] | None, roles: Names, flag: str = "--columns") -> Columns:
    """`user:uid,poi:id`, or the same as a mapping. An empty column, as in `name:`, leaves the role unfilled."""
    if isinstance(given, str):
        # A comma starts a new entry only before `role:`, so that a column's name may hold one.
        entries = [re.split("[:=]", entry, maxsplit=1) for entry in re.split(r",(?=[^,]*[:=])", given.strip(", "))]
        if any(len(entry) != 2 for entry in entries):
            raise UserError(f"{flag}={given}: write ROLE:COLUMN pairs, such as {flag}=poi:venue,latitude:y.")
    else:
        entries = [[role, "" if column is None else str(column)] for role, column in (given or {}).items()]
    columns: dict[str, str] = {}
    for spelt, column in entries:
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


def tag_name(name: str) -> str:
    """As `plain_name`, and without the object that holds a map's tags: `tags.opening_hours` is `openinghours`."""
    return plain_name(tag_key(name))


def tag_key(name: str) -> str:
    """`tags.diet:vegan` is `diet:vegan`."""
    return re.sub(r"^(?:properties\.)?(?:(?:other_|all_)?tags\.)?", "", name)


def header_score(names: Names, others: Collection[str] = (), enough: int = 2) -> HeaderScore:
    """Counts the cells of a row that are a role's usual name or one of the `others`, so that `enough` score 1."""
    usual = re.compile("|".join(pattern for patterns in names.values() for pattern in patterns))
    known = {plain_name(name) for name in others if not name.isdigit()} - {""}

    def score(row: Sequence[str]) -> float:
        names = {plain_name(cell) for cell in row if not _KEY_OF_AN_OBJECT.search(cell)}
        return len({name for name in names if name in known or usual.fullmatch(name)}) / enough

    return score


def named_like(header: Sequence[str], patterns: Sequence[str], taken: Collection[int] = ()) -> list[int]:
    """The free columns that match the first pattern which any of them matches."""
    free = {at: plain_name(name) for at, name in enumerate(header) if at not in taken}
    found = ([at for at, name in free.items() if re.fullmatch(pattern, name)] for pattern in patterns)
    return next(filter(None, found), [])


def find_column(table: InputTable, column: str) -> int | None:
    """The position of a column given by name, or by number from 1."""
    for spell in (str, plain_name, tag_name):
        found = [at for at, name in enumerate(table.header or []) if spell(name) and spell(name) == spell(column)]
        if len(found) > 1:
            raise UserError(f"{table.label} has {len(found)} columns called {column}. Give its number, from 1.")
        if found:
            return found[0]
    return int(column) - 1 if column.isdecimal() and 1 <= int(column) <= table.width else None


def assign_roles(
    table: InputTable, names: Names, columns: Columns, required: Collection[str], flag: str = "--columns"
) -> dict[str, int]:
    """The position of each role's column."""
    header = table.header or []
    positions = {role: chosen_column(table, role, column, flag) for role, column in columns.items() if column}
    for first, second in combinations(("user", "poi", "time", *COORDINATES), 2):
        if first in positions and positions[first] == positions.get(second):
            raise UserError(f"{flag} gives the column {columns[first]} to both {first} and {second}.")
    taken = {*positions.values(), *_absent_objects(table)}
    named = {role: named_like(header, names[role], taken) for role in names if role not in columns}
    candidates = {role: found for role, found in named.items() if found}
    _settle_date_and_time(table, positions, candidates)
    if set(COORDINATES) <= {*positions, *candidates} or has_coordinates(positions):
        candidates = {role: found for role, found in candidates.items() if role not in ("lat_lon", "lon_lat")}
    elif "lon_lat" in named and not has_coordinates(candidates) and (points := holds_shapes(table)):
        candidates["lon_lat"] = points

    labels = header or [str(at + 1) for at in range(table.width)]
    if contested := {role: [labels[at] for at in found] for role, found in candidates.items() if len(found) > 1}:
        listed = "; ".join(f"{role} could be {' or '.join(options)}" for role, options in contested.items())
        example = ",".join(f"{role}:{options[0]}" for role, options in contested.items())
        raise UserError(f"{table.label}: {listed}. Choose with {flag}, such as {flag}={example}.")
    positions |= {role: found[0] for role, found in candidates.items()}
    if "date" in positions and "time" not in positions:
        positions["time"] = positions.pop("date")
    present = {*positions, *(COORDINATES if has_coordinates(positions) else ())}
    if missing := [role for role in required if role not in present]:
        raise UserError(_missing(table, positions, missing, flag))
    return positions


def _absent_objects(table: InputTable) -> list[int]:
    """JSON's `"user": null` gives an empty column `user`, beside the `user.id` of the other rows."""
    header = table.header or []
    objects = {name.rpartition(".")[0] for name in header} - {""}
    return [at for at, name in enumerate(header) if name in objects and not any(table.column(at))]


def has_coordinates(roles: Collection[str]) -> bool:
    return set(COORDINATES) <= set(roles) or "lat_lon" in roles or "lon_lat" in roles


def _missing(table: InputTable, found: Mapping[str, int], missing: Sequence[str], flag: str) -> str:
    fitting = columns_that_fit(table, found, missing)
    names = {role: (table.header and table.header[at]) or at + 1 for role, at in fitting.items()}
    guessed = {*fitting, *(COORDINATES if has_coordinates(fitting) else ())}
    unknown = [role for role in missing if role not in guessed]
    example = ",".join(f"{role}:{name}" for role, name in (names | dict.fromkeys(unknown, "COLUMN")).items())
    if not re.fullmatch(r"[\w:,.-]*", example):
        example = f'"{example}"'
    advice = f"{'By their values, try' if fitting else 'Say which is which with'} {flag}={example}"
    if flag == "--columns" and "latitude" in unknown:
        advice += " (coordinates can also come from a table of POIs, with --pois)"
    if "time" in unknown:
        advice += ". A split without times takes --train and --test, with --format=pairs or --format=lightgcn"
    return f"{table.label}: found no column for {', '.join(missing)}. {_describe(table)} {advice}"


def chosen_column(table: InputTable, role: str, column: str, flag: str) -> int:
    position = find_column(table, column)
    if position is None:
        nearest = did_you_mean(column, table.header or table.sample[0])
        raise UserError(f"{flag}={role}:{column}: {table.label} has no such column.{nearest} {_describe(table)}")
    return position


def _describe(table: InputTable) -> str:
    cells = ", ".join(cell[:40] for cell in (table.header or table.sample[0])[:40] if cell)
    return f"Its columns are: {cells}." if table.header else f"Its first row is: {cells}. Columns count from 1."


def _settle_date_and_time(table: InputTable, positions: Mapping[str, int], candidates: dict[str, list[int]]) -> None:
    """A date column completes a column of clock times; beside full times it is a rival only if it has hours too."""
    times = [positions["time"]] if "time" in positions else candidates.get("time", [])
    if not times or "date" not in candidates or (len(times) == 1 and mostly(table.column(times[0]), _CLOCK_ALONE)):
        return
    with_hours = [at for at in candidates.pop("date") if re.search(r":(?!00)\d\d", " ".join(table.column(at)))]
    if "time" in candidates:
        candidates["time"] += with_hours
