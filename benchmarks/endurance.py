"""Long studies: kills of drivers and workers, busy workers, and the cost of a run.

It ends with an error if a stored run is lost or repeated.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import random
import resource
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from unittest.mock import patch

from benchmarks.files import quiet_and_single_threaded
from benchmarks.sleeper import Sleeper
from botorch_risk import Curve, InputError, RiskAverseOptimizer, Study, tune

SPACE = {f"x{i}": {"range": [0.0, 1.0]} for i in range(6)}


def _study(folder: Path, train: Any, runs: int, **keywords: Any) -> Study:
    keywords.setdefault("progress", False)
    return tune(train, SPACE, runs, storage=folder / "study.db", **keywords)


def _stored(folder: Path) -> dict[int, float]:
    runs = Study.load(folder / "study.db").runs
    if not set(runs.status) <= {"completed", "running"}:
        raise SystemExit(f"A kill was held against a configuration:\n{runs}")
    return dict(runs[runs.status == "completed"][["seed", "value"]].to_numpy())


def driver_kills(folder: Path, arguments: argparse.Namespace) -> str:
    """Every fifth driver has two workers, and is killed after one of them has begun."""
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["botorch_risk.study"])
    train, stored, ended = Sleeper(folder, 0.1), {}, []
    for number in range(arguments.kills):
        before, workers = len(train.events("began")), 2 if number % 5 == 2 else 1
        driver = context.Process(
            target=_study, args=(folder, train, 10_000), kwargs={"workers": workers}
        )
        start = time.time()
        driver.start()
        while (
            workers > 1 and driver.is_alive() and len(train.events("began")) == before
        ):
            time.sleep(0.1)
        time.sleep(rng.uniform(0, 1.5))
        moment = time.time()
        driver.kill()
        driver.join()
        ended += [
            (e["seed"], moment)
            for e in train.events("ended")
            if start < e["time"] < moment
        ]
        if driver.exitcode != -signal.SIGKILL:
            raise SystemExit("A driver could not resume the study.")
        if any(event["seed"] in stored for event in train.events("began")[before:]):
            raise SystemExit("A stored run was repeated.")
        try:
            now = _stored(folder)
        except InputError:  # Killed before the file held a study.
            now = {}
        if not stored.items() <= now.items():
            raise SystemExit("A stored run was lost.")
        stored = now
    _study(folder, train, len(stored) + 4)
    last = {event["seed"]: event["time"] for event in train.events("began")}
    twice = sum(last[seed] > moment for seed, moment in ended)
    return (
        f"{arguments.kills} kills, {len(stored)} stored runs: none lost or repeated. "
        f"{twice} had ended in the instant before a kill, and ran again."
    )


def worker_kills(folder: Path, arguments: argparse.Namespace) -> str:
    """Each kill hits a worker at a random moment of a run, or just after it."""
    train, rng, kills = (
        Sleeper(folder, 0.5),
        random.Random(0),
        arguments.kills * 2 // 5 or 1,
    )
    hit: list[int] = []

    def kill() -> None:
        while len(hit) < kills:
            seen = len(train.events("began"))
            while len(began := train.events("began")) == seen:
                time.sleep(0.05)
            time.sleep(rng.uniform(0, 0.6))
            began = train.events("began")
            if hit.count(began[-1]["seed"]) < 2:  # A third would rightly fail it.
                with suppress(ProcessLookupError):
                    os.kill(began[-1]["process"], signal.SIGKILL)
                    hit.append(began[-1]["seed"])

    Thread(target=kill, daemon=True).start()
    total = 0
    while len(hit) < kills:
        total += 3 * kills + 3
        _study(folder, train, total, workers=2)
    ended = [event["seed"] for event in train.events("ended")]
    if sorted(ended) != sorted(_stored(folder)) or len(ended) != total:
        raise SystemExit("A finished run was lost or repeated.")
    return f"{kills} kills, {total} runs: each finished once, and none failed."


def _busy(train: Sleeper, workers: int) -> float:
    """The share of time in runs, from the first start to the last."""
    starts = [event["time"] for event in train.events("began")]
    first, last = min(starts), max(starts)
    work = sum(min(event["time"], last) for event in train.events("ended")) - sum(
        starts
    )
    return work / (workers * (last - first))


def two_workers(folder: Path, arguments: argparse.Namespace) -> str:
    _study(folder, train := Sleeper(folder, 1), 80, workers=2, progress=True)
    return f"80 runs of 1 s: busy {_busy(train, 2):.1%} of the time."


def many_workers(folder: Path, arguments: argparse.Namespace) -> str:
    with ThreadPoolExecutor(64) as threads:
        _study(folder, train := Sleeper(folder, 60), 256, executor=threads)
    return f"256 runs of 60 s on 64 threads: busy {_busy(train, 64):.1%} of the time."


def long_study(folder: Path, arguments: argparse.Namespace) -> str:
    """With the progress bar, on one thread. With `--keep`, the first 1,950 resume."""
    folder = arguments.keep or folder
    _study(folder, Sleeper(folder, 0), 1950)
    start = time.perf_counter()
    _ = Study.load(folder / "study.db").best
    reopening = time.perf_counter() - start
    runs = _study(folder, train := Sleeper(folder, 0), 2000, progress=True).runs
    starts = [event["time"] for event in train.events("began")[-50:]]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{len(runs[runs.replicate == 0])} configurations. "
        f"{(starts[-1] - starts[0]) / 49:.2f} s a run at the end, in {peak:.2f} GB; "
        f"reopened with its best in {reopening:.1f} s."
    )


def driver_cost(folder: Path, arguments: argparse.Namespace) -> str:
    """2,000 stored runs of 36 configurations with 200-point curves, with the bar.

    A run's cost is the time between two trainings. Beyond the suggestion is what is
    left without `ask_run` and the bar's `recommend`, which share the model's solve.
    """
    space = {f"x{i}": {"range": [0, 5]} for i in range(2)}
    lines = []
    for max_steps in (None, 200):
        between, modelling = _driver_times(folder / f"{max_steps}.db", space, max_steps)
        early, late = (statistics.fmean(between[n - 25 : n + 25]) for n in (100, 2000))
        beyond = late - statistics.fmean(modelling[1975:2025])
        lines.append(
            f"max_steps={max_steps}: {early:.4f} s at run 100 and {late:.4f} s at run "
            f"2,000 ({late / early:.2f} times), {beyond:.4f} s beyond the suggestion."
        )
    return " ".join(lines)


def _driver_times(
    path: Path, space: Any, max_steps: int | None
) -> tuple[list[float], list[float]]:
    """Before each run: the seconds since the last, and those of them in the models."""
    between, modelling, ended = [], [0.0], [time.perf_counter()]

    def train(parameters: dict[str, int], seed: int, steps: int = 200) -> Curve:
        between.append(time.perf_counter() - ended[0])
        modelling.append(0.0)
        mean = -((parameters["x0"] - 2) ** 2) / 9 + parameters["x1"] / 20
        value, at = random.Random(seed).gauss(mean, 0.5), range(1, steps + 1)
        curve = Curve(at, [value - 1 + step / 200 for step in at], seconds=steps)
        ended[0] = time.perf_counter()
        return curve

    def timed(name: str) -> Any:
        method = getattr(RiskAverseOptimizer, name)

        def call(*given: Any) -> Any:
            start = time.perf_counter()
            try:
                return method(*given)
            finally:
                modelling[-1] += time.perf_counter() - start

        return patch.object(RiskAverseOptimizer, name, call)

    with timed("ask_run"), timed("recommend"), redirect_stdout(None):
        tune(train, space, 2025, max_steps=max_steps, storage=path)
    return between, modelling


PARTS = {
    part.__name__: part
    for part in (
        driver_kills,
        worker_kills,
        two_workers,
        many_workers,
        long_study,
        driver_cost,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--kills", type=int, default=50, help="of drivers; 2/5 of workers"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the long study")
    arguments = parser.parse_args()
    quiet_and_single_threaded()
    for name in arguments.parts:
        with TemporaryDirectory() as folder:
            print(f"{name}: {PARTS[name](Path(folder), arguments)}", flush=True)


if __name__ == "__main__":
    main()
