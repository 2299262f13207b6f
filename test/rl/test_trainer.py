import functools
import gc
import math
import pickle
import random
import runpy
import subprocess
import sys
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, EveryNTimesteps
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.utils import LinearSchedule

import botorch_risk.rl
from botorch_risk import tune
from botorch_risk.core.errors import InputError
from botorch_risk.rl import ALGORITHMS, SB3Trainer


def test_ppo_learns_to_balance_the_pole():
    trainer = SB3Trainer("PPO", "CartPole-v1", 4096, n_envs=8, episodes=3)
    parameters = {"n_steps": 32, "batch_size": 256, "n_epochs": 4}
    curve = trainer(parameters | {"learning_rate": 3e-3}, 0)
    assert curve.steps == (1024, 2048, 3072, 4096)
    assert curve.final > 60  # random actions score about 22
    assert curve.seconds > 0


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_the_seed_alone_decides_the_curve(small, algo):
    trainer = small(algo)
    first, other, again = (trainer({}, seed).values for seed in (1, 2**31 - 1, 1))
    assert first == again != other


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_short_run_is_a_prefix_of_the_full_run(small, built, algo):
    schedule = LinearSchedule(0.05, 0.0, 1.0)
    trainer = small(algo, learning_rate=schedule)
    full, short = trainer({}, 3), trainer({}, 3, steps=48)
    assert short.steps == full.steps[:3]
    assert short.values == full.values[:3]
    assert built.models[-1]._current_progress_remaining == 0.25


def test_a_short_dqn_run_explores_on_the_full_schedule(small, built):
    trainer = small("dqn", exploration_fraction=1.0, exploration_final_eps=0.0)
    trainer({}, 0, steps=16)
    assert built.models[-1].exploration_rate == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("algo", "options", "asked", "taken"),
    [
        ("ppo", {}, None, 70),
        ("ppo", {}, 21, 21),
        ("ppo", {"n_envs": 2}, 21, 20),
        ("dqn", {"train_freq": (1, "episode")}, 23, 23),
    ],
)
def test_training_takes_exactly_the_steps_reported(small, algo, options, asked, taken):
    trainer = small(algo, steps=70, **options)
    trainer.env.made.clear()
    assert trainer({}, 0, asked).steps[-1] == taken
    assert sum(env.steps for env in trainer.env.made[: trainer.n_envs]) == taken


def test_each_point_follows_the_update_due_at_its_step(small, toy):
    env = toy(actions=spaces.Box(-2, 2, (2,)))
    curve = small(env=env, steps=32, evaluations=32)({}, 0)
    changes = np.array(curve.steps[1:])[np.diff(curve.values) != 0]
    assert changes.tolist() == [16, 32]


def test_a_run_too_short_for_any_update_warns(small):
    with pytest.warns(UserWarning, match="no update in 8 steps"):
        small(steps=8)({}, 0)


def test_evaluation_does_not_disturb_training(small, built):
    models = []
    for evaluations, episodes in [(1, 1), (8, 12)]:
        small(evaluations=evaluations, episodes=episodes)({}, 0)
        models.append(built.models[-1])
    assert built.same(*models)


def test_no_two_episodes_of_neighbouring_runs_share_a_seed(small):
    trainer = small(n_envs=2, episodes=12, evaluations=1)
    trainer({}, 0), trainer({}, 1)
    seeds = [seed for env in trainer.env.made for seed in env.seeds]
    assert len(seeds) == len(set(seeds)) == 2 * (2 + 12)


def test_a_point_is_the_mean_return_of_all_episodes(small, toy):
    trainer = small(env=toy(reward=lambda env: env.seeds[-1] % 7), episodes=13)
    trainer.env.made.clear()
    value = trainer({}, 0, steps=16).final
    seeds = [seed for env in trainer.env.made[1:] for seed in env.seeds]
    assert value == pytest.approx(5 * sum(seed % 7 for seed in seeds) / 13)


def test_the_callers_global_state_is_kept_and_has_no_effect(small):
    def state():
        return (
            random.getstate(),
            pickle.dumps(np.random.get_state()),
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
            torch.get_default_dtype(),
        )

    expected = small()({}, 0).values
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    torch.set_default_dtype(torch.float64)
    try:
        random.random(), np.random.random(), torch.rand(1)
        before = state()
        with torch.no_grad():
            assert small()({}, 0).values == expected
        assert state() == before
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)


def test_runs_in_threads_give_the_same_curves(small):
    trainer = small()
    with ThreadPoolExecutor(2) as pool:
        curves = list(pool.map(trainer, [{}, {}], [0, 0]))
    assert curves[0].values == curves[1].values == trainer({}, 0).values


