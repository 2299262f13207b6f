"""Tables and plots of what `benchmarks.regret` has stored."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Result:
    """A method's `repeats x runs` arrays on one task.

    Regret is 0 at the best configuration and 1 at the median one.
    """

    simple: np.ndarray
    trained: np.ndarray
    covered: np.ndarray
    x: np.ndarray


# By method, then by task.
Results = dict[str, dict[str, Result]]


def load(folder: Path, tables: bool) -> Results:
    results: Results = {}
    for path in sorted(folder.glob("*/*/")):
        truth = json.loads((folder / "truth" / f"{path.name}.json").read_text())
        records = [json.loads(file.read_text()) for file in path.glob("*.json")]
        if truth["table"] != tables or len(records) < 2:
            continue
        score, trained, x = (
            np.array([record[key] for record in records])
            for key in ("recommended", "trained", "x")
        )
        low, high = np.array(
            [[ends or (np.nan, np.nan) for ends in r["intervals"]] for r in records]
        ).transpose(2, 0, 1)
        span = truth["best"] - truth["median"]
        results.setdefault(path.parent.name, {})[path.name] = Result(
            (truth["best"] - score) / span,
            (truth["best"] - trained) / span,
            np.where(np.isnan(low), np.nan, (low <= score) & (score <= high)),
            x,
        )
    return results


def average(per_task: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean over tasks of the mean over repeats, and its standard error."""
    mean = np.mean([values.mean(0) for values in per_task], axis=0)
    variance = sum(values.var(0, ddof=1) / len(values) for values in per_task)
    return mean, np.sqrt(variance) / len(per_task)


def cell(per_task: list[np.ndarray], digits: int = 3) -> str:
    mean, error = average(per_task)
    return f"{mean:.{digits}f} ± {error:.{digits}f}"


def curve(tasks: dict[str, Result]) -> np.ndarray:
    return average([result.simple for result in tasks.values()])[0]


def runs_to_reach(regret: np.ndarray, level: float) -> str:
    """The run from which the curve stays at or below a level."""
    above = np.flatnonzero(regret > level)
    last = above[-1] + 1 if len(above) else 0
    return "never" if last == len(regret) else str(last + 1)


def overview(results: Results, budget: int, ours: str) -> pd.DataFrame:
    rows = {}
    for method, tasks in results.items():
        simple = [result.simple[:, :budget] for result in tasks.values()]
        rows[method] = {
            "Tasks": len(tasks),
            "Repeats": min(map(len, simple)),
            **{
                f"At {n}": cell([r[:, n - 1] for r in simple])
                for n in (50, 100, budget)
            },
            "Area": cell([r.mean(1) for r in simple]),
            "Cumulative": cell(
                [r.trained[:, :budget].sum(1) for r in tasks.values()], 0
            ),
        }
        if ours in results and not method.startswith(ours):
            level = curve(tasks)[budget - 1]
            rows[method][f"Runs for {ours} to match"] = runs_to_reach(
                curve(results[ours]), level
            )
    ordered = sorted(rows.items(), key=lambda item: float(item[1]["Area"].split()[0]))
    return pd.DataFrame(dict(ordered)).T.fillna("")


def by_task(results: Results, budget: int, digits: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            method: {
                n: cell([r.simple[:, budget - 1]], digits) for n, r in tasks.items()
            }
            for method, tasks in results.items()
        }
    )


def coverage(results: Results) -> pd.DataFrame:
    rows = {}
    for method, tasks in results.items():
        covered = [result.covered for result in tasks.values()]
        if not np.isnan(covered[0]).all():
            rows[method] = {
                f"At {n}": cell([100 * c[:, n - 1] for c in covered], 1)
                for n in (50, 100, 200, 300)
                if n <= covered[0].shape[1]
            }
    return pd.DataFrame(rows).T.fillna("")


def races(results: Results, ours: str) -> pd.DataFrame:
    """For each problem, how soon we match the best other method's regret at 200."""
    rows = {}
    for task, result in results.get(ours, {}).items():
        levels = {
            method: tasks[task].simple[:, 199].mean()
            for method, tasks in results.items()
            if task in tasks and not method.startswith(ours)
        }
        if levels:
            best = min(levels, key=levels.__getitem__)
            runs = runs_to_reach(result.simple.mean(0), levels[best])
            rows[task] = {"Best other": best, "Runs to match it": runs}
    return pd.DataFrame(rows).T


def quiet_optima(results: Results) -> pd.DataFrame:
    """How many repeats end at the quiet optimum."""
    tests = {
        "sine": lambda x: abs(x[:, 0] - 0.25) <= 0.1,
        "branin": lambda x: np.hypot(*(x - (-np.pi, 12.275)).T) <= 2.5,
    }
    return pd.DataFrame(
        {
            method: {
                task: f"{test(tasks[task].x).sum()}/{len(tasks[task].x)} "
                f"at {tasks[task].simple.shape[1]} runs"
                for task, test in tests.items()
                if task in tasks
            }
            for method, tasks in results.items()
        }
    ).T


def plot(tables: Results, problems: Results, ours: str, path: Path) -> None:
    from matplotlib.figure import Figure

    panels = {"RL tables": tables} if tables else {}
    for task in sorted({task for tasks in problems.values() for task in tasks}):
        panels[task] = {m: {task: t[task]} for m, t in problems.items() if task in t}
    figure = Figure(figsize=(13, 4 * (len(panels) // 3 + 1)), layout="constrained")
    others = sorted({*tables, *problems} - {ours})
    styles = {
        m: (f"C{i % 10}", "-" if i < 10 else "--", 1) for i, m in enumerate(others)
    }
    lines = {}
    for number, (title, results) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(len(panels) // 3 + 1, 3, number)
        for method, tasks in results.items():
            mean, error = average([result.simple for result in tasks.values()])
            color, dashes, width = styles.get(method, ("black", "-", 2.5))
            runs = np.arange(1, len(mean) + 1)
            (lines[method],) = axes.plot(runs, mean, dashes, color=color, lw=width)
            axes.fill_between(
                runs,
                (mean - error).clip(mean / 3),
                mean + error,
                color=color,
                alpha=0.1,
                lw=0,
            )
        axes.set(title=title, xlabel="runs", ylabel="regret", yscale="log")
        axes.set_ylim(top=1.5)
    figure.legend(
        lines.values(), lines, loc="lower right", bbox_to_anchor=(0.95, 0.1), ncols=2
    )
    figure.savefig(path, dpi=80)


def show(title: str, frame: pd.DataFrame) -> None:
    if not frame.empty:
        print(f"{title}\n\n{frame.to_markdown(disable_numparse=True)}\n")


def report(folder: Path, ours: str = "racing") -> None:
    """Print the tables, and draw `regret.png` in the folder."""
    tables, problems = load(folder, tables=True), load(folder, tables=False)
    show("Tables", overview(tables, 300, ours))
    pair = {m: tables[m] for m in (ours, "halving") if m in tables}
    show("Each table at 300 runs", by_task(pair, 300, 3))
    show("Coverage (%) on tables", coverage(tables))
    show("Problems", overview(problems, 200, ours))
    show("Each problem at 200 runs", by_task(problems, 200, 4).T)
    show("Races on problems", races(problems, ours))
    show("Quiet optimum found", quiet_optima(problems))
    show("Coverage (%) on problems", coverage(problems))
    if tables or problems:
        plot(tables, problems, ours, folder / "regret.png")
