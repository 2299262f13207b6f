"""What `tune` and `compare` share: an SB3 agent."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from typing import Any

from botorch_risk.cli import options, values


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--algo", required=True, help="ppo, a2c, dqn, sac or td3")
    add("--env", required=True, help="a gymnasium id, such as CartPole-v1")
    length = parser.add_mutually_exclusive_group().add_argument
    length(
        "--steps",
        type=int,
        default=16384,
        help="environment steps in a run (%(default)s; most tasks need far more)",
    )
    length("--max-steps", type=int, help="the same, but poor runs may be shorter")
    add("--episodes", type=int, default=10, help="in an evaluation (%(default)s)")
    add("--n-envs", type=int, help="training environments (8 for PPO and A2C, or 1)")
    add("--device", default="cpu", help="the torch device to train on (%(default)s)")
    add(
        "--set",
        type=values.pair,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="hold a parameter fixed",
    )
    options.add_options(parser)


def carry_out(
    job: Callable[..., Any],
    arguments: argparse.Namespace,
    train: Any,
    space: Any,
    heading: str,
    choices: object,
) -> int:
    """Run `tune` or `compare`, in a file named after the agent and `choices`."""
    length = f"{'up to ' if arguments.max_steps else ''}{train.steps} steps"
    return options.carry_out(
        job,
        arguments,
        train,
        space,
        heading=f"{heading} in runs of {length}",
        name=f"{arguments.algo.lower()}-{arguments.env}",
        definition=(train.identity, choices),
    )


def trainer(arguments: argparse.Namespace) -> Any:
    from botorch_risk.rl import SB3Trainer

    steps = arguments.steps if arguments.max_steps is None else arguments.max_steps
    if (n_envs := arguments.n_envs) is None:
        n_envs = math.gcd(8, steps) if arguments.algo.lower() in ("ppo", "a2c") else 1
    return SB3Trainer(
        arguments.algo,
        arguments.env,
        steps,
        n_envs=n_envs,
        evaluations=4 if arguments.max_steps is None else 10,
        episodes=arguments.episodes,
        device=arguments.device,
        fixed={name: values.literal(text) for name, text in arguments.set},
    )
