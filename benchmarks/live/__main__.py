"""Regret on small real learners, which are trained anew for every run.

Each repeat is stored as it ends, so the same command resumes. Delete a method's
folder under `--out` to measure it again. `--methods` with no names only reports.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from benchmarks.files import KEPT, keep, records_in, work_through
from benchmarks.live.learners import HALVES, LEARNERS
from benchmarks.live.plan import METHODS, measure
from benchmarks.live.report import report
from benchmarks.options import add_shared, labelled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("benchmarks/results/live"))
    add("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    add("--half", choices=HALVES, default="tuning")
    add("--tasks", nargs="+", choices=LEARNERS, help="these, in place of a half")
    add("--repeats", type=int, help="this many, in place of each method's own number")
    add("--plot", type=Path, help="where to draw regret against runs")
    add_shared(parser)
    arguments = parser.parse_args()
    out, jobs = arguments.out, []
    tasks = arguments.tasks or [learner.name for learner in HALVES[arguments.half]]
    for name in arguments.methods:
        method, label = METHODS[name], labelled(name, arguments.label)
        repeats = arguments.repeats or method.repeats
        jobs += [
            (out, label, method, task, repeat)
            for repeat in range(arguments.first, arguments.first + repeats)
            for task in tasks
            if not (out / label / task / f"{repeat}.json").exists()
        ]
    jobs.sort(key=lambda job: job[4])  # So that a partial result is balanced.
    work_through(measure, jobs, arguments.workers)
    for label in arguments.keep:
        keep(out, KEPT / "live", label, tasks)
    if not arguments.no_report:
        report(records_in(out, KEPT / "live", tasks), arguments.label, arguments.plot)


if __name__ == "__main__":
    main()
