"""Ax's client, with our answer to "which is best" and a safe save."""

from __future__ import annotations

import json

from ax.api.client import Client
from ax.api.types import TOutcome, TParameterization

from botorch_risk.ax.predictions import predict_objective
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.core.errors import UnsupportedError
from botorch_risk.core.files import write_atomically


class RiskClient(Client):
    """A `Client` whose best is always `recommend`'s, and whose JSON save is atomic."""

    def get_best_parameterization(
        self, use_model_predictions: bool = True
    ) -> tuple[TParameterization, TOutcome, int, str]:
        """The risk-adjusted best, whichever node is current.

        Returns:
            As in Ax: its parameters, the predicted mean and that mean's variance for
            each metric of the objective, its first finished trial and its arm's name.

        Raises:
            NoRecommendationError: If there is none; the message says why.
        """
        if not use_model_predictions:
            raise UnsupportedError(
                "The best raw value is the luckiest seed; summarize() lists raw values."
            )
        experiment, node = experiment_and_node(self)
        reading = node.read(experiment)
        best, arm = reading.recommend()
        means, covariances = predict_objective(reading, experiment, arm)
        outcome = {
            name: (mean, covariances[name][name]) for name, mean in means.items()
        }
        return best.parameters, outcome, best.trials[0], arm.name

    def save_to_json_file(self, filepath: str = "ax_client_snapshot.json") -> None:
        """Save a snapshot. If that fails, an earlier file stays as it was."""
        write_atomically(filepath, json.dumps(self._to_json_snapshot()))
