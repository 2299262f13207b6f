"""What we rely on among Ax's private members."""

import ast
import json
from pathlib import Path

import pytest
from ax.adapter.base import Adapter
from ax.api.client import Client
from ax.core.parameter import ParameterType, RangeParameter
from ax.exceptions.core import UserInputError
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.transition_criterion import MaxGenerationParallelism
from ax.service.ax_client import AxClient, ObjectiveProperties

import botorch_risk
from botorch_risk.ax import AdaptiveReplicationNode, private
from test.ax.support import attach, new_client, plug


def test_no_other_file_reaches_into_ax():
    for file in Path(botorch_risk.__file__).parent.glob("ax/*.py"):
        reached = [
            node.attr
            for node in ast.walk(ast.parse(file.read_text()))
            if isinstance(node, ast.Attribute)
            and node.attr.startswith("_")
            and not node.attr.startswith("__")
            and getattr(node.value, "id", "") != "self"
        ]
        assert bool(reached) == (file.name == "private.py"), (file, reached)


def test_a_clients_parts_and_a_strategys_nodes():
    assert private.parts_of(Client()) == (None, None)
    experiment, strategy = private.parts_of(plug(new_client()))
    assert experiment is strategy.experiment is private.parts_of(strategy)[0]
    assert private.nodes_of(strategy) == [strategy.current_node]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_ax_clients_strategy_can_be_replaced():
    client = AxClient(verbose_logging=False)
    client.create_experiment(
        [{"name": "x", "type": "range", "bounds": [0.0, 2.0]}],
        objectives={"y": ObjectiveProperties(minimize=False)},
    )
    private.set_strategy(
        client, strategy := GenerationStrategy(nodes=[AdaptiveReplicationNode()])
    )
    assert private.parts_of(client) == (client.experiment, strategy)
    assert client.generation_strategy is strategy


def test_a_snapshot_is_what_ax_saves_and_holds_properties_and_the_best_arm(tmp_path):
    experiment, _ = private.parts_of(client := attach(new_client(), {0.5: [1.0]}))
    trial = experiment.trials[0]
    private.properties_of(trial)["note"] = 7
    private.set_best_arm(trial.generator_run, best := (trial.arm, ({"y": 2.0}, None)))
    assert trial.generator_run.best_arm_predictions == best
    client.save_to_json_file(path := tmp_path / "client.json")
    assert json.loads(json.dumps(private.snapshot(client))) == json.loads(
        path.read_text()
    )
    loaded, _ = private.parts_of(Client.load_from_json_file(path))
    assert private.properties_of(loaded.trials[0])["note"] == 7


def test_the_rows_of_data_are_those_of_its_frame():
    client = new_client()
    for step in (1, 2):
        client.attach_data(
            0 if step > 1 else client.attach_trial({"x": 1.0}), {"y": 5.0 * step}, step
        )
    data = private.parts_of(client)[0].lookup_data()
    rows = [
        (r.trial_index, r.arm_name, r.metric_signature, r.mean, r.step)
        for r in private.rows_of(data)
    ]
    columns = ["trial_index", "arm_name", "metric_signature", "mean", "step"]
    assert sorted(rows) == sorted(
        data.full_df[columns].itertuples(index=False, name=None)
    )


def test_ax_calls_our_hooks():
    criteria = [MaxGenerationParallelism(2)]
    _, strategy = private.parts_of(
        attach(plug(new_client(), pausing_criteria=criteria), {0.5: [1.0]})
    )
    assert strategy.current_node.pausing_criteria == criteria
    assert isinstance(strategy.adapter, private.AdapterHooks)
    assert strategy.adapter.metric_signatures == {"y"}
    assert hasattr(GenerationNode, "_fitted_adapter")
    assert {"_predict", "_cross_validate"} <= vars(Adapter).keys()


def test_ax_asks_our_stopping_hook():
    class Always(private.StoppingHooks):
        def decide(self, experiment):
            return True, "enough"

    experiment, _ = private.parts_of(attach(new_client(), {0.5: [1.0]}))
    assert Always(min_trials=1).should_stop_optimization(experiment) == (True, "enough")


def test_a_narrow_range_passes_where_axs_own_does_not():
    with pytest.raises(UserInputError, match="very small"):
        RangeParameter("eps", ParameterType.FLOAT, 1e-8, 1e-5)
    narrow = private.NarrowRange("eps", ParameterType.FLOAT, 1e-8, 1e-5, True).clone()
    assert (narrow.upper, narrow.log_scale) == (1e-5, True)
