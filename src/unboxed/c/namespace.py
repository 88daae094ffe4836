"""Gathers what C source declares into a module, where compiled code can see it as constants."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from unboxed.c import by_value
from unboxed.c.classes import Classes, suits_ctypes
from unboxed.c.parsing import Cursor, Kind, Source, Unsupported, ask, initialiser_of, number_in
from unboxed.c.reading import RECORD_KINDS, Reader, kind_of, plain
from unboxed.c.variables import Variables, symbol_of

_TAGS = {Kind.STRUCT_DECL: "struct", Kind.UNION_DECL: "union", Kind.ENUM_DECL: "enum"}


def namespace_of(source: Source, library: ctypes.CDLL | None) -> ModuleType:
    reader = Reader(source)
    classes = Classes(reader)
    variables = Variables(classes, library)
    tags: dict[str, Callable[[], Any]] = {}
    names: dict[str, Callable[[], Any]] = {}
    macros = []
    for cursor in reader.declarations():
        kind, name = cursor.kind, cursor.spelling
        if kind == Kind.ENUM_DECL:
            for member in cursor.get_children():
                if member.kind == Kind.ENUM_CONSTANT_DECL:
                    names[member.spelling] = functools.partial(_enumerator, member)
        if not name.isidentifier() or _is_private(cursor):
            continue
        if kind in RECORD_KINDS or kind == Kind.ENUM_DECL:
            tags[name] = tags[f"{_TAGS[kind]}_{name}"] = functools.partial(classes.of, cursor.type)
        elif kind == Kind.TYPEDEF_DECL:
            names[name] = functools.partial(classes.of, cursor.type)
        elif kind == Kind.VAR_DECL:
            names[name] = functools.partial(_variable, variables, cursor)
        elif kind == Kind.FUNCTION_DECL:
            names[name] = functools.partial(_function, classes, library, cursor)
        elif kind == Kind.MACRO_DEFINITION and _may_be_constant(cursor):
            macros.append(name)

    module, refused = ModuleType("c"), {}
    for name, make in (tags | names).items():
        try:
            setattr(module, name, make())
        except Unsupported as why:
            refused[name] = f"the C declaration `{name}` cannot be used: {why}"
    for name, value in zip(macros, source.evaluate(macros) if macros else (), strict=True):
        if value is not None:
            setattr(module, name, value)
        elif name not in tags | names:
            refused[name] = f"the C macro `{name}` is not a constant number or string"

    def missing(name: str) -> Any:
        raise AttributeError(refused.get(name, f"the C source does not declare `{name}`"))

    vars(module)["__getattr__"] = missing
    return module


def _is_private(cursor: Cursor) -> bool:
    """Whether it is the compiler's own, or has a name that C reserves for the implementation."""
    return cursor.location.file is None or cursor.spelling.startswith("__")


def _may_be_constant(macro: Cursor) -> bool:
    """Others would upset the parsing of the expressions that follow them."""
    if ask("Cursor_isMacroFunctionLike", macro):
        return False
    words = [token.spelling for token in macro.get_tokens()][1:]
    is_balanced = all(words.count(opens) == words.count(ends) for opens, ends in ("()", "[]"))
    return bool(words) and is_balanced and not {"{", "}", ";", "_Pragma"} & set(words)


def _enumerator(member: Cursor) -> int:
    is_unsigned = kind_of(plain(member.type)).startswith("U")
    if is_unsigned:
        return int(ask("getEnumConstantDeclUnsignedValue", member, ctypes.c_uint64))
    return int(ask("getEnumConstantDeclValue", member, ctypes.c_int64))


def _variable(variables: Variables, cursor: Cursor) -> Any:
    """A `const` number is a Python number."""
    value = initialiser_of(cursor.get_definition() or cursor)
    if value is not None and cursor.type.get_canonical().is_const_qualified():
        if (number := number_in(value)) is not None:
            return number
    return variables.object_of(cursor)


def _function(classes: Classes, library: ctypes.CDLL | None, cursor: Cursor) -> Any:
    if library is None:
        raise Unsupported("it is a function, which needs `unboxed.c.load` and a library")
    if cursor.linkage.name != "EXTERNAL":
        raise Unsupported("it is `static`, so no library has it")
    result, *arguments = classes.signature(cursor.type)
    try:
        function = library[symbol_of(cursor)]
        if not suits_ctypes([result, *arguments]):
            function = by_value.library_function()((symbol_of(cursor), library))
            function.__name__ = symbol_of(cursor)
    except AttributeError:
        raise Unsupported(f"the library has no symbol `{symbol_of(cursor)}`") from None
    function.restype, function.argtypes = result, tuple(arguments)
    return function
