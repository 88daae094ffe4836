"""Notices when running a function on copies has changed what it computes."""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library.floats import (
    Cursor,
    arrays,
    count_floats,
    mapped_arguments,
    new_buffer,
    read,
    sort,
    write,
)
from unboxed.frontend.registry import cold
from unboxed.runtime.reflection import fatal, for_each_member, has_identity, unroll


def floats_of(value: Any) -> Any:
    values = new_buffer(count_floats((value,)))
    mapped_arguments((value,), write, Cursor(values), False)
    return Cursor(values)


def are_equal(first: Any, second: Any) -> Any:
    is_same = first.room == second.room
    for at in range(first.room if is_same else 0):
        a, b = read(0.0, first, at), read(0.0, second, at)
        is_same &= a == b or (a != a and b != b)
    return is_same


def check_apart(primals: Any, copies: Any, originals: Any, given: Any) -> None:
    """A primal's copy shares no memory with the other arguments. If the primal did, a write through
    either has made the two differ."""
    for at in unroll(len(primals) if len(originals) > 1 else 0):
        for other in unroll(len(originals)):
            if _share(primals[at], originals[other]) and not _share(copies[at], given[other]):
                _check_unchanged(primals[at], copies[at])


def _share(a: Any, b: Any) -> Any:
    return for_each_member(_share_with_any, a, b)


def _share_with_any(a: Any, b: Any) -> Any:
    return for_each_member(_share_members, b, a)


def _share_members(a: Any, b: Any) -> Any:
    if sort(a) == "array" and sort(b) == "array":
        return arrays().may_overlap(a, b)
    is_mutable = sort(a) == "list" or sort(a) == "dict" or sort(a) == "object"
    return is_mutable and type(a) is type(b) and has_identity(a) and has_identity(b) and a is b


@cold
def _check_unchanged(original: Any, given: Any) -> None:
    if not are_equal(floats_of(original), floats_of(given)):
        fatal(
            ValueError,
            "the function writes to memory that two of its arguments share, but a derivative runs "
            "it on a copy of one. Pass that memory once, or copy it first.",
        )
