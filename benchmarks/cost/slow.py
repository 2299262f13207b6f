"""Live learners whose best configurations start slowest."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from benchmarks.live.learner import Learner
from benchmarks.live.references import RISK
from benchmarks.live.task import LiveTask

SUFFIX = "_slow"
# The seeds that judge a configuration are no study's, and not those of its truth.
_PILOTS, _PILOT_STREAM = 3, 2**32
# What the best configurations lose at the first checkpoint, in units of regret.
_HANDICAP = 2.0


class SlowTask(LiveTask):
    """The better a configuration, the more is taken off its early values.

    The loss shrinks evenly to nothing at the last checkpoint, so outcomes and truths
    are the learner's own. Configurations no better than the median lose nothing. The
    loss depends on the configuration alone, and so tells nothing of a run's luck.
    """

    def __init__(self, learner: Learner, cache: Path) -> None:
        super().__init__(learner, cache)
        self.name += SUFFIX
        self._best, self._median = self.best_and_median(RISK)
        self._leads: dict[bytes, float] = {}

    def curve(
        self, x: np.ndarray, repeat: int, replicate: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if (key := x.tobytes()) not in self._leads:
            score = RISK.score(self.learner.outcomes(x, _PILOTS, _PILOT_STREAM))
            self._leads[key] = np.clip(score, self._median, self._best) - self._median
        values, costs = super().curve(x, repeat, replicate)
        return values - self._leads[key] * np.linspace(_HANDICAP, 0, len(costs)), costs
