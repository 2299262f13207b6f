"""The result of `tune`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from botorch_risk.ax import RiskClient, recommend, run_spec
from botorch_risk.ax.metadata import CONFIRM
from botorch_risk.ax.outcomes import final_metrics
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.files import write_atomically
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.study import export, store
from botorch_risk.study.confirmation import summarise
from botorch_risk.study.trials import COLUMNS, OBJECTIVE, SECONDS

_ENDED = ("completed", "failed")


@dataclass
class Study:
    """A search and its results.

    Attributes:
        client: The Ax client that holds it in memory. It does not write to `storage`.
        snippet: Turns parameters into code that trains them, if the learner can.
        interrupted: Whether Ctrl-C ended it early.
        storage: Its file, if it has one.
    """

    client: RiskClient
    snippet: Callable[[dict[str, Any]], str] | None = None
    interrupted: bool = False
    storage: Path | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Study:
        """Read a stored study, even one that is still running. Nothing in it is run."""
        return cls(store.load(path), storage=Path(path).expanduser().resolve())

    @property
    def best(self) -> Recommendation:
        """The recommendation, given every finished run of the search."""
        return recommend(self.client)

    def recommend(self, risk: RiskMeasure) -> Recommendation:
        """The best by another risk measure, with no new runs."""
        return recommend(self.client, risk)

    def ranking(self, risk: RiskMeasure | None = None) -> list[Recommendation]:
        """What could be recommended, in the order of the policy's reporting rule."""
        experiment, node = experiment_and_node(self.client)
        return node.read(experiment).ranking(risk)

    @property
    def runs(self) -> pd.DataFrame:
        """One row per run of the search: its seed, outcome, error and parameters."""
        trials = self._trials()
        return trials[trials.reason != CONFIRM]

    @property
    def confirmation(self) -> Estimate | None:
        """What the runs of `tune(confirm=n)` show of the best, if it has had any."""
        trials = self._trials()
        runs = trials[(trials.reason == CONFIRM) & trials.status.isin(_ENDED)]
        if runs.empty:
            return None
        best, all_trials = self.best, experiment_and_node(self.client)[0].trials
        runs = runs[
            [all_trials[i].arms[0].parameters == best.parameters for i in runs.trial]
        ]
        values, seeds = runs[OBJECTIVE].tolist(), runs.seed.tolist()
        return summarise(self.client, best, values, seeds) if values else None

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write one HTML page that works offline, and return its path.

        By default that is the study's file with ".html" added, or `report.html`.
        """
        from botorch_risk.study.report import render

        beside = f"{self.storage}.html" if self.storage else "report.html"
        return write_atomically(beside if path is None else path, render(self))

    def export_runs(self, path: str | os.PathLike[str]) -> Path:
        """Write `runs`, and any confirming ones, as CSV that `earlier=` reads back.

        Text that a spreadsheet would take for a formula gets a leading apostrophe.
        """
        return write_atomically(path, export.runs_csv(self._trials()))

    def export_best(self, path: str | os.PathLike[str]) -> Path:
        """Write the winner, and its confirmation if any, as JSON; null is a failure."""
        _, node = experiment_and_node(self.client)
        return write_atomically(
            path, export.best_json(self.best, self.confirmation, node.risk)
        )

    def _trials(self) -> pd.DataFrame:
        experiment, node = experiment_and_node(self.client)
        finished = node.read(experiment).finished if node.max_steps else []
        reached = {run.trial: math.ceil(run.steps) for run in finished if run.steps}
        final, rows = final_metrics(experiment.lookup_data()), []
        for index, trial in experiment.trials.items():
            spec, arm = run_spec(self.client, index), trial.arms[0]
            metrics = final.get((index, arm.name), {})
            value, seconds = (
                metrics.get(m, (math.nan,))[0] for m in (OBJECTIVE, SECONDS)
            )
            facts = (
                index,
                spec.seed,
                spec.replicate,
                reached.get(index, spec.steps),
                spec.reason,
                trial.status.name.lower(),
                value if trial.status.is_completed else math.nan,
                seconds,
                trial.run_metadata.get("error"),
            )
            rows.append(dict(zip(COLUMNS, facts, strict=True)) | arm.parameters)
        frame = pd.DataFrame(rows, columns=[*COLUMNS, *experiment.parameters])
        return frame.astype(
            {name: "Int64" for name in ("seed", "steps") if frame[name].hasnans}
        )

    def _tally(self, runs: pd.DataFrame) -> str:
        """How many of `runs` have ended, and of how many configurations."""
        trials = experiment_and_node(self.client)[0].trials
        ended = runs[runs.status.isin(_ENDED)]
        arms = len({trials[index].arms[0].name for index in ended.trial})
        failed = (ended.status == "failed").sum()
        return (
            f"{len(ended)} run{'s' * (len(ended) != 1)} of {arms} "
            f"configuration{'s' * (arms != 1)}{f', {failed} failed' if failed else ''}"
        )

    def __str__(self) -> str:
        _, node = experiment_and_node(self.client)
        tally = self._tally(self.runs)
        heading = f"Interrupted after {tally}." if self.interrupted else f"{tally}."
        try:
            best = self.best
        except NoRecommendationError as error:
            return f"{heading} {error}"
        parts = [f"{heading} The best by {node.risk}:", str(best)]
        if confirmation := self.confirmation:
            parts.append(f"On fresh seeds alone:\n{confirmation}")
        if self.snippet:
            parts.append(self.snippet(best.parameters))
        return "\n\n".join(parts)
