"""Storing the check-ins of files, which may be older than the deletions and corrections that the store has."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import delete, select, update

from recbole_poi.core.errors import UserError
from recbole_poi.core.times import HOUR
from recbole_poi.sources.contents import Contents
from recbole_poi.store.adding_checkins import insert_checkins
from recbole_poi.store.database import IDS, Query, Record, execute_with, rows_with
from recbole_poi.store.deleting import places_of_deletions, strike_off
from recbole_poi.store.forgetting import erase_unvisited
from recbole_poi.store.provenance import Provenance
from recbole_poi.store.ratings import NOT_THE_VISITORS, RatingScale
from recbole_poi.store.schema import CHECKINS, FEEDBACK, UNRECORDED, checkins, deletions, places
from recbole_poi.store.writing import Write

_KEY = ["visitor", "milliseconds", "place"]
_ZONES_APART = 26_000 * HOUR  # milliseconds, at most
_AGREEING_PLACES = 20  # so many don't get one rating from all of their visitors by chance
_ALIKE_RATINGS = 20  # implicit feedback is often written with a rating of 1 in every row
_COPIED_STARS = "Ratings come from the POI table"  # begins a note of the converter's, which atomic files keep
_USERS_AT_ONCE = 2000


class Stored(NamedTuple):
    new: int = 0
    corrected: int = 0  # ratings
    deleted: int = 0  # rows that stay out, since they were deleted from the store
    replaced: int = 0  # rows of an earlier import that went


def verdicts(rows: pd.DataFrame, contents: Contents, scale: RatingScale) -> np.ndarray | None:
    """By row: whether its rating is a dislike, or None without one. None as a whole unless they are the visitors'."""
    if "rating" not in rows or any(note.startswith((_COPIED_STARS, NOT_THE_VISITORS)) for note in contents.notes):
        return None
    rated = rows[rows["rating"].notna()]
    if len(rated) >= _ALIKE_RATINGS and rated["rating"].nunique() == 1 and scale.is_low(rated["rating"].iloc[0]):
        contents.remarks.append("All ratings are the same, so they are taken to mark visits, and are no dislikes.")
        return None
    by_place = rated.groupby("poi", observed=True)[["user", "rating"]].nunique()
    if (by_place["rating"] == 1).all() and (by_place["user"] > 1).sum() >= _AGREEING_PLACES:
        contents.remarks.append("Each place has one rating from all, so they are taken as its stars, and no dislikes.")
        return None
    if len(outside := rated["rating"][~scale.holds(rated["rating"])]):
        raise UserError(
            f"Ratings outside --rating_scale={scale}: {len(outside):,}, from {outside.min():g} to {outside.max():g}. "
            "Nothing was imported. Name your scale, as in --rating_scale=1,10; empty the cells that stand for no "
            "rating; or leave the ratings out with --columns=rating:"
        )
    is_low = scale.is_low(rows["rating"])
    if is_low.any():
        contents.remarks.append(
            f"Ratings that are dislikes by --rating_scale={scale}: {is_low.sum():,} of {len(rated):,}. If they aren't "
            "the visitors' own verdicts, import again with --replace --columns=rating:"
        )
    return is_low.astype("boolean").mask(rows["rating"].isna()).to_numpy(object, na_value=None)


