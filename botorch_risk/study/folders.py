"""A folder for each run, of which only those that may be the winner's stay filled."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from botorch_risk.core.errors import InputError, NoRecommendationError
from botorch_risk.core.runs import Run
from botorch_risk.optimizer import RiskAverseOptimizer

# The most runs whose files are kept in all, and of the leader, and of any other.
KEPT, _OF_LEADER, _OF_RIVAL = 30, 10, 2
_LOG = ".log"


class Folders:
    """The runs' folders in `root`. Nothing else there is ever touched."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._filled: dict[int, Run] | None = None

    @classmethod
    def choose(
        cls,
        given: str | os.PathLike[str] | None,
        storage: Path | None,
        known: Iterable[Run],
    ) -> Folders:
        """Those that are given, or beside the study's file, or temporary.

        Folders of runs that are not `known` from that file are another study's.
        """
        if given is not None and not isinstance(given, str | os.PathLike):
            raise InputError(f"folder must be a path, got {given!r}.")
        if given is None and storage is None:
            return cls(Path(tempfile.mkdtemp(prefix="botorch-risk-")))
        folders = cls(
            Path(given).expanduser().resolve() if given else cls.beside(storage)
        )
        if folders.root.exists() and not folders.root.is_dir():
            raise InputError(f"{folders.root} is no folder, so it cannot hold runs.")
        if set(folders.root.glob("run-*-seed-*")) - set(map(folders.of, known)):
            raise InputError(
                f"{folders.root} holds the runs of another study. Move or delete it, "
                "or give another folder= (--folder)."
            )
        return folders

    @staticmethod
    def beside(storage: Path | None) -> Path:
        return Path(f"{storage}.runs")

    def of(self, run: Run) -> Path:
        return self.root / f"run-{run.number:04d}-seed-{run.seed}"

    def filled(self, runs: Iterable[Run]) -> list[Path]:
        """The folders of those runs that succeeded and still hold more than logs."""
        sound = (self.of(run) for run in runs if run.has_result and run.error is None)
        return [folder for folder in sound if _saved_in(folder)]

    def prune(self, optimizer: RiskAverseOptimizer, ended: Run) -> None:
        """Once more than `KEPT` folders are filled, empty those least likely to win."""
        if self._filled is None:
            runs = (run for run in optimizer.log.runs if run.status != "pending")
            self._filled = {run.number: run for run in runs if _saved_in(self.of(run))}
        if _saved_in(self.of(ended)):
            self._filled[ended.number] = ended
        if (excess := len(self._filled) - KEPT) > 0:
            for run in islice(reversed(self._by_claim(optimizer)), excess):
                _empty(self.of(self._filled.pop(run.number)))

    def _by_claim(self, optimizer: RiskAverseOptimizer) -> list[Run]:
        """The filled runs: the latest few of each configuration, from the best down."""
        filled = sorted((self._filled or {}).values(), key=lambda run: -run.number)
        sound = [run for run in filled if run.final and run.error is None]
        kept: list[Run] = []
        with suppress(NoRecommendationError):
            for entry in optimizer.ranking():
                own = [run for run in sound if run.parameters == entry.parameters]
                tasks = len({run.task for run in own})
                kept += own[: max(tasks, _OF_RIVAL if kept else _OF_LEADER)]
                if len(kept) >= KEPT:
                    break
        return list(dict.fromkeys([*kept, *sound, *filled]))


def _saved_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.suffix != _LOG]


def _empty(folder: Path) -> None:
    """Links are removed and not followed. A file that is in use stays."""
    for path in _saved_in(folder):
        with suppress(OSError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    with suppress(OSError):  # It stays if it has a log.
        folder.rmdir()
