import functools
import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TimeLimit
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecCheckNan


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def execute(source, **names):
    exec(source, names)
    return names["model"]


@pytest.mark.parametrize(
    ("algo", "env", "options", "parameters"),
    [
        ("ppo", "CartPole-v1", {}, {"learning_rate": np.float64(0.1) / 3}),
        ("ppo", "CartPole-v1", {"steps": 70}, {"max_grad_norm": math.inf}),
        ("ppo", "Blackjack-v1", {"steps": 80, "n_envs": 2}, {}),
        ("a2c", "Blackjack-v1", {"policy_kwargs": {"activation_fn": torch.nn.ELU}}, {}),
        ("a2c", functools.partial(gym.make, "Pendulum-v1", g=2.0), {}, {}),
        ("dqn", "CartPole-v1", {"learning_rate": LinearSchedule(0.1, 0, 1)}, {}),
        ("dqn", "CartPole-v1", {"train_freq": (1, "episode")}, {"n_steps": 3}),
        ("sac", "Pendulum-v1", {"n_envs": 2}, {"ent_coef": "auto_0.1"}),
        ("td3", "Pendulum-v1", {}, {"action_noise_std": 0.3}),
        (
            "ppo",
            "Pendulum-v1",
            {
                "env_kwargs": {"g": 2.0},
                "wrappers": functools.partial(TimeLimit, max_episode_steps=9),
                "vec_wrappers": VecCheckNan,
                "n_envs": 2,
            },
            {"normalize": True, "frame_stack": 2, "learning_rate_schedule": "linear"},
        ),
    ],
)
def test_the_snippet_trains_the_same_weights(
    small, built, algo, env, options, parameters
):
    trainer = small(algo, env, episode_limit=3, **options)
    trainer(parameters, 7)
    assert built.same(built.models[-1], execute(trainer.snippet(parameters, 7)))


def test_the_two_extra_parameters_reach_the_model(small):
    trainer = small("td3", "Pendulum-v1", steps=4, net_width=11)
    model = execute(trainer.snippet({"action_noise_std": 0.3}))
    assert model.policy.net_arch == [11, 11]
    assert model.action_noise._sigma.tolist() == [0.3]


def test_values_with_no_source_are_left_to_define(small, built):
    def schedule(remaining):
        return 0.01 * remaining

    trainer = small(learning_rate=schedule)
    trainer({}, 0)
    source = trainer.snippet({})
    assert "# Define as for the trainer: make_env, learning_rate\n" in source
    model = execute(source, make_env=trainer.env, learning_rate=schedule)
    assert built.same(built.models[-1], model)


def test_text_with_quotes_stays_text(small):
    text = 'it\'s a "log"\\\n'
    source = small(env="CartPole-v1").snippet({"tensorboard_log": text})
    assert execute(source.partition("model.learn")[0]).tensorboard_log == text
