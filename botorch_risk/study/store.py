"""A study in a SQLite file, in the tables of Ax's SQL store.

Ax's own functions send every study in a process to the first database that it opened,
and save a trial and its data in separate transactions. So this uses Ax's encoder and
decoder with sessions of its own.
"""

from __future__ import annotations

import os
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus
from ax.exceptions.core import AxParameterWarning
from ax.storage.sqa_store.db import Base
from ax.storage.sqa_store.encoder import Encoder
from ax.storage.sqa_store.sqa_classes import (
    SQAData,
    SQAExperiment,
    SQAGenerationStrategy,
    SQATrial,
)
from ax.storage.sqa_store.sqa_config import SQAConfig
from filelock import FileLock, Timeout
from sqlalchemy import Engine, create_engine, delete, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, lazyload
from sqlalchemy.orm.attributes import set_committed_value

from botorch_risk.ax import RiskClient
from botorch_risk.ax.metadata import FORMAT_VERSION, check_version
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.core.errors import InputError, RiskError, StorageError
from botorch_risk.study.codec import (
    check_formulas,
    data_json,
    data_of,
    narrow_decoder,
)
from botorch_risk.study.journal import Journal

NAME = "study"
_APPLICATION_ID = int.from_bytes(b"BRsk")
_WAIT = 60  # Seconds for which a reader may hold up the writer.


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode={mode}", _WAIT, uri=True)


def _engine(connection: sqlite3.Connection) -> Engine:
    return create_engine("sqlite://", creator=lambda: connection)


def _is_study(connection: sqlite3.Connection) -> bool:
    """Whether the database holds a study, as against nothing at all."""
    (application,), (version,), (pages,) = (
        connection.execute(f"PRAGMA {name}").fetchone()
        for name in ("application_id", "user_version", "page_count")
    )
    if pages and application != _APPLICATION_ID:
        raise ValueError("it is another kind of database")
    check_version(version)
    return bool(pages)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        # Ax warns of an option of choices that its own decoder leaves out.
        with warnings.catch_warnings(action="ignore", category=AxParameterWarning):
            yield
    except RiskError:
        raise
    except Exception as error:
        raise InputError(f"{path} does not open as a study: {error}") from error


def load(path: str | os.PathLike[str]) -> RiskClient:
    """The study in a file, as it stands. A driver may be writing to it meanwhile."""
    path = Path(path).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no study at {path}.")
    with _reading(path), closing(sqlite3.connect(":memory:")) as copy:
        # Not read-only, so that a write cut off by a kill is rolled back.
        with closing(_connect(path, "rw")) as file:
            if not _is_study(file):
                raise ValueError("it is empty")
            file.backup(copy)
        with Session(_engine(copy), autoflush=False) as session:
            check_formulas(session)
            stored: Any = (
                session.scalars(select(SQAExperiment).filter_by(name=NAME))
                .unique()
                .one()
            )
            # Ax would build a DataFrame for each trial, and round its values.
            decoder, data = narrow_decoder(), data_of(stored.data)
            set_committed_value(stored, "data", [])
            experiment = decoder.experiment_from_sqa(
                stored, load_auxiliary_experiments=False
            )
            experiment._trials = dict(sorted(experiment.trials.items()))
            experiment.data = data
            strategy = decoder.generation_strategy_from_sqa(
                stored.generation_strategy, experiment
            )
    client = RiskClient()
    client.set_experiment(experiment)
    client.set_generation_strategy(strategy)
    return client


