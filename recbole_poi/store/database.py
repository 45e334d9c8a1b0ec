"""Opening a store, at the current schema, and its transactions."""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from sqlalchemy import Connection, Executable, Row, Select, bindparam, column, delete, insert, inspect, select, table
from sqlalchemy.exc import SQLAlchemyError

from recbole_poi.core.databases import file_or_url, reason, shown
from recbole_poi.core.errors import StoreBusy, StoreUnavailable, UserError
from recbole_poi.store import journal
from recbole_poi.store.dialects import NO_STORE, PostgreSQL, SQLite
from recbole_poi.store.schema import REVISION, VERSION_TABLE, probes, writes

Location = str | os.PathLike[str]

_DIALECTS: dict[str, type[SQLite | PostgreSQL]] = {"sqlite": SQLite, "postgresql": PostgreSQL}
_PROBE_BYTES = 2**18
_IDS_AT_ONCE = 900
IDS: Any = bindparam("ids", expanding=True)

# Of any columns. They are quoted, since SQLAlchemy 2.0 takes just one parameter.
Query: TypeAlias = "Select[*tuple[Any, ...]]"
Record: TypeAlias = "Row[*tuple[Any, ...]]"


def rows_with(connection: Connection, statement: Executable, ids: Iterable[Any], **values: Any) -> Iterator[Record]:
    """Of a statement that asks for those in `IDS`, however many they are."""
    for some in _in_batches(ids):
        yield from connection.execute(statement, {"ids": some, **values}).all()


def execute_with(connection: Connection, statement: Executable, ids: Iterable[Any]) -> int:
    """As `rows_with`, for a statement that changes rows. It counts them."""
    return sum(connection.execute(statement, {"ids": some}).rowcount for some in _in_batches(ids))


def _in_batches(ids: Iterable[Any]) -> Iterator[list[Any]]:
    ids = list(ids)
    return (ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE))


@contextmanager
def made_if_all_goes_well(location: Location) -> Iterator["Database"]:
    """If the block fails, a SQLite file that was made for it is removed, or it could later be served empty."""
    with closing(Database(location, create=True)) as database:
        try:
            yield database
        except BaseException:
            if database.file and database.dialect.is_new:
                with suppress(StoreUnavailable), database.transaction(write=True) as connection:
                    if connection.scalar(select(writes.c.number).limit(1)) is None:  # nobody else has used it
                        for path in (database.file, *journal.beside(database.file)):
                            path.unlink(missing_ok=True)
            raise


class Database:
    def __init__(self, location: Location, create: bool = False) -> None:
        """`location` is a SQLite file or a URL. Threads may share the result."""
        self._url = file_or_url(os.fspath(location), "--store")
        if self._url.get_backend_name() not in _DIALECTS or self._url.database == ":memory:":
            raise UserError("--store is a SQLite file, or a URL such as postgresql://USER:PASSWORD@HOST/DATABASE.")
        self.name = shown(self._url)
        self.dialect = _DIALECTS[self._url.get_backend_name()](self._url, create)
        try:
            self._migrate(create)
        except BaseException:
            self.close()
            raise

    @property
    def file(self) -> Path | None:
        return Path(self.name).expanduser() if isinstance(self.dialect, SQLite) else None

    @property
    def rejected_file(self) -> Path:
        """Where an import lists the rows that it rejects."""
        return Path(f"{self.file or 'store'}.rejected.csv")

    def close(self) -> None:
        self.dialect.close()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        self.dialect.confirm_in_place()
        pool = self.dialect.engine.pool
        try:
            with self.dialect.engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            trouble = StoreBusy if self.dialect.is_busy(getattr(error, "orig", error)) else StoreUnavailable
            raise trouble(f"Can't use the store {self.name}: {reason(error, self._url)}") from None
        finally:
            if pool is not self.dialect.engine.pool:  # it was let go meanwhile, but for this connection
                pool.dispose()
        self.dialect.confirm_in_place()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Connection]:
        """A read sees one moment of the store. Writers take turns, and a write is durable when the block ends."""
        with self.connection() as connection:
            self.dialect.begin(connection, write)
            yield connection
            if write:
                self.dialect.confirm_in_place()  # a long one may have outlasted its file
            connection.commit()

    def _migrate(self, create: bool) -> None:
        with self.connection() as connection:
            tables = inspect(connection).get_table_names()
            found = None
            if VERSION_TABLE in tables:
                found = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
            elif not create:
                raise UserError(NO_STORE.format(self.name))
            self.dialect.set_up(connection, tables, is_a_store=VERSION_TABLE in tables)
        if found == REVISION:
            return
        if found and not (found.isdigit() and int(found) < int(REVISION)):
            raise UserError(
                f"The store {self.name} has schema version {found}, and this recbole-poi reads up to {REVISION}. "
                "Upgrade recbole-poi."
            )
        from alembic import command
        from alembic.config import Config

        with self.transaction(write=True) as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(config, REVISION)
        # Until the file itself is marked, its journal would pass for that of any other unmarked file.
        with suppress(StoreBusy), self.connection() as connection:
            self.dialect.wipe_journal(connection)

    def probe(self) -> None:
        """Raise `StoreUnavailable` unless a write that is larger than most succeeds. It leaves nothing behind."""
        with self.transaction(write=True) as connection:
            connection.execute(insert(probes), {"padding": secrets.token_hex(_PROBE_BYTES // 2)})
        with self.transaction(write=True) as connection:
            connection.execute(delete(probes))
