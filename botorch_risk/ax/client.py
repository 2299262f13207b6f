"""Ax's client, with our answer to "which is best", our spaces and a safe save."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ax.analysis.analysis import Analysis, display_cards
from ax.api.client import Client
from ax.api.types import TOutcome, TParameterization
from ax.core.analysis_card import AnalysisCardBase
from ax.core.experiment import Experiment
from ax.exceptions.core import UnsupportedError as AxUnsupportedError
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_risk.ax import private
from botorch_risk.ax.analyses import without_lucky_runs
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.ax.predictions import predict_objective
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.ax.spaces import AxView
from botorch_risk.core.declarations import Declared, read_space
from botorch_risk.core.errors import UnsupportedError
from botorch_risk.core.files import write_atomically


class RiskClient(Client):
    """A `Client` whose best is always `recommend`'s, and whose JSON save is atomic."""

    def configure_experiment(
        self,
        parameters: Declared,
        parameter_constraints: Sequence[str] | None = None,
        name: str | None = None,
        description: str | None = None,
        experiment_type: str | None = None,
        owner: str | None = None,
    ) -> None:
        """As in Ax, but with the spaces that `tune` takes, if Ax can hold them."""
        if private.parts_of(self)[0] is not None:
            raise AxUnsupportedError("The experiment is configured already.")
        view = AxView(read_space(parameters, parameter_constraints))
        if inexact := view.as_text + view.always_on:
            raise UnsupportedError(
                f"Ax cannot hold {inexact}: a choice needs values of one simple type, "
                "and a condition a single value of a choice. tune takes these."
            )
        self.set_experiment(
            Experiment(
                view.search_space(),
                name=name,
                description=description,
                experiment_type=experiment_type,
                properties={"owners": [owner]},
            )
        )

    def set_generation_strategy(self, generation_strategy: GenerationStrategy) -> None:
        """As in Ax, but what one of our nodes cannot serve is refused at once."""
        for node in private.nodes_of(generation_strategy):
            if isinstance(node, AdaptiveReplicationNode):
                node.check(private.parts_of(self)[0])
        super().set_generation_strategy(generation_strategy)

    def run_trials(
        self,
        max_trials: int,
        parallelism: int = 1,
        tolerated_trial_failure_rate: float = 0.5,
        initial_seconds_between_polls: int = 1,
    ) -> None:
        """As in Ax, but the client's early-stopping strategy takes effect."""
        private.orchestrator_of(
            self,
            max_pending_trials=parallelism,
            tolerated_trial_failure_rate=tolerated_trial_failure_rate,
            init_seconds_between_polls=initial_seconds_between_polls,
        ).run_n_trials(max_trials)

    def compute_analyses(
        self, analyses: Sequence[Analysis] | None = None, display: bool = True
    ) -> list[AnalysisCardBase]:
        """Ax's cards, with the recommendation in those that would name a lucky run."""
        state: Any = private.parts_of(self)
        cards = without_lucky_runs(super().compute_analyses(analyses, False), *state)
        if display:
            display_cards(cards)
        return cards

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
        reader = node.read(experiment)
        arm = reader.arm_of(best := reader.optimizer.recommend())
        means, covariances = predict_objective(reader, arm)
        outcome = {
            name: (mean, covariances[name][name]) for name, mean in means.items()
        }
        run = reader.run_of(best)
        # Each task has an arm of its own.
        trial = run.label if best.tasks else best.trials[0]
        return reader.task.join(best.parameters, run.task), outcome, trial, arm.name

    def save_to_json_file(self, filepath: str = "ax_client_snapshot.json") -> None:
        """Save a snapshot. If that fails, an earlier file stays as it was."""
        write_atomically(filepath, json.dumps(private.snapshot(self)))
