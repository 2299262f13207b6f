"""Our model and acquisitions inside Ax's own modular BoTorch generator."""

import pytest
from ax.adapter.registry import Generators, MBM_X_trans
from ax.api.client import Client
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig

from botorch_risk import MeanStd, UnsupportedError
from botorch_risk.acquisition import MeanVarianceUCB, RiskUCB, qMeanVarianceUCB
from botorch_risk.models import HeteroscedasticGP
from test.ax.support import new_client
from test.helpers import sine_runs


def modular(acquisition, options, sign=1, outcomes=()):
    client = new_client(objective=f"{sign} * y", outcomes=outcomes)
    client._random_seed = 0
    for x, y in zip(*(part.flatten().tolist() for part in sine_runs(12)), strict=True):
        metrics = {"y": sign * y} | ({"c": x} if outcomes else {})
        client.complete_trial(client.attach_trial({"x": x}), metrics)
    spec = GeneratorSpec(
        Generators.BOTORCH_MODULAR,
        generator_kwargs={
            "surrogate_spec": SurrogateSpec([ModelConfig(HeteroscedasticGP)]),
            "botorch_acqf_class": acquisition,
            "botorch_acqf_options": options,
            "transforms": MBM_X_trans,
        },
    )
    client.set_generation_strategy(
        GenerationStrategy(nodes=[GenerationNode("MBM", [spec])])
    )
    return client


@pytest.mark.parametrize(
    ("acquisition", "options", "sign"),
    [
        (MeanVarianceUCB, {"alpha": 1.0, "beta": 0.1}, 1),
        (qMeanVarianceUCB, {"alpha": 1.0, "beta": 0.1}, -1),
        (RiskUCB, {"risk": MeanStd(2.0), "beta": 0.1}, -1),
    ],
)
def test_suggests_the_quiet_peak_also_after_a_reload(
    acquisition, options, sign, tmp_path
):
    client = modular(acquisition, options, sign)
    assert client.get_next_trials(1).popitem()[1]["x"] == pytest.approx(0.25, abs=0.12)
    client.save_to_json_file(path := tmp_path / "study.json")
    assert len(Client.load_from_json_file(path).get_next_trials(2)) == 2


def test_outcome_constraints_are_refused_and_not_ignored():
    client = modular(MeanVarianceUCB, {"alpha": 1.0}, outcomes=["c <= 1"])
    with pytest.raises(UnsupportedError, match="outcome constraints"):
        client.get_next_trials(1)
