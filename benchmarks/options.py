"""The command-line options that the benchmarks of regret share."""

from __future__ import annotations

import argparse
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

OURS, RELEASED = "racing", "released"


def _add_jobs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first repeat; tune from 1000 up")
    add("--workers", type=int, default=1)
    add("--no-report", action="store_true")


def add_shared(parser: argparse.ArgumentParser) -> None:
    _add_jobs(parser)
    add = parser.add_argument
    add("--label", default=OURS, help="the name under which Racing is stored")
    add("--keep", nargs="+", default=[], help="methods to pack into benchmarks/data")


def _setting(text: str) -> tuple[str, Any]:
    name, value = text.split("=")
    return name, json.loads(value)


def read_paired(
    description: str | None, out: str, methods: Collection[str]
) -> argparse.Namespace:
    """The command line of a benchmark that compares methods in paired repeats."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--data", type=Path, nargs="+", default=[], help="folders of tables")
    add("--out", type=Path, default=Path("benchmarks/results") / out)
    add("--half", choices=("tuning", "reporting"), default="tuning")
    add("--tasks", nargs="+", help="only the tasks of these names or kinds")
    add("--methods", nargs="*", choices=methods, default=list(methods))
    add("--repeats", type=int, default=8)
    _add_jobs(parser)
    varied = "for the methods under test, which are then stored apart"
    add("--label", help=f"a name {varied}")
    add(
        "--racing",
        type=_setting,
        nargs="+",
        default=[],
        metavar="NAME=JSON",
        help=f"settings of Racing {varied}",
    )
    return parser.parse_args()


def variant(method: str, arguments: argparse.Namespace) -> str:
    """The name under which a method under test is stored."""
    settings = [f"{name}={value}" for name, value in sorted(arguments.racing)]
    return ",".join(filter(None, [method, arguments.label, *settings]))


def chosen(
    kinds: Mapping[str, Sequence[Any]], wanted: Collection[str] | None
) -> dict[str, list[Any]]:
    """The tasks of each kind that `--tasks` names."""
    known = {*kinds, *(task.name for tasks in kinds.values() for task in tasks)}
    if unknown := sorted({*(wanted or ())} - known):
        raise SystemExit(f"No task is called {unknown[0]}. There are {sorted(known)}.")
    found = {
        kind: [task for task in tasks if not wanted or {kind, task.name} & {*wanted}]
        for kind, tasks in kinds.items()
    }
    return {kind: tasks for kind, tasks in found.items() if tasks}


def labelled(method: str, label: str) -> str:
    """The name under which a method is stored, when Racing's is `label`."""
    return method.replace(OURS, label, 1)
