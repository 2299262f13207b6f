import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from botorch_risk.workers import make_runner
from test.workers.support import obey, run


@pytest.mark.parametrize("code", [0, 3, "no data"])
@pytest.mark.parametrize("threaded", [False, True])
def test_an_exit_is_a_failed_run_with_its_cause(code, threaded):
    with ThreadPoolExecutor(1) as executor:
        runner = make_runner(obey, executor=executor if threaded else None)
        done = run(runner, lambda: sys.exit(code))
    assert done.cut_off is None and f"SystemExit: {code}" in done.error


def interrupted():
    raise KeyboardInterrupt


def exits_when_interrupted():
    try:
        interrupted()
    except KeyboardInterrupt:
        sys.exit("Aborted")


@pytest.mark.parametrize("do", [interrupted, exits_when_interrupted])
def test_ctrl_c_is_no_failed_run(do):
    with pytest.raises(KeyboardInterrupt):
        run(make_runner(obey), do)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_script_that_exits_on_a_signal_does_so_in_mid_run(number):
    before = signal.signal(number, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit, match="7"):
            run(make_runner(obey), lambda: signal.raise_signal(number))
    finally:
        signal.signal(number, before)


def test_a_forked_child_that_exits_does_not_become_a_second_driver():
    def forks():
        if not (child := os.fork()):
            sys.exit(5)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    driver, code = os.getpid(), 0
    try:
        done = run(make_runner(obey), forks)
    except SystemExit as error:
        code = error.code
    finally:
        if os.getpid() != driver:
            os._exit(code)
    assert done.value == 5
