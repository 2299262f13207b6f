"""Methods that share their repeats, and ratios of their regrets with 90% intervals."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from benchmarks.report import cell

# For each task, the regrets with a row for each repeat and a column for each budget.
ByTask = dict[str, pd.DataFrame]
Regrets = dict[str, ByTask]
RESAMPLES = 2000


def regrets_in(answers: pd.DataFrame) -> Regrets:
    """Those of the methods that have been run on every task."""
    regrets: Regrets = {}
    for (method, task), group in answers.groupby(["method", "task"]):
        table = group.pivot(index="repeat", columns="runs", values="regret")
        regrets.setdefault(method, {})[task] = table
    tasks = answers["task"].nunique()
    return {method: found for method, found in regrets.items() if len(found) == tasks}


def budgets_of(tasks: ByTask) -> list[int]:
    """Where a method was judged."""
    return next(iter(tasks.values())).columns.tolist()


def resampled(tasks: ByTask) -> np.ndarray:
    """The mean curve of regret, and below it `RESAMPLES` of a Bayesian bootstrap.

    The weights of a task's repeat are the same for every method, which pairs the
    repeats that two methods share without wasting the others. Deviations are widened
    to the usual standard error, and are NaN while a task has only one repeat.
    """
    curves = []
    for task, table in tasks.items():
        seeds = ([zlib.crc32(task.encode()), repeat] for repeat in table.index)
        weights = np.transpose(
            [np.random.default_rng(seed).exponential(size=RESAMPLES) for seed in seeds]
        )
        values, n = table.to_numpy(), len(table)
        mean = values.mean(0)
        drawn = weights @ values / weights.sum(1, keepdims=True)
        widening = math.sqrt((n + 1) / (n - 1)) if n > 1 else math.nan
        curves.append(np.vstack([mean, mean + widening * (drawn - mean)]))
    return np.mean(curves, 0)


def with_interval(figures: np.ndarray, show: Callable[[float], str]) -> str:
    """A figure of the data as they are, and the 90% interval of its resamples."""
    low, high = np.quantile(figures[1:], [0.05, 0.95], method="nearest")
    return f"{show(figures[0])} ({show(low)} to {show(high)})"


def paired_ratio(above: ByTask, below: ByTask, cap: float = math.inf) -> str:
    """One mean regret over another, at the budgets that both have.

    No regret is counted as more than `cap`.
    """
    shared = [budget for budget in budgets_of(above) if budget in budgets_of(below)]
    top, bottom = (
        resampled({name: t[shared].clip(upper=cap) for name, t in side.items()}).mean(1)
        for side in (above, below)
    )
    return with_interval(top / bottom, "{:.2f}".format)


def ratios(regrets: Regrets, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Also with regrets capped at 1, since a few that are huge can decide a mean."""
    rows = {
        f"{a} / {b}": {
            "Ratio": paired_ratio(regrets[a], regrets[b]),
            "With regrets capped at 1": paired_ratio(regrets[a], regrets[b], 1),
        }
        for a, b in pairs
        if a in regrets and b in regrets
    }
    return pd.DataFrame(rows).T


def means(tasks: ByTask, budgets: Sequence[int] | None = None) -> list[np.ndarray]:
    """For each task, each repeat's mean regret over some budgets, or over all."""
    return [
        table[list(budgets or table)].mean(axis=1).to_numpy()
        for table in tasks.values()
    ]


def overview(regrets: Regrets, budgets: Sequence[int], mean: str) -> pd.DataFrame:
    """The regret at some budgets, and its mean over all under the heading `mean`."""
    rows = {}
    for method, tasks in regrets.items():
        row = rows[method] = {"Repeats": min(map(len, tasks.values()))}
        for budget in budgets:
            reached = budget in budgets_of(tasks)
            row[f"At {budget}"] = cell(means(tasks, [budget])) if reached else ""
        row[mean] = cell(means(tasks)) if reached else ""
    return pd.DataFrame(rows).T


def by_task(regrets: Regrets, budgets: Sequence[int] | None = None) -> pd.DataFrame:
    rows = {
        method: {n: cell(means({n: table}, budgets)) for n, table in tasks.items()}
        for method, tasks in regrets.items()
    }
    return pd.DataFrame(rows).T


def crossing(runs: Sequence[int], regret: np.ndarray, level: float) -> float:
    """From when regret stays at or below a level, interpolated in the log of runs."""
    if np.isnan(regret - level).any():
        return math.nan
    if not len(above := np.flatnonzero(regret > level)):
        return runs[0]
    if (last := above[-1]) == len(runs) - 1:
        return math.inf
    share = (regret[last] - level) / (regret[last] - regret[last + 1])
    return runs[last] * (runs[last + 1] / runs[last]) ** share


def in_runs(found: float, runs: Sequence[int]) -> str:
    """A `crossing` in words."""
    if found == runs[0]:
        return f"{found:.0f} or fewer"
    return "never" if found == math.inf else f"{found:.0f}"
