"""What a node stores with each trial, mostly in its `gen_metadata`."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any

from ax.core.base_trial import BaseTrial
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun

from botorch_risk.core.errors import UnsupportedError
from botorch_risk.core.runs import RunSpec, run_seed

FORMAT_VERSION = 1
# The reason of a run that checks the winner, and is kept apart from the search.
CONFIRM = "confirm"
_KEY = "botorch_risk"
_SPEC_FIELDS = [field.name for field in fields(RunSpec)]


def check_version(version: int) -> None:
    """Refuse what a later release has stored."""
    if version > FORMAT_VERSION:
        raise UnsupportedError(
            f"This study has format {version}, and this botorch_risk reads up to "
            f"{FORMAT_VERSION}. Upgrade botorch_risk."
        )


def to_metadata(
    spec: RunSpec, max_steps: int | None, setting: str, state: dict[str, Any]
) -> dict[str, Any]:
    """The run's spec, and the optimizer's state, which is valid in that `setting`."""
    ours = {
        "version": FORMAT_VERSION,
        "setting": setting,
        "state": state,
        "max_steps": max_steps,
    }
    return {**{name: getattr(spec, name) for name in _SPEC_FIELDS}, _KEY: ours}


def stored_spec(trial: BaseTrial) -> RunSpec | None:
    """The spec of a trial that one of our nodes generated, or that was given one."""
    for generator_run in trial.generator_runs:
        if _KEY in (metadata := generator_run.gen_metadata or {}):
            return RunSpec(*(metadata[name] for name in _SPEC_FIELDS))
    return RunSpec(**trial._properties[_KEY]) if _KEY in trial._properties else None


def unused_seed(experiment: Experiment, study_seed: int, index: int) -> int:
    """A seed for a trial that our nodes did not generate, which no other has."""
    taken = {spec.seed for t in experiment.trials.values() if (spec := stored_spec(t))}
    return run_seed(study_seed, index, taken)


def cut_short(trial: BaseTrial) -> bool:
    """Whether one of our nodes gave a trial less than the full length of that time."""
    return any(
        (metadata := run.gen_metadata or {}).get(_KEY, {}).get("max_steps")
        not in (None, metadata.get("steps"))
        for run in trial.generator_runs
    )


def store_spec(trial: BaseTrial, spec: RunSpec) -> None:
    """Give a spec to a trial from elsewhere."""
    trial._properties[_KEY] = asdict(spec)


def stored_state(runs: list[GeneratorRun], setting: str) -> dict[str, Any]:
    """The latest optimizer state; empty if there is none or the setting has changed."""
    for generator_run in reversed(runs):
        if ours := (generator_run.gen_metadata or {}).get(_KEY):
            check_version(ours["version"])
            return ours["state"] if ours["setting"] == setting else {}
    return {}
