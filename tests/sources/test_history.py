import datetime as dt

import pandas as pd
import pytest

from recbole_poi.errors import UserError
from recbole_poi.sources.history import parse_time, read_history
from tests.sources.samples import NOON

POIS = pd.DataFrame({"poi": ["007", "NA"], "latitude": [40.72, 35.68], "longitude": [-74.0, 139.69]})


def test_a_history_takes_its_zones_from_the_catalogue_and_comes_oldest_first(write):
    text = "User;Venue ID;Time\nu;NA;2012-04-03 23:00\nu;007;2012-04-03 08:00\nu;007;2012-04-03 11:00\n"
    assert read_history(write(text + "u;unknown;2012-04-03 09:00\n"), POIS).values.tolist() == [
        ["u", "007", NOON, -240],
        ["u", "unknown", NOON + 3600, -240],
        ["u", "NA", NOON + 7200, 540],
        ["u", "007", NOON + 10_800, -240],
    ]


@pytest.mark.parametrize("text", ["poi\nNA\n007\n", "NA\n007\n", "item_id,note\nNA,x\n007,y\n"])
def test_pois_alone_are_a_history_in_the_order_given(write, text):
    assert read_history(write(text), POIS).to_dict("list") == {"poi": ["NA", "007"]}


def test_a_dataframe_works_without_coordinates_in_the_catalogue():
    history = pd.DataFrame({"where": [7], "time": [dt.datetime(2012, 4, 3, 12)]})
    assert read_history(history, POIS[["poi"]], columns={"poi": "where"}).values.tolist() == [["7", NOON, 0]]


def test_a_header_alone_is_an_empty_history(write):
    assert read_history(write("poi,time\n"), POIS).shape == (0, 3)


def test_a_bad_row_is_an_error_with_its_line(write):
    with pytest.raises(UserError, match="line 3: unreadable time"):
        read_history(write("poi,time\n007,2012-04-03\n007,soon\n"), POIS)


@pytest.mark.parametrize(
    ("time", "place", "offset"),
    [
        ("2012-04-03 08:00", (40.72, -74.0), -240),
        (NOON, (35.68, 139.69), 540),
        (dt.datetime(2012, 4, 3, 12), (), 0),
        ("2012-04-03T14:00+02:00", (), 120),
    ],
)
def test_a_single_time_is_read_like_a_column(time, place, offset):
    assert parse_time(time, *place) == (NOON, offset)


@pytest.mark.parametrize("time", ["soon", "03/04/2012", "18:00", ""])
def test_an_unclear_single_time_names_its_flag(time):
    with pytest.raises(UserError, match="--at="):
        parse_time(time)
