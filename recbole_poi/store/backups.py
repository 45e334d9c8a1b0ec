"""`recbole-poi backup` and `restore`, for SQLite. Both are safe beside running servers."""

import logging
import os
import shutil
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, select

from recbole_poi.core.databases import file_or_url
from recbole_poi.core.errors import StoreBusy, StoreUnavailable, UserError
from recbole_poi.core.files import draft_beside, whole_file
from recbole_poi.core.groups import read_groups
from recbole_poi.core.privacy import PrivacyRule
from recbole_poi.core.progress import working
from recbole_poi.store import journal
from recbole_poi.store.carrying_over import TABLES_READ, carry_over, last_changes
from recbole_poi.store.database import Database, Location
from recbole_poi.store.dialects import WAIT_SECONDS
from recbole_poi.store.writing import write_to

log = logging.getLogger(__name__)

_PAGES_AT_ONCE = 8  # fewer than any store has, so that there is a step before the last
_UNREADABLE = (
    "The erasures and private marks of %s can't be read, so any that were made since the backup are undone, and so are "
    "deletions and merges. Make them again, and then start the store's servers again. %s"
)


def backup(store: Location, output: str | os.PathLike[str]) -> Path:
    """Write a SQLite store, as it is at one moment, to a file that only its owner can read."""
    file = _file_of(store, "pg_dump")
    output = Path(output).expanduser()
    if output.is_dir() or _is_same(output, file) or journal.beside(output)[0].exists():
        raise UserError(f"--output={output} is a folder, or a store that is in use. Name another file.")
    with closing(Database(store)) as database, working("Copying the store"), whole_file(output, private=True) as draft:
        with database.connection() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))  # which leaves out what was deleted
        with closing(Database(draft)) as copy, copy.transaction(write=True):
            pass  # its own mark, so that the store's journal never passes for this file's
    output.chmod(0o600)  # a file that is rewritten would keep its mode
    return output


def restore(
    copy: str | os.PathLike[str], store: Location, categories: str | os.PathLike[str] | None = None
) -> dict[str, int] | None:
    """Replace a SQLite store's content by a backup's, but keep its erasures, deletions, merges and private places.

    Gives how many people, places and check-ins that concerned; or None, with a warning, if they can't be read.
    """
    file = _file_of(store, "pg_restore")
    copy = Path(copy).expanduser()
    if not copy.is_file() or _is_same(copy, file) or file.is_dir():
        raise UserError(f"Name the backup's file, and another file as --store. {copy} and {file} won't do.")
    privacy = PrivacyRule(groups=read_groups(categories))
    with working("Restoring"), _working_copy(copy, file) as draft:
        if trouble := _why_unreadable(file):
            _put_in_place(draft, file)
            log.warning(_UNREADABLE, file, trouble)
            return None
        with closing(Database(file)) as today:
            with today.transaction() as connection:
                seen = last_changes(connection)
                kept = _bring_up_to_date(connection, draft, privacy)
            _copy_into(today, draft, seen)
    return kept


def _why_unreadable(file: Path) -> str | None:
    """A file that is sound, but no store or one of a later release, raises its own error."""
    if not (file.exists() and file.stat().st_size):
        return "The file is missing or empty."
    try:
        with closing(Database(file)) as today, today.transaction() as connection:
            for table in TABLES_READ:
                deque(connection.execute(select(table)), maxlen=0)
    except StoreBusy:
        raise
    except StoreUnavailable as error:
        return str(error)
    return None


def _file_of(store: Location, tool: str) -> Path:
    url = file_or_url(os.fspath(store), "--store")
    if url.get_backend_name() != "sqlite":
        raise UserError(f"This is for SQLite files. For PostgreSQL use {tool}, as docs/backups.md shows.")
    return Path(url.database or "").expanduser()


def _is_same(one: Path, other: Path) -> bool:
    return one.resolve() == other.resolve() or (one.exists() and other.exists() and one.samefile(other))


@contextmanager
def _working_copy(copy: Path, file: Path) -> Iterator[Path]:
    """Sound and at the current schema. The backup itself stays as it is."""
    with draft_beside(file.resolve()) as folder:
        draft = shutil.copyfile(copy, folder / copy.name)
        draft.chmod(0o600)
        if journal.beside(copy)[0].exists():
            shutil.copyfile(journal.beside(copy)[0], journal.beside(draft)[0])
        try:
            with closing(Database(draft)) as database, database.connection() as connection:
                verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        except UserError as error:
            verdict = str(error).replace(str(draft), str(copy))
        if verdict != "ok":
            raise UserError(f"{copy} is no sound backup of a store, so nothing was changed. {verdict}")
        yield draft


def _bring_up_to_date(today: Connection, draft: Path, privacy: PrivacyRule) -> dict[str, int]:
    with closing(Database(draft)) as database:
        with write_to(database, privacy) as write:
            counts = carry_over(today, write)
        with database.connection() as connection:
            connection.exec_driver_sql("VACUUM")  # so that no byte of what was erased reaches the store
    return counts


def _copy_into(today: Database, draft: Path, seen: tuple[object, ...]) -> None:
    """In one transaction, by SQLite's own means, so that the store's servers just read it again."""
    checked = False

    def check(status: int, remaining: int, total: int) -> None:
        nonlocal checked
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise StoreBusy(f"Another writer has held {today.name} for {WAIT_SECONDS} s. Nothing was changed.")
        if not checked:  # the first step has locked all writers out
            with today.transaction() as connection:
                if last_changes(connection) != seen:
                    raise StoreBusy(
                        "Something was erased, merged or corrected just now, so nothing was restored. Try again."
                    )
            checked = True

    with today.connection() as connection, closing(sqlite3.connect(draft)) as source:
        source.backup(connection.connection.driver_connection, pages=_PAGES_AT_ONCE, progress=check)  # type: ignore[arg-type]
        today.dialect.wipe_journal(connection)


def _put_in_place(draft: Path, file: Path) -> None:
    """What couldn't be read is kept beside it, under a name that says so."""
    real = file.resolve()
    aside = next(each for n in range(1, 2**31) if not (each := real.with_name(f"{real.name}.unreadable-{n}")).exists())
    for old, new in zip([real, *journal.beside(real)], [aside, *journal.beside(aside)], strict=True):
        if old.exists():
            old.rename(new)
            log.warning("%s is kept as %s. Delete it once you don't need it.", old.name, new.name)
    draft.rename(real)
