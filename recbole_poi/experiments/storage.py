"""The database that holds a study. Its URL may hold a password, which reaches no log, file or message."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage, RetryHeartbeatStaleTrialCallback
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from recbole_poi.errors import UserError

SILENT_BEATS = 4  # after which a trial's worker counts as dead
_FORM = "Write postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE, with an @ in a password as %40."
_ATTEMPTS = 4


def retry_trial(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
    """Queue it again, but only twice: it may be the trial itself that kills its workers."""
    RetryHeartbeatStaleTrialCallback(max_retry=2)(study, trial)


def parse_url(storage: str) -> URL:
    try:
        url = make_url(storage)
    except (ArgumentError, ValueError):
        url = None
    # With a second @, part of the password would pass for the host, and be shown.
    if url is None or (url.get_backend_name() != "sqlite" and storage.count("@") > 1):
        raise UserError(f"--storage isn't a database URL. {_FORM}")
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def shown(url: URL) -> str:
    if url.get_backend_name() == "sqlite":
        return url.database or "memory"
    return URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database).render_as_string()


@contextmanager
def opened_study(url: URL, name: str, direction: optuna.study.StudyDirection, heartbeat: int) -> Iterator[optuna.Study]:
    """Begin the study, or join it. Trouble with the database, then or later, becomes a UserError."""
    try:
        storage = _connect(url, heartbeat)
        try:
            yield optuna.create_study(storage=storage, study_name=name, direction=direction, load_if_exists=True)
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (SQLAlchemyError, StorageInternalError) as error:
        raise UserError(f"Can't use the storage {shown(url)}: {_reason(error, url)}") from None


def _connect(url: URL, heartbeat: int) -> RDBStorage:
    postgres = url.get_backend_name() == "postgresql"
    options = {"pool_pre_ping": True, "connect_args": {"connect_timeout": 10}} if postgres else {}
    attempt = 1
    while True:
        try:
            return RDBStorage(
                url.render_as_string(hide_password=False),
                engine_kwargs=options,
                heartbeat_interval=heartbeat,
                grace_period=SILENT_BEATS * heartbeat,
                heartbeat_stale_trial_callback=retry_trial,
            )
        except ImportError as error:
            missing = error.__cause__ or error
            raise UserError(f"The driver for {shown(url)} isn't installed: {missing}.") from None
        except SQLAlchemyError as error:
            # Workers that start together on an empty database trip over each other's new tables.
            if attempt == _ATTEMPTS or not any(sign in str(error) for sign in ("already exists", "UNIQUE")):
                raise
        time.sleep(attempt / 2)
        attempt += 1


def _reason(error: BaseException, url: URL) -> str:
    cause = error.__cause__ if isinstance(error, StorageInternalError) and error.__cause__ else error
    reason = str(getattr(cause, "orig", None) or cause).strip().partition("\n")[0]
    for secret in filter(None, [url.password, *url.normalized_query.get("password", ())]):
        reason = reason.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return reason
