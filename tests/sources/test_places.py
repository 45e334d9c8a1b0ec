"""What is said of a POI, and what must not be."""

import json
import struct

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import shapely

from recbole_poi.core.errors import UserError
from tests.sources.samples import NEW_YORK, NOON, rows

VISITS = f"user,poi,time\nu,a,{NOON}\n"
WKB = struct.pack("<BIdd", 1, 1, 9.18, 45.46)


def named(visits):
    return "user,poi,time,lat,lon,name\n" + "".join(f"{u},{p},{NOON},{NEW_YORK},{name}\n" for u, p, name in visits)


@pytest.mark.parametrize("columns", [None, "name:name"])
@pytest.mark.parametrize("visits", ["ua ub va vb wa", "ua va wa", "ua ub vc vd", "ua ub"])
def test_a_name_that_follows_the_user_never_names_a_poi(converted, visits, columns):
    summary = converted(named((user, poi, f"Person {user}") for user, poi in visits.split()), columns=columns)
    assert {len(row) for row in rows(summary, "item")} == {3}
    assert "name" not in summary.columns and any("follows the user" in note for note in summary.notes)


def test_reviewers_names_do_not_fill_the_gaps_of_a_poi_table(converted):
    pois = pd.DataFrame({"poi": ["a", "b"], "name": ["Bar", None]})
    summary = converted(named([("u", "a", "Ursula"), ("v", "b", "Victor")]), pois=pois)
    assert [row[3] for row in rows(summary, "item")] == ["Bar", ""]


@pytest.mark.parametrize(
    ("visits", "names"),
    [
        ([("u", "a", "Bar"), ("u", "b", "Pub"), ("v", "a", "Bar")], ["Bar", "Pub"]),
        ([("u", "a", "Bar"), ("v", "b", "Pub")], ["Bar", "Pub"]),
        ([("u", "a", "Chain"), ("u", "b", "Chain"), ("v", "a", "Chain")], ["Chain", "Chain"]),
        ([("u", "a", "Bar"), ("v", "a", "The Bar"), ("w", "a", "Bar")], ["Bar"]),
    ],
)
def test_a_places_own_name_stays(converted, visits, names):
    assert [row[3] for row in rows(converted(named(visits)), "item")] == names


@pytest.mark.parametrize("column", ["lat_lng", "lonlat", "geom", "spot on the map"])
@pytest.mark.parametrize(
    "cell",
    [
        "POINT (9.18 45.46)",
        "SRID=4326;point(9.18 45.46)",
        "POINT Z (9.18 45.46 120)",
        WKB.hex(),
        struct.pack(">BIIdd", 0, 0x2000_0001, 4326, 9.18, 45.46).hex().upper(),
    ],
)
def test_a_point_has_its_own_order_whatever_its_column_is_called(converted, column, cell):
    assert rows(converted(f"user,poi,time,{column}\nu,a,{NOON},{cell}\n"), "item") == [("a", 45.46, 9.18)]


def test_an_id_that_each_user_has_elsewhere_is_not_one_place(converted):
    lines = (f"u{user},{poi},{NOON},{40 + user / 10},{poi / 100 - 74}\n" for user in range(4) for poi in (1, 2, 3))
    text = "user,poi,time,lat,lon\n" + "".join(lines)
    with pytest.raises(UserError, match=r"line 5: the POI id 1 lies kilometres apart.*--columns=poi:.*--pois"):
        converted(text)
    assert converted(text, pois=pd.DataFrame({"poi": [1, 2, 3], "lat": 40.0, "lon": -74.0})).pois == 3


def test_stray_positions_among_many_do_not_stop_a_conversion(converted):
    lines = (f"u{user},a,{NOON},{40 + (user % 4 == 3) * user / 10},-74\n" for user in range(40))
    assert rows(converted("user,poi,time,lat,lon\n" + "".join(lines)), "item") == [("a", 40, -74)]


def test_checkins_at_a_poi_without_coordinates_are_kept(converted):
    summary = converted(f"user,poi,time,lat,lon\nu,a,{NOON},,\nu,a,{NOON},{NEW_YORK}\nu,b,{NOON},null,\n")
    assert (summary.rows_kept, rows(summary, "item")) == (3, [("a", 40.72, -74), ("b", None, None)])
    listed = converted(VISITS + f"u,b,{NOON}\n", pois=pd.DataFrame({"poi": ["a", "b"], "lat": [1, None], "lon": 2}))
    assert (listed.rows_kept, rows(listed, "item")) == (2, [("a", 1, 2), ("b", None, None)])


def test_columns_of_coordinates_that_are_all_empty_are_refused(converted):
    with pytest.raises(UserError, match=r"coordinates missing.*--pois"):
        converted(f"user,poi,time,lat,lon\nu,a,{NOON},,\n")


def test_unvisited_pois_are_kept_unless_they_are_cut_or_faulty(converted):
    pois = pd.DataFrame({"poi": ["a", "near", "far", "faulty"], "lat": [1, 1.5, 50, 100], "lon": 2})
    assert [row[0] for row in rows(converted(VISITS, pois=pois), "item")] == ["a", "far", "near"]
    assert [row[0] for row in rows(converted(VISITS, pois=pois, bbox="0,0,5,5"), "item")] == ["a", "near"]


