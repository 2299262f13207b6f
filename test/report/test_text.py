import json
import sys

import pytest

import botorch_risk
from botorch_risk import compare
from test.helpers import noise
from test.report.support import NAN, around, study_of, unmeasured

CLEAR = {0.2: around(50), 0.8: around(20)}


def words(study):
    return " ".join(str(study).split())


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("baseline", "fresh", "verdict"),
    [
        (30, None, "Better than the baseline. The winner's gain in score"),
        (70, None, "Keep the baseline."),
        (51.5, None, "Cannot tell it from the baseline."),
        (40, 10, "Worse than the baseline. On fresh seeds"),
    ],
)
def test_it_opens_with_the_verdict_on_the_baseline(sign, baseline, fresh, verdict):
    outcomes = {None: around(sign * baseline, 3), 0.2: around(sign * 52, 3)}
    confirming = around(sign * fresh) if fresh else ()
    text = words(study_of(outcomes, confirming, baseline={}, maximize=sign > 0))
    assert text.startswith(verdict)
    assert f"{'higher' if sign > 0 else 'lower'} is better" in text


def test_ties_are_named_up_to_three():
    assert words(study_of(CLEAR)).startswith("A clear winner. #0 is ahead")
    text = words(study_of({x / 9: around(5, runs=2) for x in range(9)}))
    assert text.startswith("No clear winner") and "and 5 others. Go on." in text


def test_it_names_the_task_and_ends_with_the_configuration_and_its_code():
    study = study_of({1 / 3: [{"value": v, "latency": 7} for v in around(50)]})
    study.task, study.metric, study.snippet = "PPO on Pong", "return", "go({})".format
    *_, configuration, code = str(study).split("\n\n")
    assert json.loads(configuration) == {"x": 1 / 3} and code == f"go({ {'x': 1 / 3} })"
    assert "PPO on Pong: return, higher" in words(study) and "latency 7" in words(study)
    assert len(str(study).splitlines()) < 20


@pytest.mark.parametrize(
    ("confirming", "complaint"),
    [
        (around(50), None),
        (around(15), "They score 14"),
        ([-10.0], "They score -10"),
        (around(70, 30), "Their spread is 32"),
        ([50, 51, NAN], "1 of 3 failed, against 0 of 8"),
    ],
)
def test_confirming_runs_lead_and_may_contradict(confirming, complaint):
    study = study_of(CLEAR, confirming)
    text, verdict = words(study), str(study).split("\n\n")[0]
    assert text.startswith("The confirming runs contradict") == bool(complaint)
    assert complaint is None or complaint in " ".join(verdict.split())
    assert f"then {len(confirming)} confirming run" in text
    expected = float(text.partition("Expect about ")[2].split()[0])
    assert expected == pytest.approx(study.confirmation.mean, abs=0.5)


def test_no_figure_is_made_up_for_confirming_runs_that_all_failed():
    text = words(study_of(CLEAR, [NAN, NAN]))
    assert "2 confirming runs, 2 failed" in text and "2 x The run diverged" in text
    assert "Expect a failure" in text and "Score unknown" in text


def test_no_gain_is_made_up_over_a_baseline_that_always_failed():
    text = words(study_of({None: [NAN] * 3} | CLEAR, baseline={}))
    assert "Every run of the baseline failed" in text and "winner's gain" not in text


def test_what_was_not_measured_is_unknown(monkeypatch):
    assert "spread between seeds is unknown" in words(study_of({0.5: [3.0]}))
    unmeasured(monkeypatch)
    text = words(study_of({0.5: [3.0, 4.0]}))
    assert "spread between seeds is unknown" in text and "interval at most" in text
    assert not {"nan", "inf", "-inf"} & set(text.split())


def test_a_comparison_lists_every_configuration():
    def train(parameters, seed):
        return 9 / parameters["n"] + noise(seed)

    given = [{"n": n} for n in range(8)]
    lines = str(compare(train, given, runs=24, progress=False)).splitlines()
    rows = {line[line.index("{") :]: line for line in lines if line.startswith("#")}
    assert set(rows) == set(map(json.dumps, given))
    assert "ruled out" in rows['{"n": 0}'] and "winner" in rows['{"n": 1}']


def test_printing_imports_neither_plotly_nor_ax(monkeypatch):
    monkeypatch.setattr(botorch_risk, "report", None, raising=False)
    for name in {*sys.modules, "plotly", "ax"}:
        if name.partition(".")[0] in ("plotly", "ax"):
            monkeypatch.setitem(sys.modules, name, None)  # Importing it now fails.
        elif name.startswith(("botorch_risk.report", "botorch_risk.ax")):
            monkeypatch.delitem(sys.modules, name)
    assert "90% interval" in str(study_of(CLEAR))
