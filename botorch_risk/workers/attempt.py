"""Calling the user's training function once."""

from __future__ import annotations

import math
import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import cloudpickle

from botorch_risk.core.errors import InputError
from botorch_risk.core.runs import Curve, RunSpec, outcome_of

Train = Callable[..., float | Curve]


@dataclass(frozen=True)
class Attempt:
    """What came of one call of the training function.

    Attributes:
        seconds: How long it took.
        value: The outcome; NaN if it failed.
        curve: The learning curve, if it gave one.
        error: The traceback or other cause, if it failed or was cut off.
        malformed: Whether it returned something that is no result at all.
        cut_off: Why it never returned, if so. Once, that is no fault of its own.
    """

    seconds: float
    value: float = math.nan
    curve: Curve | None = None
    error: str | None = None
    malformed: bool = False
    cut_off: Literal["death", "timeout"] | None = None


class Learner:
    """A training function that can travel, even if it was defined in a notebook."""

    def __init__(self, train: Train | bytes) -> None:
        self._train = train

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Learner, (self.pickled(),)

    def pickled(self) -> bytes:
        if isinstance(self._train, bytes):
            return self._train
        try:
            return cloudpickle.dumps(self._train)
        except Exception as error:
            raise InputError(
                f"train cannot be sent to another process: {error}. Have it open its "
                "files and make its other resources itself."
            ) from error

    def load(self) -> int:
        """Unpack the function, which imports what it needs; returns the process id."""
        if isinstance(self._train, bytes):
            try:
                self._train = cloudpickle.loads(self._train)
            except SystemExit as error:
                raise ImportError(f"Importing train called exit({error}).") from None
        return os.getpid()

    def attempt(self, parameters: dict[str, Any], spec: RunSpec) -> Attempt:
        """Train once. An exception or a divergence is a failed run, not an error."""
        self.load()
        train: Any = self._train
        length = () if spec.steps is None else (spec.steps,)
        start = time.perf_counter()
        try:
            result = train(parameters, spec.seed, *length)
        except Exception:
            return Attempt(time.perf_counter() - start, error=traceback.format_exc())
        seconds = time.perf_counter() - start
        try:
            value = outcome_of(result)
        except InputError as error:
            return Attempt(seconds, error=str(error), malformed=True)
        curve = result if isinstance(result, Curve) else None
        if curve is not None and curve.seconds is not None:
            seconds = curve.seconds
        diverged = "The run diverged: its outcome is not finite."
        return Attempt(seconds, value, curve, diverged if math.isnan(value) else None)
