import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import InputError
from botorch_risk.core.formulas import read_constraints, read_formula

NUMBERS = st.floats(0.01, 100).map(repr)
FORMULAS = st.recursive(
    st.sampled_from(["a", "b"]) | NUMBERS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-"), inner)
        | st.builds("-{} * {} / {}".format, NUMBERS, inner, NUMBERS)
    ),
    max_leaves=6,
)


@given(FORMULAS)
def test_a_formula_has_the_value_that_python_gives_it(text):
    values = {"a": 0.7, "b": -3.0}
    assert read_formula(text)(values) == pytest.approx(
        eval(text, values.copy()), abs=1e-6
    )


def test_any_name_serves_and_both_directions_give_one_form():
    names = ["lambda", "n-steps", "n", "net.width", "1st"]
    formula = read_formula("lambda + 2*n-steps - n/4 + net.width - 1st + 1e-3", names)
    assert formula.weights == dict(zip(names, [1, 2, -0.25, 1, -1], strict=True))
    assert read_constraints("a + 1 <= 2 * b") == read_constraints(["2*b >= 1 + a"])


@pytest.mark.parametrize(
    "text", ["a * b <= 1", "f(a) <= 1", "a < 1", "1 <= 2", "a / 0 <= 1", "0 <= a <= 1"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match=r"arithmetic|constraint"):
        read_constraints([text])
