import json
import math
import subprocess
import sys
from dataclasses import dataclass

import pytest
from ax.api.client import Client
from ax.api.configs import StorageConfig
from ax.storage.sqa_store import db

from botorch_risk import CVaR, MeanStd, UnsupportedError
from botorch_risk.ax import RiskClient, recommend, run_spec
from botorch_risk.policies import ERAHBO
from test.ax.support import EVERY_KIND, attach, drive, mixed_metrics, new_client, plug
from test.ax.test_node import sobol_node

NEXT_TRIALS = """
import json, sys
from ax.api.client import Client
from ax.api.configs import StorageConfig
from botorch_risk.ax import run_spec
for client in (
    Client.load_from_json_file(sys.argv[1]),
    Client.load_from_database("test", StorageConfig(url=sys.argv[2])),
):
    trials = client.get_next_trials(3)
    print(json.dumps([[p, run_spec(client, i).seed] for i, p in trials.items()]))
"""


@pytest.fixture
def database(tmp_path):
    url = f"sqlite:///{tmp_path}/study.db"
    db.init_engine_and_session_factory(url=url, force_init=True)
    db.create_all_tables(db.get_engine())
    return url


def test_a_new_process_makes_the_same_next_choices(tmp_path, database):
    client = Client(StorageConfig(url=database))
    new_client(EVERY_KIND, linear=["a + b <= 1"], client=client)
    plug(client, risk=CVaR(0.3), seed=5, failure_value=-1.0)
    drive(client, 17, mixed_metrics)
    client.get_next_trials(1)
    client.save_to_json_file(path := str(tmp_path / "study.json"))
    output = subprocess.check_output(
        [sys.executable, "-c", NEXT_TRIALS, path, database]
    )
    client._db_settings = None
    expected = [
        [p, run_spec(client, i).seed] for i, p in client.get_next_trials(3).items()
    ]
    assert [json.loads(line) for line in output.splitlines()] == [expected] * 2


def reloaded(client, tmp_path):
    client.save_to_json_file(path := str(tmp_path / "study.json"))
    return type(client).load_from_json_file(path)


def test_strategy_predictions_and_best_survive(tmp_path):
    client = plug(new_client(client=RiskClient()), sobol_node(2), risk=CVaR(0.3))
    drive(client, 12)
    attach(client, {1.5: [math.inf, math.nan, None]})
    loaded = reloaded(client, tmp_path)
    node = client._generation_strategy.current_node
    assert repr(loaded._generation_strategy.current_node) == repr(node)
    assert repr(client._generation_strategy.clone_reset()._nodes[1]) == repr(node)
    assert loaded.predict([{"x": 0.3}]) == client.predict([{"x": 0.3}])
    assert loaded.get_best_parameterization() == client.get_best_parameterization()
    assert recommend(loaded).seeds == recommend(client).seeds


def test_a_schedule_given_as_a_function_is_stored_as_its_values(tmp_path):
    client = plug(new_client(), policy=ERAHBO(stop_beta=math.log))
    policy = reloaded(client, tmp_path)._generation_strategy.current_node.policy
    assert [policy.stop_beta_at(n) for n in (1, 700)] == [0, math.log(700)]


def test_an_unsupported_experiment_can_still_be_saved(tmp_path):
    client = attach(plug(new_client(objective="y, z")), {0.5: [1.0]})
    assert len(reloaded(client, tmp_path)._experiment.trials) == 1


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    client = attach(plug(new_client(client=RiskClient())), {0.5: [1.0]})
    client.save_to_json_file(path := tmp_path / "study.json")
    before = path.read_bytes()
    client._experiment.trials[0].update_run_metadata({"handle": object()})
    with pytest.raises(Exception, match="not registered"):
        client.save_to_json_file(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_later_format_is_refused(tmp_path):
    plug(new_client()).save_to_json_file(path := tmp_path / "study.json")
    path.write_text(path.read_text().replace('"version": 2', '"version": 99'))
    with pytest.raises(UnsupportedError, match="Upgrade"):
        Client.load_from_json_file(path)


@dataclass(frozen=True)
class Cautious(MeanStd):
    note: str = ""


def test_a_users_own_risk_measure_and_a_short_schedule_are_stored(tmp_path):
    policy = ERAHBO(stop_beta=lambda number: 2 - number / 2)
    client = plug(new_client(), risk=Cautious(3.0, "mine"), policy=policy)
    node = reloaded(client, tmp_path)._generation_strategy.current_node
    assert (node.risk, node.policy.stop_beta) == (
        Cautious(3.0, "mine"),
        (1.5, 1, 0.5, 0),
    )


def test_a_study_from_a_gpu_that_is_gone_goes_on_without_it(tmp_path):
    client = new_client(EVERY_KIND)
    plug(client)
    drive(client, 3, mixed_metrics)
    client.save_to_json_file(str(path := tmp_path / "study.json"))
    stored = path.read_text()
    assert '"device": "cpu"' in stored
    path.write_text(stored.replace('"device": "cpu"', '"device": "cuda:99"'))
    loaded = Client.load_from_json_file(str(path))
    assert loaded.get_next_trials(1) == client.get_next_trials(1)
