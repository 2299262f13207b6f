import math
import os
import resource
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from botorch_risk import (
    Curve,
    CVaR,
    InputError,
    NoRecommendationError,
    StorageError,
    Study,
    UnsupportedError,
    tune,
)
from botorch_risk.storage.store import Store
from test.ax.support import EVERY_KIND, SINE, Range, mixed_metrics
from test.helpers import learning, sine
from test.study.support import never


def train(parameters, seed):
    return sine(parameters["x"], seed)


def stored(path, runs, learner=train, parameters=SINE, **keywords):
    keywords.setdefault("accept_changes", True)
    return tune(learner, parameters, runs, storage=path, progress=False, **keywords)


def edit(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


def test_an_interrupted_study_resumes_as_if_it_had_not_been(path):
    calls = []

    def impatient(parameters, seed, steps):
        calls.append(seed)
        if len(calls) in (7, 16, 19):
            raise KeyboardInterrupt
        return learning(parameters["x"], seed, steps)

    settings = {"max_steps": 100, "confirm": 2}
    studies = [stored(path, 15, impatient, **settings) for _ in range(4)]
    assert [study.interrupted for study in studies] == [True, True, True, False]
    assert len(calls) == 20 and len(set(calls)) == 17
    whole = stored(None, 15, impatient, **settings)
    for study in (studies[-1], stored(path, 15, never, **settings), Study.load(path)):
        pd.testing.assert_frame_equal(study.runs, whole.runs)
        assert study.confirmation.values == whole.confirmation.values


def test_every_kind_of_parameter_failures_and_tiny_values_are_kept(path):
    def mixed(parameters, seed):
        if parameters["layers"] == 1:
            raise KeyError("one layer")
        return 1e-13 * mixed_metrics(parameters, seed)["y"]

    settings = {"parameter_constraints": ["a + 2 * b <= 1"], "maximize": False}
    stored(path, 6, mixed, EVERY_KIND, **settings)
    study = stored(path, 14, mixed, EVERY_KIND, risk=CVaR(0.5), **settings)
    loaded = Study.load(path)
    pd.testing.assert_frame_equal(loaded.runs, study.runs, check_exact=True)
    assert "Traceback" in loaded.runs.error.dropna().iloc[0] and str(loaded) == str(
        study
    )


def test_two_studies_in_one_process_stay_apart(path):
    other = path.with_name("other.db")

    def nested(parameters, seed):
        stored(other, 2, lambda *run: -5.0)
        return 1.0

    stored(path, 3, nested)
    assert list(Study.load(path).runs.value) == [1] * 3
    assert list(Study.load(other).runs.value) == [-5] * 2


def test_a_second_driver_is_refused_and_a_reader_is_not(path):
    seen = []

    def meddling(parameters, seed):
        with pytest.raises(StorageError, match="Another driver"):
            stored(path, 5, never)
        seen.append(list(Study.load(path).runs.status))
        return 1.0

    stored(path, 2, meddling)
    assert seen == [["running"], ["completed", "running"]]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"parameters": [*SINE, Range("z", (0, 1), "int")]}, "z was absent"),
        (
            {"parameters": [Range("z", (0, 1), "int")]},
            r"\['x'\], which the space now lacks",
        ),
        ({"maximize": False}, "maximize was True"),
        ({"max_steps": 9}, "max_steps was None"),
        ({"seed": 1}, "seed was 0"),
    ],
)
def test_another_study_is_refused_with_the_difference(path, change, named):
    stored(path, 1)
    before = path.read_bytes()
    with pytest.raises(InputError, match=named):
        stored(path, 2, never, **change)
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", ["text", "database", "cut short", "later format"])
def test_a_file_that_is_no_study_is_refused_and_untouched(path, kind):
    if kind == "text":
        path.write_text("x,value\n" * 99)
    elif kind == "database":
        edit(path, "CREATE TABLE notes (text)")
    elif stored(path, 1) and kind == "cut short":
        path.write_bytes(path.read_bytes()[:9000])
    else:
        edit(path, "PRAGMA user_version = 99")
    before = path.read_bytes()
    for call in (lambda: stored(path, 2, never), lambda: Study.load(path)):
        with pytest.raises((InputError, UnsupportedError), match=r"as a study|Upgrade"):
            call()
    assert path.read_bytes() == before


