"""Every use of Ax's private members. `test/ax/test_private.py` holds Ax to each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ax.adapter.base import Adapter
from ax.api.client import Client
from ax.api.utils.storage import db_settings_from_storage_config
from ax.core.base_trial import BaseTrial
from ax.core.data import Data, DataRow
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.observation import ObservationData, ObservationFeatures
from ax.core.parameter import RangeParameter
from ax.early_stopping.strategies import BaseEarlyStoppingStrategy
from ax.generation_strategy.external_generation_node import ExternalGenerationNode
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.global_stopping.strategies.base import BaseGlobalStoppingStrategy
from ax.orchestration.orchestrator import Orchestrator, OrchestratorOptions


def parts_of(client: Any) -> tuple[Experiment | None, GenerationStrategy | None]:
    """The experiment and strategy of a `Client`, an `AxClient` or a strategy."""
    if isinstance(client, Client):
        return client._maybe_experiment, client._maybe_generation_strategy
    # AxClient goes by its attributes, since Ax 1.4 removes the class.
    own = isinstance(client, GenerationStrategy)
    strategy = client if own else getattr(client, "_generation_strategy", None)
    return getattr(client, "_experiment", None), strategy


def set_strategy(client: Any, strategy: GenerationStrategy) -> None:
    """For an `AxClient`, which has no call for this."""
    strategy.experiment = client.experiment
    client._generation_strategy = strategy
    client._save_generation_strategy_to_db_if_possible(strategy)


def snapshot(client: Client) -> dict[str, Any]:
    return client._to_json_snapshot()


def orchestrator_of(client: Client, **options: Any) -> Orchestrator:
    """That of `run_trials`, with the early-stopping strategy that Ax leaves out."""
    storage, stopping = client._storage_config, client._maybe_early_stopping_strategy
    return Orchestrator(
        client._experiment,
        client._generation_strategy_or_choose(),
        OrchestratorOptions(early_stopping_strategy=stopping, **options),
        db_settings_from_storage_config(storage) if storage else None,
    )


def nodes_of(strategy: GenerationStrategy) -> list[GenerationNode]:
    return strategy._nodes


def rows_of(data: Data) -> list[DataRow]:
    """Ax's DataFrame takes far longer to build."""
    return data._data_rows


def properties_of(trial: BaseTrial) -> dict[str, Any]:
    """Notes that are stored with a trial, and that no runner overwrites."""
    return trial._properties


def set_best_arm(run: GeneratorRun, predictions: Any) -> None:
    run._best_arm_predictions = predictions


class NodeHooks(ExternalGenerationNode):
    """An external node that can pause, and that gives Ax an `adapter`."""

    def pause_by(self, criteria: Sequence[Any] | None) -> None:
        self._pausing_criteria = list(criteria or ())

    def adapter(self, experiment: Experiment) -> Adapter | None:
        raise NotImplementedError

    @property
    def _fitted_adapter(self) -> Adapter | None:  # type: ignore[override]
        experiment, _ = parts_of(self._generation_strategy)
        return None if experiment is None else self.adapter(experiment)


class AdapterHooks(Adapter):
    """An adapter whose `observations` serve both predictions and cross-validation."""

    def set_outcomes(self, outcomes: list[str]) -> None:
        self.outcomes, self._metric_signatures = outcomes, set(outcomes)

    def observations(
        self, features: list[ObservationFeatures], noisy: bool, arms: set[str] | None
    ) -> list[ObservationData]:
        """Predictions from the runs of all arms, or of those with the given names."""
        raise NotImplementedError

    def _predict(
        self,
        observation_features: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        return self.observations(observation_features, use_posterior_predictive, None)

    def _cross_validate(
        self,
        search_space: Any,
        cv_training_data: Any,
        cv_test_points: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        arms = set(cv_training_data.arm_data.index.get_level_values("arm_name"))
        return self.observations(cv_test_points, use_posterior_predictive, arms)


class StoppingHooks(BaseGlobalStoppingStrategy):
    """A global stopping strategy that goes by `decide`."""

    def decide(self, experiment: Experiment) -> tuple[bool, str]:
        raise NotImplementedError

    def _should_stop_optimization(self, experiment: Experiment) -> tuple[bool, str]:
        return self.decide(experiment)


class EarlyStoppingHooks(BaseEarlyStoppingStrategy):
    """An early-stopping strategy that goes by `decide`."""

    def decide(
        self, trials: set[int], experiment: Experiment, node: GenerationNode | None
    ) -> dict[int, str | None]:
        raise NotImplementedError

    def _should_stop_trials_early(
        self,
        trial_indices: set[int],
        experiment: Experiment,
        current_node: GenerationNode | None = None,
    ) -> dict[int, str | None]:
        return self.decide(trial_indices, experiment, current_node)

    def _is_harmful(self, trial_indices: set[int], experiment: Experiment) -> bool:
        return False


class NarrowRange(RangeParameter):
    """A range narrower than Ax accepts. Ax refuses to store it."""

    def _validate_range_param(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def clone(self) -> NarrowRange:
        return NarrowRange(
            self.name, self.parameter_type, self.lower, self.upper, self.log_scale
        )
