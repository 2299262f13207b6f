"""Many discrete distributions of unequal size, held in flat tensors."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

_TICKS = 2.0**42  # In a probability of 1. Two million distributions fit an int64.


@dataclass(frozen=True)
class Groups:
    """Which of `size` distributions each outcome is in, and its probability there."""

    index: Tensor
    weight: Tensor
    size: int

    @classmethod
    def of_rows(cls, weight: Tensor) -> Groups:
        """One distribution for each row of `size x m` probabilities, flattened."""
        size, m = weight.shape
        index = torch.arange(size * m, device=weight.device) // m
        return cls(index, weight.flatten(), size)

    def mean(self, values: Tensor) -> Tensor:
        """The expectation of `values` in each distribution."""
        return values.new_zeros(self.size).index_add(
            0, self.index, self.weight * values
        )

    def spread(self, values: Tensor) -> Tensor:
        """One value for each distribution, repeated for each of its outcomes."""
        return values.index_select(0, self.index)  # Its gradient is quicker than []'s.

    def quantile(self, values: Tensor, level: float) -> Tensor:
        """The lowest value of each distribution with `level` at or below it."""
        by_value = values.argsort()
        order = by_value[self.index[by_value].argsort(stable=True)]
        # Each distribution sums to 1, so the running total is its number plus its CDF.
        # It is summed in integers: in deterministic mode, CUDA has no float cumsum.
        ticks = (self.weight.detach()[order].double() * _TICKS).round().long()
        total = ticks.cumsum(0).double() / _TICKS
        number = torch.arange(self.size, device=total.device)
        last = torch.searchsorted(self.index[order], number, right=True) - 1
        found = torch.searchsorted(total, number.to(total) + max(level, 1e-8))
        return values[order[found.minimum(last)]]
