"""Configurations that the user has named: a baseline, or those to be compared.

No policy would run them often enough to say how good they are, so each is owed a share.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.log import RunLog
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.runs import BASELINE, Run
from botorch_risk.core.tasks import Task

_FEWEST = 3  # Fewer runs than this say next to nothing of a spread.


@dataclass(frozen=True)
class Given:
    """Finds configurations in the log by their parameters.

    Attributes:
        names: The space.
        baseline: The configuration to beat, if any.
        competes: Whether it is run and may win. Ax's status quo does only in the space.
        tasks: The study's tasks.
    """

    names: NamedSpace
    baseline: dict[str, Any] | None = None
    competes: bool = True
    tasks: tuple[Task, ...] = ()

    def point(self, parameters: Mapping[str, Any], as_it_is: bool = False) -> Tensor:
        """A configuration's point, on the CPU; empty if it has none.

        A baseline is trained as it is, so what it leaves out is not filled in.
        """
        point, names = [], self.names
        as_it_is |= self.competes and parameters == self.baseline
        if not as_it_is or names.completed(parameters) == parameters:
            with suppress(ValueError):
                point = names.encode(parameters)
        return torch.tensor(point, dtype=torch.float64, device="cpu")

    def inside(self, parameters: Mapping[str, Any]) -> bool:
        """Whether a configuration lies in the search space."""
        x = self.point(parameters)
        return bool(len(x) and self.names.space.contains(x[None]))

    def begun(self, log: RunLog, parameters: Mapping[str, Any]) -> int:
        """How many runs of the search a configuration has been given."""
        if (row := self._row(log, parameters)) is None:
            return len(_aside(log, parameters))
        return log.begun(row) + log.dropped[row]

    def runs(self, log: RunLog, parameters: Mapping[str, Any]) -> list[Run]:
        """A configuration's runs of the search that have a result or are pending."""
        if (row := self._row(log, parameters)) is None:
            return [run for run in _aside(log, parameters) if run.status != "lost"]
        return log.runs_of(row)

    def baseline_results(self, log: RunLog) -> list[Run]:
        """The baseline's full runs, once it has had one on every task."""
        if self.baseline is None:
            return []
        runs = [run for run in self.runs(log, self.baseline) if run.final]
        return runs if {run.task for run in runs} >= set(self.tasks) else []

    def outsider(self, log: RunLog) -> list[Run]:
        """Those of a baseline outside the space, if they would let it win."""
        runs = self.baseline_results(log) if self.competes else []
        sound = [run.measured for run in runs if run.error is None]
        if not sound or self.inside(runs[0].parameters):
            return []
        feasible = all(sum(map(limit, sound)) <= 0 for limit in log.constraints)
        return runs if feasible else []

    def owed(self, log: RunLog, leads: bool) -> tuple[dict[str, Any], str] | None:
        """Of those that lack their share, the one with the fewest runs, and why.

        A baseline that `leads` from outside the space has a larger share.
        """
        lacking = [
            (runs, parameters, reason)
            for parameters, share, reason in self._shares(log.asked, leads)
            if (runs := self.begun(log, parameters)) < share
        ]
        return min(lacking, key=lambda entry: entry[0])[1:] if lacking else None

    def _shares(
        self, asked: int, leads: bool
    ) -> Iterator[tuple[dict[str, Any], float, str]]:
        fewest = max(_FEWEST, len(self.tasks))
        if self.baseline is not None and self.competes:
            # Three of the first nine runs, and then by the root: its error need only
            # keep pace with the winner's.
            share = min(1 + asked // 4, max(fewest, 0.8 * math.sqrt(asked)))
            # Only its own runs can show that a lead was luck.
            yield self.baseline, max(share, leads * asked / 3), BASELINE
        for listed in self.names.listed:
            yield listed, max(fewest, asked / 3 / len(self.names.listed)), "share"

    def _row(self, log: RunLog, parameters: Mapping[str, Any]) -> int | None:
        return log.find(x) if len(x := self.point(parameters)) else None


def _aside(log: RunLog, parameters: Mapping[str, Any]) -> list[Run]:
    runs = (run for run in log.aside.values() if run.purpose != "confirmation")
    return [run for run in runs if run.parameters == parameters and not run.void]
