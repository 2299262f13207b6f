import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk.core.tensors import distinct_rows

VALUES = st.sampled_from([-1.5, -0.0, 0.0, 2.0])


@given(st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=1))
def test_they_are_those_of_torch(rows):
    X = torch.tensor(rows, dtype=torch.float64)
    assert all(map(torch.equal, distinct_rows(X), X.unique(dim=0, return_inverse=True)))
