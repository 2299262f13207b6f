import csv
import io
import json
import math

import pandas as pd
import pytest

from botorch_risk import Curve, InputError, tune
from botorch_risk.core.errors import UnusedTrialWarning
from test.ax.support import EVERY_KIND, SINE, Choice, Range, mixed_metrics

SPACE = [
    Range("rate", (1e-4, 1.0), "float", scaling="log"),
    Range("layers", (1, 4), "int"),
    Choice("solver", ["adam", "=SUM(A1)"], "str", is_ordered=False),
    Choice("norm", [True, False], "bool", is_ordered=True),
]
CLEAN = """rate,layers,solver,norm,value
0.01,2,adam,True,3.5
0.01,2,adam,True,4.5
0.5,4,=SUM(A1),False,
"""


def start(earlier, runs=1, parameters=SPACE, **keywords):
    if isinstance(earlier, str):
        earlier = pd.read_csv(io.StringIO(earlier))
    return tune(
        lambda *run: 0.0, parameters, runs, earlier=earlier, progress=False, **keywords
    )


def test_earlier_runs_are_evidence_and_are_added_once(tmp_path):
    for given in (CLEAN, CLEAN, None):
        study = start(given, 5, storage=tmp_path / "s.db")
        assert list(study.runs.reason[:4]) == ["earlier"] * 3 + ["initial"]
        assert len(study.runs) == 5 and study.runs.status[2] == "failed"
        assert study.best.values == (3.5, 4.5) and study.best.seeds == (None, None)
    with pytest.raises(InputError, match="earlier runs was 2 runs"):
        start(CLEAN.replace("3.5", "3.6"), storage=tmp_path / "s.db")


def test_a_table_as_people_type_it_gives_the_same_study():
    typed = """Return, Rate ,LAYERS,Solver,norm,notes
 3.5,1e-2,2.0, Adam ,TRUE,first
,,,,,
4.5,0.010,2,adam,true,
nan,.5,4,'=SUM(A1),false,crashed
"""
    runs = start(typed, columns={"value": "return"}).runs
    pd.testing.assert_frame_equal(runs, start(CLEAN).runs)


def test_optunas_table_needs_no_names_and_pruned_values_are_not_final():
    frame = pd.DataFrame(
        {
            "number": range(4),
            "value": [1.0, 99.0, math.nan, math.nan],
            "duration": pd.to_timedelta([2.5, 1, 1, None], unit="s"),
            "params_x": [0.1, 0.2, 0.3, 0.4],
            "state": ["COMPLETE", "PRUNED", "FAIL", "RUNNING"],
        }
    )
    for earlier in (frame, frame.to_csv()):
        with pytest.warns(UnusedTrialWarning, match="2 earlier runs"):
            study = start(earlier, parameters=SINE, maximize=True)
        assert list(study.runs.status) == [
            "completed",
            "abandoned",
            "failed",
            "abandoned",
        ]
        assert study.best.values == (1.0,) and study.runs.seconds[0] == 2.5


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (CLEAN.replace("layers", "depth"), "no column 'layers'.*depth"),
        (CLEAN.replace(",", ";"), "no column 'value'.*rate;layers.*sep="),
        ("My runs\n" + CLEAN, "no column 'value'.*My runs.*skiprows="),
        (CLEAN.replace("4.5", "high"), "Row 1, column 'value': 'high' is not a number"),
        (CLEAN.replace("4.5", '"4,5"'), "Row 1, column 'value'"),
        (CLEAN.replace("0.5,", "1.5,"), "Row 2, column 'rate'.*outside"),
        (CLEAN.replace("0.5,", ","), "Row 2, column 'rate'.*empty"),
        (CLEAN.replace(",4,", ",2.5,"), "Row 2, column 'layers'.*whole"),
        (CLEAN.replace("=SUM(A1)", "sgd"), "Row 2, column 'solver'.*not one of"),
        (pd.read_csv(io.StringIO(CLEAN)).assign(seed=7), "Row 1 .* seed of row 0"),
        (pd.read_csv(io.StringIO(CLEAN)).assign(steps=[9, 3, 9]), "Row 1.*max_steps"),
        (pd.read_csv(io.StringIO(CLEAN)).assign(status="completed"), "Row 2.*empty"),
        ([1, 2], "DataFrame"),
    ],
)
def test_a_bad_table_is_named_by_row_and_column(table, named, tmp_path):
    with pytest.raises(InputError, match=named):
        start(table, storage=tmp_path / "s.db")
    assert not list(tmp_path.iterdir())


def test_a_row_that_breaks_a_constraint_is_named():
    with pytest.raises(InputError, match=r"Row 2, columns \['layers'\]"):
        start(CLEAN, parameter_constraints=["layers <= 3"])


def test_exported_runs_come_back_as_the_same_study(tmp_path):
    def mixed(parameters, seed):
        return (
            mixed_metrics(parameters, seed)["y"]
            if parameters["layers"] > 1
            else math.nan
        )

    study = tune(mixed, EVERY_KIND, 12, confirm=2, progress=False)
    exported = pd.read_csv(study.export_runs(tmp_path / "runs.csv"), engine="python")
    again = start(exported, parameters=EVERY_KIND)
    pd.testing.assert_frame_equal(
        *(s.runs.drop(columns="reason") for s in (again, study))
    )
    assert again.confirmation.values == study.confirmation.values
    best = json.loads(study.export_best(tmp_path / "best.json").read_text())
    assert best["parameters"] == study.best.parameters
    assert best["confirmation"]["interval"] == list(study.confirmation.interval)


