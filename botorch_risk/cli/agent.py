"""What `tune` and `compare` share: an SB3 agent."""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from botorch_risk.cli import options, values
from botorch_risk.core.errors import InputError
from botorch_risk.core.files import write_atomically

_STEPS, _ON_POLICY_ENVS = 16384, 8
# The trainer's lists of classes, each with its option.
_LISTS = {
    "wrappers": ("--wrapper", "wrap each environment"),
    "vec_wrappers": ("--vec-wrapper", "wrap the VecEnv"),
    "callback": ("--callback", "an SB3 callback for each run"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the agent")
    add = group.add_argument
    add(
        "--algo",
        required=True,
        help="ppo, a2c, dqn, sac, td3, ddpg, one of sb3-contrib, or MODULE.CLASS",
    )
    add(
        "--env",
        required=True,
        action="append",
        help="a gymnasium id, such as CartPole-v1; repeat it to serve several at once",
    )
    length = group.add_mutually_exclusive_group().add_argument
    length(
        "--steps",
        type=int,
        help=f"environment steps in a run ({_STEPS}; most tasks need far more)",
    )
    length("--max-steps", type=int, help="the same, but hopeless runs are stopped")
    add("--episodes", type=int, default=10, help="in an evaluation (%(default)s)")
    add(
        "--n-envs",
        type=int,
        help=f"training environments ({_ON_POLICY_ENVS} if on-policy, or 1)",
    )
    add("--eval-envs", type=int, help="environments that play evaluations side by side")
    add("--device", default="cpu", help="the torch device to train on (%(default)s)")
    many: dict[str, Any] = {"action": "append", "default": []}
    pairs: dict[str, Any] = many | {"type": values.pair, "metavar": "NAME=VALUE"}
    add("--set", **pairs, help="hold a parameter fixed, such as normalize=true")
    add("--env-kwarg", **pairs, help="an argument of the environment")
    for name, (flag, purpose) in _LISTS.items():
        add(flag, **many, dest=name, metavar="MODULE.CLASS(A=1)", help=purpose)
    add(
        "--import",
        **many,
        dest="imports",
        metavar="MODULE",
        help="a module that registers environments, or whose classes --zoo may name",
    )
    add("--zoo", type=Path, metavar="YAML", help="start from this RL Zoo file's entry")
    add("--zoo-out", type=Path, metavar="YAML", help="write the winner as such a file")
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
    if (target := arguments.zoo_out) is not None:
        _check_target(target, arguments.zoo, train)

    def job_and_entry(*given: Any, **settings: Any) -> Any:
        study = job(*given, **settings)
        if target is not None and not study.interrupted:
            path = write_atomically(target, train.to_zoo(study.best.parameters))
            print(f"The winner's RL Zoo entry is in {path}.", file=sys.stderr)
        return study

    length = f"{'up to ' if arguments.max_steps else ''}{train.steps} steps"
    return options.carry_out(
        job_and_entry,
        arguments,
        train,
        space,
        heading=f"{heading} in runs of {length}",
        name="-".join([arguments.algo.lower(), *arguments.env[:3]]),
        definition=(train.identity, choices, *train.tasks),
    )


def trainer(arguments: argparse.Namespace) -> Any:
    """The `SB3Trainer` that the options describe."""
    from botorch_risk.rl import SB3Trainer
    from botorch_risk.rl._algorithms import Algorithm
    from botorch_risk.rl._zoo import read_call, read_value

    algo, names = arguments.algo, arguments.env
    lists = {name: texts for name in _LISTS if (texts := getattr(arguments, name))}
    if lists or arguments.imports or "." in algo or ":" in "".join(names):
        sys.path.append(os.getcwd())  # For the user's modules, behind all libraries.
    algo = read_call("algo", algo) if "." in algo else algo
    env = names if len(names) > 1 else names[0]
    steps = arguments.steps if arguments.max_steps is None else arguments.max_steps
    given = {
        "n_envs": arguments.n_envs,
        "evaluations": 4 if arguments.max_steps is None else 10,
        "episodes": arguments.episodes,
        "eval_envs": arguments.eval_envs,
        "device": arguments.device,
        "imports": arguments.imports,
        "env_kwargs": {k: values.literal(v) for k, v in arguments.env_kwarg} or None,
        "fixed": {k: read_value(k, values.literal(v)) for k, v in arguments.set},
    }
    given |= {name: [read_call(name, t) for t in lists[name]] for name in lists}
    given = {name: value for name, value in given.items() if value is not None}
    if arguments.zoo is not None:
        return SB3Trainer.from_zoo(arguments.zoo, algo, env, steps, **given)
    steps = _STEPS if steps is None else steps
    if Algorithm(algo).on_policy:
        given.setdefault("n_envs", math.gcd(_ON_POLICY_ENVS, steps))
    return SB3Trainer(algo, env, steps, **given)


def _check_target(target: Path, source: Path | None, train: Any) -> None:
    """Refuse, before any training, what could not be written or would be lost."""
    import yaml

    from botorch_risk.core.yaml_data import read_yaml

    own = yaml.safe_load(train.to_zoo({}))
    target = target.expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent} for --zoo-out.")
    if source is not None and source.expanduser().resolve() == target:
        raise InputError("--zoo-out would replace the file of --zoo. Name another.")
    held = (read_yaml(target) if target.exists() else None) or {}
    if not isinstance(held, dict) or held.keys() - own.keys():
        raise InputError(
            f"{target} holds more than entries for {', '.join(own)}, and --zoo-out "
            "would replace it. Name another file."
        )
