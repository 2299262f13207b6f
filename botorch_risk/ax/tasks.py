"""The parameter of an experiment that says which task a trial trains on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ax.core.parameter import ChoiceParameter, FixedParameter
from ax.core.search_space import SearchSpace

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.tasks import Task, Tasks, read_tasks


class TaskParameter:
    """It is part of an arm, but not of a configuration.

    Args:
        space: The experiment's search space.
        wanted: The parameter's name, True for Ax's own task parameter if there is one,
            or False for none.
        bounds: The low and high outcome of each task, if they are given.

    Attributes:
        name: The parameter's name; None if there is none.
        tasks: Its values, as tasks.
        target: The task that Ax has as its target, if any.
    """

    def __init__(
        self, space: SearchSpace, wanted: str | bool, bounds: Tasks | None = None
    ) -> None:
        self.name = _name(space, wanted)
        parameter: Any = space.parameters.get(self.name or "")
        values: Sequence[Any] = ()
        if isinstance(parameter, ChoiceParameter):
            values = parameter.values
        elif isinstance(parameter, FixedParameter):
            values = [parameter.value]
        if self.name and (not values or parameter.is_hierarchical):
            raise InputError(
                f"The task must be a plain choice parameter, and {self.name!r} is not."
            )
        self._values = {task_named(value): value for value in values}
        self.tasks = read_tasks(list(self._values))
        target = getattr(parameter, "target_value", None)
        self.target = None if target is None else self.tasks.find(task_named(target))
        if bounds and bounds.names:
            if set(bounds.names) != set(self.tasks.names):
                raise InputError(
                    f"task_bounds must have the tasks {list(self.tasks.names)}, "
                    f"and has {list(bounds.names)}."
                )
            self.tasks = bounds

    def split(self, arm: Mapping[str, Any]) -> tuple[dict[str, Any], Task | None]:
        """An arm's configuration, and its task."""
        rest = dict(arm)
        return rest, task_named(rest.pop(self.name)) if self.name in rest else None

    def join(self, parameters: Mapping[str, Any], task: Any) -> dict[str, Any]:
        """The arm of a configuration on a task."""
        return {**parameters, **({self.name: self._values[task]} if self.name else {})}


def task_named(value: Any) -> Task:
    """A value of the parameter as the name of a task."""
    return value if type(value) is int else str(value)


def _name(space: SearchSpace, wanted: str | bool) -> str | None:
    if isinstance(wanted, str):
        return wanted
    marked = [n for n, p in space.parameters.items() if getattr(p, "is_task", False)]
    if wanted and len(marked) > 1:
        raise UnsupportedError(
            f"There are several task parameters, {marked}; name one."
        )
    return marked[0] if wanted and marked else None
