import itertools
import math
import warnings

import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from gymnasium import spaces

from botorch_risk.core.declarations import read_space
from botorch_risk.core.errors import InputError
from botorch_risk.rl import ALGORITHMS, SB3Trainer, search_space
from test.rl.conftest import CONTINUOUS

RATE = RangeParameterConfig("learning_rate", (0.1, 0.2), "float")
VALUE_WEIGHT = RangeParameterConfig("vf_coef", (0.1, 0.2), "float")


def domains(configs):
    return {c.name: getattr(c, "values", None) or c.bounds for c in configs}


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_ax_and_sb3_take_the_default_space_without_a_warning(toy, algo):
    actions = spaces.Box(-1, 1) if algo in CONTINUOUS else None
    trainer = SB3Trainer(algo, toy(actions=actions), 10_000, episodes=1)
    configs = search_space(algo.upper())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Client().configure_experiment(configs)
        trainer.check(configs)
        # The lower corner runs past its first update.
        for end, steps in [(0, 256 if algo == "ppo" else 104), (-1, 1)]:
            corner = {name: values[end] for name, values in domains(configs).items()}
            assert math.isfinite(trainer(corner, 0, steps).final)


@pytest.mark.parametrize("n_envs", [1, 3, 8])
@pytest.mark.parametrize("fixed", [{}, {"n_steps": 100}, {"batch_size": 300}])
def test_ppo_rollouts_always_hold_whole_batches(n_envs, fixed):
    trainer = SB3Trainer("ppo", "CartPole-v1", 24_000, n_envs=n_envs, fixed=fixed)
    values = domains(trainer.search_space()) | {k: [v] for k, v in fixed.items()}
    pairs = itertools.product(values["n_steps"], values["batch_size"])
    assert {length * n_envs % size for length, size in pairs} == {0}


@pytest.mark.parametrize(
    ("steps", "n_envs", "lengths"),
    [(300, 1, [256]), (5000, 1, [256, 512, 2048]), (16_384, 8, [32, 64, 128, 256])],
)
def test_rollouts_fit_the_budget(steps, n_envs, lengths):
    trainer = SB3Trainer("ppo", "CartPole-v1", steps, n_envs=n_envs)
    assert domains(trainer.search_space())["n_steps"] == lengths


def test_parameters_can_be_replaced_added_and_dropped():
    expected = domains(search_space("ppo")) | domains([RATE, VALUE_WEIGHT])
    del expected["gamma"]
    changed = search_space("ppo", [RATE, VALUE_WEIGHT], drop=["gamma"])
    assert domains(changed) == expected
    assert len(changed) == len(expected)


def test_editing_a_space_leaves_the_default_alone():
    domains(search_space("sac"))["gamma"].append(0.5)
    assert 0.5 not in domains(search_space("sac"))["gamma"]


def test_a_trainer_does_not_search_what_it_holds_fixed():
    fixed = {"gamma": 0.9, "action_noise": None, "policy_kwargs": {"net_arch": [8]}}
    trainer = SB3Trainer("td3", "Pendulum-v1", 100, fixed=fixed)
    gone = domains(search_space("td3")).keys() - domains(trainer.search_space())
    assert gone == {"gamma", "action_noise_std", "net_width"}


def test_n_step_returns_are_not_searched_on_dict_observations(toy):
    env = toy(observations=spaces.Dict(a=spaces.Box(0, 1)))
    searched = domains(SB3Trainer("dqn", env, 100).search_space())
    assert domains(search_space("dqn")).keys() - searched == {"n_steps"}


@pytest.mark.parametrize(
    ("configs", "message"),
    [
        ([RangeParameterConfig("lr", (0, 1), "float")], "no parameter 'lr'"),
        ([RangeParameterConfig("seed", (0, 9), "int")], "set by the trainer"),
        ([RangeParameterConfig("gamma", (0, 1), "float")], "holds 'gamma' fixed"),
        ([RangeParameterConfig("n_epochs", (1, 9), "float")], "must be int"),
        ([ChoiceParameterConfig("n_steps", [0, 64], "int")], "at least 1"),
        ([RATE, RATE], "twice"),
        ({"learning_rate": (0, 1)}, "list of Ax parameter configs"),
        (RATE, "list of Ax parameter configs"),
    ],
)
def test_a_space_that_cannot_run_is_refused(configs, message):
    trainer = SB3Trainer("ppo", "CartPole-v1", 100, gamma=0.9)
    for method in (trainer.check, trainer.search_space):
        with pytest.raises(InputError, match=message):
            method(configs)


def test_a_drop_that_makes_no_sense_is_refused():
    with pytest.raises(InputError, match="Cannot drop 'tau'"):
        search_space("ppo", drop=["tau"])
    with pytest.raises(InputError, match="both overridden and dropped"):
        search_space("ppo", [RATE], drop=["learning_rate"])


@pytest.mark.parametrize("n_envs", [1, 8])
@pytest.mark.parametrize("algo", ["ppo", "a2c", "dqn", "sac", "td3"])
def test_the_default_space_holds_sb3s_defaults(algo, n_envs):
    env = "Pendulum-v1" if algo in ("sac", "td3") else "CartPole-v1"
    trainer = (
        SB3Trainer(algo, env, 8192, n_envs=n_envs, buffer_size=99)
        if algo in ("dqn", "sac", "td3")
        else SB3Trainer(algo, env, 8192, n_envs=n_envs)
    )
    space, defaults = read_space(trainer.search_space()), trainer.defaults()
    assert all(space.parameters[name].holds(value) for name, value in defaults.items())
    assert space.parameters.keys() - defaults.keys() == (
        {"net_width"} if algo == "td3" else set()
    )


def test_the_space_is_widened_to_hold_the_trainers_own_defaults():
    own = {"learning_rate": 0.05, "gamma": 0.8, "n_epochs": 20, "n_steps": 16}
    trainer = SB3Trainer("ppo", "CartPole-v1", 8192, n_envs=8, defaults=own)
    space, defaults = read_space(trainer.search_space()), trainer.defaults()
    assert defaults.items() >= own.items()
    assert all(space.parameters[name].holds(value) for name, value in defaults.items())


def test_train_freq_is_not_searched_beside_many_gradient_steps():
    own = {"train_freq": 256, "gradient_steps": 128, "buffer_size": 99}
    trainer = SB3Trainer("dqn", "CartPole-v1", 8192, defaults=own)
    assert "train_freq" not in domains(trainer.search_space())
