"""The tasks of a study: environments, data sets or folds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

from botorch_risk.core.errors import InputError, check_number

Task = str | int
MAX_TASKS = 200


@dataclass(frozen=True)
class Tasks:
    """Their names, and for each its low and high outcome if the user gave those."""

    names: tuple[Task, ...] = ()
    bounds: tuple[tuple[float, float], ...] = ()

    @property
    def several(self) -> bool:
        """Whether outcomes are put on a common scale."""
        return len(self.names) > 1

    def find(self, task: Any) -> Task | None:
        """The task that is meant, even if a file or table has turned it into text."""
        return next((name for name in self.names if task in (name, str(name))), None)

    def named(self, task: Any) -> Task | None:
        """The task that is meant, which must be one of these if there are any."""
        if (name := self.find(task)) is None and (self.names or task is not None):
            raise InputError(f"task must be one of {list(self.names)}, got {task!r}.")
        return name

    def as_data(self) -> list[Any]:
        """As JSON, which `from_data` reads."""
        return [list(self.names), [list(pair) for pair in self.bounds]]

    @classmethod
    def from_data(cls, data: list[Any]) -> Tasks:
        return cls(tuple(data[0]), tuple(map(tuple, data[1])))


def read_tasks(given: Any) -> Tasks:
    """From names, or from a dict of each name's `(low, high)`."""
    if given is None or isinstance(given, Tasks):
        return given or Tasks()
    if isinstance(given, str | bytes | set | frozenset) or not isinstance(
        given, Iterable
    ):
        raise InputError(
            "tasks must be a list of names, or a dict of their bounds; "
            f"got {given!r:.80}."
        )
    names = tuple(map(_name, islice(given, MAX_TASKS + 1)))
    if len(names) > MAX_TASKS:
        raise InputError(f"A study has at most {MAX_TASKS} tasks.")
    if len(set(map(str, names))) < len(names):
        raise InputError(f"A task is named twice in {list(names)}.")
    if not isinstance(given, Mapping):
        return Tasks(names)
    return Tasks(names, tuple(_bounds(*entry) for entry in given.items()))


def _name(name: Any) -> Task:
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise InputError(f"A task's name is text or an integer, got {name!r:.80}.")
    return str(name) if isinstance(name, str) else int(name)


def _bounds(name: Task, pair: Any) -> tuple[float, float]:
    try:
        low, high = (check_number("a bound", end) for end in pair)
    except (TypeError, ValueError):
        low = high = 0.0
    if low >= high:
        raise InputError(f"Task {name!r} needs bounds (low, high), got {pair!r:.80}.")
    return low, high
