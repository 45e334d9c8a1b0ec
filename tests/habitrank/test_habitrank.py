from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recbole_poi.core.errors import UserError
from recbole_poi.core.tasks import TASKS
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.data.corpus import PlaceTensors
from recbole_poi.data.eligibility import Eligibility
from recbole_poi.data.queries import Queries
from recbole_poi.data.timelines import Timelines
from recbole_poi.geo import haversine_km
from recbole_poi.habitrank import category_use, city_priors, surroundings
from recbole_poi.habitrank.arrays import CandidateRules
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.features import GROUP_OF, GROUPS, N_OWN, NAMES
from recbole_poi.habitrank.loops import best
from recbole_poi.habitrank.network import HEADS
from recbole_poi.models.habitrank import training
from tests.building import trained, training_queries, untrained
from tests.cities import write_dataset

pytestmark = pytest.mark.xdist_group("HabitRank")  # one worker compiles its loops

MONDAY = 1_699_833_600  # midnight, UTC
FEW = {"visited_candidates": 4, "new_candidates": 6}
# The features that pool people's visits, and are held to checks of their own. Named, so that no new one joins unseen.
CITY_RATES = {"usual_chance", "usual_return", "usual_exploring", "usual_reach", "usual_trails"}
VISITORS_AROUND = {"visitors_100m", "visitors_400m", "visitors_2km", "visitors_6km"}
VISITORS_AROUND |= {"kind_visitors_400m", "kind_visitors_2km"}
CATEGORY_RATES = {"kind_busy_now", "kind_busy_soon", "kind_busy_today", "kind_returns", "kind_variety", "kind_draw"}
CATEGORY_RATES |= {"kind_crowd_share", "kind_follows"}
CROWD_RATES = {"crowd_awake_now", "crowd_awake_soon", "crowd_returns", "crowd_stays", "crowd_size"}
RATES_OF_THE_HISTORY = {"last_kind_returns", "own_visitors"}
ALL_TRAINING = {"split": "last", "min_user_checkins": 1, "topk": 1}
# A street that runs north, a POI every 111 m.
STREET = [(f"p{spot}", 48 + spot / 1000, 11, "bar" if spot % 2 else "gym") for spot in range(1, 10)]
STREET.append(("q", 50, 11, "inn"))


def walk(user, spots, start=MONDAY + 9 * HOUR, step=DAY):
    """Check-ins at those POIs, and two more that `split: last` keeps out of training."""
    return [(user, f"p{spot}", start + number * step) for number, spot in enumerate([*spots, 9, 9])]


def street(tmp_path, *walks, pois=STREET, friends=None, name="street"):
    """Somebody from out of town passes every POI after training, so that POI pN has the number N."""
    late = [
        (f"z{spot}", poi, MONDAY + day * DAY)
        for spot in range(1, 10)
        for day, poi in enumerate(["q", f"p{spot}", f"p{spot}"], 900)
    ]
    write_dataset(tmp_path, name, [row for rows in walks for row in rows] + late, pois, friends)
    return {"dataset": name, "data_path": str(tmp_path), **ALL_TRAINING}


def one_query(task, pois, times=None, user=0, at=None):
    times = times or [MONDAY + 9 * HOUR + day * DAY for day in range(len(pois))]
    fields = {"poi": torch.tensor(pois), "time": torch.tensor(times).double(), "utc_offset": torch.zeros(len(pois))}
    fields["rating"] = torch.ones(len(pois))
    history = Timelines(torch.tensor([0, 0, len(pois)]), fields).histories(torch.tensor([1]))
    return Queries(TASKS[task], torch.tensor([user]), history, at and torch.tensor([at]).double())


def described(model, queries, training=False):
    everything = np.arange(model.n_items) > 0
    model.city.prepare(queries)
    rules = CandidateRules(everything, everything, model.city.most_visited.order, 99, 99, 99, training)
    drawn = model.city.draw(queries, rules)
    return drawn, model.city.describe(queries, drawn)


def by_poi(drawn, pairs):
    return {poi: dict(zip(NAMES, row, strict=True)) for poi, row in zip(drawn.poi, pairs.tolist(), strict=True)}


def facts(fit, queries):
    """POI -> feature -> value, for one query."""
    return by_poi(*described(fit.model, fit.model._queries(fit.ranker.fields.batch(queries))))


def reasons(fit, queries, pois):
    return fit.model.explain(fit.ranker.fields.batch(queries), torch.tensor([pois]))[0]


