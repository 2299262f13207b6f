"""Studies of other tasks as a prior: each one's level is one more input of the kernel.

The level here is a sum of theirs, with a weight for each, plus a GP of its own. The
weights are normal and integrated out, so they may come to be nil or negative.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from botorch_risk.core.tuned import RELATED_DOUBT, RELATED_WEIGHT
from botorch_risk.models.core import Embedded, Factor, Prior


class RelatedLevel:
    """Another task's posterior mean, standardised over its `n x d` configurations.

    It does not change along an input that never varied there.
    """

    def __init__(self, level: Factor, U: Tensor) -> None:
        self._level, self._held = level, U[0]
        self._varied = (U[0] != U).any(0)
        at_data = self._mean(U)
        self._centre = at_data.mean()
        # A study that the model cannot tell from noise stays faint.
        self._spread = at_data.var(correction=0).add(0.1).sqrt()

    def _mean(self, U: Tensor) -> Tensor:
        return self._level.mean(torch.where(self._varied, U, self._held))

    def __call__(self, U: Tensor) -> Tensor:
        return (self._mean(U) - self._centre) / self._spread


def with_related(prior: Prior, related: Sequence[RelatedLevel]) -> Prior:
    """The prior with a line in each related level, which ends an embedded point."""
    if not related:
        return prior
    weight, variance = RELATED_WEIGHT / len(related), RELATED_DOUBT**2 / len(related)

    def embed(U: Tensor) -> Embedded:
        return *prior.embed(U), torch.stack([level(U) for level in related], dim=-1)

    return Prior(
        lambda A: prior.mean(A) + weight * A[-1].sum(-1),
        embed,
        lambda A, B: prior.covariance(A, B) + variance * A[-1] @ B[-1].mT,
        lambda A: prior.variance(A) + variance * A[-1].square().sum(-1),
    )
