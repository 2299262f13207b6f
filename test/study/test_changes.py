"""What may change when a study resumes."""

import logging

import pandas as pd
import pytest

from botorch_risk import InputError, Study, tune
from test.study.support import UNIT, hill, never, quiet


def test_other_code_is_refused_with_the_difference_unless_accepted(path):
    def other(parameters, seed):
        return -100 * parameters["x"]

    quiet(hill, runs=3, storage=path)
    before = path.read_bytes()
    for runs in (3, 5):
        with pytest.raises(InputError, match=r"(?s)\+ +return -100.*accept_changes"):
            quiet(other, runs=runs, storage=path)
    assert path.read_bytes() == before
    quiet(other, runs=4, storage=path, accept_changes=True)
    assert len(quiet(other, runs=5, storage=path).runs) == 5


def test_code_may_be_mended_while_no_run_has_succeeded(path):
    seeds = []

    def broken(parameters, seed):
        seeds.append(seed)
        raise KeyboardInterrupt if len(seeds) == 2 else ValueError

    assert quiet(broken, runs=5, storage=path).interrupted
    assert "failed" not in set(quiet(hill, runs=3, storage=path).runs.status)


def test_a_resumed_study_says_so_and_logs_its_decisions(path, capsys, caplog):
    quiet(hill, runs=13, storage=path)
    logging.disable(logging.NOTSET)
    try:
        with caplog.at_level(logging.INFO, "botorch_risk"):
            run = tune(hill, UNIT, 14, storage=path).runs.iloc[-1]
    finally:
        logging.disable(logging.INFO)
    assert "Resuming" in capsys.readouterr().err
    for words in (
        "holds 13 runs",
        f"Run 13 ({run.reason})",
        f"{run.value:.6g}",
        "leader",
    ):
        assert words in caplog.text


def test_runs_outside_a_narrower_range_inform_and_are_not_recommended(path):
    first = quiet(hill, runs=14, storage=path)
    earlier = first.runs
    study = quiet(hill, {"x": {"range": [0.6, 1.0]}}, 20, storage=path)
    assert study.runs.x[14:].min() >= 0.6 and study.best.parameters["x"] >= 0.6
    assert list(study.runs.value[:14]) == list(earlier.value)
    assert study.optimizer.log.finished == 20 and "initial" not in set(
        study.runs.reason[14:]
    )
    assert Study.load(path).best.parameters == study.best.parameters
    wide = quiet(hill, {"x": {"range": [-1.0, 1.0]}}, 21, storage=path)
    assert wide.best.parameters["x"] < 0.6


def test_the_earlier_runs_of_a_narrowed_study_may_be_given_again(path):
    earlier = pd.DataFrame({"x": [0.1, 0.9], "value": [1.0, 2.0]})
    quiet(hill, runs=3, storage=path, earlier=earlier)
    narrow = {"x": {"range": [0.0, 0.5]}}
    assert quiet(hill, narrow, 4, storage=path, earlier=earlier).best.values[0] == 1


def labelled(parameters, seed):
    return hill(parameters, seed) + (parameters["kind"] == "c") + parameters.get("z", 0)


def test_labels_and_parameters_may_be_added(path):
    quiet(labelled, UNIT | {"kind": {"choice": ["a", "b"]}}, 6, storage=path)
    space = UNIT | {"kind": {"choice": ["c", "a", "b"]}}
    study = quiet(labelled, space, 14, storage=path)
    assert study.best.parameters["kind"] == "c" and study.optimizer.log.finished == 14
    space["z"] = {"range": [0.0, 1.0]}
    with pytest.raises(InputError, match=r"former=\{'z'"):
        quiet(never, space, 15, storage=path, accept_changes=True)
    quiet(labelled, space, 15, storage=path, former={"z": 0.0})
    study = quiet(labelled, space, 16, storage=path)
    assert set(study.runs.z[:14]) == {0} and study.optimizer.log.finished == 16


def test_runs_with_a_value_that_is_gone_still_inform(path):
    spaces = [UNIT | {"kind": {"choice": list(kinds)}} for kinds in ("abc", "ab")]
    quiet(labelled, spaces[0], 6, storage=path)
    study = quiet(labelled, spaces[1], 14, storage=path)
    assert "c" not in {study.best.parameters["kind"], *study.runs.kind[6:]}
    assert study.optimizer.log.finished == len(study.client.summarize()) == 14
    fixed = quiet(
        labelled, {"x": {"choice": [0.5]}, "kind": {"choice": ["a"]}}, 16, storage=path
    )
    assert fixed.best.parameters == {"x": 0.5, "kind": "a"} and fixed.best.runs == 2
    assert Study.load(path).optimizer.log.finished == 16
    assert quiet(labelled, spaces[0], 16, storage=path).best.parameters["kind"] == "c"


def test_the_file_holds_no_code(path):
    key = "a secret"
    quiet(lambda *run: len(key + "and another"), runs=1, storage=path)
    assert b"secret" not in path.read_bytes() and b"another" not in path.read_bytes()


def test_an_unfinished_run_outside_the_new_space_is_not_trained(path):
    def impatient(parameters, seed):
        if parameters["x"] > 0.5:
            raise KeyboardInterrupt
        return 1.0

    assert quiet(impatient, runs=9, storage=path).interrupted
    assert not quiet(
        impatient, {"x": {"range": [0.0, 0.5]}}, 4, storage=path
    ).interrupted


def test_another_formula_is_refused(path):
    quiet(hill, UNIT | {"y": {"formula": "1 - x"}}, 2, storage=path)
    with pytest.raises(InputError, match="formula now gives"):
        quiet(hill, UNIT | {"y": {"formula": "2 - x"}}, 3, storage=path)
