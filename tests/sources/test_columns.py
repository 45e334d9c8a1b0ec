import pandas as pd
import pytest

from recbole_poi.errors import UserError
from tests.sources.samples import NEW_YORK, NOON, rows

ODD = f"who,where,when,y,x\nu,p,{NOON},{NEW_YORK}\n"
CHECKINS = f"user,poi,time\nu,a,{NOON}\nv,b,{NOON}\nw,a,{NOON}\n"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (ODD, "user:who,poi:where,time:when,latitude:y,longitude:x"),
        (ODD, {"user": "WHO", "poi": "where", "time": 3, "lat": "y", "lng": "x"}),
        (ODD, "user:1,poi:2,time:3,latitude:4,longitude:5"),
        (ODD.split("\n", 1)[1], "user:1,poi:2,time:3,latitude:4,longitude:5"),
        (f'user,poi,time,"y, x"\nu,p,{NOON},"{NEW_YORK}"\n', "lat_lon:y, x"),
        (f"user,poi,time,wkt\nu,p,{NOON},POINT (-74.0 40.72)\n", None),
        (f"user,poi,date,time,lat,lon\nu,p,2012-04-03,08:00,{NEW_YORK}\n", None),
        (f"user,poi,date,timestamp,lat,lon\nu,p,2012-04-03,{NOON},{NEW_YORK}\n", None),
        (f"user,poi,time,lat,lon,name\nu,p,{NOON},{NEW_YORK},Ursula\n", "name:"),
    ],
)
def test_columns_are_found_by_flag_or_by_name(converted, text, columns):
    summary = converted(text, columns=columns)
    assert (rows(summary), rows(summary, "item")) == ([("u", "p", NOON, -240)], [("p", 40.72, -74.0)])
    assert summary.rows_read == 1


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("user,venue_id,place_id,time,lat,lon\n", None, "poi could be venue_id or place_id"),
        ("user,poi,time,lat,lat,lon\n", None, "latitude could be lat or lat"),
        (ODD, None, "no column for user, poi, time.*who, where, when"),
        (CHECKINS, None, "no column for latitude, longitude.*--pois"),
        (ODD, "user:who,poi:wehre,time:when", "Did you mean where"),
        (ODD, "usr:who", "Did you mean user"),
        (ODD, "who", "ROLE:COLUMN"),
        (ODD, "user:who,poi:who,time:when,lat:y,lon:x", "both user and poi"),
    ],
)
def test_unclear_columns_are_an_error_that_lists_the_options(converted, text, columns, message):
    with pytest.raises(UserError, match=message):
        converted(text, columns=columns)


def test_a_poi_table_gives_coordinates_names_and_stars(converted, write):
    pois = write("id;y;x;Name;stars\na;1,5;2,5;Café;4,5\nb;3;4;;\nunvisited;5;6;Bar;1\n".encode("cp1252"), "pois.csv")
    summary = converted(CHECKINS, pois=pois, columns="latitude:y,longitude:x", poi_encoding="cp1252")
    assert rows(summary, "item") == [("a", 1.5, 2.5, "Café"), ("b", 3, 4, ""), ("unvisited", 5, 6, "Bar")]
    assert (summary.pois, summary.unvisited_pois) == (2, 1)
    assert [row[-1] for row in rows(summary)] == [4.5, None, 4.5]


def test_a_poi_table_with_other_ids_names_that_cause(converted):
    with pytest.raises(UserError, match="POI not in the POI table"):
        converted(CHECKINS, pois=pd.DataFrame({"poi": ["A"], "lat": [1], "lon": [2]}))


def test_own_coordinates_fill_the_gaps_of_a_poi_table(converted):
    text = f"user,poi,time,lat,lon\nu,a,{NOON},,\nu,b,{NOON},3,4\n"
    summary = converted(text, pois=pd.DataFrame({"poi": ["a"], "lat": [1], "lon": [2]}))
    assert rows(summary, "item") == [("a", 1, 2), ("b", 3, 4)]


@pytest.mark.parametrize("header", ["", "user_id,friend_id\n", "left,right\n"])
def test_friendships_between_known_users_are_kept_and_the_rest_counted(converted, write, header):
    pois = pd.DataFrame({"poi": ["a", "b"], "lat": [1, 1], "lon": [2, 2]})
    summary = converted(CHECKINS, pois=pois, friends=write(header + "u,v\nw,u\nu,v\nu,stranger\n", "friends.csv"))
    assert rows(summary, "net") == [("u", "v"), ("w", "u")]
    assert any(note.startswith("Friendships left out") and note.endswith(": 2.") for note in summary.notes)
