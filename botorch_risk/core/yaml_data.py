"""Reading a YAML or JSON file as plain data, with values as people type them."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from botorch_risk.core.errors import InputError

MAX_BYTES, MAX_VALUES = 2**20, 100_000
_TAG = "tag:yaml.org,2002:"
_TEXT, _FLAG, _MERGE, _WORD = (_TAG + name for name in ("str", "bool", "merge", "word"))
_DIGITS = "[0-9]+(?:_[0-9]+)*"
_EXPONENT = "[eE][-+]?[0-9]+"
# What is not listed is text: 007, 1:30 and dates, which YAML 1.1 would convert.
_PLAIN = {
    "null": "~|null|Null|NULL|None|",
    "bool": "(?i:true|false)",
    "word": "(?i:yes|no|on|off)",
    "int": rf"[-+]?(?:0|(?!0){_DIGITS})",
    "float": rf"[-+]?(?:(?:{_DIGITS}\.[0-9]*|\.[0-9]+)(?:{_EXPONENT})?"
    rf"|{_DIGITS}{_EXPONENT}|\.(?i:inf))|\.(?i:nan)",
    "merge": "<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (_TAG + tag, re.compile(rf"(?:{text})\Z")) for tag, text in _PLAIN.items()
        ]
    }


def read_yaml(path: str | os.PathLike[str]) -> Any:
    """The data in a YAML file, or in JSON if it is so named. Nothing is evaluated.

    `1e-5` is a number and `None` is None. Keys are text. `yes`, `no`, `on` and `off`
    are flags, but text in a list that holds other text, and refused in any other list.

    Raises:
        InputError: If the file is missing, malformed or huge, or repeats a key.
    """
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES:,} bytes.")
        if path.suffix.lower() == ".json":  # YAML would refuse its tabs.
            return json.loads(content, object_pairs_hook=_without_repeats)
        loader = _Loader(content)
        if (root := loader.get_single_node()) is None:
            return None
        _settle(root)
        return loader.construct_document(root)
    except OSError as error:
        cause = f"{error.strerror}."
    except RecursionError:
        cause = "It is nested too deeply."
    # PyYAML lets the last three escape where a value does not fit its explicit tag.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        cause = str(error).replace('in "<byte string>", ', "at ")
    raise InputError(f"Cannot read {path}: {cause}")


def _without_repeats(pairs: Iterable[tuple[str, Any]], where: str = "") -> Any:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"{key!r} is given twice{where}.")
    return dict(pairs)


def _settle(root: yaml.Node) -> None:
    """Decide what is text, and count the values as aliases would multiply them."""
    waiting, count = [(root, "")], 0
    while waiting:
        node, keys = waiting.pop()
        where = f" under {keys!r}" * bool(keys)
        parts = []
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"The key in line {_line(key)} is not text.")
                key.tag = _MERGE if key.tag == _MERGE else _TEXT
                parts.append((value, f"{keys:.200}.{key.value:.80}".lstrip(".")))
            named = [(k.value, v) for k, v in node.value if k.tag == _TEXT]
            _without_repeats(named, where)
        elif isinstance(node, yaml.SequenceNode):
            among_text = any(item.tag == _TEXT for item in node.value)
            for word in (item for item in node.value if item.tag == _WORD):
                if not among_text:
                    raise InputError(
                        f"In line {_line(word)}{where}, {word.value} may be a flag or "
                        f'text. Write true or false, or "{word.value}" in quotes.'
                    )
                word.tag = _TEXT
            parts = [(item, keys) for item in node.value]
        elif node.tag == _WORD:
            node.tag = _FLAG
        if (count := count + len(parts)) > MAX_VALUES:
            raise InputError(f"With its aliases, it has over {MAX_VALUES:,} values.")
        waiting += parts


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1