@pytest.fixture(scope="module")
def city(planted):
    fitted = trained("HabitRank", **planted, use_gpu=False, HabitRank=FEW)
    return fitted, {task: eval_set.queries for task, eval_set in fitted.test_data.by_task.items()}


@given(st.lists(st.sampled_from([0, 0.5, 0.51, 1, 1e-9, 3e7]) | st.floats(2**-30, 2**30, width=32)), st.integers(0, 9))
def test_the_best_are_the_highest_positive_scores_and_ties_keep_their_order(scores, count):
    scores = np.array(scores, np.float32)
    assert best(scores, count).tolist() == [i for i in np.argsort(-scores, kind="stable") if scores[i] > 0][:count]


def test_features_match_a_case_worked_by_hand(tmp_path):
    people = walk("ann", [1, 2, 1, 2, 3, 1]), walk("bob", [1, 4, 4]), walk("cy", [1, 4, 4, 2]), walk("dee", [1, 4, 4])
    fit = untrained("HabitRank", **street(tmp_path, *people, friends=[("ann", "bob"), ("ann", "cy"), ("ann", "dee")]))
    found = facts(fit, training_queries(fit, "next")[:1])
    expected = {
        2: {"visits": 2, "days": 2, "share": 1 / 3, "steps_since": 2, "after_last": 2, "visitors": 0, "followed": 0},
        4: {"visits": 0, "visitors": 3, "regulars": 3, "followed": 3, "friends": 3, "km_from_last": 0.334},
        1: {"is_last": 1, "at_hour": 2, "kind_share": 4 / 7, "distinct": 3, "exploring": 0.5, "visitors": 3},
    }
    for poi, values in expected.items():
        assert {name: found[poi][name] for name in values} == pytest.approx(values, abs=2e-3)


def with_and_without_a_future(tmp_path, past, future, others):
    """Ann's candidates after `past`, as in `facts`: in training, and in a city where she has no later check-ins."""
    whole = untrained("HabitRank", **street(tmp_path, walk("ann", past + future), *others))
    queries = training.training_queries(whole.dataset.timelines, 99, False).split(1)
    query = next(one for one in queries if one.user[0] == 1 and one.stop[0] - one.start[0] == len(past))
    ended = untrained("HabitRank", **street(tmp_path, walk("ann", past), *others, name="ended"))
    return by_poi(*described(whole.model, query, training=True)), facts(ended, training_queries(ended)[:1])


def differing(one, other):
    return {name for name in NAMES if one[name] != other[name]}


# 1 and 2 have three visitors besides ann, 3 has four, 4 has three, and 5 has one.
AROUND_ANN = (
    walk("bob", [1, 4, 4, 2, 5, 3], step=HOUR),
    walk("cy", [2, 1, 4, 2, 3]),
    walk("dee", [1, 4, 2, 3]),
    walk("eve", [3, 3]),
)


@pytest.mark.parametrize(
    "future",
    [[1, 2, 2], [5, 5, 1], [6, 2], [3, 3, 6, 2], [4, 4, 6, 2]],
    ids=["returns", "a rare place", "hers alone", "a common place", "common only with her"],
)
def test_a_training_query_is_described_as_if_the_user_had_no_later_checkins_but_for_the_citys_rates(tmp_path, future):
    learnt, scored = with_and_without_a_future(tmp_path, [1, 2, 1], future, AROUND_ANN)
    assert sorted(learnt) == [1, 2, 3, 4, 5, 10]  # not 6, where only ann will go
    for poi in learnt:
        assert differing(learnt[poi], scored[poi]) <= CITY_RATES


def test_the_citys_rates_tell_a_training_query_nothing_of_which_place_comes_next(tmp_path):
    """3 and 5 are equally far from 4, and she would be the first to go to either from there."""
    others = walk("bob", [3, 1, 1]), walk("cy", [5, 2, 1, 4])
    one, _ = with_and_without_a_future(tmp_path / "one", [1, 2, 4], [3, 3, 4], others)
    other, _ = with_and_without_a_future(tmp_path / "other", [1, 2, 4], [5, 5, 4], others)
    assert {3, 5} <= one.keys()
    assert one == other


def test_a_place_that_only_the_user_will_visit_displaces_no_neighbour_of_the_last(tmp_path):
    others = [walk("bob", [2, 3, 4]), *(walk(name, [6, 8]) for name in ("cy", "dee", "eve"))]
    learnt, scored = with_and_without_a_future(tmp_path, [2, 1], [5], others)
    assert learnt[8]["around_next_door"] > 0
    for poi in learnt:
        assert differing(learnt[poi], scored[poi]) <= CITY_RATES


