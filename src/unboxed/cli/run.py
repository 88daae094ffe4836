"""`unboxed run`: compiles and calls a file's `main`."""

from __future__ import annotations

import argparse
import ast
import contextlib
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

import unboxed
from unboxed.bridge.function import plain_function
from unboxed.cli import script
from unboxed.cli.script import Script, UsageError, is_call_of

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def run(file: str, words: list[str]) -> int:
    loaded = script.load(file, words)
    main = loaded.find("main")
    args, keywords = _arguments(plain_function(main), file, words)
    result = (main if hasattr(main, "__unboxed__") else unboxed.jit(main))(*args, **keywords)
    use = _use_of_result(loaded, plain_function(main))
    if use == "exit":
        sys.exit(result)
    if use == "print" and result is not None:
        print(result)
    return 0


def _use_of_result(loaded: Script, main: types.FunctionType) -> str:
    """One of exit, print and drop. The file's own call of `main` decides, if it has one."""
    for node in script.top_level(loaded.tree):
        if is_call_of(node, "sys.exit", "exit", "SystemExit") and any(script.calls_of_main(node)):
            return "exit"
        if isinstance(node, ast.Expr) and is_call_of(node.value, "main"):
            return "drop"
    if any(script.calls_of_main(loaded.tree)):
        return "print"
    from unboxed.syntax.source import source_of

    body = source_of(main).body
    returns = [n for part in body for n in script.top_level(part) if isinstance(n, ast.Return)]
    results = [result for node in returns for result in _alternatives(node.value)]
    return "exit" if all(map(_is_status, results)) else "print"


def _alternatives(node: ast.expr | None) -> Iterator[ast.expr]:
    if isinstance(node, ast.IfExp):
        yield from (*_alternatives(node.body), *_alternatives(node.orelse))
    elif node:
        yield node


def _is_status(node: ast.expr) -> bool:
    if not isinstance(node, ast.Constant):
        return False
    return node.value is None or (type(node.value) is int and node.value < 256)


def _arguments(
    main: types.FunctionType, file: str, words: list[str]
) -> tuple[list[Any], dict[str, Any]]:
    """What to call `main` with. Whatever it takes, the words are in `sys.argv` as well."""
    parameters = list(inspect.signature(main).parameters.values())
    hints: dict[str, Any] = {}
    with contextlib.suppress(NameError):
        hints = {name: _required(hint) for name, hint in typing.get_type_hints(main).items()}
    if not parameters:
        return [], {}
    if len(parameters) == 1 and parameters[0].kind is not parameters[0].VAR_POSITIONAL:
        only = parameters[0]
        if only.name in ("argv", "args") and _item_of(hints.get(only.name, list[str])) is str:
            return ([], {only.name: words}) if only.kind is only.KEYWORD_ONLY else ([words], {})
    parser = argparse.ArgumentParser(prog=f"unboxed run {file}", description=main.__doc__)
    parameters = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
    for parameter in parameters:
        _add_parameter(parser, parameter, hints.get(parameter.name))
    given = vars(parser.parse_args(words))
    args: list[Any] = []
    for parameter in parameters:
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += given.pop(parameter.name)
        elif parameter.kind is not parameter.KEYWORD_ONLY:
            value = given.pop(parameter.name)
            args.append(parameter.default if value is None else value)
    return args, {name: value for name, value in given.items() if value is not None}


def _add_parameter(
    parser: argparse.ArgumentParser, parameter: inspect.Parameter, hint: Any
) -> None:
    name, optional = parameter.name, parameter.default is not parameter.empty
    if hint is None and optional and parameter.default is not None:
        hint = type(parameter.default)
    many = _item_of(hint) is not None or parameter.kind is parameter.VAR_POSITIONAL
    read = _READERS.get(_item_of(hint) or hint)
    if read is None:
        raise UsageError(
            f"`main` takes `{name}` as {hint}, which the command line cannot give. "
            "Use int, float, str, bool or a list of one of those."
        )
    flag = f"--{name.replace('_', '-')}"
    if parameter.kind is not parameter.KEYWORD_ONLY:
        parser.add_argument(name, type=read, nargs="*" if many else "?" if optional else None)
    elif hint is bool:
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, required=not optional)
    else:
        parser.add_argument(flag, type=read, nargs="*" if many else None, required=not optional)


def _required(hint: Any) -> Any:
    """`T` for `T | None`."""
    members = [member for member in typing.get_args(hint) if member is not types.NoneType]
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return members[0] if is_union and len(members) == 1 else hint


def _item_of(hint: Any) -> Any:
    container = typing.get_origin(hint) or hint
    is_list = getattr(container, "__name__", "") in ("list", "Sequence")
    return next(iter(typing.get_args(hint)), str) if is_list else None


def boolean(word: str) -> bool:
    if word.lower() not in _TRUTH:
        raise ValueError(word)
    return _TRUTH[word.lower()]


def _number_or_text(word: str) -> object:
    for read in (int, float):
        with contextlib.suppress(ValueError):
            return read(word) if word[-1:].isdigit() else word
    return word


_READERS: dict[Any, Callable[[str], object]] = {
    int: int,
    float: float,
    str: str,
    bool: boolean,
    None: _number_or_text,
}
