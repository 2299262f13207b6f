"""Several tasks and related studies, through `tune`."""

import json
from types import SimpleNamespace

import pandas as pd
import pytest

from botorch_risk import InputError, Study, compare
from botorch_risk.core.declarations import read_space
from botorch_risk.core.errors import UnusedTrialWarning
from botorch_risk.study import tuning
from botorch_risk.study.export import snippet_of
from botorch_risk.study.related import read_related
from test.study.support import UNIT, hill, never, quiet

UNITS = {"=a": 1, "<b>": 100, 3: 0.1}


def train(parameters, seed, task):
    return UNITS[task] * (hill(parameters, seed) + 2)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("tasks") / "s.db"
    quiet(
        train, runs=20, tasks=list(UNITS), baseline={"x": 2.0}, confirm=2, storage=path
    )
    return path


def test_each_task_has_its_figures_in_the_result_the_page_and_the_export(path):
    study = Study.load(path)
    best, fresh = study.best, study.confirmation
    assert [on.mean / UNITS[t] for t, on in best.tasks.items()] == pytest.approx(
        [2, 2, 2], abs=0.05
    )
    assert [len(on.values) for on in fresh.tasks.values()] == [1, 1, 1]
    assert study.versus_baseline.gain > 1
    assert f"{fresh.weakest}: {fresh.tasks[fresh.weakest]} (the weakest)" in str(study)
    assert "&lt;b&gt;: " in study.report().read_text()
    exported = json.loads(study.export_best(path.with_suffix(".json")).read_text())
    assert exported["tasks"]["3"]["values"] == list(best.tasks[3].values)


def test_an_export_reads_back_and_is_never_pooled(path):
    study = Study.load(path)
    table = pd.read_csv(study.export_runs(path.with_suffix(".csv")))
    assert "'=a" in set(table.task)
    again = quiet(train, runs=20, tasks=list(UNITS), earlier=table)
    assert list(again.runs.task) == list(study.runs.task)
    with pytest.raises(InputError, match="cannot be pooled"):
        quiet(hill, earlier=table)


def test_ax_goes_on_with_the_tasks(path):
    study = Study.load(path)
    ((index, arm),) = study.client.get_next_trials(1).items()
    study.client.complete_trial(index, {"value": 0.5})
    last = study.runs.iloc[-1]
    assert (str(last.task), last.x, last.value) == (arm["task"], arm["x"], 0.5)


def test_tasks_may_be_added_on_resuming_but_not_taken_away(tmp_path):
    path = tmp_path / "s.db"
    quiet(train, runs=2, tasks=["=a", 3], storage=path)
    for tasks in (["=a"], ["=a", "<b>"]):
        with pytest.raises(InputError, match="the tasks were"):
            quiet(train, runs=4, tasks=tasks, storage=path)
    assert len(quiet(train, runs=4, tasks=list(UNITS), storage=path).best.tasks) == 3


def test_compare_runs_each_configuration_on_every_task():
    configurations = [{"x": 0.3}, {"x": 0.9}]
    study = compare(train, configurations, 6, tasks=list(UNITS), progress=False)
    assert [len(entry.tasks) for entry in study.ranking()] == [3, 3]
    assert study.best.parameters == {"x": 0.3}


def test_compare_asks_for_enough_runs_to_cover_the_tasks(monkeypatch):
    configurations = [{"x": x / 8} for x in range(8)]
    with pytest.raises(InputError, match="for 8 configurations; that takes 80"):
        compare(train, configurations, 60, tasks=range(10))
    monkeypatch.setattr(tuning, "tune", lambda _, space, runs, **options: runs)
    assert compare(train, configurations, tasks=range(10)) == 160


def on_any(parameters, seed, task):
    return hill(parameters, seed)


def test_one_round_of_many_tasks_is_no_reason_to_stop():
    study = quiet(on_any, runs=52, tasks=range(50), tolerance=1.0)
    assert len(study.runs) == 52 and "too few runs" in study.advice.text


def test_a_baseline_that_lacks_tasks_is_said_to_and_folds_stay_integers_in_ax():
    study = quiet(on_any, runs=8, tasks=range(4), baseline={"x": 2.0})
    assert str(study).startswith("Not compared with the baseline")
    (arm,) = study.client.get_next_trials(1).values()
    assert arm["task"] in range(4)


