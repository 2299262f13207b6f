"""Asking an experiment how to run a trial, and which configuration is best."""

from __future__ import annotations

from typing import Any

from ax.api.client import Client
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_risk.ax.metadata import store_spec, stored_spec, unused_seed
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.core.errors import InputError
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import RunSpec


def run_spec(client: Any, trial_index: int) -> RunSpec:
    """How to run a trial: its `seed`, `replicate`, `steps` and `reason`.

    A trial from another node, or an attached one, gets a seed of its own too.

    Args:
        client: A `Client`, an `AxClient` or a `GenerationStrategy` in use.
        trial_index: The trial.
    """
    experiment, node = experiment_and_node(client)
    if trial_index not in experiment.trials:
        raise InputError(f"The experiment has no trial {trial_index!r}.")
    trial = experiment.trials[trial_index]
    if (spec := stored_spec(trial)) is not None:
        return spec
    names = {arm.name for arm in trial.arms}
    earlier = sum(
        index < trial_index and any(arm.name in names for arm in other.arms)
        for index, other in experiment.trials.items()
    )
    seed = unused_seed(experiment, node.seed, trial_index)
    spec = RunSpec(
        seed, earlier, node.max_steps, f"external: {trial.generation_method_str}"
    )
    if not trial.status.is_terminal:  # One that has ended did not train with it.
        store_spec(trial, spec)
    return spec


def recommend(client: Any, risk: RiskMeasure | None = None) -> Recommendation:
    """The best configuration given every finished trial. This changes nothing.

    Args:
        client: A `Client`, an `AxClient` or a `GenerationStrategy` in use. Without
            an `AdaptiveReplicationNode`, the node's defaults apply.
        risk: A risk measure to rank by, in place of the node's.

    Raises:
        NoRecommendationError: If there is none; the message says why.
    """
    experiment, node = experiment_and_node(client)
    return node.read(experiment).recommend(risk)[0]


def experiment_and_node(client: Any) -> tuple[Experiment, AdaptiveReplicationNode]:
    """A client's experiment, and its strategy's `node_of`."""
    if isinstance(client, Client):
        experiment = client._maybe_experiment
        strategy = client._maybe_generation_strategy
    elif isinstance(client, GenerationStrategy):
        experiment, strategy = client._experiment, client
    else:  # AxClient, by its attributes: Ax 1.4 removes the class.
        experiment = getattr(client, "_experiment", None)
        strategy = getattr(client, "_generation_strategy", None)
    if not isinstance(experiment, Experiment):
        raise InputError(
            f"Expected an Ax client with an experiment, got a {type(client).__name__} "
            "without one."
        )
    return experiment, node_of(strategy)


def node_of(strategy: GenerationStrategy | None) -> AdaptiveReplicationNode:
    """The current or else the last of our nodes in a strategy, or a default one."""
    nodes = [*strategy._nodes, strategy.current_node] if strategy is not None else []
    ours = [node for node in nodes if isinstance(node, AdaptiveReplicationNode)]
    return ours[-1] if ours else AdaptiveReplicationNode()
