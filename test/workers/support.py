import time
from concurrent.futures import wait

from botorch_risk import RunSpec

SPEC = RunSpec(0, 0, None, "")


def obey(parameters, seed):
    """A learner that does as its parameters say, so one worker serves many cases."""
    return parameters["do"]()


def outcome(runner, future):
    assert wait([future], 60).done
    return runner.outcome(future)


def run(runner, do):
    return outcome(runner, runner.submit({"do": do}, SPEC))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
