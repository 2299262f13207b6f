"""Tables and a plot of what `benchmarks.live` has stored."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.answers import answers_in, honesty
from benchmarks.files import Records
from benchmarks.live.plan import PEERS
from benchmarks.live.references import REFERENCES, at_bound
from benchmarks.options import RELEASED
from benchmarks.report import average, cell, ratio, show
from benchmarks.trace import BUDGETS

# For each method and task, the regrets with a row for each repeat and a column for
# each number of runs.
Regrets = dict[str, dict[str, pd.DataFrame]]


def regrets_in(answers: pd.DataFrame) -> Regrets:
    """Those of the methods that have been run on every task."""
    regrets: Regrets = {}
    for (method, task), group in answers.groupby(["method", "task"]):
        table = group.pivot(index="repeat", columns="runs", values="regret")
        regrets.setdefault(method, {})[task] = table
    tasks = answers["task"].nunique()
    return {method: found for method, found in regrets.items() if len(found) == tasks}


def _judged(tasks: dict[str, pd.DataFrame]) -> list[int]:
    return next(iter(tasks.values())).columns.tolist()


def _budgets(tasks: dict[str, pd.DataFrame]) -> list[int]:
    return [runs for runs in _judged(tasks) if runs in BUDGETS]


def _means(tasks: dict[str, pd.DataFrame], runs: list[int]) -> list[np.ndarray]:
    """For each task, each repeat's mean regret over some numbers of runs."""
    return [table[runs].mean(axis=1).to_numpy() for table in tasks.values()]


def _curve(tasks: dict[str, pd.DataFrame]) -> tuple[np.ndarray, np.ndarray]:
    return average([table.to_numpy() for table in tasks.values()])


def overview(regrets: Regrets, ours: str) -> pd.DataFrame:
    """Each method's regret, and ours over it on the budgets that it reached."""
    rows = {}
    for method in sorted(regrets, key=lambda method: _rank(regrets[method])):
        tasks, budgets = regrets[method], _budgets(regrets[method])
        row = rows[method] = {"Repeats": min(map(len, tasks.values()))}
        for runs in BUDGETS:
            row[f"At {runs}"] = cell(_means(tasks, [runs])) if runs in budgets else ""
        row["Mean"] = cell(_means(tasks, budgets)) if budgets == [*BUDGETS] else ""
        if ours in regrets and method != ours:
            pair = _means(regrets[ours], budgets), _means(tasks, budgets)
            row[f"{ours} / this"] = ratio(*pair)
    return pd.DataFrame(rows).T.fillna("")


def _rank(tasks: dict[str, pd.DataFrame]) -> tuple[int, float]:
    """Methods that reached every budget come first."""
    budgets = _budgets(tasks)
    return -len(budgets), average(_means(tasks, budgets))[0]


def runs_to_reach(tasks: dict[str, pd.DataFrame], level: float) -> str:
    """From when regret stays at or below a level, interpolated in the log of runs."""
    runs, regret = _judged(tasks), _curve(tasks)[0]
    above = np.flatnonzero(regret > level)
    if not len(above):
        return f"{runs[0]} or fewer"
    if (last := above[-1]) == len(runs) - 1:
        return "never"
    share = (regret[last] - level) / (regret[last] - regret[last + 1])
    return f"{runs[last] * (runs[last + 1] / runs[last]) ** share:.0f}"


def headline(regrets: Regrets, ours: str, bounded: list[str]) -> pd.DataFrame:
    """Our mean regret over the released version's and over the best peer's."""
    if ours not in regrets:
        return pd.DataFrame()

    def over(other: str, names: list[str]) -> str:
        budgets = _budgets(regrets[other])
        pair = ({name: regrets[m][name] for name in names} for m in (ours, other))
        return ratio(*(_means(tasks, budgets) for tasks in pair))

    rows, everywhere = {}, list(regrets[ours])
    if peers := [m for m in regrets if m.removesuffix("-rerun") in PEERS]:
        best = min(peers, key=lambda method: _rank(regrets[method]))
        rows[f"Mean regret over the best peer's ({best})"] = over(best, everywhere)
    if RELEASED in regrets and ours != RELEASED:
        rows[f"Mean regret over {RELEASED}"] = over(RELEASED, everywhere)
        if bounded:
            title = f"The same with the optimum at a bound ({', '.join(bounded)})"
            rows[title] = over(RELEASED, bounded)
        level = _curve(regrets[RELEASED])[0][-1]
        title = f"Runs to reach the last regret of {RELEASED} ({level:.3f})"
        rows[title] = runs_to_reach(regrets[ours], level)
    return pd.DataFrame({ours: rows})


def by_task(regrets: Regrets) -> pd.DataFrame:
    rows = {
        method: {n: cell(_means({n: t}, [*BUDGETS])) for n, t in tasks.items()}
        for method, tasks in regrets.items()
        if _budgets(tasks) == [*BUDGETS]
    }
    return pd.DataFrame(rows).T


def at_checkpoints(regrets: Regrets) -> pd.DataFrame:
    rows = {
        method: {n: f"{r:.3f}" for n, r in zip(runs, _curve(tasks)[0], strict=True)}
        for method, tasks in regrets.items()
        if len(runs := _judged(tasks)) > len(BUDGETS)
    }
    return pd.DataFrame(rows).T


def plot(regrets: Regrets, ours: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot()
    searches = sorted({m.removesuffix("-rerun") for m in regrets} - {ours})
    for method in sorted(regrets, key=lambda method: _rank(regrets[method])):
        runs, (mean, error) = _judged(regrets[method]), _curve(regrets[method])
        search = method.removesuffix("-rerun")
        color = "black" if method == ours else f"C{searches.index(search)}"
        width = 2.5 if method in (ours, RELEASED) else 1
        dashes = "-" if search == method else "--"
        axes.plot(runs, mean, dashes, color=color, lw=width, label=method)
        axes.fill_between(
            runs, mean - error, mean + error, color=color, alpha=0.1, lw=0
        )
    axes.set(xlabel="runs", ylabel="regret", xscale="log", ylim=(0, None))
    axes.set_xticks(BUDGETS, map(str, BUDGETS))
    axes.minorticks_off()
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=100)


def report(records: Records, ours: str, picture: Path | None = None) -> None:
    references = json.loads(REFERENCES.read_text())
    answers = answers_in(records, references)
    if answers.empty:
        raise SystemExit("Nothing has been measured on these learners.")
    regrets, stated = regrets_in(answers), answers[answers["runs"].isin(BUDGETS)]
    bounded = [task for task in answers["task"].unique() if at_bound(references[task])]
    show("Regret", overview(regrets, ours))
    show("Headline", headline(regrets, ours, bounded))
    show("Regret at each checkpoint", at_checkpoints(regrets))
    show("Mean regret on each learner", by_task(regrets))
    show("The 90% interval and the spread, by runs", honesty(stated))
    show("The same by learner, over all budgets", honesty(stated, "task"))
    if picture:
        plot(regrets, ours, picture)
