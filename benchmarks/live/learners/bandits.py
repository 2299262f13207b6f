"""Bandits: one whose arms drift, and one that sees a context."""

from functools import partial

import numpy as np

from benchmarks.live.learner import Learner
from benchmarks.live.learners.common import (
    POINTS,
    begin,
    below,
    compiled,
    draw,
    softmax,
)
from benchmarks.live.settings import integer, label, linear, log

_ARMS, _FEATURES = 10, 8


@compiled
def drifting(
    seed: int, bonus: float, memory: float, epsilon: float, prior: float, drift: float
) -> np.ndarray:
    """Discounted UCB, for 20,000 pulls of arms whose chances are now and then redrawn.

    The outcome is the expected reward so far, as a share of the best arms'.
    """
    curve, chances = begin(seed), np.random.random(_ARMS) ** 2
    counts, wins, index = np.zeros(_ARMS), np.zeros(_ARMS), np.empty(_ARMS)
    keep, earned, possible, best = 1 - 1 / memory, 0.0, 0.0, chances.max()
    for point in range(POINTS):
        for _ in range(2000):
            if np.random.random() < drift:
                chances[below(_ARMS)] = np.random.random() ** 2
                best = chances.max()
            for a in range(_ARMS):
                counts[a] *= keep
                wins[a] *= keep
                unit = 1 / (counts[a] + 1)
                index[a] = (wins[a] + prior) * unit + bonus * np.sqrt(unit)
            arm = below(_ARMS) if np.random.random() < epsilon else index.argmax()
            counts[arm] += 1
            wins[arm] += np.random.random() < chances[arm]
            earned, possible = earned + chances[arm], possible + best
        curve[point] = earned / possible
    return curve


@compiled
def _respond(weights: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
    for a in range(_ARMS):
        total = 0.0
        for i in range(_FEATURES):
            total += weights[a, i] * context[i]
        out[a] = total


@compiled
def contextual(
    seed: int,
    rate: float,
    slowing: float,
    exploration: float,
    rule: int,
    penalty: float,
    warm_up: int,
    noise: float,
    rounds: int,
) -> np.ndarray:
    """Rounds with noisy linear rewards, which SGD estimates for each arm.

    The outcome is the expected reward so far, as a share of the best arms'. A run
    has diverged if it then does worse than random play, which earns 0, by half.
    """
    curve = begin(seed)
    truth = np.random.standard_normal((_ARMS, _FEATURES)) / np.sqrt(_FEATURES)
    contexts = np.random.standard_normal((512, _FEATURES))
    rewards = np.empty((len(contexts), _ARMS))
    for c in range(len(contexts)):
        _respond(truth, contexts[c], rewards[c])
    weights, pulls, guess = np.zeros_like(truth), np.zeros(_ARMS), np.empty(_ARMS)
    earned = possible = 0.0
    for point in range(POINTS):
        for t in range(rounds * point // POINTS, rounds * (point + 1) // POINTS):
            c = below(len(contexts))
            _respond(weights, contexts[c], guess)
            if t < warm_up or (rule == 0 and np.random.random() < exploration):
                arm = below(_ARMS)
            elif rule == 1:
                for a in range(_ARMS):
                    guess[a] /= exploration
                softmax(guess)
                arm = draw(guess)
            else:
                if rule == 2:
                    for a in range(_ARMS):
                        guess[a] += 10 * exploration / np.sqrt(1 + pulls[a])
                arm = guess.argmax()
            pulls[arm] += 1
            error = -rewards[c, arm] - noise * np.random.standard_normal()
            for i in range(_FEATURES):
                error += weights[arm, i] * contexts[c, i]
            size = rate / pulls[arm] ** slowing
            for i in range(_FEATURES):
                slope = error * contexts[c, i] + penalty * weights[arm, i]
                weights[arm, i] -= size * slope
            earned, possible = earned + rewards[c, arm], possible + rewards[c].max()
        if not np.abs(weights).sum() < 1e12 or earned < -possible / 2:
            break
        curve[point] = earned / possible
    return curve


DRIFTING = Learner(
    "ucb_drifting",
    partial(drifting, drift=0.004),
    0.0,
    (
        log("bonus", 0.01, 10),
        log("memory", 10, 1e5),
        linear("epsilon", 0.0, 0.5),
        linear("prior", 0.0, 1.0),
    ),
)
CONTEXTUAL = Learner(
    "linear_bandit",
    partial(contextual, noise=2.0, rounds=6000),
    -0.5,
    (
        log("rate", 1e-3, 1.0),
        linear("slowing", 0.0, 1.0),
        log("exploration", 1e-3, 1.0),
        label("rule", ("epsilon", "softmax", "bonus")),
        log("penalty", 1e-5, 1.0),
        integer("warm_up", 0, 2000),
    ),
)