def test_a_users_surroundings_are_those_of_the_city_without_them(tmp_path):
    history = [1, 3, 4, 2]
    with_her = untrained("HabitRank", **street(tmp_path, walk("ann", history), *AROUND_ANN))
    without = untrained("HabitRank", **street(tmp_path, *AROUND_ANN, name="without"))
    hers = facts(with_her, one_query("next", history, user=1))
    a_strangers = facts(with_her, one_query("next", history))
    expected = facts(without, one_query("next", history))
    names = set(surroundings.ROW.names)
    assert not any(differing(hers[poi], expected[poi]) & names for poi in expected)
    assert differing(a_strangers[1], expected[1]) >= {"visitors_2km", "rivals_2km"}


@pytest.mark.parametrize(
    ("category", "routines", "told"),
    [
        ("gym", [[1, 4]] * 3, {4}),
        ("Home (private)", [[1, 4]] * 3, set()),
        ("gym", [[1, 4, 1, 4, 1, 4]] * 2 + [[4]], set()),  # too few visitors, however often they come
        ("gym", [[1, 4], [1, 4], [1, 5], [4], [5], [5]], set()),  # too few behind each candidate
    ],
)
def test_the_crowd_tells_only_what_three_people_did_at_a_place_that_is_not_private(tmp_path, category, routines, told):
    people = [walk(f"u{number}", routine) for number, routine in enumerate(routines)]
    fit = untrained("HabitRank", **street(tmp_path, *people, pois=[(*STREET[0][:3], category), *STREET[1:]]))
    walked = [name for name, group in zip(NAMES, GROUP_OF, strict=True) if group in ("similar_users", "crowd_moves")]
    found = facts(fit, one_query("next", [1]))
    assert {poi for poi in (4, 5) if any(found[poi][name] for name in walked)} == told


@pytest.mark.parametrize("changes", [{"epochs": 2}, {"passes": 2}, {"learner": "sgd"}])
def test_epochs_and_learner_change_the_fit(city, planted, changes):
    weights = trained("HabitRank", **planted, use_gpu=False, HabitRank=FEW | changes).model.scorer.first.weight
    assert not torch.equal(weights, city[0].model.scorer.first.weight)


def test_no_score_falls_as_any_of_the_crowds_features_rises(city):
    fit, queries = city
    network = fit.model.in_numpy().usual
    _, features = described(fit.model, fit.model._queries(fit.ranker.fields.batch(queries["future"])))
    for head in HEADS:
        before = network.scores(features, head)
        for column in range(N_OWN, len(NAMES)):
            raised = features + np.float32(np.arange(len(NAMES)) == column)
            assert (network.scores(raised, head) >= before).all(), NAMES[column]


def test_the_network_scores_in_numpy_what_it_scores_in_torch(city):
    fit, queries = city
    _, features = described(fit.model, fit.model._queries(fit.ranker.fields.batch(queries["next"])))
    trained_network = deepcopy(fit.model.scorer)
    compressed = trained_network.compress(torch.from_numpy(features)).double()
    in_numpy = np.column_stack([fit.model.in_numpy().usual.scores(features, head) for head in HEADS])
    assert in_numpy == pytest.approx(trained_network.double()(compressed).detach().numpy(), rel=5e-7, abs=5e-6)
    assert in_numpy.std() > 0.5


@pytest.mark.parametrize("visits", [[5], [5, 5, 5], [1, 5], [5, 7, 8]])
def test_a_further_visitor_shows_in_no_own_feature_of_that_poi_alone_and_lowers_none_of_its_counts(tmp_path, visits):
    """Ratios such as a revisit rate would fall, and let the network work the number of visitors out."""
    people = walk("bob", [1, 5, 5, 2]), walk("cy", [2, 1, 3, 7, 8]), walk("eve", [1, 5, 2]), walk("fay", [2, 1, 5])
    query = one_query("next", [2, 1], [MONDAY + DAY, MONDAY + 2 * DAY])
    pois = [*STREET[:2], ("p3", *STREET[4][1:]), *STREET[3:]]  # p3 is the twin of p5, and has fewer visitors
    fewer, more = (
        facts(untrained("HabitRank", **street(tmp_path, *people, *newcomers, pois=pois, name=name)), query)
        for name, newcomers in (("fewer", []), ("more", [walk("dee", visits)]))
    )
    before, after, twin = fewer[5], more[5], more[3]
    assert after["visitors"] == before["visitors"] + 1 > twin["visitors"]

    # Pooled rates move, but they are the same for a place without those visitors.
    rates = CITY_RATES | CATEGORY_RATES | CROWD_RATES | RATES_OF_THE_HISTORY
    assert not differing(after, twin) & rates
    # Of the newcomer's other places, only 1 has enough visitors to count in the surroundings.
    around = VISITORS_AROUND if 1 in visits else set()
    assert differing(before, after) & set(NAMES[:N_OWN]) <= rates | around
    assert all(0 <= after[name] - before[name] <= 1 for name in around)

    # The walks' shares are left out where the newcomer is a similar user, who takes weight from the others.
    counts = [name for name, group in zip(NAMES, GROUP_OF, strict=True) if group == "popularity" or 1 not in visits]
    assert all(after[name] >= before[name] for name in set(counts) - rates)


