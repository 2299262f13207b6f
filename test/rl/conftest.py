from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from botorch_risk.rl import SB3Trainer
from botorch_risk.rl._algorithms import Algorithm

OFF_POLICY = {"learning_starts": 8, "batch_size": 8, "buffer_size": 200}
SMALL = {
    "ppo": {"n_steps": 16, "batch_size": 8, "n_epochs": 1},
    "a2c": {"n_steps": 8},
    "dqn": OFF_POLICY,
    "sac": OFF_POLICY | {"train_freq": 8},
    "td3": OFF_POLICY | {"train_freq": 4},
    "ddpg": OFF_POLICY | {"train_freq": 8},
}
CONTINUOUS = ("sac", "td3", "ddpg", "tqc", "crossq")


class Toy(gym.Env):
    """Random observations, with rewards that reveal any change of action or seed."""

    def __init__(self, observations=None, actions=None, length=5, reward=None):
        self.observation_space = observations or spaces.Box(-1, 1, (3,))
        self.action_space = actions or spaces.Discrete(4)
        self.length, self.reward = length, reward
        self.seeds, self.steps, self.closed = [], 0, False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.seeds.append(seed)
            self.observation_space.seed(seed)
        self.age = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        self.age += 1
        # Careless environments draw from the global generator.
        reward = float(np.sum(action)) * self.np_random.random() + np.random.random()
        reward = self.reward(self) if self.reward else reward
        done = self.age == self.length
        return self.observation_space.sample(), reward, done, False, {}

    def close(self):
        self.closed = True


@pytest.fixture(autouse=True)
def no_litter(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path_factory.getbasetemp()))


@pytest.fixture
def toy():
    """Makes a factory of `Toy`s, whose `made` lists what it has returned."""

    def factory(**options):
        def make():
            make.made.append(Toy(**options))
            return make.made[-1]

        make.made = []
        return make

    return factory


@pytest.fixture
def small(toy):
    """Makes a trainer whose runs take a fraction of a second."""

    def trainer(algo="ppo", env=None, steps=64, **options):
        if env is None:
            continuous = algo in CONTINUOUS
            env = toy(actions=spaces.Box(-2, 2, (2,)) if continuous else None)
        defaults = SMALL[Algorithm(algo).family] | {"episodes": 2, "net_width": 8}
        return SB3Trainer(algo, env, steps, **(defaults | options))

    return trainer


@pytest.fixture
def built(monkeypatch):
    """The models that trainers build, and a comparison of two models' weights."""
    models = []
    build = Algorithm.build

    def recording(*arguments):
        models.append(build(*arguments))
        return models[-1]

    def same(first, second):
        pairs = zip(first.policy.parameters(), second.policy.parameters(), strict=True)
        return all(torch.equal(a, b) for a, b in pairs)

    monkeypatch.setattr(Algorithm, "build", recording)
    return SimpleNamespace(models=models, same=same)
