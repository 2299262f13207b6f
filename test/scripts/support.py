from contextlib import suppress
from pathlib import Path

import psutil

from botorch_risk import Script


def shell(code, *arguments, metric="m", **options):
    """A shell script, since those start fastest. `$1` is the seed."""
    Path("train.sh").write_text(code)
    return Script(["sh", "train.sh", "{seed}", *arguments], metric, **options)


def living(file="pids"):
    """Which of the processes that have noted their number are still there."""
    pids, found = Path(file).read_text().split(), []
    assert pids
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            found += [pid] * (psutil.Process(int(pid)).status() != "zombie")
    return found
