"""The record of a run, from its suggestion to the study's file."""

from __future__ import annotations

import math
import zlib
from collections.abc import Container, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from itertools import count
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from botorch_risk.core.curves import SECONDS, VALUE, Curve, usable
from botorch_risk.core.stopping import StopRule

Status = Literal["pending", "finished", "stopped", "failed", "lost"]
Purpose = Literal["search", "baseline", "confirmation"]
T = TypeVar("T", bound=float)

# The reasons of runs that no policy chose.
CONFIRM, EARLIER, BASELINE, START = "confirm", "earlier", "baseline", "start"
_PURPOSES: dict[str, Purpose] = {CONFIRM: "confirmation", BASELINE: "baseline"}
DIVERGED = "The run diverged: its outcome is not finite."
NO_METRIC = "The script printed no line like"  # How the cause of that failure begins.
# Learners round a length to their own unit; lengths this close count as equal.
ROUNDING = 0.02
_NO_POINT = torch.zeros(0, device="cpu")


def run_seed(study_seed: int, number: int, taken: Container[int | None] = ()) -> int:
    """The seed of a study's run: below 2^31, and different for every `number`.

    Seeds lie far apart, because vectorised environments also use `seed + 1` and on.
    If one is `taken`, as by a run that was brought in, a later number's is used.
    """
    start = zlib.crc32(str(study_seed).encode())
    seeds = ((start + later * 1_327_217_885) % 2**31 for later in count(number))
    return next(seed for seed in seeds if seed not in taken)


@dataclass(frozen=True)
class RunSpec:
    """How to carry out one run.

    Attributes:
        seed: The seed to train with.
        replicate: How many runs of the same configuration came before; 0 if new.
        steps: The training length, or None for the learner's full length.
        reason: Why this run was chosen.
        task: What it trains on, where there are several tasks.
        rule: What `should_stop` goes by; None if the run is not to be stopped.
    """

    seed: int
    replicate: int
    steps: int | None
    reason: str
    _: KW_ONLY
    task: Any = None
    rule: StopRule | None = field(default=None, repr=False)

    def should_stop(self, step: float, value: float) -> bool:
        """Whether the run is hopeless. Call it with each point of the curve in turn."""
        return self.rule is not None and self.rule.should_stop(step, value)


# Of a run that came from elsewhere with no word of how it was made.
UNKNOWN = RunSpec(None, 0, None, "external")  # type: ignore[arg-type]


def cause_of(error: str) -> str:
    """The last line of a traceback, cut short."""
    return (error.strip().splitlines() or [""])[-1][:250]


def short_length(steps: T | None, max_steps: float | None) -> T | None:
    """`steps`, if a run of that length stops short of the full one."""
    if steps is None or max_steps is None or steps >= max_steps * (1 - ROUNDING):
        return None
    return steps


