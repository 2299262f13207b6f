"""Which configuration each of Ax's ways of asking calls best, and `predict`."""

import pytest
from ax.adapter.cross_validation import cross_validate
from ax.api.client import Client
from ax.core.analysis_card import ErrorAnalysisCard

from botorch_risk import MeanVariance, NoRecommendationError, UnsupportedError
from botorch_risk.ax import RiskClient, recommend
from test.ax.support import attach, drive, new_client, plug
from test.helpers import noise

LUCKY = {0.2: [440, 450, 460, 445, 455], 1.8: [500, 500, 9, 500, 480]}


@pytest.mark.parametrize("kind", [Client, RiskClient])
def test_the_best_is_never_the_lucky_seed(kind):
    client = attach(plug(new_client(client=kind())), LUCKY)
    assert client.get_best_parameterization()[0] == {"x": 0.2}
    client.get_next_trials(1)
    parameters, outcome, index, name = client.get_best_parameterization()
    assert (parameters, index, name) == ({"x": 0.2}, 0, "0_0")
    mean, sem = client.predict([parameters])[0]["y"]
    assert outcome["y"] == pytest.approx((mean, sem**2))
    assert recommend(client).mean < mean == pytest.approx(450, abs=5)
    attach(client, {1.8: [499]})
    assert client.get_best_parameterization()[0] == {"x": 0.2}


def test_the_last_result_changes_the_best_without_another_ask():
    client = attach(
        plug(new_client(client=RiskClient())), {0.2: [5, 5.1], 1.8: [6, 6.1]}
    )
    assert recommend(client).parameters == {"x": 1.8}
    attach(client, {1.8: [None]})
    best = recommend(client)
    assert best.parameters == client.get_best_parameterization()[0] == {"x": 0.2}
    assert (best.runs, best.trials, best.values) == (2, (0, 1), (5, 5.1))


def test_any_experiment_can_be_ranked_by_any_risk():
    client = attach(new_client(), {0.2: [4.0, 4.1] * 8, 1.8: [2.0, 9.0] * 8})
    assert recommend(client, MeanVariance(0.0)).parameters == {"x": 1.8}
    assert recommend(client, MeanVariance(1.0)).parameters == {"x": 0.2}


def test_no_best_and_raw_best_are_refused_with_a_reason():
    client = attach(plug(new_client(client=RiskClient())), {0.2: [None, None]})
    with pytest.raises(NoRecommendationError, match="Every run failed"):
        client.get_best_parameterization()
    with pytest.raises(UnsupportedError, match="luckiest"):
        client.get_best_parameterization(use_model_predictions=False)


@pytest.fixture(scope="module")
def smooth():
    def metrics(p, seed):
        return {"y": 100 * p["x"] + noise(seed), "other": -p["x"]}

    client = plug(new_client())
    drive(client, 16, metrics)
    return client


def test_predict_gives_every_metric_in_its_own_units(smooth):
    (prediction,) = smooth.predict([{"x": 1.0}])
    assert prediction["y"][0] == pytest.approx(100, abs=10)
    assert prediction["other"][0] == pytest.approx(-1, abs=0.1)
    assert 0 < prediction["y"][1] < 30


def test_cross_validation_leaves_the_arm_out(smooth):
    adapter = smooth._generation_strategy.adapter
    for result in cross_validate(adapter):
        _, in_sample = adapter.predict([result.observed.features])
        assert result.predicted.covariance_matrix["y"]["y"] > in_sample["y"]["y"][0]


def test_ax_s_own_analyses_work(smooth):
    cards = [
        leaf
        for card in smooth.compute_analyses(display=False)
        for leaf in card.flatten()
    ]
    failed = {card.name for card in cards if isinstance(card, ErrorAnalysisCard)}
    assert failed <= {"TopSurfacesAnalysis"} and len(cards) > 4


def test_a_weight_on_the_objective_changes_no_prediction():
    outcomes = {0.2: [5.0, 9.0, None, None], 1.8: [4.0, 4.5]}
    plain, weighted = (
        attach(plug(new_client(objective=objective)), outcomes).predict([{"x": 0.2}])
        for objective in ("y", "2 * y")
    )
    assert weighted[0]["y"] == pytest.approx(plain[0]["y"])
