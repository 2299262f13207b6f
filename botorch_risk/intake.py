"""What a caller hands to the optimizer, as records that its log can take."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError
from botorch_risk.core.log import RunLog
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.runs import UNKNOWN, Run
from botorch_risk.core.tasks import Task
from botorch_risk.core.tensors import as_double
from botorch_risk.policies.given import Given
from botorch_risk.policies.problem import Problem

# What was asked, or a configuration: as a point, or by name.
Subject = Run | Tensor | Sequence[float] | Mapping[str, Any]


@dataclass(frozen=True)
class Intake:
    """Finds a run's place in a study. It reads the log, and writes nothing."""

    problem: Problem
    log: RunLog
    names: NamedSpace | None
    given: Given | None

    def identify(self, subject: Subject, task: Task | None = None) -> Run:
        """The pending record that is meant, or else a new one of that configuration."""
        log, exact = self.log, {}
        if isinstance(subject, Run):
            own = log.runs[subject.number : subject.number + 1]
            for run in [*own, *(log.runs[number] for number in log.pending)]:
                if (run.status, run.seed) == ("pending", subject.seed):
                    return run
            raise InputError(
                f"The run with seed {subject.seed} is not pending: it was told "
                "before, or asked of another optimizer."
            )
        if self.names and isinstance(subject, Mapping):
            try:
                exact, subject = dict(subject), self.names.encode(subject)
            except ValueError as error:
                raise InputError(f"That is no configuration: {error}.") from None
        x, space = as_double("x", subject, "cpu"), self.problem.space.on_host
        if x.shape != (self.problem.space.dim,):
            raise InputError(
                f"x must have shape ({self.problem.space.dim},), got {tuple(x.shape)}."
            )
        row = log.find(x := space.resting(x[None])[0])
        if row is None and not space.contains(x[None]):
            raise InputError(
                f"x = {exact or x.tolist()} is outside the search space, whose bounds "
                f"are {self.problem.space.bounds.tolist()}."
            )
        task = None if task is None else self.problem.tasks.named(task)
        for number in sorted(n for n, at in log.pending.items() if at == row):
            if task in (None, log.runs[number].task):
                return log.runs[number]
        new = Run.of(replace(UNKNOWN, task=task), number=len(log.runs))
        return self.at(new, x, exact)

    def at(self, run: Run, x: Tensor, exact: Mapping[str, Any]) -> Run:
        """A run of the configuration at a point; a replicate is its very same."""
        if (row := self.log.find(x)) is None and self.names:
            run = self.checked(replace(run, parameters=self.names.decode(x, exact)))
            row = self.log.find(x := run.x)
        if row is None:
            return replace(run, x=x.to("cpu", copy=True))
        first = self.log.first[row]
        x, parameters = first.x, self.completed(first.parameters)
        return replace(run, x=x, parameters=parameters, replicate=self.log.begun(row))

    def checked(self, run: Run) -> Run:
        """With its point and its task's name; failed, if a constraint is NaN."""
        if self.given:
            x = self.given.point(run.parameters, run.purpose == "baseline")
            run = replace(run, x=x)
        elif run.x.device.type != "cpu" or run.x.dtype != torch.float64:
            run = replace(run, x=run.x.to("cpu", torch.float64))
        if (tasks := self.problem.tasks).names:
            task = tasks.find(run.task)
            run = replace(run, x=run.x[:0]) if task is None else replace(run, task=task)
        names = (name for limit in self.log.constraints for name in limit.weights)
        broken = [name for name in names if math.isnan(run.metrics.get(name, 0))]
        if broken and run.has_result and run.error is None:
            error = f"The run diverged: its {broken[0]} is not finite."
            return replace(run, status="failed", value=math.nan, error=error)
        return run

    def completed(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """A copy, with the values of the parameters that were added since."""
        return self.names.completed(copy.deepcopy(parameters)) if self.names else {}
