"""The public sets that HabitRank is pretrained and measured on. docs/pretrained.md says where to get them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import recbole_poi

_TEN_CORE = {"min_poi_users": 10, "min_user_checkins": 10}


@dataclass(frozen=True)
class PublicSet:
    source: str  # sets of one source may share check-ins, so they are left out together
    files: tuple[str, ...]  # under the folder of raw files
    columns: str | None = None
    properties: dict[str, Any] = field(default_factory=dict)  # under which it is measured
    overlaps: tuple[str, ...] = ()  # named datasets


_NEW_YORK = ("foursquare-nyc", "getnext-nyc")
_PLACE = "latitude:Latitude,longitude:Longitude,category:Category"
SETS = {
    "foursquare_nyc_10core": PublicSet(
        "foursquare-2012",
        ("foursquare_nyc_10core/checkins.csv.gz",),
        "user:user_idx,poi:poi_idx,time:unix_s,latitude:lat,longitude:lon,category:cat",
        {"min_user_checkins": 10},
        _NEW_YORK,
    ),
    "vldb17_foursquare": PublicSet("foursquare-2012", ("vldb17_foursquare_subset",), overlaps=_NEW_YORK),
    "calgary": PublicSet(
        "foursquare-2012",
        ("foursquare_yelp_stars/check-ins_CAL.csv.gz",),
        f"user:User_id,poi:Org_id,time:TimeStamp,{_PLACE}",
    ),
    "snap_gowalla_nyc": PublicSet(
        "gowalla", ("snap_gowalla_nyc/gowalla_events.csv.gz",), properties=_TEN_CORE, overlaps=("gowalla-snap",)
    ),
    "gowalla_ca": PublicSet(
        "gowalla",
        ("getnext_partial/Gowalla-CA_val.csv.gz", "getnext_partial/Gowalla-CA_test.csv.gz"),
        overlaps=("gowalla-snap", "gowalla"),
    ),
    "foursquare": PublicSet("singapore", ("ntu_foursquare_sg/Foursquare/train.txt.gz",)),
    "yelp": PublicSet("yelp", ("vldb17_yelp_subset",)),
}
SOURCES = tuple(dict.fromkeys(each.source for each in SETS.values()))


def convert_all(raw: Path, data_path: Path) -> None:
    for name, each in SETS.items():
        if not (data_path / name).exists():
            recbole_poi.convert([raw / file for file in each.files], name, data_path=data_path, columns=each.columns)
