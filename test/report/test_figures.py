import math

import numpy as np
import pytest

from botorch_risk import Curve, RiskAverseOptimizer
from botorch_risk.report.choice import MeanSpreadFigure, RiskAversionFigure
from botorch_risk.report.curves import LearningCurvesFigure
from botorch_risk.report.drivers import DriversFigure
from botorch_risk.report.parameters import ParametersFigure
from botorch_risk.report.progress import RecommendationFigure
from botorch_risk.report.seeds import SeedsFigure
from test.report.support import NAN, around, study_of, unmeasured


def points(figure, trace=lambda trace: True):
    return [y for t in figure.data if t.mode == "markers" and trace(t) for y in t.y]


@pytest.mark.parametrize("kind", [SeedsFigure, ParametersFigure])
@pytest.mark.parametrize("sign", [1, -1])
def test_failures_lie_at_the_bad_end_and_confirming_runs_stand_out(kind, sign):
    outcomes = {0.2: around(sign * 50), 0.8: [sign * 20, NAN]}
    study = study_of(outcomes, [sign * 47, NAN], maximize=sign > 0)
    frame, figure = kind().styled(study.optimizer)
    assert len(points(figure)) == len(frame) == 12
    assert sum(frame.purpose == "confirmation") == 2
    diamonds = points(figure, lambda trace: trace.marker.symbol == "diamond-open")
    assert diamonds == [sign * 47, "failed"]
    assert points(figure, lambda trace: trace.yaxis == "y2") == ["failed"] * 2
    strip, axis = figure.layout.yaxis2.domain, figure.layout.yaxis.domain
    assert strip[1] < axis[0] if sign > 0 else strip[0] > axis[1]


def test_without_failures_no_strip_lies_over_the_lowest_points():
    _, figure = SeedsFigure().styled(study_of({0.5: around(5)}).optimizer)
    assert "yaxis2" not in figure.layout and figure.layout.yaxis.domain == (0, 1)


def test_a_baseline_outside_the_space_is_among_the_seeds():
    outcomes = {None: around(-9)} | {x / 9: around(x, runs=2) for x in range(7)}
    frame, figure = SeedsFigure().styled(study_of(outcomes, baseline={}).optimizer)
    assert sum(frame.purpose == "baseline") == 8
    assert figure.layout.xaxis.ticktext[-1].endswith("baseline")


def test_a_parameter_shows_its_range_a_winner_on_it_and_what_is_far_off():
    outcomes = {0.01: [-1e6], 0.02: [1], 0.1: [2], 0.5: [3], 1.0: around(9, 0.1)}
    study = study_of(outcomes, space={"x": {"range": [0.01, 1.0], "log": True}})
    (figure,) = ParametersFigure().panels(study.optimizer)
    assert [line.x0 for line in figure.layout.shapes] == [0.01, 1.0, 1.0]
    assert figure.layout.xaxis.type == "log" and "far off" in points(figure)
    assert figure.layout.xaxis.title.text == "x<br>winner 1, at the upper end"


@pytest.mark.parametrize(
    "kind",
    [MeanSpreadFigure, RecommendationFigure, RiskAversionFigure, LearningCurvesFigure],
)
def test_each_plot_shows_confirming_runs_and_has_hovers_despite_unknowns(
    kind, monkeypatch
):
    unmeasured(monkeypatch)
    outcomes = {0.8: [20.0], 0.5: [30.0, 31.0], 0.2: around(50, runs=4)}
    study = study_of(outcomes, [Curve([1, 2], [0, 47])])
    _, figure = kind().styled(study.optimizer)
    assert any("confirming" in (trace.name or "") for trace in figure.data)
    assert figure.layout.dragmode is False
    for trace in figure.data:
        assert all(v is None or math.isfinite(v) for v in [*trace.x, *trace.y])
        if "markers" in trace.mode and trace.marker.symbol != "circle-open":
            assert len(trace.hovertext) == len(trace.x)


def test_the_winner_is_a_ring_and_unknown_spreads_stand_apart(monkeypatch):
    unmeasured(monkeypatch)
    study = study_of({0.2: around(50), 0.5: [45.0], 0.8: around(20)})
    frame, figure = MeanSpreadFigure().styled(study.optimizer)
    assert not frame.efficient[frame["std"].isna()].any()
    assert len(points(figure, lambda trace: trace.xaxis == "x2")) == 1
    (ring,) = [trace for trace in figure.data if trace.name == "winner, #0"]
    assert (ring.marker.symbol, ring.hoverinfo) == ("circle-open", "skip")


def drivers(outcome, seed, replicates):
    space = {name: {"range": [0.0, 1.0]} for name in ("level", "noise", "idle")}
    optimizer, random = RiskAverseOptimizer(space), np.random.default_rng(seed)
    for x in random.random((90 // replicates, 3)).repeat(replicates, 0).tolist():
        optimizer.tell(dict(zip(space, x, strict=True)), outcome(*x, random.normal()))
    frame, figure = DriversFigure().styled(optimizer)
    return frame.set_index("parameter"), figure


@pytest.mark.parametrize("seed", range(3))
def test_drivers_tell_the_mean_from_the_spread_and_both_from_nothing(seed):
    frame, _ = drivers(lambda a, b, c, z: 10 * a + (0.1 + 2 * b**2) * z, seed, 3)
    assert list(frame.index[frame["mean"] > 0]) == ["level"]
    assert list(frame.index[frame.spread > 0]) == ["noise"]
    level = frame.loc["level"]
    assert level["mean"] == pytest.approx(10 / math.sqrt(12), rel=0.15)
    assert level.mean_low < level["mean"] < level.mean_high


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_has_no_drivers_and_is_not_stretched(seed, replicates):
    frame, figure = drivers(lambda a, b, c, z: z, seed, replicates)
    assert not frame[["mean", "spread"]].to_numpy().any()
    assert (frame.mean_high > 0).all() and figure.layout.xaxis.range[1] > 0.7
