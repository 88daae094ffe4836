"""Runs libclang on C source, and asks it the things that its Python binding leaves out."""

from __future__ import annotations

import ast
import ctypes
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unboxed.errors import CompileError
from unboxed.layouts.target import target_for

try:
    from clang import cindex
except ImportError:
    raise ImportError("reading C needs libclang: pip install 'unboxed[c]'") from None

Cursor = Any
Kind: Any = cindex.CursorKind
TypeKind: Any = cindex.TypeKind

_FILE = "source.c"
_HEADERS = Path(__file__).with_name("include")
# The older headers of x86 intrinsics, for all of which `immintrin.h` will do.
_INTRINSICS = [
    (str(_HEADERS / f"{name}intrin.h"), "#include <immintrin.h>\n")
    for name in ("mm", "xmm", "emm", "pmm", "tmm", "smm", "nmm", "wmm", "x86")
]
# Record macros, skip the bodies of functions, and show the attribute that `#pragma pack` adds.
_OPTIONS = 0x01 | 0x40 | 0x2000
_INTEGER, _FLOAT, _TERSE = 1, 2, 17


class Unsupported(Exception):
    """A declaration that is valid C, and has no counterpart here. The others are still usable."""


def including(header: str | os.PathLike[str]) -> str:
    return f'#include "{os.fspath(header)}"\n'


@dataclass(frozen=True)
class Source:
    text: str
    triple: str
    flags: tuple[str, ...]

    @staticmethod
    def of(text: object, triple: str | None, flags: Sequence[str]) -> Source:
        if not isinstance(text, str):
            raise TypeError(f"C source must be a str, not {type(text).__name__}")
        if not isinstance(triple, str | None):
            raise TypeError(f"the target must be a str, not {type(triple).__name__}")
        if isinstance(flags, str):
            raise TypeError("flags must be a sequence of strings, not one string")
        target = target_for(triple)
        if not str(target.machine().target_data).startswith("e"):
            raise CompileError(
                f"{triple} is big-endian, which is not supported",
                "use `ctypes.BigEndianStructure`.",
            )
        return Source(text, target.triple, tuple(flags))

    @property
    def is_native(self) -> bool:
        def essence(triple: str) -> set[str]:
            return set(triple.split("-")) - {"pc", "unknown"}

        return essence(self.triple) == essence(target_for().triple)

    def between(self, start: Any, end: Any) -> str:
        """The text between two places, with its macros as they were written."""
        name = start.file.name
        text = self.text.encode() if name == _FILE else Path(name).read_bytes()
        return text[start.offset : end.offset].decode(errors="replace").replace("\n", " ")

    def parse(self, more: str = "") -> Any:
        # This machine's system headers would give another target the wrong types.
        words = ["-xc", "-std=gnu17", f"--target={self.triple}", "-ferror-limit=0", "-w"]
        words += [*self.flags, "-nobuiltininc", "-isystem", str(_HEADERS)]
        words += [] if self.is_native else ["-nostdlibinc"]
        files = [(_FILE, f"{self.text}\n\n{more}"), *_INTRINSICS]
        try:
            return cindex.Index.create().parse(_FILE, words, files, _OPTIONS)
        except cindex.TranslationUnitLoadError:
            raise CompileError(
                f"clang cannot start for {self.triple} with the flags {list(self.flags)}",
                "check the target and the flags.",
            ) from None

    def checked(self) -> Any:
        unit = self.parse()
        if errors := [found.format() for found in _errors(unit)]:
            fix = "correct it."
            if errors[-1].endswith("file not found"):
                whose = "it is" if self.is_native else f"the headers of {self.triple} are"
                fix = f"say where {whose} with `-I`."
            raise CompileError("\n".join(["clang rejects this C:", *errors[:10]]), fix)
        return unit

    def evaluate(self, expressions: Sequence[str]) -> list[int | float | bytes | None]:
        """The value of each expression at the end of the source, or None if it is no constant."""
        lines = (f"__auto_type __unboxed_{at} = ({text});" for at, text in enumerate(expressions))
        unit = self.parse("\n".join(["#pragma pack()", *lines]))
        failed = {found.location.line for found in _errors(unit)}
        values: list[int | float | bytes | None] = [None] * len(expressions)
        for cursor in unit.cursor.get_children():
            if cursor._kind_id == Kind.VAR_DECL.value and cursor.spelling.startswith("__unboxed_"):
                if cursor.location.line not in failed and (value := initialiser_of(cursor)):
                    text = string_in(value)
                    at = int(cursor.spelling.removeprefix("__unboxed_"))
                    values[at] = number_in(value) if text is None else text
        return values


