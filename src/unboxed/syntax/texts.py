"""Source text, above all for a function that is not in its file: one pickled, or since edited.

cloudpickle erases a function's file name, so nothing says which text is whose. These are only
candidates: `files.locate` takes one if it compiles to the function's own bytecode.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import sys
import warnings
import zipimport
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from os.path import basename
from types import FunctionType
from typing import Any

#: The name of a file or of a notebook cell, and what is in it.
Text = tuple[str, str]

ERASED_NAME = "<dynamic-code>"

_MOST_REMEMBERED = 256

_received: dict[Text, None] = {}
_remembered: dict[Text, None] = {}
#: The lines that `linecache` last gave for each file, and their text.
_joined: dict[str, tuple[list[str], str]] = {}


def read(name: str, namespace: dict[str, Any]) -> Text:
    """`namespace` is that of the module, whose loader may have the text."""
    loader = namespace.get("__loader__")
    if isinstance(loader, zipimport.zipimporter) and name.endswith(".py"):
        with contextlib.suppress(OSError, ValueError):  # its `get_source` ignores the encoding
            return name, decode_source(loader.get_data(name))
    lines = linecache.getlines(name, namespace)
    if _joined.get(name, (None,))[0] is not lines:
        _joined[name] = lines, "".join(lines)
    return name, _joined[name][1]


def remember(text: Text) -> None:
    """After a reload, functions and instances from the module's earlier text may live on."""
    _remembered[text] = None
    for old in list(_remembered)[:-_MOST_REMEMBERED]:
        del _remembered[old]


def receive(texts: Iterable[Text]) -> None:
    _received.update(dict.fromkeys(texts))


def candidates(function: FunctionType) -> Iterator[Text]:
    """Where a function may be from, if it is not in the file that its code names."""
    name = function.__code__.co_filename
    yield from reversed([*_remembered, *_received])
    if name.startswith("<timed "):
        yield from ((name, code) for _, cell in of_main() for code in _given_to_magics(cell))
    yield from of_module(function.__globals__.get("__name__", ""))
    if name == ERASED_NAME:
        yield from _of_namespace(function.__globals__)
        yield from of_main()


def _given_to_magics(cell: str) -> list[str]:
    """IPython makes the code under `%time` into a string, and keeps no other copy."""
    nodes = (node for statement in _statements(cell) for node in ast.walk(statement))
    strings = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [text for text in strings if isinstance(text, str)] if "_magic(" in cell else []


def _statements(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (SyntaxError, ValueError):
        return []


def of_function(function: FunctionType) -> list[Text]:
    """Texts that another process can find this function in."""
    code, module = function.__code__, str(function.__globals__.get("__name__"))
    if module.partition(".")[0] in (*sys.stdlib_module_names, "unboxed"):
        return []  # it has its own
    others = [text for text in candidates(function) if may_define(text, function)]
    return [read(code.co_filename, function.__globals__), *others]


def may_define(text: Text, function: FunctionType) -> bool:
    """A quick test, which saves parsing most texts."""
    code = function.__code__
    is_named_so = basename(code.co_filename) in (basename(text[0]), ERASED_NAME)
    return is_named_so and code.co_name.strip("<>") in text[1]


def of_module(name: str) -> Iterator[Text]:
    return _of_namespace(getattr(sys.modules.get(name), "__dict__", {}))


def _of_namespace(namespace: dict[str, Any]) -> Iterator[Text]:
    if isinstance(name := namespace.get("__file__"), str):
        yield read(name, namespace)


def of_main() -> Iterator[Text]:
    """The script, and the notebook's cells, which `linecache` holds with no time of change."""
    yield from of_module("__main__")
    for name, entry in list(linecache.cache.items()):
        if len(entry) == 4 and entry[1] is None:
            yield name, "".join(entry[2])


def to_send(texts: Iterable[Text]) -> tuple[Text, ...]:
    trimmed = ((name, _definitions_in(text)) for name, text in texts)
    return tuple(dict.fromkeys((name, text) for name, text in trimmed if text))


@functools.lru_cache(maxsize=4096)
def _definitions_in(text: str) -> str:
    """Blanks each statement that defines no function, since it may hold data or a password."""
    statements, lines = _statements(text), text.split("\n")
    kept = [""] * len(lines)
    for at, statement in enumerate(statements):
        if any(isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(statement)):
            decorators = getattr(statement, "decorator_list", [])
            first = min(node.lineno for node in (statement, *decorators))
            last = statement.end_lineno or first
            # A neighbour that shares a line, after a semicolon, has to be kept whole.
            for other in reversed(statements[:at]):
                first = other.lineno if other.end_lineno == first else first
            for other in statements[at + 1 :]:
                last = (other.end_lineno or last) if other.lineno == last else last
            kept[first - 1 : last] = lines[first - 1 : last]
    return "\n".join(kept) if any(kept) else ""
