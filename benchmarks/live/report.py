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
from benchmarks.paired import (
    ByTask,
    Regrets,
    budgets_of,
    by_task,
    crossing,
    in_runs,
    means,
    regrets_in,
)
from benchmarks.report import average, cell, ratio, show
from benchmarks.trace import BUDGETS


def _budgets(tasks: ByTask) -> list[int]:
    return [runs for runs in budgets_of(tasks) if runs in BUDGETS]


def _curve(tasks: ByTask) -> tuple[np.ndarray, np.ndarray]:
    return average([table.to_numpy() for table in tasks.values()])


def overview(regrets: Regrets, ours: str) -> pd.DataFrame:
    """Each method's regret, and ours over it on the budgets that it reached."""
    rows = {}
    for method in sorted(regrets, key=lambda method: _rank(regrets[method])):
        tasks, budgets = regrets[method], _budgets(regrets[method])
        row = rows[method] = {"Repeats": min(map(len, tasks.values()))}
        for runs in BUDGETS:
            row[f"At {runs}"] = cell(means(tasks, [runs])) if runs in budgets else ""
        row["Mean"] = cell(means(tasks, budgets)) if budgets == [*BUDGETS] else ""
        if ours in regrets and method != ours:
            pair = means(regrets[ours], budgets), means(tasks, budgets)
            row[f"{ours} / this"] = ratio(*pair)
    return pd.DataFrame(rows).T.fillna("")


def _rank(tasks: ByTask) -> tuple[int, float]:
    """Methods that reached every budget come first."""
    budgets = _budgets(tasks)
    return -len(budgets), average(means(tasks, budgets))[0]


def _runs_to_reach(tasks: ByTask, level: float) -> str:
    runs = crossing(budgets_of(tasks), _curve(tasks)[0], level)
    return in_runs(runs, budgets_of(tasks))


def headline(regrets: Regrets, ours: str, bounded: list[str]) -> pd.DataFrame:
    """Our mean regret over the released version's and over the best peer's."""
    if ours not in regrets:
        return pd.DataFrame()

    def over(other: str, names: list[str]) -> str:
        budgets = _budgets(regrets[other])
        pair = ({name: regrets[m][name] for name in names} for m in (ours, other))
        return ratio(*(means(tasks, budgets) for tasks in pair))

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
        rows[title] = _runs_to_reach(regrets[ours], level)
    return pd.DataFrame({ours: rows})


def at_checkpoints(regrets: Regrets) -> pd.DataFrame:
    rows = {
        method: {n: f"{r:.3f}" for n, r in zip(runs, _curve(tasks)[0], strict=True)}
        for method, tasks in regrets.items()
        if len(runs := budgets_of(tasks)) > len(BUDGETS)
    }
    return pd.DataFrame(rows).T


def plot(regrets: Regrets, ours: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot()
    searches = sorted({m.removesuffix("-rerun") for m in regrets} - {ours})
    for method in sorted(regrets, key=lambda method: _rank(regrets[method])):
        runs, (mean, error) = budgets_of(regrets[method]), _curve(regrets[method])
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
    whole = {m: tasks for m, tasks in regrets.items() if _budgets(tasks) == [*BUDGETS]}
    show("Mean regret on each learner", by_task(whole, BUDGETS))
    show("The 90% interval and the spread, by runs", honesty(stated))
    show("The same by learner, over all budgets", honesty(stated, "task"))
    if picture:
        plot(regrets, ours, picture)
