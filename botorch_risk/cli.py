"""The `botorch-risk` command."""

from __future__ import annotations

import argparse
import ast
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from botorch_risk.errors import InputError, RiskError, check_number
from botorch_risk.policies import POLICIES
from botorch_risk.risk import DEFAULT_RISK, RISK_MEASURES

_INTERRUPTED, _RUNS = 130, 40


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    arguments = _parser().parse_args(argv)
    try:
        return _tune(arguments)
    except (RiskError, ImportError) as error:
        print(f"botorch-risk: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1


def _tune(arguments: argparse.Namespace) -> int:
    from botorch_risk.rl import SB3Trainer
    from botorch_risk.study import tune

    if arguments.target is not None:
        check_number("--target", arguments.target)
    max_steps, runs, seconds = arguments.max_steps, arguments.runs, arguments.seconds
    steps, n_envs = (
        arguments.steps if max_steps is None else max_steps,
        arguments.n_envs,
    )
    if runs is None and seconds is None:
        runs = _RUNS
    if n_envs is None:
        on_policy = arguments.algo.lower() in ("ppo", "a2c")
        n_envs = math.gcd(8, steps) if on_policy else 1
    trainer = SB3Trainer(
        arguments.algo,
        arguments.env,
        steps,
        n_envs=n_envs,
        evaluations=4 if max_steps is None else 10,
        episodes=arguments.episodes,
        device=arguments.device,
        fixed={name: _literal(text) for name, text in arguments.set},
    )
    overrides = [_range(*pair) for pair in arguments.range]
    overrides += [_choice(*pair) for pair in arguments.choice]
    parameters = trainer.search_space(overrides, drop=arguments.drop)
    print(
        f"Tuning {', '.join(parameter.name for parameter in parameters)} "
        f"in runs of {'up to ' if max_steps else ''}{steps} steps.",
        file=sys.stderr,
    )
    study = tune(
        trainer,
        parameters,
        runs,
        max_steps=max_steps,
        seconds=seconds,
        risk=arguments.risk,
        policy=arguments.policy,
        seed=arguments.seed,
        failure_value=arguments.failure_value,
        confirm=arguments.confirm,
    )
    if arguments.target is not None:
        chance = (study.confirmation or study.best).chance(arguments.target)
        print(f"# Chance that a retraining reaches {arguments.target:g}: {chance:.0%}")
    return _INTERRUPTED if study.interrupted else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="botorch-risk", description="Find a good and dependable configuration."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    tuning = commands.add_parser("tune", help="tune a Stable-Baselines3 agent")
    add = tuning.add_argument
    add("--algo", required=True, help="ppo, a2c, dqn, sac or td3")
    add("--env", required=True, help="a gymnasium id, such as CartPole-v1")
    add("--runs", type=int, help=f"trainings in all ({_RUNS}, or as --seconds allows)")
    add("--seconds", type=float, help="a budget for the summed training time")
    length = tuning.add_mutually_exclusive_group().add_argument
    length(
        "--steps",
        type=int,
        default=16384,
        help="environment steps in a run (%(default)s; most tasks need far more)",
    )
    length("--max-steps", type=int, help="the same, but poor runs may be shorter")
    add(
        "--risk",
        type=_named(RISK_MEASURES),
        default=DEFAULT_RISK,
        help="MeanDownside:K (default, K = 1), MeanStd:K, MeanVariance:ALPHA or "
        "CVaR:LEVEL",
    )
    add(
        "--policy",
        type=_named(POLICIES),
        help="Racing (default), ERAHBO:K_MIN,K_MAX, RAHBO:K or BOIL:COST_MODEL,BETA",
    )
    add(
        "--confirm", type=int, default=0, help="more runs of the winner, reported apart"
    )
    add("--target", type=float, help="give the chance of reaching this return")
    add("--seed", type=int, default=0, help="the seed of the study (%(default)s)")
    add("--failure-value", type=float, help="the return that a failed run counts as")
    add("--episodes", type=int, default=10, help="in an evaluation (%(default)s)")
    add("--n-envs", type=int, help="training environments (8 for PPO and A2C, or 1)")
    add("--device", default="cpu", help="the torch device to train on (%(default)s)")
    for flag, form, purpose in (
        ("--set", "NAME=VALUE", "hold a parameter fixed"),
        ("--range", "NAME=LOW:HIGH[:log]", "search a range, of integers if both are"),
        ("--choice", "NAME=A,B,...", "search among values"),
    ):
        add(flag, type=_pair, action="append", default=[], metavar=form, help=purpose)
    add("--drop", action="append", default=[], metavar="NAME", help="use SB3's default")
    return parser


def _named(classes: Sequence[type]) -> Callable[[str], Any]:
    """A parser of `Name` or `Name:1,2` into an instance of one of the classes."""

    def parse(text: str) -> Any:
        name, _, numbers = text.partition(":")
        for option in classes:
            if option.__name__.lower() == name.lower():
                try:
                    return option(*map(_literal, numbers.split(",") if numbers else ()))
                except (TypeError, InputError) as error:
                    raise argparse.ArgumentTypeError(str(error)) from None
        names = ", ".join(option.__name__ for option in classes)
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {names}")

    return parse


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=..., got {text!r}")
    return name.strip(), value


def _literal(text: str) -> Any:
    """A Python literal, `true` or `false`; anything else stays text."""
    text = text.strip()
    try:
        return ast.literal_eval(text.title() if text in ("true", "false") else text)
    except (ValueError, TypeError, SyntaxError):
        return text


def _range(name: str, text: str) -> Any:
    from ax.api.configs import RangeParameterConfig

    match [_literal(part) for part in text.split(":")]:
        case [int() | float() as low, int() | float() as high, *rest] if rest in (
            [],
            ["log"],
        ):
            whole = isinstance(low + high, int)
            scaling: Any = "log" if rest else "linear"
            return RangeParameterConfig(
                name, (low, high), "int" if whole else "float", scaling=scaling
            )
    raise InputError(f"--range {name} needs LOW:HIGH or LOW:HIGH:log, got {text!r}.")


def _choice(name: str, text: str) -> Any:
    from ax.api.configs import ChoiceParameterConfig

    values = [_literal(part) for part in text.split(",")]
    kinds = {type(value).__name__ for value in values}
    kind: Any = "float" if kinds == {"int", "float"} else "/".join(sorted(kinds))
    if kind not in ("int", "float", "bool", "str"):
        raise InputError(
            f"--choice {name} needs values of one simple type, got {kind}."
        )
    return ChoiceParameterConfig(name, values, kind, is_ordered=kind != "str")
