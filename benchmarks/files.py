"""Many slow measurements, each stored whole or not at all, so that they resume."""

from __future__ import annotations

import json
import logging
import multiprocessing
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch


def store(path: Path, record: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(record))
    draft.replace(path)


def quiet_and_single_threaded() -> None:
    torch.set_num_threads(1)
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
