"""Value learning with replay: tile coding on MountainCar, and DQN on Catch."""

import numpy as np

from benchmarks.live.learner import Learner
from benchmarks.live.learners import network as net
from benchmarks.live.learners.common import POINTS, begin, below, clip, compiled
from benchmarks.live.learners.environments import (
    CATCH_SIZE,
    catch_start,
    catch_step,
    mountain_car_start,
    mountain_car_step,
)
from benchmarks.live.settings import doubling, integer, label, linear, log

_CAR_LIMIT, _CAR_STEPS, _CATCH_STEPS = 300, 8000, 3200


@compiled
def _locate(state: np.ndarray, tiles: int, active: np.ndarray) -> None:
    """Write the state's tile in each tiling to `active`."""
    place, speed = (state[0] + 1.2) / 1.8 * tiles, (state[1] + 0.07) / 0.1401 * tiles
    n = len(active)
    for k in range(n):
        shift = (3 * k + 0.5) / n
        row, column = int(place + k / n), int(speed + shift - int(shift))
        active[k] = (k * (tiles + 1) + row) * (tiles + 1) + column


@compiled
def _best(weights: np.ndarray, active: np.ndarray) -> tuple[int, float]:
    """The greedy action at some tiles, and its value."""
    back = stay = ahead = 0.0
    for k in range(len(active)):
        back += weights[active[k], 0]
        stay += weights[active[k], 1]
        ahead += weights[active[k], 2]
    if ahead >= back and ahead >= stay:
        return 2, ahead
    return (0, back) if back >= stay else (1, stay)


@compiled
def _climb(weights: np.ndarray, tiles: int, tilings: int, episodes: int) -> float:
    """Minus the mean steps that the greedy policy takes to the top."""
    state, active, steps = np.empty(2), np.empty(tilings, np.uint16), 0
    for _ in range(episodes):
        mountain_car_start(state)
        for _ in range(_CAR_LIMIT):
            steps += 1
            _locate(state, tiles, active)
            if mountain_car_step(state, _best(weights, active)[0]):
                break
    return -steps / episodes


@compiled
def tile_coding(
    seed: int,
    rate: float,
    horizon: float,
    epsilon: float,
    tilings: int,
    tiles: int,
    replays: int,
    memory: float,
    start_value: float,
) -> np.ndarray:
    """8,000 steps of Q-learning; `rate` is that of each tiling's weight."""
    curve, discount = begin(seed), 1 - 1 / horizon
    weights = np.full((tilings * (tiles + 1) ** 2, 3), start_value / tilings)
    before = np.empty((_CAR_STEPS, tilings), np.uint16)
    after = np.empty_like(before)
    actions, ended = np.empty(_CAR_STEPS, np.uint8), np.empty(_CAR_STEPS, np.bool_)
    state, age, stretch = np.empty(2), 0, _CAR_STEPS // POINTS
    mountain_car_start(state)
    for point in range(POINTS):
        for t in range(point * stretch, (point + 1) * stretch):
            _locate(state, tiles, before[t])
            explore = np.random.random() < epsilon
            actions[t] = below(3) if explore else _best(weights, before[t])[0]
            ended[t], age = mountain_car_step(state, int(actions[t])), age + 1
            _locate(state, tiles, after[t])
            if ended[t] or age == 1000:
                mountain_car_start(state)
                age = 0
            for replay in range(replays + 1):
                s = t - below(min(t + 1, int(memory))) if replay else t
                error = -1.0 if ended[s] else discount * _best(weights, after[s])[1] - 1
                for k in range(tilings):
                    error -= weights[before[s, k], actions[s]]
                for k in range(tilings):
                    weights[before[s, k], actions[s]] += rate * error
        if net.diverged(weights):
            break
        curve[point] = _climb(weights, tiles, tilings, 10 if point == POINTS - 1 else 1)
    return curve


@compiled
def _see(state: np.ndarray, view: np.ndarray) -> None:
    for i in range(3):
        view[i] = state[i] * 4 / (CATCH_SIZE - 1) - 2


