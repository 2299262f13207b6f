"""Recorded RL results, replayed: a run draws one of a configuration's returns."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from botorch_risk import RiskMeasure, Space

_LOG_SCALE = ("learning_rate", "buffer_epsilon", "batch_size")


class Table:
    """One ARLBench file at its last checkpoint, with standardised returns."""

    def __init__(self, path: Path) -> None:
        self.name = path.name.split(".")[0]
        frame = pd.read_csv(path)
        last = frame.groupby(["run_id", "seed"]).budget.transform("max")
        frame = frame[frame.budget == last]
        returns = frame.pivot(index="run_id", columns="seed", values="performance")
        returns = returns.fillna(returns.min(axis=None)).to_numpy()
        self.returns = (returns - returns.mean()) / returns.std()
        inputs = frame.groupby("run_id").first().filter(like="hp_config.").astype(float)
        for column in inputs:
            if column.endswith(_LOG_SCALE):
                inputs[column] = np.log(inputs[column])
        self.X = (
            ((inputs - inputs.min()) / (inputs.max() - inputs.min()))
            .fillna(0.5)
            .to_numpy()
        )
        self.dim = self.X.shape[1]
        self.space = Space([[0] * self.dim, [1] * self.dim], candidates=self.X.copy())
        self._rows = {x.tobytes(): row for row, x in enumerate(self.X)}

    def row(self, x: np.ndarray) -> int:
        return self._rows[x.tobytes()]

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        """In one repeat, all methods see the same returns of a configuration."""
        row = self.row(x)
        return np.random.default_rng([repeat, row, replicate]).choice(self.returns[row])

    def score(self, x: np.ndarray, risk: RiskMeasure) -> float:
        return risk.score(torch.tensor(self.returns[self.row(x)]))

    def best_and_median(self, risk: RiskMeasure) -> tuple[float, float]:
        scores = [self.score(x, risk) for x in self.X]
        return max(scores), float(np.median(scores))
