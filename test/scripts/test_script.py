import json
import os
import signal
import subprocess
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest

from botorch_risk import Curve, InputError, RunSpec, Script, ScriptError, compare, tune
from botorch_risk.core.errors import SetupError
from botorch_risk.workers import make_runner, wanted_by
from test.scripts.support import living, shell
from test.workers.support import SPEC, outcome, until

SPACE = {"x": {"range": [0.0, 1.0]}}
PLACES = ("{x}", "{steps}", "{task}", "{folder}")
# A plain child, an orphan with no environment, and a daemon in a session of its own.
FAMILY = """echo $$ > new; sleep 600 > /dev/null 2>&1 & echo $! >> new
    (env -i sleep 600 > /dev/null 2>&1 & echo $! >> new)
    (setsid sleep 600 > /dev/null 2>&1 & echo $! >> new); mv new pids
"""


def test_values_stay_text_and_the_log_holds_both_streams(tmp_path):
    text = "a b; touch made $(touch made) '\"*"
    script = shell(
        'printf %s "$2" > "$3/got"; echo hm >&2; printf m=$1', "{t}", "{folder}"
    )
    assert script({"t": text}, 7, folder=tmp_path / "a run") == 7
    assert (tmp_path / "a run/got").read_text() == text and not Path("made").exists()
    log = (tmp_path / "a run/output.log").read_text()
    assert log.startswith("$ sh train.sh 7 ") and log.endswith("\nhm\nm=7")


@pytest.mark.parametrize(
    ("code", "error", "named"),
    [
        ("seq 99; echo m=1; exit 3", ScriptError, r"log:\n  81\n.*m=1 \(exit status 3"),
        ("echo n=1", ScriptError, "n=1\nThe script printed no line like 'm=1.2'"),
        ("kill -9 $$", ScriptError, "SIGKILL, as when memory"),
        ("no-such-program", SetupError, "cannot start.*no-such-program"),
        ("echo m=1; no-such-program", ScriptError, "127"),
    ],
)
def test_a_failure_shows_the_end_of_the_log(code, error, named):
    with pytest.raises(error, match=f"(?s){named}"):
        shell(code)({}, 0)


def test_a_missing_side_metric_costs_no_run(caplog):
    assert shell("echo m=1 a=2", side_metrics=["a", "b"])({}, 0) == {"value": 1, "a": 2}
    assert "no line like 'b=1.2'" in caplog.text


def test_a_limit_may_name_any_side_metric():
    script = shell("echo m=1 model-size=2", "{x}", side_metrics=["model-size"])
    limits = {"outcome_constraints": ["model-size <= 3"], "progress": False}
    assert tune(script, SPACE, 1, folder="f", **limits).best.runs == 1


def test_steps_and_task_are_taken_only_with_their_placeholders():
    assert wanted_by(shell("")) == {"folder", "should_stop"}
    script = shell("echo m=$2$3", "{steps}", "{task}", steps=5)
    assert wanted_by(script) == {"folder", "should_stop", "steps", "task"}
    assert (script({}, 0, task=0), script({}, 0, 3, task="1")) == (50, 31)
    with pytest.raises(SetupError, match="needs tasks"):
        script({}, 0)


def test_no_child_outlives_a_run_that_ends():
    assert shell(f"{FAMILY}echo m=1")({}, 0) == 1 and not living()


def test_a_hopeless_run_is_asked_to_end_and_its_children_go():
    code = f"""trap 'echo step=4 m=0; touch asked; exit 1' TERM; {FAMILY}
        for s in 1 2 3; do echo step=$s m=$s; done; sleep 600 & wait"""
    script = shell(code, side_metrics=["size"], window=2)
    result = script({}, 0, should_stop=lambda step, value: step == 2)
    assert result == {"value": Curve([1, 2], [1, 1.5])}
    assert Path("asked").exists() and not living()


def test_no_child_outlives_a_killed_driver_though_its_first_guard_has_died():
    def die(step, value):
        if not os.fork():  # A fork holds the guard's pipe open.
            try:
                until(Path("checked").exists)
            finally:
                os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)

    def drive():
        shell("echo m=1")({}, 0)
        (guard,) = psutil.Process().children()
        guard.kill()
        until(lambda: guard.status() == "zombie")
        script = shell(f"{FAMILY}echo step=1 m=1; echo step=2 m=1; sleep 600")
        script({}, 0, should_stop=die)

    (driver := get_context("fork").Process(target=drive)).start()
    until(lambda: driver.exitcode is not None)
    until(lambda: not living())
    Path("checked").touch()
    assert driver.exitcode == -signal.SIGKILL