def test_a_run_changes_none_of_the_fixed_values(small):
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(2), np.ones(2))
    trainer = small("sac", action_noise=noise, policy_kwargs={"n_critics": 1})
    trainer({}, 0)
    assert trainer.fixed["policy_kwargs"] == {"n_critics": 1}
    assert not trainer.fixed["action_noise"].noise_prev.any()


def test_a_run_leaves_no_temporary_files(small, tmp_path, monkeypatch):
    trainer = small()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    trainer({}, 0)
    assert not list(tmp_path.iterdir())


def test_a_new_process_repeats_a_run_without_ax_or_the_registration(small):
    gym.register("Mine-v0", gym.spec("CartPole-v1").entry_point, max_episode_steps=30)
    try:
        trainer = small(env="Mine-v0")
    finally:
        del gym.registry["Mine-v0"]
    code = (
        "import pickle, sys; trainer = pickle.load(sys.stdin.buffer); "
        "print(trainer({}, 5).values, 'ax' in sys.modules)"
    )
    worker = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(trainer), capture_output=True
    )
    assert worker.stdout.decode().strip() == f"{trainer({}, 5).values} False"


def test_environments_are_closed_after_a_run_and_after_an_error(small, toy):
    env = toy(reward=lambda env: 1 / (env.steps - 40))
    trainer = small(env=env, n_envs=1)
    trainer({}, 0, steps=16)
    with pytest.raises(ZeroDivisionError):
        trainer({}, 0)
    with pytest.raises(InputError):
        small("sac", env)
    assert env.made and all(made.closed for made in env.made)


def test_diverged_weights_give_nan_and_end_the_run(small):
    curve = small("dqn", steps=256)({"learning_rate": 1e30}, 0)
    assert curve.steps == (64,)
    assert math.isnan(curve.final)


def test_an_infinite_return_gives_nan(small, toy):
    env = toy(reward=lambda env: math.inf if env.seeds[-1] >= 2**31 else 1.0)
    assert math.isnan(small(env=env)({}, 0).values[-1])


def test_nan_observations_give_nan(small, toy):
    def env():
        return gym.wrappers.TransformObservation(toy()(), lambda x: x * np.nan, None)

    assert math.isnan(small("dqn", env)({}, 0, steps=4).final)


def test_an_endless_episode_is_cut(small, toy, monkeypatch):
    monkeypatch.setattr("botorch_risk.rl._evaluation._DEFAULT_EPISODE_LIMIT", 20)
    endless = toy(length=None, reward=lambda env: 1.0)
    with pytest.warns(UserWarning, match="no time limit"):
        assert small(env=endless)({}, 0).final == 20
    assert small(env=endless, episode_limit=7)({}, 0).final == 7
    limited = small(env=lambda: gym.wrappers.TimeLimit(endless(), 30))
    assert limited({}, 0).final == 30


@pytest.mark.parametrize(
    ("observations", "policy"),
    [
        (spaces.Discrete(3), "MlpPolicy"),
        (spaces.Discrete(3, start=-1), "MlpPolicy"),
        (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]), "MlpPolicy"),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), "MlpPolicy"),
        (spaces.Box(0, 255, (36, 36, 3), np.uint8), "CnnPolicy"),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1)), "MultiInputPolicy"),
    ],
)
def test_the_policy_suits_the_observations(small, toy, observations, policy):
    trainer = small(env=toy(observations=observations), steps=16, evaluations=1)
    assert trainer.policy == policy
    assert math.isfinite(trainer({}, 0).final)


