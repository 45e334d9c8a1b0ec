"""Places as catalogues and apps describe them. The values are made up."""

import datetime as dt
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import shapely

from recbole_poi.core.errors import UserError
from recbole_poi.core.text import category_pattern
from tests.sources.samples import NOON, rows

SPOT = {"lat": 45.75, "lon": 4.83}


@pytest.fixture
def described(converted, write):
    """Each place of a POI table as its name, category and `closed` or `private`."""

    def described(pois, visited="1", **options):
        pois = write(pois, "places") if isinstance(pois, str | bytes) else pois
        summary = converted(f"user,poi,time\nu,{visited},{NOON}\n", pois=pois, **options)
        header = (summary.folder / "mine.item").read_text().partition("\n")[0]
        names = [field.partition(":")[0] for field in header.split("\t")]
        places = [dict(zip(names, row, strict=True)) for row in rows(summary, "item")]
        assert all(abs(place["latitude"] - 45.75) + abs(place["longitude"] - 4.83) < 0.01 for place in places)
        return {place["item_id"]: words(place) for place in places}

    return described


def words(place):
    said = [place.get("name"), place.get("category"), place.get("closed") == "true" and "closed"]
    return "/".join(filter(None, [*said, place.get("visibility")]))


@pytest.mark.parametrize(
    ("column", "fine", "marked", "verdict"),
    [
        ("date_closed", "", "2023-02-01", "closed"),
        ("closed_at", "2999-01-01", "03/02/2023 10:00", "closed"),
        ("date_closed", "NaT", "2023/02/21", "closed"),
        ("closed", "False", "44978", "closed"),
        ("is_open", "1", "0", "closed"),
        ("out_of_business", "0", "1", "closed"),
        ("deleted_at", "[NULL]", "2024-01-05", "closed"),
        ("isActive", "t", "f", "closed"),
        ("active", "Y", "N", "closed"),
        ("deleted_at", "\\N", "2024-01-05 10:00:00+00", "closed"),
        ("deleted_at", "0000-00-00 00:00:00", "1715595546", "closed"),
        ("is_deleted", "0.0", "1.0", "closed"),
        ("business_status", "OPERATIONAL", "CLOSED_TEMPORARILY", "closed"),
        ("operating_status", "open", "permanently_closed", "closed"),
        ("closed_bucket", "Unsure", "VeryLikelyClosed", "closed"),
        ("status", "active", "archived", "closed"),
        ("state", "Open ⋅ Closes 5PM", "Permanently closed", "closed"),
        ("unresolved_flags", "[]", "['duplicate', 'doesnt_exist']", "closed"),
        ("unresolved_flags", "[duplicate]", "[privatevenue]", "private"),
        ("venue_closed", "no", "yes", "closed"),
        ("lifecycle_state", "pending", "DELETED", "closed"),
        ("place_visibility", "", "private", "private"),
        ("is_private", "f", "t", "private"),
        ("private", "NULL", "TRUE", "private"),
        ("is_public", "true", "false", "private"),
        ("hidden", "0", "-1", "private"),
        ("privacy", "public", "Friends only", "private"),
        ("visibility", "NULL", "unlisted", "private"),
        ("access", "customers", "no", "private"),
        ("status", "published", "private", "private"),
    ],
)
def test_a_place_is_closed_or_private_in_its_tables_own_words(described, column, fine, marked, verdict):
    table = pd.DataFrame({"id": [1, 2], **SPOT, column: [fine, marked]})
    assert described(table.to_csv(index=False)) == {"1": "", "2": verdict}


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("state", ["OK", "NY"]),
        ("open", ["09:00", "10:00"]),
        ("open", ["9", "0"]),
        ("closed_on", ["Monday", "Sun"]),
        ("status", ["x", "x"]),
    ],
)
def test_a_column_that_only_has_such_a_name_marks_nothing(described, column, cells):
    assert described(pd.DataFrame({"id": [1, 2], **SPOT, column: cells})) == {"1": "", "2": ""}


def test_a_flag_that_is_off_does_not_publish_a_home(described):
    table = pd.DataFrame({"id": [1, 2], **SPOT, "category": ["Bar", "{Home}"], "is_private": False, "is_public": True})
    assert described(table, visibility="public") == {"1": "Bar/public", "2": "Home"}


