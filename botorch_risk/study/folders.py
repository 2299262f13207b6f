"""A folder for each run, of which only those that may be the winner's stay filled."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from botorch_risk.core.errors import InputError, NoRecommendationError, StorageError
from botorch_risk.core.runs import Run
from botorch_risk.optimizer import RiskAverseOptimizer

# The most runs whose files are kept in all, and of the leader, and of any other.
KEPT, _OF_LEADER, _OF_RIVAL = 30, 10, 2
_LOG = ".log"


class Folders:
    """The runs' folders in `root`. Nothing else there is ever touched."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._filled: set[int] | None = None  # The runs' numbers.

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

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep out a study that starts at once: its runs would have the same names."""
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.root / ".lock", timeout=0))
            except Timeout:
                raise StorageError(
                    f"Another study is using {self.root}. Give each its own folder= "
                    "(--folder)."
                ) from None
            yield

    def of(self, run: Run) -> Path:
        return self.root / f"run-{run.number:04d}-seed-{run.seed}"

    def filled(self, runs: Iterable[Run]) -> list[Path]:
        """The folders of those runs that succeeded and still hold more than logs."""
        sound = (self.of(run) for run in runs if run.has_result and run.error is None)
        return [folder for folder in sound if _holds_files(folder)]

    def prune(self, optimizer: RiskAverseOptimizer, ended: Run) -> None:
        """Once more than `KEPT` folders are filled, empty those least likely to win."""
        runs = optimizer.log.runs
        if self._filled is None:
            self._filled = {run.number for run in runs if _holds_files(self.of(run))}
        self._filled.discard(ended.number)
        if _holds_files(self.of(ended)):
            self._filled.add(ended.number)
        # A run that has failed may be training again.
        idle = (runs[number] for number in sorted(self._filled, reverse=True))
        if len(filled := [run for run in idle if run.status != "pending"]) > KEPT:
            for run in _by_claim(filled, optimizer)[KEPT:]:
                self._filled.remove(run.number)
                _empty(self.of(run))


def _by_claim(filled: list[Run], optimizer: RiskAverseOptimizer) -> list[Run]:
    """The first few runs of each configuration, from the best down; then the rest."""
    sound = [run for run in filled if run.final and run.error is None]
    kept: list[Run] = []
    with suppress(NoRecommendationError):
        for entry in optimizer.ranking():
            own = [run for run in sound if run.parameters == entry.parameters]
            tasks = len({run.task for run in own})
            kept += _by_turns(own)[: max(tasks, _OF_RIVAL if kept else _OF_LEADER)]
            if len(kept) >= KEPT:
                break
    return list(dict.fromkeys([*kept, *sound, *filled]))


def _by_turns(runs: list[Run]) -> list[Run]:
    """The first of each task, then the second of each, and so on."""
    turns, seen = {}, Counter[object]()
    for run in runs:
        seen[run.task] += 1
        turns[run] = seen[run.task]
    return sorted(runs, key=turns.__getitem__)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _holds_files(folder: Path) -> bool:
    """Other than logs, at any depth."""
    return any(
        _holds_files(path) if _is_folder(path) else path.suffix != _LOG
        for path in folder.glob("*")
    )


def _empty(folder: Path) -> None:
    """Links are removed and not followed. A file that is in use stays."""
    for path in list(folder.glob("*")):
        with suppress(OSError):
            if _is_folder(path):
                _empty(path)
            elif path.suffix != _LOG:
                path.unlink()
    with suppress(OSError):  # It stays if it has a log.
        folder.rmdir()
