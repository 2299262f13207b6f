"""The Python expressions in RL Zoo's files, which the Zoo evaluates and we parse."""

from __future__ import annotations

import ast
import keyword
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from botorch_risk.core.errors import InputError
from botorch_risk.rl._parameters import PLAIN


@cache
def _classes() -> dict[str, type]:
    """What an expression may name, as the Zoo spells it."""
    found: dict[str, type] = {c.__name__: c for c in (HerReplayBuffer, RMSpropTFLike)}
    for prefix, module, base in (
        ("nn", torch.nn, torch.nn.Module),
        ("th.nn", torch.nn, torch.nn.Module),
        ("th.optim", torch.optim, torch.optim.Optimizer),
    ):
        found |= {
            f"{prefix}.{name}": value
            for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, base)
        }
    return found


def read_expression(name: str, text: str) -> Any:
    """Read literals, `dict(...)`, and the names of torch's layers and optimisers."""
    try:
        return _read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(f"Cannot read {name} as data: {error}") from None


def _read(node: Any) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=pairs) if all(
            pair.arg for pair in pairs
        ):
            return {pair.arg: _read(pair.value) for pair in pairs}
        case ast.Dict(keys=keys, values=values) if all(keys):
            return dict(zip(map(_read, keys), map(_read, values), strict=True))
        case ast.List(elts=items):
            return list(map(_read, items))
        case ast.Tuple(elts=items):
            return tuple(map(_read, items))
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return ast.literal_eval(node)
    if (text := ast.unparse(node)) not in _classes():
        raise InputError(f"{text:.80} would have to be evaluated.")
    return _classes()[text]


def as_expression(name: str, value: Any) -> str:
    """The expression that `read_expression` and the Zoo both read as `value`."""
    if isinstance(value, Mapping):
        parts = {key: as_expression(name, part) for key, part in value.items()}
        if all(str(k).isidentifier() and not keyword.iskeyword(k) for k in parts):
            return f"dict({', '.join(f'{k}={v}' for k, v in parts.items())})"
        pairs = (f"{as_expression(name, k)}: {v}" for k, v in parts.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_expression(name, part) for part in value)}]"
    if isinstance(value, tuple):
        return f"({''.join(as_expression(name, part) + ',' for part in value)})"
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    known = (text for text, cls in _classes().items() if cls is value)
    return next(known, None) or repr(as_plain(name, value))


def as_plain(name: str, value: Any) -> Any:
    """`value` as YAML can hold it."""
    if isinstance(value, Mapping):
        return {as_plain(name, k): as_plain(name, v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(name, part) for part in value]
    if type(value) not in PLAIN:
        raise InputError(f"{name} holds {value!r:.80}, which is not plain data.")
    return value
