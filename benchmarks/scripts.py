"""What the command line adds to each run of a script, and how soon it gives help.

Each figure is a median, and what is compared is timed in turn.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from botorch_risk import Script

# It notes when it ends, so that a study shows the time from one run to the next.
PRINTS = """
import random, sys, time
seed, *x = map(float, sys.argv[1:])
rng, mean = random.Random(seed), -sum((part - 0.3) ** 2 for part in x)
for step in range(1, 101):
    time.sleep(0.003)
    print(f"step={step} return={rng.gauss(mean, 0.1)}")
with open("ends", "a") as file:
    print(time.time(), file=file)
"""
LOGS = """
import os, time
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter
writer = EventFileWriter(f"runs/{os.getpid()}")
for step in range(1, 1001):
    time.sleep(0.001)
    entry = Summary.Value(tag="return", simple_value=step)
    writer.add_event(Event(step=step, summary=Summary(value=[entry])))
writer.close()
"""
MAIN = ("-c", "import sys, botorch_risk.cli; sys.exit(botorch_risk.cli.main())")
SPACE = {name: {"range": [0.0, 1.0]} for name in "abcd"}


def _python(*arguments: object, cwd: Path | None = None) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=cwd, capture_output=True, check=True)


def _clocks() -> np.ndarray:
    children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return np.array([time.perf_counter(), time.process_time() + children])


def _in_turn(pairs: int, *jobs: Callable[[], object]) -> np.ndarray:
    """The seconds of the clock and of the CPU, as `jobs x pairs x 2`."""
    seconds = np.zeros((len(jobs), pairs, 2))
    for pair, job in np.ndindex(pairs, len(jobs)):
        before = _clocks()
        jobs[job]()
        seconds[job, pair] = _clocks() - before
    return seconds


def calls(folder: Path, arguments: argparse.Namespace) -> None:
    """One call of `Script`, against the script alone."""
    for kind, code in (("100 printed points", PRINTS), ("1,000 events", LOGS)):
        (folder / "train.py").write_text(code)
        script = Script([sys.executable, "train.py", "{seed}"], "return", cwd=folder)
        ours, alone = _in_turn(
            arguments.pairs,
            partial(script, {}, 0, should_stop=lambda step, value: False),
            partial(_python, "train.py", 0, cwd=folder),
        )
        clock, cpu = np.median(ours - alone, axis=0)
        least = ours[:, 0].min() - alone[:, 0].min()  # It is the least disturbed.
        print(
            f"Script, {kind}: {clock:.3f} s more than {np.median(alone[:, 0]):.2f} s "
            f"alone ({cpu:.3f} s more of CPU; {least:.3f} s between the fastest)"
        )


def study(folder: Path, arguments: argparse.Namespace) -> None:
    """From the end of one run to the next: with the suggestion and the stored file."""
    (folder / "train.py").write_text(PRINTS)
    (folder / "space.json").write_text(json.dumps(SPACE))

    def search(runs: int) -> None:
        options = f"--space space.json --metric return --runs {runs} --storage {runs}"
        command = [sys.executable, "train.py", "{seed}", *(f"{{{n}}}" for n in SPACE)]
        _python(*MAIN, "run", *options.split(), "--", *command, cwd=folder)

    loop = partial(
        _in_turn, arguments.pairs, partial(_python, "train.py", 0, cwd=folder)
    )
    before, runs = loop()[0], arguments.runs
    one, many = _in_turn(1, partial(search, 1), partial(search, runs))[:, 0]
    periods = np.diff(np.loadtxt(folder / "ends")[-runs:])
    clock, cpu = np.median([*before, *loop()[0]], axis=0)
    print(
        f"botorch-risk run, {runs} runs: {np.median(periods) - clock:.3f} s more for a "
        f"run than alone (mean {periods.mean() - clock:.3f} s, and "
        f"{(many - one)[1] / (runs - 1) - cpu:.3f} s of CPU)"
    )


def help_(folder: Path, arguments: argparse.Namespace) -> None:
    jobs = partial(_python, *MAIN, "--help"), partial(_python, "-c", "import torch")
    ours, torch = np.median(_in_turn(min(arguments.pairs, 5), *jobs), axis=1)[:, 0]
    print(f"--help: {ours:.3f} s, {ours / torch:.3f} of import torch ({torch:.2f} s)")


def main() -> None:
    parts = {"calls": calls, "study": study, "help": help_}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--pairs", type=int, default=15)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with TemporaryDirectory() as folder:
            parts[part](Path(folder), arguments)


if __name__ == "__main__":
    main()
