"""Tables of what `benchmarks.tasks` has stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.answers import answers_on, honesty
from benchmarks.files import Records
from benchmarks.live.references import RISK
from benchmarks.paired import (
    Regrets,
    by_task,
    crossing,
    in_runs,
    overview,
    ratios,
    regrets_in,
    resampled,
    with_interval,
)
from benchmarks.report import show
from benchmarks.tasks.plan import CHECKPOINTS, COLD, PEERS
from benchmarks.trace import Task


def races(regrets: Regrets) -> pd.DataFrame:
    """The runs that each of ours needs for each peer's last regret, best peer first."""
    curves = {method: resampled(tasks) for method, tasks in regrets.items()}
    peers = sorted(curves.keys() & PEERS.keys(), key=lambda peer: curves[peer][0, -1])
    rows = {
        peer: {
            method: with_interval(
                np.array([*map(partial(crossing, CHECKPOINTS), own, levels)]),
                partial(in_runs, runs=CHECKPOINTS),
            )
            for method, own in curves.items()
            if method not in PEERS
        }
        for peer in peers
        for levels in [curves[peer][:, -1]]
    }
    return pd.DataFrame(rows).T


def _seconds(records: Records, tasks: Sequence[Task]) -> pd.Series:
    names = {task.name for task in tasks}
    taken = pd.Series({k: r["seconds"] for k, r in records.items() if k[1] in names})
    return taken.groupby(level=0).mean().map("{:.1f}".format).rename("CPU s")


def _groups(title: str, records: Records, tasks: Sequence[Task]) -> None:
    if (answers := answers_on(tasks, records, RISK)).empty:
        return
    regrets = regrets_in(answers)
    table = overview(regrets, (48, 90, 150, 300), "Mean")
    show(f"{title}: regret by runs", table.join(_seconds(records, tasks)))
    show(f"{title}: runs to reach a peer's regret at 300", races(regrets))
    show(f"{title}: each at 300 runs", by_task(regrets, [300]))
    stated = answers[answers["runs"].isin((48, 90, 150, 300))]
    show(f"{title}: the 90% interval", honesty(stated))


def _single(records: Records, tasks: Sequence[Task]) -> None:
    names = {task.name for task in tasks}
    every_run = {
        key: {"answers": [{"runs": n, "score": s} for n, s in enumerate(scores, 1)]}
        for key, record in records.items()
        if key[1] in names
        for scores in [record["recommended"]]
    }
    if not every_run:
        return
    regrets = regrets_in(answers_on(tasks, every_run, RISK))
    table = overview(regrets, (10, 25, 50, 100), "Area")
    show("single: regret by runs", table.join(_seconds(records, tasks)))
    pairs = [(method, COLD) for method in regrets if method != COLD]
    show("single: ratios of area", ratios(regrets, pairs))
    show("single: area on each table", by_task(regrets))
    answers = answers_on(tasks, records, RISK).assign(at="all")
    show("single: the 90% interval at 25, 50 and 100 runs", honesty(answers, "at"))


def report(records: Records, kinds: Mapping[str, Sequence[Task]]) -> None:
    groups = {kind: tasks for kind, tasks in kinds.items() if kind != "single"}
    if len(groups) > 1:
        groups["together"] = [task for tasks in groups.values() for task in tasks]
    for kind, tasks in groups.items():
        _groups(kind, records, tasks)
    _single(records, kinds.get("single", ()))
