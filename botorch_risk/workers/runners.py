"""Carrying out runs: in this process, in local ones, or on the user's executor."""

from __future__ import annotations

from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from botorch_risk.core.errors import (
    InputError,
    WorkerError,
    check_integer,
    check_number,
)
from botorch_risk.core.runs import RunSpec
from botorch_risk.workers.attempt import Attempt, Learner, Train
from botorch_risk.workers.cluster import Cluster
from botorch_risk.workers.following import Listener
from botorch_risk.workers.process import WorkerProcess, attempt_in_new_process
from botorch_risk.workers.shares import environments

MAX_WORKERS = 1024


class Runner:
    """Trains in this process: `submit` returns when the run has ended.

    Attributes:
        listener: Hears of the progress of runs on this machine, from any thread.
    """

    blocks = True
    listener: Listener | None = None

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def capacity(self) -> int:
        """How many runs can be under way now. Ask again while waiting for them.

        Raises:
            WorkerError: If the cluster is gone, so that its runs may never end.
        """
        return 1

    def submit(
        self, parameters: dict[str, Any], spec: RunSpec, folder: Path | None = None
    ) -> Future[Attempt]:
        """Begin a run."""
        future: Future[Attempt] = Future()
        future.set_result(self.learner.attempt(parameters, spec, folder, self.listener))
        return future

    def outcome(self, future: Future[Attempt]) -> Attempt:
        """What came of a run that has ended.

        Raises:
            WorkerError: If the machinery failed, and not the run or its worker.
        """
        try:
            return future.result()
        except WorkerError:
            raise
        except (Exception, SystemExit) as error:
            # Dask's error is matched by name, since Dask need not be installed.
            if isinstance(error, BrokenExecutor | SystemExit) or (
                type(error).__name__ == "KilledWorker"
            ):
                return Attempt(0.0, error=f"Its worker died: {error}", cut_off="death")
            raise WorkerError(f"A worker could not begin a run: {error!r}") from error

    def close(self) -> None:
        """End every process that this has started."""


class _Processes(Runner):
    blocks = False

    def __init__(self, train: Train, workers: int, timeout: float | None) -> None:
        super().__init__(Learner(Learner(train).pickled()))
        # A learner that names its GPU by number must see them all.
        deal_gpus = ":" not in str(getattr(train, "device", ""))
        self._workers = [
            WorkerProcess(self.learner, timeout, env)
            for env in environments(workers, deal_gpus)
        ]
        self._free: SimpleQueue[WorkerProcess] = SimpleQueue()
        for worker in self._workers:
            self._free.put(worker)
        self._threads = ThreadPoolExecutor(workers)

    def capacity(self) -> int:
        return len(self._workers)

    def submit(
        self, parameters: dict[str, Any], spec: RunSpec, folder: Path | None = None
    ) -> Future[Attempt]:
        return self._threads.submit(self._attempt, parameters, spec, folder)

    def _attempt(self, *job: Any) -> Attempt:
        worker = self._free.get()
        try:
            return worker.attempt(*job, listener=self.listener)
        finally:
            self._free.put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)


class _Relay(Future[Attempt]):
    """An executor's future, which ends with a result even if it is cancelled.

    `concurrent.futures.wait` overlooks a cancelled future until its executor has
    acknowledged it, which one that is shutting down never does.
    """

    def __init__(self, source: Future[Attempt]) -> None:
        super().__init__()
        self._source = source
        source.add_done_callback(self._end)

    def cancel(self) -> bool:
        return self._source.cancel()

    def _end(self, source: Future[Attempt]) -> None:
        if source.cancelled():
            cause = "Its executor cancelled it."
            self.set_result(Attempt(0.0, error=cause, cut_off="cancelled"))
        elif (error := source.exception()) is not None:
            self.set_exception(error)
        else:
            self.set_result(source.result())


class _Borrowed(Runner):
    """An executor or a Dask client, which stays the user's to shut down."""

    blocks = False

    def __init__(
        self,
        learner: Learner,
        executor: Any,
        workers: int | None,
        timeout: float | None,
    ) -> None:
        super().__init__(learner)
        if hasattr(executor, "get_executor"):
            executor = Cluster(executor)
        elif not isinstance(executor, Executor):
            raise InputError(
                "executor must be a distributed.Client or a "
                f"concurrent.futures.Executor, got {executor!r:.80}."
            )
        elif (workers := workers or getattr(executor, "_max_workers", None)) is None:
            raise InputError("Give workers: how many runs this executor takes at once.")
        if timeout is not None or not isinstance(executor, ThreadPoolExecutor):
            self.learner = Learner(learner.pickled())
        self._executor, self._workers, self._timeout = executor, workers, timeout

    def capacity(self) -> int:
        threads = self._executor.threads() if isinstance(self._executor, Cluster) else 0
        # A run is queued even without workers, for the first that joins.
        return self._workers or min(max(1, threads), MAX_WORKERS)

    def submit(
        self, parameters: dict[str, Any], spec: RunSpec, folder: Path | None = None
    ) -> Future[Attempt]:
        call: tuple[Any, ...] = (self.learner.attempt,)
        if self._timeout is not None:
            call = (attempt_in_new_process, self.learner, self._timeout)
        try:
            return _Relay(self._executor.submit(*call, parameters, spec, folder))
        except Exception as error:
            raise WorkerError(
                f"The executor takes no more runs: {error} With workers= in its place, "
                "a worker that dies is replaced."
            ) from error


def make_runner(
    train: Train,
    workers: int | None = None,
    executor: Any = None,
    timeout: float | None = None,
    isolate: bool = False,
) -> Runner:
    """The runner for `tune`'s arguments. `isolate` asks for a process even for one."""
    if workers is not None and check_integer("workers", workers) > MAX_WORKERS:
        raise InputError(f"The limit is {MAX_WORKERS} workers, got {workers}.")
    if timeout is not None and check_number("timeout", timeout) <= 0:
        raise InputError(f"timeout must be positive, got {timeout}.")
    if executor is not None:
        return _Borrowed(Learner(train), executor, workers, timeout)
    if isolate or timeout is not None or workers not in (None, 1):
        return _Processes(train, workers or 1, timeout)
    return Runner(Learner(train))
