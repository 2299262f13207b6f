"""A learner as a task for a `Trace`."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from benchmarks.files import store
from benchmarks.live.learner import Learner, fingerprint

TRUTH_SEEDS = 200


class LiveTask:
    """Trains for every run, and remembers each configuration's truth in `cache`."""

    def __init__(self, learner: Learner, cache: Path) -> None:
        self.learner, self._cache = learner, cache / learner.name
        self.name, self.space = learner.name, learner.space
        self.failure_value = learner.worst

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        return float(self.learner.curve(x, repeat, replicate)[-1])

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        path = self._cache / f"{fingerprint(x):016x}.truth"
        if not path.exists():
            store(path, self.learner.outcomes(x, TRUTH_SEEDS).tolist())
        return np.array(json.loads(path.read_text()))