@dataclass(frozen=True, eq=False)
class Run(RunSpec):
    """A `RunSpec` with its configuration and, once it has ended, its result.

    Attributes:
        x: The configuration, of shape `d`.
        number: Its place in the study's log.
        trial: Its Ax trial, where that is not its number.
        parameters: The configuration by name, in a space that has names.
        purpose: "search", "baseline" or "confirmation", which the search does not see.
        status: "pending", "finished", "stopped" (early, by the tuner), "failed", or
            "lost" (ended with no result, through no fault of its own).
        void: Whether it is lost to an outage, so that the study goes on as if it had
            never been asked for.
        value: Its outcome; NaN if it has none.
        variance: The variance of the measurement of `value`, if reported.
        reached: The steps that it trained, if fewer than the full length.
        curve: Its learning curve, if known.
        metrics: Its side metrics.
        seconds: What it cost, if known.
        error: The traceback or other cause, if it failed.
        cutoffs: How often it was cut off, by cause.
        state: What the optimizer knew on choosing it, besides the runs, as JSON.
    """

    x: Tensor = field(default=_NO_POINT)
    _: KW_ONLY
    number: int = 0
    trial: int | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    purpose: Purpose = "search"
    status: Status = "pending"
    void: bool = False
    value: float = math.nan
    variance: float | None = None
    reached: float | None = None
    curve: Curve | None = field(default=None, repr=False)
    metrics: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None
    error: str | None = field(default=None, repr=False)
    cutoffs: dict[str, int] = field(default_factory=dict, repr=False)
    state: dict[str, Any] | None = field(default=None, repr=False)

    # Runs from elsewhere may share a spec, by which `RunSpec` would call them equal.
    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def of(cls, spec: RunSpec, **facts: Any) -> Run:
        """The record of a run with that spec."""
        return cls(**vars(spec), purpose=_PURPOSES.get(spec.reason, "search"), **facts)

    @property
    def spec(self) -> RunSpec:
        return RunSpec(
            **{part.name: getattr(self, part.name) for part in fields(RunSpec)}
        )

    @property
    def label(self) -> int:
        return self.number if self.trial is None else self.trial

    @property
    def final(self) -> bool:
        """Whether `value` holds at full length. What fails early would fail late."""
        return self.status == "failed" or (self.has_result and self.reached is None)

    @property
    def has_result(self) -> bool:
        return self.status not in ("pending", "lost")

    @property
    def measured(self) -> dict[str, float]:
        """Its side metrics, with "value" and "seconds" unless those are among them."""
        seconds = {} if self.seconds is None else {SECONDS: self.seconds}
        return {VALUE: self.value} | seconds | self.metrics

    def ended(
        self,
        value: float,
        curve: Curve | None = None,
        *,
        max_steps: int | None = None,
        metrics: Mapping[str, float] | None = None,
        seconds: float | None = None,
        error: str | None = None,
        stopped: bool | None = None,
    ) -> Run:
        """This record with its result, in a study whose full length is `max_steps`.

        A run that ends early by itself has finished. Unless `stopped` says, it counts
        as stopped if its curve ends where its rule finds it hopeless. A run that was
        given no length is as long as its curve.
        """
        failed, length = error is not None or math.isnan(value), self.steps
        if curve is not None:
            end = max(curve.steps[-1], 1e-9)
            if stopped is None and self.rule and short_length(end, max_steps):
                stopped = self.rule.stopped(zip(curve.steps, curve.values, strict=True))
            if stopped or length is None:
                length = end  # type: ignore[assignment]
        # A traceback may quote a file name that no encoding can store.
        cause = (error or DIVERGED).encode(errors="backslashreplace").decode()
        return replace(
            self,
            status="failed" if failed else "stopped" if stopped else "finished",
            value=math.nan if failed else value,
            reached=length
            if stopped and not max_steps
            else short_length(length, max_steps),
            curve=curve,
            metrics=dict(metrics or {}),
            seconds=curve.seconds if seconds is None and curve else seconds,
            error=cause if failed else None,
        )

    def voided(self) -> Run:
        """This record, as lost to an outage."""
        return replace(self, status="lost", void=True, value=math.nan)

    def cut_off(self, cause: str, times: int = 1) -> Run:
        """This record, with more `cutoffs` of a cause."""
        count = self.cutoffs.get(cause, 0) + times
        return replace(self, cutoffs=self.cutoffs | {cause: count})

    def points(self, full_length: float) -> tuple[list[float], list[float]]:
        """The steps and values of the valid points of its curve.

        Unless it failed, the curve is stretched to end at the run's length, which the
        learner may have rounded.
        """
        length, failed = self.reached or full_length, self.status == "failed"
        if self.curve is None or not self.curve.steps[-1]:
            return ([], []) if failed else ([length], [self.value])
        end = length if failed else self.curve.steps[-1]
        valid = [
            (step / end * length, value)
            for step, value in zip(self.curve.steps, self.curve.values, strict=True)
            if step > 0 and not math.isnan(usable(value))
        ]
        return [step for step, _ in valid], [value for _, value in valid]
