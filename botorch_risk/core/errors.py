"""The errors and warnings of this package, and checks of scalar arguments."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import TypeVar

T = TypeVar("T")


class RiskError(Exception):
    """Base class of every error that this package raises on purpose."""


class InputError(RiskError, ValueError):
    """An argument or a result is invalid. The call changed nothing."""


class SetupError(InputError):
    """A learner cannot train at all. Raised by `train`, it stops the study at once."""


class UnsupportedError(RiskError):
    """The request is valid for Ax or BoTorch, but this package cannot honour it."""


class NoRecommendationError(RiskError):
    """No configuration can be recommended; the message says why."""


class BudgetSpentError(RiskError):
    """The next run is expected to take longer than the seconds that are left."""


class StorageError(RiskError):
    """A study's file cannot be written. What it held is intact."""


class WorkerError(RiskError):
    """Runs cannot be carried out, through no fault of their configurations."""


class OutageError(WorkerError, NoRecommendationError):
    """Runs fail even where they had succeeded, so the cause lies outside the study."""


class ScriptError(RiskError):
    """A script exited with an error, or without its metric. Its run has failed."""


class FitWarning(UserWarning):
    """A fit broke down, and the last good hyperparameters stay in use."""


class UnusedTrialWarning(UserWarning):
    """A trial has ended, but gives no evidence; the message says why."""


def check_number(name: str, value: object, minimum: float = -math.inf) -> float:
    """Return `value` as a float, or refuse it unless finite and >= `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, got {value!r}.")
    if not math.isfinite(value):
        raise InputError(f"{name} must be finite, got {value!r}.")
    if value < minimum:
        raise InputError(f"{name} must be at least {minimum:g}, got {value!r}.")
    return float(value)


def check_integer(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` as an int, or refuse it unless whole and >= `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be an integer, got {value!r}.")
    check_number(name, value, minimum)
    return int(value)


def check_flag(name: str, value: object) -> bool:
    """Return `value`, or refuse it unless it is True or False."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, got {value!r}.")
    return value


def subclasses(base: type[T]) -> dict[str, type[T]]:
    """The classes derived from `base` so far, to check a stored name against.

    Of two with one name, as when a notebook's cell is run again, the later counts.
    """
    found = base.__subclasses__()
    for known in found:
        found.extend(known.__subclasses__())
    return {known.__name__: known for known in found}
