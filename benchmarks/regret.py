"""Regret against runs, on replayed RL tables and on synthetic problems.

Each repeat is stored as it ends, so the same command resumes. Delete a method's
folder under `--out` to measure it again. `--methods` with no names only reports.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import methods, peers
from benchmarks.files import KEPT, keep, records_in, store, work_through
from benchmarks.options import add_shared, labelled
from benchmarks.problems import PROBLEMS
from benchmarks.report import report
from benchmarks.tables import Table, tables_in
from benchmarks.trace import Task, Trace
from botorch_risk import MeanDownside, MeanVariance
from botorch_risk.policies import ERAHBO, RAHBO, Racing

RISKS = {"variance": MeanVariance(1.0), "downside": MeanDownside(1.0)}


@dataclass(frozen=True)
class Method:
    """A method, with its repeats on each table and problem, and its runs there."""

    run: Callable[[Trace], None]
    tables: int = 30
    problems: int = 20
    problem_runs: int = 200


def _policy(policy: object, **keywords: object) -> Callable[[Trace], None]:
    return partial(methods.ours, policy=policy, **keywords)


def _optuna(sampler: str, seeds: int) -> Callable[[Trace], None]:
    return partial(peers.optuna_sampler, sampler=sampler, seeds=seeds)


METHODS = {
    "racing": Method(_policy(Racing()), problem_runs=300),
    "racing-8-pending": Method(_policy(Racing(), pending=8), problems=0),
    "halving": Method(methods.successive_halving),
    "random-5": Method(partial(methods.random_search, seeds=5)),
    "erahbo": Method(_policy(ERAHBO())),
    "rahbo-2": Method(_policy(RAHBO(2)), problems=10),
    "rahbo-20": Method(_policy(RAHBO(20)), problems=10),
    "gp-ucb": Method(_policy(RAHBO(2), risk=MeanVariance(0.0)), problems=10),
    "tpe-3": Method(_optuna("TPESampler", 3)),
    "tpe-5": Method(_optuna("TPESampler", 5)),
    "optuna-gp-3": Method(_optuna("GPSampler", 3), tables=0, problems=10),
    "ax-5": Method(partial(peers.ax_default, seeds=5), tables=0, problems=3),
    "smac": Method(peers.smac, tables=0, problems=4),
}


def _measure(job: tuple[Path, str, Task, str, int, int]) -> None:
    path, method, task, risk, repeat, runs = job
    trace = Trace(task, RISKS[risk], repeat, runs)
    store(path, trace.follow(METHODS[method].run).record())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a folder of ARLBench tables (*.csv.gz)")
    add("--out", type=Path, default=Path("benchmarks/results"))
    add("--risk", choices=RISKS, default="variance")
    add("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    add("--tasks", nargs="+", help="task names, 'tables' or 'problems' (all)")
    add("--repeats", type=int, help="at most this many")
    add_shared(parser)
    arguments = parser.parse_args()
    # Tuning repeats get a folder of their own, apart from those that are reported.
    suffix = f"-from-{arguments.first}" if arguments.first else ""
    out, jobs, truths = arguments.out / f"{arguments.risk}{suffix}", [], {}
    for task in [*tables_in(arguments.data), *PROBLEMS]:
        table = isinstance(task, Table)
        names = {task.name, "tables" if table else "problems"}
        if arguments.tasks and not names & set(arguments.tasks):
            continue
        if not (truth := out / "truth" / f"{task.name}.json").exists():
            best, median = task.best_and_median(RISKS[arguments.risk])
            store(truth, {"best": best, "median": median, "table": table})
        truths[task.name] = json.loads(truth.read_text())
        for name in arguments.methods:
            method, label = METHODS[name], labelled(name, arguments.label)
            repeats = method.tables if table else method.problems
            runs = 300 if table else method.problem_runs
            for repeat in range(min(repeats, arguments.repeats or repeats)):
                repeat += arguments.first
                if not (path := out / label / task.name / f"{repeat}.json").exists():
                    jobs.append((path, name, task, arguments.risk, repeat, runs))
    jobs.sort(key=lambda job: job[4])  # So that a partial result is balanced.
    work_through(_measure, jobs, arguments.workers)
    for label in arguments.keep:
        keep(out, KEPT / out.name, label, truths)
    if not arguments.no_report:
        records = records_in(out, KEPT / out.name, truths)
        report(records, truths, arguments.label, out / "regret.png")


if __name__ == "__main__":
    main()
