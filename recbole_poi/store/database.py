"""Opening a store, at the current schema, and its transactions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table
from sqlalchemy.exc import SQLAlchemyError

from recbole_poi.databases import parse_url, reason, shown, sqlite_url
from recbole_poi.errors import StoreUnavailable, UserError
from recbole_poi.store.dialects import PostgreSQL, SQLite
from recbole_poi.store.schema import REVISION, VERSION_TABLE

Location = str | os.PathLike[str]

_DIALECTS: dict[str, type[SQLite | PostgreSQL]] = {"sqlite": SQLite, "postgresql": PostgreSQL}


class Database:
    def __init__(self, location: Location, create: bool = False) -> None:
        """`location` is a SQLite file or a URL. Threads may share the result."""
        text = os.fspath(location)
        self._url = parse_url(text, "--store") if "://" in text else sqlite_url(Path(text))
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

    def close(self) -> None:
        self.dialect.engine.dispose()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        self.dialect.confirm_in_place()
        try:
            with self.dialect.engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise StoreUnavailable(f"Can't use the store {self.name}: {reason(error, self._url)}") from None
        self.dialect.confirm_in_place()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Connection]:
        """A read sees one moment of the store. Writers take turns, and a write is durable when the block ends."""
        with self.connection() as connection:
            self.dialect.begin(connection, write)
            yield connection
            connection.commit()

    def _migrate(self, create: bool) -> None:
        with self.connection() as connection:
            tables, found = inspect(connection).get_table_names(), None
            if VERSION_TABLE in tables:
                found = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
            elif create:
                self.dialect.set_up(connection, tables)
            else:
                raise UserError(f"There is no store at {self.name}. `recbole-poi import` makes one.")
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
