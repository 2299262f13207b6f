"""Asking an experiment how to run a trial, and which configuration is best."""

from __future__ import annotations

from typing import Any

from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_risk import verdicts
from botorch_risk.ax.metadata import store_spec, stored_spec
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.ax.private import nodes_of, parts_of
from botorch_risk.core.errors import InputError
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import RunSpec, run_seed
from botorch_risk.verdicts import Advice, Gain


def run_spec(client: Any, trial_index: int) -> RunSpec:
    """How to run a trial: its `seed`, `replicate`, `steps`, `task` and `should_stop`.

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
    taken = {spec.seed for t in experiment.trials.values() if (spec := stored_spec(t))}
    seed = run_seed(node.seed, trial_index, taken)
    reason = f"external: {trial.generation_method_str}"
    _, task = node.task_in(experiment).split(trial.arms[0].parameters)
    spec = RunSpec(seed, earlier, node.max_steps, reason, task=task)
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
    return node.read(experiment).optimizer.recommend(risk)


def experiment_and_node(client: Any) -> tuple[Experiment, AdaptiveReplicationNode]:
    """A client's experiment, and its strategy's `node_of`."""
    experiment, strategy = parts_of(client)
    if not isinstance(experiment, Experiment):
        raise InputError(
            f"Expected an Ax client with an experiment, got a {type(client).__name__} "
            "without one."
        )
    return experiment, node_of(strategy)


def node_of(strategy: GenerationStrategy | None) -> AdaptiveReplicationNode:
    """The current or else the last of our nodes in a strategy, or a default one."""
    nodes = [*nodes_of(strategy), strategy.current_node] if strategy is not None else []
    ours = [node for node in nodes if isinstance(node, AdaptiveReplicationNode)]
    return ours[-1] if ours else AdaptiveReplicationNode()


def versus_baseline(client: Any) -> Gain | None:
    """How much better the recommendation is than the experiment's status quo.

    That is the arm of `client.attach_baseline`. None until it has had a run.
    """
    experiment, node = experiment_and_node(client)
    return verdicts.versus_baseline(node.read(experiment).optimizer)


def advice(client: Any, tolerance: float | None = None) -> Advice:
    """What doubling the trials is likely to gain, and whether to stop."""
    experiment, node = experiment_and_node(client)
    return verdicts.advise(node.read(experiment).optimizer, tolerance)
