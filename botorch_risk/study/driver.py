"""Keeping the workers busy, and storing each run as it ends."""

from __future__ import annotations

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from botorch_risk.ax import RiskClient, run_spec
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.core.errors import RiskError
from botorch_risk.study.store import Store
from botorch_risk.study.trials import record
from botorch_risk.workers import Attempt, Runner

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
    """Carries out trials.

    Args:
        client: Holds the study.
        runner: Trains.
        store: Where the study is kept, if anywhere.
        ended: Is told each trial's result once stored. It may raise to stop the study.
    """

    def __init__(
        self,
        client: RiskClient,
        runner: Runner,
        store: Store | None,
        ended: Callable[[int, Attempt], None],
    ) -> None:
        self._client, self._runner, self._store, self._ended = (
            client,
            runner,
            store,
            ended,
        )
        self._experiment, _ = experiment_and_node(client)
        self._running: dict[Future[Attempt], int] = {}
        self._ready: deque[int] = deque()

    def run(self, unfinished: Iterable[int], begin: Callable[[], int | None]) -> None:
        """Run trials that were begun before, then those from `begin` until it has none.

        `begin` is asked again after each result, which may have freed some budget.
        """
        self._ready = deque(unfinished)
        try:
            self._loop(begin)
        except BaseException:
            # What has succeeded meanwhile is not to be paid for again. A failure may
            # come of what is stopping us, such as a Ctrl-C that reached the run too.
            with uninterrupted():
                for future in [future for future in self._running if future.done()]:
                    with suppress(RiskError):
                        if (done := self._runner.outcome(future)).error is None:
                            self._keep(self._running[future], done)
            for future in self._running:
                future.cancel()
            raise

    def _loop(self, begin: Callable[[], int | None]) -> None:
        more, running, ready = True, self._running, self._ready
        while more or ready or running:
            capacity = self._runner.capacity()
            if not (self._runner.blocks and running):
                self._fill(capacity)
            if ended := [future for future in running if future.done()]:
                self._settle(min(ended, key=running.__getitem__))
                more = True
            # With several workers, one trial waits so that none waits for the tuner.
            elif more and len(running) + len(ready) < capacity + (capacity > 1):
                with uninterrupted():
                    if more := (index := begin()) is not None:
                        self._save(index)
                        ready.append(index)
            elif running:
                wait(running, _POLL, FIRST_COMPLETED)

    def _fill(self, capacity: int) -> None:
        free = capacity - sum(not future.done() for future in self._running)
        for _ in range(min(free, len(self._ready))):
            self._submit(self._ready.popleft())

    def _submit(self, index: int) -> None:
        parameters = dict(self._experiment.trials[index].arms[0].parameters)
        spec = run_spec(self._client, index)
        future = self._runner.submit(parameters, spec)
        self._running[future] = index
        future.add_done_callback(partial(self._note, spec.seed))

    def _note(self, seed: int, future: Future[Attempt]) -> None:
        if self._store is None or future.cancelled() or future.exception():
            return
        if (done := future.result()).error is None:
            self._store.journal.note(seed, done)

    def _settle(self, future: Future[Attempt]) -> None:
        with uninterrupted():
            index = self._running.pop(future)
            done, trial = self._runner.outcome(future), self._experiment.trials[index]
            if done.cut_off == "cancelled":
                return self._submit(index)
            if done.cut_off is not None:
                strikes = trial.run_metadata.get(done.cut_off, 0) + 1
                if strikes < _STRIKES[done.cut_off]:
                    # First, since an executor that is broken is no fault of this run.
                    self._submit(index)
                    trial.update_run_metadata({done.cut_off: strikes})
                    return self._save(index)
                error = f"The run was cut off {strikes} times. {done.error}"
                done = replace(done, error=error, seconds=strikes * done.seconds)
            self._keep(index, done)
        self._ended(index, done)

    def _keep(self, index: int, done: Attempt) -> None:
        record(self._experiment, {index: done})
        self._save(index)

    def _save(self, index: int) -> None:
        if self._store is not None:
            self._store.save(self._experiment, [index])
