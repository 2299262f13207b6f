"""The generation node that puts a policy behind Ax's clients."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.batch_trial import BatchTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.observation import ObservationFeatures
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.transition_criterion import (
    PausingCriterion,
    TransitionCriterion,
)

from botorch_risk.ax import private
from botorch_risk.ax.metadata import to_metadata
from botorch_risk.ax.outcomes import Objective
from botorch_risk.ax.predictions import RiskAdapter, best_arm_predictions
from botorch_risk.ax.reader import TrialReader
from botorch_risk.ax.spaces import named_space_of
from botorch_risk.ax.tasks import TaskParameter
from botorch_risk.core.devices import check_device
from botorch_risk.core.errors import InputError, RiskError, UnsupportedError
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.tasks import Task, Tasks, read_tasks
from botorch_risk.policies import Policy, policy_or_default
from botorch_risk.policies.problem import check_settings
from botorch_risk.storage.settings import check_storable
from botorch_risk.study.related import Source, read_related

_SETTINGS = (
    "risk",
    "policy",
    "seed",
    "failure_value",
    "max_steps",
    "stop_early",
    "related",
    "seconds",
    "device",
)


class _Cache:
    """Work kept while the experiment stays the same; never copied or compared."""

    def __init__(self) -> None:
        self.statuses: Any = None
        self.definition: Any = None
        self.data: Data | None = None
        self.reader: TrialReader | None = None
        self.adapter: RiskAdapter | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Cache)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Cache, ()


class AdaptiveReplicationNode(private.NodeHooks):
    """Chooses, for each trial, a new configuration or another seed of an old one.

    One trial is one training run; `run_spec` gives its seed. The node uses every
    trial of the experiment, wherever it came from, and keeps no state of its own.

    Args:
        risk: How the runs of a configuration are scored.
        policy: How runs are chosen.
        seed: Decides the seed of every run and, with the results, every suggestion.
        failure_value: The objective's value that a failed run counts as; see
            `RiskAverseOptimizer`.
        task: The choice parameter whose values are tasks, for one configuration that
            suits them all. By default it is Ax's task parameter, if there is one; with
            False, that is held at its target.
        task_bounds: The `(low, high)` outcome of each task, for their common scale.
        related: Studies of other tasks, or their files, to guide the search.
        device: Where to compute: "cpu", "cuda", or "auto" for CUDA where it pays.
        name: The node's name in its strategy.
        transition_criteria: When to hand over to another node.
        pausing_criteria: When to wait for results, such as `MaxGenerationParallelism`.

    Example:
        >>> node = AdaptiveReplicationNode(risk=MeanDownside(1.0), seed=0)
        >>> client.set_generation_strategy(GenerationStrategy(nodes=[node]))
    """

    # Only a `CostAwareNode` sets these.
    max_steps: int | None = None
    stop_early: bool | None = None
    seconds: float | None = None
    cost_metric: str | None = None

    def __init__(
        self,
        risk: RiskMeasure = DEFAULT_RISK,
        policy: Policy | None = None,
        seed: int = 0,
        *,
        failure_value: float | None = None,
        task: str | bool = True,
        task_bounds: Mapping[Task, Sequence[float]] | Tasks | None = None,
        related: Sequence[Source] = (),
        device: str = "cpu",
        name: str = "AdaptiveReplication",
        transition_criteria: Sequence[TransitionCriterion] | None = None,
        pausing_criteria: Sequence[PausingCriterion] | None = None,
    ) -> None:
        check_settings(risk, failure_value, seed)
        # Deduplication would turn replicates into Sobol points.
        super().__init__(
            name, should_deduplicate=False, transition_criteria=transition_criteria
        )
        self.risk, self.policy = risk, policy_or_default(policy)
        self.policy.check(self.max_steps)
        check_storable(self.risk, self.policy)
        self.pause_by(pausing_criteria)
        self.device: str | None = check_device(device)
        self.seed: int = int(seed)
        self.failure_value: float | None = failure_value
        if not isinstance(task, str | bool):
            raise InputError(f"task must be a parameter's name, got {task!r:.80}.")
        self.task, self.task_bounds = task, read_tasks(task_bounds)
        if len(self.task_bounds.bounds) < len(self.task_bounds.names):
            raise InputError("task_bounds must be a dict of each task's (low, high).")
        self.related = tuple(read_related(related))
        self.fit_time_since_gen = 0.0
        self._cache: _Cache = _Cache()

    def check(self, experiment: Experiment | None) -> None:
        """Refuse an experiment that it cannot serve, as far as that is configured."""
        if experiment is not None:
            task = self.task_in(experiment)
            named_space_of(experiment.search_space, task.name).space.sample(1, 0)
            if experiment.optimization_config is not None:
                Objective(experiment)

    def task_in(self, experiment: Experiment) -> TaskParameter:
        """The parameter that names a trial's task."""
        return TaskParameter(experiment.search_space, self.task, self.task_bounds)

    def plug_into(self, client: Any) -> None:
        """Make this node the whole strategy of a `Client` or of an `AxClient`.

        An experiment that it cannot serve is refused, and the client stays as it was.
        """
        self.check(private.parts_of(client)[0])
        strategy = GenerationStrategy(nodes=[self])
        if isinstance(client, Client):
            client.set_generation_strategy(strategy)
        else:
            private.set_strategy(client, strategy)

    def read(self, experiment: Experiment, data: Data | None = None) -> TrialReader:
        """The experiment as it stands now."""
        data = experiment.lookup_data() if data is None else data
        settings = {name: getattr(self, name) for name in _SETTINGS}
        space, cache = experiment.search_space, self._cache
        definition = (
            settings,
            (self.cost_metric, self.task, self.task_bounds),
            experiment.status_quo,
            repr((space, space.backfill_values(), experiment.optimization_config)),
        )
        statuses = [
            (t.status, len(t.arms), len(t.abandoned_arms))
            if isinstance(t, BatchTrial)
            else t.status
            for t in experiment.trials.values()
        ]
        reader = cache.reader
        if (
            not reader
            or reader.experiment is not experiment
            or cache.definition != definition
        ):
            task = self.task_in(experiment)
            reader = TrialReader(experiment, settings, self.cost_metric, task)
            cache.reader, cache.definition, cache.data = reader, definition, None
        if cache.data is not data or cache.statuses != statuses:
            reader.update(data)
            cache.statuses, cache.data, cache.adapter = statuses, data, None
        return reader

    def gen(
        self,
        *,
        experiment: Experiment,
        pending_observations: dict[str, list[ObservationFeatures]] | None,
        skip_fit: bool = False,
        data: Data | None = None,
        n: int | None = None,
        **gs_gen_kwargs: Any,
    ) -> GeneratorRun:
        """Suggest one run. Ax sets `skip_fit` for all but the first of a batch."""
        start = time.monotonic()
        if n not in (None, 1):
            raise UnsupportedError(
                f"One trial is one run, so a trial of {n} arms cannot be generated. "
                "Ask for several trials instead."
            )
        features = experiment.search_space.get_disabled_parameter_fixed_features(
            gs_gen_kwargs.get("fixed_features")
        )
        reader = self._cache.reader if skip_fit else None
        if reader is None:
            reader = self.read(experiment, data)
            for pending in next(iter((pending_observations or {}).values()), []):
                if pending.trial_index is None:
                    reader.expect(pending.parameters)
        self._cache.data = None  # From here on it holds runs that have no trial yet.
        known = experiment.search_space.parameters
        fixed = {
            name: known[name].cast(value)
            if name in known and known[name].is_valid_type(value)
            else value
            for name, value in (features.parameters if features else {}).items()
        }
        run = reader.optimizer.ask_run(*reader.task.split(fixed))
        return GeneratorRun(
            arms=[Arm(reader.task.join(run.parameters, run.task))],
            best_arm_predictions=best_arm_predictions(reader),
            gen_time=time.monotonic() - start,
            generator_key=self.name,
            generation_node_name=self.name,
            gen_metadata=to_metadata(run, self.max_steps),
        )

    def adapter(self, experiment: Experiment) -> RiskAdapter | None:
        # Ax fetches this just before it reads the best arm from the last trial, and it
        # falls back on the luckiest run where that trial names none, as an attached one
        # does not. So the last trial's best arm is brought up to date here.
        try:
            reader = self.read(experiment)
        except RiskError:  # Ax also comes here while saving, which must always work.
            return None
        if self._cache.adapter is None and reader.optimizer.evidence.succeeded.any():
            self._cache.adapter = RiskAdapter(reader)
            for run in experiment.trials[max(experiment.trials)].generator_runs[:1]:
                private.set_best_arm(run, best_arm_predictions(reader))
        return self._cache.adapter

    def update_generator_state(self, experiment: Experiment, data: Data) -> None:
        self.read(experiment, data)

    def get_next_candidate(self, pending_parameters: list[Any]) -> NoReturn:
        raise UnsupportedError(
            "Use gen(): a list of parameters cannot hold replicates."
        )

    def __repr__(self) -> str:
        limits = {"max_steps": self.max_steps, "seconds": self.seconds}
        given = "".join(f"{k}={v}, " for k, v in limits.items() if v is not None)
        return (
            f"{type(self).__name__}({given}risk={self.risk}, policy={self.policy}, "
            f"seed={self.seed}, name={self.name!r})"
        )
