"""Writes a library's C header."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Iterable, Iterator

from unboxed.errors import CompileError
from unboxed.standalone.exports import Export, is_by_pointer
from unboxed.standalone.failures import Status
from unboxed.standalone.shapes import ITEM_TYPES, Shape
from unboxed.types.enums import Enumerated

_SCALARS = {int: "int64_t", float: "double", bool: "bool"}
# The words of C and C++, and of the headers that are usually included, that Python allows as names.
_RESERVED = frozenset(
    """alignas alignof asm auto bitand bitor bool case catch char compl concept const constexpr
    decltype default delete do double enum errno explicit export extern false float friend goto
    inline int int64_t linux long mutable namespace new noexcept nullptr operator private protected
    public register requires restrict short signed sizeof static stderr stdin stdout struct switch
    template this throw true typedef typeid typename typeof union unix unsigned using virtual void
    volatile xor I NULL""".split()
)

_TEMPLATE = """\
/* Written by `unboxed build`. */
#ifndef {P}_UNBOXED_H
#define {P}_UNBOXED_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* An open library, with a heap and globals of its own. One thread may use it at a time. */
typedef struct {p}_library {p}_library;

typedef enum {{
{statuses}
}} {p}_status;

/* Gives NULL if the globals cannot be made. */
{p}_library *{p}_open(void);
void {p}_close({p}_library *library);

/* The class and the message of the last call's exception, or "" if it had none.
   These, and the strings and arrays in a result, last until the next call has ended. */
const char *{p}_error_class({p}_library *library);
const char *{p}_error_message({p}_library *library);

{declarations}

#ifdef __cplusplus
}}
#endif

