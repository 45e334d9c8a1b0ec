import csv
import datetime as dt
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_poi.core.errors import UserError
from recbole_poi.sources.convert import convert
from recbole_poi.sources.layouts import FORMATS
from recbole_poi.sources.named import DATASETS
from tests.sources.samples import NOON, rows

TOKYO_OFFSET = 540


def text(lines, header=None, delimiter="\t"):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([header.split(","), *lines] if header else lines)
    return content.getvalue()


def spelt(seconds, pattern):
    return dt.datetime.fromtimestamp(seconds, dt.UTC).strftime(pattern)


ISO, TSMC, GETNEXT = "%Y-%m-%dT%H:%M:%SZ", "%a %b %d %H:%M:%S +0000 %Y", "%Y-%m-%d %H:%M:%S+00:00"


def ntu(visits, places):
    lines = [(u, p, "{},{}".format(*places[p]), spelt(t, "%H:%M"), t // 86_400) for u, p, t in visits]
    return {"a.txt": text([(f"USER_{u}", f"LOC_{p}", *rest) for u, p, *rest in lines])}


def snap(visits, places):
    return {"a.txt": text([(u, spelt(t, ISO), *places[p], p) for u, p, t in visits])}


def tsmc2014(visits, places, **style):
    return {"a.txt": text([(u, p, "c", "Bar", *places[p], 540, spelt(t, TSMC)) for u, p, t in visits], **style)}


def tsmc2014_kaggle(visits, places):
    header = "userId,venueId,venueCategoryId,venueCategory,latitude,longitude,timezoneOffset,utcTimestamp"
    return tsmc2014(visits, places, header=header, delimiter=",")


def www2019(visits, places):
    return {
        "dataset_TIST2015_Checkins.txt": text([(u, p, spelt(t, TSMC), 540) for u, p, t in visits]),
        "dataset_TIST2015_POIs.txt": text([(p, *place, "Bar", "JP") for p, place in places.items()]),
    }


def yelp(visits, places):
    def lines(records):
        return "".join(json.dumps(record) + "\n" for record in records)

    fixed = {"review_id": "r", "stars": None, "useful": 0, "text": "Two\nlines"}
    reviews = [{**fixed, "user_id": u, "business_id": p, "date": spelt(t, "%Y-%m-%d %H:%M:%S")} for u, p, t in visits]
    businesses = [{"business_id": p, "latitude": y, "longitude": x, "hours": None} for p, (y, x) in places.items()]
    return {
        "yelp_academic_dataset_review.json": lines(reviews),
        "yelp_academic_dataset_business.json": lines(businesses),
    }


def vldb17(visits, places):
    return {
        "X_checkins.txt": text([(u, p, float(t - 8 * 3600)) for u, p, t in visits]),
        "X_poi_coos.txt": text([(p, *place) for p, place in places.items()]),
    }


def getnext(visits, places):
    header = "user_id,POI_id,POI_catid,POI_catname,latitude,longitude,timezone,UTC_time,local_time,trajectory_id"
    lines = [
        (u, p, "c", "Bar", *places[p], 540, spelt(t, GETNEXT), spelt(t + 32_400, GETNEXT), 1) for u, p, t in visits
    ]
    return {"a.csv": text(lines, header, ",")}


def recbole_foursquare(visits, places):
    inter = "user_id:token,venue_id:token,timezone_offset:float,timestamp:float"
    item = "venue_id:token,venue_category_id:token,latitude:float,longitude:float"
    return {
        "a.inter": text([(u, p, 540, t) for u, p, t in visits], inter),
        "a.item": text([(p, "c", *place) for p, place in places.items()], item),
    }


def recbole_gowalla(visits, places):
    header = "user_id:token,item_id:token,timestamp:float,latitude:float,longitude:float"
    return {"a.inter": text([(u, p, t, *places[p]) for u, p, t in visits], header)}


def libcity(visits, places):
    dyna = [(n, "trajectory", spelt(t, ISO), u, p) for n, (u, p, t) in enumerate(visits)]
    return {
        "a.dyna": text(dyna, "dyna_id,type,time,entity_id,location", ","),
        "a.geo": text([(p, "Point", f"[{x},{y}]") for p, (y, x) in places.items()], "geo_id,type,coordinates", ","),
    }


def table(visits, places):
    return {"a.csv": text([(u, p, t * 1000, *places[p]) for u, p, t in visits], "userId,place_id,ts,lat,lng", ";")}


WRITERS = [ntu, snap, tsmc2014, tsmc2014_kaggle, www2019, vldb17, getnext, yelp]
WRITERS += [recbole_foursquare, recbole_gowalla, libcity, table]

ids = st.text("0179", min_size=1, max_size=19)
minutes = st.integers(NOON // 60, NOON // 60 + 10**6).filter(lambda minute: minute % 1440)


@st.composite
def checkins(draw):
    places = draw(
        st.dictionaries(ids, st.tuples(st.floats(35.6, 35.8), st.floats(139.5, 139.7)), min_size=1, max_size=4)
    )
    visit = st.tuples(ids, st.sampled_from(sorted(places)), minutes.map(lambda minute: minute * 60))
    return draw(st.lists(visit, min_size=1, max_size=10, unique_by=lambda visit: visit[2])), places


def convert_files(files, folder, **options):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode())
    return convert(folder / next(iter(files)), name="mine", data_path=folder / "atomic", **options)


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(checkins(), st.booleans())
def test_a_table_written_in_any_layout_reads_back_the_same(writer, drawn, insist):
    visits, places = drawn
    layout = writer.__name__.split("_")[0]
    user, poi, offset = ("USER_", "LOC_", ()) if writer is ntu else ("", "", (TOKYO_OFFSET,))
    with tempfile.TemporaryDirectory() as folder:
        summary = convert_files(files := writer(visits, places), Path(folder), format=layout if insist else None)
        assert summary.format == layout
        in_order = sorted(visits, key=lambda visit: (visit[0], visit[2]))
        assert rows(summary) == [(user + u, poi + p, t, *offset) for u, p, t in in_order]
        known = places if len(files) > 1 else {p for _, p, _ in visits}
        assert [row[:3] for row in rows(summary, "item")] == [(poi + p, *places[p]) for p in sorted(known)]


def test_every_format_is_tested_and_none_is_a_datasets_name():
    without_times = {"pairs", "lightgcn"}  # in test_pairs.py
    assert {writer.__name__.split("_")[0] for writer in WRITERS} | without_times == set(FORMATS)
    assert not set(FORMATS) & set(DATASETS)


PLACES = {"1": (35.7, 139.6), "2": (35.6, 139.5), "3": (35.8, 139.7)}
VISITS = [("7", "1", NOON), ("7", "2", NOON + 60), ("7", "3", NOON + 60), ("7", "1", NOON + 120)]


@pytest.mark.parametrize("step", [1, -1])
def test_ties_keep_the_order_in_which_they_happened(tmp_path, step):
    assert [row[1] for row in rows(convert_files(snap(VISITS[::step], PLACES), tmp_path))] == ["1", "2", "3", "1"]


def test_tsmc2014_is_latin_1(converted):
    content = tsmc2014(VISITS, PLACES)["a.txt"].replace("Bar", "Café")
    for encoding in ("latin-1", "utf-8-sig"):
        summary = converted(content.encode(encoding))
        assert (summary.users, rows(summary, "item")[0][3]) == (1, "Café")


def test_getnext_categories_are_unwrapped(converted):
    wrapped = "[{'url': '/categories/6'; 'name': 'Other - Food '}]"
    assert rows(converted(getnext(VISITS, PLACES)["a.csv"].replace("Bar", wrapped)), "item")[0][3] == "Other - Food"


def test_recboles_merged_files_are_said_to_lack_revisits(converted):
    header = "user_id:token,item_id:token,timestamp:float,latitude:float,longitude:float,num_repeat:float"
    summary = converted(text([("u", "p", NOON, 1, 2, 3)], header))
    assert any("revisits are lost" in note and "not_merged" in note for note in summary.notes)


@pytest.mark.parametrize("time", [NOON, float(NOON)])
def test_ones_own_three_columns_are_not_shifted_like_vldb17s(converted, write, time):
    pois, visits = write("1,35.7,139.6\n", "poiCoos.txt"), text([(7, 1, time)])
    with pytest.raises(UserError, match="--columns"):
        converted(visits, pois=pois)
    assert rows(converted(visits, pois=pois, format="vldb17"))[0][2] == NOON + 8 * 3600
    assert rows(converted(visits, pois=pois, columns="user:1,poi:2,time:3"))[0][2] == NOON


def test_a_row_number_is_not_taken_for_the_user(converted, write):
    train, test = (write(text([(row, row % 4, 50 + row % 7) for row in range(20)]), part) for part in ("a", "b"))
    with pytest.raises(UserError, match="row numbers"):
        converted(train=train, test=test)
    assert converted(train=train, valid=write("0\t1\t9\n", "c"), test=test, columns="user:2,poi:3").users == 4


def test_insisting_on_the_wrong_layout_is_an_error(tmp_path):
    with pytest.raises(UserError, match="not in the tsmc2014 layout"):
        convert_files(snap(VISITS, PLACES), tmp_path, format="tsmc2014")


def test_vldb17s_other_files_are_found_and_its_split_goes_by_pairs(tmp_path):
    files = vldb17([*VISITS, ("8", "1", NOON)], PLACES) | {
        "X_poi_categories.txt": "1\t40\n1\t41\n",
        "X_social_relations.txt": "7\t8\n",
        "X_train.txt": "7\t1\t2\n",
        "X_tune.txt": "7\t2\t1\n",
        "X_test.txt": "7\t3\t1\n",
    }
    split = {
        part: tmp_path / f"X_{name}.txt" for part, name in [("train", "train"), ("valid", "tune"), ("test", "test")]
    }
    summary = convert_files(files, tmp_path, **split)
    assert (summary.rows_kept, summary.parts) == (5, {"train": 2, "valid": 1, "test": 1})
    assert (rows(summary, "net"), rows(summary, "item")[0][3]) == ([("7", "8")], "40, 41")


def test_a_published_split_is_kept_row_for_row(converted, write):
    parts = {"train": VISITS[2:], "valid": VISITS[1:2], "test": VISITS[:1]}
    summary = converted(**{part: write(table(visits, PLACES)["a.csv"], part) for part, visits in parts.items()})
    assert {part: [row[:3] for row in rows(summary, f"{part}.inter")] for part in parts} == parts
    assert len(rows(summary)) == len(VISITS)


def test_a_split_without_validation_takes_it_from_the_end_of_training(converted, write):
    train, test = (write(table(v, PLACES)["a.csv"], name) for name, v in (("a", VISITS[:3]), ("b", VISITS[3:])))
    summary = converted(train=train, test=test)
    assert [row[:3] for row in rows(summary, "valid.inter")] == VISITS[2:3]
    assert any("no validation part" in note for note in summary.notes)
    with pytest.raises(UserError, match="given twice"):
        converted(train=train, test=train)


TWO_USERS = [*VISITS, ("8", "1", NOON)]


@pytest.mark.parametrize(
    ("checkins", "edges"),
    [
        ("Gowalla_totalCheckins.txt", "Gowalla_edges.txt"),
        ("loc-brightkite_totalCheckins.txt", "loc-brightkite_edges.txt"),
        ("Gowalla_totalCheckins.txt", "loc-gowalla_edges.txt.gz"),
        ("nyc.tsv", "nyc_edges.txt"),
    ],
)
def test_snaps_edges_are_found_under_each_naming(tmp_path, checkins, edges):
    files = {checkins: snap(TWO_USERS, PLACES)["a.txt"], edges: "7\t8\n8\t7\n", "Another_edges.txt": "8\t9\n"}
    assert rows(convert_files(files, tmp_path), "net") == [("7", "8"), ("8", "7")]


def test_only_libcitys_links_between_users_are_friendships(tmp_path):
    files = libcity(TWO_USERS, PLACES) | {"a.rel": "rel_id,type,origin_id,destination_id\n0,usr,7,8\n1,geo,8,7\n"}
    assert rows(convert_files(files, tmp_path), "net") == [("7", "8")]


def test_the_global_foursquare_folder_gives_categories_and_the_earlier_friendships(converted, write):
    checkins, pois = www2019(TWO_USERS, PLACES).values()
    write(checkins, "dataset_WWW_Checkins_anonymized.txt")
    write(pois.replace("139.7\tBar", '139.7\t"Bar'), "raw_POIs.txt")
    write("8\t7\n", "dataset_WWW_friendship_new.txt")
    summary = converted(write("7\t8\n", "dataset_WWW_friendship_old.txt").parent)
    assert (rows(summary, "net"), rows(summary, "item")[2]) == ([("7", "8")], ("3", 35.8, 139.7, '"Bar'))


def test_only_a_published_split_keeps_its_trajectory_ids(converted, write):
    parts = {"train": VISITS[:2], "valid": VISITS[2:3], "test": VISITS[3:]}
    files = {
        part: write(getnext(v, PLACES)["a.csv"].replace(",1\r", f",7_{part}\r"), part) for part, v in parts.items()
    }
    summary = converted(**files)
    assert [row[-1] for row in rows(summary)] == ["7_train", "7_train", "7_valid", "7_test"]
    assert rows(summary, "test.inter") == [("7", "1", NOON + 120, 540, "7_test")]
    assert rows(converted(files["test"])) == [("7", "1", NOON + 120, 540)]
