"""Everything that a policy may consult for one decision, and the moves it can make."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.devices import sent
from botorch_risk.core.space import Space
from botorch_risk.core.stopping import StopRule
from botorch_risk.core.tensors import find_rows
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.optim import maximize_acquisition
from botorch_risk.optim.local import maximize_locally
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.task_choice import next_task

_NEAR_LEADERS, _SHORTLIST = 4, 32


@dataclass(frozen=True)
class Choice:
    """A decision: the configuration to run, why, and for how long (None: in full).

    With a `rule`, the run is stopped if it turns out to be hopeless.
    """

    x: Tensor
    reason: str
    steps: int | None = None
    rule: StopRule | None = None


class Situation:
    """The state of a study at one decision.

    Args:
        evidence: What its finished runs say.
        space: Where this run may lie; the study's space, perhaps with fixed parameters.
        seed: The source of all randomness in this decision.
        memory: The policy's own notes, as JSON. It may change them.
        task: The task of this run, if the caller has chosen it.
    """

    def __init__(
        self,
        evidence: Evidence,
        space: Space,
        seed: int,
        memory: dict[str, Any],
        task: Any = None,
    ) -> None:
        self.evidence, self.space, self.seed = evidence, space, seed
        self.memory, self._task = memory, task
        self.log, self.risk = evidence.log, evidence.problem.risk

    @cached_property
    def runnable(self) -> Tensor:
        """Which of the log's configurations may be run now."""
        runnable = self.log.within(self.space)
        for row, dropped in enumerate(self.log.dropped):
            if dropped and self.log.given_up(row):
                runnable[row] = False
        return runnable

    @cached_property
    def model(self) -> HeteroscedasticGP:
        """The model, expecting the pending runs and those that were only dropped."""
        log = self.log
        rows = log.pending_rows
        rows += [
            row
            for row, dropped in enumerate(log.dropped)
            if dropped and not (log.results[row] or log.screened[row])
        ]
        model = self.evidence.model
        return model.expecting(log.at(rows)) if rows else model

    @cached_property
    def budget(self) -> float:
        """The seconds left for this run and later ones."""
        if self.evidence.problem.seconds is None:
            return math.inf
        return self.evidence.costs.left()

    def affords(self, X: Tensor, steps: Sequence[int | None] = (None,)) -> Tensor:
        """Which of `n x d` configurations, at which lengths, fit into the budget."""
        if self.budget == math.inf:
            return X.new_ones(len(X), len(steps), dtype=torch.bool)
        full = self.evidence.problem.full_length
        return (
            self.evidence.costs.expected(X, [t or full for t in steps]) <= self.budget
        )

    def task_for(self, x: Tensor) -> Any:
        """The task on which a run of this configuration would train."""
        if self._task is not None or not self.evidence.problem.tasks.names:
            return self._task
        row = self.log.find(x)
        return next_task(self.evidence, [] if row is None else self.log.runs_of(row))

    def spread_out(
        self, initial: int, steps: int | None = None, central: bool = False
    ) -> Choice | None:
        """The next point of the study's Sobol design, while no model can choose.

        That is until `initial` configurations have been chosen and the runs differ.
        In a space with no new point left, it is the one with the fewest runs.
        New points run for `steps`. A `central` design begins at the centre, and its
        first `initial` points are denser there.
        """
        space, log, informed = self.space.on_host, self.log, self.evidence.informative
        if informed and len(log.X) >= initial:
            return None
        design = space.sample(2 * len(log.X) + 32, self.evidence.problem.seed)
        if central and space.candidates is None:
            design = torch.cat(
                [_drawn_in(design[: initial - 1], space), design[initial - 1 :]]
            )
        if self.budget < math.inf:
            options = torch.cat([design, log.points[self.runnable]])
            if (affordable := self.affords(options)[:, 0]).any():
                design = options[affordable]
        rows = find_rows(design, log.points, space.bounds).tolist()
        if -1 in rows:
            return Choice(design[rows.index(-1)], "initial", steps)
        if informed:
            return None
        row = min(rows, key=lambda r: (log.given_up(r), log.count(r)))
        return Choice(log.points[row], "initial")

    def search(
        self,
        acquisition: Callable[[Tensor], Tensor],
        promise: Tensor,
        exclude: Tensor | None = None,
        at_most: Tensor | None = None,
        local: bool = False,
        **effort: int,
    ) -> tuple[Tensor, Tensor]:
        """The best point, visited or new, and its value; both on the host.

        Args:
            acquisition: Maps `b x 1 x d` points to `b` values.
            promise: A value for each visited configuration. The search looks more
                closely around the highest.
            exclude: `m x d` points that may not be chosen.
            at_most: For each visited configuration, its value if no run were pending.
                With this, only the highest few are evaluated again.
            local: Whether only to sample, mostly around those, and not to climb.
            **effort: The sizes that `maximize_acquisition` takes.
        """
        log, device = self.log, self.space.device
        leaders = promise.argsort(descending=True, stable=True)[:_NEAR_LEADERS]
        barred = log.at(~self.runnable)
        if exclude is not None:
            barred = torch.cat([barred, sent(exclude, device)])
        maximize: Callable[..., tuple[Tensor, Tensor]] = (
            maximize_locally if local else maximize_acquisition
        )
        x, value = maximize(
            acquisition,
            self.space,
            self.seed,
            near=self.evidence.X[sent(leaders, device)],
            include=log.at(self.runnable) if at_most is None else self._best(at_most),
            exclude=barred if len(barred) else None,
            **effort,
        )
        both = torch.cat([x, value[None]]).cpu()
        return both[:-1], both[-1]

    def _best(self, at_most: Tensor) -> Tensor:
        """The runnable configurations, less the visited ones that have no chance."""
        visited, device = self.evidence.visited, self.space.device
        open_ = self.runnable[visited].nonzero().flatten()
        others = self.runnable.index_fill(0, visited, False).nonzero().flatten()
        values = sent(at_most, device)[sent(open_, device)]
        order = values.argsort(descending=True, stable=True)
        best = sent(visited[open_], device)[order[: _SHORTLIST + len(self.log.pending)]]
        return self.log.X[torch.cat([best, sent(others, device)]).sort().values]


def _drawn_in(X: Tensor, space: Space) -> Tensor:
    """The centre, then even points with each numeric input made triangular."""
    t = 2 * space.unit(X) - 1
    U = (1 + t.sign() * (1 - (1 - t.abs()).relu().sqrt())) / 2
    inner = space.bounds[0] + U * space.width
    inner[:, space.categorical] = X[:, space.categorical]
    inner = space.repair(torch.cat([space.rest[None], inner]))
    return inner[space.polytope.contains(inner)]