@pytest.mark.parametrize(
    ("cell", "category"),
    [
        ("""[{'url': '/categories/1', 'name': "Children's Store"}]""", "Children's Store"),
        ("[{'url': '/c/1'; 'name': 'Bar'}; {'url': '/c/2'; 'name': 'Pub'}]", "Bar, Pub"),
        ("['Bar', 'Pub']", "Bar, Pub"),
        ('[{"name": "Caf\\u00e9", "primary": true}]', "Café"),
        (["Bar", "Pub"], "Bar, Pub"),
        ({"primary": "bar", "alternate": ["pub"]}, "bar"),
        ("[closed] Bar [1]", "[closed] Bar [1]"),
        ("(Old) Bar (Irish)", "(Old) Bar (Irish)"),
        ("{Home}", "Home"),
        (
            '{Bar,"Live Music",NULL,"5\\" Vinyl",Children\'s,"Tea, Coffee"}',
            "Bar, Live Music, 5\" Vinyl, Children's, Tea, Coffee",
        ),
        ('{"Live Music","Wine Bar"}', "Live Music, Wine Bar"),
        ("['Bar' 'Pub'\n \"Children's\"]", "Bar, Pub, Children's"),
        ("array(['Bar', 'Pub'], dtype=object)", "Bar, Pub"),
        ("('Bar',)", "Bar"),
        ("{'Bar', 'Pub'}", "Bar, Pub"),
        ("[u'Caf\\xe9', None]", "Café"),
        ('c("Bar", "Home (private)")', "Bar, Home (private)"),
        ("[Food > Bar, Home (private)]", "Food > Bar, Home (private)"),
        ("WrappedArray(Bar, Pub)", "Bar, Pub"),
        ("[{'alias': 'bars', 'title': 'Bars'}]", "Bars"),
        ("{'primary': bar, 'alternate': [pub, cafe]}", "bar"),
        ("{'primary': 'bar', 'alternate': array(['pub'], dtype=object)}", "bar"),
    ],
)
def test_a_list_of_categories_gives_their_names(converted, cell, category):
    pois = pd.DataFrame([{"id": "a", "lat": 1, "lon": 2, "categories": cell}])
    assert rows(converted(VISITS, pois=pois), "item") == [("a", 1, 2, category)]


FEATURE = {
    "type": "Feature",
    "id": "a",
    "geometry": {"type": "Point", "coordinates": [9.18, 45.46, 120]},
    "properties": {"name": "Duomo", "category": "Church"},
}
RENUMBERED = FEATURE | {"id": 0, "properties": {"id": "a", **FEATURE["properties"]}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"type": "FeatureCollection", "features": [FEATURE]}),
        json.dumps({"type": "FeatureCollection", "features": [RENUMBERED]}, indent=1),
        json.dumps(FEATURE) + "\n",
    ],
)
def test_geojson_points_are_a_poi_table(converted, write, text):
    assert rows(converted(VISITS, pois=write(text, "places.geojson")), "item") == [
        ("a", 45.46, 9.18, "Church", "Duomo")
    ]


# A house round a yard that is open to the north. Its centroid lies in the yard.
HORSESHOE = shapely.box(9, 45, 9.003, 45.003) - shapely.box(9.001, 45.001, 9.002, 45.003)
WRITTEN = {
    "WKT": lambda shape: shape.wkt,
    "EWKT": lambda shape: f"SRID=4326;{shape.wkt}",
    "WKB": lambda shape: shape.wkb,
    "PostGIS": lambda shape: shapely.to_wkb(shapely.set_srid(shape, 4326), hex=True, include_srid=True),
    "bytea": lambda shape: "\\x" + shape.wkb_hex,
    "GeoJSON": shapely.to_geojson,
    "a dict": shapely.geometry.mapping,
    "a printed dict": lambda shape: str(shapely.geometry.mapping(shape)),
    "shapely's own": lambda shape: shape,
}


@pytest.mark.parametrize("form", WRITTEN)
def test_an_outline_gives_a_point_inside_it(converted, form):
    two_houses = shapely.MultiPolygon([HORSESHOE, shapely.box(9.1, 45, 9.101, 45.001)])
    path = shapely.LineString([(9, 45), (9.1, 45.1), (9.2, 45)])
    shapes = [HORSESHOE, two_houses, path, shapely.Point(9, 45), shapely.GeometryCollection([HORSESHOE])]
    pois = pd.DataFrame({"id": list("abcde"), "footprint": list(map(WRITTEN[form], shapes))})
    for (_, latitude, longitude), shape in zip(rows(converted(VISITS, pois=pois), "item"), shapes, strict=True):
        assert shape.intersects(shapely.Point(longitude, latitude))


def test_a_geojson_outline_gives_a_point_inside_it(converted, write):
    house = FEATURE | {"geometry": shapely.geometry.mapping(HORSESHOE)}
    [(_, latitude, longitude, *_)] = rows(converted(VISITS, pois=write(json.dumps(house), "a.geojson")), "item")
    assert HORSESHOE.contains(shapely.Point(longitude, latitude))


def test_a_faulty_shape_is_named(converted, write):
    line = FEATURE | {"geometry": {"type": "LineString", "coordinates": [[9], [10, 46]]}}
    with pytest.raises(UserError, match="coordinates unreadable"):
        converted(VISITS, pois=write(json.dumps(line), "places.geojson"))


@pytest.mark.parametrize("geometry", [WKB, {"x": 9.18, "y": 45.46}])
def test_geoparquet_points_are_a_poi_table(converted, tmp_path, geometry):
    place = {"id": "a", "geometry": geometry, "names": {"primary": "Duomo"}}
    place["categories"] = {"primary": "church", "alternate": ["landmark"]}
    pyarrow.parquet.write_table(pa.Table.from_pylist([place]), tmp_path / "places.parquet")
    assert rows(converted(VISITS, pois=tmp_path / "places.parquet"), "item") == [("a", 45.46, 9.18, "church", "Duomo")]
