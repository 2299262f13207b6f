import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from botorch_risk import WorkerError
from botorch_risk.workers import make_runner
from test.workers.support import SPEC, obey, outcome


def test_an_executor_that_shuts_down_cancels_its_queue_and_takes_no_more():
    begun = threading.Barrier(2)

    def slow():
        begun.wait(60)
        begun.wait(60)
        return 1.0

    with ThreadPoolExecutor(1) as executor:
        runner = make_runner(obey, executor=executor)
        first = runner.submit({"do": slow}, SPEC)
        queued = runner.submit({"do": float}, SPEC)
        begun.wait(60)
        executor.shutdown(wait=False, cancel_futures=True)
        assert not first.cancel()
        begun.wait(60)
    assert outcome(runner, first).value == 1
    assert outcome(runner, queued).cut_off == "cancelled"
    with pytest.raises(WorkerError, match="takes no more runs"):
        runner.submit({"do": float}, SPEC)
