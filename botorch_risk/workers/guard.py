"""Ending a worker and all that it started, even when its driver has been killed.

The watch is kept by a process of its own, since a thread in the worker stands still
while native code holds the GIL. That process runs this file as a script, so the file
imports nothing from the package, which would load torch.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_GLANCE = 0.25  # Seconds between looks at the driver and the worker.


def start_guard(worker: int) -> subprocess.Popen[bytes]:
    """Start a process that ends the worker's family once it or this process ends."""
    return subprocess.Popen(
        [sys.executable, "-P", __file__, str(os.getpid()), str(worker)],
        stdin=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Out of reach of a signal to the driver's group.
    )


def kill_family(worker: psutil.Process) -> None:
    """Kill a worker, its descendants, and the orphans left in its process group."""
    if not worker.is_running() and psutil.pid_exists(worker.pid):
        return  # Its number has passed to another process.
    family = [worker]
    with suppress(psutil.Error):
        family += worker.children(recursive=True)
    if sys.platform != "win32":
        # macOS answers EPERM for a group that has only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()


def _watch(driver: int, worker: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(psutil.NoSuchProcess):
        guarded = psutil.Process(worker)
        with suppress(psutil.NoSuchProcess):
            both = psutil.Process(driver), guarded
            while all(p.is_running() and p.status() != "zombie" for p in both):
                time.sleep(_GLANCE)
        kill_family(guarded)


if __name__ == "__main__":
    _watch(*map(int, sys.argv[1:]))
