"""Clients and loops for the Ax tests."""

from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig as Choice
from ax.api.configs import DerivedParameterConfig as Derived
from ax.api.configs import RangeParameterConfig as Range
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_risk.ax import AdaptiveReplicationNode, run_spec
from test.helpers import noise, sine

SINE = [Range("x", (0.0, 2.0), "float")]
EVERY_KIND = [
    Range("rate", (1e-5, 1e-1), "float", scaling="log"),
    Range("layers", (1, 6), "int"),
    Range("buffer", (10, 100_000), "int", scaling="log"),
    Range("drop", (0.0, 0.5), "float", step_size=0.1),
    Range("a", (0.0, 1.0), "float"),
    Range("b", (0.0, 1.0), "float"),
    Choice("norm", [True, False], "bool", is_ordered=True),
    Choice("batch", [32, 64, 128, 256], "int", is_ordered=True),
    Choice("size", ["small", "medium", "large"], "str", is_ordered=True),
    Choice(
        "solver",
        ["adam", "sgd", "lion"],
        "str",
        is_ordered=False,
        dependent_parameters={"sgd": ["momentum"], "adam": ["eps"]},
    ),
    Range("momentum", (0.0, 0.99), "float"),
    Range("eps", (1e-8, 1e-4), "float", scaling="log"),
    Choice("tag", ["v1"], "str"),
    Derived("rest", "1 - a - b", "float"),
]


def plug(client, *nodes, **settings):
    nodes = [*nodes, AdaptiveReplicationNode(**settings)]
    client.set_generation_strategy(GenerationStrategy(nodes=nodes))
    return client


def new_client(parameters=SINE, objective="y", outcomes=(), linear=(), client=None):
    client = client or Client()
    client.configure_experiment(parameters, linear, name="test")
    client.configure_optimization(objective, outcomes)
    return client


def sine_metrics(parameters, seed):
    return {"y": sine(parameters["x"], seed)}


def mixed_metrics(p, seed):
    return {"y": p["a"] + p["b"] / 2 + (p["solver"] == "sgd") + 0.3 * noise(seed)}


def drive(client, runs, metrics=sine_metrics, at_once=1, **keywords):
    """Returns the parameters and spec of each trial."""
    asked = []
    for _ in range(runs // at_once):
        for index, parameters in client.get_next_trials(at_once, **keywords).items():
            asked.append((parameters, spec := run_spec(client, index)))
            client.complete_trial(index, metrics(parameters, spec.seed))
    return asked


def attach(client, outcomes):
    """Add finished trials at values of x; None is a failed one."""
    for x, values in outcomes.items():
        for value in values:
            index = client.attach_trial({"x": x})
            if value is None:
                client.mark_trial_failed(index)
            else:
                client.complete_trial(index, {"y": value})
    return client
