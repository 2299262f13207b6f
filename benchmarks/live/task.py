"""A learner as a task for a `Trace`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.files import store
from benchmarks.live.learner import Learner, fingerprint
from benchmarks.live.learners import BY_NAME
from benchmarks.live.learners.common import POINTS
from benchmarks.live.references import REFERENCES, RISK
from botorch_risk import RiskMeasure

TRUTH_SEEDS = 200


class LiveTask:
    """Trains for every run, and remembers each configuration's truth in `cache`."""

    checkpoints, timed, full_cost = POINTS, False, 1.0

    def __init__(self, learner: Learner, cache: Path) -> None:
        self.learner, self._cache = learner, cache / learner.name
        self.name, self.space = learner.name, learner.space
        self.failure_value = learner.worst

    def __reduce__(self) -> tuple[Any, ...]:
        # By name, since numba compiles a pickled function anew.
        return _named, (type(self), self.learner.name, self._cache.parent)

    def best_and_median(self, risk: RiskMeasure) -> tuple[float, float]:
        assert risk == RISK, "The references are for one risk measure."
        reference = json.loads(REFERENCES.read_text())[self.learner.name]
        return reference["best"], reference["median"]

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        return float(self.learner.curve(x, repeat, replicate)[-1])

    def curve(
        self, x: np.ndarray, repeat: int, replicate: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values of a run, and the cost up to each in full runs."""
        costs = np.arange(1, POINTS + 1) / POINTS
        return self.learner.curve(x, repeat, replicate), costs

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        path = self._cache / f"{fingerprint(x):016x}.truth"
        if not path.exists():
            store(path, self.learner.outcomes(x, TRUTH_SEEDS).tolist())
        return np.array(json.loads(path.read_text()))


def _named(kind: type[LiveTask], learner: str, cache: Path) -> LiveTask:
    return kind(BY_NAME[learner], cache)