@pytest.mark.parametrize("task", TASKS)
def test_lists_and_scores_are_exactly_the_same_in_any_batch(city, task):
    fit, queries = city[0], city[1][task][:40]
    together = fit.ranker.top_k(queries, 5)
    alone = [fit.ranker.top_k(queries[row : row + 1], 5) for row in range(len(queries))]
    assert torch.equal(together.poi, torch.cat([lists.poi for lists in alone]))
    assert torch.equal(together.score, torch.cat([lists.score for lists in alone]))


def test_asking_again_gives_the_same_lists_and_leaves_the_scratch_clean(city):
    fit, queries = city[0], city[1]["next"]
    assert torch.equal(fit.ranker.top_k(queries, 5).score, fit.ranker.top_k(queries, 5).score)
    model = fit.model.city
    scratch = model.catalogue.slot, model.catalogue.marked, model.crowd.likeness, model.surroundings.own
    assert not any(each.any() for each in scratch)


def test_a_query_scores_only_its_candidates_and_a_longer_list_draws_more(city):
    fit, queries = city[0], city[1]["future"]
    shortlist = fit.model.shortlist(fit.ranker.fields.batch(queries), 3, Eligibility(fit.ranker.known))
    assert shortlist.row.bincount().max() == sum(FEW.values())
    assert (fit.ranker.top_k(queries, 40).poi > 0).all()


def test_the_full_scores_agree_with_the_shortlist(city):
    fit, queries = city[0], city[1]["next"]
    assert torch.equal(fit.ranker.scores(queries).topk(4).values.double(), fit.ranker.top_k(queries, 4).score)


def test_a_filter_far_from_the_history_still_gives_a_full_list(city):
    fit, queries = city[0], city[1]["future"][:1]
    coordinates = fit.dataset.coordinates
    allowed = haversine_km(coordinates, coordinates[-1]) < 3
    assert not allowed[queries.history.flat()].any()
    listed = fit.ranker.rank(queries, 12, Eligibility(fit.ranker.known, allowed=allowed))[0][0]
    assert sorted(listed[listed > 0].tolist()) == (allowed & fit.ranker.known).nonzero()[:, 0].tolist()


def test_adopted_pois_are_ranked_by_their_place_and_by_visits_to_them(planted):
    fit = trained("HabitRank", **planted, use_gpu=False)
    old, query = fit.dataset.places, one_query("next", [1, 2, 3])
    before = fit.ranker.top_k(query, 10)
    far, near, nowhere = range(len(old), len(old) + 3)
    spots = torch.stack([old.coordinates[-1], old.coordinates[3], torch.full((2,), torch.nan)])
    category, private = torch.cat([old.category, torch.tensor([1, 1, 99])]), torch.zeros(nowhere + 1, dtype=torch.bool)
    places = PlaceTensors(torch.cat([old.coordinates, spots]), category, 100, private)
    fit.model.adopt_places(places)
    known = torch.cat([fit.ranker.known, torch.zeros(3, dtype=torch.bool)])
    assert torch.equal(fit.ranker.rank(query, 10, Eligibility(known))[1], before.score)
    listed = fit.ranker.rank(query, 3, Eligibility(~private, allowed=torch.arange(nowhere + 1) >= far))[0][0].tolist()
    assert listed[0] == near
    assert set(listed) == {far, near, nowhere}
    assert nowhere in fit.ranker.rank(one_query("future", [nowhere, 1] * 5), 2, Eligibility(~private))[0]


def test_a_history_beyond_the_catalogue_is_refused(city):
    with pytest.raises(ValueError, match="POI numbers below"):
        city[0].ranker.top_k(one_query("next", [1, 999]), 3)