def test_a_worker_passes_on_its_share_and_a_timeout_ends_the_script(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-3,MIG-4")
    code = f"echo $CUDA_VISIBLE_DEVICES > gpu; {FAMILY}sleep 600"
    runner = make_runner(shell(code), workers=2, timeout=1)
    try:
        assert outcome(runner, runner.submit({}, SPEC)).cut_off == "timeout"
        assert not living() and Path("gpu").read_text() == "MIG-3\n"
    finally:
        runner.close()


def test_a_program_that_vanishes_stops_the_study_at_once():
    Path("once").write_text("#!/bin/sh\nrm once; echo m=1")
    Path("once").chmod(0o755)
    with pytest.raises(SetupError, match="cannot start") as stop:
        tune(Script("./once {x} {seed}", "m"), SPACE, 9, folder="f", progress=False)
    assert list(stop.value.study.runs.status) == ["completed", "abandoned"]


def test_compare_leaves_out_what_a_configuration_lacks():
    script = shell("echo m=${3:-5}", "--x", "{x}")
    study = compare(script, [{"x": 2}, {}], 4, folder="f", progress=False)
    assert sorted(study.runs.value) == [2, 2, 5, 5] and study.best.parameters == {}
    assert study.snippet({"x": "a b"}) == "sh train.sh 0 --x 'a b'"


def test_the_winners_command_trains_each_task_in_full_and_in_a_new_folder():
    script = shell(
        'echo m=1 size=$1; echo "$3 $4" > "$5/got"', *PLACES, side_metrics="size"
    )
    tasks = ["a/b", "c; d"]
    study = tune(script, SPACE, 2, max_steps=7, tasks=tasks, folder="f", progress=False)
    subprocess.run(study.snippet(study.best.parameters), shell=True, check=True)
    got = [path.read_text() for path in sorted(Path().glob("winner-*/got"))]
    assert got == ["7 a/b\n", "7 c; d\n"]
    sizes, best = study.runs.seed, json.loads(study.export_best("b.json").read_text())
    assert best["metrics"] == {
        "size": pytest.approx({"mean": sizes.mean(), "std": sizes.std()})
    }


def test_the_identity_follows_code_and_settings_but_not_comments_or_outputs():
    files = {
        "go.sh": "python src/train.py --config a.json --out result.json",
        "src/train.py": "from tools.net import make",
        "src/tools/net.py": "from . import sizes",
        "src/tools/sizes.py": "WIDTH = 1",
        "b.json": "1",
        "result.json": "1",
    }
    Path("src/tools").mkdir(parents=True)
    for name, text in files.items():
        Path(name).write_text(text)
    script = Script("sh go.sh --config b.json --out result.json {seed}", "m")

    def changes(name, more):
        before = script.identity
        Path(name).write_text(f"{Path(name).read_text()}\n{more}\n")
        return script.identity != before

    assert not changes("go.sh", "# Note.") and not changes("result.json", "2")
    assert not changes("src/train.py", '"""Note."""  # More.')
    assert changes("go.sh", "true") and changes("b.json", "2")
    assert changes("src/tools/sizes.py", "WIDTH = 2")


@pytest.mark.parametrize(
    "options",
    [{"metric": " "}, {"window": 0}, {"side_metrics": "value"}, {"cwd": "absent"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        shell("", **options)


def test_a_study_stops_a_script_that_its_rule_finds_hopeless(monkeypatch):
    monkeypatch.setattr(RunSpec, "should_stop", lambda spec, step, value: value < 0.5)
    code = """echo step=1 m=$2; echo step=2 m=$2
        case $2 in 0.1) sleep 600;; esac; echo step=$3 m=$2 size=1"""
    script = shell(code, "{x}", "{steps}", side_metrics=["size"])
    options = {"max_steps": 10, "outcome_constraints": ["size <= 1"], "folder": "f"}
    study = tune(script, SPACE, 2, start=[{"x": 0.9}, {"x": 0.1}], **options)
    assert list(study.runs.status) == ["completed", "early_stopped"]
    assert list(study.runs.steps) == [10, 1]
