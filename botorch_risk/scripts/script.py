"""A training function that runs a command."""

from __future__ import annotations

import inspect
import json
import logging
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from botorch_risk.core.curves import VALUE
from botorch_risk.core.declarations import Declared, read_parameters
from botorch_risk.core.errors import InputError, SetupError, check_integer
from botorch_risk.core.parameters import Choice, Derived
from botorch_risk.scripts.command import Command
from botorch_risk.scripts.sources import CODE, source_lines
from botorch_risk.scripts.watch import ShouldStop, Watch

logger = logging.getLogger(__name__)

_OF_THE_RUN = frozenset({"seed", "steps", "folder", "task"})


class Script:
    """Runs a command at each call, and returns the metric that it reports.

    `{name}` in an argument stands for a parameter, and `{seed}`, `{steps}`, `{folder}`
    and `{task}` for those of the run. No shell reads the arguments. The metric is read
    from printed lines (`name=1.2`, `name: 1.2`, JSON) or else from TensorBoard files.
    With steps it is a curve, and the script is ended if `tune` finds that hopeless.

    Args:
        command: The program and its arguments: a list, or text that is split as a
            POSIX shell would.
        metric: Its name as printed, or its TensorBoard tag.
        side_metrics: More names to read, as for `outcome_constraints`.
        steps: What `{steps}` is in a full run. `tune`'s `max_steps` can give it too.
        step_name: What the steps are called in printed lines, such as "epoch". By
            default the usual names are tried.
        window: How many of the metric's last values are averaged.
        events: The folder that holds the TensorBoard files, if it is neither the
            working folder nor the run's.
        cwd: The working folder; by default the present one.

    Raises:
        SetupError: If the command cannot start.

    Example:
        >>> script = Script("python train.py --lr {lr} --seed {seed}", "return")
        >>> tune(script, {"lr": {"range": [1e-5, 1e-2], "log": True}}, runs=40)
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        metric: str,
        *,
        side_metrics: Sequence[str] = (),
        steps: int | None = None,
        step_name: str | None = None,
        window: int = 1,
        events: str | os.PathLike[str] = ".",
        cwd: str | os.PathLike[str] = ".",
    ) -> None:
        self._command, self.metric = Command(command), metric
        sides = [side_metrics] if isinstance(side_metrics, str) else list(side_metrics)
        for name in [metric, *sides, *([] if step_name is None else [step_name])]:
            if not (isinstance(name, str) and name.strip()):
                raise InputError(f"A metric or a step needs a name, got {name!r}.")
        if VALUE in sides:
            raise InputError(f"No side metric can be called {VALUE!r}.")
        self.side_metrics, self._step_name = sides, step_name
        self._window = check_integer("window", window)
        self._cwd = Path(cwd).expanduser().resolve()
        if not self._cwd.is_dir():
            raise SetupError(f"There is no folder {self._cwd} to work in.")
        self._events = self._cwd / Path(events).expanduser()
        if steps is not None:
            self.steps = check_integer("steps", steps)
        self._command.check_start(self._cwd)
        # `tune` passes what the signature names: so nothing that has no placeholder.
        whole = inspect.signature(self.__call__)
        unused = {"steps", "task"} - self._command.names
        self.__signature__ = whole.replace(
            parameters=[p for p in whole.parameters.values() if p.name not in unused]
        )
        if "seed" not in self._command.names:
            logger.warning(
                "The command has no {seed}, so the script must draw its own."
            )

    def __repr__(self) -> str:
        return f"Script({str(self._command)!r}, {self.metric!r})"

    @property
    def task(self) -> str:
        """The study's name in its report: that of the script, module or program."""
        arguments = self._command.arguments
        named = [a for a in arguments if a.lower().endswith(CODE) and " " not in a]
        named += arguments[2:3] * (arguments[1:2] == ["-m"])
        return Path([*named, *arguments][0]).name

    @property
    def identity(self) -> str:
        """What decides the outcomes, so that a stored study is not resumed as another.

        The first line has the command. The code and settings that it names follow.
        """
        facts = {
            "command": str(self._command),
            "metric": self.metric,
            "step_name": self._step_name,
            "window": self._window,
            "steps": getattr(self, "steps", None),
        }
        code = source_lines(self._command.arguments, self._cwd)
        return "\n".join([json.dumps(facts), *code])

    def __call__(
        self,
        parameters: Mapping[str, Any],
        seed: int,
        steps: int | None = None,
        *,
        folder: Path | None = None,
        should_stop: ShouldStop | None = None,
        task: str | None = None,
    ) -> Any:
        """Run the command once. Its output goes to `output.log` in `folder`.

        Returns:
            A number or a `Curve`; with side metrics, a dict that has it as "value".

        Raises:
            ScriptError: If it exits with an error, or without a metric.
            SetupError: If it cannot start, or its metric is ambiguous.
        """
        with ExitStack() as stack:
            folder = Path(folder or stack.enter_context(TemporaryDirectory())).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            values = self._of_the_run(seed, steps, folder, task)
            for name in sorted(_OF_THE_RUN & self._command.names - values.keys()):
                remedy = "tasks (--task)" if name == "task" else "max_steps or steps"
                raise SetupError(f"The command has {{{name}}}, which needs {remedy}.")
            arguments = self._command.filled({**parameters, **values})
            names = [self.metric, *self.side_metrics]
            watch = Watch(names, self._step_name, self._window, folder, self._events)
            return watch.run(arguments, self._cwd, should_stop)

    def check(self, space: Declared) -> None:
        """Refuse a search space that does not fit the placeholders, without training.

        Raises:
            InputError: If a parameter would not reach the script, or a placeholder is
                no parameter.
        """
        parameters, placed = read_parameters(space), self._command.names - _OF_THE_RUN
        names = {p.name for p in parameters}
        for name in sorted(names & _OF_THE_RUN):
            raise InputError(f"{{{name}}} is the run's own. Rename that parameter.")
        used = placed | {p.when[0] for p in parameters if p.when}
        used |= {n for p in parameters if type(p) is Derived for n in p.formula.weights}
        for name in sorted(names - used):
            raise InputError(
                f"The parameter {name!r} would not reach the script. Put {{{name}}} "
                f"into the command: {self._command}"
            )
        # A single configuration, such as the baseline, may leave options out.
        if all(isinstance(p, Choice) and len(p.values) == 1 for p in parameters):
            return
        for name in sorted(placed - names):
            raise InputError(
                f"The command has {{{name}}}, which is none of "
                f"{sorted(names | _OF_THE_RUN)}. If it is plain text, write "
                f"{{{{{name}}}}}."
            )
        always = _OF_THE_RUN | {p.name for p in parameters if not p.when}
        self._command.filled(dict.fromkeys(always, False))

    def snippet(
        self,
        parameters: Mapping[str, Any],
        seed: int = 0,
        steps: int | None = None,
        task: str | None = None,
    ) -> str:
        """The command that trains a configuration, quoted for a POSIX shell.

        Its `{folder}` is a new one, since a script may clear the folder that it gets.
        """
        folder = Path("winner" if task is None else f"winner-{quote(str(task), '')}")
        values = {name: f"{{{name}}}" for name in _OF_THE_RUN}
        values |= self._of_the_run(seed, steps, folder, task)
        first = f"mkdir {shlex.quote(str(folder))} && " * (
            "folder" in self._command.names
        )
        return first + shlex.join(self._command.filled({**parameters, **values}))

    def _of_the_run(
        self, seed: int, steps: int | None, folder: Path, task: str | None
    ) -> dict[str, Any]:
        steps = steps or getattr(self, "steps", None)
        values = {"seed": seed, "steps": steps, "folder": folder, "task": task}
        return {name: value for name, value in values.items() if value is not None}
