"""Dislikes, saves and what was seen; and ratings, of which a low one is a dislike."""

import time
from contextlib import closing

import pandas as pd
import pytest
from sqlalchemy import func, select

import recbole_poi
from recbole_poi import UserError
from recbole_poi.core.times import DAY
from recbole_poi.store import feedback, schema
from recbole_poi.store.database import Database
from recbole_poi.store.operations import Operations
from recbole_poi.store.ratings import RatingScale
from tests.store import stores
from tests.store.stores import CENTRE, POIS, SOON, START, USERS, content, feedback_of

SPOT = {"latitude": CENTRE[0], "longitude": CENTRE[1]}


def said(kind, poi="p01", time=None, user="ann"):
    return {"user": user, "poi": poi, "kind": kind, "time": time}


def rated(rating, poi="p01", time=START, user="ann"):
    return {"user": user, "poi": poi, "time": time, "rating": rating}


def rows_in(app, table):
    with app.database.transaction() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_the_latest_opinion_stands_in_whatever_order_they_come(city, app):
    follower = content(city)
    batch = [said("dislike", time=START + 9), said("save", time=START), said("save", "p02"), said("seen", "p03")]
    assert app.add_feedback(batch) == {"added": 3, "repeated": 1, "dropped": 0, "unknown_pois": []}
    assert app.add_feedback(batch)["added"] == 0
    assert feedback_of(follower.follow(app.database), "ann") == (["p01"], ["p02"], ["p03"])
    app.add_feedback([said("save"), said("dislike", "p02"), said("clear", "p02"), said("clear", "p03")])
    assert feedback_of(follower.follow(app.database), "ann") == feedback_of(city, "ann") == ([], ["p01"], [])
    assert not follower.has_feedback(USERS)


def test_an_opinion_without_a_time_outranks_what_a_fast_clock_said(city, app):
    app.add_feedback(said("dislike", time=SOON))
    app.add_checkins(rated(1, "p02", SOON))
    app.add_feedback([said("clear"), said("save", "p02")])
    assert feedback_of(city, "ann") == ([], ["p02"], [])


def test_an_opinion_of_an_unknown_place_waits_for_it(city, app):
    result = app.add_feedback([said("save", "new", START), said("dislike", "new"), said("seen", "other")])
    assert result == {"added": 1, "repeated": 1, "dropped": 1, "unknown_pois": ["new", "other"]}
    app.add_places({"poi": "new"} | SPOT)
    assert feedback_of(city, "ann") == (["new"], [], [])
    assert rows_in(app, schema.waiting_feedback) == 0


def test_seen_keeps_each_days_first_time_and_only_while_it_matters(city, app, monkeypatch):
    app.add_feedback([said("seen", time=START + seconds) for seconds in (60, 0, 120, DAY)])
    assert content(city).feedback(["ann"]).seen.time.tolist() == [START, START + DAY]
    app.add_feedback(said("seen", "p02", START + 33 * DAY))
    assert feedback_of(city, "ann")[2] == ["p01", "p02"]
    monkeypatch.setattr(feedback, "MOST_SEEN", 5)
    app.add_feedback([said("seen", poi, START + 34 * DAY + n) for n, poi in enumerate(POIS)])
    assert feedback_of(city, "ann")[2] == POIS[-5:]


def test_what_an_idle_user_has_seen_expires(city, app, monkeypatch):
    app.add_feedback([said("seen"), said("save", "p02")])
    follower = content(city)
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 33 * DAY)  # noqa: B008
    app.add_feedback(said("seen", user="bo"))
    assert feedback_of(follower.follow(app.database), "ann") == ([], ["p02"], [])
    assert rows_in(app, schema.feedback) == 2


def test_feedback_alone_makes_no_new_crowd(live):
    index = live.index
    live.add_feedback([said("seen", user=USERS[0]), said("dislike")])
    live.refresh()
    assert (live.index is index, live.live.seconds_behind) == (True, 0)
    assert feedback_of(index.mirror, "ann")[0] == ["p01"]


def test_forgetting_erases_feedback_and_keeps_it_out(city, app):
    batch = [said("dislike", time=START), said("seen", time=SOON), said("save", "unknown", START)]
    app.add_feedback(batch)
    follower = content(city)
    assert app.forget("ann") == {"forgotten": True, "checkins": 0}
    assert app.add_feedback(batch)["dropped"] == 3
    assert not follower.follow(app.database).has_feedback(["ann"])
    assert [rows_in(app, table) for table in (schema.feedback, schema.waiting_feedback, schema.revisions)] == [0] * 3


def test_a_forgotten_persons_home_goes_though_somebody_has_saved_it(city, app):
    app.add_places({"poi": "flat", "category": "Home"} | SPOT)
    app.add_checkins({"user": "bo", "poi": "flat", "time": START})
    app.add_feedback(said("save", "flat"))
    follower = content(city)
    app.forget("bo")
    assert not follower.follow(app.database).has_feedback(["ann"])
    assert "flat" not in follower.places.ids


@pytest.mark.parametrize(
    ("bad", "field"),
    [(said("like"), "kind"), (said("seen", time="2099-01-01"), "time"), (said("save", poi=" "), "poi")],
)
def test_feedback_with_a_fault_is_refused_whole(city, app, bad, field):
    with pytest.raises(UserError, match=rf"^feedback\.1\.{field}: "):
        app.add_feedback([said("save"), bad])
    assert not content(city).has_feedback(["ann"])