def test_told_the_time_it_picks_the_place_of_that_hour(tmp_path):
    """Everybody has a morning place and an evening one, and goes to either, at random, every third day."""
    random, people = np.random.default_rng(0), []
    for user in range(30):
        spots = random.permutation(8)[:2] + 1
        people += [
            (f"u{user}", f"p{spots[late]}", MONDAY + 3 * day * DAY + (8 + 12 * late) * HOUR)
            for day, late in enumerate(random.integers(2, size=30))
        ]
    hits, weights = {}, {}
    for told in (False, True):
        fitted = trained("HabitRank", **street(tmp_path, people) | {"split": "user", "query_time": told})
        hits[told], weights[told] = fitted.trainer.progress.best_figures["next"]["hit@1"], fitted.model.state_dict()
    assert hits[False] < 0.7
    assert hits[True] > 0.95
    torch.testing.assert_close(weights[False], weights[True])  # both heads are always learnt


def test_reasons_state_what_is_so(tmp_path):
    people = walk("bob", [1, 4, 1, 5]), walk("cy", [1, 4, 8]), walk("dee", [1, 4])
    fit = untrained("HabitRank", **street(tmp_path, *people, friends=[("bob", "cy")]), query_time=True)
    history = [2, 1, 2, 3, 1, 2, 1]
    told = reasons(fit, one_query("next", history, at=MONDAY + 9 * DAY + 10 * HOUR), [4, 0, 6])
    assert told == ["others often go there next, visited by people of similar taste", "", ""]
    assert reasons(fit, one_query("new", history), [4]) == ["visited by people of similar taste"]
    assert reasons(fit, one_query("new", [1], user=1), [8]) == [""]  # and not "by a friend"


def test_a_category_is_described_by_what_three_other_people_do_there(tmp_path):
    """Bars (odd) follow gyms (even) in the evening, and nobody returns to one."""
    times = [MONDAY + hour * HOUR for hour in (8, 20, 32, 44, 900, 901)]
    routines = {"ann": [2, 1, 2, 3], "bob": [4, 3, 4, 5], "cy": [6, 5, 6, 7]}
    people = [
        [(user, f"p{spot}", at) for spot, at in zip([*spots, 9, 9], times, strict=True)]
        for user, spots in routines.items()
    ]
    fit = untrained("HabitRank", **street(tmp_path, *people))
    evening = {"times": [MONDAY + 8 * HOUR], "at": MONDAY + 20 * HOUR}
    found = facts(fit, one_query("next", [2], **evening))
    bar, gym = found[3], found[4]
    assert bar["kind_busy_now"] > 1 > gym["kind_busy_now"]
    assert bar["kind_follows"] > 1 > gym["kind_follows"]
    assert (bar["kind_returns"], gym["kind_returns"]) == pytest.approx((30 / 18 / 16, (3 + 30 / 18) / 13))
    assert (bar["kind_variety"], gym["kind_variety"]) == (1, 0)
    to_one_of_the_three = facts(fit, one_query("next", [2], user=1, **evening))[3]
    assert not any(to_one_of_the_three[name] for name in category_use.FEATURES["category"])


@pytest.mark.parametrize(
    ("category", "people", "counted", "of_its_kind"),
    [("bar", 5, 5, 5), ("gym", 4, 4, 0), ("bar", 3, 0, 0), ("Home (private)", 5, 0, 0)],
)
@pytest.mark.parametrize("own_visitors", [1, 6])
def test_surroundings_count_the_visitors_of_other_common_places(
    tmp_path, category, people, counted, of_its_kind, own_visitors
):
    """p1 and p2 stand at the middle of a cell of every grid, and the others far off."""
    pois = [("p1", 0, 0, "bar"), ("p2", 0, 0, category), *STREET[2:]]
    walks = [walk(f"a{n}", [1, 3]) for n in range(own_visitors)] + [walk(f"b{n}", [2, 2, 3]) for n in range(people)]
    found = facts(untrained("HabitRank", **street(tmp_path, *walks, pois=pois)), one_query("next", [1]))[1]
    assert [found[name] for name in surroundings.ROW.names] == [counted] * 4 + [of_its_kind] * 2 + [counted > 0] * 4


