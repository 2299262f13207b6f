"""Whether the gain over a baseline, and the advice to stop, can be trusted.

Each study has one of these baselines:

- `centre`: the middle of the space. Such a study also takes the advice, at a
  tolerance of 0.1 regret, and is then doubled to see what that would have gained.
- `best`: the best configuration known, which nothing can truly beat.
- `equal`: `{}`, with a learner that ignores its parameters and trains a random one.
"""

from __future__ import annotations

import argparse
import json
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.files import records_in, store, work_through
from benchmarks.live.learners import LEARNERS, REPORTING, TUNING
from benchmarks.live.references import REFERENCES, RISK
from benchmarks.live.settings import Setting
from benchmarks.live.task import LiveTask
from botorch_risk import RiskAverseOptimizer
from botorch_risk.verdicts import advise, versus_baseline

KINDS = ("centre", "best", "equal")
JUDGED, LONGEST, TOLERANCE = (25, 50, 100), 400, 0.1


def _declared(setting: Setting) -> dict[str, Any]:
    if setting.kind == "label":
        return {"choice": list(range(len(setting.labels))), "ordered": False}
    kind = int if setting.kind in ("integer", "doubling") else float
    return {"range": [kind(setting.low), kind(setting.high)]}


class Trial:
    """One study, which can be asked for the true score of any configuration."""

    def __init__(self, out: Path, kind: str, name: str, repeat: int) -> None:
        self._learner = learner = LEARNERS[name]
        self._task, self._repeat = LiveTask(learner, out / "truth"), repeat
        reference = json.loads(REFERENCES.read_text())[name]
        self.unit = reference["best"] - reference["median"]
        self._only = (
            learner.space.sample(1, repeat)[0].numpy() if kind == "equal" else None
        )
        at = reference["x"] if kind == "best" else learner.space.rest.tolist()
        self.optimizer = RiskAverseOptimizer(
            {setting.name: _declared(setting) for setting in learner.settings},
            RISK,
            seed=repeat,
            failure_value=learner.worst,
            baseline={} if kind == "equal" else self._named(at),
        )

    def _named(self, x: list[float]) -> dict[str, float]:
        return {s.name: c for s, c in zip(self._learner.settings, x, strict=True)}

    def _point(self, parameters: dict[str, float]) -> np.ndarray:
        if self._only is not None:
            return self._only
        return np.array([float(parameters[s.name]) for s in self._learner.settings])

    def step(self) -> None:
        run = self.optimizer.ask_run()
        curve = self._learner.curve(
            self._point(run.parameters), self._repeat, run.number
        )
        if self._only is not None:  # If it always diverged, there would be no winner.
            curve = np.nan_to_num(curve, nan=self._learner.worst)
        self.optimizer.tell(run, float(curve[-1]))

    def truth(self, parameters: dict[str, float] | None = None) -> float:
        """Of a configuration, by default the winner."""
        if parameters is None:
            parameters = self.optimizer.recommend().parameters
        return RISK.score(self._task.outcomes(self._point(parameters)))

    def verdict(self) -> dict[str, Any]:
        versus: Any = versus_baseline(self.optimizer)
        gain, (low, high) = (
            self.truth() - self.truth(self.optimizer.baseline),
            versus.interval,
        )
        return {"verdict": versus.verdict, "covers": low <= gain <= high}


def measure(job: tuple[Path, str, str, int]) -> None:
    out, kind, name, repeat = job
    trial, verdicts = Trial(*job), []
    stopped, before, gained = None, 0.0, None
    for runs in count(1):
        trial.step()
        if runs in JUDGED:
            verdicts.append({"runs": runs} | trial.verdict())
        asking = kind == "centre" and not stopped and runs <= LONGEST
        if asking and advise(trial.optimizer, TOLERANCE * trial.unit).stop:
            stopped, before = runs, trial.truth()
        elif stopped and runs == 2 * stopped:
            gained = (trial.truth() - before) / trial.unit
        if runs >= max(JUDGED[-1], 2 * (stopped or 0)) and not asking:
            break
    record = {"verdicts": verdicts, "stopped": stopped, "gained": gained}
    store(out / kind / name / f"{repeat}.json", record)


def report(records: dict[Any, Any]) -> None:
    frame = pd.DataFrame(
        {"kind": kind, **verdict}
        for (kind, _, _), record in records.items()
        for verdict in record["verdicts"]
    )
    frame["claims"] = frame.verdict == "better"
    # A baseline that wins has a gain of exactly 0, and no interval to be judged.
    frame["kept"] = frame.verdict == "same"
    frame["covers"] = frame.covers.astype(float).mask(frame.kept)
    figures = {
        "studies": ("covers", "size"),
        "baseline_wins": ("kept", "mean"),
        "coverage": ("covers", "mean"),
        "wins": ("claims", "mean"),
    }
    for by in (["kind", "runs"], "kind"):
        print(frame.groupby(by).agg(**figures).round(3), end="\n\n")
    advised = pd.DataFrame(r for (kind, _, _), r in records.items() if kind == "centre")
    print(
        f"{advised.stopped.count()} of {len(advised)} studies stop by {LONGEST} runs, "
        f"at a median of {advised.stopped.median():g}. Doubling then gains more than "
        f"{TOLERANCE} in {(advised.gained > TOLERANCE).sum()}, and "
        f"{advised.gained.mean():.3f} on average."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=("tuning", "reporting"), default="reporting")
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/verdicts"))
    given = parser.parse_args()
    names = [
        learner.name for learner in (TUNING if given.half == "tuning" else REPORTING)
    ]
    done = records_in(given.out, given.out, names)
    jobs = product(range(given.repeats), names, given.kinds)
    todo = [(given.out, k, n, r) for r, n, k in jobs if (k, n, r) not in done]
    work_through(measure, todo, given.workers)
    report(records_in(given.out, given.out, names))


if __name__ == "__main__":
    main()
