"""One local worker process, which can die or be killed without harm to the others."""

from __future__ import annotations

import io
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any

import cloudpickle
from loky.backend.process import LokyProcess

from botorch_risk.core.errors import WorkerError
from botorch_risk.workers.attempt import Attempt, Learner
from botorch_risk.workers.following import Listener
from botorch_risk.workers.guard import Family

_GLANCE, _STARTS = 0.2, 3  # Seconds between looks at a worker; tries to start one.


class WorkerProcess:
    """Trains one run at a time, and starts anew only after a death or a timeout."""

    def __init__(
        self, learner: Learner, timeout: float | None, env: Mapping[str, str]
    ) -> None:
        self._learner, self._timeout, self._env = learner, timeout or math.inf, env
        self._child: _Child | None = None
        self._lock, self._closed = threading.Lock(), False

    def attempt(self, *job: Any, listener: Listener | None = None) -> Attempt:
        """`Learner.attempt`. Starting the process does not count for the timeout."""
        child = self._child
        if child is None or not child.is_alive():  # An idle death is no run's doing.
            child = self._start()
        start = time.perf_counter()
        try:
            return child.ask(job, self._timeout, listener)
        except TimeoutError:
            seconds = time.perf_counter() - start
            self._kill()
            cause = f"It ran for longer than {self._timeout:g} s."
            return Attempt(seconds, error=cause, cut_off="timeout")
        except (EOFError, OSError):
            seconds = time.perf_counter() - start
            self._kill()
            cause = f"Its worker died: {child.fate()}."
            return Attempt(seconds, error=cause, cut_off="death")

    def close(self) -> None:
        """Kill the process and its children, and start no other."""
        self._closed = True
        self._kill()

    def _start(self) -> _Child:
        """A death before any run has begun is held against no configuration."""
        for _ in range(_STARTS):
            self._kill()
            with self._lock:
                if self._closed:
                    raise WorkerError("The worker has been closed.")
                child = self._child = _Child(self._env)
            try:
                with suppress(EOFError, OSError):
                    child.ask(self._learner)
                    return child
            except WorkerError:
                self._kill()
                raise
        self._kill()
        raise WorkerError(f"The worker keeps dying as it loads train: {child.fate()}.")

    def _kill(self) -> None:
        with self._lock:
            if self._child is not None:
                self._child.kill()
            self._child = None


def attempt_in_new_process(learner: Learner, timeout: float, *job: Any) -> Attempt:
    """For an executor's worker, which could not stop a training in its own thread."""
    _allow_children()
    with closing(WorkerProcess(learner, timeout, {})) as worker:
        return worker.attempt(*job)


class _Child:
    """A guarded process at the end of a pipe.

    Unlike those of `multiprocessing`, loky's processes take an environment and do not
    run the user's script again. Its pools replace a worker whose memory has grown.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        self._family = Family()
        # A kill would lose what is buffered. This variable reaches C's streams too.
        env = {**env, **self._family.marking, "PYTHONUNBUFFERED": "1"}
        self._process = LokyProcess(
            target=_serve, args=(far_end,), env=env, daemon=True
        )
        with far_end:
            self._process.start()
        self._family.guard(self._process.pid)

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def ask(
        self,
        request: object,
        timeout: float = math.inf,
        listener: Listener | None = None,
    ) -> Any:
        """The answer of `_serve`. A death raises `EOFError` or an `OSError`."""
        self._pipe.send_bytes(cloudpickle.dumps(request))
        deadline = time.monotonic() + timeout
        while True:
            if self._pipe.poll(_GLANCE):
                if isinstance(answer := self._pipe.recv(), WorkerError):
                    raise answer
                if not isinstance(answer, tuple):  # Else it is word of progress.
                    return answer
                if listener is not None:
                    listener(*answer)
            elif not self.is_alive():  # A child of its own may hold the pipe open.
                raise EOFError
            if time.monotonic() > deadline:
                raise TimeoutError

    def kill(self) -> None:
        self._family.kill()
        self._process.join()

    def fate(self) -> str:
        """How the process ended."""
        code = self._process.exitcode
        with suppress(TypeError, ValueError):
            return signal.Signals(-code).name
        return f"exit code {code}"


def _serve(pipe: Any) -> None:
    """In the worker: load the learner that comes first, then train what follows."""
    if sys.platform == "win32":  # Either way, Ctrl-C is left to the driver.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    else:
        os.setsid()
        os.register_at_fork(after_in_child=pipe.close)
    _allow_children()
    # loky leaves its own method set, with which data loaders cannot start children.
    multiprocessing.set_start_method(None, force=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Whole lines, lest workers' mingle.
            stream.reconfigure(line_buffering=True, write_through=False)
    with suppress(EOFError, ConnectionError):  # The driver is gone.
        learner = pipe.recv()
        pipe.send_bytes(_answer(learner.load))
        attempt = partial(learner.attempt, listener=lambda *point: pipe.send(point))
        while True:
            pipe.send_bytes(_answer(attempt, *pipe.recv()))


def _answer(function: Callable[..., object], *arguments: object) -> bytes:
    try:
        return cloudpickle.dumps(function(*arguments))
    except Exception:
        cause = f"A worker could not begin a run:\n{traceback.format_exc()}"
        return cloudpickle.dumps(WorkerError(cause))


def _allow_children() -> None:
    """A daemon may have no children lest they be orphaned, which the guard prevents."""
    multiprocessing.current_process().daemon = False
