"""CMA-ES over a `Space`, in the form for integers and labels that `cmaes` provides."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from botorch_risk import Space


def cma_means(
    space: Space,
    objective: Callable[[np.ndarray], float],
    seed: int,
    population: int | None = None,
    sigma: float = 0.25,
    start: np.ndarray | None = None,
) -> Iterator[np.ndarray]:
    """Maximise, and yield the mean at the start and after each generation.

    The mean is rounded, and has the likeliest labels. It starts at the centre unless
    `start` is given, and `sigma` is a share of each range.
    """
    from cmaes import CatCMAwM

    low, high = space.bounds.numpy()
    width, labels = high - low, space.categorical
    real = [dim for dim in range(space.dim) if not space.discrete[dim]]
    whole = [dim for dim in range(space.dim) if dim not in real + labels]
    ordered = real + whole
    unit = np.full(space.dim, 0.5) if start is None else (start - low) / width
    strategy = CatCMAwM(
        [[0, 1]] * len(real),
        [np.linspace(0, 1, round(width[dim]) + 1).tolist() for dim in whole] or None,
        [round(width[dim]) + 1 for dim in labels] or None,
        population,
        unit[ordered],
        sigma,
        np.eye(len(ordered)),
        seed=seed,
    )

    def point(numbers: np.ndarray, chances: np.ndarray | None) -> np.ndarray:
        x = low.copy()
        x[ordered] += numbers.clip(0, 1) * width[ordered]
        x[whole] = x[whole].round()
        if labels:
            x[labels] += chances.argmax(1)
        return x.clip(low, high)

    while True:
        yield point(strategy._mean, strategy._q if labels else None)
        told = []
        for _ in range(strategy.population_size):
            asked = strategy.ask()
            numbers = np.concatenate([asked.x, asked.z]) if whole else asked.x
            told.append((asked, -objective(point(numbers, asked.c))))
        strategy.tell(told)
