"""Ask, train and tell until the runs are spent."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ax.api.configs import (
    ChoiceParameterConfig,
    DerivedParameterConfig,
    RangeParameterConfig,
)
from ax.exceptions.core import AxError
from ax.generation_strategy.generation_strategy import GenerationStrategy
from tqdm.auto import tqdm

from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, RiskClient, run_spec
from botorch_risk.errors import (
    BudgetSpentError,
    InputError,
    NoRecommendationError,
    check_flag,
    check_integer,
)
from botorch_risk.policies import Policy
from botorch_risk.policies.history import MAX_RUNS
from botorch_risk.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.study.confirmation import begin_confirmation
from botorch_risk.study.study import COLUMNS, Study
from botorch_risk.study.training import (
    OBJECTIVE,
    SECONDS,
    Attempt,
    Train,
    attempt,
    record,
)

ParameterConfig = RangeParameterConfig | ChoiceParameterConfig | DerivedParameterConfig


def tune(
    train: Train,
    parameters: Sequence[ParameterConfig],
    runs: int | None = None,
    *,
    max_steps: int | None = None,
    seconds: float | None = None,
    risk: RiskMeasure = DEFAULT_RISK,
    policy: Policy | None = None,
    seed: int = 0,
    maximize: bool = True,
    parameter_constraints: Sequence[str] = (),
    failure_value: float | None = None,
    confirm: int = 0,
    progress: bool = True,
) -> Study:
    """Search for a configuration that is good and dependable.

    A run that raises or diverges counts against its configuration. Ctrl-C ends the
    search and returns the study so far. Any other error carries it as `error.study`.

    Args:
        train: `train(parameters, seed)` gives a number or a `Curve`. If it has the
            methods `check` and `snippet`, as `SB3Trainer` does, they are used.
        parameters: Ax's parameter configs.
        runs: How many times to train; by default 100, or as `seconds` allows.
        max_steps: The full training length. With it, `train(parameters, seed, steps)`
            is also told how long to train, and poor configurations get short runs.
        seconds: A budget for the summed training time of the search. No run starts
            that is expected to overshoot it.
        risk: How the runs of a configuration are scored.
        policy: How runs are chosen.
        seed: Decides every suggestion and the seed of every run.
        maximize: Whether high outcomes are good.
        parameter_constraints: Ax's linear constraints, such as `"a + b <= 1"`.
        failure_value: The outcome that a failed run counts as; see
            `RiskAverseOptimizer`.
        confirm: How many more times to train the winner, on fresh seeds. These runs
            do not change `study.best`; see `study.confirmation`.
        progress: Whether to show a progress bar, and the result at the end.

    Raises:
        NoRecommendationError: If all runs fail, or the first ten and five
            configurations do. It shows the first traceback.
    """
    check_integer("confirm", confirm, 0)
    if runs is None and seconds is None:
        runs = 100
    if runs is not None and check_integer("runs", runs) + confirm > MAX_RUNS:
        raise InputError(
            f"A study holds at most {MAX_RUNS} runs, got {runs + confirm}."
        )
    make: Any = AdaptiveReplicationNode
    if max_steps is not None or seconds is not None:
        make = partial(CostAwareNode, max_steps, cost_metric=SECONDS, seconds=seconds)
    node = make(risk, policy, seed, failure_value=failure_value)
    _check_learner(train, parameters, max_steps)
    with _quiet_ax():
        client = _new_client(parameters, parameter_constraints, maximize)
        client.set_generation_strategy(GenerationStrategy(nodes=[node]))
        study = Study(client, getattr(train, "snippet", None))
        try:
            bar = tqdm(total=runs and runs + confirm, unit="run", disable=not progress)
            with bar, _interruptible(study):
                _search(study, train, runs or MAX_RUNS - confirm, bar)
                _confirm(study, train, confirm, bar)
            if progress:
                print(study)
        except Exception as error:
            error.study = study  # type: ignore[attr-defined]
            error.add_note("The runs so far are in this exception's `study`.")
            raise
    return study


def _search(study: Study, train: Train, runs: int, bar: tqdm) -> None:
    errors = []
    for count in range(1, runs + 1):
        try:
            ((index, parameters),) = study.client.get_next_trials(max_trials=1).items()
        except BudgetSpentError:
            return
        done = _train(study, train, index, parameters)
        if done.error is not None:
            errors.append(done.error)
        if len(errors) == count:
            if done.malformed:
                raise InputError(done.error)
            if count == runs or _hopeless(study):
                raise NoRecommendationError(
                    f"All {count} runs so far failed. The first:\n\n{errors[0]}"
                )
        if not bar.disable:
            bar.set_postfix_str(_status(study, len(errors)), refresh=False)
        bar.update()


def _confirm(study: Study, train: Train, runs: int, bar: tqdm) -> None:
    best = study.best
    for number in range(runs):
        _train(
            study,
            train,
            begin_confirmation(study.client, best, number),
            best.parameters,
        )
        bar.update()


def _train(
    study: Study, train: Train, index: int, parameters: Mapping[str, Any]
) -> Attempt:
    done = attempt(train, dict(parameters), run_spec(study.client, index))
    record(study.client, index, done)
    return done


def _hopeless(study: Study) -> bool:
    """Whether so much has failed that the fault is likely in the training code."""
    experiment = study.client._experiment
    runs, configurations = len(experiment.trials), len(experiment.arms_by_name)
    return runs >= (10 if configurations >= 5 else 50)


@contextmanager
def _interruptible(study: Study) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        study.interrupted = True
        for index in list(study.client._experiment.running_trial_indices):
            study.client.mark_trial_abandoned(index)


def _status(study: Study, failed: int) -> str:
    parts = [f"{failed} failed"] if failed else []
    with suppress(NoRecommendationError):
        best = study.best
        leader = f"leader #{best.trials[0]}: {best.mean:.4g} ± {best.std:.3g}"
        parts.insert(0, f"{leader}, n={best.runs}")
    return ", ".join(parts)


def _check_learner(
    train: Any, parameters: Sequence[ParameterConfig], max_steps: int | None
) -> None:
    if not isinstance(parameters, Sequence) or not all(
        isinstance(parameter, ParameterConfig) for parameter in parameters
    ):
        raise InputError(
            "parameters must be a list of Ax's RangeParameterConfig, "
            f"ChoiceParameterConfig or DerivedParameterConfig, got {parameters!r:.200}."
        )
    if taken := [p.name for p in parameters if p.name in COLUMNS]:
        raise InputError(
            f"Rename the parameters {taken}: each run has its own {taken}."
        )
    names = ["parameters", "seed"] + ["steps"] * (max_steps is not None)
    try:
        inspect.signature(train).bind(*names)
    except TypeError as error:
        raise InputError(f"train must take ({', '.join(names)}): {error}") from None
    if max_steps is not None and getattr(train, "steps", max_steps) != max_steps:
        raise InputError(
            f"max_steps is {max_steps}, but train runs {train.steps} in full."
        )
    if hasattr(train, "check"):
        train.check(parameters)


def _new_client(
    parameters: Sequence[ParameterConfig], constraints: Sequence[str], maximize: bool
) -> RiskClient:
    check_flag("maximize", maximize)
    if isinstance(constraints, str):
        constraints = [constraints]
    client = RiskClient()
    try:
        client.configure_experiment(parameters, constraints, name="study")
    except (AxError, ValueError) as error:
        raise InputError(f"The search space is invalid: {error}") from error
    client.configure_optimization(OBJECTIVE if maximize else f"-{OBJECTIVE}")
    client.configure_tracking_metrics([SECONDS])
    return client


@contextmanager
def _quiet_ax() -> Iterator[None]:
    """Keep Ax's two lines a trial from breaking up the progress bar."""
    logger = logging.getLogger("ax.api.client")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
