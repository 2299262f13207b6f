import shlex
from pathlib import Path

import pandas as pd
import pytest

from botorch_risk import Study
from botorch_risk.cli import main

RUN = "run --space space.yaml --metric loss --storage s.db"


@pytest.fixture(autouse=True)
def files(in_a_new_folder):
    Path("space.yaml").write_text("width: {range: [1, 9]}\nlr: {choice: [1e-5, None]}")
    Path("train.sh").write_text("echo loss: $((20 - $1)); echo size=$(($1 * 10))")


def run(options, command="sh train.sh {width} {lr} {seed}"):
    return main(shlex.split(f"{RUN} {options} -- {command}"))


def test_a_loss_is_minimised_under_a_limit_and_the_study_resumes(capsys):
    starts = """--start '{"width": 9, "lr": null}' --start '{"width": 5, "lr": 1e-5}'"""
    options = f"--minimize --limit 'size <= 55' {starts}"
    assert run(f"{options} --runs 2") == run(f"{options} --runs 4") == 0
    printed, said = capsys.readouterr()
    assert "which holds 2 runs" in said and "train.sh: loss, lower is better" in printed
    assert "Tuning train.sh: width (integers), lr.\n" in said
    assert "Metrics   size 50" in printed and "\nsh train.sh 5 0.00001 0\n" in printed
    assert main(["export", "s.db", "--runs", "r.csv"]) == main(["report", "s.db"]) == 0
    runs = pd.read_csv("r.csv")
    assert list(runs["size"]) == list(10 * runs.width) == list(10 * (20 - runs.value))
    assert "<dt>Metrics</dt>" in Path("s.db.html").read_text()
    assert len(list(Path("s.db.runs").glob("*/output.log"))) == len(runs) == 4

    Path("train.sh").write_text("echo loss=1 size=1")
    assert run(f"{options} --runs 5") == 2
    assert "+ echo loss=1 size=1" in capsys.readouterr().err


def test_the_first_failure_is_shown_at_once_and_only_with_its_log(capsys):
    Path("train.sh").write_text("[ $1 = 1 ] && echo loss=1 || { echo Oh no; exit 3; }")
    starts = (f"""--start '{{"width": {w}, "lr": null}}'""" for w in (1, 2, 3))
    assert run(f"--runs 3 {' '.join(starts)}") == 0
    assert capsys.readouterr().err.count("Oh no (exit status 3)") == 1
    error = Study.load("s.db").runs.error[2]
    assert error.startswith("The end of ") and "Traceback" not in error


def test_a_mistyped_metric_soon_stops_the_study_and_the_right_one_resumes_it(capsys):
    assert run("--metric los") == 1
    assert "'los=1.2'. It printed 'loss', 'size'." in capsys.readouterr().err
    assert len(list(Path("s.db.runs").glob("*/output.log"))) == 3
    assert run("--runs 1") == 0


def test_after_a_success_runs_without_the_metric_only_fail():
    Path("train.sh").write_text("[ $1 = 1 ] && echo loss=1 || true")
    starts = (f"""--start '{{"width": {w}, "lr": null}}'""" for w in range(1, 5))
    assert run(f"--runs 4 {' '.join(starts)}") == 0
    assert list(Study.load("s.db").runs.status) == ["completed", *["failed"] * 3]


@pytest.mark.parametrize(
    ("options", "command", "named"),
    [
        ("", "no-such-program {width} {lr}", "cannot start"),
        ("", "sh train.sh {width}", "'lr' would not reach"),
        ("--space train.sh", "sh train.sh", "search space, 'echo loss'"),
        ("--space absent.yaml", "sh train.sh", "No such file"),
        ("--limit size", "sh train.sh {width} {lr}", "needs one of <="),
        ("", "sh train.sh {width} {lr} {steps}", "--steps"),
        ("", "sh train.sh {width} {lr} {task}", "--task"),
        ("--task a --task b", "sh train.sh {width} {lr}", "{task}"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(options, command, named, capsys):
    assert run(options, command) == 2 and named in capsys.readouterr().err
    assert not list(Path().glob("s.db*"))


def test_each_run_is_given_its_task():
    Path("train.sh").write_text("echo loss=$(($1 + 100 * $2))")
    command = "sh train.sh {width} {task} {lr} {seed}"
    assert run("--runs 4 --task 1 --task 2", command) == 0
    runs = Study.load("s.db").optimizer.log.runs
    assert {r.task for r in runs} == {"1", "2"}
    assert all(r.value == r.parameters["width"] + 100 * int(r.task) for r in runs)
