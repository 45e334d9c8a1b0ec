import datetime as dt
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from recbole_poi.errors import UserError
from recbole_poi.sources.history import read_history as read_with_zones
from recbole_poi.sources.zones import Zones
from tests.sources.samples import NOON

ZONES = {"007": ZoneInfo("America/New_York"), "NA": ZoneInfo("Asia/Tokyo")}


def read_history(history, **options):
    return read_with_zones(history, lambda ids: Zones.of([ZONES.get(poi, dt.UTC) for poi in ids]), **options)


def test_a_history_takes_its_zones_from_the_catalogue_and_comes_oldest_first(write):
    text = "User;Venue ID;Time\nu;NA;2012-04-03 23:00\nu;007;2012-04-03 08:00\nu;007;2012-04-03 11:00\n"
    assert read_history(write(text + "u;unknown;2012-04-03 13:00\n")).values.tolist() == [
        ["u", "007", NOON, -240],
        ["u", "unknown", NOON + 3600, 0],
        ["u", "NA", NOON + 7200, 540],
        ["u", "007", NOON + 10_800, -240],
    ]


@pytest.mark.parametrize("text", ["poi\nNA\n007\n", "NA\n007\n", "item_id,note\nNA,x\n007,y\n"])
def test_pois_alone_are_a_history_in_the_order_given(write, text):
    assert read_history(write(text)).to_dict("list") == {"poi": ["NA", "007"]}


def test_a_dataframe_takes_columns_like_a_file():
    history = pd.DataFrame({"where": [7], "time": [dt.datetime(2012, 4, 3, 12)]})
    assert read_history(history, columns={"poi": "where"}).values.tolist() == [["7", NOON, 0]]


def test_a_header_alone_is_an_empty_history(write):
    assert read_history(write("poi,time\n")).shape == (0, 3)


def test_a_bad_row_is_an_error_with_its_line(write):
    with pytest.raises(UserError, match="line 3: unreadable time"):
        read_history(write("poi,time\n007,2012-04-03\n007,soon\n"))
