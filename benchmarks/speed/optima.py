"""Whether our quick search reaches the acquisition values of stock BoTorch's."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator

import torch

from benchmarks.speed.cases import RISK, Case
from benchmarks.speed.tensors import our_fit, stock_search
from botorch_risk.acquisition import LogRiskEI
from botorch_risk.optim import maximize_acquisition


def optima(device: str, count: int = 40) -> Iterator[list[str]]:
    """On random cases, at the default effort.

    The range runs from the lowest value at 1,024 Sobol points to the best found.
    """
    rng, gaps = random.Random(0), defaultdict(list)
    for number in range(count):
        sizes = (
            rng.randint(20, 200),
            rng.randint(1, 5),
            rng.choice([2, 4, 6, 10, 20, 30]),
        )
        case = Case(*sizes, number % 4 == 0 and sizes[2] > 4, device)
        ucb = our_fit(case)
        model, scores = ucb.model, ucb.model.score_belief(None, RISK).score
        visited = model.replicates.U * case.space.width
        near = visited[scores.argsort(descending=True)[:4]]
        for acquisition in LogRiskEI(model, scores.max(), RISK), ucb:
            _, theirs = stock_search(case, acquisition)
            _, ours = maximize_acquisition(
                acquisition, case.space, number, near=near, include=visited
            )
            with torch.no_grad():
                lowest = acquisition(case.space.sample(1024, 3)[:, None]).min()
            gap = (theirs - ours) / (max(theirs, ours) - lowest)
            gaps[type(acquisition).__name__].append(gap.item())
    yield ["Acquisition", "Within 1% of stock's value, or above", "Worst gap"]
    for name, found in gaps.items():
        yield [
            name,
            f"{sum(gap <= 0.01 for gap in found)} of {count}",
            f"{max(found):.1%}",
        ]
