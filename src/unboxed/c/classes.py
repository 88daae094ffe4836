"""The ctypes class for each of clang's types."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

from unboxed.c import by_value
from unboxed.c.parsing import Kind, Unsupported
from unboxed.c.placing import INTEGERS, Member, set_fields
from unboxed.c.reading import (
    ARRAYS,
    FUNCTIONS,
    SIGNED,
    UNSIGNED,
    Reader,
    key_of,
    kind_of,
    name_of,
    plain,
    record_on,
)
from unboxed.layouts.c import CRecord, c_layout
from unboxed.layouts.declarations import ORIGINS, RECORDS, Origin, own_fields

_CHARACTERS = ("CHAR_S", "CHAR_U")
_SCALARS: dict[str, Any] = {
    "BOOL": ctypes.c_bool,
    "FLOAT": ctypes.c_float,
    "DOUBLE": ctypes.c_double,
}
_SCALARS |= dict.fromkeys(_CHARACTERS, ctypes.c_char)


class Classes:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        #: The named fields of each record that is complete.
        self.members: dict[type, list[Member]] = {}
        self._records: dict[int, Any] = {}
        self._unfinished: set[type] = set()
        self._pointed_to: list[Any] = []

    def of(self, written: Any) -> Any:
        """The class, with all that it points to made complete too."""
        cls = self._class(written)
        while self._pointed_to:
            try:
                self._class(self._pointed_to.pop())
            except Unsupported:
                continue  # a pointer to it is still of use
        return cls

    def _class(self, written: Any) -> Any:
        held = plain(written)
        kind, size = kind_of(held), held.get_size()
        if kind in _SCALARS:
            return _SCALARS[kind]
        if (kind in SIGNED or kind in UNSIGNED) and size <= 8:
            return INTEGERS[size, kind in SIGNED]
        if kind == "LONGDOUBLE" and (size == 8 or self.reader.source.is_native):
            return ctypes.c_double if size == 8 else ctypes.c_longdouble
        if kind in ARRAYS:
            return self._class(held.element_type) * max(0, held.get_array_size())
        if kind == "POINTER":
            is_native = self.reader.source.is_native
            return self._pointer(plain(held.get_pointee())) if is_native else INTEGERS[size, False]
        if kind in FUNCTIONS:
            signature = self.signature(held)
            return (ctypes.CFUNCTYPE if suits_ctypes(signature) else by_value.prototype)(*signature)
        if kind == "RECORD":
            return self._record(held) if size >= 0 else self._shell(held)
        self.reader.type_of(written)  # which refuses what has no layout
        return _bytes_of_number(size)

    def _pointer(self, target: Any) -> Any:
        kind = kind_of(target)
        if kind in _CHARACTERS and target.is_const_qualified():
            return ctypes.c_char_p
        if kind == "RECORD":
            self._pointed_to.append(target)
            return ctypes.POINTER(self._shell(target))
        try:
            if kind not in FUNCTIONS:
                return ctypes.POINTER(self._class(target))
            if kind == "FUNCTIONPROTO" and not target.is_function_variadic():
                return self._class(target)
        except Unsupported:
            pass
        return ctypes.c_void_p

    def signature(self, function: Any) -> list[Any]:
        """The class of the result, or None, and then those of the arguments."""
        function = plain(function)
        result = plain(function.get_result())
        arguments = function.argument_types() if kind_of(function) == "FUNCTIONPROTO" else ()
        returned = None if kind_of(result) == "VOID" else self._passed(result)
        return [returned, *map(self._passed, arguments)]

    def _passed(self, written: Any) -> Any:
        cls = self._class(written)
        if issubclass(cls, ctypes.Array):
            raise Unsupported(f"passing a `{name_of(written)}` by value is not supported")
        if issubclass(cls, RECORDS) and cls not in self.members:
            raise Unsupported(f"`{name_of(written)}` is incomplete, so it cannot be passed")
        return cls

    def _shell(self, held: Any) -> Any:
        if key_of(held) not in self._records:
            cursor = held.get_declaration()
            base: Any = ctypes.Union if cursor.kind == Kind.UNION_DECL else ctypes.Structure
            name = name_of(cursor.type).removeprefix("struct ").removeprefix("union ")
            self._records[key_of(held)] = type(base)(name, (base,), {"__module__": "c"})
        return self._records[key_of(held)]

    def _record(self, held: Any) -> Any:
        cls, reader = self._shell(held), self.reader
        if cls in self.members:
            return cls
        if cls in self._unfinished:
            raise Unsupported(f"`{name_of(held)}` is used by value inside itself")
        record = reader.type_of(held)
        assert isinstance(record, CRecord)
        layout = c_layout(record, reader.target)
        self._unfinished.add(cls)
        try:
            members = [
                Member(field, self._member(cursor.type, field.width), position)
                for field, cursor, position in zip(
                    record.fields, held.get_fields(), layout.positions, strict=True
                )
                if field.name
            ]
        finally:
            self._unfinished.discard(cls)
        set_fields(cls, members, list(self._promoted(members)), layout)
        self.members[cls] = members
        again = functools.partial(record_on, reader.source, held.get_declaration().get_usr())
        ORIGINS[cls] = Origin(reader.source.triple, record, again)
        return cls

    def _member(self, written: Any, width: int | None) -> Any:
        if width is None:
            return self._class(written)
        if written.get_size() > 8:
            raise Unsupported(f"a bit-field of `{name_of(written)}` is not supported")
        return INTEGERS[written.get_size(), kind_of(plain(written)) in SIGNED]

    def _promoted(self, members: list[Member]) -> Iterator[Member]:
        for outer in (member for member in members if member.field.anonymous):
            inner = self.members[outer.cls]
            for member in (*inner, *self._promoted(inner)):
                if not member.field.anonymous:
                    yield member._replace(position=outer.position + member.position)


@functools.cache
def _bytes_of_number(size: int) -> Any:
    """The class of a number that ctypes has none for, such as an `__int128`."""
    plain_bytes: Any = ctypes.c_ubyte * size
    return type(plain_bytes)(f"number_of_{size}_bytes", (plain_bytes,), {"_is_number_": True})


def suits_ctypes(signature: list[Any]) -> bool:
    """Whether ctypes itself would make the call as C does."""
    return all(map(_passes_by_value, filter(None, signature)))


def _passes_by_value(cls: Any) -> bool:
    if issubclass(cls, ctypes.Array):
        return cls._length_ > 0 and _passes_by_value(cls._type_)
    if not issubclass(cls, RECORDS):
        return True
    fields = [held for _, held, _ in own_fields(cls)]
    if issubclass(cls, ctypes.Union) or hasattr(cls, "_placed_") or ctypes.c_longdouble in fields:
        return False
    return bool(fields) and all(map(_passes_by_value, fields))
