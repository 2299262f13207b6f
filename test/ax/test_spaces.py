import pytest
from ax.core.parameter import ParameterType, RangeParameter
from ax.core.parameter_constraint import ParameterConstraint
from ax.core.search_space import SearchSpace
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import UnsupportedError
from botorch_risk.ax import recommend
from botorch_risk.ax.spaces import named_space_of
from botorch_risk.core.errors import UnusedTrialWarning
from test.ax.support import EVERY_KIND, attach, drive, new_client, plug

FLOAT, INT = ParameterType.FLOAT, ParameterType.INT
SPACES = [
    new_client(EVERY_KIND, linear=["a + b <= 1"])._experiment.search_space,
    SearchSpace(
        [
            RangeParameter("odds", FLOAT, 0.01, 0.99, logit_scale=True),
            RangeParameter("rounded", FLOAT, -1, 1, digits=2),
            RangeParameter("both", FLOAT, 0.001, 1, log_scale=True, digits=3),
            RangeParameter("few", INT, 1, 20, log_scale=True),
            RangeParameter("length", INT, 1, 9, is_fidelity=True, target_value=9),
            RangeParameter("share", FLOAT, 0, 1),
        ],
        [ParameterConstraint(equality="rounded + share == 0.5")],
    ),
]


@given(st.sampled_from(SPACES), st.integers(0, 2**31 - 1))
def test_points_decode_to_members_and_encode_back(search_space, seed):
    encoding = named_space_of(search_space)
    for x in encoding.space.sample(8, seed):
        parameters = encoding.decode(x, {})
        search_space.validate_membership(parameters)
        assert encoding.encode(parameters) == pytest.approx(x.tolist(), abs=1e-9)
        assert parameters.get("length", 9) == 9


def test_a_constraint_on_a_conditional_parameter_is_refused():
    client = plug(new_client(EVERY_KIND, linear=["a + momentum <= 1"]))
    with pytest.raises(UnsupportedError, match="momentum"):
        client.get_next_trials(1)


def test_parameters_added_and_disabled_later_are_respected():
    client = attach(plug(new_client()), {0.2: [1.0, 1.1], 1.8: [5.0, 5.1]})
    space = client._experiment.search_space
    space.add_parameter(RangeParameter("z", FLOAT, 0, 1, backfill_value=0.25))
    assert recommend(client).parameters == {"x": 1.8, "z": 0.25}
    space.disable_parameters({"x": 1.8})
    assert {(p["x"], "z" in p) for p, _ in drive(client, 10)} == {(1.8, True)}


def test_a_trial_with_no_place_in_the_space_is_reported():
    client = attach(plug(new_client()), {0.2: [1.0]})
    client._experiment.search_space.add_parameter(RangeParameter("z", FLOAT, 0, 1))
    with pytest.warns(UnusedTrialWarning, match="its z is None"):
        client.get_next_trials(1)
