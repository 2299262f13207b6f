"""A running script, of which nothing is left once it is closed."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import Any

from botorch_risk.core.errors import SetupError
from botorch_risk.workers.guard import Family

_GLANCE = 0.05  # Seconds between looks at a script that prints nothing.
# Seconds for its helpers to pass on its last output, and for it to end when asked to.
_LINGER, _GRACE = 0.5, 2.0
_CHUNK, _CHUNKS = 2**16, 64


class Child:
    """Starts a command, in a session of its own and under a guard.

    Attributes:
        family: Its processes.
    """

    def __init__(self, arguments: Sequence[str], cwd: Path) -> None:
        self.family = Family()
        try:
            self._process: Any = subprocess.Popen(
                arguments,
                bufsize=0,
                cwd=cwd,
                env=os.environ | self.family.marking | {"PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                # With a file here, `echo >/dev/stderr` would erase what it held.
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise SetupError(f"The command cannot start: {error}.") from None
        self._chunks: Queue[bytes] = Queue(_CHUNKS)
        self._open = True
        try:
            self.family.guard(self._process.pid)
            threading.Thread(target=self._pump, daemon=True).start()
        except BaseException:
            self.family.kill()
            raise

    def output(self) -> Iterator[bytes]:
        """What it prints until it ends, and nothing at each glance in between."""
        while self._process.poll() is None:
            if self._open:
                yield self._next(_GLANCE)
                continue
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GLANCE)
                return
            yield b""

    def close(self) -> bytes:
        """End all of its processes, and return the rest of their output."""
        rest = b""
        try:
            asked = self._process.poll() is None
            if asked and sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGTERM)
            rest = self._drain(_GRACE if asked else _LINGER)
        finally:
            self.family.kill()
            self._process.wait()
        return rest + self._drain(_LINGER)

    @property
    def status(self) -> int:
        """Its exit status, or minus the signal that ended it."""
        return self._process.returncode

    def _pump(self) -> None:
        with self._process.stdout as pipe:
            while chunk := pipe.read(_CHUNK):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def _next(self, seconds: float) -> bytes:
        with suppress(Empty):
            self._open = bool(chunk := self._chunks.get(timeout=seconds))
            return chunk
        return b""

    def _drain(self, seconds: float) -> bytes:
        chunks, deadline = [], time.monotonic() + seconds
        while self._open and (left := deadline - time.monotonic()) > 0:
            chunks.append(self._next(left))
        return b"".join(chunks)
