import functools
import sys

import pytest
import torch
import yaml
from gymnasium.wrappers import TransformReward
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

from botorch_risk.core.errors import InputError
from botorch_risk.rl import SB3Trainer
from botorch_risk.rl._expressions import as_expression, read_expression

PPO = """
default: &shared
  policy: 'MlpPolicy'
  n_timesteps: !!float 1e3
  n_envs: 3
Pendulum-v1:
  <<: *shared
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  frame_stack: 2
  env_kwargs: {g: 2.0}
  env_wrapper:
    - gymnasium.wrappers.TimeLimit:
        max_episode_steps: 5
  callback:
    - stable_baselines3.common.callbacks.StopTrainingOnMaxEpisodes:
        max_episodes: 1000
  n_steps: 8
  batch_size: 12
  gamma: 0.9
  learning_rate: lin_1e-5
  ent_coef: 1e-6
  policy_kwargs: "dict(log_std_init=-2, activation_fn=nn.ReLU,
                       net_arch=dict(pi=[7, 7], vf=[7, 7]))"
"""


@pytest.fixture
def from_text(tmp_path):
    def read(text, algo="ppo", env="Pendulum-v1", **options):
        (tmp_path / "zoo.yml").write_text(text)
        return SB3Trainer.from_zoo(tmp_path / "zoo.yml", algo, env, **options)

    return read


def test_an_entry_is_the_baseline_and_holds_where_the_search_is_silent(
    from_text, built
):
    trainer = from_text(PPO, episodes=1)
    assert (trainer.steps, trainer.n_envs) == (999, 3)
    baseline = {"gamma": 0.9, "learning_rate": 1e-5, "n_steps": 8, "ent_coef": 1e-6}
    assert trainer.defaults().items() >= baseline.items()
    trainer({"learning_rate": 0.1}, 0, 3)
    model, env = built.models[-1], built.models[-1].get_env()
    assert model.lr_schedule(0.5) == pytest.approx(0.05) and model.gamma == 0.9
    assert model.policy.net_arch == [7, 7] and model.policy.log_std.item() == -2
    assert model.policy.activation_fn is torch.nn.ReLU
    assert env.observation_space.shape == (6,) and env.norm_obs and not env.norm_reward
    assert env.get_attr("g") == [2.0] * 3 and env.get_attr("_max_episode_steps")[0] == 5


def test_other_environments_get_the_default_entry_and_options_replace_it(from_text):
    trainer = from_text(PPO, env="CartPole-v1", steps=4096, n_envs=2, gamma=0.5)
    assert (trainer.steps, trainer.n_envs, trainer.fixed) == (4096, 2, {"gamma": 0.5})
    assert trainer.defaults()["n_steps"] == 2048  # For each environment, as in the Zoo.


def test_a_configuration_is_written_as_the_zoo_reads_it(from_text):
    trainer, winner = from_text(PPO), {"learning_rate": 2e-5, "net_depth": 1}
    text = trainer.to_zoo(winner)
    entry = yaml.safe_load(text)["Pendulum-v1"]
    assert eval(entry.pop("policy_kwargs"), {"nn": torch.nn}) == {
        "log_std_init": -2,
        "activation_fn": torch.nn.ReLU,
        "net_arch": [7],
    }
    expected = yaml.safe_load(PPO)["Pendulum-v1"]
    del expected["policy_kwargs"]
    assert entry == expected | {
        "n_timesteps": 999,
        "normalize": {"norm_obs": True, "norm_reward": False},
        "learning_rate": "lin_2e-05",
        "ent_coef": 1e-6,
    }
    assert from_text(text).to_zoo({}) == text


def test_action_noise_is_read_and_written(from_text, built):
    entry = {"policy": "MlpPolicy", "n_timesteps": 9, "n_envs": 1, "buffer_size": 9}
    entry |= {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.5}
    entry |= {"train_freq": [1, "episode"]}
    trainer = from_text(yaml.dump({"Pendulum-v1": entry}), "ddpg")
    noise = built.models[-1].action_noise
    assert type(noise) is OrnsteinUhlenbeckActionNoise and noise._sigma == [0.5]
    assert yaml.safe_load(trainer.to_zoo({})) == {"Pendulum-v1": entry}


def test_each_task_gets_an_entry():
    envs = ["CartPole-v1", "Acrobot-v1"]
    entries = yaml.safe_load(SB3Trainer("a2c", envs, 50).to_zoo({"gamma": 0.5}))
    assert {env: entry["gamma"] for env, entry in entries.items()} == (
        dict.fromkeys(envs, 0.5)
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("policy_kwargs: open('ran', 'w')", "would have to be evaluated"),
        ("normalize: dict(a=open('ran', 'w'))", "would have to be evaluated"),
        ("policy_kwargs: dict(net_arch=[64] * 2)", "would have to be evaluated"),
        ("policy_kwargs: dict(", "Cannot read policy_kwargs"),
        ("gamma: !!python/object/apply:open [ran, w]", "Cannot read"),
        ("env_wrapper: leaves_a_mark.Wrapper", "--import leaves_a_mark"),
        ("policy: leaves_a_mark.Policy", "--import leaves_a_mark"),
        ("callback: stable_baselines3.PPO", "no BaseCallback called PPO"),
        ("learning_rate: cos_0.1", "lin_3e-4"),
        ("gama: 0.9", "under Pendulum-v1: PPO has no parameter 'gama'"),
        ("gamma: 0.9", "no n_timesteps"),
    ],
)
def test_nothing_in_a_file_is_run_and_faults_are_named(
    from_text, tmp_path, monkeypatch, line, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "leaves_a_mark.py").write_text("open('ran', 'w').close()")
    with pytest.raises(InputError, match=message):
        from_text(f"Pendulum-v1:\n  {line}")
    assert not (tmp_path / "ran").exists()


def test_a_file_without_the_entry_is_refused(from_text):
    with pytest.raises(InputError, match="no entry for Pendulum-v1"):
        from_text("CartPole-v1: {n_timesteps: 9}")


def test_a_module_that_the_user_imports_may_be_named(from_text, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own.py").write_text("import gymnasium\nclass W(gymnasium.Wrapper): 0")
    trainer = from_text("default: {env_wrapper: own.W}", steps=8, imports="own")
    assert trainer.wrappers == [sys.modules.pop("own").W]


@pytest.mark.parametrize(
    "options",
    [
        {"wrappers": lambda env: env},
        {"wrappers": functools.partial(TransformReward, func=abs)},
        {"learning_rate": lambda left: 0.1},
    ],
)
def test_what_a_file_cannot_hold_is_refused(options):
    with pytest.raises(InputError, match="cannot hold this"):
        SB3Trainer("a2c", "CartPole-v1", 8, **options).to_zoo({})


_LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)


@given(
    st.recursive(
        _LEAVES | st.text("a'\"\\\n()") | st.just(torch.nn.ELU),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.tuples(inner)
            | st.dictionaries(st.sampled_from(["pi", "class", "a b"]), inner)
        ),
        max_leaves=6,
    )
)
def test_an_expression_means_the_same_to_us_and_to_python(value):
    text = as_expression("x", value)
    assert read_expression("x", text) == value == eval(text, {"nn": torch.nn})
