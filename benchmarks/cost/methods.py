"""The methods that spend a budget of training."""

from __future__ import annotations

from collections import defaultdict
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import methods, peers
from benchmarks.cost.ledger import Ledger, Training
from botorch_risk import Curve
from botorch_risk.core.runs import Run
from botorch_risk.policies import Policy


def _until_stopped(ledger: Ledger, run: Run) -> Curve:
    training = Training(ledger, run.x.numpy())
    for step in range(1, ledger.task.checkpoints + 1):
        value = training.until(step)
        if training.ended or run.should_stop(step, float(value)):
            break
    return training.curve()


def _as_asked(ledger: Ledger, run: Run) -> Curve:
    training = Training(ledger, run.x.numpy())
    training.until(run.steps)
    return training.curve()


def stopping(ledger: Ledger, policy: Policy | None = None) -> None:
    """Every run trains until it is told to stop."""
    options = {"max_steps": ledger.task.checkpoints, "stop_early": True}
    methods.ours(ledger, policy, train=_until_stopped, **options)


def steps(ledger: Ledger, policy: Policy | None = None) -> None:
    """Every run trains for as long as was asked at its start."""
    methods.ours(ledger, policy, train=_as_asked, max_steps=ledger.task.checkpoints)


class _Trials:
    """A peer's trials: runs side by side, which are judged by their sample score.

    It recommends the best sample score of all runs of a configuration that have ended.
    """

    def __init__(self, ledger: Ledger, seeds: int) -> None:
        self._ledger, self._seeds = ledger, seeds
        self._runs: dict[Any, list[Training]] = {}
        self._outcomes: dict[bytes, list[float]] = defaultdict(list)
        self._scores: dict[bytes, float] = {}

    def ended(self, trial: Any) -> bool:
        return all(run.ended for run in self._runs[trial])

    def score(self, trial: Any, x: np.ndarray, step: int) -> float:
        """Begin or continue a trial, up to a checkpoint."""
        ledger = self._ledger
        if trial not in self._runs:
            self._runs[trial] = [Training(ledger, x) for _ in range(self._seeds)]
        known = len(ledger.outcomes)
        values = [ledger.counted(run.until(step)) for run in self._runs[trial]]
        self._outcomes[key := x.tobytes()] += ledger.outcomes[known:]
        if self.ended(trial):
            self._scores[key] = ledger.risk.score(self._outcomes[key])
            ledger.recommend(np.frombuffer(max(self._scores, key=self._scores.get)))
        return ledger.risk.score(values)


def tpe(ledger: Ledger, pruner: str, seeds: int) -> None:
    """Optuna's multivariate TPE, which may prune a trial at every checkpoint."""
    from optuna.pruners import HyperbandPruner, MedianPruner
    from optuna.trial import TrialState

    full, trials = ledger.task.checkpoints, _Trials(ledger, seeds)
    rule = {"hyperband": HyperbandPruner(1, full, 3), "median": MedianPruner()}[pruner]
    for trial, x in peers.optuna_trials(ledger, "TPESampler", rule, multivariate=True):
        for step in range(1, full + 1):
            trial.report(score := trials.score(trial.number, x, step), step)
            if trials.ended(trial.number):
                trial.study.tell(trial, score)
                break
            if trial.should_prune():
                trial.study.tell(trial, state=TrialState.PRUNED)
                break


def dehb(ledger: Ledger, seeds: int) -> None:
    """DEHB (Awad, Mallik and Hutter, 2021). A promoted trial is continued.

    It asks for NumPy 1 but runs on 2: `pip install --no-deps dehb loguru`.
    """
    from dehb import DEHB

    place, trials = peers.placer(ledger), _Trials(ledger, seeds)
    with TemporaryDirectory() as folder:
        optimizer = DEHB(
            cs=peers.configuration_space(ledger),
            min_fidelity=1,
            max_fidelity=ledger.task.checkpoints,
            n_workers=1,
            seed=ledger.repeat,
            output_path=folder,
            save_freq="end",
        )
        while True:
            job = optimizer.ask()
            x, step = place(job["config"]), round(job["fidelity"])
            score = trials.score(tuple(job["config"].values()), x, step)
            optimizer.tell(job, {"fitness": -score, "cost": step})
