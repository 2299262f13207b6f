"""What a study's runs have cost, what more would, and what is left of its budget."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.devices import sent
from botorch_risk.core.errors import InputError
from botorch_risk.core.log import RunLog
from botorch_risk.core.tensors import with_column
from botorch_risk.models import CostModel
from botorch_risk.policies.fits import refit
from botorch_risk.policies.problem import Problem


class _LengthCost(CostModel):
    """Where no run was timed, a run costs its length."""

    def moments(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        return Z[..., -1], torch.zeros_like(Z[..., -1])

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return X[..., -1], self.run_variance(X).diag_embed()

    def run_variance(self, X: Tensor) -> Tensor:
        return torch.zeros_like(X[..., -1])


class Costs:
    """A model of cost at (configuration, steps), and the seconds spent.

    Failed runs are paid for, but teach the model nothing: a crash is quick, and that
    must not make its region look like a bargain.

    Args:
        problem: The study's settings.
        log: Its runs.
        kind: The class of the model.
        fits: The study's hyperparameters, which gain the model's.

    Attributes:
        model: The model. If not `timed`, its unit is the step.
        timed: Whether a run that succeeded has a known cost.
    """

    def __init__(
        self,
        problem: Problem,
        log: RunLog,
        kind: type[CostModel],
        fits: dict[str, Any],
    ) -> None:
        self.problem, self.log, space = problem, log, problem.space
        rows = log.configurations()
        values, steps, seconds = map(log.column, ("value", "reached", "seconds"))
        steps = steps.nan_to_num(problem.full_length)
        Z = torch.cat([log.points[rows], steps[:, None]], dim=1)
        lengths = Z.new_tensor([[0], [problem.full_length]])
        bounds = torch.cat([space.on_host.bounds, lengths], dim=1)
        succeeded = ~values.isnan()
        known = succeeded & (seconds > 0)
        self.timed = bool(known.any())
        self.model: CostModel
        if self.timed:
            self.model = kind(
                Z[known], seconds[known], bounds, categorical=space.categorical
            )
            if list(self.model.parameters()):
                fits["cost"] = refit(
                    *(self.model, self.model, fits.get("cost")),
                    *(int(known.sum()), 1.0, space.device),
                )
        else:
            self.model = _LengthCost(bounds[1:], lengths[0] + 1, bounds)
        self.model.send(space.device)
        self._spent, self._untimed = (
            seconds.nansum() + log.wasted,
            sent(Z[succeeded & seconds.isnan()], space.device),
        )

    def expected(self, X: Tensor, steps: Sequence[float]) -> Tensor:
        """The `n x lengths` expected costs of `n x d` configurations, beside them."""
        Z = with_column(sent(X, self.problem.space.device), steps)
        return self.model.positive(self.model.moments(Z)[0][..., None]).to(X.device)

    def left(self) -> float:
        """The budget less what finished runs took, and pending ones are expected to."""
        log, problem = self.log, self.problem
        if problem.seconds is None:
            return math.inf
        if not self.timed:
            if len(self._untimed):
                raise InputError(
                    "A budget of seconds needs the cost of each run, and none of the "
                    f"{len(self._untimed)} so far has reported one."
                )
            return math.inf if self._spent < problem.seconds else 0.0
        Z = torch.cat([self._untimed, log.under_way(problem.full_length)])
        owed = self.model.positive(self.model.moments(Z)[0][:, None]).sum()
        return problem.seconds - float(self._spent + owed)
