"""The tasks that each configuration was run on, as one more input of the kernel.

On task t, the level is `f(x) + g_t(x)`. The `g_t` sum to zero and have the kernel of
`f`, times a learned share. So `f` is the level over all tasks, and the mean of runs
that are spread evenly over the tasks measures it with no task's bias.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class TaskMix:
    """How the runs of `n` configurations are spread over the tasks.

    Attributes:
        tilt: `n x tasks` departures from an even spread. A row has length 1 if all its
            runs are on one task.
        between: The share of the variance between replicates that is due to tasks.
    """

    tilt: Tensor
    between: Tensor

    @classmethod
    def of(cls, index: Tensor, tasks: Tensor, z: Tensor, squares: Tensor) -> TaskMix:
        """From each run's configuration, one-hot task and warped outcome.

        `squares` are those of each configuration's runs around their mean.
        """
        n, count = len(squares), tasks.shape[1]
        runs = z.new_zeros(n, count).index_add(0, index, tasks)
        sums = z.new_zeros(n, count).index_add(0, index, tasks * z[:, None])
        cell_means = (sums / runs.clamp_min(1))[index].mul(tasks).sum(-1)
        own = z.new_zeros(n).index_add(0, index, (z - cell_means).square())
        # Only runs that share a task tell seeds from tasks. Until then, half each.
        freedom = (runs - 1).relu().sum(-1)
        total = squares / (runs.sum(-1) - 1).clamp_min(1)
        typical = total.sum() / (total > 0).sum().clamp_min(1) + 1e-12
        within = (own.sum() + typical) / (freedom @ total + 2 * typical)
        tilt = runs / runs.sum(-1, keepdim=True) - 1 / count
        return cls(tilt / (1 - 1 / count) ** 0.5, 1 - within.clamp(0.05, 1))

    def precision(self, count: Tensor) -> Tensor:
        """As how many runs on random tasks each configuration's `count` runs serve."""
        uneven = self.tilt.square().sum(-1)
        return 1 / torch.lerp(1 / count, uneven, self.between)


def tilted(kernel: Tensor, tilt: Tensor | None) -> Tensor:
    """The covariance of means over tasks; `tilt` includes the root of the share."""
    return kernel if tilt is None else kernel * (tilt @ tilt.T).add(1)
