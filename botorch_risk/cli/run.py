"""`botorch-risk run`: a search for the best configuration of any script."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from botorch_risk.cli import options, values
from botorch_risk.core.errors import InputError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --space FILE --metric NAME [options] -- COMMAND ..."
    add = parser.add_argument
    several: Any = partial(add, action="append", default=[])
    add(
        "script",
        nargs="+",
        metavar="COMMAND",
        help="with {NAME} for each parameter, and {seed}, {steps}, {folder} or {task}",
    )
    add("--space", type=Path, required=True, metavar="FILE", help="in YAML or JSON")
    add("--metric", required=True, metavar="NAME", help="as printed, or as tagged")
    add("--minimize", action="store_true", help="low values are good")
    add(
        "--window",
        type=int,
        default=1,
        metavar="N",
        help="average the metric's last N values (%(default)s)",
    )
    several("--side-metric", metavar="NAME", help="record this too")
    several("--limit", metavar="'NAME <= X'", help="on the mean of a side metric")
    several("--constraint", metavar="'A + B <= X'", help="on the parameters")
    several("--task", metavar="NAME", help="what {task} may be")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--steps", type=int, help="what {steps} is")
    length("--max-steps", type=int, help="the same, and hopeless runs are ended early")
    add("--step-name", metavar="NAME", help="what printed lines call the steps")
    add(
        "--events",
        default=".",
        metavar="FOLDER",
        help="where TensorBoard files go, if not below this folder or {folder}",
    )
    configuration: Any = {"type": values.configuration, "metavar": "JSON"}
    add("--baseline", **configuration, help="what you have; {} leaves the options out")
    several("--start", **configuration, help="try this first")
    several(
        "--former",
        type=values.pair,
        metavar="NAME=VALUE",
        help="the value that stored runs had for a new parameter",
    )
    options.add_options(parser, workers="1")


def run(arguments: argparse.Namespace) -> int:
    from botorch_risk.core.curves import SECONDS, VALUE
    from botorch_risk.core.declarations import as_data, read_parameters
    from botorch_risk.core.formulas import read_constraints
    from botorch_risk.scripts import Script
    from botorch_risk.study import tune
    from botorch_risk.workers import wanted_by

    sides, space = arguments.side_metric, as_data(arguments.space)
    limits: Any = read_constraints(arguments.limit, sides)
    limited = {name for limit in limits for name in limit.weights} - {VALUE, SECONDS}
    length = arguments.steps if arguments.max_steps is None else arguments.max_steps
    script = Script(
        arguments.script,
        arguments.metric,
        side_metrics=sorted({*sides, *limited}),
        steps=length,
        step_name=arguments.step_name,
        window=arguments.window,
        events=arguments.events,
    )
    if "steps" in (wanted := wanted_by(script)) and length is None:
        raise InputError("The command has {steps}, which needs --steps or --max-steps.")
    if ("task" in wanted) != bool(arguments.task):
        raise InputError("--task and a {task} in the command need each other.")
    if arguments.workers is None and arguments.scheduler is None:
        arguments.workers = 1  # A script may take a whole GPU, or write to fixed paths.
    search = partial(
        tune,
        maximize=not arguments.minimize,
        outcome_constraints=limits,
        parameter_constraints=arguments.constraint,
        baseline=arguments.baseline,
        start=arguments.start,
        former={name: values.literal(text) for name, text in arguments.former},
        callback=partial(_show_first_failure, []),
        **({"tasks": arguments.task} if arguments.task else {}),
    )
    # `[0, 1]` is easily typed where `[0.0, 1.0]` is meant.
    names = [
        p.name + " (integers)" * getattr(p, "integer", False)
        for p in read_parameters(space)
    ]
    return options.carry_out(
        search,
        arguments,
        script,
        space,
        heading=f"Tuning {script.task}: {', '.join(names)}",
        name=Path(script.task).stem,
        # Not the script's code, whose change is to be noticed and not to start afresh.
        definition=(arguments.script, arguments.metric, arguments.task),
    )


def _show_first_failure(shown: list[Any], study: Any, run: Any) -> None:
    """A wrong option or metric would otherwise show only after many runs."""
    from tqdm.auto import tqdm

    if run.error and not shown:
        shown.append(run)
        tqdm.write(f"Run {run.number} failed. {run.error}", file=sys.stderr)
