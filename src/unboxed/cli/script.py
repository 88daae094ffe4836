"""Loads the user's file as a module, and finds things in it by name."""

from __future__ import annotations

import ast
import importlib.util
import sys
import tokenize
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple


class UsageError(Exception):
    """The command line asks for something that is not there."""


class Script(NamedTuple):
    path: Path
    tree: ast.Module
    module: ModuleType

    def find(self, name: str) -> Any:
        """What a dotted name means in the file."""
        found: Any = self.module
        for part in name.split("."):
            if not hasattr(found, part):
                import difflib

                close = difflib.get_close_matches(part, dir(found), n=1)
                hint = f" Did you mean `{close[0]}`?" if close else ""
                raise UsageError(f"{self.path} does not define `{name}`.{hint}")
            found = getattr(found, part)
        return found

    def evaluate(self, expression: str) -> Any:
        """The value of an expression that was typed on the command line."""
        try:
            return eval(expression, dict(vars(self.module)))
        except Exception as error:  # it may be any expression
            reason = f"{type(error).__name__}: {error}"
            raise UsageError(f"cannot evaluate {expression!r} in {self.path} ({reason})") from None


def split_place(place: str, what: str) -> tuple[str, str]:
    file, colon, name = place.partition(":")
    if not (file and colon and name):
        raise UsageError(f"expected FILE:{what}, not {place!r}")
    return file, name


def load(file: str, args: list[str] | None = None) -> Script:
    """Run a file's top level as an import would, bar any statement that only calls `main`.

    `args` are given when `main` is about to be called, which nothing else may then do.
    """
    path = Path(file)
    try:
        with tokenize.open(path) as stream:
            tree = ast.parse(stream.read(), str(path.resolve()))
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from None
    name = path.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = importlib.util.spec_from_loader(name, None, origin=str(path.resolve()))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path.resolve())
    sys.argv = [file, *(args or [])]
    sys.path.insert(0, str(path.resolve().parent))
    body = [
        statement
        for statement in tree.body
        if not (isinstance(statement, ast.Expr | ast.Raise) and any(calls_of_main(statement)))
    ]
    for statement in body if args is not None else ():
        is_guard = isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)
        if not is_guard and (call := next(calls_of_main(statement), None)):
            raise UsageError(
                f"line {call.lineno} calls `main` when {file} is imported, so it would run twice. "
                'Put that under `if __name__ == "__main__":`.'
            )
    code = compile(ast.Module(body, []), module.__file__, "exec", dont_inherit=True)
    exec(code, vars(module))
    return Script(path, tree, module)


def top_level(node: ast.AST) -> Iterator[ast.AST]:
    """`node`, and all in it that is outside any function or class."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from top_level(child)


def calls_of_main(node: ast.AST) -> Iterator[ast.Call]:
    calls = (part for part in top_level(node) if isinstance(part, ast.Call))
    return (call for call in calls if is_call_of(call, "main"))


def is_call_of(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) in names
