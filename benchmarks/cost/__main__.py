"""Regret at equal cost of training, on live learners and on replayed learning curves.

Each repeat is stored as it ends, so the same command resumes. `--methods` with no
names only reports. The kinds of task are live, slow, tables and timed.
"""

from __future__ import annotations

from functools import partial

from benchmarks.cost.plan import (
    BOILS,
    FULL,
    METHODS,
    UNDER_TEST,
    Method,
    measure,
    tasks_of,
)
from benchmarks.cost.report import report
from benchmarks.cost.slow import SUFFIX
from benchmarks.files import stored, work_through
from benchmarks.options import chosen, read_paired, variant
from botorch_risk.policies import Racing


def main() -> None:
    arguments = read_paired(__doc__, "cost", METHODS)
    out, policy, jobs = arguments.out, Racing(**dict(arguments.racing)), {}
    every = tasks_of(arguments.half, arguments.data, out)
    kinds, plain = chosen(every, arguments.tasks), {t.name: t for t in every["live"]}
    for repeat in range(arguments.first, arguments.first + arguments.repeats):
        for name in arguments.methods:
            label, method = name, METHODS[name]
            if name in UNDER_TEST:
                label = variant(name, arguments)
                method = Method(partial(method.run, policy=policy))
            for task in (task for tasks in kinds.values() for task in tasks):
                if name == FULL:  # It sees no difference in a slow start.
                    task = plain.get(task.name.removesuffix(SUFFIX), task)
                path = out / label / task.name / f"{repeat}.json"
                if not path.exists() and (task.timed or name not in BOILS):
                    jobs[path] = out, label, method, task, repeat
    work_through(measure, list(jobs.values()), arguments.workers)
    if not arguments.no_report:
        report(stored(out), kinds)


if __name__ == "__main__":
    main()
