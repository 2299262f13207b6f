"""Calling the user's training function once."""

from __future__ import annotations

import ctypes
import inspect
import math
import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import cloudpickle

from botorch_risk.core.curves import SECONDS, Curve, read_result
from botorch_risk.core.errors import InputError, ScriptError, SetupError, check_number
from botorch_risk.core.runs import DIVERGED, RunSpec, short_length
from botorch_risk.workers.following import Follower, Listener, MalformedError

Train = Callable[..., float | Curve | Mapping[str, Any] | Generator[Any, None, Any]]
_KEYWORDS = ("task", "folder", "should_stop")


def wanted_by(train: Train) -> set[str]:
    """Which of the optional arguments a learner takes.

    Any third positional one is "steps", unless it has the name of another.
    """
    parameters = inspect.signature(train).parameters.values()
    kinds = inspect.Parameter
    places = [p for p in parameters if p.kind <= kinds.VAR_POSITIONAL]
    wanted = {p.name for p in parameters if p.name in _KEYWORDS}
    if any(p.kind == kinds.VAR_KEYWORD for p in parameters):
        wanted.add("task")
    if any(p.kind == kinds.VAR_POSITIONAL for p in places[:3]) or any(
        p.name not in _KEYWORDS for p in places[2:3]
    ):
        wanted.add("steps")
    return wanted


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
        metrics: The side metrics, if it gave any.
        stopped: Whether it was told to stop, and did so before its end.
        fatal: Whether it raised a `SetupError`.
    """

    seconds: float
    value: float = math.nan
    curve: Curve | None = None
    error: str | None = None
    malformed: bool = False
    cut_off: Literal["death", "timeout", "cancelled"] | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    stopped: bool = False
    fatal: bool = False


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

    def attempt(
        self,
        parameters: dict[str, Any],
        spec: RunSpec,
        folder: Path | None = None,
        listener: Listener | None = None,
    ) -> Attempt:
        """Train once. An exception, an exit or a divergence is a failed run."""
        self.load()
        train: Any = self._train
        wanted, follower = wanted_by(train), Follower(spec, listener)
        length = [spec.steps] if spec.steps and "steps" in wanted else []
        offered = {
            "task": spec.task,
            "folder": folder,
            "should_stop": follower.should_stop,
        }
        keywords = {k: v for k, v in offered.items() if k in wanted and v is not None}
        start, process = time.perf_counter(), os.getpid()
        try:
            if folder is not None:  # A run that was cut off has left its files.
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True, exist_ok=True)
            result = train(parameters, spec.seed, *length, **keywords)
            if isinstance(result, Generator):
                result = follower.exhaust(result)
        except (SetupError, MalformedError) as error:
            seconds, fatal = time.perf_counter() - start, isinstance(error, SetupError)
            return Attempt(seconds, error=str(error), malformed=True, fatal=fatal)
        except (Exception, SystemExit) as error:
            if os.getpid() != process:  # A child that train forked is ending.
                raise
            if isinstance(error, SystemExit):
                _raise_if_told_to_stop(error)
            seconds, curve = time.perf_counter() - start, follower.until_failure()
            own = isinstance(error, ScriptError)  # Its log says more than our stack.
            report = str(error) if own else traceback.format_exc()
            return Attempt(seconds, curve=curve, error=report)
        finally:
            _flush()
        seconds = time.perf_counter() - start
        try:
            value, curve, metrics = read_result(result)
            if curve is not None and curve.seconds is not None:
                seconds = curve.seconds
            seconds = check_number(SECONDS, metrics.pop(SECONDS, seconds), minimum=0)
        except InputError as error:
            return Attempt(seconds, error=str(error), malformed=True)
        cause = DIVERGED if math.isnan(value) else None
        if follower.heard and curve is None and cause is None:
            curve = follower.curve(value)
        ended_early = short_length(curve.steps[-1] if curve else None, spec.steps)
        stopped = follower.stopped and ended_early is not None
        return Attempt(seconds, value, curve, cause, metrics=metrics, stopped=stopped)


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
