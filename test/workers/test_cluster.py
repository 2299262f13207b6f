import logging
import sys
import threading
from types import SimpleNamespace

import pytest

from botorch_risk import WorkerError
from botorch_risk.workers import cluster, make_runner
from test.workers.support import SPEC, obey, outcome, run, until

distributed = pytest.importorskip("distributed")


@pytest.fixture
def client(monkeypatch):
    """Of a cluster with no workers, so that its runs stay under way."""
    monkeypatch.setattr(cluster, "_RECOUNT", 0)
    with (
        distributed.LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
        ) as local,
        distributed.Client(local.scheduler_address, timeout=2) as client,
    ):
        client.local = local
        yield client


def queued(client, runner):
    future = runner.submit({"do": float}, SPEC)
    until(lambda: client.local.scheduler.tasks)
    return future


def test_a_restart_cancels_a_run_and_the_next_ones_train(client):
    runner = make_runner(obey, executor=client)
    future = queued(client, runner)
    client.restart()
    assert outcome(runner, future).cut_off == "cancelled"
    client.local.scale(1)
    assert "SystemExit: 0" in run(runner, lambda: sys.exit(0)).error
    assert run(runner, lambda: 2.0).value == 2


def test_a_run_ends_that_is_cancelled_while_its_result_is_fetched(client, monkeypatch):
    fetching, gather = threading.Event(), client._gather

    async def restart_first(*args, **kwargs):
        fetching.set()
        client._handle_restart()
        return await gather(*args, **kwargs)

    monkeypatch.setattr(client, "_gather", restart_first)
    client.local.scale(1)
    assert run(make_runner(obey, executor=client), float).cut_off == "cancelled"
    assert fetching.is_set()


def test_a_run_that_we_cancel_leaves_the_queue(client):
    future = queued(client, make_runner(obey, executor=client))
    assert future.cancel()
    until(lambda: not client.local.scheduler.tasks)


@pytest.mark.parametrize("gone", ["client", "scheduler"])
def test_a_cluster_that_is_gone_is_an_error(client, gone):
    runner = make_runner(obey, workers=2, executor=client)
    queued(client, runner)
    (client if gone == "client" else client.local).close()
    with pytest.raises(WorkerError, match="closed, or its scheduler is gone"):
        runner.capacity()
    until(lambda: client.status == "closed")
    with pytest.raises(WorkerError, match="takes no more runs"):
        runner.submit({"do": float}, SPEC)


@pytest.mark.parametrize("workers", [None, 4])
def test_each_long_wait_for_workers_is_shown_once(monkeypatch, caplog, workers):
    now, threads = 0, {}
    monkeypatch.setattr(cluster, "monotonic", lambda: now)
    client = SimpleNamespace(get_executor=None, nthreads=lambda: threads)
    runner, said = make_runner(obey, workers, client), []
    with caplog.at_level(logging.INFO, cluster.__name__):
        for now in range(0, 120, 2):
            threads = {"worker": 3} if now in (6, 60) else {}
            assert runner.capacity() == (workers or (3 if threads else 1))
            said += [(now, record.levelname) for record in caplog.records]
            caplog.clear()
    assert said == [(18, "WARNING"), (60, "INFO"), (72, "WARNING")]
