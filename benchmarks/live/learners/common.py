"""How the learners are compiled, and the small pieces that all families use."""

import numba
import numpy as np

POINTS = 10

# Without the flags that assume finite numbers, so that divergence shows as NaN.
# numba's cache misses changes to a function that is called from another file: delete
# `__pycache__` after editing this file, `network.py` or `environments.py`.
compiled = numba.njit(
    cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)


@compiled
def begin(seed: int) -> np.ndarray:
    """Seed numba's generator, and return a curve with nothing measured yet."""
    np.random.seed(seed)
    return np.full(POINTS, np.nan)


@compiled
def clip(value: float, limit: float) -> float:
    """`value` held within `limit` of zero. NaN stays NaN."""
    return -limit if value < -limit else limit if value > limit else value


@compiled
def below(n: int) -> int:
    """A random whole number below `n`; several times as fast as `randint`."""
    return int(np.random.random() * n)


@compiled
def softmax(values: np.ndarray) -> None:
    """Turn logits into probabilities, in place."""
    top, total = values.max(), 0.0
    for i in range(len(values)):
        values[i] = np.exp(values[i] - top)
        total += values[i]
    for i in range(len(values)):
        values[i] /= total


@compiled
def draw(probabilities: np.ndarray) -> int:
    luck = np.random.random()
    for i in range(len(probabilities) - 1):
        luck -= probabilities[i]
        if luck < 0:
            return i
    return len(probabilities) - 1
