"""Default search spaces, as lists of Ax's parameter configs.

Ax is imported on use, so that a worker process that only trains never loads it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from botorch_risk.core.declarations import Declared, as_data, read_parameters
from botorch_risk.core.errors import InputError
from botorch_risk.rl._algorithms import Algorithm
from botorch_risk.rl._parameters import PLAIN, Parameters, layered, settled_by

if TYPE_CHECKING:
    from ax.api.configs import (
        ChoiceParameterConfig,
        DerivedParameterConfig,
        RangeParameterConfig,
    )

Config: TypeAlias = (
    "RangeParameterConfig | ChoiceParameterConfig | DerivedParameterConfig"
)

# A list is an ordered choice, and a tuple is (lower, upper, scaling).
_GAMMAS = [0.9, 0.95, 0.98, 0.99, 0.995, 0.999]
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {
        "learning_rate": (1e-4, 1e-2, "log"),
        "n_steps": [256, 512, 1024, 2048],
        "batch_size": [64, 128, 256],
        "n_epochs": (3, 10, "linear"),
        "gamma": _GAMMAS,
        "gae_lambda": (0.8, 1.0, "linear"),
        "clip_range": (0.1, 0.4, "linear"),
        "ent_coef": (0.0, 0.02, "linear"),
    },
    "a2c": {
        "learning_rate": (1e-4, 1e-2, "log"),
        "n_steps": [5, 8, 16, 32, 64],
        "gamma": _GAMMAS,
        "gae_lambda": (0.8, 1.0, "linear"),
        "ent_coef": (0.0, 0.02, "linear"),
        "vf_coef": (0.1, 1.0, "linear"),
    },
    "dqn": {
        "learning_rate": (1e-4, 5e-3, "log"),
        "batch_size": [32, 64, 128],
        "gamma": _GAMMAS,
        "train_freq": [2, 4, 8],
        "target_update_interval": (50, 10_000, "log"),
        "exploration_fraction": (0.05, 0.5, "linear"),
        "n_steps": [1, 3, 5, 10],
        "net_width": [64, 128, 256],
    },
    "sac": {
        "learning_rate": (1e-4, 3e-3, "log"),
        "batch_size": [64, 128, 256],
        "gamma": _GAMMAS,
        "tau": (1e-3, 5e-2, "log"),
        "learning_starts": (100, 2000, "log"),
        "net_width": [64, 128, 256],
    },
    "td3": {
        "learning_rate": (1e-4, 3e-3, "log"),
        "batch_size": [64, 128, 256],
        "gamma": _GAMMAS,
        "tau": (1e-3, 5e-2, "log"),
        "learning_starts": (100, 2000, "log"),
        "action_noise_std": (0.0, 0.5, "linear"),
        "net_width": [64, 128, 256],
    },
}
_DEFAULTS |= {
    "ddpg": _DEFAULTS["td3"],
    "maskableppo": _DEFAULTS["ppo"],
    "recurrentppo": _DEFAULTS["ppo"]
    | {
        "n_steps": [128, 256, 512, 1024],
        "batch_size": [32, 64, 128],
        "lstm_hidden_size": [32, 64, 128, 256],
    },
    "trpo": _DEFAULTS["ppo"]
    | {"target_kl": (1e-3, 0.1, "log"), "n_critic_updates": (5, 30, "linear")},
    "qrdqn": _DEFAULTS["dqn"]
    | {
        "learning_rate": (5e-5, 5e-3, "log"),
        "exploration_fraction": (0.005, 0.5, "linear"),
        "n_quantiles": [10, 25, 50, 100, 200],
    },
    "tqc": _DEFAULTS["sac"] | {"top_quantiles_to_drop_per_net": (0, 5, "linear")},
    "crossq": {k: v for k, v in _DEFAULTS["sac"].items() if k != "net_width"},
    "ars": {
        "learning_rate": (1e-3, 0.1, "log"),
        "delta_std": (5e-3, 0.3, "log"),
        "n_delta": [4, 8, 16, 32],
    },
}
_OTHER = {"learning_rate": (1e-4, 1e-2, "log"), "gamma": _GAMMAS}

# Steps that fill no whole rollout teach nothing. With this many rollouts in a
# run, they are under an eighth of it.
_MIN_ROLLOUTS = 8


@dataclass(frozen=True)
class Setting:
    """What a trainer knows that bears on the default search space."""

    fixed: Mapping[str, Any] = field(default_factory=dict)
    steps: float = math.inf
    n_envs: int = 1
    dict_observations: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)


def search_space(
    algo: str | type, overrides: Declared = (), *, drop: Iterable[str] = ()
) -> Any:
    """The default search space of an algorithm, with the caller's changes.

    Args:
        algo: A name or a class, as for `SB3Trainer`.
        overrides: Ax parameter configs. Each replaces the default of the same
            name, or is added if there is none. Given as plain data, they make the
            result plain data too.
        drop: Names of defaults to leave out, so that SB3's own value applies.

    Example:
        >>> clip = RangeParameterConfig("clip_range", (0.05, 0.2), "float")
        >>> parameters = search_space("ppo", [clip], drop=["ent_coef"])
    """
    return build_space(Parameters(Algorithm(algo)), overrides, drop, Setting())


def build_space(
    parameters: Parameters,
    overrides: Declared,
    drop: Iterable[str],
    setting: Setting,
) -> Any:
    """As `search_space`, for a trainer in the given setting."""
    algorithm, fixed = parameters.algorithm, setting.fixed
    changes = check_configs(parameters, overrides, fixed)
    usual = {
        name: domain
        for name, domain in _DEFAULTS.get(algorithm.family or "", _OTHER).items()
        if name in parameters.types
    }
    dropped = {drop} if isinstance(drop, str) else set(drop)
    for name in dropped:
        if name not in usual:
            raise InputError(
                f"Cannot drop {name!r}: {algorithm}'s default search space has "
                f"{', '.join(usual)}."
            )
        if name in changes:
            raise InputError(f"{name!r} is both overridden and dropped.")

    domains = dict(usual)
    if algorithm.on_policy and "n_steps" in domains:
        _fit_rollouts(domains, setting, parameters.defaults.get("n_steps", 0))
    elif not _has_n_step_buffer(setting):
        domains.pop("n_steps", None)
    if setting.defaults.get("gradient_steps", 1) > 1:
        # These updates are meant for that many steps, and would make short ones slow.
        domains.pop("train_freq", None)
    configs = {
        name: _config(name, _widened(domain, setting.defaults.get(name)))
        for name, domain in domains.items()
        if name not in dropped
        and settled_by(name, fixed) is None
        and settled_by(name, changes) in (None, name)
    }
    if isinstance(overrides, Mapping):
        return as_data(list(configs.values())) | changes
    return list((configs | changes).values())


def default_values(
    parameters: Parameters,
    names: Iterable[str],
    setting: Setting,
    network: Mapping[str, Any],
) -> dict[str, Any]:
    """The plain value that each parameter has if a run does not give it, if any.

    `network` holds what SB3 chose for its policy, with the width and depth of the
    layers if they are even.
    """
    values = {k: v for k, v in parameters.defaults.items() if not k.startswith("net_")}
    if parameters.algorithm.on_policy and {"n_steps", "batch_size"} <= values.keys():
        values["n_steps"] = max(values["n_steps"] // setting.n_envs, 1)
    values = layered(values | dict(network), setting.defaults)
    return {n: values[n] for n in names if type(values.get(n, ...)) in PLAIN}


def _widened(domain: Any, value: Any) -> Any:
    """A default domain that also holds `value`, where it can."""
    if type(value) not in (int, type(domain[0])):
        return domain
    value = type(domain[0])(value)
    if isinstance(domain, list):
        return sorted({*domain, value})
    low, high, scaling = domain
    if scaling == "log" and value <= 0:
        return domain
    return min(low, value), max(high, value), scaling


def check_configs(
    taken: Parameters, declared: Declared, fixed: Mapping[str, Any]
) -> dict[str, Any]:
    """Each declaration by its name, if the algorithm takes that name and its values."""
    if isinstance(declared, Iterable) and not isinstance(declared, Mapping):
        declared = list(declared)
    parameters = read_parameters(declared)
    taken.check_names([parameter.name for parameter in parameters], fixed)
    for name, entry in as_data(declared).items():
        for value in entry.get("choice", entry.get("range", ())):
            taken.check_value(name, value)
    return (
        dict(declared)
        if isinstance(declared, Mapping)
        else {c.name: c for c in declared}
    )


def _fit_rollouts(defaults: dict[str, Any], setting: Setting, own: int) -> None:
    """Choose values of `n_steps`, which SB3 counts for each environment."""
    n_envs, fixed = setting.n_envs, setting.fixed
    totals = defaults["n_steps"]
    if "batch_size" not in defaults:
        # A2C's lengths are horizons, which do not shrink as environments are added.
        totals = [length * n_envs for length in totals]
    fitting = [n for n in totals if n * _MIN_ROLLOUTS <= setting.steps] or totals[:1]
    if "batch_size" in defaults and 0 < own <= setting.steps:
        fitting.append(own)  # SB3's own.
    totals = fitting
    # SB3 warns unless PPO's rollouts hold a whole number of batches.
    sizes = defaults.get("batch_size", [1])
    unit = math.lcm(fixed.get("batch_size") or max(sizes), n_envs)
    defaults["n_steps"] = sorted({math.ceil(n / unit) * unit // n_envs for n in totals})
    if "n_steps" in fixed and "batch_size" in defaults:
        total = fixed["n_steps"] * n_envs
        defaults["batch_size"] = [n for n in sizes if total % n == 0] or [total]


def _has_n_step_buffer(setting: Setting) -> bool:
    """Whether SB3 can use its n-step replay buffer."""
    given = {**setting.defaults, **setting.fixed}
    return not (
        setting.dict_observations
        or given.get("replay_buffer_class")
        or given.get("optimize_memory_usage")
    )


def _config(name: str, domain: Any) -> Config:
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    kind: Any = type(domain[0]).__name__
    if isinstance(domain, list):
        return ChoiceParameterConfig(name, list(domain), kind, is_ordered=True)
    return RangeParameterConfig(name, domain[:2], kind, scaling=domain[2])
