"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from botorch_risk.core.errors import InputError

_SQLITE = b"SQLite format 3"


def write_atomically(path: str | os.PathLike[str], text: str) -> Path:
    """Write UTF-8 text. If that fails, an earlier file stays as it was.

    A stored study is never overwritten.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(
            f"There is no folder {target.parent} to write {target.name} in."
        )
    if target.is_file():
        with target.open("rb") as old:
            if old.read(len(_SQLITE)) == _SQLITE:
                raise InputError(f"{target} is a database, which this would destroy.")
    with TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    return target
