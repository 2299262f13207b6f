"""A study's SQLite file: reading any format, and writing the current one."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection, NullPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from botorch_risk.core.errors import InputError, RiskError, StorageError
from botorch_risk.core.runs import Run
from botorch_risk.storage import format1
from botorch_risk.storage.journal import Journal
from botorch_risk.storage.settings import FORMAT_VERSION, check_version
from botorch_risk.storage.tables import RUNS, SCHEMA, STUDY, from_row, to_row

_APPLICATION_ID = int.from_bytes(b"BRsk")
_WAIT = 60  # Seconds for which a reader may hold up the writer.
_HINTS = {
    "SQLITE_FULL": "The disk is full.",
    "SQLITE_IOERR_WRITE": "Is its disk full, or its quota used up?",
    "SQLITE_BUSY": "Another program keeps it locked.",
    "SQLITE_READONLY": "It is read-only.",
    "SQLITE_READONLY_DIRECTORY": "Its folder is read-only.",
}


@dataclass(frozen=True)
class Stored:
    """What a study's file holds."""

    definition: dict[str, Any]
    runs: list[Run]


def resolve(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "://" in str(path):
        raise InputError(f"storage must be the path of a file, got {path!r}.")
    return Path(path).expanduser().resolve()


def _connect(path: Path) -> Connection:
    # By its plain path, since SQLite takes no URI of a file on a network share.
    return create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(path, _WAIT), poolclass=NullPool
    ).connect()


@contextmanager
def _reading(path: Path) -> Iterator[tuple[Connection, int]]:
    """One consistent view of a file, and its format; 0 if it is empty."""
    try:
        with _connect(path) as database:
            database.exec_driver_sql("BEGIN")
            application, version, pages = (
                database.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("application_id", "user_version", "page_count")
            )
            if pages and application != _APPLICATION_ID:
                raise ValueError("it is another kind of database")
            check_version(version)
            yield database, version
    except RiskError:
        raise
    except Exception as error:
        cause = getattr(error, "orig", error)
        raise InputError(f"{path} does not open as a study: {cause}") from error


def holds_study(path: Path) -> bool:
    """Whether there is a study, as against nothing at all. Anything else is refused."""
    if not path.exists():
        return False
    with _reading(path) as (_, version):
        return bool(version)


def read(path: Path) -> Stored:
    """The study in a file, which stays as it is. A driver may be writing meanwhile."""
    if not path.is_file():
        raise InputError(f"There is no study at {path}.")
    with _reading(path) as (database, version):
        if not version:
            raise ValueError("it is empty")
        if version == 1:
            return Stored(*format1.read(database))
        entries = database.execute(STUDY.select()).all()
        rows = database.execute(RUNS.select().order_by(RUNS.c.number)).mappings().all()
        definition = {name: json.loads(value) for name, value in entries}
        return Stored(definition, list(map(from_row, rows)))


class Store:
    """The one writer of a study's file. Each write is stored whole or not at all."""

    def __init__(self, path: Path) -> None:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for the study.")
        holds_study(path)  # Before a lock is left beside a file that is not ours.
        self.path, self.journal = path, Journal(path)
        self._database: Connection | None = None
        # The system releases this lock however the process ends.
        self._lock = FileLock(f"{path}.lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise StorageError(f"Another driver is running {path}.") from None
        except OSError as error:
            raise StorageError(f"Cannot store a study at {path}: {error}") from error

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._lock.release()

    def read(self) -> Stored | None:
        """The study, with the results that its last driver noted and did not store."""
        if not holds_study(self.path):
            return None
        stored, notes = read(self.path), self.journal.notes()
        for run in stored.runs:
            if run.status == "pending" and (note := notes.get(run.seed)):
                stored.runs[run.number] = (
                    from_row(note)
                    if "number" in note
                    else format1.with_note(run, note, stored.definition["max_steps"])
                )
        return stored

    def rewrite(self, definition: Mapping[str, Any], runs: Sequence[Run]) -> None:
        """Make this the whole of the file, in the current format."""
        with self._transaction() as database:
            for table in inspect(database).get_table_names():
                if table in format1.TABLES or table in SCHEMA.tables:
                    database.exec_driver_sql(f"DROP TABLE {table}")
            SCHEMA.create_all(database)
            database.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
            entries = [
                {"name": k, "value": json.dumps(v)} for k, v in definition.items()
            ]
            database.execute(STUDY.insert(), entries)
            self._put(database, runs)
        self.journal.clear()

    def save(self, runs: Sequence[Run]) -> None:
        """Store new runs, or the new records of stored ones."""
        with self._transaction() as database:
            self._put(database, runs)

    def note(self, name: str, value: Any) -> None:
        """Store one more entry of the definition."""
        with self._transaction() as database:
            entry = {"name": name, "value": json.dumps(value)}
            database.execute(STUDY.insert().prefix_with("OR REPLACE"), entry)

    def _put(self, database: Connection, runs: Sequence[Run]) -> None:
        if runs:
            database.execute(
                RUNS.insert().prefix_with("OR REPLACE"), list(map(to_row, runs))
            )

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        opened = self._database is not None
        try:
            self._database = database = self._database or _connect(self.path)
            with database.begin():
                database.exec_driver_sql("BEGIN IMMEDIATE")  # It holds tables too.
                yield database
        except DBAPIError as error:
            name = getattr(error.orig, "sqlite_errorname", "")
            if name == "SQLITE_READONLY_DBMOVED" or (opened and not self.path.exists()):
                hint = "It was deleted or moved while the study ran."
            else:
                hint = (
                    f"{_HINTS.get(name, '')} The file keeps every run stored so far, "
                    "and the same call resumes from there."
                ).strip()
            raise StorageError(
                f"Cannot write to {self.path}: {error.orig}. {hint}"
            ) from error