#endif
"""


def shapes_of(exports: Iterable[Export]) -> list[Shape]:
    """Those that need a C type of their own, each after its parts."""

    def walk(shape: Shape) -> Iterator[Shape]:
        for part in shape.parts.values():
            yield from walk(part)
        if shape.form not in ("scalar", "method") and not (shape.form == "handle" and shape.parts):
            yield shape

    used = (s for e in exports for s in (*e.parameters.values(), e.result) if s is not None)
    return list(dict.fromkeys(found for shape in used for found in walk(shape)))


def write_header(prefix: str, exports: list[Export]) -> str:
    declared = dict.fromkeys(
        ("library", "status", "open", "close", "error_class", "error_message"), ""
    )
    named = []
    for shape in shapes_of(exports):
        named += [(shape.name, _typedef(prefix, shape)), *_constants(prefix, shape)]
    handles = (shape.name for shape in shapes_of(exports) if shape.form == "handle")
    named += [(f"{name}_release", _release(prefix, name)) for name in handles]
    named += [(export.name, _prototype(prefix, export)) for export in exports]
    for name, text in named:
        is_name = name.isascii() and f"_{name}".isidentifier()
        if not is_name or declared.setdefault(name, text) != text:
            problem = "has two meanings" if is_name else "is not ASCII letters, digits and `_`"
            raise CompileError(
                f"the C name `{prefix}_{name}` {problem}",
                "rename the function or the class, or leave it out with `--export`.",
            )
    return _TEMPLATE.format(
        p=prefix,
        P=prefix.upper(),
        statuses=",\n".join(f"    {prefix.upper()}_{s.name} = {s.value}" for s in Status),
        declarations="\n\n".join(filter(None, declared.values())).replace("\n\n#def", "\n#def"),
    )


def c_type(prefix: str, shape: Shape) -> str:
    return _SCALARS[shape.cls] if shape.form == "scalar" else f"{prefix}_{shape.name}"


def _distinct(names: Iterable[str]) -> list[str]:
    spelled: list[str] = []
    for name in names:
        while name in _RESERVED or name in spelled:
            name += "_"
        spelled.append(name)
    return spelled


def _item_type(array: Shape) -> str:
    return ITEM_TYPES[dtype_of(array)]


def dtype_of(array: Shape) -> str:
    return array.name.partition("_")[0]


def rank_of(array: Shape) -> int:
    return len(array.offsets) - 1


def _constants(prefix: str, shape: Shape) -> list[tuple[str, str]]:
    """An enum's members and a union's tags. They are macros, since a C enum has only 32 bits."""
    values: dict[str, int] = {}
    if isinstance(shape.stored, Enumerated):
        values = {name: shape.stored.code(one) for name, one in shape.cls.__members__.items()}
    elif shape.form == "union":
        members = [*shape.parts, *["None"] * (shape.cls is not None)]
        values = {f"is_{name}": at for at, name in enumerate(members)}
    return [
        (f"{shape.name}_{name}", f"#define {prefix}_{shape.name}_{name} {_literal(value)}")
        for name, value in values.items()
    ]


def _literal(value: int) -> str:
    return f"INT64_C({value})" if value >= 0 else f"(-INT64_C({-value}))"


def _members(prefix: str, shape: Shape) -> list[tuple[str, str]]:
    match shape.form:
        case "text":
            return [
                (f"const {'char' if shape.cls is str else 'uint8_t'} *", "data"),
                ("int64_t ", "size"),
            ]
        case "array":
            return [(f"const {c_type(prefix, shape.item)} *", "items"), ("int64_t ", "count")]
        case "ndarray":
            return [
                (f"const {_item_type(shape)} *", "data"),
                ("int64_t ", f"shape[{rank_of(shape)}]"),
            ]
        case "union":
            members = _declarations([(f"{c_type(prefix, p)} ", n) for n, p in shape.parts.items()])
            return [("int64_t ", "tag"), (f"union {{ {'; '.join(members)}; }} ", "as")]
        case "handle":
            return [("int64_t ", "id")]
    return [(f"{c_type(prefix, part)} ", name) for name, part in shape.parts.items()]


def _declarations(pairs: list[tuple[str, str]]) -> list[str]:
    names = _distinct(name for _, name in pairs)
    return [written + name for (written, _), name in zip(pairs, names, strict=True)]


def _methods(prefix: str, protocol: Shape) -> list[str]:
    members = ["void *self"]
    names = _distinct(["self", *protocol.parts])[1:]
    for name, method in zip(names, protocol.parts.values(), strict=True):
        pairs = [("void *", "self")]
        for parameter, shape in method.parts.items():
            result = [(f"{c_type(prefix, shape)} *", "result")]
            pairs += result if parameter == "return" else _parameters(prefix, parameter, shape)
        members.append(f"int (*{name})({', '.join(_declarations(pairs))})")
    return members


def _typedef(prefix: str, shape: Shape) -> str:
    if shape.form == "cdata":  # so that any struct of the caller's with that layout will do
        return f"typedef void {c_type(prefix, shape)}; /* {ctypes.sizeof(shape.cls)} bytes */"
    if shape.form == "enum":
        return f"typedef int64_t {c_type(prefix, shape)};"
    is_protocol = shape.form == "protocol"
    members = _methods(prefix, shape) if is_protocol else _declarations(_members(prefix, shape))
    body = "".join(f"    {member};\n" for member in members)
    return f"typedef struct {{\n{body}}} {c_type(prefix, shape)};"


def _release(prefix: str, name: str) -> str:
    return f"void {prefix}_{name}_release({prefix}_library *library, {prefix}_{name} handle);"


def _parameters(prefix: str, name: str, shape: Shape) -> list[tuple[str, str]]:
    if shape.cls is str:
        return [("const char *", name)]
    if is_by_pointer(shape):
        return [(f"{'const ' * (not shape.is_mutable)}{c_type(prefix, shape)} *", name)]
    if shape.form == "ndarray":
        extents = [("int64_t ", f"{name}_size{axis}") for axis in range(rank_of(shape))]
        return [(f"{_item_type(shape)} *", name), *extents]
    if shape.form in ("text", "array"):
        (pointer, _), (number, word) = _members(prefix, shape)
        pointer = pointer.removeprefix("const ") if shape.is_written_back else pointer
        return [(pointer, name), (number, f"{name}_{word}")]
    return [(f"{c_type(prefix, shape)} ", name)]


def _prototype(prefix: str, export: Export) -> str:
    pairs = [(f"{prefix}_library *", "library")]
    for name, shape in export.parameters.items():
        pairs += _parameters(prefix, name, shape)
    if export.result:
        pairs.append((f"{c_type(prefix, export.result)} *", "result"))
    summary = inspect.cleandoc(export.definition.__doc__ or "").partition("\n")[0]
    summary = "".join(letter if letter.isprintable() else " " for letter in summary)
    safe = summary.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")
    comment = f"/* {safe} */\n" if safe else ""
    return f"{comment}{prefix}_status {prefix}_{export.name}({', '.join(_declarations(pairs))});"
