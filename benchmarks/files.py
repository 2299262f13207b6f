"""Many slow measurements, each stored whole or not at all, so that they resume."""

from __future__ import annotations

import gzip
import json
import logging
import multiprocessing
import os
import warnings
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

import torch

KEPT = Path(__file__).parent / "data" / "kept"
# By method, task and repeat.
Records = dict[tuple[str, str, int], Any]


def store(path: Path, record: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text(json.dumps(record))
    draft.replace(path)


def stored(folder: Path, method: str = "*") -> Records:
    return {
        (*path.parts[-3:-1], int(path.stem)): json.loads(path.read_text())
        for path in sorted(folder.glob(f"{method}/*/*.json"))
    }


def records_in(folder: Path, kept: Path, tasks: Container[str]) -> Records:
    """What `folder` has as METHOD/TASK/REPEAT.json, over what `keep` put in `kept`."""
    records = {
        (path.name.removesuffix(".json.gz"), task, repeat): record
        for path in sorted(kept.glob("*.json.gz"))
        for task, repeat, record in json.loads(gzip.decompress(path.read_bytes()))
    }
    records |= stored(folder)
    return {key: record for key, record in records.items() if key[1] in tasks}


def keep(folder: Path, kept: Path, method: str, tasks: Container[str]) -> None:
    """Pack a method's records into one small file, with six digits for a number."""
    rows = [
        (task, repeat, record)
        for (_, task, repeat), record in stored(folder, method).items()
        if task in tasks
    ]
    if not rows:
        raise SystemExit(f"{folder} holds no results of {method} on these tasks.")
    rounded = json.loads(
        json.dumps(rows), parse_float=lambda n: float(f"{float(n):.6g}")
    )
    kept.mkdir(parents=True, exist_ok=True)
    packed = gzip.compress(json.dumps(rounded).encode(), mtime=0)
    (kept / f"{method}.json.gz").write_bytes(packed)


def quiet_and_single_threaded() -> None:
    torch.set_num_threads(1)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # SMAC3's forest asks joblib for every core.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


def work_through(do: Callable[[Any], None], jobs: Sequence[Any], workers: int) -> None:
    """Do the jobs in worker processes, and count them off."""
    if not jobs:
        return
    context = multiprocessing.get_context("spawn")
    with context.Pool(workers, quiet_and_single_threaded) as pool:
        for done, _ in enumerate(pool.imap_unordered(do, jobs), 1):
            print(f"\r{done}/{len(jobs)}", end="", flush=True)
    print()
