import json
import sys

import gymnasium as gym
import pandas as pd
import pytest
import yaml

from botorch_risk import Study
from botorch_risk.cli import main

TINY = (
    "tune --algo PPO --env CartPole-v1 --steps 128 --episodes 1 --runs 3 --no-baseline"
)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_same_command_resumes_and_the_study_can_be_exported(capsys, tmp_path):
    command = (
        TINY.replace("--steps", "--max-steps") + " --set n_steps=8 --set batch_size=16"
    )
    for runs in (2, 6):
        assert main(f"{command} --runs {runs}".split()) == 0
    (path,) = tmp_path.glob("*.db")
    assert str(path) in capsys.readouterr().err
    assert main(f"export {path} --runs runs.csv --best best.json".split()) == 0
    assert main(["report", str(path)]) == 0
    assert "The winner" in path.with_suffix(".db.html").read_text()
    runs = pd.read_csv("runs.csv")
    assert len(runs) == 6 and list(runs.steps[:2]) == [128] * 2
    best = json.loads((tmp_path / "best.json").read_text())
    assert set(best["seeds"]) <= set(runs.seed[runs.steps == 128])
    assert main(f"{command} --episodes 2 --storage {path}".split()) == 2
    assert main(f"export {path} --runs {path}".split()) == 2
    complaints = capsys.readouterr().err
    assert "holds another study: learner" in complaints and "destroy" in complaints


def test_tunes_a_real_agent_and_prints_code_that_builds_it(capsys):
    options = (
        "--risk cvar:0.5 --policy RAHBO:2 --drop gamma "
        "--confirm 2 --target 1000 "
        "--set n_epochs=1 --set n_steps=8 --set batch_size=16 "
        "--range learning_rate=0.02:0.03:log --choice net_width=8,12"
    )
    assert main(f"{TINY} {options}".split()) == 0
    report = capsys.readouterr().out
    assert "3 runs of 2 configurations" in report and "CVaR(level=0.5)" in report
    assert "fresh seeds" in report and "reaches 1000: 0%" in report
    exec(report.split("\n\n", 4)[4], scope := {})
    model = scope["model"]
    assert (model.n_epochs, model.gamma, model.n_envs) == (1, 0.99, 8)
    assert 0.02 <= model.learning_rate <= 0.03


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--algo sac", "SAC"),
        ("--env CartPool-v1", "CartPool"),
        ("--runs 0", "runs"),
        ("--risk variance", "not one of"),
        ("--risk MeanVariance", "alpha"),
        ("--risk MeanVariance:-1", "alpha"),
        ("--policy ERAHBO:9,2", "exceeds"),
        ("--set gamma", "NAME="),
        ("--algo dreamer", "Unknown algorithm"),
        ("--wrapper TimeLimit", "needs its module"),
        ("--set gama=0.9", "gama"),
        ("--range gamma=0.9", "LOW:HIGH"),
        ("--choice gamma=0.9,high", "one simple type"),
    ],
)
def test_bad_options_end_with_a_message(options, named, capsys):
    with pytest.raises(SystemExit) as stop:
        raise SystemExit(main(f"{TINY} {options}".split()))
    assert stop.value.code == 2 and named in capsys.readouterr().err


def test_sb3s_defaults_are_the_baseline_and_can_be_compared_with_the_winner(tmp_path):
    common = (
        "--algo a2c --env CartPole-v1 --steps 80 --episodes 1 --workers 1 --storage"
    )
    assert main([*f"tune {common} s.db --runs 3 --start".split(), '{"gamma":0.9}']) == 0
    study = Study.load("s.db")
    assert list(study.runs.reason) == ["baseline", "start", "initial"]
    assert (
        list(study.runs.learning_rate[:2]) == [7e-4] * 2 and study.runs.gamma[1] == 0.9
    )
    assert study.versus_baseline and (study.task, study.metric) == (
        "A2C on CartPole-v1",
        "return",
    )
    assert "A2C(" in study.snippet(study.best.parameters)
    (tmp_path / "a.json").write_text(
        json.dumps({"risk": "", "parameters": {"gamma": 0.5}})
    )
    assert main(["compare", "a.json", "{}", *f"{common} c.db --runs 2".split()]) == 0
    assert list(Study.load("c.db").runs.gamma) == [0.5, 0.99]


OWN = """
import gymnasium, stable_baselines3
from stable_baselines3.common.callbacks import ConvertCallback

gymnasium.register("Own-v0", gymnasium.spec("Pendulum-v1").entry_point)
seen = set()

class Agent(stable_baselines3.A2C): ...

class Look(ConvertCallback):
    def _on_step(self):
        env = self.training_env
        seen.add((type(self.model), *env.get_attr("g"), env.observation_space.shape))
        return True
"""


def test_a_zoo_entry_is_tuned_with_the_users_own_code_and_written_back(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(sys, "path", [p for p in sys.path if p not in ("", ".")])
    (tmp_path / "own_code.py").write_text(OWN)
    (tmp_path / "in.yml").write_text(
        "Own-v0: {n_timesteps: 20, normalize: true, learning_rate: lin_0.002}"
    )
    command = (
        "tune --algo own_code.Agent --env Own-v0 --import own_code --episodes 1 "
        "--runs 1 --zoo in.yml --zoo-out out.yml --storage s.db --env-kwarg g=3.0 "
        "--wrapper gymnasium.wrappers.TimeLimit(max_episode_steps=4) "
        "--vec-wrapper stable_baselines3.common.vec_env.VecFrameStack(n_stack=2) "
        "--callback own_code.Look(callback=None) "
        "--set policy_kwargs=dict(activation_fn=nn.ELU)"
    )
    try:
        assert main(command.split()) == 0
        assert main(command.split()) == 0  # It may replace what it wrote.
    finally:
        gym.registry.pop("Own-v0", None)
    own = sys.modules.pop("own_code")
    assert own.seen == {(own.Agent, 3.0, (6,))}
    entry = yaml.safe_load((tmp_path / "out.yml").read_text())["Own-v0"]
    assert (entry["learning_rate"], entry["n_timesteps"]) == ("lin_0.002", 20)
    assert entry["policy_kwargs"] == "dict(activation_fn=nn.ELU)"
    (folder,) = Study.load("s.db").folders
    assert (folder / "vecnormalize.pkl").exists()
    assert folder.name in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--zoo-out two.yml", "holds more than entries for CartPole-v1"),
        ("--zoo one.yml --zoo-out one.yml", "replace the file of --zoo"),
        ("--zoo-out nowhere/one.yml", "no folder"),
    ],
)
def test_a_zoo_file_that_would_be_lost_is_refused_before_training(
    tmp_path, capsys, options, named
):
    (tmp_path / "one.yml").write_text("CartPole-v1: {}")
    (tmp_path / "two.yml").write_text("CartPole-v1: {}\nAcrobot-v1: {}")
    assert main(f"{TINY} {options}".split()) == 2
    assert named in capsys.readouterr().err and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("command", ["tune --no-baseline", "compare {}"])
def test_several_environments_are_the_studys_tasks(command):
    envs = ["CartPole-v1", "MountainCar-v0"]
    options = (
        f"--algo a2c --env {envs[0]} --env {envs[1]} --steps 40 --episodes 1 --runs 2 "
        "--env-kwarg max_episode_steps=5 --storage s.db"
    )
    assert main(f"{command} {options}".split()) == 0
    runs = Study.load("s.db").runs
    assert dict(zip(runs.task, runs.value, strict=True)) == {envs[0]: 5, envs[1]: -5}