def test_of_several_marks_the_one_that_hides_wins(described):
    marks = {"is_open": [1, 0], "deleted": [1, 0], "visibility": "public", "hidden": [0, 1]}
    assert described(pd.DataFrame({"id": [1, 2], **SPOT, **marks})) == {"1": "closed/public", "2": "closed/private"}


@pytest.mark.parametrize(
    ("choice", "first", "second"),
    [
        ("open:offen", "", "closed"),
        ("closed:offen", "closed", ""),
        ("public:offen", "", "private"),
        ("private:offen", "private", ""),
        ("status:offen=0", "closed", ""),
    ],
)
def test_a_flag_of_another_name_is_chosen_by_its_role(described, choice, first, second):
    table = pd.DataFrame({"id": [1, 2], **SPOT, "offen": [1, 0]})
    assert described(table, poi_columns=choice) == {"1": first, "2": second}


def test_a_chosen_flag_of_a_usual_name_keeps_its_sense_and_can_be_ignored(described):
    table = pd.DataFrame({"id": [1, 2], **SPOT, "is_open": [1, 0]})
    assert described(table, poi_columns="closed:is_open") == {"1": "", "2": "closed"}
    assert described(table, poi_columns="open:") == {"1": "", "2": ""}


@pytest.mark.parametrize(("column", "role"), [("is_private", "private"), ("status", "status")])
def test_unknown_words_stop_the_conversion_with_the_flag_to_write(described, column, role):
    with pytest.raises(UserError, match=f"line 1: {column} 'ja'.*ja, nein.*--poi_columns={role}:{column}=VALUE"):
        described(pd.DataFrame({"id": [1, 2], **SPOT, column: ["ja", "nein"]}))


def in_every_form(records, wrapper):
    """As the API sends them, and as pandas saves them, flattened or not."""
    plain, flat = pd.DataFrame(records), pd.json_normalize(records)
    return [json.dumps({wrapper: records}), plain, plain.to_csv(), flat.to_csv(), plain.to_parquet()]


AT = {"latitude": 45.75, "longitude": 4.83}
GOOGLE_OLD = {"geometry": {"location": {"lat": 45.75, "lng": 4.83}, "viewport": {"northeast": {"lat": 50, "lng": 5}}}}
APIS = {
    "Google": in_every_form(
        [
            {"place_id": "1", "name": "A", "types": ["cafe", "point_of_interest", "establishment"], **GOOGLE_OLD}
            | {"opening_hours": {"open_now": False}, "business_status": "OPERATIONAL"},
            {"place_id": "2", "name": "B", "types": ["bar", "establishment"], "permanently_closed": True, **GOOGLE_OLD},
        ],
        "results",
    ),
    "Google's new": in_every_form(
        [
            {"name": "places/1", "id": "1", "displayName": {"text": "A", "languageCode": "en"}, "location": AT}
            | {"primaryType": "cafe", "types": ["cafe", "establishment"]},
            {"name": "places/2", "id": "2", "displayName": {"text": "B", "languageCode": "en"}, "location": AT}
            | {"types": ["bar"], "businessStatus": "CLOSED_PERMANENTLY"},
        ],
        "places",
    ),
    "Yelp": in_every_form(
        [
            {"id": id, "name": name, "is_closed": id == "2", "categories": [{"alias": "x", "title": title}]}
            | {"coordinates": AT, "location": {"city": "Lyon", "state": "69"}}
            for id, name, title in [("1", "A", "cafe"), ("2", "B", "bar")]
        ],
        "businesses",
    ),
    "Foursquare": in_every_form(
        [
            {"fsq_id": id, "name": name, "categories": [{"id": 1, "name": title}], "closed_bucket": bucket}
            | {"geocodes": {"main": AT, "roof": AT}}
            for id, name, title, bucket in [("1", "A", "cafe", "LikelyOpen"), ("2", "B", "bar", "VeryLikelyClosed")]
        ],
        "results",
    ),
    "Overture": in_every_form(
        [
            {"id": id, "names": {"primary": name, "common": None}, "geometry": "POINT (4.83 45.75)"}
            | {"taxonomy": {"primary": title, "hierarchy": ["food_and_drink", title]}, "basic_category": "eatery"}
            | {"brand": {"names": {"primary": "Chain"}}, "operating_status": status}
            for id, name, title, status in [("1", "A", "cafe", "open"), ("2", "B", "bar", "permanently_closed")]
        ],
        "data",
    ),
}


