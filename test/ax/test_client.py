import pytest
from ax.api.client import Client
from ax.core.trial_status import TrialStatus
from ax.generation_strategy.transition_criterion import MaxGenerationParallelism

from botorch_risk import UnsupportedError
from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, RiskClient, private
from test.ax.support import EVERY_KIND, Range, attach, drive, new_client, plug
from test.ax.test_best import LUCKY
from test.ax.test_storage import reloaded


@pytest.mark.parametrize(
    "make", [AdaptiveReplicationNode, lambda **k: CostAwareNode(9, seconds=99, **k)]
)
def test_a_node_pauses_as_told_also_after_a_reload(make, tmp_path):
    criterion = MaxGenerationParallelism(2, only_in_statuses=[TrialStatus.RUNNING])
    make(pausing_criteria=[criterion]).plug_into(client := new_client())
    client = reloaded(client, tmp_path)
    assert len(client.get_next_trials(5)) == 2
    client.complete_trial(0, {"y": 1.0, "seconds": 1.0})
    assert len(client.get_next_trials(5)) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "y, z"},
        {"parameters": EVERY_KIND, "linear": ["a + momentum <= 1"]},
    ],
)
def test_what_a_node_cannot_serve_is_refused_as_it_is_plugged_in(settings):
    client = new_client(**settings)
    with pytest.raises(UnsupportedError):
        AdaptiveReplicationNode().plug_into(client)
    assert private.parts_of(client)[1] is None
    with pytest.raises(UnsupportedError):
        plug(new_client(**settings, client=RiskClient()))


def test_our_client_takes_plain_spaces_and_keeps_steps_within_bounds():
    for space in (
        {"x": {"range": [0.95, 1.0], "step": 0.01}},
        [Range("x", (0.95, 1.0), "float", step_size=0.01)],
    ):
        client = plug(new_client(space, client=RiskClient()))
        assert {p["x"] for p, _ in drive(client, 6)} == {
            0.95,
            0.96,
            0.97,
            0.98,
            0.99,
            1.0,
        }
    with pytest.raises(UnsupportedError, match="one simple type"):
        new_client({"x": {"choice": ["adam", None]}}, client=RiskClient())


def test_no_default_card_of_our_client_names_the_luckiest_run():
    def cards(kind):
        client = attach(plug(new_client(client=kind())), {1.0: [300.0]} | LUCKY)
        groups = client.compute_analyses(display=False)
        return {card.name: card for group in groups for card in group.flatten()}

    stock, ours = cards(Client), cards(RiskClient)
    assert list(stock["BestTrials"].df.x) == [1.8] and list(
        ours["BestTrials"].df.x
    ) == [0.2]
    assert list(ours["BaselineImprovementAnalysis"].df.x) == [0.2, 1.0]
    assert stock.keys() - ours.keys() == {"UtilityProgressionAnalysis"}
    assert ours["RecommendationPlot"].df.configuration.iloc[-1] == "#1"
