import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import InputError, Space

MIXED = Space(
    [[0, 1, 0, 0.1, -5], [1, 9, 2, 0.9, 5]],
    steps={1: 2},
    categorical=[2],
    choices={3: [0.1, 0.2, 0.9]},
    conditions={4: (2, [1])},
    inequality_constraints=[([0, 1], [-4.0, -1.0], -8.0)],
)


@given(st.integers(0, 2**31 - 1))
def test_samples_obey_every_rule_and_reach_every_level(seed):
    X = MIXED.sample(256, seed)
    assert MIXED.contains(X).all()
    assert set(X[:, 1].tolist()) == {1, 3, 5, 7}
    assert set(X[:, 2].tolist()) == {0, 1, 2}
    assert set(X[:, 3].tolist()) == {0.1, 0.2, 0.9}
    assert (4 * X[:, 0] + X[:, 1] <= 8 + 1e-9).all()
    assert torch.equal(X[:, 4] != 0, X[:, 2] == 1)


@given(st.lists(st.floats(-20, 20), min_size=5, max_size=5))
def test_snapping_twice_changes_nothing(point):
    once = MIXED.snap(torch.tensor([point], dtype=torch.float64))
    assert torch.equal(MIXED.snap(once), once)


def test_a_sliver_of_the_box_is_sampled_inside_and_not_only_on_its_faces():
    space = Space(
        [[0] * 10, [1] * 10], inequality_constraints=[(range(10), [-1] * 10, -0.5)]
    )
    X = space.sample(64, 0)
    assert len(X.unique(dim=0)) == 64 and (X.sum(-1) <= 0.5 + 1e-9).all()


def test_equalities_hold_to_the_tolerance_of_ax():
    space = Space(
        [[0, 0, 0], [10, 1, 7]],
        steps={2: 1},
        equality_constraints=[([0, 1, 2], [1, 2, 1], 6.0)],
    )
    X = space.sample(64, 0)
    assert len(X) == 64 and (X[:, 0] + 2 * X[:, 1] + X[:, 2] - 6).abs().max() < 1e-8


def test_impossible_constraints_are_reported():
    space = Space([[0], [1]], inequality_constraints=[([0], [1.0], 2.0)])
    with pytest.raises(InputError, match="constraints"):
        space.sample(4, 0)


@pytest.mark.parametrize(
    ("bounds", "keywords", "named"),
    [
        ([0, 1], {}, "2 x d"),
        ([[1], [0]], {}, "lower <= upper"),
        ([[0], [float("inf")]], {}, "finite"),
        ([[0], [1]], {"steps": {3: 1}}, "dimension 3"),
        ([[0], [1]], {"choices": {0: [2.0]}}, "within"),
        ([[0], [1]], {"candidates": [[0.5], [1.5]]}, "Candidate 1"),
        ([[0], [1]], {"candidates": [0.5]}, "n x 1"),
        ([[0], [1]], {"inequality_constraints": [([1], [1], 0)]}, "index"),
    ],
)
def test_bad_spaces_are_named(bounds, keywords, named):
    with pytest.raises(InputError, match=named):
        Space(bounds, **keywords)


def test_nearly_parallel_equalities_are_met_together():
    rows = [([0, 1, 2], [1, 1, 1], 1.0), ([0, 1, 2], [1, 1.2, 1.5], 1.2)]
    X = Space([[0] * 3, [1] * 3], equality_constraints=rows).sample(32, 0)
    assert len(X.unique(dim=0)) == 32
    for _, weights, total in rows:
        assert (X @ X.new_tensor(weights) - total).abs().max() < 1e-8
