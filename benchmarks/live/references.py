"""Find the scores at which a learner's regret is 0 and 1, and store them."""

from __future__ import annotations

import argparse
import json
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cma import cma_means
from benchmarks.files import quiet_and_single_threaded
from benchmarks.live.learner import Learner
from benchmarks.live.learners import BY_NAME
from botorch_risk import MeanDownside

REFERENCES = Path(__file__).parents[1] / "data" / "live_references.json"
RISK = MeanDownside(1.0)
# A setting is near a bound within this share of its range.
MARGIN = 0.15


def at_bound(reference: dict[str, Any]) -> bool:
    """Whether keeping out of the margins costs 0.05 in regret."""
    best = reference["best"]
    return best - reference["inside"] >= 0.05 * (best - reference["median"])


class Search:
    """A search of 30,000 trainings or so. Every estimate has seeds of its own."""

    def __init__(self, learner: Learner, first_stream: int = 1) -> None:
        self.learner, self._streams = learner, count(first_stream)

    def score(self, x: np.ndarray, runs: int) -> float:
        return RISK.score(self.learner.outcomes(x, runs, next(self._streams)))

    def race(self, X: list[np.ndarray], runs: int) -> np.ndarray:
        """Halve the field until one is left, with twice the runs in each round."""
        while len(X) > 1:
            X = sorted(X, key=lambda x: -self.score(x, runs))[: len(X) // 2]
            runs *= 2
        return X[0]

    def climb(
        self, start: np.ndarray, sigma: float, generations: int, runs: int
    ) -> list[np.ndarray]:
        """The last four means of CMA-ES."""
        means = cma_means(
            self.learner.space,
            lambda x: self.score(x, runs),
            next(self._streams),
            20,
            sigma,
            start,
        )
        return list(islice(means, generations - 3, generations + 1))

    def neighbours(self, x: np.ndarray) -> list[np.ndarray]:
        """`x` with one setting at a bound, which CMA-ES is slow to reach."""
        found = []
        for dim, setting in enumerate(self.learner.settings):
            if not setting.idle:
                found.append(x.copy())
                upper = x[dim] > (setting.low + setting.high) / 2
                found[-1][dim] = setting.high if upper else setting.low
        return found

    def references(self) -> dict[str, Any]:
        X = self.learner.space.sample(384, seed=0).numpy()
        scores = np.array([self.score(x, 12) for x in X])
        starts = X[scores.argsort()[-3:]]
        leaders = [x for start in starts for x in self.climb(start, 0.25, 24, 6)]
        leaders = self.climb(self.race(leaders, 40), 0.1, 20, 20)
        best = self.race(leaders, 150)
        best = self.race([best, *self.neighbours(best)], 80)
        return {
            "best": self.score(best, 2000),
            "median": float(np.median(scores)),
            "inside": InsideSearch(self.learner, 10**6).best_near(best),
            "x": best.tolist(),
        }


class InsideSearch(Search):
    """A short search that keeps out of the margins."""

    def inside(self, x: np.ndarray) -> np.ndarray:
        """`x` with its ordered settings moved out of the margins."""
        x = x.copy()
        for dim, setting in enumerate(self.learner.settings):
            if setting.kind != "label":
                margin = MARGIN * (setting.high - setting.low)
                if self.learner.space.discrete[dim]:
                    margin = np.ceil(margin)
                x[dim] = np.clip(x[dim], setting.low + margin, setting.high - margin)
        return x

    def score(self, x: np.ndarray, runs: int) -> float:
        return super().score(self.inside(x), runs)

    def best_near(self, x: np.ndarray) -> float:
        leaders = self.climb(self.inside(x), 0.12, 16, 12)
        return self.score(self.race([x, *leaders[1:]], 100), 1000)


def check(learner: Learner) -> None:
    """Fail unless a learner repeats itself, and still scores as its references say."""
    reference = json.loads(REFERENCES.read_text())[learner.name]
    x, best = np.array(reference["x"]), reference["best"]
    outcomes = learner.outcomes(x, 100)
    np.testing.assert_array_equal(learner.outcomes(x, 3), learner.outcomes(x, 3))
    assert len(set(outcomes)) > 1, f"{learner.name} ignores its seed."
    regret = (best - RISK.score(outcomes)) / (best - reference["median"])
    assert abs(regret) < 0.3, f"{learner.name}'s best has a regret of {regret:.2f}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=BY_NAME, default=list(BY_NAME))
    parser.add_argument("--check", action="store_true", help="only test those stored")
    arguments = parser.parse_args()
    quiet_and_single_threaded()
    for name in arguments.tasks:
        if arguments.check:
            check(BY_NAME[name])
            continue
        found = Search(BY_NAME[name]).references()
        stored = json.loads(REFERENCES.read_text()) if REFERENCES.exists() else {}
        REFERENCES.write_text(json.dumps(stored | {name: found}, indent=1) + "\n")
        print(name, found, flush=True)


if __name__ == "__main__":
    main()
