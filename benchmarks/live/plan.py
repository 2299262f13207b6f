"""Which methods are compared on the live learners, and for how long."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import methods, peers
from benchmarks.files import store
from benchmarks.live.learners import LEARNERS
from benchmarks.live.references import RISK
from benchmarks.live.task import LiveTask
from benchmarks.trace import BUDGETS, Trace

# Each costs a truth. Ours are judged at more, to see when they reach a level.
CHECKPOINTS = tuple(sorted((*BUDGETS, 35, 45, 70, 140)))


@dataclass(frozen=True)
class Method:
    """A method, its repeats on each learner, and the runs at which it is judged.

    Attributes:
        trial_runs: If given, the runs of each trial of a search that is also judged as
            NAME-rerun: cut at four fifths of each budget, and ended by reruns.
    """

    run: Callable[[Trace], None]
    repeats: int = 20
    judged: tuple[int, ...] = BUDGETS
    trial_runs: int | None = None


def _optuna(sampler: str, seeds: int, repeats: int, **options: object) -> Method:
    run = partial(peers.optuna_sampler, sampler=sampler, seeds=seeds, **options)
    return Method(run, repeats, trial_runs=seeds)


OURS = {
    "racing": Method(partial(methods.ours, policy=None), judged=CHECKPOINTS),
    "racing-8-pending": Method(partial(methods.ours, policy=None, pending=8)),
}
PEERS = {
    "tpe-1": _optuna("TPESampler", 1, 20, multivariate=True),
    "tpe-3": _optuna("TPESampler", 3, 20, multivariate=True),
    "cma": Method(partial(peers.cma, seeds=1)),
    "optuna-gp-1": _optuna("GPSampler", 1, 3),
    "optuna-gp-3": _optuna("GPSampler", 3, 5),
    "smac": Method(peers.smac, 3),
    "ax": Method(partial(peers.ax_default, seeds=1), 2, BUDGETS[:2]),
}
METHODS = OURS | PEERS


def measure(job: tuple[Path, str, Method, str, int]) -> None:
    """Run one study, and store it under a label."""
    out, label, method, learner, repeat = job
    task, start = LiveTask(LEARNERS[learner], out / "truth"), time.process_time()
    trace = Trace(task, RISK, repeat, method.judged[-1], method.judged)
    trace.follow(method.run)
    seconds = time.process_time() - start
    if method.trial_runs:
        answers = [
            peers.with_reruns(trace, runs, method.trial_runs) for runs in method.judged
        ]
        store(out / f"{label}-rerun" / learner / f"{repeat}.json", {"answers": answers})
    answers = [trace.answer(runs) for runs in method.judged]
    record = {"answers": answers, "seconds": seconds}
    store(out / label / learner / f"{repeat}.json", record)
