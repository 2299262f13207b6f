"""Control tasks. A `start` fills a state array, and a `step` changes it in place."""

import numpy as np

from benchmarks.live.learners.common import below, clip, compiled

CATCH_SIZE = 7


@compiled
def scatter(state: np.ndarray, reach: float) -> None:
    """Start within `reach` of zero in every coordinate."""
    for i in range(len(state)):
        state[i] = np.random.uniform(-reach, reach)


@compiled
def cartpole_step(state: np.ndarray, action: int) -> bool:
    """Push the cart left or right, and say whether the pole is still up."""
    place, speed, angle, spin = state[0], state[1], state[2], state[3]
    sin, cos = np.sin(angle), np.cos(angle)
    push = (20 * action - 10 + 0.05 * spin**2 * sin) / 1.1
    turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    state[0] = place + 0.02 * speed
    state[1] = speed + 0.02 * (push - 0.05 * turn * cos / 1.1)
    state[2] = angle + 0.02 * spin
    state[3] = spin + 0.02 * turn
    return abs(state[0]) < 2.4 and abs(state[2]) < 0.21


@compiled
def mountain_car_start(state: np.ndarray) -> None:
    state[0], state[1] = np.random.uniform(-0.6, -0.4), 0


@compiled
def mountain_car_step(state: np.ndarray, action: int) -> bool:
    """Reverse, coast or drive, and say whether the car has reached the top."""
    pull = 0.001 * (action - 1) - 0.0025 * np.cos(3 * state[0])
    state[1] = clip(state[1] + pull, 0.07)
    state[0] += state[1]
    if state[0] < -1.2:
        state[0], state[1] = -1.2, 0
    return state[0] >= 0.5


@compiled
def pendulum_start(state: np.ndarray, angle: float) -> None:
    """The state is the angle's cosine and sine, a quarter of the spin, the angle."""
    state[0], state[1], state[2], state[3] = np.cos(angle), np.sin(angle), 0, angle


@compiled
def pendulum_step(state: np.ndarray, torque: float) -> float:
    """Advance a tenth of a second. The reward is 0 below, and 1 at rest on top."""
    spin = clip(4 * state[2] + 0.1 * (15 * state[1] + 9 * clip(torque, 1.0)), 8.0)
    pendulum_start(state, state[3] + 0.1 * spin)
    state[2] = spin / 4
    return (1 + state[0]) / 2 / (1 + state[2] ** 2)


@compiled
def acrobot_step(state: np.ndarray, torque: float) -> bool:
    """Advance a tenth of a second, and say whether the tip is a link above the axle.

    The state is the two joints' angles, then their spins.
    """
    upper, lower, spin1, spin2 = state[0], state[1], state[2], state[3]
    sin1, cos1, sin2, cos2 = np.sin(upper), np.cos(upper), np.sin(lower), np.cos(lower)
    whole, shared = 3.5 + cos2, 1.25 + cos2 / 2
    weight2 = 4.9 * (sin1 * cos2 + cos1 * sin2)
    load = weight2 + 14.7 * sin1 - sin2 * spin2 * (spin2 / 2 + spin1)
    turn2 = torque + shared / whole * load - sin2 * spin1**2 / 2 - weight2
    turn2 /= 1.25 - shared**2 / whole
    state[2] = clip(spin1 - 0.1 * (shared * turn2 + load) / whole, 4 * np.pi)
    state[3] = clip(spin2 + 0.1 * turn2, 9 * np.pi)
    state[0] += 0.1 * state[2]
    state[1] += 0.1 * state[3]
    return sin1 * sin2 - cos1 * cos2 - cos1 > 1


@compiled
def docking_step(state: np.ndarray, thrust: np.ndarray) -> float:
    """Steer a puck, whose state is its place and speed in a plane, on a hilltop.

    The reward is minus its distance from the summit.
    """
    for axis in range(2):
        force = 2 * clip(thrust[axis], 1.0) + 0.5 * state[axis]
        state[axis + 2] = 0.95 * state[axis + 2] + 0.2 * force
        state[axis] = clip(state[axis] + 0.2 * state[axis + 2], 3.0)
    return -np.sqrt(state[0] ** 2 + state[1] ** 2)


@compiled
def catch_start(state: np.ndarray, column: int) -> None:
    """The state is the ball's height and column, and the paddle's column."""
    state[0], state[1], state[2] = CATCH_SIZE - 1, column, CATCH_SIZE // 2


@compiled
def catch_step(state: np.ndarray, action: int) -> float:
    """Move the paddle. The reward is 1 or -1 when the ball lands, and 0 till then.

    One time in ten, a gust moves the ball, unless it is landing.
    """
    state[0] -= 1
    state[2] = min(max(state[2] + action - 1, 0), CATCH_SIZE - 1)
    if state[0] == 0:
        return 1.0 if state[1] == state[2] else -1.0
    if np.random.random() < 0.1:
        state[1] = min(max(state[1] + 2 * below(2) - 1, 0), CATCH_SIZE - 1)
    return 0.0
