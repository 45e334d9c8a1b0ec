import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_poi.core.errors import UserError
from recbole_poi.sources.atomic import escape, unescape
from recbole_poi.sources.convert import convert
from tests.sources.samples import NOON, atomic_bytes, rows

AWKWARD = [
    *("007", "7", "7.0", "1234567890123456788", "1234567890123456789", "NA", "null", "None", "nan", "[PAD]", "%4EA"),
    *("two words", '"quoted"', "it's", "tab\tbed", "line\nbreak", "back\\slash", "#hash", "新宿", "True"),
]


def checkins(ids):
    return pd.DataFrame({"user": ids, "poi": ids, "time": NOON, "lat": 1.3, "lon": 103.8, "category": ids})


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text('%41EA "\t\n\r\x85\u2028é') | st.text() | st.sampled_from(AWKWARD)))
def test_escaping_is_reversible_and_leaves_nothing_that_breaks_a_line(tokens):
    escaped = escape(pd.Series(tokens, dtype="string[pyarrow]"))
    assert unescape(escaped).tolist() == tokens
    assert not any('"' in token or "\t" in token or len(f".{token}.".splitlines()) > 1 for token in escaped)


def test_ordinary_text_is_not_escaped():
    ordinary = ["007", "Joe's Café, Inc", "100% Juice", "NAB", "a/b", "新宿"]
    assert escape(pd.Series(ordinary)).tolist() == ordinary


def test_awkward_ids_survive_a_csv_file_and_a_second_conversion(converted):
    summary = converted(checkins(AWKWARD).to_csv(index=False), exact_ids=True)
    assert [row[:2] for row in rows(summary)] == [(token, token) for token in sorted(AWKWARD)]
    assert atomic_bytes(convert(summary.folder, name="again", data_path=summary.folder.parent)) == atomic_bytes(summary)


@pytest.mark.filterwarnings("ignore::Warning:recbole.data.dataset.dataset")
def test_stock_recbole_loads_every_id_as_its_own(converted, monkeypatch):
    from recbole.config import Config
    from recbole.data.dataset import Dataset

    class StockConfig(Config):
        def compatibility_settings(self):  # It needs numpy 1.
            pass

    monkeypatch.setattr("sys.argv", ["test"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # Config overwrites it.
    summary = converted(checkins(AWKWARD), exact_ids=True)
    properties = {"data_path": str(summary.folder.parent), "load_col": None}
    dataset = Dataset(StockConfig(model="BPR", dataset="mine", config_dict=properties))
    assert len(dataset.inter_feat) == len(AWKWARD)
    for field in ("user_id", "item_id", "category"):
        assert sorted(unescape(pd.Series(dataset.field2id_token[field][1:]))) == sorted(AWKWARD)


def test_long_integer_ids_stay_exact_beside_a_gap(converted):
    frame = checkins(pd.array([2**62 + 1, 2**62 + 2, None], dtype="Int64"))
    for source in (frame, frame.to_parquet()):
        assert [row[0] for row in rows(converted(source, max_rejected=0.5))] == [str(2**62 + 1), str(2**62 + 2)]


def test_whole_floats_are_the_integers_that_they_were(converted):
    assert rows(converted(checkins([12345678901.0])))[0][0] == "12345678901"


@pytest.mark.parametrize("rounded", ["1.23457E+18", 1234567890123456789.0, np.float32(123456789)])
def test_ids_that_have_lost_digits_are_refused(converted, rounded):
    with pytest.raises(UserError, match="rounded number"):
        converted(checkins([rounded]))


def as_csv(users):
    return "user,poi,time,lat,lon\n" + "".join(f"{user},p,{NOON},1.3,103.8\n" for user in users)


def users_of(summary):
    return sorted({row[0] for row in rows(summary)})


@pytest.mark.parametrize(
    "word", ["\\N", "NULL", "null", "NA", "nan", "None", "<NA>", "#N/A", "undefined", "[NULL]", "<null>"]
)
@pytest.mark.parametrize("ids", [["11", "12"], ["u1", "u2"], ["aBcDeFgHiJkLmNoPqRsTuV", "x-1"]])
def test_among_generated_ids_a_word_for_nothing_is_no_user(converted, word, ids):
    summary = converted(as_csv([*ids, word]), max_rejected=0.5)
    assert (users_of(summary), summary.rejected) == (ids, {"no user id": 1})
    assert word in users_of(converted(as_csv([*ids, word]), exact_ids=True))


def test_among_names_it_may_be_one_so_the_conversion_asks(converted):
    text = as_csv(["ann", "bob", "nan", "NULL", "\\N"])
    with pytest.raises(UserError, match=r"line 4: user 'nan' may be an id.*--missing='nan,NULL'.*--exact_ids"):
        converted(text)
    assert users_of(converted(text, missing="NULL", max_rejected=0.5)) == ["ann", "bob", "nan"]


def test_in_a_dataframe_only_pandas_own_words_are_missing(converted):
    assert users_of(converted(checkins(["1.0", "nan", "2.0"]), max_rejected=0.5)) == ["1", "2"]
    assert users_of(converted(checkins(["1", "NA"]))) == ["1", "NA"]


def test_an_app_can_name_its_own_word_for_nobody(converted):
    assert users_of(converted(as_csv(["1", "-1", "0"]), missing=[-1, 0], max_rejected=0.9)) == ["1"]


def test_a_word_for_nothing_is_no_name_category_or_visibility(converted):
    cells = ["NULL", "NULL", "\\N", "Bar"]
    frame = checkins(list("uvwx")).assign(poi="p", name=cells, category=cells, visibility=[*cells[:3], "private"])
    assert rows(converted(frame.to_csv()), "item") == [("p", 1.3, 103.8, "Bar", "Bar", "private")]


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["11", "11.0", "12.0", "guest"], ["11", "12", "guest"]),
        (["1e+05", "100000", "1.2345678E7"], ["100000", "12345678"]),
        (["1.0", "1.1", "2.0"], ["1.0", "1.1", "2.0"]),
        (["007", "7", "12E45"], ["007", "12E45", "7"]),
    ],
)
def test_ids_that_became_floats_are_whole_again(converted, written, ids):
    assert users_of(converted(as_csv(written))) == ids
    assert users_of(converted(as_csv(written), exact_ids=True)) == sorted(written)


def test_floats_meet_their_ids_in_the_other_tables(converted, write):
    visits = f"user,poi,time\n1,7.0,{NOON}\n2,7.0,{NOON}\n"
    summary = converted(visits, pois=write("poi,lat,lon\n7,1,2\n", "p.csv"), friends=write("1.0,2.0\n", "f.csv"))
    assert (rows(summary, "item"), rows(summary, "net")) == ([("7", 1, 2)], [("1", "2")])


def test_a_float_too_long_to_be_exact_is_refused(converted):
    with pytest.raises(UserError, match="rounded number"):
        converted(as_csv(["9007199254740994.0"]))