@pytest.mark.parametrize("form", range(5))
@pytest.mark.parametrize("api", APIS)
def test_an_apis_places_keep_their_names_kinds_and_closures(described, api, form):
    assert described(APIS[api][form]) == {"1": "A/cafe", "2": "B/bar/closed"}


def test_a_bare_address_of_googles_is_private(described):
    table = pd.DataFrame({"place_id": [1, 2], **SPOT, "types": [["premise", "establishment"], ["street_address"]]})
    assert described(table, visibility="public") == {"1": "premise/public", "2": "street_address/private"}


def test_a_place_without_the_object_does_not_hide_the_others(described):
    places = [{"id": 1, **SPOT, "categories": {"primary": "bar"}}, {"id": 2, **SPOT, "categories": None}]
    assert described(json.dumps(places)) == {"1": "bar", "2": ""}


@pytest.mark.parametrize(
    ("columns", "right"),
    [
        ({"type": "home"}, "home"),
        ({"type": "Point"}, ""),
        ({"type": "cafe", "category": "amenity", "place_rank": 30, "osm_id": 7}, "cafe"),
        ({"shop": "bakery"}, "bakery"),
        ({"shop": "Corner Loaf"}, ""),
        ({"name": "places/1", "displayName": "A"}, "A"),
        ({"name": "A", "displayName": "A (Lyon)"}, "A"),
    ],
)
def test_a_common_name_is_judged_by_its_values(described, columns, right):
    assert described(pd.DataFrame([{"id": 1, **SPOT, **columns}])) == {"1": right}


@pytest.mark.parametrize("path", ["Food > Bar", "Food/Bar/Irish", "Food › Bar", "food.bar", "Food::Bar", "amenity=bar"])
def test_a_category_is_found_on_a_path_however_its_steps_are_parted(path):
    assert category_pattern(["Bar"]).search(path.casefold())
    assert not category_pattern(["Ba", "Food Bar"]).search(path.casefold())


def test_foursquares_open_places(described):
    labels = [["Dining and Drinking > Bar"], ["Retail > Bookstore", "Dining and Drinking > Café"]]
    table = pd.DataFrame({"fsq_place_id": ["1", "2"], **AT, "date_closed": [None, dt.date(2023, 2, 1)]})
    table = table.assign(fsq_category_ids=[["a"], ["b", "c"]], fsq_category_labels=labels)
    right = {"1": labels[0][0], "2": f"{', '.join(labels[1])}/closed"}
    assert described(table.to_parquet()) == described(table.to_csv()) == right


TAGS = {
    "A/cafe": {"name": "A", "amenity": "cafe", "building": "house", "was:amenity": "pub", "stars": "3S"},
    "B/bakery": {"name": "B", "shop": "bakery", "place": "square", "visibility": "street"},
    "pub/closed": {"disused:amenity": "pub", "building": "yes"},
    "D/bar/closed": {"name": "D", "amenity": "bar", "disused": "yes"},
    "vacant/closed": {"shop": "vacant"},
    "swimming_pool/private": {"leisure": "swimming_pool", "access": "private"},
    "garden/private": {"leisure": "garden", "garden:type": "residential"},
    "apartments": {"building": "apartments"},
    'The "H"/cafe, books': {"name": 'The "H"', "amenity": "cafe", "shop": "books"},
}
NUMBERED = list(enumerate(TAGS.values(), 1))
BUILDING = shapely.box(4.829, 45.749, 4.831, 45.751)
CORNERS = [{"lon": x, "lat": y} for x, y in BUILDING.exterior.coords]


def overpass(**located):
    ways = [{"type": "way", "id": id, "tags": tags, **located} for id, tags in NUMBERED]
    corners = [{"type": "node", "id": at, **corner} for at, corner in enumerate(CORNERS[:4])]
    return json.dumps({"version": 0.6, "osm3s": {"copyright": "ODbL"}, "elements": ways + corners}, indent=1)


def features(properties):
    geometry = shapely.geometry.mapping(BUILDING)
    return [{"type": "Feature", "geometry": geometry, "properties": properties(id, tags)} for id, tags in NUMBERED]


def hstore(tags):
    return ",".join(f'"{key}"=>{json.dumps(value)}' for key, value in tags.items() if key not in ("name", "place"))


