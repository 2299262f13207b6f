"""Write docs/api.md from the docstrings: `python docs/build_api.py`."""

import importlib
import inspect
import re
from pathlib import Path

MODULES = [
    "",
    ".policies",
    ".ax",
    ".ax.analyses",
    ".rl",
    ".models",
    ".acquisition",
    ".optim",
]
PAGE = Path(__file__).with_name("api.md")


def call(name, function):
    """The call, without annotations, and wrapped if it is long."""
    parameters = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    if parameters and parameters[0].kind == parameters[0].VAR_POSITIONAL:
        parameters = []  # A protocol's stand-in for a constructor.
    text = name + str(inspect.Signature(parameters))
    return "\n    ".join(re.findall(r"\S.{0,82}(?:,(?= )|$)", text))


def markdown(docstring):
    """Google's sections as lists, and examples as code."""
    blocks = []
    for block in inspect.cleandoc(docstring or "").split("\n\n"):
        title, _, body = block.partition(":\n")
        if title == "Example":
            block = "```py\n" + re.sub(r"(?m)^    (>>>|\.\.\.) ", "", body) + "\n```"
        elif title in ("Args", "Attributes", "Raises"):
            block = f"{title}:\n\n" + re.sub(r"(?m)^    ([\w*]+):", r"- `\1`:", body)
        elif title == "Returns":
            block = "Returns: " + " ".join(body.split())
        blocks.append(re.sub(r"(?m)^ {8}", "  ", block))
    return "\n\n".join(blocks)


def members(cls):
    """The documented public methods and properties that a class defines itself."""
    for name, member in vars(cls).items():
        is_property = hasattr(member, "__get__") and not callable(
            getattr(cls, name, None)
        )
        if name.startswith("_") or not member.__doc__:
            continue
        if is_property or inspect.isroutine(member):
            shown = (
                name
                if is_property
                else " ".join(call(name, getattr(cls, name)).split())
            )
            yield f"**`{shown}`**\n\n{markdown(member.__doc__)}"


def build():
    parts = ["# API reference", "Written from the docstrings by `docs/build_api.py`."]
    for suffix in MODULES:
        module = importlib.import_module("botorch_risk" + suffix)
        parts += [f"## `{module.__name__}`", markdown(module.__doc__)]
        for name in module.__all__:
            if not callable(thing := getattr(module, name)):
                continue
            parts.append(f"### `{name}`")
            if not (inspect.isclass(thing) and issubclass(thing, BaseException)):
                parts.append(f"```py\n{call(name, thing)}\n```")
            parts.append(markdown(thing.__doc__))
            if inspect.isclass(thing):
                parts += members(thing)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
