"""Which methods are compared, and for how long."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.cost.methods import Ledger, hyperband, ours
from benchmarks.files import store
from benchmarks.tables import Table
from benchmarks.trace import Spent
from botorch_risk.policies import BOIL, Racing

FULL_RUNS = 300


@dataclass(frozen=True)
class Method:
    """A method, and whether it differs from another only on real seconds.

    It goes on beyond the table's budget until it has `runs` and `least_budget`.
    """

    run: Callable[[Ledger], None]
    needs_seconds: bool = False
    runs: int = 0
    least_budget: int = 0


def _boil(cost_model: str, beta: float, needs_seconds: bool = True) -> Method:
    return Method(partial(ours, policy=BOIL(cost_model, beta)), needs_seconds)


METHODS = {
    "default": Method(partial(ours, policy=Racing()), least_budget=210),
    "racing-full": Method(partial(ours, policy=Racing(), short=False), runs=FULL_RUNS),
    "boil": _boil("LeastSquaresCost", 0),
    "boil-uc-0": _boil("BayesianRidgeCost", 0),
    "boil-uc-0.5": _boil("BayesianRidgeCost", 0.5),
    "boil-uc-1": _boil("BayesianRidgeCost", 1, needs_seconds=False),
    "boil-uc-2": _boil("BayesianRidgeCost", 2),
    "hyperband-1": Method(partial(hyperband, seeds=1)),
    "hyperband-3": Method(partial(hyperband, seeds=3)),
}


def budget(table: Table) -> int:
    """In mean full runs. The timed tables are the smaller ones."""
    return 100 if table.timed else 240


def measure(job: tuple[Path, str, Table, int]) -> None:
    path, name, table, repeat = job
    method = METHODS[name]
    ledger = Ledger(table, repeat, max(budget(table), method.least_budget), method.runs)
    with suppress(Spent):
        method.run(ledger)
    store(path, ledger.record)
