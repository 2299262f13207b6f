"""A network with one hidden layer, in single precision, and three optimisers.

Its weights are one `(inputs + 1 + outputs) x width` array: a row for each input, the
hidden biases, then a row for each output. The first hidden unit is held at 1 and
serves as the outputs' bias.
"""

import numpy as np
from numpy import float32

from benchmarks.live.learners.common import compiled

ACTIVATIONS = ("relu", "softsign", "abs")
RELU, SOFTSIGN, ABS = range(3)
OPTIMISERS = ("sgd", "rmsprop", "adam")
SGD, RMSPROP, ADAM = range(3)


@compiled
def initial(inputs: int, width: int, outputs: int, scale: float) -> np.ndarray:
    """Uniform weights whose variance is `scale^2` over the fan-in."""
    weights = np.empty((inputs + 1 + outputs, width), float32)
    for row in range(len(weights)):
        limit = scale * np.sqrt(3 / (inputs if row <= inputs else width))
        for j in range(width):
            weights[row, j] = np.random.uniform(-limit, limit)
    return weights


@compiled
def workspace(weights: np.ndarray) -> np.ndarray:
    """Rows for the hidden units' values, slopes and errors."""
    return np.zeros((3, weights.shape[1]), float32)


@compiled
def forward(
    weights: np.ndarray,
    activation: int,
    x: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the outputs at `x` to `out`, and what `backward` needs to `work`."""
    inputs, width, one = len(x), weights.shape[1], float32(1)
    for j in range(width):
        work[0, j] = weights[inputs, j]
    for i in range(inputs):
        value = float32(x[i])
        if value != 0:
            for j in range(width):
                work[0, j] += value * weights[i, j]
    if activation == SOFTSIGN:
        for j in range(width):
            shrink = one / (one + abs(work[0, j]))
            work[0, j] *= shrink
            work[1, j] = shrink * shrink
    else:
        left = float32(0) if activation == RELU else -one
        for j in range(width):
            work[1, j] = one if work[0, j] > 0 else left
            work[0, j] *= work[1, j]
    work[0, 0], work[1, 0] = 1, 0
    for k in range(len(out)):
        total = float32(0)
        for j in range(width):
            total += weights[inputs + 1 + k, j] * work[0, j]
        out[k] = total


@compiled
def backward(
    weights: np.ndarray,
    x: np.ndarray,
    work: np.ndarray,
    error: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add to `gradient`, given the loss's slope `error` in the latest outputs."""
    inputs, width = len(x), weights.shape[1]
    for j in range(width):
        work[2, j] = 0
    for k in range(len(error)):
        value = float32(error[k])
        if value != 0:
            for j in range(width):
                work[2, j] += value * weights[inputs + 1 + k, j] * work[1, j]
            for j in range(width):
                gradient[inputs + 1 + k, j] += value * work[0, j]
    for i in range(inputs + 1):
        value = float32(x[i]) if i < inputs else float32(1)
        if value != 0:
            for j in range(width):
                gradient[i, j] += value * work[2, j]


@compiled
def moments(weights: np.ndarray) -> np.ndarray:
    """An optimiser's running means of the gradient and of its square."""
    return np.zeros((2, weights.size), float32)


@compiled
def limit_norm(gradient: np.ndarray, limit: float) -> None:
    flat, squares = gradient.ravel(), float32(0)
    for i in range(len(flat)):
        squares += flat[i] * flat[i]
    if squares > limit**2:
        factor = float32(limit / np.sqrt(squares))
        for i in range(len(flat)):
            flat[i] *= factor


@compiled
def descend(
    weights: np.ndarray,
    gradient: np.ndarray,
    state: np.ndarray,
    step: int,
    optimiser: int,
    rate: float,
    momentum: float = 0.9,
    memory: float = 0.99,
    epsilon: float = 1e-8,
    decay: float = 0.0,
) -> None:
    """Make update number `step`, from 1, and clear the gradient.

    RMSprop has no momentum, and `decay` is decoupled from the gradient.
    """
    w, g = weights.ravel(), gradient.ravel()
    keep, size = float32(1 - rate * decay), float32(rate)
    first = float32(0 if optimiser == RMSPROP else momentum)
    if optimiser == SGD:
        for i in range(len(w)):
            state[0, i] = first * state[0, i] + g[i]
            w[i] = keep * w[i] - size * state[0, i]
    else:
        second, floor, one = float32(memory), float32(epsilon), float32(1)
        unbias = one
        if optimiser == ADAM:
            size = float32(rate / (1 - momentum**step))
            unbias = float32(1 / (1 - memory**step))
        for i in range(len(w)):
            state[0, i] = first * state[0, i] + (one - first) * g[i]
            state[1, i] = second * state[1, i] + (one - second) * g[i] * g[i]
            root = np.sqrt(unbias * state[1, i])
            w[i] = keep * w[i] - size * state[0, i] / (root + floor)
    for i in range(len(g)):
        g[i] = 0


@compiled
def diverged(weights: np.ndarray) -> bool:
    """Whether a weight is NaN, or so large that the outputs may overflow."""
    return not (np.abs(weights) < 1e12).all()
