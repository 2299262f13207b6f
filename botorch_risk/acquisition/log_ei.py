"""The logarithm of the expected improvement of a normal, in few operations."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

_LOW, _HIGH = -1e4, 8.0


class _LogUnitEI(Function):
    """`log(phi(u) + u Phi(u))`, whose derivative is `Phi(u)` over the same sum.

    With Mills's ratio `R = Phi / phi` the sum is `phi (1 + u R)`, as in Ament and
    others (2023). Far below zero `1 + u R` is `1 / u^2`; far above, the sum is `u`.
    """

    @staticmethod
    def forward(ctx: Any, u: Tensor) -> Tensor:
        v = u.clamp(_LOW, _HIGH)
        mills = torch.special.erfcx(v * -math.sqrt(0.5)).mul_(math.sqrt(math.pi / 2))
        rest, beyond, high = (v * mills).add_(1), torch.where(u == v, 1, u / v), u > v
        ctx.save_for_backward(torch.where(high, 1 / u, mills / rest * beyond))
        log = (rest / beyond.square()).log_().sub_(u.square(), alpha=0.5)
        return torch.where(high, u.log(), log.sub_(math.log(2 * math.pi) / 2))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad * ctx.saved_tensors[0]


def log_improvement(gain: Tensor, sd: Tensor) -> Tensor:
    """`log E[max(y, 0)]` for a normal `y` with mean `gain`; finite for any `sd > 0`."""
    sd = torch.maximum(sd, 1e-8 * gain.detach().abs())
    return _LogUnitEI.apply(gain / sd) + sd.log()
