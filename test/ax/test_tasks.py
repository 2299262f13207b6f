import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig
from ax.core.experiment import Experiment
from ax.core.parameter import ChoiceParameter, ParameterType, RangeParameter
from ax.core.search_space import SearchSpace

from botorch_risk import InputError
from botorch_risk.ax import AdaptiveReplicationNode, RiskClient, recommend, run_spec
from botorch_risk.ax.tasks import TaskParameter
from test.ax.support import SINE, drive, new_client, plug
from test.helpers import noise
from test.study.support import hill, quiet

UNITS = {"a": 1, "b": 100}
NAMED = [*SINE, ChoiceParameterConfig("env", list(UNITS), "str", is_ordered=False)]


def metrics(p, seed):
    return {"y": UNITS[p["env"]] * (5 - (p["x"] - 1) ** 2 + noise(seed) / 30)}


def with_task_parameter(client):
    options = {"is_ordered": False, "sort_values": False, "target_value": "b"}
    env = ChoiceParameter(
        "env", ParameterType.STRING, ["a", "b"], is_task=True, **options
    )
    x = RangeParameter("x", ParameterType.FLOAT, 0, 2)
    client.set_experiment(Experiment(SearchSpace([x, env]), name="test"))
    client.configure_optimization("y")
    return client


def test_the_task_parameter_is_chosen_for_each_trial_and_is_not_tuned():
    client = plug(with_task_parameter(RiskClient()))
    asked = drive(client, 14, metrics)
    assert all(p["env"] == spec.task for p, spec in asked)
    best = recommend(client)
    assert best.parameters == {"x": pytest.approx(1, abs=0.3)}
    assert set(best.tasks) == set(UNITS)
    parameters, outcome, trial, _ = client.get_best_parameterization()
    assert asked[trial][0] == parameters
    assert parameters == best.parameters | {"env": "b"}
    assert outcome["y"][0] == pytest.approx(500, rel=0.05)
    predicted = client.predict([{"x": 1.0, "env": "a"}, {"x": 1.0, "env": "b"}])
    assert [p["y"][0] for p in predicted] == pytest.approx([5, 500], rel=0.05)


def test_a_target_that_is_no_text_or_integer_is_found():
    options = {"is_ordered": True, "sort_values": True, "target_value": 1.0}
    share = ChoiceParameter(
        "share", ParameterType.FLOAT, [0.5, 1.0], is_task=True, **options
    )
    assert TaskParameter(SearchSpace([share]), True).target == "1.0"


def test_it_stays_at_its_target_on_request():
    client = plug(with_task_parameter(Client()), task=False)
    assert {p["env"] for p, _ in drive(client, 3, metrics)} == {"b"}


def test_a_named_task_its_bounds_and_related_studies_are_stored(tmp_path):
    bounds, related = {"a": (0, 5), "b": (0, 500)}, [quiet(hill, runs=8)]
    client = plug(new_client(NAMED), task="env", task_bounds=bounds, related=related)
    asked = drive(client, 4, metrics)
    assert asked[0][1].reason == "related" and max(recommend(client).values) < 1.1
    client.save_to_json_file(path := tmp_path / "study.json")
    loaded = Client.load_from_json_file(path)
    assert recommend(loaded).score == pytest.approx(recommend(client).score)
    (index,) = loaded.get_next_trials(1, fixed_parameters={"env": "a"})
    assert run_spec(loaded, index).task == "a"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "x"}, "plain choice"),
        ({"task": "absent"}, "plain choice"),
        ({"task": "env", "task_bounds": {"a": (0, 1)}}, "must have the tasks"),
    ],
)
def test_a_task_that_the_experiment_lacks_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        AdaptiveReplicationNode(**settings).plug_into(new_client(NAMED))
