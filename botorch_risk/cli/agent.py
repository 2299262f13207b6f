"""What `tune` and `compare` share: an SB3 agent, on every core, in a stored study."""

from __future__ import annotations

import argparse
import math
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import loky

from botorch_risk.cli import values
from botorch_risk.core.errors import WorkerError, check_number
from botorch_risk.core.risk import DEFAULT_RISK, RISK_MEASURES
from botorch_risk.policies import POLICIES

INTERRUPTED, _RUNS = 130, 40
# With fewer runs than this for each worker, too few results would inform the next.
_RUNS_EACH = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--algo", required=True, help="ppo, a2c, dqn, sac or td3")
    add("--env", required=True, help="a gymnasium id, such as CartPole-v1")
    add("--runs", type=int, help=f"trainings in all ({_RUNS}, or as --seconds allows)")
    add("--seconds", type=float, help="a budget for the summed training time")
    length = parser.add_mutually_exclusive_group().add_argument
    length(
        "--steps",
        type=int,
        default=16384,
        help="environment steps in a run (%(default)s; most tasks need far more)",
    )
    length("--max-steps", type=int, help="the same, but poor runs may be shorter")
    add(
        "--risk",
        type=values.named(RISK_MEASURES),
        default=DEFAULT_RISK,
        help="MeanDownside:K (default, K = 1), MeanStd:K, MeanVariance:ALPHA or "
        "CVaR:LEVEL",
    )
    add(
        "--policy",
        type=values.named(POLICIES),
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
    add(
        "--set",
        type=values.pair,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="hold a parameter fixed",
    )
    add("--tolerance", type=float, help="stop once more runs would gain less score")
    add("--workers", type=int, help="runs at once (the cores found, or the cluster's)")
    add("--scheduler", metavar="ADDRESS", help="train on the Dask cluster there")
    add("--timeout", type=float, help="the seconds after which a run is stopped")
    add("--storage", type=Path, help="the study's file (named after these options)")
    add("--accept-changes", action="store_true", help="resume with another learner")
    add("--verbose", action="store_true", help="log each decision and result")


def carry_out(
    job: Callable[..., Any],
    arguments: argparse.Namespace,
    train: Any,
    space: Any,
    heading: str,
    choices: object,
) -> int:
    """Run `tune` or `compare`, in a file named after the options and `choices`."""
    if arguments.target is not None:
        check_number("--target", arguments.target)
    runs, seconds, workers = arguments.runs, arguments.seconds, arguments.workers
    if runs is None and seconds is None:
        runs = _RUNS
    if workers is None and arguments.scheduler is None:
        workers = min(loky.cpu_count(), max(1, (runs or sys.maxsize) // _RUNS_EACH))
    storage = arguments.storage or _file_for(arguments, train.identity, choices)
    print(
        f"{heading} in runs of {'up to ' if arguments.max_steps else ''}{train.steps} "
        f"steps.\nThe study is in {storage.resolve()}. The same command resumes it.",
        file=sys.stderr,
    )
    with _cluster(arguments.scheduler) as executor:
        study = job(
            train,
            space,
            runs,
            max_steps=arguments.max_steps,
            seconds=seconds,
            risk=arguments.risk,
            policy=arguments.policy,
            seed=arguments.seed,
            failure_value=arguments.failure_value,
            confirm=arguments.confirm,
            workers=workers,
            executor=executor,
            timeout=arguments.timeout,
            storage=storage,
            accept_changes=arguments.accept_changes,
            tolerance=arguments.tolerance,
        )
    if study.interrupted:
        return INTERRUPTED
    if arguments.target is not None:
        chance = (study.confirmation or study.best).chance(arguments.target)
        print(f"# Chance that a retraining reaches {arguments.target:g}: {chance:.0%}")
    return 0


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


def _file_for(arguments: argparse.Namespace, *definition: object) -> Path:
    """A name that differs for options which would make it another study."""
    facts = repr((definition, arguments.max_steps, arguments.seed))
    name = re.sub(r"[^\w-]", "-", f"{arguments.algo.lower()}-{arguments.env}")
    return Path(f"{name}-{zlib.crc32(facts.encode()):08x}.db")


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client

        return Client(address)
    except ImportError:
        raise ImportError("--scheduler needs the `distributed` extra.") from None
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address}: {error}") from error
