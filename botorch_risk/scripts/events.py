"""Finding the TensorBoard files that one run writes, and reading their scalars.

Runs share their working folder, so a file is a run's if it lies in the run's own
folder, if its name has the number of one of the run's processes, as torch and
TensorFlow name theirs, or if one of those processes has held it open.
"""

from __future__ import annotations

import heapq
import os
import re
import socket
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from botorch_risk.core.errors import SetupError
from botorch_risk.scripts.series import Metric

_EVENTS = "events.out.tfevents."
# The working folder may hold a data set. So of folders that have not changed during
# the run, only so many entries are looked at: in each, and in all.
_EACH, _ALL = 1000, 100_000
_SKIPPED = re.compile(r"\..*|__pycache__|node_modules|site-packages")
_PAUSE, _IDLE = 0.2, 30  # Between searches: seconds, and times the length of the last.


class Events:
    """Follows the event files of a run that starts now.

    Args:
        names: The tags to look for. Each may have its file's folder and "/" before it.
        folder: The run's own folder.
        shared: Where else to look.

    Attributes:
        files: The run's files, with the reader of each.
        tags: All tags that they hold.
    """

    def __init__(self, names: Sequence[str], folder: Path, shared: Path) -> None:
        self._names, self._folder, self._shared = names, folder, shared
        self._began, self._next_search = int(time.time()), time.monotonic() + _PAUSE
        self._writer = re.compile(rf"(\d+)\.{re.escape(socket.gethostname())}\.(\d+)")
        self._metrics: dict[str, dict[Path, Metric]] = {name: {} for name in names}
        self.files: dict[Path, Any] = {}
        self.tags: set[str] = set()

    def metric(self, name: str) -> Metric | None:
        """What has been read of a tag, from the topmost folder that has it."""
        found = self._metrics[name]
        depth = min((len(place.parts) for place in found), default=0)
        places = sorted(place for place in found if len(place.parts) == depth)
        if len(places) > 1:
            names = " or ".join(repr(f"{place.name}/{name}") for place in places)
            raise SetupError(f"Several folders have the tag {name!r}. Name {names}.")
        return found[places[0]] if places else None

    def look(self, family: Collection[psutil.Process], last: bool = False) -> None:
        """Read what is new. `family` has every process that the run has had."""
        if last or (start := time.monotonic()) >= self._next_search:
            for path in {*self._search({p.pid for p in family}), *_held_by(family)}:
                self.files.setdefault(path.resolve(), None)
            if not last:
                now = time.monotonic()
                self._next_search = now + max(_PAUSE, _IDLE * (now - start))
        with suppress(ImportError):  # That matters only if the metric is not printed.
            for path in filter(os.path.isfile, sorted(self.files)):
                self._read(path)

    def _read(self, path: Path) -> None:
        from tensorboard.backend.event_processing.event_file_loader import (
            LegacyEventFileLoader,
        )
        from tensorboard.util.tensor_util import make_ndarray

        self.files[path] = self.files[path] or LegacyEventFileLoader(str(path))
        for event in self.files[path].Load():
            for entry in event.summary.value:
                self.tags.add(entry.tag)
                for name in self._names:
                    if name not in (entry.tag, f"{path.parent.name}/{entry.tag}"):
                        continue
                    if entry.HasField("simple_value"):
                        value = entry.simple_value
                    elif entry.HasField("tensor") and not entry.tensor.tensor_shape.dim:
                        value = float(make_ndarray(entry.tensor))
                    else:
                        continue
                    # A scalar that was logged with no step has step 0.
                    counters = {"step": event.step} if event.step else {}
                    metric = self._metrics[name].setdefault(path.parent, Metric())
                    metric.add(value, counters)

    def _search(self, pids: Collection[int]) -> list[Path]:
        """The folders that changed last come first, and old ones only if need be."""
        found = list(self._folder.rglob(f"{_EVENTS}*"))
        waiting, seen, left = [(-time.time(), str(self._shared))], set(), _ALL
        while waiting:
            age, folder = heapq.heappop(waiting)
            if (old := -age < self._began - 1) and (found or left <= 0):
                break
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in islice(entries, _EACH if old else None):
                    left -= old
                    if entry.name.startswith(_EVENTS):
                        found += [Path(entry)] * self._written_by(entry.name, pids)
                    elif entry.is_dir() and not _SKIPPED.fullmatch(entry.name):
                        facts = os.stat(entry)
                        if (place := (facts.st_dev, facts.st_ino)) not in seen:
                            seen.add(place)
                            heapq.heappush(waiting, (-facts.st_mtime, entry.path))
        return found

    def _written_by(self, name: str, pids: Collection[int]) -> bool:
        named = self._writer.match(name, len(_EVENTS))
        return bool(named and int(named[1]) >= self._began and int(named[2]) in pids)


def _held_by(family: Collection[psutil.Process]) -> Iterator[Path]:
    for process in family:
        with suppress(psutil.Error):
            for file in process.open_files() if process.is_running() else ():
                written = getattr(file, "mode", "w") != "r"  # Only Linux tells.
                if written and os.path.basename(file.path).startswith(_EVENTS):
                    yield Path(file.path)
