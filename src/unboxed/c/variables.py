"""Global variables as ctypes objects, filled in as their initialisers say.

A pointer into a global is that global's address plus a byte offset. It is never a path of fields,
which through a union would be ambiguous.
"""

from __future__ import annotations

import ctypes
import itertools
import re
from collections.abc import Iterator
from typing import Any

from unboxed.c.classes import Classes
from unboxed.c.numbers import complex_bits, long_double, wide_integer
from unboxed.c.parsing import (
    Cursor,
    Kind,
    Unsupported,
    ask,
    bare,
    initialiser_of,
    number_in,
    printed,
    text_in,
)
from unboxed.c.placing import Member
from unboxed.c.reading import ARRAYS, FUNCTIONS, children_of, kind_of, plain
from unboxed.layouts.bits import put_bits
from unboxed.layouts.c import LONG_DOUBLE, CField, CScalar, scalar_on
from unboxed.layouts.declarations import RECORDS
from unboxed.layouts.images import ANCHORS

# libclang's numbers for operators.
_ADDRESS_OF, _DEREFERENCE, _ADD, _SUBTRACT = 5, 6, 6, 7

_HALVES = {8: ctypes.c_float, 16: ctypes.c_double}

#: The field of a place that is not a member of any record.
_WHOLE = CField("", CScalar("", ""))

#: The index of a part in each of the aggregates on the way down from a pair of braces.
Path = list[int]


