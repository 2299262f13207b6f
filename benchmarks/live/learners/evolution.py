"""Evolution strategies: one that follows a gradient, and the cross-entropy method."""

import numpy as np

from benchmarks.live.learner import Learner
from benchmarks.live.learners import network as net
from benchmarks.live.learners.common import POINTS, begin, compiled
from benchmarks.live.learners.environments import (
    acrobot_step,
    pendulum_start,
    pendulum_step,
    scatter,
)
from benchmarks.live.settings import integer, label, linear, log

_SWING_LENGTH, _ACROBOT_LIMIT = 40, 400


@compiled
def _swing(policy: np.ndarray, angle: float) -> float:
    """The pendulum's mean reward in an episode that starts at an angle."""
    state, torque, work, total = np.empty(4), np.empty(1), net.workspace(policy), 0.0
    pendulum_start(state, angle)
    seen = state[:3]
    for _ in range(_SWING_LENGTH):
        net.forward(policy, net.SOFTSIGN, seen, work, torque)
        total += pendulum_step(state, torque[0])
    return total / _SWING_LENGTH


@compiled
def gradient_es(
    seed: int, rate: float, noise: float, pairs: int, shaping: int, decay: float
) -> np.ndarray:
    """800 episodes in mirrored pairs, each pair from the same start, and Adam."""
    curve, policy = begin(seed), net.initial(3, 8, 1, 1.0)
    gradient, adam = np.zeros_like(policy), net.moments(policy)
    nudges = np.empty((pairs, *policy.shape), np.float32)
    fitness, updates = np.empty(2 * pairs), 0
    for point in range(POINTS):
        while updates * pairs < 40 * (point + 1):
            for i in range(pairs):
                nudges[i] = noise * np.random.standard_normal(policy.shape)
                angle = np.random.uniform(-np.pi, np.pi)
                fitness[i] = _swing(policy + nudges[i], angle)
                fitness[pairs + i] = _swing(policy - nudges[i], angle)
            if shaping == 1:
                fitness = fitness.argsort().argsort() / (2 * pairs)
            for i in range(pairs):
                gap = fitness[pairs + i] - fitness[i]
                pull = np.sign(gap) if shaping == 2 else gap
                gradient += np.float32(pull / (pairs * noise**2)) * nudges[i]
            updates += 1
            net.descend(
                policy, gradient, adam, updates, net.ADAM, rate, 0.9, 0.99, 1e-8, decay
            )
        starts, total = 24 if point == POINTS - 1 else 4, 0.0
        for i in range(starts):
            total += _swing(policy, 2 * np.pi * (i + 0.5) / starts)
        curve[point] = total / starts
    return curve


@compiled
def _hoist(policy: np.ndarray) -> int:
    """The steps that a linear policy, with a bias, takes to raise the acrobot."""
    state = np.empty(4)
    scatter(state, 0.1)
    for t in range(_ACROBOT_LIMIT):
        drive = policy[4]
        for i in range(4):
            drive += policy[i] * state[i]
        if acrobot_step(state, drive / (1 + abs(drive))):
            return t + 1
    return _ACROBOT_LIMIT


@compiled
def cross_entropy(
    seed: int,
    population: int,
    elite: float,
    spread: float,
    extra_noise: float,
    smoothing: float,
    weighting: int,
) -> np.ndarray:
    """Generations that begin within 40,000 steps, from a diagonal Gaussian."""
    curve, mean, variance = begin(seed), np.zeros(5), np.full(5, spread**2)
    kept = max(1, round(elite * population))
    shares = np.log((kept + 0.5) / np.arange(1, kept + 1)) ** weighting
    shares /= shares.sum()
    policies, lengths, steps = np.empty((population, 5)), np.empty(population), 0.0
    for point in range(POINTS):
        while steps < 4000 * (point + 1):
            for i in range(population):
                for k in range(5):
                    sd = np.sqrt(variance[k]) + extra_noise
                    policies[i, k] = mean[k] + sd * np.random.standard_normal()
                lengths[i] = _hoist(policies[i])
            steps += lengths.sum()
            order = lengths.argsort()
            for k in range(5):
                centre = square = 0.0
                for i in range(kept):
                    centre += shares[i] * policies[order[i], k]
                    square += shares[i] * policies[order[i], k] ** 2
                mean[k] += (1 - smoothing) * (centre - mean[k])
                variance[k] += (1 - smoothing) * (abs(square - centre**2) - variance[k])
        trials, total = 12 if point == POINTS - 1 else 1, 0
        for _ in range(trials):
            total += _hoist(mean)
        curve[point] = -total / trials
    return curve


GRADIENT_ES = Learner(
    "es_pendulum",
    gradient_es,
    0.0,
    (
        log("rate", 1e-3, 1.0),
        log("noise", 1e-3, 1.0),
        integer("pairs", 1, 30),
        label("shaping", ("raw", "ranks", "signs")),
        log("decay", 1e-5, 0.1),
        integer("workers", 1, 16, idle=True),
    ),
)
CROSS_ENTROPY = Learner(
    "cem_acrobot",
    cross_entropy,
    -float(_ACROBOT_LIMIT),
    (
        integer("population", 4, 50),
        linear("elite", 0.05, 0.8),
        log("spread", 0.1, 10),
        log("extra_noise", 1e-3, 3),
        linear("smoothing", 0.0, 0.95),
        label("weighting", ("equal", "by rank")),
        integer("checkpoint_period", 1, 20, idle=True),
    ),
)
