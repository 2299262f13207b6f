"""Evidence in which the early part of every curve guides the model of the outcome."""

from __future__ import annotations

import math
from bisect import bisect_right
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.runs import ROUNDING, Run
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.policies.evidence import Evidence


class ScreenedEvidence(Evidence):
    """Also models each run's value after `screen` steps, where short runs end."""

    screen: int

    def __init__(self, *arguments: Any, screen: int, **keywords: Any) -> None:
        self.screen = screen
        super().__init__(*arguments, **keywords)

    @cached_property
    def counted(self) -> Tensor:
        """A short run's failure goes to the guide alone, unless full runs follow.

        The short runs that succeed are no outcomes at full length, so among those the
        failures would seem far more common than they are.
        """
        full = self.log.column("reached").isnan()
        if self._early is None:
            return self.final
        return self.final & self._having(full)[self._configuration]

    @cached_property
    def guide(self) -> HeteroscedasticGP | None:
        """The model of the early values, once they differ."""
        if self._early is None:
            return None
        return self.fit("early level", self._early, objective=True)

    @cached_property
    def informative(self) -> bool:
        return bool(self.succeeded.any()) and (self.varied or self._early is not None)

    @cached_property
    def _early(self) -> Tensor | None:
        """The early utility of each run (NaN if unknown), once they differ."""
        values = self.log.column(("early", self.screen), self._at_screen)
        failed = values.isnan() & self._values.isnan()
        known = ~values.isnan() | failed
        if values.isnan().all():
            return None
        utilities = torch.full_like(values, math.nan)
        utilities[known] = self.problem.utilities(values[known])
        return utilities if utilities[known].min() < utilities[known].max() else None

    def _at_screen(self, run: Run) -> float:
        """The last value up to the screening length, unless it is far short of that."""
        steps, values = run.points(self.problem.full_length)
        last = bisect_right(steps, self.screen * (1 + ROUNDING)) - 1
        return values[last] if last >= 0 and steps[last] > self.screen / 2 else math.nan
