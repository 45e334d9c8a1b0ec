"""Places' tags, and when a place was added."""

import json
import time

import numpy as np
import pandas as pd
import pytest

import recbole_poi
from recbole_poi import UserError
from recbole_poi.cli import main
from recbole_poi.sources.tags import tags_in
from recbole_poi.store import adding_places
from recbole_poi.training.folder import SavedFolder
from tests.store import stores
from tests.store.stores import CENTRE, START, content, place

SPOT = {"latitude": CENTRE[0], "longitude": CENTRE[1]}


def young(store):
    places = content(store).places
    return dict(zip(places.ids.ids[(dated := np.isfinite(places.added))], places.added[dated], strict=True))


def test_tags_have_one_spelling_and_stay_until_they_are_replaced(city, app):
    assert app.add_places({"poi": "p01", "tags": ["Vegan", "Price : 2", "wifi,vegan", ""]})["changed"] == 1
    app.add_places({"poi": "p01", "name": "Renamed"})
    assert place(city, "p01")["tags"] == "price:2,vegan,wifi"
    app.add_places(pd.DataFrame({"poi": ["p01", "p02", "p03"], "tags": [[], np.array(["a", "b"]), None]}))
    assert stores.places_in(city)["tags"][["p01", "p02", "p03"]].tolist() == ["", "a,b", ""]


@pytest.mark.parametrize("tags", [["x"] * 101, "x," * 101, ["x" * 201], {"price": 2}, [None], ["\0"]])
def test_tags_past_the_limits_are_refused(city_file, tags):
    with recbole_poi.load(store=city_file) as live, pytest.raises(UserError, match=r"^places\.0\.tags: "):
        live.add_places({"poi": "p01", "tags": tags})


@pytest.mark.parametrize(
    ("key", "cells", "tags"),
    [
        ("Price", ["1", "2.0", "", "NULL"], ["price:1", "price:2", None, None]),
        ("vegan", ["TRUE", "no", "only"], ["vegan", "", "vegan:only"]),
        ("vegan", ["1", "0"], ["vegan,vegan:1", "vegan:0"]),
        ("cuisine", ["Pizza;thai", "['a', 'b']"], ["cuisine:pizza,cuisine:thai", "cuisine:a,cuisine:b"]),
        ("terrace", ["open", "closed"], ["terrace:open", "terrace:closed"]),
        ("tags", ["wifi, price:2"], ["price:2,wifi"]),
    ],
)
def test_a_column_becomes_tags(key, cells, tags):
    assert tags_in(key, pd.Series(cells)).tolist() == tags


def test_a_table_replaces_only_the_tags_of_its_own_columns(city, app):
    app.add_places([{"poi": poi, "tags": ["price:9", "vegan", "wifi"]} for poi in ("p00", "p01")])
    table = stores.places().assign(price=["2", ""] * 10, vegan=["no", ""] * 10)
    recbole_poi.import_checkins(stores.checkins(), store=city, pois=table, keep="price,vegan")
    rows = stores.checkins().assign(price=7)
    recbole_poi.import_checkins(rows, store=city, keep="price")
    tags = stores.places_in(city)["tags"]
    assert tags["p00":"p03"].tolist() == ["price:2,wifi", "price:9,vegan,wifi", "price:2", "price:7"]


def test_what_users_wrote_of_their_visits_becomes_no_tag(city):
    rows = stores.checkins().assign(note=lambda rows: "with " + rows["user"])
    with pytest.raises(UserError, match=r"--keep=item\.note"):
        recbole_poi.import_checkins(rows, store=city, keep="note")


def test_tags_go_through_atomic_files_to_another_store(city, app, tmp_path):
    app.add_places({"poi": "p01", "tags": ["price:2", "vegan"]})
    recbole_poi.convert(store=city, name="city", data_path=tmp_path)
    recbole_poi.import_checkins(tmp_path / "city", store=tmp_path / "other.db", keep="tags")
    assert place(tmp_path / "other.db", "p01")["tags"] == "price:2,vegan"


