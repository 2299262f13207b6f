"""Recorded results, replayed: a run draws one of a configuration's seeds."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from botorch_risk import RiskMeasure, Space

RECORDED = Path(__file__).parent / "data"
_LOG_SCALE = ("learning_rate", "buffer_epsilon", "batch_size")


class Table:
    """An ARLBench file, or one from `benchmarks.record`, with standardised returns.

    Attributes:
        curves: The `configurations x seeds x checkpoints` returns.
        returns: Those at the last checkpoint.
        centre, unit: The mean and standard deviation of those as recorded.
        costs: The seconds up to each checkpoint if `timed`, or else its number.
        full_cost: The mean cost of a full run.
    """

    failure_value = None

    def __init__(self, path: Path) -> None:
        self.name = path.name.split(".")[0]
        frame = pd.read_csv(path).sort_values(["run_id", "seed", "budget"])
        frame["point"] = frame.groupby(["run_id", "seed"]).cumcount() + 1
        self.timed = "seconds" in frame
        shape = frame.run_id.nunique(), frame.seed.nunique(), -1
        wide = frame.pivot(index=["run_id", "seed"], columns="point")
        curves = wide["performance"].to_numpy(dtype=float).reshape(shape)
        curves = np.where(np.isnan(curves), np.nanmin(curves[..., -1]), curves)
        self.centre, self.unit = curves[..., -1].mean(), curves[..., -1].std()
        self.curves = (curves - self.centre) / self.unit
        self.returns, self.checkpoints = self.curves[..., -1], curves.shape[-1]
        self.costs = np.ones_like(curves).cumsum(-1)
        if self.timed:
            self.costs = wide["seconds"].ffill(axis=1).to_numpy().reshape(shape)
        self.full_cost = self.costs[..., -1].mean()
        self.X = _inputs(frame.groupby("run_id").first())
        self.dim = self.X.shape[1]
        self.space = Space([[0] * self.dim, [1] * self.dim], candidates=self.X.copy())
        self._rows = {x.tobytes(): row for row, x in enumerate(self.X)}

    def row(self, x: np.ndarray) -> int:
        return self._rows[x.tobytes()]

    def draw(self, row: int, repeat: int, replicate: int) -> int:
        """A seed. In one repeat, all methods see the same ones of a configuration."""
        rng = np.random.default_rng([repeat, row, replicate])
        return rng.integers(self.curves.shape[1])

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        return self.curve(x, repeat, replicate)[0][-1]

    def curve(
        self, x: np.ndarray, repeat: int, replicate: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The returns of a run, and the cost up to each in mean full runs."""
        row = self.row(x)
        run = row, self.draw(row, repeat, replicate)
        return self.curves[run], self.costs[run] / self.full_cost

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        return self.returns[self.row(x)]

    def best_and_median(self, risk: RiskMeasure) -> tuple[float, float]:
        return best_and_median(self.returns, risk)


def best_and_median(returns: np.ndarray, risk: RiskMeasure) -> tuple[float, float]:
    """Of the scores of `configurations x outcomes`."""
    scores = [risk.score(outcomes) for outcomes in returns]
    return max(scores), float(np.median(scores))


def _inputs(configurations: pd.DataFrame) -> np.ndarray:
    """The configurations in the unit cube, with inactive parameters in the middle."""
    inputs = configurations.filter(like="coordinate.")
    if inputs.empty:
        inputs = configurations.filter(like="hp_config.").astype(float)
        for column in inputs:
            if column.endswith(_LOG_SCALE):
                inputs[column] = np.log(inputs[column])
    unit = (inputs - inputs.min()) / (inputs.max() - inputs.min())
    return unit.fillna(0.5).to_numpy()


def tables_in(*folders: Path | None) -> list[Table]:
    """The tables of some folders, each of which must hold one."""
    found = []
    for folder in filter(None, folders):
        if not (paths := sorted(folder.glob("*.csv.gz"))):
            raise SystemExit(f"{folder} holds no *.csv.gz file.")
        found += map(Table, paths)
    return found
