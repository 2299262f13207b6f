"""The result of `tune`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from botorch_risk import verdicts
from botorch_risk.core.curves import VALUE
from botorch_risk.core.files import write_atomically
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.storage import store
from botorch_risk.study import export
from botorch_risk.study.definition import DESCRIPTION, FOLDER, SNIPPET, optimizer_of
from botorch_risk.study.folders import Folders
from botorch_risk.study.table import table_of
from botorch_risk.verdicts import Advice, Gain

if TYPE_CHECKING:
    from botorch_risk.ax import RiskClient
    from botorch_risk.ax.mirror import Mirror


class Study:
    """A search and its results, as `tune` and `Study.load` give it.

    Attributes:
        snippet: Turns parameters into code that trains them, if the learner can.
        interrupted: Whether Ctrl-C ended it early.
        storage: Its file, if it has one.
        folder: Where its runs have their folders, if they have any.
        task: What was trained, if `train` has a `task` or a name.
        metric: What the outcome is, if `train` has a `metric`; else "value".
        tolerance: The gain in score that `advice` takes to matter, if one was given.
    """

    folder: Path | None = None
    task: str | None = None
    metric: str = VALUE
    tolerance: float | None = None

    def __init__(
        self,
        optimizer: RiskAverseOptimizer,
        snippet: Callable[[dict[str, Any]], str] | None = None,
        interrupted: bool = False,
        storage: Path | None = None,
    ) -> None:
        self._optimizer, self._names = optimizer, cast(NamedSpace, optimizer.names)
        self.snippet, self.interrupted, self.storage = snippet, interrupted, storage
        self._mirror: Mirror | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Study:
        """Read a stored study, even one that is still running. Nothing in it is run."""
        path = store.resolve(path)
        stored = store.read(path)
        study = cls(optimizer_of(stored), storage=path)
        for name in DESCRIPTION:
            setattr(study, name, stored.definition.get(name, getattr(study, name)))
        if (
            folder := Path(stored.definition.get(FOLDER, Folders.beside(path)))
        ).is_dir():
            study.folder = folder
        if winner := stored.definition.get(SNIPPET):
            study.snippet = lambda given: (
                winner["code"] * (given == winner["parameters"])
            )
        return study

    @property
    def optimizer(self) -> RiskAverseOptimizer:
        """The optimizer whose `log` holds the runs."""
        if self._mirror is not None:
            self._mirror.report_back()
        return self._optimizer

    @property
    def client(self) -> RiskClient:
        """The study as an Ax client, built on first use.

        Trials that are added there count here too, but are not written to `storage`.
        """
        if self._mirror is None:
            from botorch_risk.ax.mirror import Mirror

            self._mirror = Mirror(self._optimizer, self._names)
        return self._mirror.client

    @property
    def best(self) -> Recommendation:
        """The recommendation, given every finished run of the search."""
        return self.optimizer.recommend()

    def recommend(self, risk: RiskMeasure) -> Recommendation:
        """The best by another risk measure, with no new runs."""
        return self.optimizer.recommend(risk)

    def ranking(self, risk: RiskMeasure | None = None) -> list[Recommendation]:
        """What could be recommended, in the order of the policy's reporting rule."""
        return list(self.optimizer.ranking(risk))

    @property
    def runs(self) -> pd.DataFrame:
        """One row per run of the search: its seed, outcome, error and parameters."""
        return self._table(self._searched())

    @property
    def folders(self) -> list[Path]:
        """The folders of the winner's runs that still hold files, the latest first."""
        if self.folder is None:
            return []
        winner, runs = self.best.parameters, reversed(self.optimizer.log.runs)
        own = (run for run in runs if run.final and run.parameters == winner)
        return Folders(self.folder).filled(own)

    def folder_of(self, run: Run) -> Path | None:
        """The folder that a run was given, if any."""
        return self.folder and Folders(self.folder).of(run)

    @property
    def confirmation(self) -> Estimate | None:
        """What the runs of `tune(confirm=n)` show of the best, if it has had any."""
        runs = self.optimizer.log.aside.values()
        confirmed = any(r.purpose == "confirmation" and r.has_result for r in runs)
        return self.optimizer.confirmation(self.best) if confirmed else None

    @property
    def versus_baseline(self) -> Gain | None:
        """How much better the winner is than the `baseline`, if that has run."""
        return verdicts.versus_baseline(self.optimizer)

    @property
    def ties(self) -> list[Recommendation]:
        """The runners-up that cannot be told from the winner."""
        return verdicts.ties(self.optimizer)

    @property
    def advice(self) -> Advice:
        """What doubling the runs is likely to gain, and whether to stop."""
        return verdicts.advise(self.optimizer, self.tolerance)

    @property
    def compared(self) -> bool:
        """Whether `compare` made it."""
        return bool(self._names.listed)

    @property
    def tally(self) -> str:
        """How many runs of the search have ended, and of how many configurations."""
        ended = [run for run in self._searched() if run.has_result]
        rows = self.optimizer.log.rows
        configurations = len(
            {rows[r.number] if len(r.x) else repr(r.parameters) for r in ended}
        )
        failed = sum(run.status == "failed" for run in ended)
        stopped = sum(run.status == "stopped" for run in ended)
        return (
            f"{len(ended)} run{'s' * (len(ended) != 1)} of {configurations} "
            f"configuration{'s' * (configurations != 1)}"
            f"{f', {failed} failed' if failed else ''}"
            f"{f', {stopped} stopped early' if stopped else ''}"
        )

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write one HTML page that works offline, and return its path.

        By default that is the study's file with ".html" added, or `report.html`.
        """
        from botorch_risk.report.page import render

        beside = f"{self.storage}.html" if self.storage else "report.html"
        return write_atomically(beside if path is None else path, render(self))

    def export_runs(self, path: str | os.PathLike[str]) -> Path:
        """Write `runs`, and any confirming ones, as CSV that `earlier=` reads back.

        Text that a reader would take for a formula, a number or a missing value gets a
        leading apostrophe.
        """
        runs = self._table(self.optimizer.log.runs)
        return write_atomically(path, export.runs_csv(runs, self._names.names))

    def export_best(self, path: str | os.PathLike[str]) -> Path:
        """Write the winner, and its confirmation if any, as JSON; null is a failure."""
        risk, log = self.optimizer.problem.risk, self.optimizer.log
        return write_atomically(
            path, export.best_json(self.best, self.confirmation, risk, log)
        )

    def _searched(self) -> list[Run]:
        return [run for run in self.optimizer.log.runs if run.purpose != "confirmation"]

    def _table(self, runs: list[Run]) -> pd.DataFrame:
        return table_of(runs, self._names, self.optimizer.problem.maximize)

    def __str__(self) -> str:
        from botorch_risk.report.text import describe

        return describe(self)

    def __repr__(self) -> str:
        return f"<Study: {self.tally}>"