@compiled
def _catches(weights: np.ndarray, activation: int, rounds: int) -> float:
    """The share of balls that the greedy policy catches, from every column."""
    state, view, q = np.empty(3), np.empty(3), np.empty(3)
    work, caught = net.workspace(weights), 0
    for episode in range(rounds * CATCH_SIZE):
        catch_start(state, episode % CATCH_SIZE)
        while state[0] > 0:
            _see(state, view)
            net.forward(weights, activation, view, work, q)
            caught += catch_step(state, q.argmax()) > 0
    return caught / (rounds * CATCH_SIZE)


@compiled
def dqn(
    seed: int,
    rate: float,
    optimiser: int,
    discount: float,
    epsilon: float,
    annealing: float,
    memory: float,
    batch: int,
    target_period: float,
    width: int,
    activation: int,
    loss: int,
) -> np.ndarray:
    """3,200 steps, each of which pays for four replayed transitions."""
    curve, weights = begin(seed), net.initial(3, width, 3, 1.0)
    target, gradient = weights.copy(), np.zeros_like(weights)
    moments, work = net.moments(weights), net.workspace(weights)
    before, after = np.empty((_CATCH_STEPS, 3)), np.empty((_CATCH_STEPS, 3))
    actions, rewards = np.empty(_CATCH_STEPS, np.int64), np.empty(_CATCH_STEPS)
    state, q, updates, stretch = np.zeros(3), np.empty(3), 0, _CATCH_STEPS // POINTS
    for point in range(POINTS):
        for t in range(point * stretch, (point + 1) * stretch):
            if state[0] == 0:
                catch_start(state, below(CATCH_SIZE))
            _see(state, before[t])
            net.forward(weights, activation, before[t], work, q)
            chance = max(epsilon, 1 - t / (annealing * _CATCH_STEPS))
            actions[t] = below(3) if np.random.random() < chance else q.argmax()
            rewards[t] = catch_step(state, actions[t])
            _see(state, after[t])
            if t % int(target_period) == 0:
                target = weights.copy()
            if (t + 1) % (batch // 4):
                continue
            for _ in range(batch):
                s = t - below(min(t + 1, int(memory)))
                goal = rewards[s]
                if goal == 0:
                    net.forward(target, activation, after[s], work, q)
                    goal = discount * max(q[0], q[1], q[2])
                net.forward(weights, activation, before[s], work, q)
                error = q[actions[s]] - goal
                q[0] = q[1] = q[2] = 0
                q[actions[s]] = (clip(error, 1.0) if loss else error) / batch
                net.backward(weights, before[s], work, q, gradient)
            updates += 1
            net.descend(weights, gradient, moments, updates, optimiser, rate)
        if net.diverged(weights):
            break
        curve[point] = _catches(weights, activation, 15 if point == POINTS - 1 else 2)
    return curve


TILE_CODING = Learner(
    "tiles_mountain_car",
    tile_coding,
    -float(_CAR_LIMIT),
    (
        log("rate", 3e-3, 0.5),
        log("horizon", 10, 1000),
        log("epsilon", 1e-3, 0.5),
        integer("tilings", 1, 10),
        integer("tiles", 2, 16),
        integer("replays", 0, 6),
        log("memory", 10, _CAR_STEPS),
        linear("start_value", -100, 20),
        label("storage", ("list", "array", "disk"), idle=True),
    ),
)
DQN = Learner(
    "dqn_catch",
    dqn,
    0.0,
    (
        log("rate", 1e-4, 0.3),
        label("optimiser", net.OPTIMISERS),
        linear("discount", 0.5, 1.0),
        log("epsilon", 0.01, 0.5),
        linear("annealing", 0.01, 1.0),
        log("memory", 20, _CATCH_STEPS),
        doubling("batch", 4, 64),
        log("target_period", 1, 500),
        doubling("width", 8, 64),
        label("activation", net.ACTIVATIONS),
        label("loss", ("squared", "huber")),
        linear("priority_exponent", 0.0, 1.0, idle=True),
    ),
)