def test_only_a_few_places_that_join_a_catalogue_are_young(city, app, monkeypatch):
    def new(name, count):
        return [{"poi": f"{name}{number}"} | SPOT for number in range(count)]

    app.add_places(new("half as many again", 11))
    monkeypatch.setattr(adding_places, "MOST_YOUNG", 2)
    app.add_places(new("many", 3))
    assert young(city) == {}
    app.add_places([*new("few", 1), {"poi": "old", "added": None} | SPOT, {"poi": "p01", "added": START}])
    app.add_places({"poi": "few0", "name": "Renamed"})
    table = pd.DataFrame([*new("listed", 1), *new("visited", 1)])
    recbole_poi.import_checkins(pd.DataFrame({"user": ["a"], "poi": "visited0", "time": START}), store=city, pois=table)
    now = pytest.approx(time.time(), abs=600)
    assert young(city) == {"p01": START, "few0": now, "listed0": now}


def test_adding_places_says_which_are_hidden_and_why(live):
    sent = [
        {"poi": "shop", "visibility": "public"},
        {"poi": "new"},
        {"poi": "flat", "category": "Home"},
        {"poi": "p01"},
    ]
    result = live.add_places([each | SPOT for each in sent])
    assert result["hidden"] == ["new", "flat"]
    private, unvouched = result["notes"]
    assert ("private" in private, "'flat'" in private, "`public`" in unvouched, "'new'" in unvouched) == (True,) * 4


def test_a_merge_says_when_it_hides_the_place_that_stays(live):
    live.add_places([{"poi": "shop", "visibility": "public"} | SPOT, {"poi": "double"} | SPOT])
    assert live.merge(poi="double", into="shop")["hidden"] == ["shop"]
    assert live.merge(poi="p01", into="p02")["hidden"] == []


def test_a_merge_counts_the_visitors_of_both_places_at_once(live):
    live.add_places([{"poi": "new id", "category": "Bar"} | SPOT, {"poi": "flat", "category": "Home"} | SPOT])
    assert live.merge(poi="p01", into="new id")["hidden"] == []
    assert "is private" in live.merge(poi="flat", into="new id")["notes"][0]


@pytest.mark.parametrize("keep", ["cuisine,diet:vegan", "tags.cuisine,tags.diet:vegan"])
def test_a_maps_tags_are_kept_under_their_own_keys(store, tmp_path, keep):
    tags = {"amenity": "cafe", "cuisine": "pizza;thai", "diet:vegan": "yes"}
    node = {"type": "node", "id": 1, "lat": CENTRE[0], "lon": CENTRE[1], "tags": tags}
    (path := tmp_path / "overpass.json").write_text(json.dumps({"elements": [node]}))
    recbole_poi.import_checkins(store=store, pois=path, keep=keep)
    assert place(store, "1")["tags"] == "cuisine:pizza,cuisine:thai,diet_vegan"
    with pytest.raises(UserError, match=r"no column price in \S*overpass.json\.( |$)"):
        recbole_poi.import_checkins(store=store, pois=path, keep="price")


def test_a_catalogue_alone_brings_its_tags(store):
    summary = recbole_poi.import_checkins(store=store, pois=stores.places().assign(price=2), keep="price")
    assert "20 not yet visited" in str(summary) and "revisits" not in str(summary)
    assert set(stores.places_in(store)["tags"][1:]) == {"price:2"}


def test_a_saved_model_has_the_tags_that_a_store_has_until_their_place_is_erased(tmp_path):
    flat = pd.DataFrame([{"poi": "flat", "category": "Home", "name": "", "price": "", "door": "Blue"} | SPOT])
    table = pd.concat([stores.places().assign(price=["1", "2.0", "", "3"] * 5, door=""), flat])
    rows = pd.concat([stores.checkins(), pd.DataFrame({"user": ["user-00"], "poi": "flat", "time": START + 1})])
    given = {"pois": table, "keep": "price,door"}
    recbole_poi.import_checkins(rows, store=tmp_path / "a.db", **given)
    recbole_poi.convert(rows, "city", data_path=tmp_path, **given)
    recbole_poi.run("Visitors", "city", data_path=tmp_path, output=tmp_path / "run", split="user", report=False)

    def saved():
        places = SavedFolder(tmp_path / "run/Visitors-2020").places
        return dict(zip(places.ids.ids, places.tags[:], strict=True))

    assert saved() == stores.places_in(tmp_path / "a.db")["tags"].to_dict()
    assert (saved()["p01"], saved()["flat"]) == ("price:2", "door:blue")
    assert main(["forget", "--user=user-00", str(tmp_path / "run")]) == 0
    assert "door:blue" not in saved().values()
