"""Stable-Baselines3 training functions and their default search spaces."""

try:
    import gymnasium  # noqa: F401
    import stable_baselines3  # noqa: F401
except ModuleNotFoundError as error:
    if error.name not in ("gymnasium", "stable_baselines3"):
        raise
    raise ImportError(
        f"botorch_risk.rl needs {error.name}, which is not installed. "
        "Install the `rl` extra; in a checkout: pip install '.[rl]'"
    ) from error

from botorch_risk.rl._algorithms import ALGORITHMS
from botorch_risk.rl._search_space import search_space
from botorch_risk.rl._trainer import SB3Trainer

__all__ = ["ALGORITHMS", "SB3Trainer", "search_space"]
