"""The public sets that HabitRank is pretrained and measured on. docs/pretrained.md says where to get them."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from scipy import sparse

import recbole_poi

_TEN_CORE = {"min_poi_users": 10, "min_user_checkins": 10}


@dataclass(frozen=True)
class PublicSet:
    source: str  # sets of one source may share check-ins, so they are left out together
    files: dict[str, str | list[str]]  # by argument of `convert`; under the folder of raw files
    columns: str | None = None
    properties: dict[str, Any] = field(default_factory=dict)  # under which it is measured
    overlaps: tuple[str, ...] = ()  # named datasets

    @property
    def timed(self) -> bool:
        return "train" not in self.files

    @property
    def split(self) -> str:
        return "user" if self.timed else "given"


def _pairs(folder: str) -> dict[str, str | list[str]]:
    return {"train": f"{folder}/train.txt.gz", "valid": f"{folder}/tune.txt.gz", "test": f"{folder}/test.txt.gz"}


def _with_places(folder: str) -> dict[str, str | list[str]]:
    return {"files": f"{folder}/checkins.txt.gz", "pois": f"{folder}/poiCoos.txt"}


_NEW_YORK = ("foursquare-nyc", "getnext-nyc")
_PLACE = "latitude:Latitude,longitude:Longitude,category:Category"
_UNNAMED = "user:1,poi:2,time:3"
SETS = {
    "foursquare_nyc_10core": PublicSet(
        "foursquare-2012",
        {"files": "foursquare_nyc_10core/checkins.csv.gz"},
        "user:user_idx,poi:poi_idx,time:unix_s,latitude:lat,longitude:lon,category:cat",
        {"min_user_checkins": 10},
        _NEW_YORK,
    ),
    "foursquare_nyc_friends": PublicSet(
        "foursquare-2012",
        {
            "files": [f"foursquare_nyc_friends/{part}_LBSN_NYC.csv.gz" for part in ("val", "test")],
            "friends": "foursquare_nyc_friends/friendship_old_LBSN_NYC.csv",
        },
        "poi:venue_id,category:venue_category_name",
        overlaps=_NEW_YORK,
    ),
    "vldb17_foursquare": PublicSet("foursquare-2012", {"files": "vldb17_foursquare_subset"}, overlaps=_NEW_YORK),
    "calgary": PublicSet(
        "foursquare-2012",
        {"files": "foursquare_yelp_stars/check-ins_CAL.csv.gz"},
        f"user:User_id,poi:Org_id,time:TimeStamp,{_PLACE}",
    ),
    "foursquare_7642": PublicSet("foursquare-2012", _pairs("foursquare_7642"), overlaps=_NEW_YORK),
    "snap_gowalla_nyc": PublicSet(
        "gowalla",
        {"files": "snap_gowalla_nyc/gowalla_events.csv.gz"},
        properties=_TEN_CORE,
        overlaps=("gowalla-snap",),
    ),
    "gowalla_ca": PublicSet(
        "gowalla",
        {"files": ["getnext_partial/Gowalla-CA_val.csv.gz", "getnext_partial/Gowalla-CA_test.csv.gz"]},
        overlaps=("gowalla-snap", "gowalla"),
    ),
    "lightgcn_gowalla": PublicSet(
        "gowalla",
        {"train": "lightgcn_gowalla/gowalla_train.npz", "test": "lightgcn_gowalla/gowalla_test.npz"},
        overlaps=("gowalla-snap", "gowalla"),
    ),
    "foursquare": PublicSet("singapore", {"files": "ntu_foursquare_sg/Foursquare/train.txt.gz"}),
    "yelp": PublicSet("yelp", {"files": "vldb17_yelp_subset"}),
    "capri_yelp": PublicSet("yelp", _pairs("capri_yelp")),
    "yelp_2018": PublicSet("yelp", _with_places("yelp_2018"), _UNNAMED),
    "brightkite_popular": PublicSet(
        "brightkite", _with_places("brightkite_popular"), _UNNAMED, overlaps=("brightkite",)
    ),
}
SOURCES = tuple(dict.fromkeys(each.source for each in SETS.values()))


def convert_all(raw: Path, data_path: Path) -> None:
    for name, each in SETS.items():
        if (data_path / name).exists():
            continue
        with TemporaryDirectory() as scratch:
            files: dict[str, Any] = {role: _readable(raw, given, Path(scratch)) for role, given in each.files.items()}
            recbole_poi.convert(name=name, data_path=data_path, columns=each.columns, **files)


def _readable(raw: Path, given: str | list[str], scratch: Path) -> Path | list[Path]:
    """A SciPy matrix of users by POIs is written out as pairs."""
    if isinstance(given, list):
        return [raw / file for file in given]
    if not given.endswith(".npz"):
        return raw / given
    users, pois = sparse.load_npz(raw / given).nonzero()
    pairs = scratch / f"{Path(given).stem}.csv"
    pd.DataFrame({"user": users, "poi": pois}).to_csv(pairs, index=False)
    return pairs
