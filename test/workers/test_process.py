import builtins
import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest

from botorch_risk import WorkerError
from botorch_risk.workers import make_runner
from test.workers.support import obey, run, until


@pytest.fixture(autouse=True)
def buffered(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def test_a_worker_stays_until_it_dies_and_its_prints_arrive(capfd, monkeypatch):
    def hoard():
        builtins.kept = b"x" * 400_000_000
        time.sleep(1.1)  # A loky pool weighs its workers once a second.
        return os.getpid()

    def last_words():
        print("from Python")
        ctypes.CDLL(None).printf(b"from C\n")
        os.kill(os.getpid(), signal.SIGKILL)

    def killpg_of_macos(group, number):
        raise PermissionError

    before = set(psutil.Process().children())
    with closing(make_runner(obey, isolate=True)) as runner:
        worker = run(runner, hoard).value
        exited = run(runner, lambda: sys.exit(0))
        assert exited.cut_off is None and "SystemExit: 0" in exited.error
        assert run(runner, os.getpid).value == worker != os.getpid()

        monkeypatch.setattr(os, "killpg", killpg_of_macos)
        killed = run(runner, last_words)
        assert killed.cut_off == "death" and "SIGKILL" in killed.error
        assert capfd.readouterr().out == "from Python\nfrom C\n"
        assert run(runner, lambda: 2.0).value == 2
    left = set(psutil.Process().children()) - before
    assert all(re.search("resource_tracker|guard.py", str(p.cmdline())) for p in left)


def test_prints_on_an_executor_are_written_out_with_each_run(capfd):
    def train(parameters, seed):
        """Opens streams that are buffered however the tests were started."""
        sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
        print("from Python")
        libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        libc.fputs(b"from C\n", ctypes.c_void_p(libc.fdopen(1, b"w")))
        return 1.0

    with ProcessPoolExecutor(1, get_context("fork")) as executor:
        runner = make_runner(train, executor=executor)
        assert run(runner, None).value == 1
        assert capfd.readouterr().out == "from Python\nfrom C\n"


def test_a_learner_that_does_not_load_is_named_and_blames_no_run():
    class Unloadable:
        def __reduce__(self):
            return __import__, ("a_module_of_the_driver",)

    with (
        closing(make_runner(Unloadable(), isolate=True)) as runner,
        pytest.raises(WorkerError, match="No module named 'a_module_of_the_driver'"),
    ):
        run(runner, None)


DRIVER = """
import ctypes, os, subprocess
from botorch_risk import RunSpec
from botorch_risk.workers import make_runner

def train(parameters, seed):
    orphan = os.popen("sleep 600 > /dev/null & echo $!").read().strip()
    apart = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print(orphan, apart.pid)
    ctypes.PyDLL(None).sleep(600)  # Keeps the GIL.

make_runner(train, isolate=True).submit({}, RunSpec(0, 0, None, "")).result()
"""


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_nothing_outlives_a_killed_driver(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(DRIVER)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, env=env, process_group=0
    ) as driver:
        family = [psutil.Process(int(pid)) for pid in driver.stdout.readline().split()]
        family += psutil.Process(driver.pid).children(recursive=True)
        try:
            os.killpg(driver.pid, signal.SIGKILL)
            assert len(set(family)) >= 4  # The worker, its guard and its two children.
            until(lambda: all(map(ended, family)))
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
