"""The command-line options that the benchmarks of regret share."""

from __future__ import annotations

import argparse

OURS, RELEASED = "racing", "released"


def add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first repeat; tune from 1000 up")
    add("--workers", type=int, default=1)
    add("--label", default=OURS, help="the name under which Racing is stored")
    add("--keep", nargs="+", default=[], help="methods to pack into benchmarks/data")
    add("--no-report", action="store_true")


def labelled(method: str, label: str) -> str:
    """The name under which a method is stored, when Racing's is `label`."""
    return method.replace(OURS, label, 1)