def store_checkins(write: Write, rows: pd.DataFrame, provenance: Provenance) -> Stored:
    """`rows` have the columns of the table `checkins`, or some of them."""
    replaced = _remove_earlier(write, provenance) if provenance.replace else rows[:0]
    is_deleted = _were_deleted(write, rows, replaced, provenance)
    rows = rows[~is_deleted] if is_deleted.any() else rows
    columns = {name: rows[name].to_numpy() for name in rows} | {"source": np.full(len(rows), provenance.source)}
    if "rating" in rows:
        columns["rating"] = rows["rating"].to_numpy(object, na_value=None)
    new = insert_checkins(write, checkins, columns)
    corrected = shared = 0
    if new < len(rows):
        shared = len(rows) - new - int(rows.duplicated(_KEY).sum()) - _adopt_unrecorded(write, rows, provenance.source)
        if "disliked" in rows:
            batches = rows.groupby(rows["visitor"] // _USERS_AT_ONCE)
            corrected = sum(_correct_ratings(write, some, provenance.source) for _, some in batches)
    provenance.record(new, shared)
    if len(replaced):
        unlisted = select(places).where(places.c.number.in_(IDS), ~places.c.listed)
        erase_unvisited(write, rows_with(write.connection, unlisted, set(replaced["place"]) - set(rows["place"])))
    return Stored(new, corrected, int(is_deleted.sum()), len(replaced))


def _remove_earlier(write: Write, provenance: Provenance) -> pd.DataFrame:
    theirs = checkins.c.source.in_(provenance.earlier_sources)
    removed = whole_numbers(write.connection.execute(select(*checkins.c[*_KEY]).where(theirs)), _KEY)
    write.connection.execute(delete(checkins).where(theirs))
    write.revise(removed["visitor"].unique().tolist(), CHECKINS, FEEDBACK)
    return removed


def _were_deleted(write: Write, rows: pd.DataFrame, replaced: pd.DataFrame, provenance: Provenance) -> np.ndarray:
    """By row."""
    is_deleted = np.zeros(len(rows), bool)
    visitors = [] if write.erasures.is_empty else rows["visitor"].unique().tolist()
    if not (
        noted := list(rows_with(write.connection, select(deletions).where(deletions.c.visitor.in_(IDS)), visitors))
    ):
        return is_deleted
    theirs = rows["visitor"].isin({row.visitor for row in noted}).to_numpy()
    named = select(places.c.id, places.c.number).where(places.c.number.in_(IDS))
    among = rows_with(write.connection, named, rows["place"][theirs].unique().tolist())
    deleted = pd.DataFrame(noted).assign(place=places_of_deletions(write, noted, among))
    if provenance.replace:
        deleted = _move_deletions(write, deleted, replaced, rows[theirs], provenance)
    is_deleted[theirs] = _is_among(rows[theirs], deleted)
    return is_deleted


def _is_among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(rows[_KEY]).isin(pd.MultiIndex.from_frame(others[_KEY]))


def _move_deletions(
    write: Write, deleted: pd.DataFrame, replaced: pd.DataFrame, rows: pd.DataFrame, provenance: Provenance
) -> pd.DataFrame:
    """Their old times stay on record, since backups have those, unless one is now that of another check-in."""
    is_earlier = deleted["source"].isin(provenance.earlier_sources).to_numpy()
    moved = _as_read_now(deleted[is_earlier], replaced, rows).assign(source=provenance.source)
    is_taken = is_earlier & _is_among(deleted, rows)
    strike_off(write, deleted[is_taken].to_dict("records"))
    write.insert_new(deletions, moved[deletions.c.keys()].to_dict("list"), overwrite=True)
    return pd.concat([deleted[~is_taken], moved])


def _as_read_now(deleted: pd.DataFrame, replaced: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The deleted check-ins of an import, at the times that its new reading gives them.

    Another zone keeps the order of a user's visits to a place, so they are paired by that. If the two readings have
    different numbers of them, the nearest in time stands in.
    """
    pairs = ["visitor", "place"]
    earlier, later = (
        each.merge(deleted[pairs].drop_duplicates()).drop_duplicates().groupby(pairs)["milliseconds"].agg(sorted)
        for each in (pd.concat([replaced[_KEY], deleted[_KEY]]), rows[_KEY])
    )
    times = []
    for visitor, milliseconds, place in deleted[_KEY].itertuples(index=False):
        then, now = earlier[visitor, place], later.get((visitor, place), [])
        if len(then) == len(now):
            times.append(now[then.index(milliseconds)])
        else:
            near = [(abs(each - milliseconds), each) for each in now if abs(each - milliseconds) <= _ZONES_APART]
            times.append(min(near)[1] if near else milliseconds)
    return deleted.assign(milliseconds=times).drop_duplicates(["visitor", "milliseconds", "digest"])


def _adopt_unrecorded(write: Write, rows: pd.DataFrame, source: int) -> int:
    """Check-ins from before schema 3 belong to the first import that has them too."""
    statement = select(*checkins.c["number", *_KEY]).where(checkins.c.source == UNRECORDED)
    unrecorded = whole_numbers(_around(write, rows, statement), ["number", *_KEY])
    numbers = unrecorded.merge(rows[_KEY])["number"].unique().tolist()
    write.changed |= bool(numbers)
    return execute_with(
        write.connection, update(checkins).where(checkins.c.number.in_(IDS)).values(source=source), numbers
    )


def _correct_ratings(write: Write, rows: pd.DataFrame, source: int) -> int:
    """Files replace a rating that neither the app nor a later import gave."""
    rated = rows[rows["disliked"].notna()].drop_duplicates(_KEY, keep="last")
    source_of = checkins.c.source
    outdated = select(*checkins.c["number", *_KEY, "rating", "disliked"])
    outdated = outdated.where((source_of <= source) | (source_of.is_not(None) & checkins.c.disliked.is_(None)))
    if not (len(rated) and (found := list(_around(write, rated, outdated)))):
        return 0
    both = pd.DataFrame(found).merge(rated, on=_KEY, suffixes=("_stored", ""))
    wrong = both[(both["rating"] != both["rating_stored"]) | (both["disliked"] != both["disliked_stored"])]
    for (rating, disliked), some in wrong.groupby(["rating", "disliked"]):
        statement = update(checkins).where(checkins.c.number.in_(IDS))
        values = {"rating": float(rating), "disliked": bool(disliked), "source": source}
        execute_with(write.connection, statement.values(values), some["number"].tolist())
    write.revise(wrong["visitor"].unique().tolist(), CHECKINS, FEEDBACK)
    return len(wrong)


def _around(write: Write, rows: pd.DataFrame, statement: Query) -> Iterator[Record]:
    """Of the stored check-ins, only those of these users in this period."""
    period = checkins.c.milliseconds.between(int(rows["milliseconds"].min()), int(rows["milliseconds"].max()))
    theirs = statement.where(checkins.c.visitor.in_(IDS), period)
    return rows_with(write.connection, theirs, rows["visitor"].unique().tolist())


def whole_numbers(rows: Iterable[Record], names: list[str]) -> pd.DataFrame:
    """From rows that hold nothing else, and of which there may be millions."""
    return pd.DataFrame(np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, len(names)), columns=names)