def test_too_few_runs_and_a_learner_without_a_task_are_refused():
    with pytest.raises(InputError, match="cannot cover"):
        quiet(train, runs=2, tasks=list(UNITS))
    with pytest.raises(InputError, match="seed, task"):
        quiet(hill, tasks=list(UNITS))


WIDER = UNIT | {"kind": {"choice": ["p", "q"]}}
VALLEY = pd.DataFrame({"X": [i / 20 for i in range(21)], "other": 1})
VALLEY["loss"] = (VALLEY.X - 0.85).abs()


def test_a_related_file_guides_over_shared_parameters_and_is_not_needed_again(
    path, tmp_path
):
    (copy := tmp_path / "copy.db").write_bytes(path.read_bytes())
    study = quiet(hill, WIDER, 8, related=[copy], storage=tmp_path / "s.db")
    copy.unlink()
    assert study.runs.x[0] == pytest.approx(0.3, abs=0.1) and len(study.runs) == 8
    assert Study.load(study.storage).best.interval == study.best.interval
    for related, kept in ((None, 1), ([], 0)):
        again = quiet(hill, WIDER, 8, related=related, storage=study.storage)
        assert len(again.optimizer.related) == kept
    with pytest.raises(InputError, match="this very study"):
        quiet(hill, WIDER, 8, related=[study.storage], storage=study.storage)


def test_an_export_keeps_its_direction_in_a_study_that_minimises(path):
    export = Study.load(path).export_runs(path.with_suffix(".csv"))
    study = quiet(hill, runs=1, related=[export], maximize=False)
    assert study.runs.x[0] == pytest.approx(0.3, abs=0.2)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_related_table_has_its_own_direction_and_headers(as_file, tmp_path):
    table = VALLEY.assign(maximize=False)
    if as_file:
        table.to_csv(table := tmp_path / "runs.CSV", index=False)
    study = quiet(hill, WIDER, 1, related=table, columns={"value": "loss"})
    assert study.runs.x[0] == pytest.approx(0.85, abs=0.06)


def test_a_table_of_another_space_is_read_over_what_it_shares():
    names = read_space(UNIT | {"n": {"range": [1, 9]}, "fixed": {"choice": ["p"]}})
    table = pd.DataFrame(
        [
            ("a", 0.1, 2.5, 1000, 1.0),
            ("a", 0.1, 2.5, 1001, 2.0),  # Another value of a parameter that we lack.
            ("a", 0.2, None, 1002, 3.0),
            ("a", 0.3, "auto", 1000, 4.0),
            ("a", 0.4, 3, 300, 0.0),
            ("a", 0.5, 3, 10, None),
            ("a", None, None, None, 10.0),
            ("floor", 0.1, 1, 1000, -200),
            ("floor", 0.2, 1, 1000, -200),
        ],
        columns=["task", "x", "n", "steps", "value"],
    ).assign(seed=0, fixed="q")
    with pytest.warns(UnusedTrialWarning, match="1 earlier runs"):
        (related,) = read_related(iter([table]), names)
    placed = related.placed(names.space, names)
    assert placed.X.tolist() == [[2.5, 0.1], [2.5, 0.1], [5, 0.2], [3, 0.5]]
    assert placed.utilities.tolist() == [1, 2, 3, -2]
    assert read_related(table.assign(task=None)[:3], names)
    with pytest.raises(InputError, match="'0,1' is not a number"):
        read_related(table.assign(x="0,1"), names)
    with pytest.raises(InputError, match=r"\['env'\], which no table has"):
        read_related(table[:3], names, columns={"task": "env"})


@pytest.mark.parametrize(
    ("related", "cause"),
    [
        ("absent.db", "absent.db: There is no study"),
        ("absent.csv", "absent.csv"),
        (3, "no study, table or file"),
        (VALLEY, "no column 'value'"),
        (VALLEY.rename(columns={"loss": "value", "X": "y"}), "vary a parameter"),
    ],
)
def test_a_related_study_that_cannot_serve_is_named(related, cause):
    with pytest.raises(InputError, match=cause):
        quiet(never, related=[related])


def test_the_code_of_the_winner_covers_every_task():
    def snippet(parameters, task):
        return f"make({task!r})\nlearn({task == 'c'})"

    write = snippet_of(SimpleNamespace(snippet=snippet), None, ["x", "y", "c"])
    assert write({}).splitlines() == [
        *("make('x')", "learn(False)", "# Likewise with 'y' in place of 'x'."),
        *("make('c')", "learn(True)"),
    ]
    assert write({}, task="y") == snippet({}, "y")
