"""Where a candidate lies: from the last check-ins, and among the places that the user goes to."""

import numpy as np

from recbole_poi.core.compiling import inlined
from recbole_poi.habitrank.arrays import POIArrays, QueryArrays
from recbole_poi.habitrank.calendar import hours_apart
from recbole_poi.habitrank.intrinsics import zeros
from recbole_poi.habitrank.loops import DEPTH, UNKNOWN_KM, bell, best, columns, squared_km

FEATURES = {
    "geography": {
        "km_from_last": 0.05,
        "km_from_second_last": 0.1,
        "km_from_favourite": 0.1,
        "km_from_nearest": 0.02,
        "visits_100m": 0.003,
        "visits_500m": 0.01,
        "visits_2km": 0.03,
        "visits_8km": 0.1,
        "places_100m": 0.003,
        "places_500m": 0.01,
        "places_2km": 0.03,
        "lately_300m": 0.01,
        "lately_2km": 0.03,
        "at_hour_500m": 0.01,
        "at_hour_2km": 0.03,
        "usual_step_km": 0.1,
        "last_step_km": 0.05,
        "short_steps": 0.05,
        "last_from_favourite": 0.1,
    }
}
ROW = columns(FEATURES)

_PLACES = 128  # of the history's POIs, the most visited
_STEPS = 30  # latest moves that give the usual step
_VISITS, _LATELY, _AT_HOUR = range(3, 6)  # the rows of a table of places, after their three coordinates


@inlined
def describe(
    queries: QueryArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    rows: np.ndarray,
) -> None:
    """A visited POI without coordinates is taken to be at the favourite's spot; an unvisited one, far from it all."""
    point = catalogue.point
    located = catalogue.located
    slot = catalogue.slot
    for q in range(len(queries.user)):
        history = queries.poi[queries.start[q] : queries.stop[q]]
        own = rows[start[q] : start[q + 1]]
        places = zeros(len(history), np.int32)
        count = 0
        visits = zeros(len(history), np.float32)
        lately = zeros(len(history), np.float32)
        at_hour = zeros(len(history), np.float32)
        at_any_hour = 0.5
        end = queries.stop[q] - 1
        clock_now = queries.clock[end] + queries.now[q] - queries.time[end]
        for age in range(len(history)):
            poi = history[-1 - age]
            if not slot[poi]:
                places[count] = poi
                slot[poi] = count + 1
                count += 1
            visits[slot[poi] - 1] += located[poi] / len(history)
            lately[slot[poi] - 1] += 4 / (4 + age) ** 2
            # Where the target's time is hidden, the check-in before each is compared with the last.
            step = end - age - (not queries.timed[q])
            if age < DEPTH and step >= queries.start[q]:
                alike = bell(hours_apart(queries.clock[step], clock_now) / 2)
                at_hour[slot[poi] - 1] += alike
                at_any_hour += alike
        kept = best(visits, _PLACES)
        spots = pois[start[q] : start[q + 1]].copy()
        favourite = places[kept[0]] if len(kept) else history[-1]
        for index, poi in enumerate(spots):
            if slot[poi] and not located[poi]:
                spots[index] = favourite
        for poi in places[:count]:
            slot[poi] = 0
        if not len(kept):
            for row in own:
                row.km_from_last = row.km_from_second_last = row.km_from_favourite = row.km_from_nearest = UNKNOWN_KM
            continue

        trail = zeros(min(len(history), _STEPS + 1), np.int32)  # latest first
        for age in range(len(trail)):
            trail[age] = history[-1 - age] if located[history[-1 - age]] else favourite
        _distances(point, trail, favourite, spots, own)
        table = zeros((6, len(kept)), np.float32)
        for index, place in enumerate(kept):
            for axis in range(3):
                table[axis, index] = point[places[place], axis]
            table[_VISITS, index] = visits[place]
            table[_LATELY, index] = lately[place]
            table[_AT_HOUR, index] = at_hour[place] / at_any_hour
        _densities(table, catalogue, spots, own)


@inlined
def _distances(point: np.ndarray, trail: np.ndarray, favourite: int, pois: np.ndarray, rows: np.ndarray) -> None:
    last = trail[0]
    second_last = trail[min(1, len(trail) - 1)]
    usual = 0.0
    short = 0.0
    for age in range(1, len(trail)):
        short += (trail[age - 1] != trail[age] and squared_km(point, trail[age - 1], trail[age]) < 0.3**2) / len(trail)
    for age in range(1, len(trail)):  # a mean of fourth roots, which one flight doesn't sway
        usual += squared_km(point, trail[age - 1], trail[age]) ** 0.125 / (len(trail) - 1)
    for index, row in enumerate(rows):
        row.km_from_last = np.sqrt(squared_km(point, last, pois[index]))
        row.km_from_second_last = np.sqrt(squared_km(point, second_last, pois[index]))
        row.km_from_favourite = np.sqrt(squared_km(point, favourite, pois[index]))
        row.last_from_favourite = np.sqrt(squared_km(point, favourite, last))
        row.last_step_km = np.sqrt(squared_km(point, last, second_last))
        row.short_steps = short
        row.usual_step_km = usual**4
        row.km_from_nearest = UNKNOWN_KM


@inlined
def _densities(table: np.ndarray, catalogue: POIArrays, pois: np.ndarray, rows: np.ndarray) -> None:
    """How much of the history lies around each POI. All in float32, and with the POIs innermost, to be vectorised."""
    count = len(pois)
    one = np.float32(1)
    each = np.float32(1 / table.shape[1])
    x, y, z = zeros(count, np.float32), zeros(count, np.float32), zeros(count, np.float32)
    for index, poi in enumerate(pois):
        x[index], y[index], z[index] = catalogue.point[poi, 0], catalogue.point[poi, 1], catalogue.point[poi, 2]
    squared = zeros(count, np.float32)
    nearest = zeros(count, np.float32)
    for index in range(count):
        nearest[index] = 1e9
    sums = zeros((11, count), np.float32)
    for place in range(table.shape[1]):
        a, b, c = table[0, place], table[1, place], table[2, place]
        visits = table[_VISITS, place]
        lately = table[_LATELY, place]
        at_hour = table[_AT_HOUR, place]
        for index in range(count):
            squared[index] = (x[index] - a) ** 2 + (y[index] - b) ** 2 + (z[index] - c) ** 2
            nearest[index] = min(nearest[index], squared[index])
        weights = (visits, visits, visits, visits, each, each, each, lately, lately, at_hour, at_hour)
        for kernel, km in enumerate((0.1, 0.5, 2.0, 8.0, 0.1, 0.5, 2.0, 0.3, 2.0, 0.5, 2.0)):
            weight = weights[kernel]
            sharpness = np.float32(1 / km**2)
            for index in range(count):
                sums[kernel, index] += weight / (one + sharpness * squared[index])
    for index, row in enumerate(rows):
        if catalogue.located[pois[index]]:
            row.km_from_nearest = np.sqrt(nearest[index])
            row.visits_100m = sums[0, index]
            row.visits_500m = sums[1, index]
            row.visits_2km = sums[2, index]
            row.visits_8km = sums[3, index]
            row.places_100m = sums[4, index]
            row.places_500m = sums[5, index]
            row.places_2km = sums[6, index]
            row.lately_300m = sums[7, index]
            row.lately_2km = sums[8, index]
            row.at_hour_500m = sums[9, index]
            row.at_hour_2km = sums[10, index]
