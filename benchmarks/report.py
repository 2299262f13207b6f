"""Tables and plots of what `benchmarks.regret` has stored."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.answers import answers_in, honesty
from benchmarks.files import Records
from benchmarks.options import RELEASED


@dataclass(frozen=True)
class Result:
    """A method's `repeats x runs` arrays on one task.

    Regret is 0 at the best configuration and 1 at the median one.
    """

    simple: np.ndarray
    trained: np.ndarray
    x: np.ndarray


# By method, then by task.
Results = dict[str, dict[str, Result]]


def results_in(records: Records, truths: dict[str, dict]) -> Results:
    repeats = defaultdict(list)
    for (method, task, _), record in sorted(records.items()):
        repeats[method, task].append(record)
    results: Results = {}
    for (method, task), found in repeats.items():
        best, median = truths[task]["best"], truths[task]["median"]
        simple, trained = (
            (best - np.array([record[key] for record in found])) / (best - median)
            for key in ("recommended", "trained")
        )
        x = np.array([record["answers"][-1]["x"] for record in found])
        results.setdefault(method, {})[task] = Result(simple, trained, x)
    return results


def average(per_task: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean over tasks of the mean over repeats, and its standard error.

    The error is NaN while a task has only one repeat.
    """
    mean = np.mean([values.mean(0) for values in per_task], axis=0)
    if min(map(len, per_task)) < 2:
        return mean, mean * np.nan
    variance = sum(values.var(0, ddof=1) / len(values) for values in per_task)
    return mean, np.sqrt(variance) / len(per_task)


def cell(per_task: list[np.ndarray], digits: int = 3) -> str:
    mean, error = average(per_task)
    return f"{mean:.{digits}f} ± {error:.{digits}f}"


def ratio(above: list[np.ndarray], below: list[np.ndarray]) -> str:
    """One `average` over another, with the standard error of independent repeats."""
    (top, top_error), (bottom, bottom_error) = average(above), average(below)
    error = np.hypot(top_error, top / bottom * bottom_error) / bottom
    return f"{top / bottom:.2f} ± {error:.2f}"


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
        if tasks.keys() == results.get(ours, {}).keys() and method != ours:
            rows[method][f"Area of {ours} / this"] = ratio(
                [r.simple[:, :budget].mean(1) for r in results[ours].values()],
                [r.mean(1) for r in simple],
            )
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


def report(records: Records, truths: dict[str, dict], ours: str, picture: Path) -> None:
    """Print the tables and draw the plot, given each task's reference scores."""
    replayed = {key: r for key, r in records.items() if truths[key[1]]["table"]}
    synthetic = {key: r for key, r in records.items() if key not in replayed}
    tables, problems = results_in(replayed, truths), results_in(synthetic, truths)
    show("Tables", overview(tables, 300, ours))
    shown = {m: tables[m] for m in (ours, RELEASED, "halving") if m in tables}
    show("Each table at 300 runs", by_task(shown, 300, 3))
    show("The interval and spread on tables", honesty(answers_in(replayed, truths)))
    show("Problems", overview(problems, 200, ours))
    show("Each problem at 200 runs", by_task(problems, 200, 4).T)
    show("Races on problems", races(problems, ours))
    show("Quiet optimum found", quiet_optima(problems))
    show("The interval and spread on problems", honesty(answers_in(synthetic, truths)))
    if records:
        plot(tables, problems, ours, picture)
