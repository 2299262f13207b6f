"""What is asked and told: a run and its outcome."""

from __future__ import annotations

import math
import zlib
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError, check_number


def usable(value: float) -> float:
    """`value`, or NaN if it is not finite or so large that its powers would not be."""
    return value if abs(value) < 1e50 else math.nan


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
    """

    seed: int
    replicate: int
    steps: int | None
    reason: str


@dataclass(frozen=True, eq=False)
class Run(RunSpec):
    """A `RunSpec` with its configuration `x`, of shape `d`."""

    x: Tensor


@dataclass(frozen=True)
class Curve:
    """The learning curve of one run.

    Args:
        steps: Increasing training steps at which the learner was evaluated.
        values: The outcome at each step. NaN before the end is a gap; a last
            value that is not finite means that the run diverged.
        seconds: How long the run took, if the learner timed itself.
        elapsed: The seconds that had passed at each step, if it noted them. Only
            the benchmarks' recorder reads these.
    """

    steps: Sequence[float]
    values: Sequence[float]
    seconds: float | None = None
    elapsed: Sequence[float] | None = None

    def __post_init__(self) -> None:
        try:
            steps = tuple(map(float, self.steps))
            values = tuple(map(float, self.values))
        except (TypeError, ValueError) as error:
            raise InputError(f"A curve is two sequences of numbers: {error}") from None
        if not steps or len(steps) != len(values):
            raise InputError(
                "A curve needs one value for each step, and at least one; "
                f"got {len(steps)} steps and {len(values)} values."
            )
        if not all(a < b for a, b in pairwise((*steps, math.inf))) or steps[0] < 0:
            raise InputError("A curve's steps must be finite, increasing and >= 0.")
        if self.seconds is not None:
            check_number("seconds", self.seconds, minimum=0)
        if self.elapsed is not None:
            elapsed = tuple(check_number("elapsed", t, minimum=0) for t in self.elapsed)
            if len(elapsed) != len(steps) or list(elapsed) != sorted(elapsed):
                raise InputError("elapsed needs one time for each step, in order.")
            object.__setattr__(self, "elapsed", elapsed)
        object.__setattr__(self, "steps", steps)
        object.__setattr__(self, "values", values)

    @property
    def final(self) -> float:
        """The run's outcome: the last value, or NaN if the run diverged."""
        return usable(self.values[-1])


def outcome_of(result: Any) -> float:
    """The outcome in a number or a `Curve`; NaN if the run failed."""
    if isinstance(result, Curve):
        return result.final
    try:
        if isinstance(result, bool) or not hasattr(result, "__float__"):
            raise TypeError
        value = torch.as_tensor(result, dtype=torch.float64, device="cpu").item()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            "The result of a run must be one number (NaN if it failed) or a Curve, "
            f"got {result!r:.200}."
        ) from None
    return usable(value)
