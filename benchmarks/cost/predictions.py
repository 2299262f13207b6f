"""On timed tables: how well costs are predicted, and how few seeds judge a variance."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import stats

from benchmarks.files import quiet_and_single_threaded
from benchmarks.report import show
from benchmarks.tables import RECORDED, Table, tables_in
from botorch_risk.core.tensors import with_column
from botorch_risk.models import (
    BayesianRidgeCost,
    LeastSquaresCost,
    LogCostModel,
    fit_model,
)

SPLITS, HELD_OUT = 20, 500


def _runs(table: Table, rng: np.random.Generator, n: int) -> tuple[torch.Tensor, ...]:
    """Runs of random configurations, seeds and lengths, with their seconds."""
    row, seed, point = (rng.integers(size, size=n) for size in table.costs.shape)
    Z = np.column_stack([table.X[row], point + 1])
    return torch.tensor(Z), torch.tensor(table.costs[row, seed, point])


def _held_out(table: Table, kind: type, runs: int, split: int) -> tuple[float, ...]:
    """The negative log density of seconds, the coverage, and the seconds taken."""
    rng = np.random.default_rng(split)
    (Z, seconds), (new, truth) = _runs(table, rng, runs), _runs(table, rng, HELD_OUT)
    bounds = Z.new_tensor(
        [[0] * (table.dim + 1), [1] * table.dim + [table.checkpoints]]
    )
    start = time.perf_counter()
    model = fit_model(kind(Z, seconds, bounds))
    model.moments(with_column(torch.tensor(table.X), range(1, table.checkpoints + 1)))
    taken = time.perf_counter() - start
    if kind is LogCostModel:
        log = model.log_posterior(new[:, None], observation_noise=True)
        mean, sd = log.mean.flatten().numpy(), log.variance.sqrt().flatten().numpy()
        prediction = stats.lognorm(sd, scale=np.exp(mean))
    else:
        prediction = stats.norm(*(part.numpy() for part in model.moments(new)))
    covered = abs(prediction.cdf(truth) - 0.5) <= 0.45
    return -prediction.logpdf(truth).mean(), 100 * covered.mean(), taken


def cost_models(table: Table) -> pd.DataFrame:
    rows = {}
    for runs in (20, 50, 200):
        for kind in (LogCostModel, BayesianRidgeCost, LeastSquaresCost):
            loss, covered, taken = np.transpose(
                [_held_out(table, kind, runs, split) for split in range(SPLITS)]
            )
            rows[f"{kind.__name__}, {runs} runs"] = {
                "Negative log-likelihood": f"{loss.mean():.2f} ± {stats.sem(loss):.2f}",
                "Coverage (%)": f"{covered.mean():.1f} ± {stats.sem(covered):.1f}",
                "Cold fit and prediction (s)": f"{np.median(taken):.4f}",
            }
    return pd.DataFrame(rows).T


def few_seeds(table: Table) -> pd.DataFrame:
    """The variance of a few seeds, over that of all of a configuration's seeds."""
    returns = table.returns[table.returns.std(1) > 0]
    shuffled = np.random.default_rng(0).permuted(
        returns[:, None].repeat(2000, 1), axis=2
    )
    rows = {}
    for seeds in (3, 5, 10):
        ratio = shuffled[..., :seeds].var(2, ddof=1) / returns.var(1, ddof=1)[:, None]
        low, median, high = np.quantile(ratio, [0.05, 0.5, 0.95])
        rows[f"{seeds} seeds"] = {
            "Median": f"{median:.2f}",
            "90% lie within": f"{low:.3f} to {high:.1f}",
            "Under half": f"{(ratio < 0.5).mean():.0%}",
            "Over double": f"{(ratio > 2).mean():.0%}",
        }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=RECORDED)
    quiet_and_single_threaded()
    for table in tables_in(parser.parse_args().data):
        if table.timed:
            show(f"{table.name}: held-out cost", cost_models(table))
        if (seeds := table.returns.shape[1]) > 10:
            show(f"{table.name}: variance against {seeds} seeds'", few_seeds(table))


if __name__ == "__main__":
    main()
