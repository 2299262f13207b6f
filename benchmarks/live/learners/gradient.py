"""Policy gradients: REINFORCE on CartPole, and PPO on a docking task."""

import numpy as np

from benchmarks.live.learner import Learner
from benchmarks.live.learners import network as net
from benchmarks.live.learners.common import POINTS, begin, below, compiled
from benchmarks.live.learners.environments import cartpole_step, docking_step, scatter
from benchmarks.live.settings import doubling, integer, label, linear, log

_CARTPOLE_LIMIT, _DOCKING_LENGTH = 200, 16


@compiled
def _balance(
    policy: np.ndarray, states: np.ndarray, actions: np.ndarray, greedy: bool
) -> int:
    """Play and record an episode of CartPole, and return its length."""
    state, work, logit = np.empty(4), net.workspace(policy), np.empty(1)
    scatter(state, 0.05)
    for t in range(_CARTPOLE_LIMIT):
        for i in range(4):
            states[t, i] = state[i] * (5 if i == 2 else 1)
        net.forward(policy, net.SOFTSIGN, states[t], work, logit)
        luck = 0.5 if greedy else np.random.random()
        actions[t] = luck * (1 + np.exp(-logit[0])) < 1
        if not cartpole_step(state, actions[t]):
            return t + 1
    return _CARTPOLE_LIMIT


@compiled
def reinforce(
    seed: int,
    rate: float,
    horizon: float,
    episodes: int,
    entropy: float,
    baseline: int,
    width: int,
    scale: float,
) -> np.ndarray:
    """6,000 steps with Adam. The outcome is the greedy policy's episode length."""
    curve, policy = begin(seed), net.initial(4, width, 1, scale)
    gradient, adam = np.zeros_like(policy), net.moments(policy)
    work, logit = net.workspace(policy), np.empty(1)
    room = episodes * _CARTPOLE_LIMIT
    states, actions = np.empty((room, 4)), np.empty(room, np.int64)
    returns, steps, updates = np.empty(room), 0, 0
    for point in range(POINTS):
        while steps < 600 * (point + 1):
            n = 0
            for _ in range(episodes):
                length, ahead = _balance(policy, states[n:], actions[n:], False), 0.0
                for t in range(n + length - 1, n - 1, -1):
                    returns[t] = ahead = 1 + (1 - 1 / horizon) * ahead
                n += length
            centre = returns[:n].mean() if baseline > 0 else 0.0
            unit = returns[:n].std() + 1e-8 if baseline > 1 else 1.0
            for t in range(n):
                net.forward(policy, net.SOFTSIGN, states[t], work, logit)
                right = 1 / (1 + np.exp(-logit[0]))
                gain = (returns[t] - centre) / unit * (actions[t] - right)
                logit[0] = (entropy * logit[0] * right * (1 - right) - gain) / n
                net.backward(policy, states[t], work, logit, gradient)
            steps, updates = steps + n, updates + 1
            net.descend(policy, gradient, adam, updates, net.ADAM, rate)
        trials, total = 8 if point == POINTS - 1 else 1, 0
        for _ in range(trials):
            total += _balance(policy, states, actions, True)
        curve[point] = total / trials
    return curve


@compiled
def _dock(actor: np.ndarray, activation: int, episodes: int) -> float:
    """The mean reward of the policy without its noise."""
    state, thrust, work, total = np.empty(4), np.empty(2), net.workspace(actor), 0.0
    for _ in range(episodes):
        scatter(state, 1.0)
        for _ in range(_DOCKING_LENGTH):
            net.forward(actor, activation, state, work, thrust)
            total += docking_step(state, thrust)
    return total / (episodes * _DOCKING_LENGTH)