def test_an_image_buffer_holds_only_the_run(toy, built):
    env = toy(observations=spaces.Box(0, 255, (84, 84, 4), np.uint8))
    SB3Trainer("dqn", env, 50)
    assert built.models[-1].buffer_size == 50


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algo": "dreamer"}, "Unknown algorithm"),
        ({"env": "CartPol-v1"}, "Cannot make the environment"),
        ({"env": 3}, "gymnasium id or a function"),
        ({"env": lambda: "CartPole-v1"}, "must return a single"),
        ({"algo": "sac"}, "only supports"),
        ({"algo": "dqn", "env": "Pendulum-v1"}, "only supports"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"steps": 1e4}, "steps must be an integer"),
        ({"n_envs": 3}, "multiple of n_envs"),
        ({"algo": "dqn", "n_envs": 2, "train_freq": (1, "episode")}, "n_envs = 1"),
        ({"episodes": 0}, "episodes"),
        ({"evaluations": 0}, "evaluations"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "not available"),
        ({"policy": "LstmPolicy"}, "LstmPolicy"),
        ({"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ({"seed": 1}, "set by the trainer"),
        ({"n_epochs": 4.0}, "n_epochs must be int"),
        ({"n_epochs": 0}, "n_epochs must be at least 1"),
        ({"gamma": "0.9"}, "gamma must be float"),
        ({"gamma": math.nan}, "NaN"),
        ({"gamma": 0.9, "fixed": {"gamma": 0.8}}, "both"),
        ({"net_width": 8, "policy_kwargs": {"net_arch": [4]}}, "not both"),
        ({"policy_kwargs": {"depth": 2}}, "depth"),
        ({"net_depth": 0}, "net_depth must be at least 1"),
        ({"activation_fn": "rleu"}, "one of tanh, relu"),
        ({"learning_rate_schedule": "cosine"}, "one of constant, linear"),
        ({"clip_range_vf_schedule": "linear"}, "linear schedule, clip_range_vf"),
        ({"normalize": {"norm_ob": False}}, "norm_obs"),
        ({"fixed": {"n_envs": 2}}, "argument of the trainer"),
        ({"env_kwargs": {"gravity": 3}}, "gravity"),
        ({"env_kwargs": "g=3"}, "env_kwargs must be a dict"),
        ({"wrappers": lambda env: None}, "returned None"),
        ({"callback": lambda: 3}, "BaseCallback"),
        ({"imports": "no_such_module"}, "Cannot import no_such_module"),
        ({"env": ["CartPole-v1"] * 2}, "different gymnasium ids"),
        ({"env": []}, "different gymnasium ids"),
        ({"algo": "dqn", "env": ["CartPole-v1", "Pendulum-v1"]}, "on 'Pendulum-v1'"),
        ({"algo": "maskableppo"}, "action_masks"),
    ],
)
def test_bad_input_is_refused_at_construction(changes, message):
    arguments = {"algo": "ppo", "env": "CartPole-v1", "steps": 100} | changes
    with pytest.raises(InputError, match=message):
        SB3Trainer(**arguments)


def test_a_factory_that_reuses_one_environment_is_refused(toy):
    env = toy()()
    with pytest.raises(InputError, match="same environment twice"):
        SB3Trainer("ppo", lambda: env, 100)


def test_actions_that_do_not_start_at_zero_are_refused(toy):
    with pytest.raises(InputError, match="start at 0"):
        SB3Trainer("ppo", toy(actions=spaces.Discrete(3, start=-1)), 100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (({"tau": 0.1}, 0), "no parameter 'tau'"),
        (({"n_steps": 8}, 0), "holds 'n_steps' fixed"),
        (({}, -1), "seed"),
        (({}, 2**31), "seed"),
        (({}, 0, 65), "at most"),
        (({}, 0, 0), "at least"),
    ],
)
def test_a_bad_call_is_refused_before_any_training(small, call, message):
    trainer = small()
    trainer.env.made.clear()
    with pytest.raises(InputError, match=message):
        trainer(*call)
    assert not trainer.env.made


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ImportError, match=r"\[rl\]"):
        runpy.run_path(botorch_risk.rl.__file__)


def test_the_identity_tells_environments_from_one_factory_apart():
    def identity(*arguments, **keywords):
        make = functools.partial(gym.make, *arguments, **keywords)
        return SB3Trainer("ppo", make, 64).identity

    assert identity("CartPole-v1") == identity("CartPole-v1")
    assert identity("CartPole-v1") != identity("Acrobot-v1")
    assert identity("CartPole-v1") != identity("CartPole-v1", sutton_barto_reward=True)


def test_a_space_of_plain_data_is_taken_and_checked():
    trainer = SB3Trainer("ppo", "CartPole-v1", 64)
    space = trainer.search_space(
        {"target_kl": {"choice": [None, 0.05]}}, drop=["gamma"]
    )
    assert space["target_kl"] == {"choice": [None, 0.05]} and "gamma" not in space
    trainer.check(space)
    with pytest.raises(InputError, match="gama"):
        trainer.check({"gama": {"range": [0.9, 1.0]}})


class Watcher(BaseCallback):
    """Notes what it sees in a list that its copies share, and may end the training."""

    def __init__(self, note, last=math.inf):
        super().__init__()
        self.note, self.last = note, last

    def _on_step(self):
        return self.num_timesteps < self.last

    def _on_training_end(self):
        self.note(self)


