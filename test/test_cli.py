import json

import pandas as pd
import pytest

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
    assert list(runs.steps) == [128] * 4 + [32] * 2  # 38, on 8 environments.
    best = json.loads((tmp_path / "best.json").read_text())
    assert set(best["seeds"]) <= set(runs.seed[:4])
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
