"""An index that follows changes of places does so at their cost, and answers as one that is made of all anew."""

import random
import tracemalloc
from contextlib import closing, suppress
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recbole_poi
from recbole_poi import UserError
from recbole_poi.core import ids
from recbole_poi.core.checkins import padded
from recbole_poi.core.places import LABELLED, Labels, Places
from recbole_poi.core.privacy import Attendance
from recbole_poi.core.scoring import MostVisited
from recbole_poi.habitrank import neighbours
from recbole_poi.serving import spots
from recbole_poi.serving.eligibility import Catalogue
from recbole_poi.serving.recommender import Recommender
from recbole_poi.store.database import Database
from recbole_poi.store.mirror import Mirror
from recbole_poi.store.operations import Operations
from tests.store.stores import CENTRE, SOON, START

pytestmark = pytest.mark.xdist_group("HabitRank")

USERS = [f"u{number}" for number in range(30)]
FIELDS = {
    "name": ["", "Chain", "Own"],
    "category": ["", "Bar", "Park", "Home (private)", "Zoo", "Bookstore, Bar"],
    "visibility": ["", "", "public", "public", "private"],
    "closed": [False, False, True],
    "opening_hours": ["", "Mo-Su 08:00-12:00", "Mo-Su 12:00-20:00", "22:00+"],
    "tags": [[], ["vegan"], ["vegan", "wifi"], ["quiet"]],
}
REQUESTS = [
    {"task": "new", "k": 20},
    {"task": "next", "near": CENTRE, "within_km": 2},
    {"near": (CENTRE[0] + 3, CENTRE[1]), "within_km": 20},
    {"scenario": "discover", "interests": ["books"]},
    {"scenario": "nearby", "near": CENTRE, "open_at": "2023-07-03T10:00"},
    {"category": "Zoo"},
    {"category": "drinks", "tags": ["vegan"]},
]


def somewhere(rng):
    """No two are equally far from a third, since which of those is its neighbour is left open."""
    north = rng.choice([0] * 9 + [3])
    return {"latitude": CENTRE[0] + north + rng.gauss(0, 0.01), "longitude": CENTRE[1] + rng.gauss(0, 0.01)}


def fill(store, rng, n_places):
    places = [
        {"poi": f"p{n}", "category": rng.choice(FIELDS["category"][:4])} | somewhere(rng) for n in range(n_places)
    ]
    rows = [(user, f"p{rng.randrange(100)}", START + 9000 * step) for user in USERS for step in range(20)]
    checkins = pd.DataFrame(rows, columns=["user", "poi", "time"])
    recbole_poi.import_checkins(checkins, store=store, pois=pd.DataFrame(places))


def change_some(live, rng, pois):
    if rng.random() < 0.15:
        with suppress(UserError):  # one of them was merged before
            live.merge(poi=rng.choice(pois), into=rng.choice(pois))
        return
    sent = []
    for _ in range(rng.choice([1, 1, 6])):
        fields = {name: rng.choice(values) for name, values in FIELDS.items() if rng.random() < 0.4}
        if rng.random() < 0.3:
            pois.append(f"new{len(pois)}")
            sent.append({"poi": pois[-1]} | fields | somewhere(rng))
        else:
            spot = rng.choice([{}, {}, somewhere(rng), somewhere(rng), {"latitude": None, "longitude": None}])
            sent.append({"poi": rng.choice(pois + pois[-8:] * 5)} | fields | spot)
    live.add_places(sent)


def made_anew(first, latest):
    """The first index's crowd with the mirror's places, by no step that follows a change."""
    stored = first.mirror.places
    rows = np.append(0, np.argsort(latest.places.ids.position[:-1])[-len(latest.places) + 1 :])
    columns = {name: values[rows] for name, values in stored.columns().items()}
    places = replace(Places.of(columns | {"added": stored.added[rows]}), ids=stored.ids.renumbered(rows))
    texts = list(dict.fromkeys([*first.places.category.texts, *columns["category"]]))
    places = replace(places, category=Labels(np.array(list(map(texts.index, columns["category"]))), texts))
    visitors, homelike = first.visits.attendance
    attended = Attendance(padded(visitors, len(places)), padded(homelike, len(places), True))

    index = copy(first)
    index._set_catalogue(Catalogue(places, attended, first.catalogue.privacy))
    index.counts = type(first.counts)(first.crowd)
    everything = np.arange(len(places))
    private = first.model.private_in_its_crowd(places, first.catalogue.privacy)[1]
    city = first.model_scorer.shortlister.city
    city = city.with_changes(everything, places.coordinates, places.category.codes.astype(int), private)
    city.neighbours = neighbours.Neighbours(places.coordinates, city.crowd.visitors)
    city.catalogue = city.catalogue._replace(neighbours_row=city.neighbours.row, neighbours=city.neighbours.table)
    city.surroundings = city.surroundings.for_places(len(places), keeps_cells=False)
    city.most_visited = MostVisited(city.crowd.visitors)
    shortlister = replace(first.model_scorer.shortlister, city=city)
    index._scoring = lambda catalogue: replace(first.model_scorer, shortlister=shortlister, shown=catalogue.shown)
    index._set_chain()
    return index


