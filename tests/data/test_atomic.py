"""Atomic files made elsewhere."""

import pytest

from recbole_poi import UserError
from tests.building import prepared, untrained

INTER = "user_id:token\titem_id:token\ttimestamp:float\n" + "".join(
    f"u\t{'ab'[step % 2]}\t{step}000\n" for step in range(6)
)


@pytest.fixture
def files(tmp_path):
    def write(**by_suffix):
        (tmp_path / "mine").mkdir()
        for suffix, text in ({"inter": INTER} | by_suffix).items():
            (tmp_path / "mine" / f"mine.{suffix}").write_bytes(text.encode())
        return {"dataset": "mine", "data_path": str(tmp_path)}

    return write


def test_a_byte_order_mark_and_crlf_change_nothing(files):
    corpus = prepared(**files(inter="\ufeff" + INTER.replace("\n", "\r\n")))
    assert corpus.timelines.time.tolist() == [0, 1000, 2000, 3000, 4000, 5000]


def test_without_coordinates_only_the_models_that_need_none_run(files):
    properties = files()
    assert untrained("MTPR-NoGeo", **properties).model.places is None
    with pytest.raises(UserError, match="MTPR needs coordinates"):
        untrained("MTPR", **properties)


def test_coordinates_may_come_with_each_checkin(files):
    header, *rows = INTER.splitlines()
    spots = ["1\t2", "3\t4", "1.5\t2", "3\t4", "1.5\t2", "3\t4"]
    lines = [f"{header}\tlatitude:float\tlongitude:float", *map("\t".join, zip(rows, spots, strict=True))]
    assert untrained("BPR", **files(inter="\n".join(lines))).dataset.coordinates[1:].tolist() == [[1.5, 2], [3, 4]]


def test_load_col_gives_a_model_further_columns(files):
    item = "item_id:token\tprice:float\ttags:token_seq\tunused:float\nb\t2\ty x\t0\na\t\t\t0\n"
    load_col = {"inter": ["user_id", "item_id"], "item": ["item_id", "price", "tags"], "user": "*"}
    fit = untrained("BPR", **files(item=item, user="user_id:token\tage:float\nu\t31\n"), load_col=load_col)
    features = fit.dataset.get_item_feature()
    assert features.columns == ["item_id", "price", "tags"]
    assert features["price"].tolist() == [0, 0, 2]
    assert fit.dataset.id2token("tags", features["tags"][2].numpy()).tolist() == ["y", "x"]
    assert set(next(iter(fit.train_data))["age"].tolist()) == {31}


def at_times(times):
    return INTER.splitlines(keepends=True)[0] + "".join(
        f"u\t{'aabab'[row]}\t{time}\n" for row, time in enumerate(times)
    )


@pytest.mark.parametrize(("scale", "unit"), [(10**3, "milliseconds"), (10**6, "microseconds"), (10**9, "nanoseconds")])
def test_unix_times_in_any_unit_are_seconds(files, scale, unit):
    seconds = [1_750_000_000 + later for later in (0, 20, 5000, 9000, 20_000)]
    corpus = prepared(**files(inter=at_times(time * scale for time in seconds)), min_user_checkins=1)
    assert corpus.complete.time.tolist() == pytest.approx(seconds, abs=1e-3)
    assert corpus.removed["double_taps"] == 1 and unit in corpus.notes[0]


def test_dates_written_as_digits_are_days_apart(files):
    corpus = prepared(**files(inter=at_times(range(20250601, 20250606))))
    assert corpus.timelines.time.diff().tolist() == [86_400] * 4


def test_columns_of_other_usual_names_are_found_unless_a_key_says_otherwise(files):
    item = "venue_id:token\tvenue_category_name:token\tlat:float\tlng:float\na\tHome (private)\t1\t2\nb\tBar\t3\t4\n"
    properties = files(inter=INTER.replace("item_id", "venue_id"), item=item)
    corpus = prepared(**properties)
    assert corpus.pois.iloc[1, :4].tolist() == ["a", 1, 2, "Home (private)"] and not corpus.features
    assert "The column venue_id was read as item_id." in corpus.notes
    assert prepared(**properties, CATEGORY_FIELD="none").categories == [""]


def test_a_run_on_merged_files_says_that_revisits_are_lost(files):
    merged = INTER.replace("\n", "\t2\n").replace("float\t2", "float\tnum_repeat:float")
    assert "revisits are lost" in prepared(**files(inter=merged)).notes[0]


