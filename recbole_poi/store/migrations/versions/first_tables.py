"""The first tables. A released revision never changes."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text, UniqueConstraint

revision, down_revision = "1", None


def upgrade() -> None:
    def required(kind: type, *names: str) -> list[Column]:
        return [Column(name, kind, nullable=False) for name in names]

    def row_number(counted: bool = True) -> Column:
        return Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=counted)

    op.create_table(
        "recbole_poi_writes",
        row_number(counted=False),
        *required(BigInteger, "stamp"),
        Column("forgotten", BigInteger),
        *required(Boolean, "simulated"),
    )
    op.create_table(
        "recbole_poi_users", row_number(), *required(Text, "id"), UniqueConstraint("id"), sqlite_autoincrement=True
    )
    op.create_table(
        "recbole_poi_places",
        Column("number", Integer, primary_key=True, autoincrement=False),
        *required(Text, "id", "zone", "name", "category", "visibility", "opening_hours"),
        *(Column(axis, Double) for axis in ("latitude", "longitude")),
        *required(Boolean, "closed"),
        *required(BigInteger, "write"),
        UniqueConstraint("id"),
    )
    op.create_table(
        "recbole_poi_checkins",
        row_number(),
        *required(BigInteger, "visitor", "milliseconds"),
        *required(Integer, "place"),
        *required(Double, "utc_offset"),
        Column("rating", Double),
        UniqueConstraint("visitor", "milliseconds", "place"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "recbole_poi_waiting",
        row_number(),
        *required(BigInteger, "visitor"),
        *required(Text, "poi", "time"),
        Column("rating", Double),
        UniqueConstraint("poi", "visitor", "time"),
    )
    op.create_table(
        "recbole_poi_friendships",
        *(Column(end, BigInteger, primary_key=True, autoincrement=False) for end in ("source", "target")),
        *required(BigInteger, "write"),
    )
    for table, column in (("places", "write"), ("waiting", "visitor"), ("friendships", "write")):
        op.create_index(f"ix_recbole_poi_{table}_{column}", f"recbole_poi_{table}", [column])