@pytest.mark.parametrize("steps", [64, 70])
def test_each_run_gets_callbacks_of_its_own_and_ends_them(small, steps):
    calls = []

    def note(callback):
        calls.append(callback.n_calls)

    trainer = small(steps=steps, callback=[Watcher(note), lambda: Watcher(note)])
    trainer({}, 0), trainer({}, 1, steps=16)
    assert calls == [steps, steps, 16, 16]


def test_a_run_that_its_callback_ends_has_finished(small, tmp_path):
    curve = small(callback=Watcher(id, last=21))({}, 0, folder=tmp_path)
    assert curve.steps == (16, 21)
    assert (tmp_path / "model.zip").exists()


@pytest.mark.parametrize(("last", "points"), [(32, 2), (64, 4)])
def test_should_stop_hears_each_point_and_ends_the_training(
    small, tmp_path, last, points
):
    trainer, heard = small(), []

    def should_stop(step, value):
        heard.append((step, value))
        return step == last

    full = trainer({}, 0)
    trainer.env.made.clear()
    curve = trainer({}, 0, folder=tmp_path, should_stop=should_stop)
    assert heard == list(zip(full.steps, full.values, strict=True))[:points]
    assert curve.values == full.values[:points]
    assert trainer.env.made[0].steps == last
    assert (tmp_path / "model.zip").exists() == (last == 64)


@pytest.mark.parametrize("steps", [16, None])
def test_a_replay_buffer_is_freed_as_its_run_ends(small, steps):
    buffers = []

    def note(callback):
        buffers.append(weakref.ref(callback.model.replay_buffer))

    def callbacks():  # A parent and its child make a cycle that holds the model.
        return EveryNTimesteps(8, Watcher(id))

    trainer = small("dqn", callback=[Watcher(note), callbacks])
    gc.disable()
    try:
        trainer({}, 0, steps)
        assert [buffer() for buffer in buffers] == [None]
    finally:
        gc.enable()


@pytest.mark.parametrize(("eval_envs", "more"), [(None, 1), (3, 3)])
def test_only_the_environments_asked_for_are_opened(small, eval_envs, more):
    trainer = small(n_envs=4, episodes=5, eval_envs=eval_envs)
    assert len(trainer.env.made) == 2
    trainer({}, 0)
    assert len(trainer.env.made) == 2 + 4 + more


def test_each_task_trains_on_its_own_environment(small, toy):
    envs = {"low": toy(reward=lambda env: 1.0), "high": toy(reward=lambda env: 7.0)}
    trainer = small(env=envs, steps=16, evaluations=1)
    assert trainer.tasks == ("low", "high")
    assert [trainer({}, 0, task=task).final for task in trainer.tasks] == [5, 35]
    for task in (None, "other"):
        with pytest.raises(InputError, match=r"made for \['low', 'high'\]"):
            trainer({}, 0, task=task)


def test_a_stored_study_may_gain_an_environment_but_not_lose_one(small, path):
    def study(*envs):
        trainer = small(env=envs, steps=16, evaluations=1, episode_limit=2)
        space = {"gamma": {"range": [0.9, 1.0]}}
        return tune(trainer, space, len(envs), storage=path, progress=False)

    envs = ["CartPole-v1", "MountainCar-v0", "Acrobot-v1"]
    study(*envs[:2])
    assert set(study(*envs).runs.task) == set(envs)
    with pytest.raises(InputError, match="the tasks were"):
        study(*envs[1:])


def test_a_study_is_not_resumed_on_an_id_that_now_means_something_else(small, path):
    def study(**registration):
        gym.register("Mine-v0", "test.rl.conftest:Toy", **registration)
        try:
            trainer = small(env="Mine-v0", steps=16, evaluations=1)
        finally:
            del gym.registry["Mine-v0"]
        space = {"gamma": {"range": [0.9, 1.0]}}
        return tune(trainer, space, 1, storage=path, progress=False)

    assert study().runs.equals(study().runs)
    with pytest.raises(InputError, match=r"another study(.|\n)*length=3"):
        study(kwargs={"length": 3})
    with pytest.raises(InputError, match="another study"):
        study(max_episode_steps=3)


@pytest.mark.parametrize(
    "change",
    [
        {"normalize": True},
        {"defaults": {"gamma": 0.5}},
        {"env_kwargs": {"sutton_barto_reward": True}},
        {"wrappers": gym.wrappers.TimeAwareObservation},
        {"callback": Watcher(id)},
    ],
)
def test_the_identity_holds_whatever_changes_the_outcomes(small, change):
    assert small(env="CartPole-v1", **change).identity != (
        small(env="CartPole-v1").identity
    )
