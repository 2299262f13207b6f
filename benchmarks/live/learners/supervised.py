"""Networks: one trained by SGD on digits, and one by Adam on Friedman's function."""

from functools import cache
from typing import Any

import numpy as np

from benchmarks.live.learner import Learner
from benchmarks.live.learners import network as net
from benchmarks.live.learners.common import POINTS, begin, below, compiled, softmax
from benchmarks.live.settings import doubling, integer, label, linear, log

_SCHEDULES = ("constant", "linear", "cosine")
_DIGITS_TRAINED, _FRIEDMAN_TRAINED = 1200, 300


@compiled
def _scheduled(schedule: int, progress: float) -> float:
    if schedule == 0:
        return 1.0
    return 1 - progress if schedule == 1 else (1 + np.cos(np.pi * progress)) / 2


@cache
def _digits() -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's digits, shuffled, with pixels from 0 to 2."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return (images[order] / 8).astype(np.float32), labels[order]


@compiled
def _classify(
    images: np.ndarray,
    labels: np.ndarray,
    seed: int,
    rate: float,
    momentum: float,
    decay: float,
    batch: int,
    width: int,
    scale: float,
    loss: int,
    schedule: int,
) -> np.ndarray:
    curve, weights = begin(seed), net.initial(64, width, 10, scale)
    gradient, velocity = np.zeros_like(weights), net.moments(weights)
    work, out, updates = net.workspace(weights), np.empty(10), 0
    for point in range(POINTS):
        for _ in range(256 // batch):
            for _ in range(batch):
                i = below(_DIGITS_TRAINED)
                net.forward(weights, net.RELU, images[i], work, out)
                if loss == 0:
                    softmax(out)
                for k in range(10):
                    out[k] = (out[k] - (k == labels[i])) / batch
                net.backward(weights, images[i], work, out, gradient)
            size = rate * _scheduled(schedule, updates * batch / (256 * POINTS))
            updates += 1
            net.descend(
                weights,
                gradient,
                velocity,
                updates,
                net.SGD,
                size,
                momentum,
                decay=decay,
            )
        if net.diverged(weights):
            break
        held, right = len(labels) - _DIGITS_TRAINED if point == POINTS - 1 else 100, 0
        for i in range(_DIGITS_TRAINED, _DIGITS_TRAINED + held):
            net.forward(weights, net.RELU, images[i], work, out)
            right += out.argmax() == labels[i]
        curve[point] = right / held
    return curve


def sgd(seed: int, **settings: Any) -> np.ndarray:
    """2,560 images drawn from 1,200. The outcome is the accuracy on the other 597."""
    return _classify(*_digits(), seed, **settings)


@cache
def _friedman() -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first function, of five among ten inputs, standardised."""
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(_FRIEDMAN_TRAINED + 500, noise=1.0, random_state=0)
    return ((X - 0.5) * 12**0.5).astype(np.float32), (y - y.mean()) / y.std()


@compiled
def _regress(
    X: np.ndarray,
    y: np.ndarray,
    seed: int,
    rate: float,
    forgetting1: float,
    forgetting2: float,
    epsilon: float,
    decay: float,
    jitter: float,
    batch: int,
    width: int,
    scale: float,
    activation: int,
    schedule: int,
) -> np.ndarray:
    curve, weights = begin(seed), net.initial(10, width, 1, scale)
    gradient, moments = np.zeros_like(weights), net.moments(weights)
    work, out, x, updates = net.workspace(weights), np.empty(1), X[0].copy(), 0
    shakes = jitter * np.random.standard_normal(2048)
    for point in range(POINTS):
        for _ in range(1024 // batch):
            for _ in range(batch):
                i, first = below(_FRIEDMAN_TRAINED), below(len(shakes) - 10)
                for k in range(10):
                    x[k] = X[i, k] + shakes[first + k]
                net.forward(weights, activation, x, work, out)
                out[0] = (out[0] - y[i]) / batch
                net.backward(weights, x, work, out, gradient)
            size = rate * _scheduled(schedule, updates * batch / (1024 * POINTS))
            updates += 1
            net.descend(
                weights,
                gradient,
                moments,
                updates,
                net.ADAM,
                size,
                1 - forgetting1,
                1 - forgetting2,
                epsilon,
                decay,
            )
        held, squares = 500 if point == POINTS - 1 else 100, 0.0
        for i in range(_FRIEDMAN_TRAINED, _FRIEDMAN_TRAINED + held):
            net.forward(weights, activation, X[i], work, out)
            squares += (out[0] - y[i]) ** 2
        error = np.sqrt(squares / held)
        curve[point] = -error if error < 10 else np.nan
    return curve


def adam(seed: int, **settings: Any) -> np.ndarray:
    """10,240 points drawn from 300. The outcome is minus the RMSE on 500 others.

    An error of ten times the targets' spread counts as divergence.
    """
    return _regress(*_friedman(), seed, **settings)


SGD = Learner(
    "sgd_digits",
    sgd,
    0.0,
    (
        log("rate", 1e-3, 1.0),
        linear("momentum", 0.0, 0.99),
        log("decay", 1e-6, 0.1),
        doubling("batch", 4, 64),
        doubling("width", 8, 64),
        log("scale", 0.03, 3),
        label("loss", ("cross-entropy", "squared")),
        label("schedule", _SCHEDULES),
        integer("prefetch", 1, 8, idle=True),
        linear("log_share", 0.0, 1.0, idle=True),
    ),
)
ADAM = Learner(
    "adam_friedman",
    adam,
    -10.0,
    (
        log("rate", 1e-4, 1.0),
        log("forgetting1", 0.01, 1.0),
        log("forgetting2", 1e-4, 0.3),
        log("epsilon", 1e-10, 0.1),
        log("decay", 1e-5, 1.0),
        linear("jitter", 0.0, 0.5),
        doubling("batch", 4, 128),
        doubling("width", 4, 64),
        log("scale", 0.01, 10),
        label("activation", net.ACTIVATIONS),
        label("schedule", _SCHEDULES),
    ),
)
