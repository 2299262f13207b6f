"""One call's work on a study: the search, then the runs that confirm its winner."""

from __future__ import annotations

import copy
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

from tqdm.auto import tqdm

from botorch_risk.core.errors import (
    BudgetSpentError,
    InputError,
    NoRecommendationError,
    OutageError,
    RiskError,
    SetupError,
)
from botorch_risk.core.log import MAX_RUNS
from botorch_risk.core.runs import CONFIRM, START, Run, cause_of
from botorch_risk.policies.given import Given
from botorch_risk.storage.store import Store
from botorch_risk.study.definition import SNIPPET, unit_complaint
from botorch_risk.study.driver import Driver
from botorch_risk.study.folders import Folders
from botorch_risk.study.outages import RETRIED, FailureWatch
from botorch_risk.study.progress import Progress
from botorch_risk.study.study import Study
from botorch_risk.workers import Attempt, Runner

logger = logging.getLogger(__name__)

DRIVERS = (
    "drivers"  # Among a run's `cutoffs`: how many drivers died while it was pending.
)


class Search:
    """Brings a study up to its number of runs, counting those that it already has."""

    def __init__(
        self,
        study: Study,
        runner: Runner,
        store: Store | None,
        bar: tqdm,
        callback: Callable[[Study, Run], object] | None = None,
    ) -> None:
        self._study, self._runner, self._store, self._bar = study, runner, store, bar
        self._callback, self._progress = callback, Progress(study, bar)
        self._folders = Folders(study.folder) if study.folder else None
        runner.listener = None if bar.disable else self._progress.heard
        self._optimizer, self._log = study.optimizer, study.optimizer.log
        self._watch = FailureWatch(self._log)
        self._driver = Driver(
            self._optimizer, runner, store, self._folders, self._began, self._ended
        )
        self._queue: list[dict[str, Any]] = []

    def complete(
        self, runs: int | None, start: Sequence[dict[str, Any]], confirm: int
    ) -> None:
        """Search, then train the winner on fresh seeds."""
        with self._folders.held() if self._folders else nullcontext(), self._leaving():
            self._review()
            begun = [
                r.parameters for r in self._log.runs if r.reason == START and not r.void
            ]
            self._queue = [given for given in start if given not in begun]
            searched = [r for r in self._log.runs if r.purpose != "confirmation"]
            self._fill(runs or MAX_RUNS - confirm, searched, self._suggest)
            if confirm:
                best = self._study.best
                ask = partial(self._optimizer.ask_for, best.parameters, CONFIRM)
                self._fill(confirm, self._log.confirming(best.x, best.parameters), ask)

        if self._store is not None and self._study.snippet:
            with suppress(NoRecommendationError):
                winner = self._study.best.parameters
                code = self._study.snippet(winner)
                self._store.note(SNIPPET, {"parameters": winner, "code": code})

    @contextmanager
    def _leaving(self) -> Iterator[None]:
        """Turn Ctrl-C into a result, and hang the study on any other error.

        Unfinished runs then stay so in the file, to be repeated on resuming. In the
        study that is handed back they are lost.
        """
        try:
            yield
            # The study is complete without them.
            self._driver.keep(replace(run, status="lost") for run in self._pending())
            if self._store is not None:
                self._store.journal.clear()
        except BaseException as error:
            with suppress(
                RiskError
            ):  # The next driver is not to take this for a death.
                self._driver.keep(run.cut_off(DRIVERS, -1) for run in self._pending())
            self._optimizer.tell_records(
                replace(r, status="lost") for r in self._pending()
            )
            if not isinstance(error, KeyboardInterrupt):
                error.study = self._study  # type: ignore[attr-defined]
                error.add_note("The runs so far are in this exception's `study`.")
                raise
            self._study.interrupted = True

    def _pending(self) -> list[Run]:
        return [run for run in self._log.runs if run.status == "pending"]

    def _review(self) -> None:
        """Put right what a call that was cut off left behind."""
        given, pending = cast(Given, self._optimizer.given), self._pending()
        self._driver.keep(
            run.voided()
            for run in pending
            if run.parameters != given.baseline and not given.inside(run.parameters)
        )
        if streak := self._watch.left_unchecked():
            logger.info(
                "The last call ended on %d failures; they are lost.", len(streak)
            )
            self._void([*streak, *(r for r in pending if r.number > streak[0].number)])

    def _fill(
        self, total: int, runs: Sequence[Run], ask: Callable[[], Run | None]
    ) -> None:
        """Finish `runs`, and add to them until there are `total`."""
        count = sum(run.has_result for run in runs)
        self._bar.update(min(count, total))
        unfinished = [run for run in runs if run.status == "pending"][
            : max(total - count, 0)
        ]
        count += len(unfinished)

        def next_run() -> Run | None:
            nonlocal count
            # Crashes come back before successes do, so the runs under way get to end.
            if (
                count >= total
                or len(self._log.runs) >= MAX_RUNS
                or self._watch.alarmed()
            ):
                return None
            with suppress(BudgetSpentError):
                count += (run := ask()) is not None
                return run
            return None

        self._driver.run(unfinished, next_run)
        while self._watch.doubts():
            self._driver.run(self._reopened(self._check_failures()), next_run)

    def _suggest(self) -> Run | None:
        # Until a cost is known, a run kept in reserve might not fit the budget.
        if (
            self._optimizer.problem.seconds is not None
            and len(self._log.pending) >= self._runner.capacity()
            and not self._watch.witnesses()
        ):
            return None
        if self._study.tolerance is not None and (advice := self._study.advice).stop:
            logger.info(advice.text)
            return None
        # The baseline has the first run, and a budget that is spent has none.
        first = self._optimizer.baseline is not None and not self._log.asked
        if self._queue and not first and self._affordable():
            return self._optimizer.ask_for(self._queue.pop(0))
        return self._optimizer.ask_run()

    def _affordable(self) -> bool:
        optimizer = self._optimizer
        return optimizer.problem.seconds is None or optimizer.evidence.costs.left() > 0

    def _check_failures(self) -> list[Run]:
        """If a witness succeeds, the failures to try again. If none does, undo all."""
        suspects, witnesses = self._watch.suspects, self._watch.witnesses()
        first = f"The first:\n\n{suspects[0].error}"
        if not witnesses:
            self._forget(suspects)
            raise NoRecommendationError(
                f"All of the last {len(suspects)} runs failed. {first}"
            )
        logger.info("%d runs failed; runs that succeeded are repeated.", len(suspects))
        max_steps = self._optimizer.problem.max_steps
        if any(
            self._driver.succeeds(
                replace(run, seed=run.seed or 0, steps=run.steps or max_steps)
            )
            for run in witnesses
        ):
            return self._watch.clear()
        self._void(suspects)
        raise OutageError(
            f"The last {len(suspects)} runs failed, and so did repeats of runs that "
            "had succeeded. They count as lost, not as failed. Once the cause is "
            f"mended, a stored study resumes as if they had not been. {first}"
        )

    def _reopened(self, failures: Sequence[Run]) -> list[Run]:
        """Failed runs, pending again for one more try."""
        for run in failures:
            logger.info(
                "Run %d gets another try, since runs succeed again.", run.number
            )
        self._progress.undone(len(failures))
        again = (
            replace(r.cut_off(RETRIED), status="pending", error=None, seconds=None)
            for r in failures
        )
        return self._driver.keep(again) if failures else []

    def _void(self, runs: Sequence[Run]) -> None:
        self._progress.failed -= sum(run.status == "failed" for run in runs)
        self._driver.keep(run.voided() for run in runs)

    def _forget(self, runs: Sequence[Run]) -> None:
        """Void runs in the file, for mended code. The study still shows them."""
        if self._store is not None:
            self._store.save([run.voided() for run in runs])

    def _began(self, run: Run) -> None:
        self._watch.began(run)
        self._progress.began(run)

    def _ended(self, run: Run, done: Attempt) -> None:
        self._driver.queue(self._reopened(self._watch.ended(run)))
        if run.error and run.purpose == "baseline" and not run.replicate:
            logger.warning("The baseline failed: %s", cause_of(run.error))
        if complaint := unit_complaint(self._log, run, self._optimizer.problem):
            logger.warning(complaint)
        if done.fatal or (done.malformed and not self._watch.succeeded):
            self._void([run] if self._watch.succeeded else self._watch.suspects)
            raise (SetupError if done.fatal else InputError)(run.error)
        self._progress.ended(run)
        # Before any files go, so that it can still copy them.
        if self._callback is not None:
            self._callback(self._study, copy.deepcopy(run))
        if self._folders is not None:
            self._folders.prune(self._optimizer, run)
