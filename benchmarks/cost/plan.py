"""Which methods are compared, on which tasks, and for how long."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.cost import methods
from benchmarks.cost.ledger import Ledger
from benchmarks.cost.slow import SlowTask
from benchmarks.files import store
from benchmarks.live.learners import HALVES
from benchmarks.live.references import RISK
from benchmarks.live.task import LiveTask
from benchmarks.methods import ours
from benchmarks.tables import RECORDED, tables_in
from benchmarks.trace import Task
from botorch_risk.policies import BOIL

# In full runs.
COSTS = (25, 50, 100)
FULL = "full"


@dataclass(frozen=True)
class Method:
    """One way to spend the budget.

    Attributes:
        reruns: Whether it is also judged as NAME-rerun, by `peers.with_reruns`.
        costs: Where it is judged, but on the small timed tables.
    """

    run: Callable[..., None]
    reruns: bool = False
    costs: tuple[int, ...] = COSTS


def _boil(cost_model: str, beta: float) -> Method:
    # Its model of every curve takes minutes for a whole budget of short runs.
    return Method(
        partial(methods.steps, policy=BOIL(cost_model, beta)), costs=COSTS[:1]
    )


def _peer(run: Callable[..., None], **options: Any) -> Method:
    return Method(partial(run, **options), reruns=True)


UNDER_TEST = {"stopping": Method(methods.stopping), "steps": Method(methods.steps)}
PEERS = {
    "boil-uc-1": _boil("BayesianRidgeCost", 1),
    "hyperband-1": _peer(methods.tpe, pruner="hyperband", seeds=1),
    "hyperband-3": _peer(methods.tpe, pruner="hyperband", seeds=3),
    "median-1": _peer(methods.tpe, pruner="median", seeds=1),
    "median-3": _peer(methods.tpe, pruner="median", seeds=3),
    "dehb-1": _peer(methods.dehb, seeds=1),
    "dehb-3": _peer(methods.dehb, seeds=3),
}
# They differ from BOIL-UC only where runs are timed.
BOILS = {
    "boil": _boil("LeastSquaresCost", 0),
    **{f"boil-uc-{beta}": _boil("BayesianRidgeCost", beta) for beta in (0, 0.5, 2)},
}
METHODS = {FULL: Method(ours)} | UNDER_TEST | PEERS | BOILS


def tasks_of(half: str, folders: list[Path], out: Path) -> dict[str, list[Task]]:
    """The tasks of each kind. The recorded tables belong to the reporting half."""
    tables = tables_in(*folders, RECORDED if half == "reporting" else None)
    return {
        "live": [LiveTask(learner, out / "truth") for learner in HALVES[half]],
        "slow": [SlowTask(learner, out / "truth") for learner in HALVES[half]],
        "tables": [table for table in tables if not table.timed],
        "timed": [table for table in tables if table.timed],
    }


def measure(job: tuple[Path, str, Method, Task, int]) -> None:
    """Run one study, and store it under a label."""
    out, label, method, task, repeat = job
    start, file = time.process_time(), Path(task.name, f"{repeat}.json")
    # A timed run may cost several full ones, so any may be the last within a budget.
    costs, judged = (COSTS, None) if task.timed else (method.costs, method.costs)
    ledger = Ledger(task, RISK, repeat, costs[-1], judged).follow(method.run)
    if method.reruns:
        answers = [peers.with_reruns(ledger, cost) for cost in costs]
        store(out / f"{label}-rerun" / file, {"answers": answers})
    record = {"answers": [ledger.answer(cost) for cost in costs], **ledger.tally()}
    store(out / label / file, record | {"seconds": time.process_time() - start})