def _errors(unit: Any) -> list[Any]:
    return [found for found in unit.diagnostics if found.severity >= cindex.Diagnostic.Error]


@functools.cache
def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = cindex.conf.lib[f"clang_{name}"]
    function.restype, function.argtypes = result, arguments
    return function


def ask(name: str, cursor: Cursor, result: Any = ctypes.c_int) -> Any:
    """Call one of libclang's functions of a cursor."""
    return _function(name, result, cindex.Cursor)(cursor)


def initialiser_of(variable: Cursor) -> Cursor | None:
    found = ask("Cursor_getVarDeclInitializer", variable, cindex.Cursor)
    found._tu = variable.translation_unit
    return found if found.kind.is_expression() else None


def number_in(expression: Cursor) -> int | float | None:
    if not (result := ask("Cursor_Evaluate", expression, ctypes.c_void_p)):
        return None

    def read(name: str, cls: Any) -> Any:
        return _function(f"EvalResult_{name}", cls, ctypes.c_void_p)(result)

    kind, value = read("getKind", ctypes.c_int), None
    if kind == _FLOAT:
        value = read("getAsDouble", ctypes.c_double)
    elif kind == _INTEGER and expression.type.get_size() <= 8:
        is_unsigned = read("isUnsignedInt", ctypes.c_int)
        value = read("getAsUnsigned", ctypes.c_uint64 if is_unsigned else ctypes.c_int64)
    read("dispose", None)
    return value


def bare(expression: Cursor) -> Cursor:
    """Without its brackets and its implicit conversions."""
    while expression.kind in (Kind.PAREN_EXPR, Kind.UNEXPOSED_EXPR):
        inner = list(expression.get_children())
        if len(inner) != 1:
            break
        expression = inner[0]
    return expression


def string_in(expression: Cursor) -> bytes | None:
    literal = bare(expression)
    if literal.kind != Kind.STRING_LITERAL or not literal.spelling.startswith(('"', 'u8"')):
        return None
    # clang spells it afresh, with escapes that Python shares.
    return bytes(ast.literal_eval("b" + literal.spelling.removeprefix("u8")))


def text_in(source: Source, expression: Cursor) -> bytes | None:
    """The bytes of a string of any width, less its final zero."""
    literal = bare(expression)
    if (narrow := string_in(literal)) is not None or literal.kind != Kind.STRING_LITERAL:
        return narrow
    width = literal.type.get_canonical().element_type.get_size()
    # It has at most one unit for each character of its spelling, and those past its end are None.
    units = source.evaluate([f"{literal.spelling}[{at}]" for at in range(len(literal.spelling))])
    found = [unit % 256**width for unit in units if isinstance(unit, int)]
    return b"".join(unit.to_bytes(width, "little") for unit in found[:-1])


def value_type_of(atomic: Any) -> Any:
    found = _function("Type_getValueType", cindex.Type, cindex.Type)(atomic)
    found._tu = atomic.translation_unit
    return found


def printed(declaration: Cursor) -> str:
    """A declaration with its macros expanded, and without its body if it is a record."""
    handle = ctypes.c_void_p
    policy = ask("getCursorPrintingPolicy", declaration, handle)
    _function("PrintingPolicy_setProperty", None, handle, ctypes.c_int, ctypes.c_int)(
        policy, _TERSE, 1
    )
    text = _function("getCursorPrettyPrinted", cindex._CXString, cindex.Cursor, handle)(
        declaration, policy
    )
    _function("PrintingPolicy_dispose", None, handle)(policy)
    return str(cindex._CXString.from_result(text))
