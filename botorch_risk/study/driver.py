"""Keeping the workers busy, and logging and storing each run as it ends."""

from __future__ import annotations

import copy
import logging
import shutil
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from botorch_risk.core.curves import SECONDS, VALUE
from botorch_risk.core.errors import RiskError
from botorch_risk.core.runs import Run, cause_of
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.storage.store import Store
from botorch_risk.study.folders import Folders
from botorch_risk.workers import Attempt, Runner

logger = logging.getLogger(__name__)

# A run that has been cut off this often in one way counts as failed.
_STRIKES = {"death": 3, "timeout": 2}
_POLL = 1.0  # Seconds between looks at a cluster's size.


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block has ended."""
    if threading.current_thread() is not threading.main_thread() or (
        (handler := signal.getsignal(signal.SIGINT)) is None
    ):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *_: held.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        signal.raise_signal(signal.SIGINT)


class Driver:
    """Carries out runs.

    Args:
        optimizer: Holds the study.
        runner: Trains.
        store: Where the study is kept, if anywhere.
        folders: Where runs keep their files, if they have any.
        began: Is told of each run as its training begins.
        ended: Is told each run once stored, and what came of it. It may
            raise to stop the study.
    """

    def __init__(
        self,
        optimizer: RiskAverseOptimizer,
        runner: Runner,
        store: Store | None,
        folders: Folders | None,
        began: Callable[[Run], None],
        ended: Callable[[Run, Attempt], None],
    ) -> None:
        self._optimizer, self._runner, self._store = optimizer, runner, store
        self._folders, self._began, self._ended = folders, began, ended
        self._running: dict[Future[Attempt], Run] = {}
        self._ready: deque[Run] = deque()

    def run(self, unfinished: Iterable[Run], ask: Callable[[], Run | None]) -> None:
        """Carry out runs that were begun before, then all that `ask` gives.

        It is asked again after each result, which may have freed some budget.
        """
        self._ready = deque(unfinished)
        try:
            self._loop(ask)
        except BaseException:
            # What has succeeded meanwhile is not to be paid for again. A failure may
            # come of what is stopping us, such as a Ctrl-C that reached the run too.
            with uninterrupted():
                for future, run in self._running.items():
                    with suppress(RiskError):
                        if future.done():
                            done = self._checked(self._runner.outcome(future))
                            if done.error is None:
                                self.keep([self._with(run, done)])
            for future in self._running:
                future.cancel()
            raise

    def queue(self, runs: Iterable[Run]) -> None:
        """Add pending runs to those of `run`."""
        self._ready.extend(runs)

    def succeeds(self, run: Run) -> bool:
        """Whether a run succeeds when it is trained again. The log does not change."""
        spare = self._folders.root / "run-being-checked" if self._folders else None
        spec = replace(run.spec, rule=None)
        future = self._runner.submit(copy.deepcopy(run.parameters), spec, spare)
        try:
            while not wait([future], _POLL).done:
                self._runner.capacity()  # It notices a cluster that is gone.
        finally:
            future.cancel()
            if spare:
                shutil.rmtree(spare, ignore_errors=True)
        done = self._runner.outcome(future)
        return self.succeeds(run) if done.cut_off == "cancelled" else done.error is None

    def keep(self, runs: Iterable[Run]) -> list[Run]:
        """Tell records to the optimizer, and store them."""
        records = self._optimizer.tell_records(runs)
        if self._store is not None:
            self._store.save(records)
        return records

    def _loop(self, ask: Callable[[], Run | None]) -> None:
        more, running, ready = True, self._running, self._ready
        while more or ready or running:
            capacity = self._runner.capacity()
            if not (self._runner.blocks and running):
                self._fill(capacity)
            if ended := [future for future in running if future.done()]:
                self._settle(min(ended, key=lambda future: running[future].number))
                more = True
            # With several workers, one run waits so that none waits for the tuner.
            elif more and len(running) + len(ready) < capacity + (capacity > 1):
                with uninterrupted():
                    if more := (run := ask()) is not None:
                        ready.extend(self.keep([run]))
            elif running:
                wait(running, _POLL, FIRST_COMPLETED)

    def _fill(self, capacity: int) -> None:
        free = capacity - sum(not future.done() for future in self._running)
        for _ in range(min(free, len(self._ready))):
            self._submit(self._ready.popleft())

    def _submit(self, run: Run) -> None:
        self._began(run)
        folder = self._folders.of(run) if self._folders else None
        future = self._runner.submit(copy.deepcopy(run.parameters), run.spec, folder)
        self._running[future] = run
        future.add_done_callback(partial(self._note, run))

    def _note(self, run: Run, future: Future[Attempt]) -> None:
        if self._store is None or future.cancelled() or future.exception():
            return
        if (done := self._checked(future.result())).error is None:
            self._store.journal.note(self._with(run, done))

    def _settle(self, future: Future[Attempt]) -> None:
        run = self._running[future]
        done = self._checked(self._runner.outcome(future))
        if done.cut_off is not None:
            run = run.cut_off(done.cut_off)
            if (strikes := run.cutoffs[done.cut_off]) != _STRIKES.get(done.cut_off):
                logger.info("Run %d is repeated. %s", run.number, done.error)
                del self._running[future]
                # First, since an executor that is broken is no fault of this run.
                self._submit(run)
                self.keep([run])
                return
            error = f"The run was cut off {strikes} times. {done.error}"
            done = replace(done, error=error, seconds=strikes * done.seconds)
        with uninterrupted():
            del self._running[future]
            (run,) = self.keep([self._with(run, done)])
        result = (
            f"failed: {cause_of(run.error)}"
            if run.error
            else f"{'was stopped at' if done.stopped else 'gave'} {run.value:.6g}"
        )
        logger.info("Run %d took %.3g s and %s", run.number, run.seconds, result)
        self._ended(run, done)

    def _checked(self, done: Attempt) -> Attempt:
        """Malformed, if it lacks a metric that an outcome constraint needs."""
        whole = done.error is None and not done.stopped
        limits = self._optimizer.log.constraints if whole else ()
        needed = {name for limit in limits for name in limit.weights}
        if lacking := sorted(needed - {VALUE, SECONDS, *done.metrics}):
            error = (
                f"The limits (outcome_constraints) need {lacking}, and the run's side "
                f"metrics were {sorted(done.metrics)}. Have train return a dict of "
                'those and "value", or a script report them as its side_metrics.'
            )
            return replace(done, error=error, malformed=True)
        return done

    def _with(self, run: Run, done: Attempt) -> Run:
        return run.ended(
            done.value,
            done.curve,
            max_steps=self._optimizer.problem.max_steps,
            metrics=done.metrics,
            seconds=done.seconds,
            error=done.error,
            stopped=done.stopped,
        )
