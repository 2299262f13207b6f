"""`botorch-risk compare`: a race among given configurations of an agent."""

from __future__ import annotations

import argparse

from botorch_risk.cli import agent, values


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "configurations",
        type=values.configuration,
        nargs="+",
        metavar="CONFIGURATION",
        help="JSON, its file, or an exported winner; {} is the defaults",
    )
    agent.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from botorch_risk.study import compare

    trainer = agent.trainer(arguments)
    given = [c or trainer.defaults() for c in arguments.configurations]
    heading = f"Comparing {len(given)} configurations"
    return agent.carry_out(compare, arguments, trainer, given, heading, given)