def with_a_map():
    tags = pa.array([list(tags.items()) for _, tags in NUMBERED], pa.map_(pa.string(), pa.string()))
    table = pa.table({"id": [id for id, _ in NUMBERED], "tags": tags, "geometry": [BUILDING.wkb] * len(tags)})
    pyarrow.parquet.write_table(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


OGR = [
    {"WKT": BUILDING.wkt, "osm_id": (id % 2 and id) or "", "osm_way_id": "" if id % 2 else id}
    | {"name": tags.get("name"), "place": tags.get("place"), "other_tags": hstore(tags)}
    for id, tags in NUMBERED
]
OPENSTREETMAP = {
    "Overpass, with centres": overpass(center=SPOT),
    "Overpass, with geometry": overpass(geometry=CORNERS),
    "Overpass, with nodes": overpass(nodes=[0, 1, 2, 3, 0]),
    "Overpass, with bounds": overpass(bounds={"minlon": 4.829, "minlat": 45.749, "maxlon": 4.831, "maxlat": 45.751}),
    "Overpass, as a table": pd.DataFrame(
        {"@id": id, "@lat": 45.75, "@lon": 4.83, **tags} for id, tags in NUMBERED
    ).to_csv(sep="\t", index=False),
    "Overpass, through pandas": pd.json_normalize(
        [{"type": "node", "id": id, "tags": tags} | (SPOT if id % 2 else {"center": SPOT}) for id, tags in NUMBERED]
    ).to_csv(),
    "Overpass Turbo": json.dumps(
        {"type": "FeatureCollection", "features": features(lambda id, tags: {"@id": id, **tags})}
    ),
    "osmium": "".join(f"\x1e{json.dumps(each)}\n" for each in features(lambda id, tags: {"@id": id, **tags})),
    "ogr2ogr": pd.DataFrame(OGR).to_csv(index=False),
    "tags as JSON": pd.DataFrame({"osm_id": id, **SPOT, "tags": json.dumps(tags)} for id, tags in NUMBERED).to_csv(),
    "tags as Parquet's map": with_a_map(),
}


@pytest.mark.parametrize("form", OPENSTREETMAP)
def test_openstreetmaps_tags_say_what_a_place_is(described, form):
    assert described(OPENSTREETMAP[form]) == {str(id): right for id, right in enumerate(TAGS, 1)}


def test_a_node_and_a_way_of_one_number_stay_two_places(described):
    text = "@type,@id,@lat,@lon,amenity\nnode,1,45.75,4.83,pub\nnode,2,45.75,4.83,bar\nway,2,45.75,4.83,cafe\n"
    assert described(text) == {"1": "pub", "node/2": "bar", "way/2": "cafe"}


def test_an_outline_stands_in_where_the_point_is_empty(described):
    table = pd.DataFrame({"id": [1, 2], "lat": [45.75, None], "lon": [4.83, None], "geom": [None, BUILDING.wkt]})
    assert described(table) == {"1": "", "2": ""}


def test_a_faulty_place_is_listed_with_the_rejected_rows(converted, write):
    pois = write("id,name,lat,lon\n1,A,45,4\n2,B,145,4\n3,C,north,4\n4,D,0,0\n,E,45,4\n5,F,,\n", "places.csv")
    summary = converted(f"user,poi,time\nu,1,{NOON}\n", pois=pois)
    listed = pd.read_csv(summary.rejected_file).sort_values("line")
    assert (listed["name"].tolist(), listed["line"].tolist()) == (list("BCDE"), [3, 4, 5, 6])
    assert set(listed["file"]) == {str(pois)} and "POI rows  6 read, 4 rejected" in str(summary)


def test_the_summary_shows_every_tables_used_and_unused_columns(converted, write):
    pois = write("id,title,lat,lon,state,is_open\n1,A,45,4,OK,1\n", "places.csv")
    summary = converted(f"user,poi,time,note\nu,1,{NOON},\nv,1,{NOON},\n", pois=pois, friends=write("u v 3\n", "f.txt"))
    assert str(summary).splitlines()[1:7] == [
        "  columns   user:user,poi:poi,time:time of checkins.csv",
        "  unused    note",
        "  columns   poi:id,latitude:lat,longitude:lon,name:title,open:is_open of places.csv",
        "  unused    state",
        "  columns   source:1,target:2 of f.txt",
        "  unused    column 3",
    ]
