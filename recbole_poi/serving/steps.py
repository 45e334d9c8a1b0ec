"""The reranking steps of scenarios and interests. They read only a source's order, so they work with any model."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, cycle, islice

import numpy as np

from recbole_poi.core.places import Places
from recbole_poi.serving.rerank import Draft, Entry, nearness

YOUNG = {"code": "young"}

_OTHERS_EVERY = 4  # of so many places, one is of none of the interests
_GROUP_VARIETY = 0.25  # a repeated group costs this share of what a repeated category does
_YOUNG_DRAWN = 100  # of the nearest
_YOUNG_QUARTER_AT_KM = 0.25


def varied(merit: np.ndarray, category: np.ndarray, group: np.ndarray, variety: float) -> np.ndarray:
    """With a `variety` of 1, the second best of a category keeps half of its merit, and the third a third."""
    merit = merit / (1 + variety * _better_of_its_kind(merit, category))
    return merit / (1 + _GROUP_VARIETY * variety * _better_of_its_kind(merit, group))


def _better_of_its_kind(merit: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """For each place: how many there are. Kind 0 is unknown, and so no kind."""
    order = np.lexsort((-merit, kind))
    in_order = kind[order]
    better = np.empty(len(order))
    better[order] = np.arange(len(order)) - in_order.searchsorted(in_order)
    return better * (kind > 0)


def sunk(entries: Iterator[Entry], last_seen: Mapping[int, int], by: int) -> Iterator[Entry]:
    """Seen places wait until so many others have passed, or all. Then those seen longest ago come first."""
    waiting: list[Entry] = []

    def unseen() -> Iterator[Entry]:
        for entry in entries:
            if entry[0] in last_seen:
                waiting.append(entry)
            else:
                yield entry

    yield from islice(unseen(), by)
    yield from sorted(waiting, key=lambda entry: last_seen[entry[0]])
    yield from entries


def shared_out(by_interest: Sequence[Iterator[Entry]], others: Iterator[Entry]) -> Iterator[Entry]:
    """The interests take turns. Once each has had one, every fourth place is of none of them."""
    turns = _in_turns(by_interest)
    yield from islice(turns, max(len(by_interest), _OTHERS_EVERY - 1))
    for other in others:
        yield other
        yield from islice(turns, _OTHERS_EVERY - 1)
    yield from turns


def _in_turns(lanes: Sequence[Iterator[Entry]]) -> Iterator[Entry]:
    """One that has run out leaves its turns to the others."""
    dry = 0
    for lane in cycle(lanes):
        entry = next(lane, None)
        dry = 0 if entry else dry + 1
        if entry:
            yield entry
        elif dry == len(lanes):
            return


def drawn(pois: np.ndarray, km: np.ndarray, places: Places, user: str, day: int) -> list[int]:
    """These young places in a random order, in which near ones tend to come first. It holds for a user and a day."""
    if len(pois) > _YOUNG_DRAWN:
        nearest = np.argpartition(km, _YOUNG_DRAWN)[:_YOUNG_DRAWN]
        pois, km = pois[nearest], km[nearest]
    # By id, since places' numbers change with every refresh, and each worker has its own.
    seed = hashlib.blake2b(f"{user}\n{day}\n".encode(), digest_size=4)
    luck = np.array([_uniform(seed.copy(), id) for id in places.ids.ids[pois]])
    wait = -np.log(luck) / nearness(km, _YOUNG_QUARTER_AT_KM)
    return pois[wait.argsort()].tolist()


def _uniform(seed: hashlib.blake2b, id: str) -> float:
    seed.update(id.encode())
    return (int.from_bytes(seed.digest(), "big") + 0.5) / 2**32


def with_young(entries: Iterator[Entry], young: list[int], one_in: int, draft: Draft) -> Iterator[Entry]:
    """The middle place of every `one_in` goes to the next of the `young`, unless that has come up by itself."""
    waiting = iter(young)
    turn = None
    for position in count():
        if position % one_in == 0:
            turn = next(waiting, None)
        if turn and position % one_in == (one_in - 1) // 2 and draft.takes((turn, 0.0, "")):
            yield turn, 0.0, [YOUNG]
        elif (entry := next(entries, None)) is None:
            if turn and draft.takes((turn, 0.0, "")):  # a model may be unable to rank it
                yield turn, 0.0, [YOUNG]
            return
        else:
            yield (turn, 0.0, [YOUNG]) if entry[0] == turn else entry
