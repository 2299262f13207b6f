"""A learner that only waits, and logs when each of its runs begins and ends."""

from __future__ import annotations

import json
import math
import os
import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from botorch_risk import Curve


@dataclass(frozen=True)
class Sleeper:
    folder: Path
    seconds: float

    def __call__(self, parameters: dict[str, float], seed: int) -> Curve:
        self._log("began", seed)
        time.sleep(self.seconds)
        mean = sum(
            math.sin(3 * x) / (1 + int(name[1:])) for name, x in parameters.items()
        )
        value = random.Random(seed).gauss(mean, 0.1 + parameters["x0"] / 2)
        self._log("ended", seed)
        return Curve([1, 2, 3, 4], [value * step / 4 for step in range(1, 5)])

    def _log(self, kind: str, seed: int) -> None:
        event = {"seed": seed, "process": os.getpid(), "time": time.time()}
        with (self.folder / kind).open("a") as file:
            file.write(json.dumps(event) + "\n")

    def events(self, kind: str) -> list[dict[str, Any]]:
        path = self.folder / kind
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]
