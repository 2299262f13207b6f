import pytest
import torch
from torch.testing import assert_close

from botorch_risk.core import tensors
from botorch_risk.models.pairs import pairwise, symmetric


def kernel(A, B):
    return (A[0] @ B[0].T).sin() * (A[1] @ B[1].T)


@pytest.mark.parametrize("entries", [1, 30, 1000])
def test_strips_give_the_whole_matrix_and_its_gradient(entries, device, monkeypatch):
    for name in ("_CPU_ENTRIES", "_GPU_ENTRIES"):
        monkeypatch.setattr(tensors, name, entries)
    torch.manual_seed(0)
    X, weight = torch.rand(11, 16, dtype=torch.float64).to(device).split([5, 11], 1)
    points = X.requires_grad_().split([3, 2], 1)
    expected = kernel(points, points)
    for actual in symmetric(kernel, points), pairwise(kernel, points, points):
        assert_close(actual, expected)
        assert_close(
            torch.autograd.grad(actual, X, weight, retain_graph=True),
            torch.autograd.grad(expected, X, weight, retain_graph=True),
        )
    assert tensors.find_rows(X.flip(0), X).tolist() == list(range(10, -1, -1))
