"""The progress bar: the leader, the runs under way, and how many have failed."""

from __future__ import annotations

import logging
from contextlib import suppress

from tqdm.auto import tqdm

from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.runs import Run
from botorch_risk.study.study import Study

logger = logging.getLogger(__name__)

_SHOWN = 2  # Runs under way.


class Progress:
    """Keeps the words beside a bar up to date.

    Attributes:
        failed: The number of runs that have failed.
    """

    def __init__(self, study: Study, bar: tqdm) -> None:
        self._study, self._bar = study, bar
        runs = study.optimizer.log.runs
        self.failed = sum(run.status == "failed" for run in runs)
        self._stopped = sum(run.status == "stopped" for run in runs)
        self._leader, self._figures = "", ""
        self._under_way: dict[int, tuple[Run, str]] = {}  # By seed.

    def began(self, run: Run) -> None:
        self._under_way[run.seed] = run, ""
        self._show(refresh=False)

    def heard(self, seed: int, step: float, value: float) -> None:
        """Show the latest point of a run. Any thread may call this."""
        if known := self._under_way.get(seed):
            self._under_way[seed] = known[0], f" {value:.4g} at step {step:g}"
            self._show(refresh=True)

    def ended(self, run: Run) -> None:
        self._under_way.pop(run.seed, None)
        self.failed += run.error is not None
        self._stopped += run.status == "stopped"
        if not self._bar.disable or logger.isEnabledFor(logging.INFO):
            with suppress(NoRecommendationError):
                self._note_leader()
        self._show(refresh=False)
        self._bar.update()

    def undone(self, failures: int) -> None:
        """Take back failed runs that get another try."""
        self.failed -= failures
        self._bar.update(-failures)

    def _note_leader(self) -> None:
        best = self._study.best
        if best.label != self._leader:
            logger.info(
                "The leader is now %s, with a score of %.4g.", best.label, best.score
            )
        self._leader = best.label
        self._figures = (
            f"leader {best.label}: {best.mean:.4g} ± {best.std:.3g}, n={best.runs}"
        )

    def _show(self, refresh: bool) -> None:
        running = [f"#{run.label}{at}" for run, at in list(self._under_way.values())]
        if len(running) > _SHOWN:
            running[_SHOWN:] = [f"{len(running) - _SHOWN} more"]
        parts = [
            self._figures,
            f"{self.failed} failed" * bool(self.failed),
            f"{self._stopped} stopped" * bool(self._stopped),
            f"running {', '.join(running)}" * bool(running),
        ]
        self._bar.set_postfix_str(", ".join(filter(None, parts)), refresh=refresh)
