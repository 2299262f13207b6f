"""Results that have come in, but may not have reached the study's file yet.

The driver can be busy choosing a run when another ends, and storing takes a moment too.
A line appended here takes microseconds, so a kill in between costs no training.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ax.core.experiment import Experiment

from botorch_risk.ax.metadata import stored_spec
from botorch_risk.core.runs import Curve
from botorch_risk.workers import Attempt


class Journal:
    """The file beside a study's in which its successful runs are first noted."""

    def __init__(self, study: Path) -> None:
        self._path = study.with_name(f"{study.name}.results")

    def note(self, seed: int, done: Attempt) -> None:
        """Safe to call from any thread. On a full disk, the store will say so."""
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            file.write(f"\n{json.dumps([seed, asdict(done)])}".encode())

    def unstored(self, experiment: Experiment) -> dict[int, Attempt]:
        """The noted results of trials that the study still has as running."""
        noted = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # A line that a kill cut short.
                seed, done = json.loads(line)
                curve = done["curve"] and Curve(**done["curve"])
                noted[seed] = Attempt(**done | {"curve": curve})
        return {
            index: noted[spec.seed]
            for index in sorted(experiment.running_trial_indices)
            if (spec := stored_spec(experiment.trials[index])) and spec.seed in noted
        }

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
