"""Tables of what `benchmarks.cost` has stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product

import pandas as pd

from benchmarks.answers import answers_on, honesty
from benchmarks.cost.plan import BOILS, COSTS, FULL, PEERS, UNDER_TEST
from benchmarks.cost.slow import SUFFIX
from benchmarks.files import Records
from benchmarks.live.references import RISK
from benchmarks.paired import (
    Regrets,
    budgets_of,
    by_task,
    means,
    overview,
    ratios,
    regrets_in,
)
from benchmarks.report import average, show
from benchmarks.trace import Task


def spending(records: Records, tasks: Sequence[Task]) -> pd.DataFrame:
    """The means over studies. A search with reruns has no tally of its own."""
    names = {task.name for task in tasks}
    tallies = pd.DataFrame(
        {"method": method} | record
        for (method, task, _), record in records.items()
        if task in names and "runs" in record
    )
    mean = tallies.groupby("method").mean(numeric_only=True)
    columns = {
        "Runs": mean["runs"].map("{:.0f}".format),
        "Stopped": (mean["stopped"] / mean["runs"]).map("{:.0%}".format),
        "CPU s": mean["seconds"].map("{:.1f}".format),
    }
    return pd.DataFrame(columns)


def pairs(regrets: Regrets) -> list[tuple[str, str]]:
    """Ours against full runs and the best peer, and BOIL-UC against BOIL.

    A peer that is not judged at every cost cannot be ranked, and is listed besides.
    """
    tested = [method for method in regrets if method.split(",")[0] in UNDER_TEST]
    found = [(method, FULL) for method in tested]
    peers = [m for m in regrets if m.removesuffix("-rerun") in PEERS]
    whole = [m for m in peers if budgets_of(regrets[m]) == [*COSTS]]
    best = sorted(whole, key=lambda method: average(means(regrets[method]))[0])[:1]
    found += product((*tested, FULL), best + [m for m in peers if m not in whole])
    return found + [(m, "boil") for m in ("boil-uc-1", *BOILS) if m != "boil"]


def report(records: Records, kinds: Mapping[str, Sequence[Task]]) -> None:
    records = records | {
        (method, task + SUFFIX, repeat): record
        for (method, task, repeat), record in records.items()
        if method == FULL
    }
    for kind, tasks in kinds.items():
        if (answers := answers_on(tasks, records, RISK)).empty:
            continue
        regrets = regrets_in(answers)
        table = overview(regrets, COSTS, "Mean").join(spending(records, tasks))
        show(f"{kind}: regret by cost", table.fillna(""))
        show(f"{kind}: ratios of mean regret", ratios(regrets, pairs(regrets)))
        show(f"{kind}: mean regret on each task", by_task(regrets))
        show(f"{kind}: the 90% interval", honesty(answers.assign(at="all"), "at"))
