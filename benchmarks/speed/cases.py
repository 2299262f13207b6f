"""The studies that are timed."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from botorch_risk import MeanVariance, Space
from botorch_risk.policies import Racing

RISK = MeanVariance(1.0)
# On loaded data the leader would be owed many runs, which need no search.
ALWAYS_SEARCH = Racing(leader_share=0.0)
# Does the timed thing once. Building it is not timed.
Step = Callable[[], object]


@dataclass(frozen=True)
class Case:
    """If `mixed`, the last third of the parameters are integers, and one a label."""

    configurations: int
    runs: int
    parameters: int
    mixed: bool = False
    device: str = "cpu"

    def __str__(self) -> str:
        kind = "mixed" if self.mixed else "continuous"
        return f"{self.configurations} x {self.runs}, {self.parameters} {kind}"

    @property
    def whole(self) -> range:
        """The dimensions whose values are 0 to 4; the last has no order."""
        d = self.parameters
        return range(d - d // 3 if self.mixed else d, d)

    @cached_property
    def space(self) -> Space:
        upper = [4 if dim in self.whole else 1 for dim in range(self.parameters)]
        return Space(
            [[0] * self.parameters, upper],
            steps=dict.fromkeys(self.whole, 1),
            categorical=self.whole[-1:],
            device=self.device,
        )

    def outcome(self, X: Tensor) -> Tensor:
        U = self.space.unit(X)
        mean = (3 * U).sin() @ torch.linspace(1, 0.1, U.shape[-1]).to(U)
        return mean + (0.1 + U[..., 0]) * torch.randn_like(mean)

    def data(self) -> tuple[Tensor, Tensor]:
        """The configurations, and their `configurations x runs` outcomes."""
        torch.manual_seed(self.configurations)
        X = self.space.sample(self.configurations, seed=1)
        return X, self.outcome(X[:, None].expand(-1, self.runs, -1))


CASES = [
    Case(20, 1, 2),
    Case(20, 50, 6, mixed=True),
    Case(60, 3, 30),
    Case(100, 10, 15, mixed=True),
    Case(150, 1, 5),
    Case(300, 2, 30, mixed=True),
    Case(400, 20, 3),
    Case(700, 5, 8),
    Case(2000, 50, 12, mixed=True),
    Case(3000, 2, 20),
]


def mean_seconds(step: Step, times: int) -> float:
    """The mean wall time of consecutive calls."""
    start = time.perf_counter()
    for _ in range(times):
        step()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / times
