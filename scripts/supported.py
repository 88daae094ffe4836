"""Writes docs/supported.md from the library's declarations. With --print, prints it."""

from __future__ import annotations

import ast
import importlib
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from unboxed import lib
from unboxed.frontend import registry
from unboxed.frontend.lookup import lookup

PAGE = Path(__file__).parent.parent / "docs/supported.md"
#: Modules that have declarations, but no file of their name in `lib/modules`.
_ALSO_DECLARED = ("io", "numpy.linalg", "numpy.random")
_INTRODUCTION = """\
# Supported builtins and libraries

These are the functions, classes and methods that the compiler's library declares on CPython
{version}. A later CPython may add to them. A form of one that cannot be compiled, such as a rare
keyword argument, is a `CompileError`.

These need no declaration, and are not listed: constants such as `math.pi`, stored attributes such
as `range.start` and `ndarray.shape`, the other exception classes, and whatever is written in Python
that compiles. Operators and special methods are not listed either. For syntax and classes, see
[the language](language.md).

`python scripts/supported.py` generates this page.
"""


def _public(module: ModuleType) -> Iterator[tuple[str, Any]]:
    names = getattr(module, "__all__", vars(module))
    return ((n, value) for n, value in sorted(vars(module).items()) if n in names and n[0] != "_")


def _only_refuses(declared: Any) -> bool:
    """Some declarations exist to give a better message than "not supported"."""
    if not isinstance(declared, FunctionType) or "unsupported" not in declared.__code__.co_names:
        return False
    body = ast.parse(textwrap.dedent(inspect.getsource(declared))).body[0].body
    return all(isinstance(s, ast.Expr) for s in body) and "unsupported(" in ast.unparse(body[-1])


def _is_declared(value: Any) -> bool:
    tables = (registry.WALKS, registry.MODELS)
    found = [declared for table in tables for key, declared in table.items() if key is value]
    found.append(registry.replacement_for(value))
    return any(declared is not None and not _only_refuses(declared) for declared in found)


def _methods(cls: type) -> Iterator[str]:
    for name in dir(cls):
        found = None if name[0] == "_" else lookup(cls, name)
        if found and not found.unsupported and not _only_refuses(found.value):
            yield name


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _section(module: ModuleType, seen: set[int]) -> Iterator[str]:
    declared = {name: value for name, value in _public(module) if _is_declared(value)}
    if not any(id(value) not in seen for value in declared.values()):
        return
    yield f"## `{module.__name__}`"
    yield textwrap.fill(_listed(declared), 100)
    classes_with: dict[str, list[str]] = {}
    for name, value in declared.items():
        if isinstance(value, type) and value in registry.MODELS and id(value) not in seen:
            classes_with.setdefault(_listed(_methods(value)), []).append(name)
    seen |= set(map(id, declared.values()))
    if rows := [f"| {_listed(c)} | {methods} |" for methods, c in classes_with.items() if methods]:
        yield "\n".join(["| class | methods and properties |", "|---|---|", *rows])


def page() -> str:
    lib.load()
    names = ["builtins", *sorted({*_ALSO_DECLARED, *registry.LIBRARIES} - {"__init__"})]
    modules = [importlib.import_module(name) for name in names]
    registry.load_libraries()
    seen: set[int] = set()
    parts = [_INTRODUCTION.format(version="{}.{}".format(*sys.version_info)).rstrip()]
    for module in modules:
        parts += _section(module, seen)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["--print"]:
        print(page(), end="")
    elif sys.argv[1:]:
        sys.exit(__doc__)
    else:
        PAGE.write_text(page())
