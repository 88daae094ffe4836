"""Finds the syntax tree of a function object, and checks that the file still matches it."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
import os
import warnings
from collections import defaultdict
from types import CodeType, FunctionType

from unboxed.errors import CompileError, Span
from unboxed.host import nested_code
from unboxed.syntax import bytecode, excerpts, texts
from unboxed.syntax.trees import parts_of

Definition = ast.FunctionDef | ast.Lambda

_STANDARD = os.path.dirname(dis.__file__) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_library(filename: str) -> bool:
    """Whether the file is our own. Such code may use primitives, and stays out of messages."""
    return filename.startswith(_PACKAGE)


def is_standard(filename: str) -> bool:
    """Whether the file is part of Python's standard library."""
    return filename.startswith(_STANDARD) and "-packages" not in filename


class File:
    """One source file, with its functions indexed as code objects name them."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.lines = text.split("\n")
        self._definitions: dict[tuple[str, int], list[Definition]] = defaultdict(list)
        self._codes: dict[int, dict[tuple[str, int], list[CodeType]]] = {}

    @functools.cached_property
    def tree(self) -> ast.Module:
        with warnings.catch_warnings(action="ignore"):  # the import has given them already
            tree = ast.parse(self.text, self.name)
        self._index(tree, "")
        return tree

    def definitions(self, code: CodeType) -> list[Definition]:
        """The nodes that have the name and the first line of a code object."""
        return self._definitions[code.co_name, code.co_firstlineno] if self.tree else []

    def _index(self, node: ast.AST, owner: str, is_local: bool = False) -> None:
        """Record definitions, and spell private names as the class `owner` mangles them."""
        match node:
            case ast.FunctionDef():
                first = min([node.lineno, *(d.lineno for d in node.decorator_list)])
                self._definitions[node.name, first].append(node)
                node.name = _mangled(node.name, owner) if is_local else node.name
                is_local = True
            case ast.Lambda():
                self._definitions["<lambda>", node.lineno].append(node)
            case ast.ClassDef():
                owner, is_local = node.name.lstrip("_"), False
            case _ if not owner:
                pass
            case ast.Global() | ast.Nonlocal():
                node.names = [_mangled(name, owner) for name in node.names]
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                node.name = _mangled(name, owner)
            case ast.MatchStar(name=str(name)):
                node.name = _mangled(name, owner)
            case ast.MatchMapping(rest=str(name)):
                node.rest = _mangled(name, owner)
            case ast.Attribute():
                node.attr = _mangled(node.attr, owner)
            case ast.Name():
                node.id = _mangled(node.id, owner)
            case ast.arg():
                node.arg = _mangled(node.arg, owner)
        for child in parts_of(node):
            self._index(child, owner, is_local)

    def twins(self, code: CodeType) -> list[CodeType]:
        """What the text compiles to, with the name and the first line of a code object."""
        future = code.co_flags & bytecode.LAZY_ANNOTATIONS  # a notebook's cell inherits this
        if future not in self._codes:
            with warnings.catch_warnings(action="ignore"):
                flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | future
                module = compile(self.text, self.name, "exec", flags, dont_inherit=True)
            places = defaultdict(list)
            for other in nested_code(module):
                places[other.co_name, other.co_firstlineno].append(other)
            self._codes[future] = places
        return self._codes[future][code.co_name, code.co_firstlineno]

    def span(self, node: ast.AST, function: str) -> Span:
        line = getattr(node, "lineno", 1)
        text = self.lines[line - 1].encode()
        start = getattr(node, "col_offset", 0)
        one_line = getattr(node, "end_lineno", line) == line
        end = getattr(node, "end_col_offset", len(text)) if one_line else len(text)
        indent = len(text) - len(text.lstrip())
        before, through = text[indent:start].decode(), text[indent:end].decode()
        return Span(self.name, line, function, text.decode().strip(), len(before), len(through))


def _mangled(name: str, owner: str) -> str:
    private = owner and name.startswith("__") and not name.endswith("__")
    return f"_{owner}{name}" if private else name


@functools.lru_cache(maxsize=256)
def parse(name: str, text: str) -> File:
    return File(name, text)


def locate(function: FunctionType) -> tuple[File, Definition]:
    """The file and the node that `function` was compiled from."""
    code = function.__code__
    name = code.co_filename
    if name.startswith("<frozen "):  # built into the interpreter, from a file that it also ships
        name = function.__globals__.get("__file__", name)
    library = is_library(name)
    for _ in range(2):
        own = texts.read(name, function.__globals__)
        if not library:
            texts.remember(own)
        if found := _definition_in(own, code, is_trusted=library):
            return found
        if os.path.isfile(name):  # a reloaded module is newer than the cached text
            linecache.cache.pop(name, None)
    for text in texts.candidates(function):
        if texts.may_define(text, function) and (found := _definition_in(text, code)):
            return found
    span = Span(code.co_filename, code.co_firstlineno, code.co_name)
    if code.co_flags & _ASYNC_FLAGS:
        fix = "keep the coroutine in Python, and compile the plain functions that it calls."
        raise CompileError("`async def` is not supported", fix, span)
    if own[1]:
        reason = f"the source of `{function.__qualname__}` has changed since it was imported"
        raise CompileError(reason, "reload the module, or start Python again.", span)
    fix = "define it in a file or a notebook cell, not through `exec` or at a bare prompt."
    if name == texts.ERASED_NAME:
        fix = "apply `jit` before the function is pickled, so that the source goes with it."
    raise CompileError(f"the source of `{function.__qualname__}` cannot be found", fix, span)


def _definition_in(
    text: texts.Text, code: CodeType, is_trusted: bool = False
) -> tuple[File, Definition] | None:
    try:
        file = parse(*text)
        if is_trusted and (node := excerpts.parse_definition(file.lines, code)):
            return file, node
        nodes = file.definitions(code)
        if not (nodes and (is_trusted or _is_current(file, code))):
            return None
    except (SyntaxError, ValueError):  # it has been edited into something else
        return None
    return file, nodes[0] if len(nodes) == 1 else _innermost(nodes, code)


_ASYNC_FLAGS = sum(
    flag
    for flag, name in dis.COMPILER_FLAG_NAMES.items()
    if name in ("COROUTINE", "ASYNC_GENERATOR")
)


def _is_current(file: File, code: CodeType) -> bool:
    twins = file.twins(code)
    if bytecode.was_rewritten_by_pytest(code):
        return any(bytecode.agree_outside_asserts(code, twin, file.tree) for twin in twins)
    return code in twins or bytecode.fingerprint(code) in map(bytecode.fingerprint, twins)


def _innermost(nodes: list[Definition], code: CodeType) -> Definition:
    """Of several lambdas on one line, the smallest whose body holds all of the code."""
    starts = [
        (line, column)
        for line, _, column, end in code.co_positions()
        if line is not None and column is not None and end
    ]

    def holds(node: Definition) -> bool:
        body = node.body if isinstance(node, ast.Lambda) else node
        first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return bool(starts) and all(first <= start < last for start in starts)

    if holders := [node for node in nodes if holds(node)]:
        return holders[-1]
    span = Span(code.co_filename, code.co_firstlineno, code.co_name)
    raise CompileError(
        "cannot tell the lambdas on this line apart", "give each its own line.", span
    )
