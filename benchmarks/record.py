"""Train a Sobol set of configurations with many seeds, and store a replayable table.

Each run is stored as it ends, so the same command resumes, and a larger
`--configurations` or `--seeds` extends the table.
"""

from __future__ import annotations

import argparse
import json
import math
import pkgutil
import time
import traceback
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ax.api.utils.instantiation.from_config import parameter_from_config
from ax.core.search_space import SearchSpace

from benchmarks.files import store, work_through
from benchmarks.jobs import Job
from botorch_risk import Curve
from botorch_risk.ax.spaces import named_space_of
from botorch_risk.core.runs import run_seed


@cache
def _job(name: str) -> Job:
    return pkgutil.resolve_name(name)()


@cache
def _warm_up(name: str) -> None:
    """A process's first run pays for imports, which is no cost of a configuration."""
    _attempt(name, _design(name, 1)[0][0], 0)


def _attempt(name: str, parameters: dict[str, Any], seed: int) -> Curve:
    """A run that raises is stored as one that diverged at once."""
    try:
        return _job(name).train(parameters, seed)
    except Exception:
        traceback.print_exc()
        return Curve([1], [math.nan])


def _design(name: str, count: int) -> list[tuple[dict[str, Any], dict[str, float]]]:
    """The parameters of each configuration, and its coordinates in the search."""
    named = named_space_of(
        SearchSpace([parameter_from_config(p) for p in _job(name).parameters])
    )
    return [
        (named.decode(x, {}), dict(zip(named.axes, x.tolist(), strict=True)))
        for x in named.space.sample(count, seed=0)
    ]


def _train(task: tuple[str, Path, dict[str, Any], int, bool]) -> None:
    name, path, parameters, seed, cpu_seconds = task
    _warm_up(name)
    wall, cpu = time.perf_counter(), time.process_time()
    curve = _attempt(name, parameters, seed)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    steps = np.array(curve.steps)
    seconds = np.array(curve.elapsed or (curve.seconds or wall) * steps / steps[-1])
    record = {
        "budget": curve.steps,
        "performance": curve.values,
        "seconds": (seconds * (cpu / wall if cpu_seconds else 1)).tolist(),
    }
    store(path, record | {f"hp_config.{k}": v for k, v in parameters.items()})


def _stored(path: Path, parameters: dict[str, Any]) -> pd.DataFrame:
    record = json.loads(path.read_text())
    if any(record.get(f"hp_config.{k}") != v for k, v in parameters.items()):
        raise SystemExit(f"{path} is a run of another search space; use another --out.")
    return pd.DataFrame(record)


def main(command: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("job", help="module:function that returns a Job, as in benchmarks.jobs")
    add("--out", type=Path, required=True, help="the table to write (*.csv.gz)")
    add("--configurations", type=int, default=32)
    add("--seeds", type=int, default=50)
    add("--workers", type=int, default=1)
    add("--cpu-seconds", action="store_true", help="for a machine that is shared")
    arguments = parser.parse_args(command)
    design = _design(arguments.job, arguments.configurations)
    folder = arguments.out.with_name(arguments.out.name.split(".")[0] + ".runs")
    # No two runs share a seed, so that luck is independent between configurations.
    runs = {
        (row, seed): (folder / f"{row}-{seed}.json", parameters, run_seed(row, seed))
        for seed in range(arguments.seeds)
        for row, (parameters, _) in enumerate(design)
    }
    tasks = []
    for path, parameters, seed in runs.values():
        if path.exists():
            _stored(path, parameters)
        else:
            tasks.append((arguments.job, path, parameters, seed, arguments.cpu_seconds))
    work_through(_train, tasks, arguments.workers)
    table = pd.concat(
        _stored(path, parameters).assign(
            run_id=row,
            seed=number,
            **{f"coordinate.{name}": x for name, x in design[row][1].items()},
        )
        for (row, number), (path, parameters, _) in sorted(runs.items())
    )
    table.round({"seconds": 4}).to_csv(arguments.out, index=False, float_format="%.8g")
    print(f"{arguments.out}: {len(runs)} runs")


if __name__ == "__main__":
    main()
