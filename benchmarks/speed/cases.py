"""The studies that are timed."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from botorch_risk import Curve, MeanVariance, Space
from botorch_risk.policies import Racing

RISK = MeanVariance(1.0)
# On loaded data the leader would be owed many runs, which need no search.
ALWAYS_SEARCH = Racing(leader_share=0.0)
# Does the timed thing once. Building it is not timed.
Step = Callable[[], object]
Rows = Iterator[list[str]]
STEPS, TASKS, LIMIT = 100, ("a", "b", "c", "d"), "size <= 0.5"
# What a study may have beside plain outcomes, and the keywords that ask for it.
EXTRAS: dict[str, dict[str, Any]] = {
    "curves": {"max_steps": STEPS, "stop_early": True},
    "tasks": {"tasks": TASKS},
    "a constraint": {"outcome_constraints": [LIMIT]},
}


@dataclass(frozen=True)
class Case:
    """If `mixed`, the last third of the parameters are integers, and one a label."""

    configurations: int
    runs: int
    parameters: int
    mixed: bool = False
    device: str = "cpu"
    extra: str | None = None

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

    @property
    def settings(self) -> dict[str, Any]:
        return EXTRAS[self.extra] if self.extra else {}

    @property
    def declared(self) -> dict[str, Any]:
        """The space as `tune` takes it."""
        whole = {f"x{i}": {"range": [0, 4]} for i in self.whole}
        label = {f"x{i}": {"choice": list("vwxyz")} for i in self.whole[-1:]}
        smooth = {f"x{i}": {"range": [0.0, 1.0]} for i in range(self.parameters)}
        return smooth | whole | label

    def named(self, x: Sequence[float]) -> dict[str, Any]:
        point = {f"x{i}": round(v) if i in self.whole else v for i, v in enumerate(x)}
        return point | {f"x{i}": "vwxyz"[round(x[i])] for i in self.whole[-1:]}

    def point(self, parameters: Mapping[str, Any]) -> list[float]:
        values = (parameters[f"x{i}"] for i in range(self.parameters))
        return ["vwxyz".index(v) if isinstance(v, str) else v for v in values]

    def history(self) -> Iterator[tuple[list[float], float, str | None]]:
        """The configuration, outcome and task of each run."""
        X, Y = self.data()
        for i, (x, values) in enumerate(zip(X.tolist(), Y.tolist(), strict=True)):
            for j, y in enumerate(values):
                yield (
                    x,
                    y,
                    TASKS[(i + j) % len(TASKS)] if self.extra == "tasks" else None,
                )

    def value_at(self, x: Sequence[float]) -> float:
        return self.outcome(torch.tensor(x, dtype=torch.float64)).item()

    def metrics(self, x: Sequence[float], y: float) -> dict[str, float]:
        """A run's outcome, and its side metric if there is a constraint."""
        size = {"size": x[1] + 0.1 * _jitter(y)}
        return {"value": y} | (size if self.extra == "a constraint" else {})

    def result(self, x: Sequence[float], y: float, run: Any = None) -> Any:
        """What a run reports. A curve has ten points, or ends where `run` says so."""
        if self.extra != "curves":
            return self.metrics(x, y)
        steps, values = [], []
        for step in range(STEPS // 10, STEPS + 1, STEPS // 10):
            steps.append(step)
            values.append(
                y * (1 - math.exp(-3 * step / STEPS)) + 0.1 * _jitter(y + step)
            )
            if run is not None and run.should_stop(step, values[-1]):
                break
        return Curve(steps, values, (1 + x[1]) * step * math.exp(0.1 * _jitter(y)))

    def outcome(self, X: Tensor) -> Tensor:
        U = (self.space if X.is_cuda else self.space.on_host).unit(X)
        mean = (3 * U).sin() @ torch.linspace(1, 0.1, U.shape[-1]).to(U)
        return mean + (0.1 + U[..., 0]) * torch.randn_like(mean)

    def data(self) -> tuple[Tensor, Tensor]:
        """The configurations, and their `configurations x runs` outcomes."""
        torch.manual_seed(self.configurations)
        X = self.space.sample(self.configurations, seed=1)
        return X, self.outcome(X[:, None].expand(-1, self.runs, -1))


def _jitter(value: float) -> float:
    return math.sin(1e5 * value)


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


def cell(ours: float, theirs: float | None = None) -> str:
    """Seconds, and how many times longer a peer takes."""
    return f"{ours:.3g}" + ("" if theirs is None else f" ({theirs / ours:.1f}x)")


def slower(seconds: float, base: float) -> str:
    return f"{seconds:.3g} ({seconds / base:.2f}x)"


def mean_seconds(step: Step, times: int) -> float:
    """The mean wall time of consecutive calls."""
    start = time.perf_counter()
    for _ in range(times):
        step()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / times
