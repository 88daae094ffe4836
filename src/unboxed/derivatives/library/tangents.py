"""Checks the tangents and cotangents that the user gives, and puts them in a flat buffer."""

from __future__ import annotations

from collections import deque
from typing import Any

from unboxed.derivatives.library.chains import finish, go_inside
from unboxed.derivatives.library.floats import (
    arrays,
    fields_of,
    is_new,
    mapped,
    part,
    promoted,
    records,
    sort,
    write,
)
from unboxed.frontend.registry import Known, inlined
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import field_names, for_each_member, has_identity, type_of, unroll


def flatten(primals: Any, tangents: Any, cursor: Any) -> None:
    """Put tangents in the places of their primals' floats. None stands for zeros."""
    if len(tangents) != len(primals):
        raise TypeError("there must be one tangent for each argument")
    for at in unroll(len(primals)):
        _flatten(promoted(primals[at]), tangents[at], cursor, True)
        finish(_write_zero, cursor)


@inlined
def _flatten(like: Any, given: Any, cursor: Any, alone: Known = False) -> None:
    for_each_member(_flatten_like, like, given, cursor, alone)


def _flatten_like(like: Any, given: Any, cursor: Any, alone: Known) -> None:
    for_each_member(_flatten_given, given, like, cursor, alone)


def _flatten_given(given: Any, like: Any, cursor: Any, alone: Known) -> None:
    kind = sort(like)
    if given is None or kind == "atom" or kind == "set":
        mapped(like, _write_zero, cursor, False, alone)
    elif kind == "array":
        arrays().flatten(like, given, cursor, alone)
    elif kind == "float":
        if sort(given) != "array" and not hasattr(given, "__float__"):
            raise TypeError("the tangent of a float must be a number")
        write(float(given), cursor, cursor.take(1))
    elif kind == "complex":
        if not hasattr(given, "__float__") and not isinstance(given, complex):
            raise TypeError("the tangent of a complex number must be a number")
        number = complex(given)
        write(number.real, cursor, cursor.take(1))
        write(-number.imag if cursor.conjugates else number.imag, cursor, cursor.take(1))
    elif kind == "list" or isinstance(like, tuple) or kind == "dict":
        _flatten_container(like, given, cursor)
    elif type(given) is not type(like):
        raise TypeError("a tangent must be of the same class as its primal")
    elif kind == "c":
        records().flatten(like, given, cursor, alone)
    elif not has_identity(like):
        _flatten_fields(like, given, _write_zero, cursor)
    elif is_new(like, cursor):
        go_inside(_flatten_fields, like, given, _write_zero, cursor)


def _flatten_fields(like: Any, given: Any, action: Any, cursor: Any) -> None:
    for name in unroll(fields_of(like)):
        _flatten(part(like, name), field(given, name), cursor)


def _flatten_container(like: Any, given: Any, cursor: Any) -> None:
    if not isinstance(given, dict if isinstance(like, dict) else (tuple, list, deque)):
        raise TypeError("a tangent must be the same kind of container as its primal")
    if len(given) != len(like):
        raise TypeError("a tangent must have as many items as its primal")
    if not has_identity(like):
        for at in unroll(len(like)):
            _flatten(part(like, field_names(type_of(like))[at]), given[at], cursor)
    elif is_new(like, cursor):
        go_inside(_flatten_items, like, given, _write_zero, cursor)


def _flatten_items(like: Any, given: Any, action: Any, cursor: Any) -> None:
    for key in like if isinstance(like, dict) else range(len(like)):
        _flatten(promoted(like[key]), given[key], cursor)


def _write_zero(value: float, cursor: Any, at: int) -> Any:
    return write(0.0, cursor, at)
