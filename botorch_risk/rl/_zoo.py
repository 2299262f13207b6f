"""Entries of RL Baselines3 Zoo's YAML files, read as data and written."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import yaml
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnvWrapper

from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.core.yaml_data import read_yaml
from botorch_risk.rl._algorithms import Algorithm
from botorch_risk.rl._environment import listed
from botorch_risk.rl._expressions import as_expression, as_plain, read_expression
from botorch_risk.rl._names import class_named, home_of
from botorch_risk.rl._parameters import SCHEDULE, Parameters

# The Zoo's key for each of the trainer's lists, and the kind of class in it.
_LISTS = {
    "wrappers": ("env_wrapper", gym.Wrapper),
    "vec_wrappers": ("vec_env_wrapper", VecEnvWrapper),
    "callback": ("callback", BaseCallback),
}
_EVALUATED = (
    *("normalize", "policy_kwargs"),
    *("replay_buffer_class", "replay_buffer_kwargs"),
)
_SCHEDULED = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")
_NOISE = {"noise_type": "action_noise_type", "noise_std": "action_noise_std"}
_LOGGING = ("monitor_kwargs", "tensorboard_log", "verbose")


def read_entry(
    path: str | os.PathLike[str], algo: Any, env: str, imports: Sequence[str]
) -> dict[str, Any]:
    """The arguments of a trainer for the entry that the Zoo would take for `env`."""
    entries, env = read_yaml(path), env.rpartition(":")[2]
    atari = "AtariEnv" in str(getattr(gym.registry.get(env), "entry_point", ""))
    names = (env, "atari" if atari else "default")
    name = next((n for n in names if isinstance(entries, dict) and n in entries), None)
    if name is None or not isinstance(entries[name], dict):
        raise InputError(f"{path} has no entry for {env}, and none called {names[1]}.")
    try:
        return _arguments(dict(entries[name]), algo, imports)
    except InputError as error:
        raise InputError(f"In {path}, under {name}: {error}") from None


def _arguments(entry: dict[str, Any], algo: Any, imports: Sequence[str]) -> Any:
    found = {
        name: [_read_class(item, base, imports) for item in listed(entry.pop(key))]
        for name, (key, base) in _LISTS.items()
        if key in entry
    }
    policy = entry.pop("policy", None)
    if "." in str(policy):
        policy = class_named(policy, BasePolicy, imports)
    arguments = found | {"policy": policy, "env_kwargs": entry.pop("env_kwargs", None)}
    arguments["n_envs"] = check_integer("n_envs", _whole(entry.pop("n_envs", 1)))
    if "n_timesteps" in entry:
        arguments["steps"] = int(check_number("n_timesteps", entry.pop("n_timesteps")))
    if entry.get("noise_type") is None:
        entry.pop("noise_std", None)

    parameters, values = Parameters(Algorithm(algo, policy)), {}
    for key, value in entry.items():
        if key in _LOGGING or value is None:
            continue
        name = _NOISE.get(key, key)
        value = read_value(name, value)
        if name in _SCHEDULED and isinstance(value, str):
            values[name + SCHEDULE], value = "linear", _start_of(name, value)
        values[name] = (
            value if float in parameters.types.get(name, ()) else _whole(value)
        )
    if parameters.algorithm.on_policy and "n_steps" in parameters.defaults:
        # The Zoo does not share SB3's rollout out among the environments.
        values.setdefault("n_steps", parameters.defaults["n_steps"])
    return arguments | {"defaults": parameters.check(values, {})}


def read_value(name: str, value: Any) -> Any:
    """A parameter's value, parsed if it is text that the Zoo would evaluate."""
    evaluated = name in _EVALUATED and isinstance(value, str)
    return read_expression(name, value) if evaluated else value


def read_call(argument: str, text: str) -> Any:
    """`module.Class` or `module.Class(a=1)`, as typed for a trainer's argument."""
    name, bracket, rest = text.strip().partition("(")
    base = BaseAlgorithm if argument == "algo" else _LISTS[argument][1]
    found = class_named(name, base, imports=[name.rpartition(".")[0]])
    return partial(found, **read_expression(text, f"dict({rest}")) if bracket else found


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _start_of(name: str, text: str) -> float:
    try:
        return float(text.removeprefix("lin_") if text.startswith("lin_") else "")
    except ValueError:
        raise InputError(
            f"{name} must be a number or a schedule such as lin_3e-4, got {text!r}."
        ) from None


def _read_class(item: Any, base: type, imports: Sequence[str]) -> Any:
    if not isinstance(item, dict):
        return class_named(item, base, imports)
    name, keywords = next(iter(item.items()), (None, None))
    if len(item) != 1 or not isinstance(keywords or {}, dict):
        raise InputError(f"{item!r} should be one class with its arguments under it.")
    return partial(class_named(name, base, imports), **(keywords or {}))


def write_entries(settings: Sequence[Mapping[str, Any]], parameters: Parameters) -> str:
    """YAML with an entry for each set of a trainer's arguments and its `values`."""
    entries = {}
    try:
        for given in settings:
            if not isinstance(given["env"], str):
                raise InputError(f"{given['env']!r} is no gymnasium id.")
            entries[given["env"].rpartition(":")[2]] = _entry(given, parameters)
    except InputError as error:
        raise InputError(f"RL Zoo's files cannot hold this: {error}") from None
    return yaml.dump(entries, Dumper=_Dumper, sort_keys=False, width=2**16)


class _Dumper(yaml.SafeDumper):
    """Quotes all text among the values, which readers might take for numbers."""

    def represent_mapping(self, *arguments: Any, **options: Any) -> Any:
        node = super().represent_mapping(*arguments, **options)
        for key, _ in node.value:
            key.style = None
        return node

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "'"),
)


def _entry(given: Mapping[str, Any], parameters: Parameters) -> dict[str, Any]:
    policy, values = given["policy"], given["values"]
    entry = {
        "policy": policy if isinstance(policy, str) else _dotted(policy),
        "n_timesteps": given["steps"],
        "n_envs": given["n_envs"],
    }
    entry |= {"env_kwargs": given["env_kwargs"]} if given["env_kwargs"] else {}
    for name, (key, _) in _LISTS.items():
        entry |= {key: list(map(_write_class, given[name]))} if given[name] else {}
    if values.get("normalize", False) is not False:
        entry["normalize"] = values["normalize"] or True
    if values.get("frame_stack", 1) > 1:
        entry["frame_stack"] = values["frame_stack"]
    for name, value in parameters.arguments(values, gym.Space()).items():
        if name in _SCHEDULED and values.get(name + SCHEDULE) == "linear":
            entry[name] = f"lin_{value.start!r}"
        elif name == "action_noise" and name not in values:
            entry |= {"noise_type": value.kind, "noise_std": value.std}
        elif name in _EVALUATED and value is not None:
            entry[name] = as_expression(name, value)
        elif name not in _LOGGING and value is not None:
            entry[name] = value
    return {key: as_plain(key, value) for key, value in entry.items()}


def _write_class(item: Any) -> Any:
    if isinstance(item, partial) and not item.args:
        return {_dotted(item.func): item.keywords}
    return _dotted(item)


def _dotted(thing: Any) -> str:
    if not isinstance(thing, type) or home_of(thing) in (None, "__main__"):
        raise InputError(
            f"{thing!r} is no class from a module. Give one, or a functools.partial of "
            "one with keywords."
        )
    return f"{home_of(thing)}.{thing.__name__}"
