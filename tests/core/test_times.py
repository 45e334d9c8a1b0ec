import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recbole_poi.core.errors import UserError
from recbole_poi.core.times import parse_time
from recbole_poi.sources.time_columns import parse_times

EVENING = dt.datetime(2025, 6, 21, 18, tzinfo=dt.UTC).timestamp()
PATTERNS = [
    *("%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M+05:30", "%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%d", "%Y%m%dT%H%M%S-0400", "%s"),
    *("%s000", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%a %b %d %H:%M:%S +0000 %Y", "%d %B %Y", "%H:%M", "%Y"),
]


@pytest.mark.parametrize(
    "text", ["202506211800", "20250621180000", "20250621T1800", "2025-06-21T18", "21 June 2025 6:00 pm"]
)
def test_short_spellings_are_times_and_not_counts(text):
    assert parse_time(text)[0] == EVENING


@pytest.mark.parametrize(
    "text", ["", "soon", "18:00", "03/04/2012", "2025062118", "1.75E+09", "42", "nan", "2025-02-30"]
)
def test_a_time_without_exactly_one_reading_has_none(text):
    assert np.isnan(parse_time(text)[0])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@example("2012-04-03 24:00")
@example("1750528800")
@example("1750528800.25")
@example("1750528800250")
@given(
    st.builds(
        dt.datetime.strftime, st.datetimes(dt.datetime(1975, 1, 1), dt.datetime(2060, 1, 1)), st.sampled_from(PATTERNS)
    )
    | st.text("0123456789-:TZ+./ ", max_size=22).map(str.strip)
)
def test_one_time_is_read_as_a_column_of_it_is(text):
    try:
        column = parse_times(pa.array([text]), None, str)
        expected = column.clock[0] - np.nan_to_num(column.offset[0]) * 60
    except UserError:
        expected = np.nan
    clock, offset = parse_time(text)
    np.testing.assert_allclose(clock - np.nan_to_num(offset) * 60, expected, rtol=0, atol=1e-6)
