import stat

import pandas as pd
import pytest

from recbole_poi.core.errors import UserError
from tests.sources.samples import HEADER, NEW_YORK, NOON, good_rows, rows

VISITS = "user,poi,time\n" + "".join(f"u,{poi},{NOON}\n" for poi in "abcd")


def places(**columns):
    return pd.DataFrame({"poi": list("abcd"), "lat": 40.7, "lon": -74.0, **columns})


def visibility(summary):
    return [row[-1] for row in rows(summary, "item")]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_visibility_is_read_in_any_case_and_private_wins(converted):
    seen = {"a": "", "b": "PRIVATE", "c": "public", "d": ""}
    text = "user,poi,time,visibility\n" + "".join(f"u,{poi},{NOON},{value}\n" for poi, value in seen.items())
    summary = converted(text + f"v,b,{NOON},public\n" * 2, pois=places(Visibility=["Public", "public", "private", ""]))
    assert visibility(summary) == ["public", "private", "private", ""]
    assert summary.hidden_pois == 3 and "hidden    3 POIs" in str(summary)


def test_another_visibility_is_refused_and_the_column_can_be_ignored(converted):
    pois = places(visibility=["public", "tier2", "", ""])
    with pytest.raises(UserError, match=r"line 2.*'tier2'.*--poi_columns=visibility:"):
        converted(VISITS, pois=pois)
    assert visibility(converted(VISITS, pois=pois, poi_columns="visibility:visibility=public"))[1] == "private"
    assert rows(converted(VISITS, pois=pois, columns="visibility:"), "item")[0] == ("a", 40.7, -74.0)


def test_the_flag_makes_listed_businesses_public_but_no_home(converted):
    pois = places(category=["Bar", "Home (private)", "Bar", ""], visibility=["", "", "private", ""])
    text = HEADER + "".join(f"u,{poi},{NOON},{NEW_YORK}\n" for poi in "abcde")
    summary = converted(text, pois=pois, visibility="public")
    assert visibility(summary) == ["public", "", "private", "public", ""]
    assert (summary.hidden_pois, converted(text, pois=pois).hidden_pois) == (3, 5)


def test_the_flag_needs_a_table_of_places(converted):
    with pytest.raises(UserError, match="--pois"):
        converted(HEADER + good_rows(3), visibility="public")


def test_a_place_with_three_visitors_is_not_hidden_if_it_is_of_a_public_kind(converted):
    rows = HEADER.replace("\n", ",category\n") + good_rows(14).replace("\n", ",Bar\n")
    assert (converted(rows).hidden_pois, converted(rows.replace("Bar", "Building")).hidden_pois) == (1, 5)


def test_the_flag_publishes_no_home_on_a_path_or_in_the_apps_own_words(converted, tmp_path):
    (own := tmp_path / "own.yaml").write_text("home: [Wohnung]")
    home = "Community and Government > Residential Building > Apartment or Condo"
    pois = places(category=[home, "Wohnung", "building=house", "Retail > Furniture and Home Store"])
    assert visibility(converted(VISITS, pois=pois, visibility="public", categories=own)) == ["", "", "", "public"]


@pytest.mark.parametrize("column", range(6))
@pytest.mark.parametrize("apart", [1, 3])
def test_two_stray_quotes_make_no_cell_of_other_peoples_rows(converted, column, apart):
    rows = [[f"u{n}", f"p{n}", str(NOON), "40.7", "-74.0", f"Place {n}"] for n in range(9)]
    rows[2][column], rows[2 + apart][column] = f'"{rows[2][column]}', f'{rows[2 + apart][column]}"'
    with pytest.raises(UserError, match=f"line 4: a quote opens .* closes on line {4 + apart}"):
        converted("user,poi,time,lat,lon,name\n" + "".join(",".join(row) + "\n" for row in rows))


def test_what_a_conversion_writes_is_its_owners_alone_until_a_chmod(converted):
    text = HEADER + good_rows(30) + "u,p,never,1,2\n"
    folder = converted(text).folder
    assert mode(folder) == 0o700 and [mode(path) for path in folder.iterdir()] == [0o600] * 4
    folder.chmod(0o750)
    (folder / "mine.inter").chmod(0o640)
    converted(text)
    assert [mode(path) for path in (folder, folder / "mine.inter", folder / "mine.item")] == [0o750, 0o640, 0o600]
    with pytest.raises(UserError, match="nothing was converted"):
        converted(text, max_rejected=0)
    assert mode(folder.with_name("mine.rejected.csv")) == 0o600
