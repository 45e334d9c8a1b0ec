"""All that differs between SQLite and PostgreSQL."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, QueuePool, Table, create_engine, event

from recbole_poi.databases import shown
from recbole_poi.errors import StoreUnavailable, UserError
from recbole_poi.files import writing
from recbole_poi.store.schema import users

WAIT_SECONDS = 10  # for another writer
_WRITERS_LOCK = 0x504F49  # any number that the database's other users don't lock


class SQLite:
    def __init__(self, url: URL, create: bool) -> None:
        self._path = path = Path(url.database or "").expanduser().absolute()
        if path.is_dir():
            raise UserError(f"--store={shown(url)} is a folder. Name a file, such as city.db, or a PostgreSQL URL.")
        if create:
            # SQLite gives its journal the mode of the file.
            with writing(path), suppress(FileExistsError):
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        elif not path.exists():
            raise UserError(f"There is no store at {shown(url)}. `recbole-poi import` makes one.")
        self._file = self._identity()
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, hide_parameters=True)

    def _connect(self) -> sqlite3.Connection:
        # With mode=rw, a file that has gone away isn't replaced by an empty one.
        address = f"{self._path.as_uri()}?mode=rw"
        connection = sqlite3.connect(address, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        for pragma in ("synchronous=FULL", "fullfsync=ON", "secure_delete=ON", "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute(f"PRAGMA journal_size_limit={2**26}")  # or it stays as large as the largest import
        return connection

    def _identity(self) -> tuple[int, int] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_dev, found.st_ino

    def confirm_in_place(self) -> None:
        """An open connection would go on writing to a deleted file, and so to nowhere."""
        if (found := self._identity()) != self._file or found is None:
            self.engine.dispose()
            self._file = found
            raise StoreUnavailable(f"Can't use the store {self._path.name}: its file was moved, deleted or replaced.")

    def set_up(self, connection: Connection, tables: Sequence[str]) -> None:
        if tables:
            raise UserError(f"{self._path} is another program's database, and no store. Name another file.")
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # so that readers and the writer don't wait on each other

    def begin(self, connection: Connection, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def insert_new(self, connection: Connection, table: Table, columns: dict[str, list[Any]]) -> int:
        marks = ", ".join("?" * len(columns))
        statement = f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        return connection.exec_driver_sql(statement, list(zip(*columns.values(), strict=True))).rowcount

    def wipe_deleted_ids(self, connection: Connection) -> None:
        """secure_delete misses the copies that moving rows between pages left behind, so all pages are made anew."""
        for statement in (
            f"CREATE TEMP TABLE remaining AS SELECT number, id FROM {users.name}",
            f"DELETE FROM {users.name}",
            f"INSERT INTO {users.name} (number, id) SELECT number, id FROM remaining",
            "DROP TABLE remaining",
        ):
            connection.exec_driver_sql(statement)

    def wipe_journal(self, connection: Connection) -> None:
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
            raise StoreUnavailable("The rows are deleted, but a long read keeps them in the journal. Ask again.")


class PostgreSQL:
    def __init__(self, url: URL, create: bool) -> None:
        # A connection to a machine that has vanished fails after seconds, and not after the system's hours.
        limits = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 2, "keepalives_interval": 1}
        options = {name: value for name, value in limits.items() if name not in url.query}
        try:
            self.engine = create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=options)
        except ImportError as error:
            raise UserError(f"The driver for {shown(url)} isn't installed: pip install 'psycopg[binary]'") from error
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, record: object) -> None:
        connection.execute(
            f"SET lock_timeout = '{WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '60s';"
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    def confirm_in_place(self) -> None:
        """The server answers for that."""

    def set_up(self, connection: Connection, tables: Sequence[str]) -> None:
        """Other tables may share the database."""

    def begin(self, connection: Connection, write: bool) -> None:
        if write:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
        else:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def insert_new(self, connection: Connection, table: Table, columns: dict[str, list[Any]]) -> int:
        """As arrays, which is one round trip for any number of rows."""
        arrays = ", ".join(f"%s::{table.c[name].type.compile(connection.dialect)}[]" for name in columns)
        rows = f"SELECT * FROM unnest({arrays})"
        statement = f"INSERT INTO {table.name} ({', '.join(columns)}) {rows} ON CONFLICT DO NOTHING"
        return connection.exec_driver_sql(statement, tuple(columns.values())).rowcount

    def wipe_deleted_ids(self, connection: Connection) -> None:
        """Dead rows go with the server's own vacuum."""

    def wipe_journal(self, connection: Connection) -> None:
        """The write-ahead log is the operator's."""