def test_exported_text_is_never_a_formula(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(
        error="\t@cmd\r-1", value=[-1, -2, None]
    )
    space = [*SPACE[:3], Choice("+norm", [True, False], "bool", is_ordered=True)]
    study = start(frame, parameters=space, columns={"+norm": "norm"})
    with study.export_runs(tmp_path / "runs.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    risky = {
        cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))
    }
    assert len(rows) == 4 and risky == {"-1.0", "-2.0"}


def test_a_run_that_ended_by_itself_is_a_full_one_unless_its_table_says_otherwise():
    def ends_early(parameters, seed, steps):
        return Curve([20], [9.0]) if parameters["x"] > 1.5 else Curve([steps], [1.0])

    runs = tune(ends_early, SINE, 4, max_steps=100, progress=False).runs
    assert set(runs.steps) == {100} and 9.0 in set(runs.value)
    runs.loc[runs.x > 1.5, "steps"] = 20
    again = tune(ends_early, SINE, 4, max_steps=100, earlier=runs, progress=False)
    assert again.best.values == (1.0,) and list(again.runs.steps) == list(runs.steps)


def test_no_new_run_gets_the_seed_of_an_earlier_one():
    runs = start(None, 6).runs
    study = start(runs[2:], 6, confirm=2)
    assert len({*study.runs.seed, *study.confirmation.seeds}) == 8


def test_a_retry_a_queued_row_and_a_budget_without_durations_are_fine():
    table = "x,value,seed,state\n0.5,,1,FAIL\n0.5,2.0,1,COMPLETE\n,,,WAITING\n"
    with pytest.warns(UnusedTrialWarning, match="2 earlier"):
        runs = start(table, 3, SINE, seconds=99).runs
    assert list(runs.status) == ["abandoned", "completed", "completed", "completed"]


OPTUNA = pd.DataFrame(
    {
        "value_loss": [0.1, math.nan, 0.11, 0.9, math.nan, math.nan],
        "duration": pd.to_timedelta([1.5] * 6, unit="s"),
        "params_x": [0.3, 0.3, 0.3, 1.5, 1.9, math.nan],
        "state": ["COMPLETE", "FAIL", "COMPLETE", "COMPLETE", "FAIL", "FAIL"],
    }
)


def test_optunas_direction_is_asked_for_and_its_interrupted_trials_do_no_harm():
    with pytest.raises(InputError, match="maximize=False"):
        start(OPTUNA, parameters=SINE)
    with pytest.warns(UnusedTrialWarning, match="2 earlier runs"):
        study = start(OPTUNA, parameters=SINE, maximize=False)
    assert study.best.values == (0.1, 0.11) and study.runs.status[4] == "failed"
    assert "lower is better" in str(study)


@pytest.mark.filterwarnings("ignore:.*earlier runs", "ignore:.*epoch")
def test_a_duration_without_a_unit_is_asked_about():
    def through_json(form):
        return pd.read_json(io.StringIO(OPTUNA.to_json(date_format=form)))

    settings = {"parameters": SINE, "maximize": False}
    with pytest.raises(InputError, match="1500 has no unit"):
        start(through_json("epoch"), **settings)
    assert start(through_json("iso"), **settings).runs.seconds[0] == 1.5
    named = start(
        OPTUNA.assign(duration=4), columns={"seconds": "duration"}, **settings
    )
    assert named.runs.seconds[0] == 4


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "l2"],
        ["NA", "", None],
        ["01", "1", "1.0"],
        ["True", "true"],
        [None, 1, "auto"],
        ["'a", "a", " a"],
        [[64], [64, 64]],
    ],
)
def test_an_export_reads_back_with_its_labels_metrics_and_direction(labels, tmp_path):
    def train(parameters, seed):
        return {"value": seed % 7, "size": 0.5}

    space = {"c": {"choice": labels}}
    study = tune(train, space, 5, maximize=False, confirm=1, progress=False)
    text = study.export_runs(tmp_path / "runs.csv").read_text()
    for table in (text, text.replace(",confirm,", ", confirm,"), study.runs):
        again = start(table, parameters=space)
        assert list(map(repr, again.runs.c)) == list(map(repr, study.runs.c))
        assert not again.best.maximize and set(again.runs["size"]) == {0.5}
    with pytest.raises(InputError, match="maximize is True"):
        start(text, parameters=space, maximize=True)


@pytest.mark.parametrize("labels", [["None", "l2"], ["01", "1"]])
def test_labels_that_pandas_has_changed_are_named(labels):
    table = "c,value\n" + "".join(f"{label},1\n" for label in labels)
    with pytest.raises(InputError, match="keep_default_na"):
        start(table, parameters={"c": {"choice": labels}})
    as_text = pd.read_csv(io.StringIO(table), dtype=str, keep_default_na=False)
    assert list(start(as_text, parameters={"c": {"choice": labels}}).runs.c) == labels


def test_too_many_configurations_are_refused_with_nothing_written(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("botorch_risk.core.log.MAX_CONFIGURATIONS", 1)
    with pytest.raises(InputError, match="at most 1 distinct"):
        start(CLEAN, storage=tmp_path / "s.db")
    assert not list(tmp_path.iterdir())
