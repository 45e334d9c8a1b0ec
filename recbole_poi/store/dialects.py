"""All that differs between SQLite and PostgreSQL."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, QueuePool, Table, UniqueConstraint, create_engine

from recbole_poi.core.databases import shown
from recbole_poi.core.errors import StoreBusy, StoreUnavailable, UserError
from recbole_poi.core.files import writing
from recbole_poi.store import journal

WAIT_SECONDS = 10  # for another writer
NO_STORE = "There is no store at {}. `recbole-poi import` makes one, and so does `serve --create`."
_WRITERS_LOCK = 0x504F49  # any number that the database's other users don't lock


class SQLite:
    def __init__(self, url: URL, create: bool) -> None:
        self.path = path = Path(url.database or "").expanduser().absolute()
        self._guard: sqlite3.Connection | None = None
        if path.is_dir():
            raise UserError(f"--store={shown(url)} is a folder. Name a file, such as city.db, or a PostgreSQL URL.")
        if not (create or path.exists()):
            raise UserError(NO_STORE.format(shown(url)))
        self._refuse_a_foreign_journal()
        self.is_new = False  # this process made the file
        if create:
            # SQLite gives its journal the mode of the file.
            with writing(path), suppress(FileExistsError):
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
                self.is_new = True
        self._file, self._version = self._look()
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, hide_parameters=True)

    def _connect(self) -> sqlite3.Connection:
        self._refuse_a_foreign_journal()
        connection = self._open("rw")  # so that a file that has gone away isn't replaced by an empty one
        for pragma in ("synchronous=FULL", "fullfsync=ON", "secure_delete=ON", "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute(f"PRAGMA journal_size_limit={2**26}")  # or it stays as large as the largest import
        return connection

    def _open(self, mode: str) -> sqlite3.Connection:
        address = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(address, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)

    def _look(self) -> tuple[object, object]:
        """Which file has the name, and a value that changes when it is written to."""
        try:
            found = self.path.stat()
        except OSError:
            return None, None
        return (found.st_dev, found.st_ino), (found.st_size, found.st_ctime_ns)

    def _refuse_a_foreign_journal(self) -> None:
        if journal.is_foreign(self.path):
            log, index = (each.name for each in journal.beside(self.path))
            raise StoreUnavailable(
                f"Can't use the store {self.path.name}: the journal {log} belongs to the file that had this name "
                "before, and holds its last writes. Nothing was changed. Stop the store's servers. Then put that file "
                f"back, or go on with this one by deleting {log} and {index}. `recbole-poi restore` avoids this."
            )

    def confirm_in_place(self) -> None:
        """An open connection would go on writing to a deleted file, or over one that was copied onto the store."""
        file, version = self._look()
        if file != self._file or file is None:
            self.engine.dispose()
            raise StoreUnavailable(
                f"Can't use the store {self.path.name}: its file was moved, deleted or replaced. "
                "Put it back, or start again."
            )
        if version != self._version:  # mostly by SQLite itself
            if journal.is_foreign(self.path):
                self._let_go_without_writing()
                self._refuse_a_foreign_journal()
            if journal.is_empty(self.path):
                self.engine.dispose()  # their cached pages may be another file's
            self._version = version

    def _let_go_without_writing(self) -> None:
        """The last connection to close moves the journal into the file, unless it is read-only."""
        if self._guard is None:
            with suppress(sqlite3.Error):
                self._guard = self._open("ro")
                self._guard.execute("PRAGMA user_version")
        self.engine.dispose()

    def close(self) -> None:
        with suppress(StoreUnavailable):
            self.confirm_in_place()
        self.engine.dispose()
        if self._guard:
            self._guard.close()

    def is_busy(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")

    def set_up(self, connection: Connection, tables: Sequence[str], is_a_store: bool) -> None:
        if tables and not is_a_store:
            raise UserError(f"{self.path} is another program's database, and no store. Name another file.")
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # so that readers and the writer don't wait on each other

    def begin(self, connection: Connection, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        if write:
            journal.mark(connection.connection.driver_connection)  # type: ignore[arg-type]

    def insert_new(
        self, connection: Connection, table: Table, columns: dict[str, list[Any]], overwrite: bool = False
    ) -> int:
        # A null takes several times as long to bind as a value does.
        nulls = [name for name, values in columns.items() if values[0] is None and values.count(None) == len(values)]
        columns = {name: values for name, values in columns.items() if name not in nulls}
        marks = ", ".join(["?"] * len(columns) + ["NULL"] * len(nulls))
        names = ", ".join([*columns, *nulls])
        statement = f"INSERT INTO {table.name} ({names}) VALUES ({marks}) {_if_repeated(table, overwrite)}"
        return connection.exec_driver_sql(statement, list(zip(*columns.values(), strict=True))).rowcount

    def wipe_deleted(self, connection: Connection, table: Table) -> None:
        """secure_delete misses the copies that moving rows between pages left behind, so all pages are made anew."""
        for statement in (
            f"CREATE TEMP TABLE remaining AS SELECT * FROM {table.name}",
            f"DELETE FROM {table.name}",
            f"INSERT INTO {table.name} SELECT * FROM remaining",
            "DROP TABLE remaining",
        ):
            connection.exec_driver_sql(statement)

    def wipe_journal(self, connection: Connection) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        # SQLite waits for readers and writers, but gives up at once beside another checkpoint.
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
            if time.monotonic() > deadline:
                raise StoreBusy("The rows are deleted, but a long read keeps them in the journal. Ask again.")
            time.sleep(0.02)


class PostgreSQL:
    is_new = False

    def __init__(self, url: URL, create: bool) -> None:
        # A connection to a machine that has vanished fails after seconds, and not after the system's hours.
        limits = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 2, "keepalives_interval": 1}
        options: dict[str, int | None] = {name: value for name, value in limits.items() if name not in url.query}
        # Behind PgBouncer each transaction may get another session, so nothing is prepared or set for longer.
        options |= {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
        try:
            self.engine = create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=options)
        except ImportError as error:
            raise UserError(f"The driver for {shown(url)} isn't installed: pip install 'psycopg[binary]'") from error

    def confirm_in_place(self) -> None:
        """The server answers for that."""

    def close(self) -> None:
        self.engine.dispose()

    def is_busy(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlstate", None) == "55P03"  # lock_not_available

    def set_up(self, connection: Connection, tables: Sequence[str], is_a_store: bool) -> None:
        """Other tables may share the database."""

    def begin(self, connection: Connection, write: bool) -> None:
        statements = [
            f"SET TRANSACTION ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ, READ ONLY'}",
            f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'",
            "SET LOCAL idle_in_transaction_session_timeout = '60s'",
        ]
        if write:
            statements += [
                "SELECT set_config('synchronous_commit', 'on', true) "
                "WHERE current_setting('synchronous_commit') = 'off'",
                f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})",
            ]
        connection.exec_driver_sql("; ".join(statements))

    def insert_new(
        self, connection: Connection, table: Table, columns: dict[str, list[Any]], overwrite: bool = False
    ) -> int:
        """As arrays, which is one round trip for any number of rows."""
        arrays = ", ".join(f"%s::{table.c[name].type.compile(connection.dialect)}[]" for name in columns)
        rows = f"SELECT * FROM unnest({arrays})"
        statement = f"INSERT INTO {table.name} ({', '.join(columns)}) {rows} {_if_repeated(table, overwrite)}"
        return connection.exec_driver_sql(statement, tuple(columns.values())).rowcount

    def wipe_deleted(self, connection: Connection, table: Table) -> None:
        """Dead rows go with the server's own vacuum."""

    def wipe_journal(self, connection: Connection) -> None:
        """The write-ahead log is the operator's."""


def _if_repeated(table: Table, overwrite: bool) -> str:
    """Only the columns that make two rows the same excuse a conflict. One of row numbers would lose a row."""
    unique = next((each for each in table.constraints if isinstance(each, UniqueConstraint)), table.primary_key)
    same = unique.columns.keys()
    others = ", ".join(f"{each.name} = excluded.{each.name}" for each in table.c if each.name not in same)
    return f"ON CONFLICT ({', '.join(same)}) DO {f'UPDATE SET {others}' if overwrite else 'NOTHING'}"
