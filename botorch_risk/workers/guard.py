"""Ending a worker or script and all that it started, even if its driver is killed.

The watch is kept by a process of its own, since a thread in the worker stands still
while native code holds the GIL. One such guard serves all that a driver starts, and
ends with it. It runs this file as a script, so the file imports nothing of the package.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any

import psutil

_GLANCE = 0.25  # Seconds between looks at the driver.
_DYING = 2.0  # The longest wait for killed processes to go, in seconds.
_MARKS = "BOTORCH_RISK_MARKS"


class Family:
    """A leader, its descendants and their groups, and all that inherit its mark.

    The mark is in the environment, so it finds a daemon too, which has left both its
    parent and its group. Make the family first, start its leader with `marking`, and
    then call `guard`.
    """

    def __init__(self, mark: str | None = None) -> None:
        self._mark = mark or os.urandom(8).hex()
        self._judged = set() if mark else set(psutil.pids())  # None has a new mark.
        self._members: set[psutil.Process] = set()
        self._guard: Any = None

    @property
    def marking(self) -> dict[str, str]:
        """What to add to the leader's environment. The marks of outer families stay."""
        return {_MARKS: f"{os.environ.get(_MARKS, '')} {self._mark}".strip()}

    def admit(self, leader: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._members.add(psutil.Process(leader))

    def guard(self, leader: int) -> None:
        """Admit the leader, and have the family killed if this process ends."""
        self.admit(leader)
        if _guard_of(os.getpid()).poll() is not None:
            _guard_of.cache_clear()
        self._guard = _guard_of(os.getpid())
        self._guard.stdin.write(f"{self._mark} {leader}\n".encode())

    def members(self) -> set[psutil.Process]:
        """The leader, and the marked that this call or an earlier one has found."""
        self._judged &= (pids := set(psutil.pids()))
        for pid in pids - self._judged:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if not (environment := process.environ()):
                    continue  # It may be in the midst of starting its program.
                if self._mark in environment.get(_MARKS, ""):
                    self._members.add(process)
            self._judged.add(pid)
        return set(self._members)

    def kill(self) -> None:
        """Kill them all and wait for them to go. Then the guard forgets them."""
        # The group of a leader that has ended may live on, unless its number is reused.
        left = {
            p for p in self.members() if p.is_running() or not psutil.pid_exists(p.pid)
        }
        deadline = time.monotonic() + _DYING
        while left and time.monotonic() < deadline:
            for process in list(filter(_lives, left)):
                with suppress(psutil.Error):
                    left.update(process.children(recursive=True))
            for process in left:
                _kill_with_group(process)
            if left := set(filter(_lives, left | self.members())):
                time.sleep(0.001)
        if self._guard is not None:
            with suppress(OSError):  # It may have been killed.
                self._guard.stdin.write(f"{self._mark}\n".encode())


def _kill_with_group(process: psutil.Process) -> None:
    if sys.platform != "win32":
        # macOS answers EPERM for a group that has only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(psutil.Error):
        process.kill()


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@cache
def _guard_of(driver: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", __file__, str(driver)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Out of reach of a signal to the driver's group.
    )


def _listen(families: dict[str, Family]) -> None:
    """A mark with its leader is a family to watch, and one alone is one to forget."""
    with open(0, "rb", buffering=0) as pipe:
        for line in pipe:
            match line.decode().split():
                case [mark, leader]:
                    families.setdefault(mark, Family(mark)).admit(int(leader))
                case [mark]:
                    families.pop(mark, None)


def _watch(driver: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    families: dict[str, Family] = {}
    (listener := Thread(target=_listen, args=(families,), daemon=True)).start()
    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(driver)
        # The pipe ends with the driver, unless a fork of it holds the pipe too.
        while listener.is_alive() and _lives(watched):
            listener.join(_GLANCE)
    listener.join(_GLANCE)
    for family in list(families.values()):
        family.kill()


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
