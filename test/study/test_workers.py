import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import psutil
import pytest
import torch

from botorch_risk import InputError, Study, WorkerError, tune
from test.ax.support import SINE, Choice
from test.helpers import sine

pytestmark = pytest.mark.slow

KINDS = [Choice("kind", ["sound", "unlucky", "deadly"], "str", is_ordered=False)]


def train(parameters, seed):
    return sine(parameters["x"], seed)


def workers_left():
    return [
        p for p in psutil.Process().children(True) if "popen_loky" in str(p.cmdline())
    ]


def moody(folder):
    """A closure, as in a notebook. One kind dies once, and one always goes wrong."""

    def learner(parameters, seed):
        kind = parameters["kind"]
        (folder / f"{kind} {seed} {time.time_ns()}").touch()
        if kind != "sound" and len(list(folder.glob(f"{kind} *"))) == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600 * (kind == "deadly"))
        return float(os.environ["OMP_NUM_THREADS"])

    return learner


def test_lost_runs_are_repeated_and_only_a_persistent_one_fails(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    study = tune(moody(tmp_path), KINDS, 3, workers=2, timeout=1, progress=False)
    runs = study.runs.set_index("kind")
    assert dict(runs.status) == {
        "sound": "completed",
        "unlucky": "completed",
        "deadly": "failed",
    }
    assert "longer than 1 s" in runs.error["deadly"]
    assert runs.value["sound"] <= max(1, os.cpu_count() // 2)
    for kind, tries in {"sound": 1, "unlucky": 2, "deadly": 3}.items():
        assert len(list(tmp_path.glob(f"{kind} {runs.seed[kind]} *"))) == tries
    assert not workers_left()


def test_ctrl_c_keeps_what_finished_and_leaves_no_process(tmp_path):
    driver, log = os.getpid(), tmp_path / "calls"

    def learner(parameters, seed):
        with log.open("a") as file:
            file.write(".")
        if log.stat().st_size == 3:
            os.kill(driver, signal.SIGINT)
            time.sleep(600)
        return 1.0

    study = tune(
        learner, SINE, 9, timeout=900, storage=tmp_path / "s.db", progress=False
    )
    assert study.interrupted and study.best.values == (1.0,) and not workers_left()
    assert list(Study.load(tmp_path / "s.db").runs.status) == ["completed"] * 2 + [
        "running"
    ]


def test_a_free_worker_is_refilled_while_a_slow_run_goes_on():
    calls, rest_done = [], threading.Event()

    def learner(parameters, seed):
        calls.append(seed)
        if seed == calls[0]:
            assert rest_done.wait(60)
        elif len(calls) == 16:
            rest_done.set()
        return train(parameters, seed)

    with ThreadPoolExecutor(2) as executor:
        runs = tune(
            learner, SINE, 16, executor=executor, confirm=3, progress=False
        ).runs
    assert set(runs.status) == {"completed"} and len(set(calls)) == len(calls) == 19


class Unlucky(ThreadPoolExecutor):
    """Loses the worker of every run of one kind."""

    def submit(self, function, parameters, *job):
        if parameters["kind"] == "deadly":
            self.tries = getattr(self, "tries", 0) + 1
            return super().submit(exit, 9)
        return super().submit(function, parameters, *job)


def test_a_configuration_that_keeps_killing_its_worker_fails():
    with Unlucky(1) as executor:
        runs = tune(lambda *run: 1.0, KINDS, 3, executor=executor, progress=False).runs
    assert (
        list(runs.kind[runs.status == "failed"]) == ["deadly"] and executor.tries == 3
    )


def test_a_broken_executor_stops_the_study_and_blames_no_configuration(tmp_path):
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as executor,
        pytest.raises(WorkerError, match="takes no more runs"),
    ):
        tune(
            lambda *run: os._exit(1),
            SINE,
            2,
            executor=executor,
            storage=tmp_path / "s.db",
            progress=False,
        )
    runs = tune(train, SINE, 2, storage=tmp_path / "s.db", progress=False).runs
    assert list(runs.status) == ["completed"] * 2


def test_a_learner_that_cannot_travel_is_refused_before_any_run():
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent"):
        tune(lambda *run: lock.locked(), SINE, workers=2)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
    ) as cluster:
        yield cluster


def test_dask_workers_train_and_a_killed_one_is_no_evidence(cluster, tmp_path):
    def learner(parameters, seed):
        if not (marker := tmp_path / "killed").exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return float(os.getpid())

    with cluster.get_client() as client:
        runs = tune(learner, SINE, 6, executor=client, progress=False).runs
        assert set(runs.status) == {"completed"} and os.getpid() not in set(runs.value)
        runs = tune(
            lambda *run: 1.0, SINE, 1, executor=client, timeout=60, progress=False
        ).runs
        assert list(runs.value) == [1]


def test_the_command_line_trains_on_a_scheduler(cluster, tmp_path):
    from botorch_risk.cli import main

    command = "tune --algo a2c --env CartPole-v1 --steps 128 --episodes 1 --runs 1"
    options = [
        "--scheduler",
        cluster.scheduler_address,
        "--storage",
        str(tmp_path / "s.db"),
    ]
    before = cluster.scheduler.n_tasks
    assert main([*command.split(), *options]) == 0
    assert cluster.scheduler.n_tasks == before + 1


def test_quick_crashes_do_not_end_a_study_whose_sound_runs_are_slow():
    crashes = threading.Semaphore(0)

    def learner(parameters, seed):
        if parameters["x"] > 0.3:
            crashes.release()
            raise FloatingPointError
        while crashes._value < 10:
            time.sleep(0.01)
        time.sleep(1)
        return 1.0

    with ThreadPoolExecutor(16) as executor:
        study = tune(learner, SINE, 16, executor=executor, progress=False)
    assert len(study.runs) == 16 and study.best.values == (1.0,)


def test_a_learner_may_have_children_and_they_do_not_outlive_it(tmp_path):
    def learner(parameters, seed):
        loader = torch.utils.data.DataLoader([2.0, 3.0], num_workers=1)
        total = sum(map(float, loader))
        if not (note := tmp_path / "child").exists():
            if not (child := os.fork()):
                time.sleep(600)
            note.write_text(str(child))
            os.kill(os.getpid(), signal.SIGKILL)
        return total

    assert tune(learner, SINE, 1, timeout=300, progress=False).best.values == (5.0,)
    child = int((tmp_path / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie"