class Store:
    """The one writer of a study's file. Each write is stored whole or not at all.

    Attributes:
        path: The file.
        exists: Whether it already held a study.
        journal: Where results are noted until they are stored.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or "://" in str(path):
            raise InputError(f"storage must be the path of a file, got {path!r}.")
        self.path = Path(path).expanduser().resolve()
        if not self.path.parent.is_dir():
            raise InputError(f"There is no folder {self.path.parent} for the study.")
        self._holds_study()  # Before a lock is left beside a file that is not ours.
        # The system releases this lock however the process ends.
        self._lock = FileLock(f"{self.path}.lock", timeout=0)
        try:
            self._lock.acquire()
            self.exists = self._holds_study()
        except Timeout:
            raise StorageError(f"Another driver is running {self.path}.") from None
        except OSError as error:
            raise StorageError(
                f"Cannot store a study at {self.path}: {error}"
            ) from error
        self.journal = Journal(self.path)
        self._encoder = Encoder(SQAConfig())
        self._engine: Engine | None = None

    def _holds_study(self) -> bool:
        if not self.path.exists():
            return False
        with _reading(self.path), closing(_connect(self.path, "rw")) as file:
            return _is_study(file)

    def close(self) -> None:
        if self._engine is not None:
            self._engine.dispose()
        self._lock.release()

    def create(self, client: RiskClient) -> None:
        """Store a new study, with the trials that it has."""
        experiment, _ = experiment_and_node(client)
        with self._transaction() as session:
            session.execute(text(f"PRAGMA application_id = {_APPLICATION_ID}"))
            session.execute(text(f"PRAGMA user_version = {FORMAT_VERSION}"))
            Base.metadata.create_all(session.connection())
            data, experiment.data = experiment.data, type(experiment.data)()
            try:
                stored = self._encoder.experiment_to_sqa(experiment)
            finally:
                experiment.data = data
            stored.generation_strategy = self._strategy(client)
            session.add(stored)
            try:
                check_formulas(session)
            except ValueError as error:
                raise InputError(
                    f"This search space cannot be stored: {error}."
                ) from None
            experiment.db_id = stored.id
            self._add_data(session, experiment, experiment.trials)

    def save_node(self, client: RiskClient) -> None:
        """Store the settings of the node, which may change when a study resumes."""
        with self._transaction() as session:
            query = select(SQAExperiment).options(lazyload("*")).filter_by(name=NAME)
            stored, new = (
                session.scalars(query).one().generation_strategy,
                self._strategy(client),
            )
            for name in ("name", "nodes", "curr_node_name"):
                setattr(stored, name, getattr(new, name))

    def save(
        self,
        experiment: Experiment,
        indices: Iterable[int],
        status: TrialStatus | None = None,
    ) -> None:
        """Store trials and their data; with `status`, as if they had that one."""
        if not (indices := set(indices)):
            return
        with self._transaction() as session:
            ours = {"experiment_id": experiment.db_id}
            earlier = (
                select(SQATrial).filter_by(**ours).where(SQATrial.index.in_(indices))
            )
            for stored in session.scalars(earlier).unique():
                session.delete(stored)
            session.execute(
                delete(SQAData)
                .filter_by(**ours)
                .where(SQAData.trial_index.in_(indices))
            )
            for index in sorted(indices):
                trial: Any = self._encoder.trial_to_sqa(experiment.trials[index])
                trial.experiment_id = experiment.db_id
                trial.status = status or trial.status
                session.add(trial)
            self._add_data(session, experiment, indices)

    def _strategy(self, client: RiskClient) -> SQAGenerationStrategy:
        return self._encoder.generation_strategy_to_sqa(
            client._generation_strategy, None
        )

    def _add_data(
        self, session: Session, experiment: Experiment, indices: Container[int]
    ) -> None:
        rows = defaultdict(list)
        for row in experiment.data._data_rows:
            if row.trial_index in indices:
                rows[row.trial_index].append(row)
        session.add_all(
            SQAData(
                experiment_id=experiment.db_id,
                trial_index=index,
                time_created=0,
                data_json=data_json(rows[index]),
            )
            for index in rows
        )

    @contextmanager
    def _transaction(self) -> Iterator[Session]:
        try:
            self._engine = self._engine or _engine(_connect(self.path, "rwc"))
            with Session(self._engine) as session, session.begin():
                session.execute(text("BEGIN IMMEDIATE"))  # So that it holds tables too.
                yield session
        except (DBAPIError, sqlite3.Error) as error:
            raise StorageError(
                f"Cannot write to {self.path}: {getattr(error, 'orig', error)}. Is its "
                "disk full? The file keeps every run stored so far, and the same call "
                "resumes from there."
            ) from error
