"""Matrices over all pairs of points, made in strips that stay in a CPU's cache.

A kernel is a dozen passes over its matrix. In strips they take half the time, and
need no memory beyond the result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from botorch_risk.core.tensors import strips

# Points as a kernel sees them, such as scaled inputs: each part is `... x features`.
Embedded = tuple[Tensor, ...]
Pairwise = Callable[[Embedded, Embedded], Tensor]


def taken(points: Embedded, rows: Tensor | slice) -> Embedded:
    """Some of `n` embedded points."""
    return tuple(part[rows] for part in points)


def pairwise(function: Pairwise, A: Embedded, B: Embedded) -> Tensor:
    """`function(A, B)`, for points `A` of any shape and `n` points `B`."""
    parts = list(strips(A[0], len(B[0])))
    if len(parts) == 1:
        return function(A, B)
    return torch.cat([function(taken(A, rows), B) for rows in parts])


def symmetric(function: Pairwise, A: Embedded) -> Tensor:
    """`function(A, A)` for `n` points, of which about half is worked out."""
    parts = list(strips(A[0], len(A[0])))
    if len(parts) == 1:
        return function(A, A)
    return _Mirrored.apply(
        *(function(taken(A, rows), taken(A, slice(rows.stop))) for rows in parts)
    )


class _Mirrored(Function):
    """A symmetric matrix from strips of rows, each of which ends at the diagonal."""

    @staticmethod
    def forward(ctx: Any, *lower: Tensor) -> Tensor:
        ctx.spans = [(s.shape[1] - len(s), s.shape[1]) for s in lower]
        matrix = lower[0].new_empty(n := lower[-1].shape[1], n)
        for (start, end), strip in zip(ctx.spans, lower, strict=True):
            matrix[start:end, :end] = strip
            matrix[:start, start:end] = strip[:, :start].T
        return matrix

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        lower = [grad[start:end, :end].clone() for start, end in ctx.spans]
        for (start, end), strip in zip(ctx.spans, lower, strict=True):
            strip[:, :start] += grad[:start, start:end].T
        return tuple(lower)