class Variables:
    def __init__(self, classes: Classes, library: ctypes.CDLL | None) -> None:
        self.classes, self.library = classes, library
        self._made: dict[str, Any] = {}
        #: The object that the latest address was worked out from.
        self._base: Any = None
        self._source = classes.reader.source
        #: The declarations whose initialisers are being read, the innermost last.
        self._reading: list[Cursor] = []

    def object_of(self, cursor: Cursor) -> Any:
        name, cursor = cursor.spelling, cursor.get_definition() or cursor
        if name in self._made:
            return self._made[name]
        cls, value = self.classes.of(cursor.type), initialiser_of(cursor)
        if self.library is not None and cursor.linkage.name == "EXTERNAL" and value is None:
            if cursor.tls_kind.name != "NONE":
                raise Unsupported("it is thread-local")
            return cls.from_address(self._symbol(cursor))
        if value is None and cursor.storage_class.name == "EXTERN":
            raise Unsupported("it is defined in a library, which `unboxed.c.load` can open")
        known = set(self._made)
        made = self._made[name] = cls()
        self._reading.append(cursor)
        try:
            if value is not None:
                self._fill(made, Member(_WHOLE, cls, 0), value)
        except Unsupported:  # and so is whatever has come to point at it
            self._made = {name: self._made[name] for name in known}
            raise
        finally:
            self._reading.pop()
        return made

    def _symbol(self, cursor: Cursor) -> int:
        if self.library is None:
            raise Unsupported(f"it needs the address of `{cursor.spelling}`, from a library")
        try:
            return ctypes.addressof(ctypes.c_char.in_dll(self.library, symbol_of(cursor)))
        except ValueError:
            raise Unsupported(f"the library has no symbol `{symbol_of(cursor)}`") from None

    def _parts(self, whole: Member) -> int:
        if issubclass(whole.cls, ctypes.Array):
            return int(whole.cls._length_)
        return len(self.classes.members[whole.cls]) if issubclass(whole.cls, RECORDS) else 0

    def _part(self, whole: Member, path: Path) -> Member:
        for at in path:
            if at >= self._parts(whole):
                raise Unsupported("its initialiser fills a flexible array, or is too long")
            if issubclass(whole.cls, ctypes.Array):
                part = Member(_WHOLE, whole.cls._type_, 8 * at * ctypes.sizeof(whole.cls._type_))
            else:
                part = self.classes.members[whole.cls][at]
            whole = part._replace(position=whole.position + part.position)
        return whole

    def _fill(self, made: Any, place: Member, value: Cursor) -> None:
        size = ctypes.sizeof(place.cls)
        if _is_aggregate(place) and bare(value).kind == Kind.COMPOUND_LITERAL_EXPR:
            *_, value = bare(value).get_children()
        if value.kind == Kind.INIT_LIST_EXPR:
            put_bits(made, place.position, place.field.width or 8 * size, 0)
            self._fill_braces(made, place, list(value.get_children()))
        elif _is_text_for(place, value):
            text = text_in(self._source, value) or b""
            put_bits(made, place.position, 8 * size, int.from_bytes(text, "little"))
        elif kind_of(plain(value.type)) == "COMPLEX" and size in _HALVES:
            bits = complex_bits(self._source, value, _HALVES[size])
            put_bits(made, place.position, 8 * size, bits)
        elif _is_aggregate(place) or kind_of(plain(value.type)) == "COMPLEX":
            raise Unsupported("its initialiser has a value of a kind that is not supported")
        else:
            self._base = None
            bits = self._bits(place.cls, value)
            put_bits(made, place.position, place.field.width or 8 * size, bits)
            if self._base is not None:
                ANCHORS[ctypes.addressof(made) + place.position // 8] = made, bits, self._base

    def _fill_braces(self, made: Any, whole: Member, values: list[Cursor]) -> None:
        if len(values) > 1 and not _is_aggregate(whole):
            raise Unsupported("its initialiser has several values for one number")
        if values and (not _is_aggregate(whole) or _is_text_for(whole, values[0])):
            return self._fill(made, whole, values[0])
        paths, active = [[0]], dict[tuple[int, ...], int]()
        for value in values:
            if value.kind == Kind.UNEXPOSED_EXPR and kind_of(value.type) == "VOID":
                paths, value = self._designated(whole, value)
            for path in paths:
                while not self._is_whole_value(self._part(whole, path), value):
                    path.append(0)  # C lets the inner braces be left out
                for depth, at in enumerate(path):  # naming another member starts a union afresh
                    outer = self._part(whole, path[:depth])
                    if issubclass(outer.cls, ctypes.Union):
                        if active.get(tuple(path[:depth]), at) != at:
                            put_bits(made, outer.position, 8 * ctypes.sizeof(outer.cls), 0)
                        active[tuple(path[:depth])] = at
                self._fill(made, self._part(whole, path), value)
            paths = [self._next(whole, paths[-1])]

    def _is_whole_value(self, part: Member, value: Cursor) -> bool:
        if value.kind == Kind.INIT_LIST_EXPR or not _is_aggregate(part):
            return True
        if kind_of(plain(value.type)) == "RECORD":
            return bool(self.classes.of(value.type) is part.cls)
        return _is_text_for(part, value)

    def _next(self, whole: Member, path: Path) -> Path:
        *above, at = path
        outer = self._part(whole, above)
        if issubclass(outer.cls, ctypes.Union) or at + 1 >= self._parts(outer):
            return self._next(whole, above) if above else [self._parts(outer)]
        return [*above, at + 1]

    def _designated(self, whole: Member, designation: Cursor) -> tuple[list[Path], Cursor]:
        """The parts that it names, which are many if it has a range, and their value."""
        *steps, value = designation.get_children()
        choices: list[range] = []
        while steps:
            step = steps.pop(0)
            if step.kind != Kind.MEMBER_REF:
                last = steps.pop(0) if steps and self._is_range(step, steps[0]) else step
                choices.append(range(int(_number(step)), int(_number(last)) + 1))
            elif step.spelling.isidentifier():
                outer = self._part(whole, [choice[0] for choice in choices])
                path = next(self._paths_to(outer.cls, step.spelling))
                choices += [range(at, at + 1) for at in path]
        return list(map(list, itertools.product(*choices))), value

    def _is_range(self, first: Cursor, second: Cursor) -> bool:
        """libclang shows `[1 ... 2]` as it shows `[1][2]`, so only the text can tell."""
        if second.kind == Kind.MEMBER_REF or " ... " not in printed(self._reading[-1]):
            return False
        text = self._source.between(first.extent.end, second.extent.start)
        if not re.fullmatch(r"\s*(\.\.\.|\]\s*\[)\s*", text):
            raise Unsupported("its initialiser may have a range of indexes inside a macro")
        return "..." in text

    def _paths_to(self, cls: Any, name: str) -> Iterator[Path]:
        for at, member in enumerate(self.classes.members[cls]):
            if member.field.anonymous:
                yield from ([at, *rest] for rest in self._paths_to(member.cls, name))
            elif member.field.name == name:
                yield [at]

    def _bits(self, cls: Any, value: Cursor) -> int:
        code = getattr(cls, "_type_", None)
        reader, kind = self.classes.reader, kind_of(plain(value.type))
        if code in ("f", "d"):
            return int.from_bytes(cls(_number(value)), "little")
        if kind == "LONGDOUBLE":
            llvm = scalar_on(CScalar(LONG_DOUBLE, LONG_DOUBLE), reader.target)[0]
            return long_double(reader.source, value, llvm)
        if kind in ("INT128", "UINT128"):
            return wide_integer(reader.source, value)
        if kind in ("POINTER", *ARRAYS, *FUNCTIONS):
            address = self._address(value)
            return bool(address) if code == "?" else address
        return bool(_number(value)) if code == "?" else int(_number(value))

    def _address(self, value: Cursor) -> int:
        """The value of an expression that is a pointer, or that decays to one."""
        value = bare(value)
        kind, operands = kind_of(plain(value.type)), list(value.get_children())
        if kind in ARRAYS or kind in FUNCTIONS:
            return self._place(value)
        if kind != "POINTER":
            return int(_number(value))
        if value.kind == Kind.CSTYLE_CAST_EXPR:
            return self._address(operands[-1])
        if _is_operator(value, "Unary", _ADDRESS_OF):
            return self._place(operands[0])
        for operator, sign in ((_ADD, 1), (_SUBTRACT, -1)):
            if _is_operator(value, "Binary", operator):
                return self._indexed(operands, sign)
        raise Unsupported("its initialiser has an address of a kind that is not supported")

    def _indexed(self, operands: list[Cursor], sign: int) -> int:
        base, index = sorted(operands, key=lambda it: kind_of(plain(it.type)) != "POINTER")
        step = max(1, plain(base.type).get_pointee().get_size())
        return self._address(base) + sign * int(_number(index)) * int(step)

    def _place(self, value: Cursor) -> int:
        """The address of an lvalue."""
        value = bare(value)
        operands = list(value.get_children())
        if not self.classes.reader.source.is_native:
            raise Unsupported("it holds an address, which it can have only on this machine")
        if (text := text_in(self._source, value)) is not None:
            self._base = self.classes.of(value.type)()
            ctypes.memmove(self._base, text, len(text))
        elif value.kind == Kind.COMPOUND_LITERAL_EXPR:
            made = self.classes.of(value.type)()
            self._fill(made, Member(_WHOLE, type(made), 0), operands[-1])
            self._base = made
        elif value.kind == Kind.DECL_REF_EXPR and value.referenced.kind == Kind.VAR_DECL:
            self._base = self.object_of(value.referenced)
        elif value.kind == Kind.DECL_REF_EXPR:
            return self._symbol(value.referenced)
        elif value.kind == Kind.ARRAY_SUBSCRIPT_EXPR:
            return self._indexed(operands, 1)
        elif value.kind == Kind.MEMBER_REF_EXPR:
            return self._member(value, operands[0])
        elif _is_operator(value, "Unary", _DEREFERENCE):
            return self._address(operands[0])
        else:
            raise Unsupported("its initialiser has an address of a kind that is not supported")
        return ctypes.addressof(self._base)

    def _member(self, value: Cursor, base: Cursor) -> int:
        is_arrow = kind_of(plain(base.type)) == "POINTER"
        cls = self.classes.of(plain(base.type).get_pointee() if is_arrow else base.type)
        start = self._address(base) if is_arrow else self._place(base)
        if value.spelling.isidentifier():
            path = next(self._paths_to(cls, value.spelling))
        else:
            inner = self.classes.of(value.type)
            path = [[member.cls for member in self.classes.members[cls]].index(inner)]
        return start + self._part(Member(_WHOLE, cls, 0), path).position // 8


def symbol_of(cursor: Cursor) -> str:
    """A header may give a declaration another name in the library."""
    labels = (c.spelling for c in children_of(cursor) if c.kind == Kind.ASM_LABEL_ATTR)
    return str(next(labels, cursor.spelling))


def _is_operator(value: Cursor, arity: str, number: int) -> bool:
    return bool(ask(f"getCursor{arity}OperatorKind", value) == number)


def _is_aggregate(place: Member) -> bool:
    return issubclass(place.cls, (ctypes.Array, *RECORDS)) and not hasattr(place.cls, "_is_number_")


def _is_text_for(place: Member, value: Cursor) -> bool:
    """Where a string is an address, and not an array's items, it has been made a pointer."""
    is_array = issubclass(place.cls, ctypes.Array) and _is_aggregate(place)
    is_text = bare(value).kind == Kind.STRING_LITERAL and kind_of(plain(value.type)) in ARRAYS
    return is_array and is_text and issubclass(place.cls._type_, ctypes._SimpleCData)


def _number(value: Cursor) -> int | float:
    if (number := number_in(value)) is None:
        raise Unsupported("its initialiser has a value of a kind that is not supported")
    return number
