"""One local worker process, which can die or be killed without harm to the others."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Mapping
from typing import Any

import loky
import psutil
import torch
from loky.process_executor import TerminatedWorkerError

from botorch_risk.runs import RunSpec
from botorch_risk.workers.attempt import Attempt, Learner

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def environments(workers: int) -> list[dict[str, str]]:
    """For each worker, its share of the cores and its turn among the GPUs."""
    share = str(max(1, loky.cpu_count() // workers))
    threads = os.environ.get(_THREAD_LIMITS[0], share)
    limits = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
    if workers == 1 or not (count := torch.cuda.device_count()):
        return [limits] * workers
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else [str(gpu) for gpu in range(count)]
    return [limits | {"CUDA_VISIBLE_DEVICES": gpus[i % count]} for i in range(workers)]


class WorkerProcess:
    """Trains one run at a time, and starts anew after a death or a timeout.

    Each worker has a pool to itself. In a shared one, a death breaks every run under
    way, and does not say which of them caused it.
    """

    def __init__(
        self, learner: Learner, timeout: float | None, env: Mapping[str, str]
    ) -> None:
        self._learner, self._timeout, self._env = learner, timeout, dict(env)
        self._pool: Any = None
        self._lock, self._closed = threading.Lock(), False

    def attempt(self, parameters: dict[str, Any], spec: RunSpec) -> Attempt:
        """Train and wait. Starting the process does not count towards the timeout."""
        start = time.perf_counter()
        try:
            with self._lock:
                if self._closed:
                    raise RuntimeError("The worker has been closed.")
                fresh = self._pool is None
                pool = self._pool = self._pool or loky.ProcessPoolExecutor(
                    1, initializer=_follow, initargs=(os.getpid(),), env=self._env
                )
            if fresh:
                pool.submit(self._learner.load).result()
                start = time.perf_counter()
            return pool.submit(self._learner.attempt, parameters, spec).result(
                self._timeout
            )
        except TimeoutError:
            kind, cause = "timeout", f"It ran for longer than {self._timeout:g} s."
        except (TerminatedWorkerError, SystemExit) as error:
            kind, cause = "death", f"Its worker died: {' '.join(str(error).split())}"
        self._kill()
        return Attempt(time.perf_counter() - start, error=cause, cut_off=kind)  # type: ignore[arg-type]

    def close(self) -> None:
        """Kill the process and its children, and start no other."""
        self._closed = True
        self._kill()

    def _kill(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)


def attempt_in_new_process(
    learner: Learner, timeout: float, parameters: dict[str, Any], spec: RunSpec
) -> Attempt:
    """For an executor's worker, which could not stop a training in its own thread."""
    # Daemons, as Dask's workers are, may not have children lest they be orphaned.
    # Ours ends with its parent.
    multiprocessing.current_process().daemon = False
    worker = WorkerProcess(learner, timeout, {})
    try:
        return worker.attempt(parameters, spec)
    finally:
        worker.close()


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        try:
            driver = psutil.Process(parent)
            while driver.is_running() and driver.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            for process in [
                *psutil.Process().children(recursive=True),
                psutil.Process(),
            ]:
                process.kill()

    threading.Thread(target=watch, daemon=True).start()
