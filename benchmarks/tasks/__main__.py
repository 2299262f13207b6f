"""Regret against runs with several tasks, and with related studies of other tasks.

Each repeat is stored as it ends, so the same command resumes. `--methods` with no
names only reports. The kinds of task are live, groups and single. The reporting half
needs the folders of both halves as `--data`.
"""

from __future__ import annotations

from benchmarks.files import stored, work_through
from benchmarks.options import chosen, read_paired, variant
from benchmarks.tasks.plan import METHODS, ON_GROUPS, UNDER_TEST, Job, measure, tasks_of
from benchmarks.tasks.report import report
from botorch_risk.policies import Racing


def main() -> None:
    arguments = read_paired(__doc__, "tasks", METHODS)
    out, settings = arguments.out, {"policy": Racing(**dict(arguments.racing))}
    every, relatives = tasks_of(arguments.half, arguments.data, out)
    kinds = chosen(every, arguments.tasks)
    jobs = [
        Job(
            out,
            variant(name, arguments) if name in UNDER_TEST else name,
            name,
            task,
            repeat,
            relatives.get(task.name, ()),
            settings if name in UNDER_TEST else {},
        )
        for repeat in range(arguments.first, arguments.first + arguments.repeats)
        for name in arguments.methods
        for kind, tasks in kinds.items()
        if (kind != "single") == (name in ON_GROUPS)
        for task in tasks
    ]
    for stage in ([cold for job in jobs for cold in job.earlier], jobs):
        wanting = {job.path: job for job in stage if not job.path.exists()}
        work_through(measure, list(wanting.values()), arguments.workers)
    if not arguments.no_report:
        report(stored(out), kinds)


if __name__ == "__main__":
    main()
