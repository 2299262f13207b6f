"""One local worker process, which can die or be killed without harm to the others."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

import loky
import psutil
import torch
from loky.process_executor import TerminatedWorkerError

from botorch_risk.core.errors import WorkerError
from botorch_risk.core.runs import RunSpec
from botorch_risk.workers.attempt import Attempt, Learner

_GLANCE, _STARTS = 0.2, 3  # Seconds between looks at a worker; tries to start one.
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def environments(workers: int, deal_gpus: bool = True) -> list[dict[str, str]]:
    """For each worker, its share of the cores and its turn among the GPUs."""
    share = str(max(1, loky.cpu_count() // workers))
    threads = os.environ.get(_THREAD_LIMITS[0], share)
    limits = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
    if workers == 1 or not deal_gpus or not (count := torch.cuda.device_count()):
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
        self._process: psutil.Process | None = None
        self._lock, self._closed = threading.Lock(), False

    def attempt(self, parameters: dict[str, Any], spec: RunSpec) -> Attempt:
        """Train and wait. Starting the process does not count towards the timeout."""
        if not _alive(self._process):  # A death while idle is not this run's doing.
            self._kill()
        pool = self._pool or self._start()
        start = time.perf_counter()
        try:
            future = pool.submit(self._learner.attempt, parameters, spec)
            while not wait([future], _GLANCE).done:
                if time.perf_counter() - start > (self._timeout or math.inf):
                    cause = f"It ran for longer than {self._timeout:g} s."
                    self._kill()
                    return Attempt(
                        time.perf_counter() - start, error=cause, cut_off="timeout"
                    )
                if not _alive(self._process):
                    # A forked child that lives on would hide the death from the pool.
                    self._kill_group()
            return future.result()
        except (TerminatedWorkerError, SystemExit) as error:
            self._kill()
            cause = f"Its worker died: {' '.join(str(error).split())}"
            return Attempt(time.perf_counter() - start, error=cause, cut_off="death")

    def close(self) -> None:
        """Kill the process and its children, and start no other."""
        self._closed = True
        self._kill()

    def _start(self) -> Any:
        """A death before any run has begun is held against no configuration."""
        for _ in range(_STARTS):
            with self._lock:
                if self._closed:
                    break
                pool = self._pool = loky.ProcessPoolExecutor(
                    1, initializer=_follow, initargs=(os.getpid(),), env=self._env
                )
            try:
                self._process = psutil.Process(pool.submit(self._learner.load).result())
                return pool
            except (TerminatedWorkerError, psutil.NoSuchProcess):
                self._kill()
        raise WorkerError("The worker keeps dying as it loads train.")

    def _kill(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            self._kill_group()
            pool.shutdown(kill_workers=True)

    def _kill_group(self) -> None:
        """End what the process started, even if that has outlived it."""
        process, self._process = self._process, None
        if process is not None and os.name == "posix":
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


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


def _alive(process: psutil.Process | None) -> bool:
    with suppress(psutil.NoSuchProcess):
        return (
            process is not None
            and process.is_running()
            and process.status() != psutil.STATUS_ZOMBIE
        )
    return False


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    if os.name == "posix":
        os.setsid()
    else:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky leaves its own method set, with which data loaders cannot start children.
    multiprocessing.set_start_method(None, force=True)

    def watch() -> None:
        try:
            driver = psutil.Process(parent)
            while _alive(driver):
                time.sleep(0.5)
        finally:
            if os.name == "posix":
                os.killpg(0, signal.SIGKILL)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
