"""What a node stores with each trial, mostly in its `gen_metadata`."""

from __future__ import annotations

from typing import Any

from ax.core.base_trial import BaseTrial

from botorch_risk.ax.private import properties_of
from botorch_risk.core.runs import Run, RunSpec
from botorch_risk.storage.settings import KEY, encode_spec, spec_in, state_in


def to_metadata(run: Run, max_steps: int | None) -> dict[str, Any]:
    """A run's spec, and the state that it holds."""
    state = dict(run.state or {})
    ours = {"version": 1, "setting": state.pop("setting"), "state": state}
    return encode_spec(run.spec) | {KEY: ours | {"max_steps": max_steps}}


def _metadata(trial: BaseTrial) -> dict[str, Any]:
    given = (run.gen_metadata or {} for run in trial.generator_runs)
    return next((metadata for metadata in given if KEY in metadata), {})


def stored_spec(trial: BaseTrial) -> RunSpec | None:
    """The spec of a trial that one of our nodes generated, or that was given one."""
    return spec_in(_metadata(trial), properties_of(trial))


def stored_state(trial: BaseTrial) -> dict[str, Any] | None:
    return state_in(_metadata(trial))


def store_spec(trial: BaseTrial, spec: RunSpec) -> None:
    """Give a spec to a trial from elsewhere."""
    properties_of(trial)[KEY] = encode_spec(spec)


def cut_short(trial: BaseTrial) -> bool:
    """Whether one of our nodes gave a trial less than the full length of that time."""
    metadata = _metadata(trial)
    return metadata.get(KEY, {}).get("max_steps") not in (None, metadata.get("steps"))
