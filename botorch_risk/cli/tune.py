"""`botorch-risk tune`: a search for an agent's best configuration."""

from __future__ import annotations

import argparse
from functools import partial

from botorch_risk.cli import agent, values


def add_options(parser: argparse.ArgumentParser) -> None:
    agent.add_options(parser)
    add = parser.add_argument
    for flag, form, purpose in (
        ("--range", "NAME=LOW:HIGH[:log]", "search a range, of integers if both are"),
        ("--choice", "NAME=A,B,...", "search among values"),
        (
            "--former",
            "NAME=VALUE",
            "the value that stored runs had for a new parameter",
        ),
    ):
        add(
            flag,
            type=values.pair,
            action="append",
            default=[],
            metavar=form,
            help=purpose,
        )
    add("--drop", action="append", default=[], metavar="NAME", help="keep its default")
    configuration = {"type": values.configuration, "metavar": "JSON"}
    baseline = parser.add_mutually_exclusive_group().add_argument
    baseline("--baseline", **configuration, help="what you have now (the defaults)")  # type: ignore[arg-type]
    baseline("--no-baseline", action="store_true", help="compare with nothing")
    add("--start", **configuration, action="append", default=[], help="try this first")  # type: ignore[arg-type]


def run(arguments: argparse.Namespace) -> int:
    from botorch_risk.study import tune

    trainer = agent.trainer(arguments)
    overrides = [values.range_of(*pair) for pair in arguments.range]
    overrides += [values.choice_of(*pair) for pair in arguments.choice]
    parameters = trainer.search_space(overrides, drop=arguments.drop)
    defaults = trainer.defaults(parameters)
    search = partial(
        tune,
        baseline=None
        if arguments.no_baseline
        else defaults | (arguments.baseline or {}),
        start=[defaults | given for given in arguments.start],
        former={name: values.literal(text) for name, text in arguments.former},
    )
    heading = f"Tuning {', '.join(parameter.name for parameter in parameters)}"
    changes = arguments.range, arguments.choice, arguments.drop
    return agent.carry_out(search, arguments, trainer, parameters, heading, changes)
