import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import InputError, RiskAverseOptimizer
from botorch_risk.ax.spaces import named_space_of
from botorch_risk.core.declarations import read_space
from test.ax.support import EVERY_KIND, Choice, Range, new_client

SPACE = {
    "lr": {"range": ["1e-8", 1e-5], "log": True},
    "layers": {"range": [1, 4]},
    "optimiser": {"choice": ["adam", "sgd", None]},
    "momentum": {"range": [0.0, 0.99], "when": {"optimiser": ["sgd", None]}},
    "last": {"choice": [[64], [64, 64]], "when": {"layers": [3, 4]}},
    "lambda": {"range": [0.0, 1.0]},
    "rest": {"formula": "1 - lambda"},
}


@given(st.integers(0, 2**31 - 1))
def test_points_decode_to_members_and_encode_back(seed):
    names = read_space(SPACE, ["lambda + layers <= 4"])
    for x in names.space.sample(8, seed):
        p = names.decode(x, {})
        assert 1e-8 <= p["lr"] <= 1e-5 and type(p["layers"]) is int
        assert ("momentum" in p) == (p["optimiser"] != "adam")
        assert ("last" in p) == (p["layers"] > 2)
        assert p["rest"] == 1 - p["lambda"] and p["lambda"] + p["layers"] <= 4 + 1e-8
        assert names.encode(p) == pytest.approx(x.tolist(), abs=1e-9)


def seen_by_the_node(configs):
    return named_space_of(new_client(configs)._experiment.search_space)


def coordinates(names):
    return [(n, a.bounds, a.levels, a.categorical) for n, a in names.axes.items()]


def test_axs_configs_mean_what_they_mean_to_ax():
    assert coordinates(read_space(EVERY_KIND)) == coordinates(
        seen_by_the_node(EVERY_KIND)
    )


@given(
    st.lists(
        st.sampled_from([0, 1, 2, 3, 4, 8, 10, 16, 64, 100, 300]),
        min_size=2,
        unique=True,
    )
)
def test_a_choice_gets_the_scale_that_ax_gives_it(values):
    configs = [Choice("n", values, "int", is_ordered=True)]
    assert coordinates(read_space(configs)) == coordinates(seen_by_the_node(configs))


@given(
    st.integers(-200, 9990), st.integers(1, 40), st.integers(1, 50), st.integers(1, 4)
)
def test_steps_stay_within_the_bounds_and_are_tidy(low, count, step, digits):
    unit = 10**digits
    bounds = low / unit, (low + count * step) / unit
    space = read_space([Range("x", bounds, "float", step_size=step / unit)])
    assert space.axes["x"].values == tuple(
        (low + i * step) / unit for i in range(count + 1)
    )


def test_choices_may_be_ordered_by_a_constraint_and_may_hold_none():
    configs = [
        Choice("batch", [32, 64, 128, 256], "int", is_ordered=True),
        Choice("rollout", np.array([16, 64, 256]), "int"),
        Choice("clip", [None, 0.2, 0.5], "float"),
    ]
    optimizer = RiskAverseOptimizer(read_space(configs, "batch <= rollout"))
    asked = [optimizer.ask_run().parameters for _ in range(16)]
    assert all(p["batch"] <= p["rollout"] for p in asked)
    assert {p["clip"] for p in asked} == {None, 0.2, 0.5}


def test_the_optimizer_takes_names_and_one_rule_tells_replicates():
    optimizer = RiskAverseOptimizer({"lr": {"range": [1e-5, 1.0], "log": True}})
    for lr, value in [(3e-4, 5), (3e-4 * (1 + 1e-9), 6), (3.01e-4, 0)]:
        optimizer.tell({"lr": lr}, value)
    best = optimizer.recommend()
    assert (best.parameters, best.values, best.trials) == ({"lr": 3e-4}, (5, 6), (0, 1))


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ([0, 1], "Give"),
        ({"range": [0, 1], "choice": [1]}, "Give"),
        ({"range": [1, 1]}, "low < high"),
        ({"range": ["small", 1]}, "must be a number"),
        ({"choice": [1, 1.0, "sqrt"]}, "are equal"),
        ({"choice": [{0: 1}, None]}, "must be text"),
        ({"range": [0.0, 1.0], "log": True}, "0 < low"),
        ({"range": [0, 1], "scale": "log"}, "not .'scale'"),
        ({"range": [0.0, 1.0], "step": 1e-9}, "1000"),
        ({"choice": []}, "list of 1"),
        ({"choice": [int]}, "plain data"),
        ({"choice": [1, 2], "when": {"y": [1]}}, "'y'"),
        ({"choice": [1, 2], "when": {"x": [1]}}, "each other"),
        ({"formula": "2 * y"}, "'y'"),
    ],
)
def test_a_bad_declaration_is_named(entry, named):
    with pytest.raises(InputError, match=named):
        read_space({"x": entry})


def test_a_space_may_be_its_file(tmp_path):
    (path := tmp_path / "space.yaml").write_text("a: {choice: [1e-5, None]}")
    assert read_space(path).parameters["a"].values == (1e-5, None)
    path.write_text("a: {range: ['1', '4']}")
    assert read_space(path).parameters["a"].integer
    path.write_text("a: {range: [1e-5, 1], log: }")
    with pytest.raises(InputError, match="'a' has no value for 'log'"):
        read_space(path)
    path.write_text("- a")
    with pytest.raises(InputError, match="holds no search space"):
        read_space(str(path))
