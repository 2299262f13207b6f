"""Files that earlier releases wrote open whole, and resume."""

import json
import math
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from sqlalchemy import Engine, event

from botorch_risk import Curve, CVaR, InputError, Study, UnusedTrialWarning
from botorch_risk.policies import RAHBO
from test.ax.support import EVERY_KIND, SINE, Choice, Range
from test.helpers import learning
from test.study.support import never, quiet

FIXTURES = Path(__file__).parent / "stored"
CONDITIONAL = [
    *EVERY_KIND,
    Choice("deep", [False, True], "bool", True, {True: ["skip"]}),
    Choice("skip", [1, 2], "int", True, {2: ["gate"]}),
    Choice("gate", [0.0, 0.5], "float", True, {0.5: ["w"]}),
    Range("w", (0, 1), "float"),
]
SETTINGS = {
    "policy": RAHBO(3),
    "risk": CVaR(0.5),
    "parameter_constraints": ["a + 2 * b <= 1"],
    "maximize": False,
    "seed": 4,
}


def copy(name, path):
    return shutil.copy(FIXTURES / f"{name}.sqlite", path)


def format_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def exported(path):
    written = Study.load(path).export_runs(path.with_name("runs.csv"))
    return pd.read_csv(written).drop(columns="maximize", errors="ignore")


def curves(parameters, seed, steps):
    return learning(parameters["x"], seed, steps)


@pytest.mark.parametrize("table", FIXTURES.glob("*.csv"), ids=lambda p: p.stem)
def test_a_stored_study_opens_whole_and_unchanged(path, table):
    before = copy(table.stem, path).read_bytes()
    # Format 1's own export had ten decimals.
    expected = pd.read_csv(table).drop(columns="maximize", errors="ignore")
    pd.testing.assert_frame_equal(exported(path), expected, rtol=0, atol=1e-10)
    assert Study.load(path).best.runs and path.read_bytes() == before


def test_opening_needs_no_ax():
    code = f"""
import sys, botorch_risk
botorch_risk.Study.load({str(FIXTURES / "format-1-conditional.sqlite")!r}).best
sys.exit("ax" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_format_1_resumes_in_format_2_with_its_curves(path):
    optimizer = Study.load(copy("format-1", path)).optimizer
    old = optimizer.log.runs
    assert optimizer.log.state["setting"] == optimizer.setting
    study = quiet(curves, SINE, 15, max_steps=100, storage=path)
    assert len(study.runs) == 15 and study.runs.seed.is_unique and format_of(path) == 2
    new = Study.load(path).optimizer.log.runs
    assert any(run.curve for run in old)
    assert all(a.curve == b.curve for a, b in zip(old, new, strict=False) if a.curve)


def test_conditional_parents_resume(path):
    copy("format-1-conditional", path)
    with pytest.raises(InputError, match="seed was 4"):
        quiet(never, CONDITIONAL, 15, storage=path, **SETTINGS | {"seed": 5})
    assert format_of(path) == 1
    runs = quiet(lambda *run: 1.0, CONDITIONAL, 15, storage=path, **SETTINGS).runs
    assert len(runs) == 15 and Study.load(path).optimizer.log.finished == 15


def test_a_result_in_the_journal_of_format_1_is_not_trained_again(path):
    (seed,) = (
        exported(copy("format-1-conditional", path)).query("status == 'running'").seed
    )
    curve = vars(Curve([1, 2], [math.nan, 0.25]))
    note = [seed, {"seconds": 3.0, "value": 0.25, "curve": curve, "error": None}]
    Path(f"{path}.results").write_text(f"\n{json.dumps(note)}\n[12, {{")
    quiet(never, CONDITIONAL, 14, storage=path, **SETTINGS)
    assert exported(path).set_index("seed").value[seed] == 0.25


def test_earlier_runs_may_be_given_again(path):
    status = ["completed", "failed", "pruned"]
    earlier = pd.DataFrame(
        {"x": [0.1, 0.5, 0.7], "value": [1, None, 2], "status": status}
    )
    copy("format-1-earlier", path)
    with pytest.warns(UnusedTrialWarning):
        study = quiet(
            lambda *run: 0.0, SINE, 5, earlier=earlier, seconds=100, storage=path
        )
    assert (
        list(study.runs.status)
        == ["completed", "failed", "abandoned"] + ["completed"] * 3
    )


def die_at(statement, path):
    """Migrate in a child that is killed at one of its statements; did it finish?"""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        left = iter(range(statement, -1, -1))

        @event.listens_for(Engine, "after_cursor_execute")
        def count(connection, cursor, *rest):
            if not next(left):
                os.kill(os.getpid(), signal.SIGKILL)
            # With a small cache, the file is written before the commit.
            cursor.connection.execute("PRAGMA cache_size = 1")

        quiet(never, SINE, 1, max_steps=100, storage=path)
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_point_of_a_migration_loses_nothing(path):
    expected, formats = (
        exported(copy("format-1", path)).query("status != 'running'"),
        set(),
    )
    for statement in range(0, 999, 3):
        finished = die_at(statement, copy("format-1", path))
        pd.testing.assert_frame_equal(exported(path).loc[expected.index], expected)
        formats.add(format_of(path))
        if finished:
            break
    assert formats == {1, 2} and statement > 20