def test_code_in_a_file_is_not_run(path, capsys):
    space = {"a": {"range": [0.0, 1.0]}, "b": {"formula": "1 - a"}}
    stored(path, 1, lambda *run: 1.0, space)
    edit(path, "UPDATE study SET value = replace(value, '1 - a', 'print(6*7)')")
    with pytest.raises(InputError, match="arithmetic"):
        Study.load(path)
    named = {"print(6*7)": {"range": [0.0, 1.0]}, "b": {"formula": "2 * print(6*7)"}}
    with pytest.raises(UnsupportedError, match="formula"):
        _ = stored(None, 1, lambda *run: 1.0, named).client
    assert "42" not in capsys.readouterr().out


def test_a_full_disk_is_named_and_the_study_resumes(path):
    stored(path, 2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def wordy(parameters, seed):
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
        raise ValueError("long " * 9999)

    try:
        with pytest.raises(StorageError, match="disk full") as caught:
            stored(path, 9, wordy)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(caught.value.study.runs.status) == ["completed"] * 2 + ["failed"]
    assert list(stored(path, 4).runs.status) == ["completed"] * 4


def test_mended_code_is_not_haunted_by_a_start_in_which_all_failed(path):
    with pytest.raises(NoRecommendationError):
        stored(path, 3, lambda *run: math.nan)
    assert list(stored(path, 2).runs.status) == ["abandoned"] * 3 + ["completed"] * 2


@pytest.mark.parametrize("result", [None, math.nan])
def test_a_resume_with_broken_code_stops_and_leaves_no_evidence(path, result):
    best = stored(path, 13).best
    with pytest.raises((InputError, NoRecommendationError), match=r"one number|failed"):
        stored(path, 99, lambda *run: result)
    kept = Study.load(path)
    assert "failed" not in set(kept.runs.status) and kept.best.values == best.values


def test_a_result_that_came_in_just_before_a_kill_is_not_paid_for_again(
    path, monkeypatch
):
    class Killed(BaseException):
        pass

    def die(*arguments):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("botorch_risk.workers.Runner.outcome", die)
        stored(path, 1, lambda *run: Curve([1, 2], [math.nan, 7.0], seconds=3))
    assert list(Study.load(path).runs.status) == ["running"]
    runs = stored(path, 1, never).runs
    assert (runs.value[0], runs.seconds[0]) == (7, 3) and len(
        list(path.parent.iterdir())
    ) <= 2


def test_every_digit_and_odd_values_are_kept(path):
    results = iter(
        [
            1 / 3,
            np.ma.masked_invalid([np.nan]).mean(),
            ValueError("bad file " + os.fsdecode(b"\xff.ckpt")),
            Curve([1], [1e-12], seconds=np.float32(2)),
            Curve(np.arange(100_000), np.arange(100_000) / 7, seconds=np.int64(3)),
        ]
    )

    def odd(parameters, seed):
        if isinstance(result := next(results), Exception):
            raise result
        return result

    stored(path, 5, odd)
    runs = (study := Study.load(path)).runs
    assert list(runs.value.dropna()) == [1 / 3, 1e-12, 99_999 / 7]
    assert list(runs.status[1:3]) == ["failed"] * 2 and ".ckpt" in runs.error[2]
    assert list(runs.seconds[3:]) == [2, 3] and path.stat().st_size < 100_000
    assert repr(1 / 3) in study.export_runs(path.with_name("runs.csv")).read_text()


def test_a_deleted_file_is_named(path):
    with pytest.raises(StorageError, match="deleted or moved") as caught:
        stored(path, 3, lambda *run: path.unlink() or 1.0)
    assert caught.value.study.best.values == (1.0,)


def test_a_path_reaches_sqlite_as_it_is(path, monkeypatch):
    """SQLite refuses the URI of a file on a Windows share, and takes its path."""
    connect, opened = sqlite3.connect, set()
    monkeypatch.setattr(
        sqlite3, "connect", lambda p, *a: opened.add(p) or connect(p, *a)
    )
    stored(path, 1)
    assert len(Study.load(path).runs) == 1 and opened == {path}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_of_a_killed_driver_does_not_keep_the_lock(path):
    release, hold = os.pipe()
    if not (driver := os.fork()):
        try:
            _store = Store(path)
            if not os.fork():
                os.close(hold)
                path.with_name("child").touch()
                os.read(release, 1)
            while not path.with_name("child").exists():
                pass
        finally:
            os._exit(0)
    os.waitpid(driver, 0)
    try:
        assert len(stored(path, 1).runs) == 1
    finally:
        os.close(hold)
        os.close(release)
