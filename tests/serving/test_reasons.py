"""Every reason is held against the raw check-ins."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import recbole_poi
from recbole_poi.cli import main
from recbole_poi.core.places import haversine_km
from tests.serving import guide_city
from tests.serving.guide_city import DAY, HOUR, NOW, USERS
from tests.store.stores import CENTRE

pytestmark = pytest.mark.xdist_group("HabitRank")

AHEAD_OF_UTC = 2 * HOUR
JUST_AFTER = NOW - 5 * DAY - 2 * HOUR  # the last morning's check-ins


class Raw:
    """One method for each code, which says whether the reason is true of an entry."""

    def __init__(self, checkins, places, friends, ahead_of_utc=AHEAD_OF_UTC):
        self.all = checkins.sort_values("time", kind="stable").merge(places)
        self.all["local"] = self.all["time"] + ahead_of_utc
        self.ahead_of_utc = ahead_of_utc
        self.places = places.set_index("poi")
        self.all_friends = friends
        self.by_user, self.by_place = (dict(list(self.all.groupby(key))) for key in ("user", "poi"))

    def check(self, table, at=np.inf, near=None):
        """Gives how often each code came."""
        self.at, self.near = at, near
        for entry in table.itertuples():
            self.entry = entry
            self.own = self.by_user.get(entry.user, self.all[:0])
            self.own = self.own[self.own["time"] < at]
            self.here = self.own[self.own["poi"] == entry.poi]
            self.everybodys = self.by_place[entry.poi]
            assert entry.reason
            for reason in entry.reasons:
                fields = dict(reason)
                assert getattr(self, fields.pop("code"))(**fields), (entry, reason)
        return Counter(reason["code"] for reasons in table["reasons"] for reason in reasons)

    def visited(self, times):
        return times == len(self.here) > 0

    def unvisited(self):
        return self.here.empty

    def last_visit(self, date, days_ago):
        day = self.here["local"].max() // DAY
        ago = None if self.at == np.inf else (self.at + self.ahead_of_utc) // DAY - day
        return (date, days_ago) == (str(pd.Timestamp(day, unit="D").date()), ago)

    def due(self, every_days):
        days = np.unique(self.here["local"] // DAY)
        gaps = np.diff(days)
        is_usual = (gaps >= every_days / 2) & (gaps <= every_days * 2)
        now = self.own["time"].max() if self.at == np.inf else self.at
        return is_usual.mean() > 0.5 and now - self.here["time"].max() >= (every_days - 0.5) * DAY

    def hours_apart(self, checkins):
        return abs((checkins["time"] - self.at + DAY / 2) % DAY - DAY / 2) / HOUR

    def usual_hour(self):
        return len(self.here) >= 3 and (self.hours_apart(self.here) <= 1.5).mean() > 0.5

    def popular_now(self):
        then = self.everybodys[self.hours_apart(self.everybodys) <= 2]
        return len(then) >= 0.2 * len(self.everybodys) and then["user"].nunique() >= 3

    def has_just_checked_in(self):
        return min(self.at, self.all["time"].max()) - self.own["time"].max() <= 3 * HOUR

    def close(self, metres, to):
        origin = self.near if to == "near" else self.own[["latitude", "longitude"]].iloc[-1]
        km = haversine_km(np.array(origin, float), np.array([self.entry.latitude, self.entry.longitude]))
        return abs(km * 1000 - metres) <= 10 and (to == "near" or self.has_just_checked_in())

    def usual_category(self, category, times):
        share = (self.own["category"] == category).mean()
        return category == self.entry.category and times == round(share * len(self.own)) and share >= 0.1

    def visitors(self, count):
        return count == self.everybodys["user"].nunique() >= 3

    def friends(self):
        pairs = self.all_friends[(self.all_friends == self.entry.user).any(axis=1)]
        return len(set(pairs.to_numpy().ravel()) & set(self.everybodys["user"]) - {self.entry.user}) >= 3

    def others(self):
        return (self.by_user[user] for user in set(self.everybodys["user"]) - {self.entry.user})

    def similar_taste(self):
        return sum(theirs["poi"].isin(self.own["poi"]).any() for theirs in self.others()) >= 3

    def often_next(self):
        last = self.own["poi"].iloc[-1]
        movers = sum(
            ((theirs["poi"].shift() == last) & (theirs["poi"] == self.entry.poi)).any() for theirs in self.others()
        )
        return movers >= 3 and self.has_just_checked_in()

    def interest(self, interest):
        return interest in self.entry.category.lower()


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """Some people go on from p100 to p101, where the first user has just been, and two more have a weekly habit."""
    moves = [
        (user, poi, JUST_AFTER - 100 * DAY + number * DAY + step * 600)
        for number, user in enumerate(USERS[1:13])
        for step, poi in enumerate(["p100", "p101"])
    ]
    moves += [("ann", "p100", JUST_AFTER - 600)] + [("bob", "p002", NOW - week * 7 * DAY) for week in range(1, 6)]
    checkins = pd.concat([guide_city.checkins(), pd.DataFrame(moves, columns=["user", "poi", "time"])])
    friends = pd.DataFrame({"user": USERS[0], "friend": USERS[1:20]})
    store = tmp_path_factory.mktemp("reasons") / "city.db"
    recbole_poi.import_checkins(checkins, store=store, pois=guide_city.places(), friends=friends)
    return store, Raw(checkins, guide_city.places(), friends)


@pytest.mark.parametrize("model", [None, "BPR-2020-all", "OwnVisits-2020-all"])
def test_every_reason_is_true_of_the_raw_checkins(city, guide_files, model):
    store, raw = city
    requests = [
        {},
        {"task": "new", "interests": ["sushi"]},
        {"task": "next", "at": JUST_AFTER},
        {"task": "next", "at": JUST_AFTER + 9 * DAY + 12 * HOUR, "near": CENTRE},
        {"scenario": "discover", "at": JUST_AFTER},
        {"scenario": "nearby"},
        {"scenario": "again", "at": NOW},
    ]
    found = Counter()
    with recbole_poi.load(model and guide_files / "run" / model, store=store) as served:
        for request in requests:
            table = served.recommend([*USERS[:3], "ann", "bob", "tourist", "stranger"], **request)
            found += raw.check(table, request.get("at", np.inf), request.get("near"))
    of_every_model = {"visited", "last_visit", "due", "usual_hour", "popular_now", "close", "visitors", "interest"}
    of_habitrank = {"friends", "similar_taste", "often_next"} if model is None else set()
    assert set(found) >= of_every_model | of_habitrank | {"usual_category"}


def test_one_regulars_or_a_few_strays_hours_dont_make_a_place_popular_then(guide):
    guide.add_places([{"poi": "depot", "latitude": CENTRE[0], "longitude": CENTRE[1], "category": "Bar"}])
    rows = [{"user": "keen", "poi": "depot", "time": NOW - day * DAY} for day in range(1, 40)]
    rows += [{"user": user, "poi": "depot", "time": NOW - DAY + 10 * HOUR} for user in USERS[:4]]
    guide.add_checkins(rows)
    guide.refresh()
    for hour in (0, 10):
        assert (
            guide.recommend("stranger", candidates="depot", at=NOW + hour * HOUR)["reason"][0] == "visited by 5 people"
        )


def test_made_up_times_are_never_told(guide):
    table = guide.recommend(history=["p001"] * 4, task="next", at=NOW, candidates="p001")
    assert table["reasons"][0] == [{"code": "visited", "times": 4}]


@pytest.mark.parametrize(("ending", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_a_table_holds_the_reasons_as_json(guide, guide_store, tmp_path, ending, read):
    path = tmp_path / f"lists.{ending}"
    assert main(["recommend", f"--store={guide_store}", f"--user={USERS[0]}", f"--output={path}"]) == 0
    assert list(map(json.loads, read(path)["reasons"])) == guide.recommend(USERS[0])["reasons"].tolist()
