"""A user's own model in a study, and what becomes of it in a file."""

import pytest
import torch
from ax.api.client import Client
from botorch.models.transforms import Log, Warp
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from gpytorch.means import LinearMean

from botorch_risk import InputError, RiskAverseOptimizer, Study, tune
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.policies import Racing
from test.ax import support
from test.helpers import SINE_BOUNDS, drive, sine


def model_with(parts, name="Custom"):
    def __init__(self, *arguments, **keywords):
        HeteroscedasticGP.__init__(self, *arguments, **keywords, **parts())

    return type(name, (HeteroscedasticGP,), {"__init__": __init__})


def smooth():
    kernel = ScaleKernel(MaternKernel())
    kernel.base_kernel.lengthscale = 0.1
    return {"covar_module": kernel, "mean_module": LinearMean(1)}


def optimizer_with(model):
    return RiskAverseOptimizer(SINE_BOUNDS, policy=Racing(4, model=model))


def test_it_decides_repeatably_and_leaves_torchs_generator_alone():
    state, kind = torch.get_rng_state(), model_with(smooth)
    one, other, default = map(optimizer_with, (kind, kind, None))
    chosen = [float(run.x) for run in drive(one, sine, 7)]
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(5)
    assert chosen == [float(run.x) for run in drive(other, sine, 7)]
    assert chosen != [float(run.x) for run in drive(default, sine, 7)]
    assert type(one.evidence.model.covar_module) is ScaleKernel


def test_a_model_with_a_frozen_parameter_is_not_fitted_anew_for_each_run():
    def frozen():
        kernel = ScaleKernel(MaternKernel())
        kernel.raw_outputscale.requires_grad_(False)
        return {"covar_module": kernel}

    runs = drive(optimizer_with(model_with(frozen)), sine, 14)
    fitted_at = [fit["runs"] for run in runs[-3:] for fit in run.state["fits"].values()]
    assert len(set(fitted_at)) < len(fitted_at) == 3


def test_stored_hyperparameters_reach_neither_other_parts_nor_frozen_ones():
    def fitted(kernel, scale, runs=()):
        def parts():
            scaled = ScaleKernel(kernel())
            scaled.raw_outputscale.requires_grad_(False).fill_(scale)
            return {"covar_module": scaled}

        optimizer = optimizer_with(model_with(parts))
        optimizer.tell_records(runs) if runs else drive(optimizer, sine, 6)
        return optimizer.evidence.model.covar_module, optimizer.log.runs

    first, runs = fitted(RBFKernel, 1.0)
    rescaled, other = (
        fitted(RBFKernel, 2.0, runs)[0],
        fitted(MaternKernel, 1.0, runs)[0],
    )
    assert rescaled.raw_outputscale == 2
    assert other.base_kernel.lengthscale != first.base_kernel.lengthscale


def test_a_file_holds_its_name_and_opens_only_where_it_is_defined(path):
    def train(parameters, seed):
        return sine(parameters["x"], seed)

    kind = model_with(smooth, "Stored")
    space, policy = {"x": {"range": [0.0, 2.0]}}, Racing(4, model=kind)
    study = tune(train, space, runs=6, policy=policy, storage=path)
    assert Study.load(path).best.score == pytest.approx(study.best.score)
    kind.__name__ = "Renamed"
    with pytest.raises(InputError, match="import the model 'Stored'"):
        Study.load(path)


def test_a_node_uses_it_also_after_a_reload(tmp_path):
    kind = model_with(lambda: {"input_transform": Warp(1, [0])}, "Warped")
    client = support.plug(support.new_client(), policy=Racing(4, model=kind))
    support.drive(client, 5)
    client.save_to_json_file(path := tmp_path / "study.json")
    loaded = Client.load_from_json_file(path)
    node = loaded._generation_strategy.current_node
    assert type(node.read(loaded._experiment).optimizer.evidence.model) is kind
    assert loaded.get_next_trials(1) == client.get_next_trials(1)


def test_a_name_means_the_latest_class():
    earlier, later = (model_with(smooth, "Twice") for _ in range(2))
    assert Racing(model="Twice").model is later
    assert Racing(model=earlier).model is earlier


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (lambda *arguments, **keywords: None, "must be a subclass"),
        (model_with(lambda: {"covar_module": RBFKernel(3)}), "1 inputs"),
        (model_with(lambda: {"outcome_transform": Log()}), "either sign"),
        (model_with(lambda: {"form": "plain"}), "plain form"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_before_any_run(model, named):
    with pytest.raises(InputError, match=named):
        optimizer_with(model)