def test_sessions_are_loaded_where_present(files):
    inter = (
        INTER.replace("000\n", "000\tlate\n").replace("\tlate", "\tearly", 2).replace("float", "float\tsession:token")
    )
    corpus = prepared(**files(inter=inter))
    assert [corpus.features["session"].tokens[n] for n in corpus.timelines.fields["session"]] == ["early"] * 2 + [
        "late"
    ] * 4


@pytest.mark.parametrize(
    ("kind", "cell"),
    [("token_seq", "Bar Home (private)"), ("token_seq", "Wine Bar, Home (private)"), ("token", "Bar; home (private)")],
)
def test_one_private_category_of_several_makes_a_place_private(files, kind, cell):
    corpus = prepared(**files(item=f"item_id:token\tcategory:{kind}\na\t{cell}\nb\tHomeware\n"))
    assert corpus.places().private.tolist() == [False, True, False]


def test_a_few_pois_without_coordinates_are_placed_by_training_checkins_alone(files):
    visits = [("u", poi) for poi in "axabaaaaaa"] + [("v", poi) for poi in "cccccccccx"]
    inter = INTER.splitlines(keepends=True)[0] + "".join(f"{u}\t{p}\t{row}000\n" for row, (u, p) in enumerate(visits))
    item = "item_id:token\tlatitude:float\tlongitude:float\na\t1\t2\nb\t3\t4\nc\t50\t60\nx\t\t\n"
    corpus = prepared(**files(inter=inter, item=item))
    assert corpus.places().coordinates[1:].tolist() == [[1, 2], [3, 4], [50, 60], [1, 2]]
    assert corpus.pois["latitude"].isna().tolist()[1:] == [False, False, False, True]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"inter": INTER.replace("item_id", "where")}, r"no column item_id.*Set ITEM_ID_FIELD to the right one\.$"),
        ({"inter": INTER.replace("\t", ",")}, "isn't an atomic file.*field_separator"),
        ({"inter": INTER + "u\ta\t\n"}, "row 7: timestamp has no value"),
        ({"inter": INTER + "u\ta\tnoon\n"}, "line 8: timestamp is no number.*noon"),
        ({"inter": INTER.splitlines(keepends=True)[0]}, "has no check-ins"),
        ({"inter": INTER + "u\ta\n"}, "line 8: the row doesn't have 3 cells"),
        ({"inter": at_times([1.75e12, 1.75e12, 1.75e9])}, "row 3: timestamp isn't in milliseconds"),
        ({"inter": "user_id:token\titem_id_list:token_seq\titem_id:token\nu\ta b\tc\n"}, "ready-made sequences"),
        ({"item": "item_id:token\tlatitude:float\tlongitude:float\na\t103.8\t1.3\n"}, "swapped"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(files, written, message):
    with pytest.raises(UserError, match=message):
        prepared(**files(**written))


RATED = "user_id:token\titem_id:token\ttimestamp:float\tstars:float\n" + "".join(
    f"{'uv'[step % 2]}\t{'abc'[step % 3]}\t{step}000\t{step % 5 + 1}\n" for step in range(30)
)
KINDS = "item_id:token\tkind:token\tprice:float\na\tbar\t1\nb\tgym\t\nc\tbar\t3\n"


@pytest.mark.parametrize(
    ("rule", "steps"),
    [
        ({"stars": "[3,inf)"}, [step for step in range(30) if step % 5 >= 2]),
        ({"stars": "[1,2);(4,5]"}, [step for step in range(30) if step % 5 in (0, 4)]),
        ({"timestamp": "[10000,inf)", "kind": ["bar"]}, [step for step in range(10, 30) if step % 3 != 1]),
        ({"price": "[0,2]"}, range(0, 30, 3)),
        ({"age": "[18,inf)"}, range(1, 30, 2)),
        ({"user_id": ["u"]}, range(0, 30, 2)),
    ],
)
def test_val_interval_keeps_the_checkins_whose_own_pois_and_users_values_pass(files, rule, steps):
    written = files(inter=RATED, item=KINDS, user="user_id:token\tage:float\nu\t17\nv\t18\n")
    corpus = prepared(**written, val_interval=rule, min_user_checkins=1)
    assert sorted(corpus.complete.time.tolist()) == [step * 1000 for step in steps]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"timestamps": "[3,inf)"}, "doesn't have. Did you mean timestamp"),
        ({"stars": ["5"]}, "stars holds numbers: write an interval"),
        ({"kind": "[3,inf)"}, "kind holds text: write a list"),
        ({"stars": "[6,inf)"}, "No check-in of mine passes"),
    ],
)
def test_a_val_interval_that_fits_no_data_is_refused(files, rule, message):
    with pytest.raises(UserError, match=message):
        prepared(**files(inter=RATED, item=KINDS), val_interval=rule)
