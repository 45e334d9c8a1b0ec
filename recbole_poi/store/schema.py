"""The store's tables. They are a stored format: change them only with a new revision in migrations/versions."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

REVISION = "3"
VERSION_TABLE = "recbole_poi_version"  # the prefix lets a store share a database with an app, or with a tuning study
LONGEST_ID, LONGEST_TEXT = 256, 1000  # characters
MOST_TAGS, LONGEST_TAG = 100, 200  # of a place; characters

DISLIKE, SAVE, SEEN, CLEAR = "dislike", "save", "seen", "clear"  # the kinds of feedback
OPINION = -(2**31)  # in place of a `day`, for the one dislike, save or clear that stands for a user and place
ACCOUNT, CHECKINS, FEEDBACK = "account", "checkins", "feedback"  # the parts of a user that a write can revise
UNRECORDED = 0  # the `source` of check-ins from before schema 3

BLANK_PLACE: dict[str, Any] = {"latitude": None, "longitude": None, "closed": False, "added": None}
BLANK_PLACE |= dict.fromkeys(["zone", "name", "category", "visibility", "opening_hours", "tags"], "")

_ROW_NUMBER = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()

# One row for each transaction. Writers take turns, so in every table the numbers rise in the order of the commits.
writes = Table(
    "recbole_poi_writes",
    metadata,
    Column("number", _ROW_NUMBER, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False),  # random, so that a restored backup is told from the store as it was
    Column("forgotten", BigInteger),  # a user's number, which no longer leads to an id
    Column("simulated", Boolean, nullable=False),  # is any of the data so far?
    # The last row numbers given out. A database's own sequence may lag behind them, as after logical replication.
    Column("last_user", BigInteger, nullable=False),
    Column("last_checkin", BigInteger, nullable=False),  # those that wait included
    Column("revises", Boolean, nullable=False),  # does `revisions` name this write?
)
# The only table that holds users' ids.
users = Table(
    "recbole_poi_users",
    metadata,
    Column("number", _ROW_NUMBER, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("merged_into", BigInteger),  # the user who took over its rows, and who is not merged
    sqlite_autoincrement=True,
)
places = Table(
    "recbole_poi_places",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),  # from 1, without gaps
    Column("id", Text, unique=True),  # null once it is erased, when the rest is blank too
    Column("latitude", Double),
    Column("longitude", Double),
    Column("zone", Text, nullable=False),  # of the coordinates
    Column("name", Text, nullable=False),
    Column("category", Text, nullable=False),
    Column("visibility", Text, nullable=False),
    Column("closed", Boolean, nullable=False),
    Column("opening_hours", Text, nullable=False),
    Column("write", BigInteger, nullable=False, index=True),  # that changed it last
    Column("listed", Boolean, nullable=False),  # a POI table or the app has described it, and not check-ins alone
    Column("rezoned", Boolean, nullable=False),  # some of its check-ins may have been read in another zone
    Column("tags", Text, nullable=False, server_default=""),  # as `joined_tags` gives them
    Column("added", BigInteger),  # Unix milliseconds, unless it came in bulk
    Column("merged_into", Integer),  # as for users. The row keeps its id, and is otherwise blank.
)
checkins = Table(
    "recbole_poi_checkins",
    metadata,
    Column("number", _ROW_NUMBER, primary_key=True),  # also the order of a user's check-ins at one time
    Column("visitor", BigInteger, nullable=False),
    Column("place", Integer, nullable=False),
    Column("milliseconds", BigInteger, nullable=False),  # Unix time
    Column("utc_offset", Double, nullable=False),  # minutes
    Column("rating", Double),
    Column("disliked", Boolean),  # by its rating. Null without one, or if that may not be the visitor's own verdict.
    Column("source", BigInteger, server_default=str(UNRECORDED)),  # the import that it came from; null for the app
    UniqueConstraint("visitor", "milliseconds", "place"),
    sqlite_autoincrement=True,
)
# Check-ins at places that aren't known yet, and whose time zone therefore isn't either.
waiting = Table(
    "recbole_poi_waiting",
    metadata,
    Column("number", _ROW_NUMBER, primary_key=True),
    Column("visitor", BigInteger, nullable=False, index=True),
    Column("poi", Text, nullable=False),
    Column("time", Text, nullable=False),  # as it was sent
    Column("rating", Double),
    Column("disliked", Boolean),
    UniqueConstraint("poi", "visitor", "time"),
)
feedback = Table(
    "recbole_poi_feedback",
    metadata,
    Column("visitor", BigInteger, primary_key=True, autoincrement=False),
    Column("place", Integer, primary_key=True, autoincrement=False, index=True),
    Column("day", Integer, primary_key=True, autoincrement=False),  # of a `seen`, since 1970 in UTC; or OPINION
    Column("kind", Text, nullable=False),
    Column("milliseconds", BigInteger, nullable=False),
    Column("expires", BigInteger),  # of a `seen`, in Unix milliseconds
    sqlite_with_rowid=False,
)
# Opinions of places that aren't known yet.
waiting_feedback = Table(
    "recbole_poi_waiting_feedback",
    metadata,
    Column("poi", Text, primary_key=True),
    Column("visitor", BigInteger, primary_key=True, autoincrement=False, index=True),
    Column("kind", Text, nullable=False),
    Column("milliseconds", BigInteger, nullable=False),
)
# Followers find new check-ins and users by their numbers. For any other change, they read this part of a user again.
revisions = Table(
    "recbole_poi_revisions",
    metadata,
    Column("visitor", BigInteger, primary_key=True, autoincrement=False),
    Column("part", Text, primary_key=True),
    Column("write", BigInteger, nullable=False, index=True),
)
# Check-ins that were deleted, so that no import and no restore brings them back.
deletions = Table(
    "recbole_poi_deletions",
    metadata,
    Column("visitor", BigInteger, primary_key=True, autoincrement=False),
    Column("milliseconds", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", Text, primary_key=True),  # a keyed hash of the place's id
    Column("source", BigInteger),  # as the check-in had it
)
# One row for each file of check-ins that was imported.
imports = Table(
    "recbole_poi_imports",
    metadata,
    Column("digest", Text, primary_key=True),  # of its content
    Column("size", BigInteger, nullable=False),  # bytes
    Column("source", BigInteger, nullable=False),  # the number of the write that first imported it, with any others
    Column("reading", Text, nullable=False),  # the flags that decide who was where, and when
    Column("shared", BigInteger, nullable=False),  # how many of that import's check-ins the store had already
)
friendships = Table(
    "recbole_poi_friendships",
    metadata,
    Column("source", BigInteger, primary_key=True, autoincrement=False),
    Column("target", BigInteger, primary_key=True, autoincrement=False, index=True),
    Column("write", BigInteger, nullable=False, index=True),
    Column("ended", Boolean, nullable=False, server_default=false()),  # kept both ways round, so that no file renews it
)
# What was erased, by keyed hashes of the ids. There is one key, and more only after a restore from another store.
keys = Table("recbole_poi_keys", metadata, Column("secret", Text, primary_key=True))
erased_users = Table(
    "recbole_poi_erased_users",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("until", BigInteger, nullable=False),  # their check-ins up to these Unix milliseconds are dropped
    Column("was_known", Boolean, nullable=False),
)
erased_places = Table("recbole_poi_erased_places", metadata, Column("digest", Text, primary_key=True))  # private ones
# Where imports into PostgreSQL have listed their rejected rows, so that forgetting finds them.
rejected_files = Table("recbole_poi_rejected_files", metadata, Column("path", Text, primary_key=True))
# Filled and emptied to see whether the store takes writes.
probes = Table("recbole_poi_probes", metadata, Column("padding", Text, nullable=False))


def _index_where_set(column: Column[Any], *indexed: Column[Any]) -> None:
    """Of only the rows that have a value, so that writing the others costs nothing."""
    is_set = column.is_not(None)
    Index(f"ix_{column.table.name}_{column.name}", *(indexed or [column]), sqlite_where=is_set, postgresql_where=is_set)


_index_where_set(users.c.merged_into)
_index_where_set(places.c.merged_into)
_index_where_set(feedback.c.expires)
_index_where_set(checkins.c.disliked, *checkins.c["visitor", "place", "milliseconds", "disliked"])
