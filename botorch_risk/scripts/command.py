"""A command with placeholders, and filling them in."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from botorch_risk.core.errors import InputError, SetupError
from botorch_risk.scripts.sources import CODE

_NAME = r"[^\W\d][\w./-]*"
# `${name}` belongs to a shell or to Hydra, and `{{name}}` stands for `{name}`.
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|(?<!\$)\{{({_NAME})\}}")
# `{--flag}`, or `{--flag/--no-flag}`.
_SWITCH = re.compile(r"\{(--?[^\W\d][\w.-]*)(?:/(--?\w[\w.-]*))?\}")
_OVERRIDE = re.compile(r"[^-\s=][^\s=]*=\S*")  # As Hydra takes it: `optim.lr=0.1`.
_OPTION = re.compile(r"-\S+")


class Command:
    """The arguments of a program. No shell reads them, so each stays one argument."""

    def __init__(self, given: str | Sequence[str | os.PathLike[str]]) -> None:
        try:
            parts = shlex.split(given) if isinstance(given, str) else given
            self.arguments = [os.fsdecode(part) for part in parts]
        except (TypeError, ValueError) as error:
            raise InputError(f"A command is text, or a list of it: {error}.") from None
        if not self.arguments:
            raise InputError("The command is empty.")
        self.names = {name for part in self.arguments for name in _names(part)}

    def __str__(self) -> str:
        return shlex.join(self.arguments)

    def check_start(self, cwd: Path) -> None:
        """Refuse a command whose program, or the script that it is given, is absent."""
        program, *rest = self.arguments
        path = os.path.join(cwd, program) if os.path.dirname(program) else program
        if not (_names(program) or shutil.which(path)):
            cause = "may not be executed" if os.path.isfile(path) else "is not found"
            hint = (
                " No shell reads the command, so give each argument apart, and set "
                "variables with `env NAME=VALUE ...`."
            ) * bool(re.search(r"[\s=]", program))
            raise SetupError(f"The command cannot start: {program!r} {cause}.{hint}")
        script = next((part for part in rest if not part.startswith("-")), "")
        named = Path(script).suffix.lower() in CODE and not re.search(r"[\s={]", script)
        if named and not ((cwd / script).exists() or shutil.which(script)):
            raise SetupError(f"The command cannot start: {cwd} has no {script}.")

    def filled(self, values: Mapping[str, Any]) -> list[str]:
        """The arguments of a run, less the options whose parameter is absent."""
        result: list[str] = []
        for before, part in zip(["", *self.arguments], self.arguments, strict=False):
            absent = [name for name in _names(part) if name not in values]
            if switch := _SWITCH.fullmatch(part):
                result += [] if absent else _switched(switch, values)
            elif not absent:
                result.append(_fill(part, values))
            elif _OPTION.fullmatch(part) or _OVERRIDE.fullmatch(part):
                continue
            elif re.fullmatch(r"--?\w[\w.-]*", before) and not re.search(r"\s", part):
                result.pop()
            else:
                raise SetupError(
                    f"{absent[0]} has no value in some run, and {part!r} cannot be "
                    "left out of the command, as an option could. Give it a value. If "
                    f"it is no placeholder, write {{{{{absent[0]}}}}}."
                )
        return result


def _names(argument: str) -> list[str]:
    if switch := _SWITCH.fullmatch(argument):
        return [switch[1].lstrip("-").replace("-", "_")]
    return [name for _, name in _PLACEHOLDER.findall(argument) if name]


def _switched(switch: re.Match[str], values: Mapping[str, Any]) -> list[str]:
    if not isinstance(on := values[_names(switch[0])[0]], bool):
        raise SetupError(f"{switch[0]} needs true or false, not {on!r}.")
    return [flag] if (flag := switch[1] if on else switch[2]) else []


def _fill(argument: str, values: Mapping[str, Any]) -> str:
    none = "null" if _OVERRIDE.fullmatch(argument) else "None"
    return _PLACEHOLDER.sub(lambda m: m[1] or _text(values[m[2]], none), argument)


def _text(value: Any, none: str) -> str:
    if isinstance(value, float):  # argparse takes -1e-05 for an option.
        return format(Decimal(str(value)), "f")
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return none if value is None else str(value)
