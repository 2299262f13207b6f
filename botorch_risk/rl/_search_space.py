"""Default search spaces, as lists of Ax's parameter configs.

Ax is imported on use, so that a worker process that only trains never loads it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from botorch_risk.errors import InputError
from botorch_risk.rl._algorithms import Algorithm, settled_by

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
        "ent_coef": (1e-5, 5e-2, "log"),
    },
    "a2c": {
        "learning_rate": (1e-4, 1e-2, "log"),
        "n_steps": [4, 8, 16, 32, 64],
        "gamma": _GAMMAS,
        "gae_lambda": (0.8, 1.0, "linear"),
        "ent_coef": (1e-5, 5e-2, "log"),
        "vf_coef": (0.1, 1.0, "linear"),
    },
    "dqn": {
        "learning_rate": (1e-4, 5e-3, "log"),
        "batch_size": [32, 64, 128],
        "gamma": _GAMMAS,
        "train_freq": [2, 4, 8],
        "target_update_interval": (50, 2000, "log"),
        "exploration_fraction": (0.05, 0.5, "linear"),
        "exploration_final_eps": (0.01, 0.2, "log"),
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
        "action_noise_std": (0.05, 0.5, "log"),
        "net_width": [64, 128, 256],
    },
}

# Steps that fill no whole rollout teach nothing. With this many rollouts in a
# run, they are under an eighth of it.
_MIN_ROLLOUTS = 8


def search_space(
    algo: str, overrides: Iterable[Config] = (), *, drop: Iterable[str] = ()
) -> list[Config]:
    """The default search space of an algorithm, with the caller's changes.

    Args:
        algo: "ppo", "a2c", "dqn", "sac" or "td3", in any letter case.
        overrides: Ax parameter configs. Each replaces the default of the same
            name, or is added if there is none.
        drop: Names of defaults to leave out, so that SB3's own value applies.

    Example:
        >>> clip = RangeParameterConfig("clip_range", (0.05, 0.2), "float")
        >>> parameters = search_space("ppo", [clip], drop=["ent_coef"])
    """
    return build_space(Algorithm(algo), overrides, drop, fixed={}, steps=None)


def build_space(
    algorithm: Algorithm,
    overrides: Iterable[Config],
    drop: Iterable[str],
    fixed: Mapping[str, Any],
    steps: int | None,
) -> list[Config]:
    """As `search_space`, less what `fixed` settles and what `steps` has no room for."""
    changes = {c.name: c for c in check_configs(algorithm, overrides, fixed)}
    defaults = dict(_DEFAULTS[algorithm.name])
    if steps is not None and algorithm.on_policy:
        lengths = defaults["n_steps"]
        fitting = [n for n in lengths if n * _MIN_ROLLOUTS <= steps]
        defaults["n_steps"] = fitting or lengths[:1]
    if algorithm.name == "ppo":
        _keep_whole_batches(defaults, fixed)

    dropped = {drop} if isinstance(drop, str) else set(drop)
    for name in dropped:
        if name not in defaults:
            raise InputError(
                f"Cannot drop {name!r}: {algorithm}'s default search space has "
                f"{', '.join(defaults)}."
            )
        if name in changes:
            raise InputError(f"{name!r} is both overridden and dropped.")
    configs = {
        name: _config(name, domain)
        for name, domain in defaults.items()
        if name not in dropped and settled_by(name, fixed) is None
    }
    return list((configs | changes).values())


def check_configs(
    algorithm: Algorithm, configs: Iterable[Config], fixed: Mapping[str, Any]
) -> list[Config]:
    """Return `configs` as a list, if the algorithm takes their names and types."""
    from ax.api.configs import (
        ChoiceParameterConfig,
        DerivedParameterConfig,
        RangeParameterConfig,
    )

    kinds = (RangeParameterConfig, ChoiceParameterConfig, DerivedParameterConfig)
    listed = list(configs) if isinstance(configs, Iterable) else None
    if listed is None or not all(isinstance(config, kinds) for config in listed):
        raise InputError(f"Expected a list of Ax parameter configs, got {configs!r}.")
    names = [config.name for config in listed]
    algorithm.check_names(names, fixed)
    for config in listed:
        if names.count(config.name) > 1:
            raise InputError(f"The parameter {config.name!r} is given twice.")
        cast = {"float": float, "int": int}.get(config.parameter_type)
        for value in getattr(config, "values", getattr(config, "bounds", ())):
            is_number = isinstance(value, int | float)
            algorithm.check_value(
                config.name, cast(value) if cast and is_number else value
            )
    return listed


def _keep_whole_batches(defaults: dict[str, Any], fixed: Mapping[str, Any]) -> None:
    """Where one of PPO's two sizes is fixed, keep choices of the other that suit it."""
    if "n_steps" in fixed:
        length = fixed["n_steps"]
        sizes = [size for size in defaults["batch_size"] if length % size == 0]
        defaults["batch_size"] = sizes or [length]
    if "batch_size" in fixed:
        size = fixed["batch_size"]
        lengths = {-(-length // size) * size for length in defaults["n_steps"]}
        defaults["n_steps"] = sorted(lengths)


def _config(name: str, domain: Any) -> Config:
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    kind: Any = type(domain[0]).__name__
    if isinstance(domain, list):
        return ChoiceParameterConfig(name, list(domain), kind, is_ordered=True)
    return RangeParameterConfig(name, domain[:2], kind, scaling=domain[2])
