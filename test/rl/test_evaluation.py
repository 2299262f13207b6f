"""What a run reports, against plain SB3 on the files that the run saved."""

import json
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from botorch_risk import tune
from botorch_risk.rl import SB3Trainer

SHORT = {"max_episode_steps": 12}
LEARNING = {"learning_rate": 0.05}


def pendulum():
    return gym.make("Pendulum-v1", **SHORT)


def score(folder, env, algorithm=PPO):
    model, returns = algorithm.load(folder / "model.zip", device="cpu"), []
    for seed in json.loads((folder / "run.json").read_text())["episode_seeds"]:
        env.seed(seed)
        returns.append(evaluate_policy(model, env, 1)[0])
    return pytest.approx(np.mean(returns), rel=1e-5)


@pytest.mark.parametrize(("frames", "steps"), [(1, None), (3, 48)])
def test_the_saved_model_scores_what_was_reported_on_its_frozen_statistics(
    small, tmp_path, frames, steps
):
    trainer = small(
        env="Pendulum-v1", env_kwargs=SHORT, n_envs=2, episodes=3, eval_envs=2
    )
    parameters = LEARNING | {"normalize": True, "frame_stack": frames, "gamma": 0.9}
    value = trainer(parameters, 0, steps, folder=tmp_path).final
    env = VecNormalize.load(tmp_path / "vecnormalize.pkl", make_vec_env(pendulum))
    assert (int(env.obs_rms.count), env.gamma) == ((steps or 64) + 2, 0.9)
    env.training = False
    assert value == score(tmp_path, VecFrameStack(env, frames))
    fresh = VecNormalize(make_vec_env(pendulum))
    assert value != score(tmp_path, VecFrameStack(fresh, frames))


def test_gymnasiums_wrappers_are_frozen_too_and_returns_stay_raw(small, tmp_path):
    def normalised():
        return wrappers.NormalizeReward(wrappers.NormalizeObservation(pendulum()))

    value = small(env=normalised)(LEARNING, 0, folder=tmp_path).final
    env = wrappers.NormalizeObservation(pendulum())
    (env.obs_rms,) = pickle.loads((tmp_path / "obs_rms.pkl").read_bytes())
    env.update_running_mean = False
    assert int(env.obs_rms.count) == 64 + 6  # The steps and the resets.
    assert value == score(tmp_path, make_vec_env(lambda: env))


def test_a_recurrent_policy_keeps_its_state_within_an_episode(tmp_path):
    tiny = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "lstm_hidden_size": 4}
    trainer = SB3Trainer("ppo_lstm", pendulum, 16, evaluations=1, episodes=2, **tiny)
    value = trainer(LEARNING, 0, folder=tmp_path).final
    assert value == score(tmp_path, make_vec_env(pendulum), RecurrentPPO)


def test_returns_are_the_environments_own_whatever_wrappers_do(small, toy):
    class Lives(gym.Wrapper):
        """Ends an episode at each step, and restarts only a game that is over."""

        over = True

        def reset(self, **options):
            if self.over:
                return super().reset(**options)
            return self.observation_space.sample(), {}

        def step(self, action):
            seen, reward, self.over, _, info = super().step(action)
            return seen, np.sign(reward), True, False, info

    env = toy(reward=lambda env: 3.0)
    assert small(env=env, wrappers=Lives)({}, 0).values == (15,) * 4
    assert small(env=env, wrappers=Lives, episode_limit=2)({}, 0).values == (6,) * 4


def test_a_diverged_run_saves_nothing(small, tmp_path):
    curve = small("dqn", steps=256)({"learning_rate": 1e30}, 0, folder=tmp_path)
    assert math.isnan(curve.final) and not list(tmp_path.iterdir())


def test_a_model_that_cannot_be_saved_does_not_cost_the_run(small, tmp_path):
    (tmp_path / "file").touch()
    trainer = small(steps=16, evaluations=1)
    with pytest.warns(UserWarning, match="Cannot save the model"):
        assert math.isfinite(trainer({}, 0, folder=tmp_path / "file").final)


def test_a_study_keeps_the_winners_model(small, tmp_path):
    trainer = small(env=pendulum, steps=16, evaluations=1)
    space = {"gamma": {"range": [0.9, 1.0]}}
    study = tune(trainer, space, 1, folder=tmp_path, progress=False)
    (folder,) = study.folders
    assert study.runs.value[0] == score(folder, make_vec_env(pendulum))