@pytest.mark.parametrize(
    ("scale", "low", "not_low"), [(None, 2.5, 3), ("1,10", 4, 5), ((0, 1), 0, 1), ("0,100", 40, 41), ("-1,1", -1, 0)]
)
def test_the_lowest_two_fifths_of_the_scale_are_dislikes(city_file, scale, low, not_low):
    with closing(Database(city_file)) as database:
        app = Operations(database, scale=RatingScale.of(scale))
        app.add_checkins([rated(low), rated(not_low, "p02")])
        with pytest.raises(UserError, match=r"^checkins\.1\.rating: .*--rating_scale"):
            app.add_checkins([rated(low, "p03"), rated(-999)])
    assert feedback_of(city_file, "ann")[0] == ["p01"]


@pytest.mark.parametrize("scale", ["5", "5,1", "1,x", "1,inf", 5, (1, 2, 3)])
def test_a_scale_is_two_rising_numbers(scale):
    with pytest.raises(UserError, match="lowest and the highest"):
        RatingScale.of(scale)


@pytest.mark.parametrize("poi", ["p01", "comes later"])
def test_a_rating_is_corrected_by_sending_its_check_in_again(city, app, poi):
    follower = content(city)
    app.add_checkins(rated(5, poi))
    counts = [
        app.add_checkins(each) for each in (rated(1, poi), rated(1, poi), {"user": "ann", "poi": poi, "time": START})
    ]
    assert [(each["added"], each["corrected"], each["repeated"]) for each in counts] == [
        (0, 1, 0),
        (0, 0, 1),
        (0, 0, 1),
    ]
    app.add_places({"poi": poi} | SPOT)
    assert feedback_of(follower.follow(app.database), "ann")[0] == [poi]
    assert follower.checkins(["ann"]).columns["rating"].tolist() == [1]
    assert app.add_checkins(rated(None, poi))["corrected"] == 1
    assert not follower.follow(app.database).has_feedback(["ann"])


def test_a_low_rating_stands_until_the_user_says_otherwise(city, app):
    app.add_feedback([said("save", "p01", START - 9), said("dislike", "p05", START - 9)])
    app.add_checkins([rated(1, poi) for poi in POIS[1:6]] + [rated(None, "p01", START + 9)])
    app.add_checkins([rated(4, "p02", START + 9), rated(5, "p05", START + 9)])
    app.add_feedback([said("save", "p03"), said("clear", "p04")])
    assert feedback_of(city, "ann") == (["p05", "p01"], ["p03"], [])


def test_imported_ratings_count_and_are_checked(city):
    rows = pd.DataFrame([rated(3), rated(9, "p02"), rated(None, "p03")])
    with pytest.raises(UserError, match=r"outside --rating_scale=1,5: 1, from 9"):
        recbole_poi.import_checkins(rows, store=city)
    follower = content(city)
    recbole_poi.import_checkins(rows, store=city, rating_scale="1,10")
    with closing(Database(city)) as database:
        assert feedback_of(follower.follow(database), "ann")[0] == ["p01"]


def test_an_import_counts_its_dislikes_and_says_how_to_take_them_back(city):
    rows = pd.DataFrame([rated(2), rated(5, "p02"), rated(None, "p03")])
    assert "dislikes by --rating_scale=1,5: 1 of 2." in str(recbole_poi.import_checkins(rows, store=city))
    recbole_poi.import_checkins(rows, store=city, replace=True, columns="rating:")
    assert feedback_of(city, "ann")[0] == []


def test_a_rating_of_one_in_every_row_is_no_dislike(city_file):
    recbole_poi.import_checkins(pd.DataFrame([rated(1, poi) for poi in stores.POIS]), store=city_file)
    assert feedback_of(city_file, "ann")[0] == []


def test_a_later_file_corrects_a_rating_and_an_older_one_does_not(city, app):
    first = pd.DataFrame([rated(1), rated(1, "p02"), rated(1, "p03")])
    recbole_poi.import_checkins(first, store=city)
    app.add_checkins(rated(5, "p02"))
    summary = recbole_poi.import_checkins(pd.DataFrame([rated(2, "p02"), rated(4)]), store=city)
    assert "corrected, or judged for the first time: 1." in str(summary)
    recbole_poi.import_checkins(first, store=city)
    assert feedback_of(city, "ann")[0] == ["p03"]


@pytest.mark.parametrize("way", ["--pois", "atomic files", "in each row", "another store"])
def test_a_venues_stars_are_no_dislikes(tmp_path, way):
    store, places = tmp_path / "a.db", stores.places().assign(stars=[1, 2, 4.5, 9] * 5)
    if way == "atomic files":
        recbole_poi.convert(stores.checkins(), "city", pois=places, data_path=tmp_path)
        recbole_poi.import_checkins(tmp_path / "city", store=store)
    elif way == "in each row":
        recbole_poi.import_checkins(stores.checkins().merge(places), store=store)
    else:
        recbole_poi.import_checkins(stores.checkins(), store=store, pois=places)
    if way == "another store":
        recbole_poi.convert(store=store, name="city", data_path=tmp_path)
        recbole_poi.import_checkins(tmp_path / "city", store=(store := tmp_path / "b.db"))
    mirror = content(store)
    assert set(mirror.checkins(USERS).columns["rating"]) == {1, 2, 4.5, 9}
    assert not mirror.has_feedback(USERS)
