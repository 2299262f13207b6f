"""What a study is about, which must stay the same when it resumes."""

from __future__ import annotations

import inspect
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ax.api.configs import (
    ChoiceParameterConfig,
    DerivedParameterConfig,
    RangeParameterConfig,
)
from ax.exceptions.core import AxError

from botorch_risk.ax import AdaptiveReplicationNode, RiskClient
from botorch_risk.core.errors import InputError, check_flag
from botorch_risk.study.store import NAME
from botorch_risk.study.trials import COLUMNS, OBJECTIVE, SECONDS

ParameterConfig = RangeParameterConfig | ChoiceParameterConfig | DerivedParameterConfig
_KEY, _EARLIER = "botorch_risk", "earlier runs"


def new_client(
    train: Any,
    parameters: Sequence[ParameterConfig],
    constraints: Sequence[str],
    maximize: bool,
    node: AdaptiveReplicationNode,
) -> RiskClient:
    """An empty study, if the learner and the search space are valid."""
    _check_learner(train, parameters, node.max_steps)
    check_flag("maximize", maximize)
    client = RiskClient()
    try:
        constraints = [constraints] if isinstance(constraints, str) else constraints
        client.configure_experiment(parameters, constraints, name=NAME)
    except (AxError, ValueError) as error:
        raise InputError(f"The search space is invalid: {error}") from error
    client.configure_optimization(OBJECTIVE if maximize else f"-{OBJECTIVE}")
    client.configure_tracking_metrics([SECONDS])
    node.plug_into(client)
    experiment = client._experiment
    node.read(experiment).optimizer.space.sample(1, 0)  # Fails if the space is empty.
    experiment._properties[_KEY] = {
        **{f"parameter {p.name}": _described(p) for p in parameters},
        "parameter_constraints": sorted(
            [sorted(map(list, c.constraint_dict.items())), c.is_equality, c.bound]
            for c in experiment.search_space.parameter_constraints
        ),
        "maximize": maximize,
        "max_steps": node.max_steps,
        "seed": node.seed,
        "learner": getattr(train, "identity", None),
    }
    return client


def note_earlier_runs(client: RiskClient, digest: str) -> None:
    """Record which earlier runs the study started from."""
    client._experiment._properties[_KEY][_EARLIER] = digest


def check_same(stored: RiskClient, given: RiskClient, path: object) -> None:
    """Refuse to carry a study on as another one, and say how they differ."""
    old, new = (dict(c._experiment._properties[_KEY]) for c in (stored, given))
    if _EARLIER not in new:  # They need not be given again.
        old.pop(_EARLIER, None)
    differences = [
        f"{key} was {old.get(key, 'absent')} and is now {new.get(key, 'absent')}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    if differences:
        raise InputError(
            f"{path} holds another study: {'; '.join(differences)}. Use another file; "
            "earlier= can bring the runs along."
        )


def _described(parameter: ParameterConfig) -> dict[str, Any]:
    given = {
        k: v for k, v in asdict(parameter).items() if v is not None and k != "name"
    }
    return json.loads(json.dumps(given, default=lambda value: value.item()))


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
