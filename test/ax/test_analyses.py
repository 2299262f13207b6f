import pytest

from botorch_risk import CVaR, MeanDownside, MeanVariance
from botorch_risk.ax import CostAwareNode, recommend
from botorch_risk.ax.analyses import (
    LearningCurvesPlot,
    MeanSpreadPlot,
    ParametersPlot,
    RecommendationPlot,
    RiskAversionPlot,
    SeedsPlot,
    risk_analyses,
)
from botorch_risk.policies import BOIL
from test.ax.support import EVERY_KIND, attach, mixed_metrics, new_client, plug
from test.ax.support import drive as drive_mixed
from test.ax.test_cost_node import drive

# Steady, bold, beaten by the steady one, and one that crashes.
OUTCOMES = {
    0.1: [4.9, 5.1] * 4,
    0.7: [1.0, 13.0] * 4,
    1.3: [0.0, 4.0] * 4,
    1.9: [3.0, None],
}


def table(client, analysis):
    (card,) = client.compute_analyses([analysis], display=False)
    assert card.get_figure().data
    return card.df


def mirrored(sign, **settings):
    outcomes = {x: [y and sign * y for y in ys] for x, ys in OUTCOMES.items()}
    return plug(
        attach(new_client(objective="y" if sign > 0 else "-y"), outcomes), **settings
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_the_front_holds_the_steady_and_the_bold(sign):
    frame = table(mirrored(sign), MeanSpreadPlot())
    assert frame.configuration[0] == "#0"
    assert set(frame.configuration[frame.efficient]) == {"#0", "#8"}


def test_every_seed_is_shown_with_the_failures():
    frame = table(mirrored(1), SeedsPlot())
    assert len(frame) == 26 and list(frame.configuration[frame.value.isna()]) == ["#24"]


@pytest.mark.parametrize("risk", [MeanDownside(1.0), MeanVariance(0.1), CVaR(0.3)])
def test_caution_moves_the_winner_from_bold_to_steady(risk):
    winners = list(table(mirrored(1, risk=risk), RiskAversionPlot()).configuration)
    assert (winners[0], winners[-1]) == ("#8", "#0")


def test_each_parameter_has_a_panel_with_the_runs_that_set_it():
    drive_mixed(client := plug(new_client(EVERY_KIND)), 6, mixed_metrics)
    frame = table(client, ParametersPlot())
    assert {"rate", "norm", "solver"} < set(frame.parameter)
    assert not {"tag", "rest"} & set(frame.parameter)
    sgd = frame.query("parameter == 'solver' and setting == 'sgd'").trial
    assert list(frame.trial[frame.parameter == "momentum"]) == list(sgd) != []


@pytest.mark.parametrize("policy", [None, BOIL("LeastSquaresCost")])
def test_progress_ends_on_the_recommendation_and_no_card_changes_it(policy):
    CostAwareNode(100, policy=policy).plug_into(client := new_client())
    asked, best = drive(client, 20), recommend(client)
    last = table(client, RecommendationPlot()).iloc[-1]
    assert (last.runs, last.score, last.low) == (20, best.score, best.interval[0])
    assert last.seconds == pytest.approx(sum((1 + x) * t / 100 for x, t, _ in asked))
    ends = table(client, LearningCurvesPlot()).groupby("trial").step.max()
    assert list(ends) == [steps for _, steps, _ in asked]
    cards = client.compute_analyses(risk_analyses(), display=False)
    assert sum(hasattr(card, "get_figure") for card in cards) == 6 + (policy is None)
    assert recommend(client).score == best.score


def test_without_a_finished_run_each_analysis_says_so():
    experiment = new_client()._experiment
    for analysis in risk_analyses():
        assert "No run has finished" in analysis.validate_applicable_state(experiment)
