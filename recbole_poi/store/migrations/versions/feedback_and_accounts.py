"""Feedback, judged ratings, tags, deletions, merges, and the import that a check-in came from.

No table of check-ins or places is rewritten. Older ratings stay unjudged, and older places undated.
"""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, Text, column, false

revision, down_revision = "3", "2"

_PREFIX = "recbole_poi_"


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _add_indexes()


def _add_columns() -> None:
    for table, new in (
        ("writes", Column("revises", Boolean, nullable=False, server_default=false())),
        ("users", Column("merged_into", BigInteger)),
        ("places", Column("tags", Text, nullable=False, server_default="")),
        ("places", Column("added", BigInteger)),
        ("places", Column("merged_into", Integer)),
        ("checkins", Column("disliked", Boolean)),
        ("checkins", Column("source", BigInteger, server_default="0")),
        ("waiting", Column("disliked", Boolean)),
        ("friendships", Column("ended", Boolean, nullable=False, server_default=false())),
    ):
        op.add_column(_PREFIX + table, new)
    # Without a default, a server of schema 2 that is still running can't write, and so can't half forget somebody.
    with op.batch_alter_table(_PREFIX + "writes") as altered:
        altered.alter_column("revises", server_default=None)


def _add_tables() -> None:
    def key(kind: type, *names: str) -> list[Column[Any]]:
        return [Column(name, kind, primary_key=True, autoincrement=False) for name in names]

    def required(kind: type, *names: str) -> list[Column[Any]]:
        return [Column(name, kind, nullable=False) for name in names]

    op.create_table(
        _PREFIX + "feedback",
        *key(BigInteger, "visitor"),
        *key(Integer, "place", "day"),
        *required(Text, "kind"),
        *required(BigInteger, "milliseconds"),
        Column("expires", BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_table(
        _PREFIX + "waiting_feedback",
        *key(Text, "poi"),
        *key(BigInteger, "visitor"),
        *required(Text, "kind"),
        *required(BigInteger, "milliseconds"),
    )
    op.create_table(
        _PREFIX + "revisions", *key(BigInteger, "visitor"), *key(Text, "part"), *required(BigInteger, "write")
    )
    op.create_table(
        _PREFIX + "deletions",
        *key(BigInteger, "visitor", "milliseconds"),
        *key(Text, "digest"),
        Column("source", BigInteger),
    )
    op.create_table(
        _PREFIX + "imports",
        *key(Text, "digest"),
        *required(BigInteger, "size", "source", "shared"),
        *required(Text, "reading"),
    )


def _add_indexes() -> None:
    for table, name in (
        ("feedback", "place"),
        ("waiting_feedback", "visitor"),
        ("revisions", "write"),
        ("friendships", "target"),
    ):
        op.create_index(f"ix_{_PREFIX}{table}_{name}", _PREFIX + table, [name])
    for table, name, indexed in (
        ("users", "merged_into", ["merged_into"]),
        ("places", "merged_into", ["merged_into"]),
        ("feedback", "expires", ["expires"]),
        ("checkins", "disliked", ["visitor", "place", "milliseconds", "disliked"]),
    ):
        is_set = column(name).is_not(None)
        where: dict[str, Any] = {"sqlite_where": is_set, "postgresql_where": is_set}
        op.create_index(f"ix_{_PREFIX}{table}_{name}", _PREFIX + table, indexed, **where)
