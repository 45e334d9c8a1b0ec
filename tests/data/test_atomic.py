"""Atomic files made elsewhere."""

import pytest

from recbole_poi import UserError
from tests.building import planned, untrained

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
    corpus = planned(**files(inter="\ufeff" + INTER.replace("\n", "\r\n")))[1].corpus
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
    trainer = untrained("BPR", **files(item=item, user="user_id:token\tage:float\nu\t31\n"), load_col=load_col)
    features = trainer.dataset.get_item_feature()
    assert features.columns == ["item_id", "price", "tags"]
    assert features["price"].tolist() == [0, 0, 2]
    assert trainer.dataset.id2token("tags", features["tags"][2].numpy()).tolist() == ["y", "x"]
    assert set(next(iter(trainer.loader))["age"].tolist()) == {31}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"inter": INTER.replace("item_id", "where")}, r"no column item_id.*Set ITEM_ID_FIELD to the right one\.$"),
        ({"inter": INTER.replace("\t", ",")}, "isn't an atomic file.*field_separator"),
        ({"inter": INTER + "u\ta\t\n"}, "row 7: timestamp has no value"),
        ({"inter": INTER + "u\ta\tnoon\n"}, "line 8: timestamp is no number.*noon"),
        ({"inter": INTER.splitlines(keepends=True)[0]}, "has no check-ins"),
        ({"item": "item_id:token\tlatitude:float\tlongitude:float\na\t103.8\t1.3\n"}, "swapped"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(files, written, message):
    with pytest.raises(UserError, match=message):
        planned(**files(**written))
