"""Which algorithms are taken, and what their parameters become."""

import math
import sys

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces

from botorch_risk.rl import SB3Trainer
from test.rl.conftest import CONTINUOUS, OFF_POLICY, Toy

ROLLOUTS = {"n_steps": 8, "batch_size": 8}


class Masked(Toy):
    """Only one action is valid at a time, and any other raises."""

    def action_masks(self):
        return np.arange(4) == self.age % 4

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


class Mine(sb3.A2C):
    def __init__(self, policy, env, learning_rate=1e-3, bonus=0.0, **keywords):
        super().__init__(policy, env, learning_rate, **keywords)
        self.bonus = bonus


@pytest.mark.parametrize(
    ("algo", "own", "tiny"),
    [
        ("TQC", "top_quantiles_to_drop_per_net", OFF_POLICY),
        ("CrossQ", "learning_starts", OFF_POLICY | {"net_width": 8}),
        ("QRDQN", "n_quantiles", OFF_POLICY),
        ("TRPO", "target_kl", ROLLOUTS),
        ("RecurrentPPO", "lstm_hidden_size", ROLLOUTS),
        ("MaskablePPO", "clip_range", ROLLOUTS),
        ("ARS", "delta_std", {"n_delta": 1}),
    ],
)
def test_sb3_contrib_trains_in_its_default_spaces(built, algo, own, tiny):
    def env():
        actions = spaces.Box(-1, 1) if algo.lower() in CONTINUOUS else None
        return Masked() if algo == "MaskablePPO" else Toy(actions=actions)

    trainer = SB3Trainer(algo, env, 12, evaluations=1, episodes=3, eval_envs=2)
    space = trainer.search_space({})
    corner = {k: v.get("choice", v.get("range"))[0] for k, v in space.items()}
    assert own in space and trainer.defaults().keys() == space.keys()
    assert math.isfinite(trainer(corner | tiny, 0).final)
    assert type(built.models[-1]).__name__ == algo and built.models[-1]._n_updates


def test_a_missing_sb3_contrib_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sb3_contrib", None)
    with pytest.raises(ImportError, match="pip install sb3-contrib"):
        SB3Trainer("tqc", "Pendulum-v1", 100)


def test_a_subclass_has_its_own_parameters_and_its_bases_space(small, built):
    trainer = small(Mine)
    trainer({"bonus": 0.5, "gamma": 0.7, "learning_rate_schedule": "linear"}, 0, 8)
    model = built.models[-1]
    assert (type(model), model.bonus, model.gamma) == (Mine, 0.5, 0.7)
    assert model.lr_schedule(0.5) == pytest.approx(5e-4)
    assert trainer.search_space() == small("a2c").search_space()
    assert trainer.identity != small("a2c").identity


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac", "td3", "ddpg"])
def test_the_defaults_build_sb3s_own_network(built, algo):
    env = "CartPole-v1" if algo == "dqn" else "Pendulum-v1"
    trainer = SB3Trainer(algo, env, 4096, episodes=1, episode_limit=1)
    more = {
        "net_depth": {"range": [1, 3]},
        "activation_fn": {"choice": ["elu", "relu"]},
    }
    if algo in CONTINUOUS:
        more["n_critics"] = {"range": [1, 3]}
    trainer(trainer.defaults(trainer.search_space(more)), 0, 1)
    plain = getattr(sb3, algo.upper())("MlpPolicy", env, device="cpu")
    assert repr(built.models[-1].policy) == repr(plain.policy)


def test_the_network_and_the_schedules_can_be_tuned(built):
    parameters = {
        "net_width": 5,
        "net_depth": 3,
        "activation_fn": "elu",
        "log_std_init": -2.0,
        "learning_rate": 0.01,
        "learning_rate_schedule": "linear",
        "clip_range_schedule": "linear",
    }
    fixed = {"policy_kwargs": {"ortho_init": False}, "episodes": 1, "episode_limit": 1}
    SB3Trainer("ppo", "Pendulum-v1", 64, **fixed)(parameters, 0, 1)
    model, policy = built.models[-1], built.models[-1].policy
    assert (policy.net_arch, policy.activation_fn) == ([5] * 3, torch.nn.ELU)
    assert policy.log_std.item() == -2 and not policy.ortho_init
    assert [model.lr_schedule(left) for left in (1, 0.25, 0)] == pytest.approx(
        [0.01, 0.0025, 0]
    )
    assert model.clip_range(0.5) == pytest.approx(0.1)


def test_a_run_replaces_the_trainers_defaults_and_keeps_the_rest(built):
    own = {"gamma": 0.5, "policy_kwargs": {"net_arch": [9, 3], "log_std_init": -1.0}}
    trainer = SB3Trainer("a2c", "Pendulum-v1", 8, episode_limit=1, defaults=own)
    assert built.models[-1].policy.net_arch == [9, 3]
    trainer({"net_width": 4}, 0, 1)
    model = built.models[-1]
    assert (model.policy.net_arch, model.gamma) == ([4, 4], 0.5)
    assert model.policy.log_std.item() == -1
