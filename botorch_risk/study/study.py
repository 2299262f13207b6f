"""The result of `tune`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from botorch_risk.ax import RiskClient, recommend, run_spec
from botorch_risk.ax.metadata import CONFIRM
from botorch_risk.ax.outcomes import final_metrics
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.errors import NoRecommendationError
from botorch_risk.recommendation import Estimate, Recommendation
from botorch_risk.risk import RiskMeasure
from botorch_risk.study.confirmation import summarise
from botorch_risk.study.training import OBJECTIVE, SECONDS

# The columns of `Study.runs` besides the parameters.
COLUMNS = (
    "trial",
    "seed",
    "replicate",
    "steps",
    "reason",
    "status",
    OBJECTIVE,
    SECONDS,
    "error",
)


@dataclass
class Study:
    """A search and its results.

    Attributes:
        client: The Ax client that holds it, and can carry it on.
        snippet: Turns parameters into code that trains them, if the learner can.
        interrupted: Whether Ctrl-C ended it early.
    """

    client: RiskClient
    snippet: Callable[[dict[str, Any]], str] | None = None
    interrupted: bool = False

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
        runs = trials[(trials.reason == CONFIRM) & (trials.status != "abandoned")]
        if runs.empty:
            return None
        best, all_trials = self.best, experiment_and_node(self.client)[0].trials
        runs = runs[
            [all_trials[i].arms[0].parameters == best.parameters for i in runs.trial]
        ]
        values, seeds = runs[OBJECTIVE].tolist(), runs.seed.tolist()
        return summarise(self.client, best, values, seeds) if values else None

    def _trials(self) -> pd.DataFrame:
        experiment, _ = experiment_and_node(self.client)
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
                spec.steps,
                spec.reason,
                trial.status.name.lower(),
                value if trial.status.is_completed else math.nan,
                seconds,
                trial.run_metadata.get("error"),
            )
            rows.append(dict(zip(COLUMNS, facts, strict=True)) | arm.parameters)
        return pd.DataFrame(rows, columns=[*COLUMNS, *experiment.parameters])

    def __str__(self) -> str:
        experiment, node = experiment_and_node(self.client)
        status = self.runs.status
        failed = (status == "failed").sum()
        heading = (
            f"{'Interrupted after ' if self.interrupted else ''}"
            f"{(status != 'abandoned').sum()} runs of {len(experiment.arms_by_name)} "
            f"configurations{f', {failed} failed' if failed else ''}."
        )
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
