"""The replay of a table against a budget of cost, and the methods that spend it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from benchmarks.tables import Table
from benchmarks.trace import Spent
from botorch_risk import Curve, MeanDownside, NoRecommendationError, RiskAverseOptimizer
from botorch_risk.policies import Policy

RISK = MeanDownside(1.0)


class Ledger:
    """One repeat. Cost is counted in *units*: the mean full run of the table.

    It ends when both `budget` units and `runs` runs are spent. At each whole unit it
    notes what `best` recommends from the runs that have ended; None for no answer.
    """

    def __init__(self, table: Table, repeat: int, budget: int, runs: int) -> None:
        self.table, self.repeat, self._budget, self._runs = table, repeat, budget, runs
        self.best: Callable[[], tuple[int, Any] | None] = lambda: None
        self._unit, self._spent = table.costs[..., -1].mean(), 0.0
        self._counts: Counter[int] = Counter()
        self.record: dict[str, list[Any]] = {"rows": [], "intervals": [], "runs": []}

    def start(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The returns and costs at each checkpoint of a new run."""
        self._counts[row] += 1
        seed = self.table.draw(row, self.repeat, self._counts[row])
        return self.table.curves[row, seed], self.table.costs[row, seed]

    def pay(self, cost: float) -> None:
        """Spend on training, before its result may be used."""
        self._spent += cost / self._unit
        record, ended = self.record, self._counts.total() - 1
        while len(record["rows"]) + 1 < self._spent - 1e-9:
            row, interval = self.best() or (None, None)
            for key, value in zip(record, (row, interval, ended), strict=True):
                record[key].append(value)
            if len(record["rows"]) >= self._budget and ended >= self._runs:
                raise Spent


def ours(ledger: Ledger, policy: Policy, short: bool = True) -> None:
    """With `short` off, the optimizer knows nothing of lengths and costs."""
    table = ledger.table
    optimizer = RiskAverseOptimizer(
        table.space,
        RISK,
        policy,
        seed=ledger.repeat,
        max_steps=table.checkpoints if short else None,
    )

    def best() -> tuple[int, Any] | None:
        with suppress(NoRecommendationError):
            winner = optimizer.recommend()
            return table.row(winner.x.numpy()), winner.interval

    ledger.best = best
    while True:
        run = optimizer.ask_run()
        values, costs = ledger.start(table.row(run.x.numpy()))
        steps = run.steps or table.checkpoints
        ledger.pay(costs[steps - 1])
        seconds = costs[steps - 1] if table.timed else None
        optimizer.tell(run, Curve(range(1, steps + 1), values[:steps], seconds))


def hyperband(ledger: Ledger, seeds: int) -> None:
    """Optuna's TPE, pruned by Hyperband on the sample score of runs side by side.

    Unlike our methods, it may decide at each checkpoint whether a run goes on. It runs
    the nearest of the rows that it has run least, and learns where that really is.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    table, unit = ledger.table, optuna.distributions.FloatDistribution(0, 1)
    space = {f"x{dim}": unit for dim in range(table.dim)}
    study = optuna.create_study(
        study_name=str(ledger.repeat),  # Hyperband draws its brackets from the name.
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=ledger.repeat, multivariate=True),
        pruner=optuna.pruners.HyperbandPruner(1, table.checkpoints, 3),
    )
    visits, finals, scores = np.zeros(len(table.X)), defaultdict(list), {}
    ledger.best = lambda: (max(scores, key=scores.get), None) if scores else None
    while True:
        trial = study.ask(space)
        distance = np.square(table.X - list(trial.params.values())).sum(-1)
        row = int(np.where(visits == visits.min(), distance, np.inf).argmin())
        visits[row] += 1
        for name, x in zip(space, table.X[row].tolist(), strict=True):
            study._storage.set_trial_param(trial._trial_id, name, x, unit)
        values, costs = np.stack([ledger.start(row) for _ in range(seeds)], axis=1)
        for point, cost in enumerate(np.diff(costs.sum(0), prepend=0)):
            ledger.pay(cost)
            trial.report(score := RISK.score(values[:, point]), point + 1)
            if point + 1 < table.checkpoints and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, score)
            finals[row] += values[:, -1].tolist()
            scores[row] = RISK.score(finals[row])