@compiled
def ppo(
    seed: int,
    rate: float,
    critic_rate: float,
    horizon: float,
    trace: float,
    clip_range: float,
    noise: float,
    rollout: int,
    batch: int,
    epochs: int,
    max_norm: float,
    activation: int,
    normalise: int,
) -> np.ndarray:
    """2,560 steps of a Gaussian policy. Adam trains the actor, and SGD the critic."""
    curve, discount = begin(seed), 1 - 1 / horizon
    actor, critic = net.initial(4, 16, 2, 0.5), net.initial(4, 16, 1, 0.5)
    actor_gradient, critic_gradient = np.zeros_like(actor), np.zeros_like(critic)
    adam, velocity, work = net.moments(actor), net.moments(critic), net.workspace(actor)
    states, actions = np.empty((rollout, 4)), np.empty((rollout, 2))
    surprise, advantages = np.empty(rollout), np.empty(rollout)
    targets, state, mean, value = (
        np.empty(rollout),
        np.empty(4),
        np.empty(2),
        np.empty(1),
    )
    updates = 0
    for point in range(POINTS):
        for _ in range(256 // rollout):
            for first in range(0, rollout, _DOCKING_LENGTH):
                scatter(state, 1.0)
                net.forward(critic, activation, state, work, value)
                for t in range(first, first + _DOCKING_LENGTH):
                    for i in range(4):
                        states[t, i] = state[i]
                    net.forward(actor, activation, state, work, mean)
                    surprise[t], targets[t] = 0, value[0]
                    for k in range(2):
                        luck = np.random.standard_normal()
                        actions[t, k] = mean[k] + noise * luck
                        surprise[t] += luck**2 / 2
                    reward = docking_step(state, actions[t])
                    net.forward(critic, activation, state, work, value)
                    advantages[t] = reward + discount * value[0] - targets[t]
                for t in range(first + _DOCKING_LENGTH - 2, first - 1, -1):
                    advantages[t] += discount * trace * advantages[t + 1]
            targets += advantages
            if normalise:
                advantages -= advantages.mean()
                advantages /= advantages.std() + 1e-8
            for _ in range(epochs * rollout // batch):
                for _ in range(batch):
                    t = below(rollout)
                    net.forward(actor, activation, states[t], work, mean)
                    z0 = (actions[t, 0] - mean[0]) / noise
                    z1 = (actions[t, 1] - mean[1]) / noise
                    ratio = np.exp(surprise[t] - (z0**2 + z1**2) / 2)
                    if (ratio - 1) * np.sign(advantages[t]) < clip_range:
                        pull = -advantages[t] * ratio / (noise * batch)
                        mean[0], mean[1] = pull * z0, pull * z1
                        net.backward(actor, states[t], work, mean, actor_gradient)
                    net.forward(critic, activation, states[t], work, value)
                    value[0] = (value[0] - targets[t]) / batch
                    net.backward(critic, states[t], work, value, critic_gradient)
                updates += 1
                net.limit_norm(actor_gradient, max_norm)
                net.descend(actor, actor_gradient, adam, updates, net.ADAM, rate)
                net.descend(
                    critic, critic_gradient, velocity, updates, net.SGD, critic_rate
                )
        if net.diverged(actor) or net.diverged(critic):
            break
        curve[point] = _dock(actor, activation, 40 if point == POINTS - 1 else 4)
    return curve


REINFORCE = Learner(
    "reinforce_cartpole",
    reinforce,
    0.0,
    (
        log("rate", 1e-4, 1.0),
        log("horizon", 2, 1000),
        integer("episodes", 1, 16),
        log("entropy", 1e-4, 1.0),
        label("baseline", ("none", "mean", "standardised")),
        doubling("width", 4, 32),
        log("scale", 0.03, 10),
        integer("log_interval", 1, 100, idle=True),
    ),
)
PPO = Learner(
    "ppo_docking",
    ppo,
    -4.25,
    (
        log("rate", 1e-4, 3e-3),
        log("critic_rate", 1e-4, 3e-2),
        log("horizon", 2, 200),
        linear("trace", 0.0, 1.0),
        linear("clip_range", 0.05, 0.5),
        log("noise", 0.1, 1.0),
        doubling("rollout", 64, 256),
        doubling("batch", 4, 32),
        integer("epochs", 1, 4),
        log("max_norm", 0.1, 100),
        label("activation", net.ACTIVATIONS),
        label("normalise", ("no", "yes")),
        log("target_kl", 1e-3, 1.0, idle=True),
        integer("workers", 1, 8, idle=True),
    ),
)
