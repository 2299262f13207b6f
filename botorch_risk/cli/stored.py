"""The commands that read a stored study."""

from __future__ import annotations

import argparse
from pathlib import Path

from botorch_risk.core.errors import InputError


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="the study's file")
    parser.add_argument("-o", "--output", type=Path, help="the page (STUDY.html)")


def report(arguments: argparse.Namespace) -> int:
    from botorch_risk.study import Study

    print(Study.load(arguments.study).report(arguments.output))
    return 0


def add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="the study's file")
    parser.add_argument("--runs", type=Path, metavar="CSV", help="where to write runs")
    parser.add_argument("--best", type=Path, metavar="JSON", help="and the winner")


def export(arguments: argparse.Namespace) -> int:
    from botorch_risk.study import Study

    if not (arguments.runs or arguments.best):
        raise InputError("Give --runs, --best or both.")
    study = Study.load(arguments.study)
    if arguments.runs:
        print(study.export_runs(arguments.runs))
    if arguments.best:
        print(study.export_best(arguments.best))
    return 0
