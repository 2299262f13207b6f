"""Results that have come in, but may not have reached the study's file yet.

The driver can be busy choosing a run when another ends, and storing takes a moment too.
A line appended here takes microseconds, so a kill in between costs no training.
"""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from botorch_risk.core.runs import Run
from botorch_risk.storage.tables import to_row


class Journal:
    """The file beside a study's in which its successful runs are first noted."""

    def __init__(self, study: Path) -> None:
        self._path = study.with_name(f"{study.name}.results")

    def note(self, run: Run) -> None:
        """Safe to call from any thread. On a full disk, the store will say so."""
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            file.write(f"\n{json.dumps([run.seed, to_row(run)])}".encode())

    def notes(self) -> dict[int, dict[str, Any]]:
        """What has been noted, by seed."""
        noted = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # A line that a kill cut short.
                seed, facts = json.loads(line)
                noted[seed] = facts
        return noted

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