@pytest.mark.parametrize("latitude", [0, 48, -70])
def test_surroundings_reach_as_far_east_as_north_and_follow_a_place_that_moves(tmp_path, latitude):
    def east(km):
        return -73 + km / 111.2 / np.cos(np.radians(latitude))

    spots = [(latitude, east(0)), (latitude, east(0.75)), (latitude + 0.75 / 111.2, east(0)), (latitude, east(15))]
    pois = [(f"p{number}", *spot, "bar") for number, spot in enumerate(spots, 1)] + STREET[4:]
    people = [walk(f"u{n}", [1, 1]) for n in range(4)]
    fit = untrained("HabitRank", **street(tmp_path, *people, walk("ann", [2, 3, 4]), pois=pois))
    found = facts(fit, one_query("next", [2, 3, 4]))
    assert all(found[poi]["visitors_400m"] == 0 < found[poi]["visitors_2km"] for poi in (2, 3))
    assert found[4]["visitors_6km"] == 0
    coordinates = fit.dataset.places.coordinates.clone()
    coordinates[4] = coordinates[2]
    fit.model.adopt_places(replace(fit.dataset.places, coordinates=coordinates))
    assert facts(fit, one_query("next", [4]))[4]["visitors_2km"] == found[2]["visitors_2km"]


@given(st.lists(st.lists(st.integers(1, 4), max_size=30), min_size=1, max_size=4))
def test_the_chance_of_a_return_is_what_counting_every_cut_gives(routines):
    cases, hits = np.zeros((2, len(city_priors.VISITS), len(city_priors.STEPS_SINCE)))
    for routine in routines:
        for stop in range(1, len(routine)):
            for poi in set(history := routine[:stop]):
                cell = (
                    (history.count(poi) >= city_priors.VISITS).sum() - 1,
                    (history[::-1].index(poi) >= city_priors.STEPS_SINCE).sum() - 1,
                )
                cases[cell] += 1
                hits[cell] += routine[stop] == poi
    offsets = np.cumsum([0, 0, *map(len, routines)])  # user 0 is nobody
    pois = torch.tensor([poi for routine in routines for poi in routine], dtype=torch.long)
    fields = {"poi": pois, "time": torch.arange(len(pois)).double(), "utc_offset": torch.zeros(len(pois))}
    checkins = Timelines(torch.from_numpy(offsets), fields).numpy()
    found = City(checkins, np.zeros((0, 2), int), None, np.zeros(5, int), 1, np.zeros(5, bool)).priors
    assert found.chance == pytest.approx((hits + 6 / (2 + city_priors.STEPS_SINCE)) / (cases + 20))


@pytest.mark.parametrize("group", GROUPS)
def test_a_group_that_is_switched_off_changes_no_score(planted, group):
    fit = untrained("HabitRank", **planted, use_gpu=False, without_features=[group])
    _, pairs = described(fit.model, fit.model._queries(fit.ranker.fields.batch(training_queries(fit))))
    in_group, network = np.float32([each == group for each in GROUP_OF]), fit.model.in_numpy().usual
    for head in HEADS:
        before = network.scores(pairs, head)
        assert np.array_equal(network.scores(pairs + in_group, head), before)
        assert not np.array_equal(network.scores(pairs + (1 - in_group), head), before)


@pytest.mark.parametrize(
    "pois", [None, [(poi, 48, 11) for poi, *_ in STREET]], ids=["no coordinates", "one spot and no categories"]
)
def test_a_handful_of_checkins_on_one_date_is_enough_to_list_a_habit_first(tmp_path, pois):
    people = walk("ann", [1, 2, 1, 1, 3, 1], step=0), walk("bob", [2], step=0)
    fit = trained("HabitRank", **street(tmp_path, *people, pois=pois), repeat_seconds=0)
    lists = fit.ranker.top_k(training_queries(fit)[:1], 3)
    assert lists.poi[0, 0] == 1
    assert lists.score.isfinite().all()


def test_data_without_two_checkins_in_a_row_is_refused(tmp_path):
    with pytest.raises(UserError, match="nothing to learn from"):
        trained("HabitRank", **street(tmp_path, walk("ann", [1]), walk("bob", [2])))


def test_two_threads_give_the_batches_and_the_lists_of_one(planted):
    fit, before = (
        untrained("HabitRank-Pretrained", **planted, train_batch_size=64, use_gpu=False).train(),
        torch.get_num_threads(),
    )
    queries, results = fit.test_data.by_task["next"].queries, []
    assert len(queries) > 100
    try:
        for threads in (2, 1):
            torch.set_num_threads(threads), torch.manual_seed(0)
            results.append((fit.model.training_batches(fit.dataset, 500), fit.ranker.top_k(queries, 10)))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)