def answers(index):
    recommender = Recommender(index)
    found = [index.catalogue.hides_any, index.catalogue.n_shown, index.places.has_names]
    found += [index.catalogue.is_far(CENTRE[0] + north, CENTRE[1]) for north in range(6)]
    found += [index.catalogue.dated.tolist(), [getattr(index.places, name)[:].tolist() for name in LABELLED]]
    for request in REQUESTS:
        try:
            table = recommender.recommend([*USERS[:6], "nobody"], at=SOON, **request)
            found += [table.to_csv(), table.attrs]
        except UserError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize(("seed", "most_loose"), [(0, 10_000), (1, 10_000), (2, 5)])
def test_after_any_changes_of_places_an_index_answers_as_one_that_is_made_anew(tmp_path, monkeypatch, seed, most_loose):
    for module in (spots, neighbours):
        monkeypatch.setattr(module, "MOST_LOOSE", most_loose)
    monkeypatch.setattr(ids, "_MANY", most_loose)
    rng, pois = random.Random(seed), [f"p{number}" for number in range(130)]
    fill(store := tmp_path / "city.db", rng, len(pois))
    with recbole_poi.load(store=store, refresh_seconds=10**6) as live:
        first = live.index
        answers(first)
        for _ in range(8):
            earlier = live.index
            for _ in range(rng.choice([1, 1, 8])):
                change_some(live, rng, pois)
            followed = answers(live.index)
            assert followed == answers(made_anew(first, live.index))
            # A request that began earlier shares what HabitRank has looked up.
            answers(earlier)
            assert followed == answers(live.index)


def test_an_index_that_a_request_holds_stays_as_it_was(tmp_path):
    rng, pois = random.Random(0), [f"p{number}" for number in range(130)]
    fill(store := tmp_path / "city.db", rng, len(pois))
    with recbole_poi.load(store=store, refresh_seconds=10**6) as live:
        live.merge = lambda **_: None  # which changes histories, and those are always the latest
        held = []
        for turn in range(20):
            change_some(live, rng, pois)
            if turn % 7 == 3:
                held.append((live.index, answers(live.index)))
        assert all(answers(index) == before for index, before in held)


def test_a_change_of_one_place_makes_no_array_of_the_catalogues_size(tmp_path):
    """But for the first of its kind after a refresh."""
    rng = random.Random(0)
    fill(store := tmp_path / "city.db", rng, n_places := 100_000)
    with recbole_poi.load(store=store, refresh_seconds=10**6) as live:

        def peak_bytes(write):
            tracemalloc.start()
            live.add_places(write)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return peak

        peaks = []
        for turn in range(10):
            new = {"poi": f"new{turn}", "visibility": "public", "opening_hours": f"0{turn}:00-20:00"} | somewhere(rng)
            edit = {"poi": f"p{turn}", "name": "Other", "tags": [f"t{turn}"], "visibility": "private"}
            peaks.append([peak_bytes(write) for write in (new, edit, {"poi": "p9", "closed": turn % 2 == 0})])
        assert np.median(peaks, axis=0).max() < n_places


def test_a_servers_merge_finds_the_visitors_that_a_reading_of_all_check_ins_does(tmp_path):
    """The server goes by its crowd, which knows nothing of the writes since the last refresh."""
    rng, pois = random.Random(0), [f"p{number}" for number in range(25)]
    for name in ("served.db", "plain.db"):
        fill(tmp_path / name, random.Random(0), 100)
    with (
        recbole_poi.load(store=tmp_path / "served.db", refresh_seconds=10**6) as live,
        closing(Database(tmp_path / "plain.db")) as database,
    ):
        plain, moved = Operations(database), 0
        for turn in range(20):
            poi, into = pois.pop(rng.randrange(len(pois))), rng.choice(pois)
            for store in (live, plain):
                store.add_checkins([{"user": f"late{turn}", "poi": each, "time": START} for each in (poi, f"w{turn}")])
                store.merge(user=USERS[turn], poi=None, into=f"account{turn}")
            for old in (poi, f"w{turn}"):
                answer = live.merge(poi=old, into=into)
                assert answer == plain.merge(None, old, into)
                moved += answer["checkins"]
        assert moved > 200


def test_what_was_counted_of_another_store_is_not_trusted(tmp_path):
    for seed in (0, 1):
        fill(tmp_path / f"{seed}.db", random.Random(seed), 100)
    with recbole_poi.load(store=tmp_path / "0.db") as live, closing(Database(tmp_path / "1.db")) as database:
        assert Operations(database, counted=live.index.known_visitors).merge(None, "p1", "p2")["checkins"]
        mirror = Mirror().follow(database)
        assert mirror.places.ids.in_use[mirror.checkins(USERS).poi].all()


def test_a_snapshot_keeps_its_places_while_the_mirror_follows(tmp_path):
    rng, pois = random.Random(0), [f"p{number}" for number in range(100)]
    fill(store := tmp_path / "city.db", rng, len(pois))
    with recbole_poi.load(store=store, refresh_seconds=10**6) as live:
        for _ in range(3):
            snapshot = live.index.mirror.snapshot()
            before = pd.DataFrame(snapshot.places.columns())
            for _ in range(9):
                change_some(live, rng, pois)
            assert pd.DataFrame(snapshot.places.columns()).equals(before)
            del snapshot
            change_some(live, rng, pois)
        followed, read = live.index.mirror, Mirror().follow(live.live.database)
        assert pd.DataFrame(followed.places.columns()).equals(pd.DataFrame(read.places.columns()))
