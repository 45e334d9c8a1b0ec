"""Catalogues that spread a place's description over columns of their own: OpenStreetMap's tags and Google's types."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd

from recbole_poi.sources.cells import TEXT, as_truth, is_missing
from recbole_poi.sources.literals import unpack_lists
from recbole_poi.sources.roles import PLACE, tag_name
from recbole_poi.sources.suggestions import mostly
from recbole_poi.sources.tables import InputTable

Tags = Mapping[str, pd.Series]
"""Columns by their `tag_name`, and the ids as `poi`."""


@dataclass(frozen=True)
class Catalogue:
    signature: str
    """A pattern for a column's name, as written, that marks it."""
    columns: Mapping[str, tuple[str, ...]]
    """For each role, patterns for `tag_name`. A later column fills the gaps of those before it."""
    tags: str = ""
    """A pattern for the `tag_name` of the columns that `describe` reads."""
    describe: Callable[[Tags], dict[str, pd.Series]] = lambda tags: {}
    """Gives any of `poi`, `category` and `closed`."""
    free_form: bool = False
    """Anybody may add a key, so one that looks like an app's flag may mean something else."""

    def positions(self, table: InputTable) -> dict[str, list[int]]:
        names = list(map(tag_name, table.header or []))
        return {
            role: [at for pattern in patterns for at, name in enumerate(names) if re.fullmatch(pattern, name)]
            for role, patterns in self.columns.items()
        }


# OpenStreetMap's keys for what a place is. Those of the second line count only where none of the first is given.
_KINDS = ("amenity", "shop", "tourism", "leisure", "craft", "office", "healthcare", "historic", "club")
_LAST_RESORTS = ("aeroway", "railway", "publictransport", "natural", "manmade", "building", "landuse")
# Its lifecycle: `disused:amenity=pub`, or `disused=yes`.
_STAGES = ("disused", "abandoned", "was", "closed", "demolished", "razed", "removed", "destroyed", "proposed")
_STAGES_ALONE = ("disused", "abandoned", "demolished", "razed", "vacant")
_FORMER = tuple(stage + key for stage in (*_STAGES, "construction") for key in (*_KINDS, "building"))
_ELEMENT_TYPES = ("type", "osmtype", "element", "elementtype")


def _describe_osm(tags: Tags) -> dict[str, pd.Series]:
    nothing = pd.Series("", tags["poi"].index, TEXT)

    def values(key: str) -> pd.Series:
        """`shop=yes` says that it is a shop."""
        cells = tags.get(key, nothing)
        return cells.mask(is_missing(cells) | (cells == "no"), "").replace("yes", re.sub("|".join(_STAGES), "", key))

    present = _joined([values(key) for key in _KINDS if key in tags], nothing)
    former = _joined([values(key) for key in _FORMER if key in tags], nothing)
    category = present.mask(present == "", former)
    for key in _LAST_RESORTS:
        category = category.mask(category == "", values(key))
    # A café in a former pub is open.
    closed = (former != "") & ((present == "") | (present == former))
    closed |= values("shop").isin(["vacant", "disused"]) | values("openinghours").isin(["closed", "off"])
    for stage in _STAGES_ALONE:
        closed |= as_truth(tags.get(stage, nothing)).isin(["true"])
    return {"poi": _distinct_ids(tags), "category": category, "closed": nothing.mask(closed, "true")}


def _distinct_ids(tags: Tags) -> pd.Series:
    """A node and a way may have one number. Those that do become `node/7` and `way/7`."""
    ids = tags["poi"]
    for kinds in (tags[key] for key in _ELEMENT_TYPES if key in tags):
        if kinds.isin(["node", "way", "relation"]).all():
            return ids.mask((kinds.groupby(ids).transform("nunique") > 1) & (ids != ""), kinds + "/" + ids)
    return ids


def _describe_google(tags: Tags) -> dict[str, pd.Series]:
    types = _joined([unpack_lists(tags[key]) for key in ("primarytype", "types") if key in tags], tags["poi"].str[:0])

    def telling(cell: str) -> str:
        names = dict.fromkeys(re.split(r" *[,;|] *", cell))
        return ", ".join(name for name in names if name not in ("", "point_of_interest", "establishment"))

    return {"category": types.map({cell: telling(cell) for cell in types.unique()}).astype(TEXT)}


def _joined(columns: list[pd.Series], text: pd.Series) -> pd.Series:
    for cells in columns:
        text = (text + ", " + cells).where((text != "") & (cells != ""), text + cells)
    return text


_TAG = r"((\w+\.)?(other_|all_)?tags\.)"
CATALOGUES = (
    # Nominatim's `category` is only the tag's key.
    Catalogue(signature="place_rank|addresstype", columns={"category": ("type",)}),
    Catalogue(
        signature=rf"(@|::)lat|osm_?(way_)?id|{_TAG}?(amenity|tourism|leisure)|{_TAG}(shop|name|building)",
        columns={
            "poi": (f"poi|{PLACE}id", "id", "osmid", "osmwayid"),
            "latitude": ("lat(itude)?", "centerlat", "y"),
            "longitude": ("lon|lng|longitude", "centerlon", "x"),
            "name": ("name", "nameen", "brand", "(disused|was|old)name"),
            "opening_hours": ("openinghours",),
            "rating": ("rating",),  # its `stars` are a hotel's
        },
        tags="|".join((*_KINDS, *_LAST_RESORTS, *_FORMER, *_STAGES_ALONE, *_ELEMENT_TYPES, "openinghours")),
        describe=_describe_osm,
        free_form=True,
    ),
    Catalogue(
        signature=r"displayName\.text|display_name\.text|primaryType|primary_type",
        # In the new API, `name` is `places/ID`.
        columns={"name": ("displayname(text)?",)},
        tags="primarytype|types",
        describe=_describe_google,
    ),
    Catalogue(signature="types", columns={}, tags="types", describe=_describe_google),
)


def catalogue_of(table: InputTable) -> Catalogue | None:
    names = list(table.header or [])

    def holds(name: str, pattern: str) -> bool:
        return name in names and mostly(table.column(names.index(name)), pattern)

    # Two common names, which mark a catalogue only by their values.
    if holds("shop", "[a-z_;]+") and "id" in map(tag_name, names):
        names.append("amenity")
    if holds("name", "places/.+"):
        names.append("primaryType")
    return next((each for each in CATALOGUES if any(re.fullmatch(each.signature, name) for name in names)), None)
