"""Regret against cost, on replayed learning curves.

Each repeat is stored as it ends, so the same command resumes. `--methods` with no
names only reports.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from benchmarks.cost.plan import METHODS, measure
from benchmarks.cost.report import report
from benchmarks.files import work_through
from benchmarks.tables import RECORDED, tables_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, nargs="+", default=[RECORDED], help="folders of tables")
    add("--out", type=Path, default=Path("benchmarks/results/cost"))
    add("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    add("--repeats", type=int, default=10)
    add("--first", type=int, default=0, help="the first repeat; tune from 1000 up")
    add("--workers", type=int, default=1)
    arguments = parser.parse_args()
    tables = tables_in(*arguments.data)
    jobs = [
        (path, name, table, repeat)
        for repeat in range(arguments.first, arguments.first + arguments.repeats)
        for table in tables
        for name in arguments.methods
        if (table.timed or not METHODS[name].needs_seconds)
        and not (path := arguments.out / name / table.name / f"{repeat}.json").exists()
    ]
    work_through(measure, jobs, arguments.workers)
    report(arguments.out, tables)


if __name__ == "__main__":
    main()
