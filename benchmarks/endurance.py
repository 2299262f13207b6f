"""Long studies: kills of the driver and of workers, busy workers, and 2,000 runs.

It ends with an error if a stored run is lost or repeated.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import random
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from ax.api.configs import RangeParameterConfig

from benchmarks.files import quiet_and_single_threaded
from benchmarks.sleeper import Sleeper
from botorch_risk import InputError, Study, tune

SPACE = [RangeParameterConfig(f"x{i}", (0, 1), "float") for i in range(6)]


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


PARTS = {
    part.__name__: part
    for part in (driver_kills, worker_kills, two_workers, many_workers, long_study)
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
