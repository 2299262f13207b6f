"""The result of `tune`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from botorch_risk.ax import RiskClient, recommend, run_spec
from botorch_risk.ax.outcomes import final_metrics
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.errors import NoRecommendationError
from botorch_risk.recommendation import Recommendation
from botorch_risk.study.training import OBJECTIVE, SECONDS

# The columns of `Study.runs` besides the parameters.
COLUMNS = (
    "trial",
    "seed",
    "replicate",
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
        """The recommendation, given every finished run."""
        return recommend(self.client)

    @property
    def runs(self) -> pd.DataFrame:
        """One row per run: its seed, status, value, seconds, error and parameters."""
        experiment, _ = experiment_and_node(self.client)
        final, rows = final_metrics(experiment.lookup_data()), []
        for index, trial in experiment.trials.items():
            spec, metrics = (
                run_spec(self.client, index),
                final.get((index, trial.arms[0].name), {}),
            )
            value, seconds = (
                metrics.get(m, (math.nan,))[0] for m in (OBJECTIVE, SECONDS)
            )
            facts = (
                index,
                spec.seed,
                spec.replicate,
                spec.reason,
                trial.status.name.lower(),
                value if trial.status.is_completed else math.nan,
                seconds,
                trial.run_metadata.get("error"),
            )
            rows.append(
                dict(zip(COLUMNS, facts, strict=True)) | trial.arms[0].parameters
            )
        return pd.DataFrame(rows, columns=[*COLUMNS, *experiment.parameters])

    def __str__(self) -> str:
        experiment, node = experiment_and_node(self.client)
        ended = [
            t.status for t in experiment.trials.values() if not t.status.is_abandoned
        ]
        failed = sum(status.is_failed for status in ended)
        heading = (
            f"{'Interrupted after ' if self.interrupted else ''}{len(ended)} runs of "
            f"{len(experiment.arms_by_name)} configurations"
            f"{f', {failed} failed' if failed else ''}."
        )
        try:
            best = self.best
        except NoRecommendationError as error:
            return f"{heading} {error}"
        code = f"\n\n{self.snippet(best.parameters)}" if self.snippet else ""
        return f"{heading} The best by {node.risk}:\n\n{best}{code}"
