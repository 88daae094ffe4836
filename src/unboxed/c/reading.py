"""Reads clang's types as the declarations that `layouts.c` lays out."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from unboxed.c.parsing import (
    Cursor,
    Kind,
    Source,
    TypeKind,
    Unsupported,
    ask,
    printed,
    value_type_of,
)
from unboxed.errors import CompileError
from unboxed.layouts.c import LONG_DOUBLE, CArray, CField, CRecord, CScalar, CType, c_layout
from unboxed.layouts.target import target_for

SIGNED = ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "INT128")
UNSIGNED = ("BOOL", "CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "UINT128")
ARRAYS = ("CONSTANTARRAY", "INCOMPLETEARRAY")
FUNCTIONS = ("FUNCTIONPROTO", "FUNCTIONNOPROTO")
RECORD_KINDS = (Kind.STRUCT_DECL, Kind.UNION_DECL)

_OTHERS = {"FLOAT": "float", "DOUBLE": "double", "LONGDOUBLE": LONG_DOUBLE, "POINTER": "ptr"}
_PACKS = (1, 2, 4, 8, 16)
_ALIGNMENT = re.compile(r"__attribute__\(\(aligned|__declspec\(align|_Alignas\(|\[\[gnu::aligned")


def plain(held: Any) -> Any:
    """A type without its typedefs, and an enum as its integer, and `_Atomic T` as `T`."""
    held = held.get_canonical()
    if kind_of(held) == "ATOMIC" and value_type_of(held).get_size() == held.get_size():
        return plain(value_type_of(held))
    return plain(held.get_declaration().enum_type) if kind_of(held) == "ENUM" else held


def kind_of(held: Any) -> str:
    try:
        return str(TypeKind.from_id(held._kind_id).name)
    except ValueError:  # the binding lacks names for some
        return "OTHER"


def key_of(held: Any) -> int:
    """What tells a record from every other in its translation unit."""
    return int(plain(held).get_declaration().type.data[0])


def name_of(held: Any) -> str:
    return re.sub(r"(\w+::)*\((unnamed|anonymous)[^)]*\)", "{...}", held.spelling)


class Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.target = source, target_for(source.triple)
        self.unit = source.checked()
        self._records: dict[int, CRecord] = {}
        self._alignments: dict[str, int] = {}

    def declarations(self, parent: Cursor = None) -> Iterator[Cursor]:
        """All at file scope, which in C includes the records and enums inside records."""
        for cursor in children_of(parent or self.unit.cursor):
            if cursor.kind in RECORD_KINDS:
                yield from self.declarations(cursor)
            yield cursor

    def type_named(self, name: str) -> CType:
        """A typedef, a tag, or any other way that C has to write a type, such as `struct S[3]`."""
        known = {
            cursor.spelling: cursor
            for kinds in ((*RECORD_KINDS, Kind.ENUM_DECL), (Kind.TYPEDEF_DECL,))
            for cursor in self.declarations()
            if cursor.kind in kinds
        }
        if name in known:
            return self.type_of(known[name].type)
        text = f"{self.source.text}\ntypedef __typeof__((__typeof__({name}) *)0) __unboxed_type;"
        try:
            reader = Reader(replace(self.source, text=text))
        except CompileError:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean `{close[0]}`?" if close else ""
            raise Unsupported(f"there is no type `{name}`.{hint}") from None
        *_, last = (cursor for cursor in reader.declarations() if cursor.kind == Kind.TYPEDEF_DECL)
        return reader.type_of(plain(last.type).get_pointee())

    def type_of(self, written: Any) -> CType:
        held = plain(written)
        kind = kind_of(held)
        if kind in SIGNED or kind in UNSIGNED:
            return CScalar(name_of(written), f"i{8 * held.get_size()}", kind in SIGNED)
        if kind in _OTHERS:
            return CScalar(name_of(written), _OTHERS[kind])
        if kind in ARRAYS:
            item = (written if kind_of(written) in ARRAYS else held).element_type
            count = max(0, held.get_array_size())
            return CArray(self.type_of(item), count, flexible=kind == "INCOMPLETEARRAY")
        if kind == "COMPLEX":
            part = self.type_of(held.element_type)
            return CRecord(name_of(written), (CField("real", part), CField("imag", part)))
        if kind != "RECORD":
            raise Unsupported(f"the type `{name_of(written)}` is not supported")
        if held.get_size() < 0:
            raise Unsupported(f"`{name_of(written)}` is incomplete, so it has no layout")
        if key_of(held) not in self._records:
            self._records[key_of(held)] = self._record(held.get_declaration().type)
        return self._records[key_of(held)]

    def _record(self, held: Any) -> CRecord:
        cursor, members = held.get_declaration(), list(held.get_fields())
        attributes = _attributes(cursor)
        record = CRecord(
            name_of(held),
            tuple(self._field(member, at) for at, member in enumerate(members)),
            is_union=cursor.kind == Kind.UNION_DECL,
            align=self._alignment(cursor),
            packed=Kind.PACKED_ATTR in attributes,
        )
        # libclang shows that a `#pragma pack` may be in force, but not its value. So we take the
        # value under which our layout is clang's, and refuse a record for which there is none.
        expected = held.get_size(), held.get_align(), [m.get_field_offsetof() for m in members]
        for pack in (0, *_PACKS) if Kind.UNEXPOSED_ATTR in attributes else (0,):
            found = c_layout(candidate := replace(record, pack=pack), self.target)
            if (found.size, found.align, list(found.positions)) == expected:
                return candidate
        raise Unsupported(f"`{record.name}` is laid out by a rule that is not supported")

    def _field(self, cursor: Cursor, at: int) -> CField:
        held, width = cursor.type, cursor.get_bitfield_width() if cursor.is_bitfield() else None
        anonymous = kind_of(plain(held)) == "RECORD" and bool(
            ask("Cursor_isAnonymousRecordDecl", plain(held).get_declaration())
        )
        is_named = cursor.spelling.isidentifier()
        return CField(
            f"_{at}" if anonymous or not (is_named or width is not None) else cursor.spelling,
            self.type_of(held),
            width,
            anonymous,
            align=self._alignment(cursor),
            packed=Kind.PACKED_ATTR in _attributes(cursor),
            type_align=held.get_align() if held.get_align() != plain(held).get_align() else 0,
        )

    def _alignment(self, cursor: Cursor) -> int:
        """What the attributes of a declaration ask for. Their arguments may be any constants."""
        if Kind.ALIGNED_ATTR not in _attributes(cursor):
            return 0
        text = printed(cursor)
        asked = " ".join(_balanced(text[found.start() :]) for found in _ALIGNMENT.finditer(text))
        if asked not in self._alignments:
            (value,) = self.source.evaluate([f"_Alignof(struct {{ {asked} char c; }})"])
            if not isinstance(value, int):
                raise Unsupported(f"the alignment of `{cursor.spelling}` cannot be read")
            self._alignments[asked] = value
        return self._alignments[asked]


def _attributes(cursor: Cursor) -> list[Any]:
    return [child.kind for child in children_of(cursor) if child.kind.is_attribute()]


def children_of(cursor: Cursor) -> Iterator[Cursor]:
    for child in cursor.get_children():
        try:
            _ = child.kind
        except ValueError:  # the binding lacks names for some attributes
            continue
        yield child


def _balanced(text: str) -> str:
    """The start of the text, as far as the bracket that closes its first."""
    depth = 0
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character in ")]" and not depth:
            return text[: at + 1]
    return text


@functools.lru_cache(maxsize=8)
def _reader(source: Source) -> Reader:
    return Reader(source)


def record_on(source: Source, identity: str, triple: str) -> CRecord:
    """The record that clang knows by `identity`, when the source is read for another target."""
    reader = _reader(Source.of(source.text, triple, source.flags))
    for cursor in reader.declarations():
        if cursor.kind in RECORD_KINDS and cursor.get_usr() == identity:
            try:
                record = reader.type_of(cursor.type)
            except Unsupported as why:
                raise CompileError(f"on {triple}, {why}", "declare it another way.") from None
            assert isinstance(record, CRecord)
            return record
    raise CompileError(f"the source does not declare this record on {triple}", "check its `#if`s.")
