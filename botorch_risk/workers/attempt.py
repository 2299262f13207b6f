"""Calling the user's training function once."""

from __future__ import annotations

import ctypes
import math
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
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
        cut_off: Why it never returned, if so. Once, that is no fault of its own,
            and being cancelled never is.
    """

    seconds: float
    value: float = math.nan
    curve: Curve | None = None
    error: str | None = None
    malformed: bool = False
    cut_off: Literal["death", "timeout", "cancelled"] | None = None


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

    def load(self) -> None:
        """Unpack the function, which imports what it needs."""
        if isinstance(self._train, bytes):
            try:
                self._train = cloudpickle.loads(self._train)
            except SystemExit as error:
                raise ImportError(f"Importing train called exit({error}).") from None

    def attempt(self, parameters: dict[str, Any], spec: RunSpec) -> Attempt:
        """Train once. An exception, an exit or a divergence is a failed run."""
        self.load()
        train: Any = self._train
        length = () if spec.steps is None else (spec.steps,)
        start, process = time.perf_counter(), os.getpid()
        try:
            result = train(parameters, spec.seed, *length)
        except (Exception, SystemExit) as error:
            if os.getpid() != process:  # A child that train forked is ending.
                raise
            if isinstance(error, SystemExit):
                _raise_if_told_to_stop(error)
            return Attempt(time.perf_counter() - start, error=traceback.format_exc())
        finally:
            _flush()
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


def _raise_if_told_to_stop(error: SystemExit) -> None:
    """An exit that answers Ctrl-C or SIGTERM says nothing of the configuration."""
    handlers = map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    if any(f.f_code in codes for f, _ in traceback.walk_tb(error.__traceback__)):
        raise error
    context = error.__context__
    while context is not None:
        if isinstance(context, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        context = context.__context__


def _flush() -> None:
    """Write out what Python and C have printed, since this process may be killed."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # Absent, full or closed.
            stream.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
