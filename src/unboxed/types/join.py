"""The least type that holds the values of two others.

Immutable values can be converted, so tuples and records join item by item. Mutable ones cannot, so
two instances of a class that meet are merged into one type, here and everywhere else.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from unboxed.errors import CompileError
from unboxed.types.model import ITEMS, NEVER, Instance, Record, Type, Variable, union_of

_MOST_VARIANTS = 12
MOST_MEMBERS = 1024


def join(a: Type, b: Type) -> Type:
    if a is b or b is NEVER or a == b:
        return a
    members = dict(a.by_key)
    for member in b.members:
        known = members.get(member.key)
        members[member.key] = member if known is None else _join_alike(known, member)
    if len(members) > MOST_MEMBERS:
        raise CompileError(
            f"more than {MOST_MEMBERS:,} types meet here",
            "make one class of those that differ only in their data.",
        )
    if members == a.by_key:
        return a
    if len(members) > _MOST_VARIANTS:
        _limit_variants(members.values())
    return union_of(members.values())


def _limit_variants(members: Iterable[Type]) -> None:
    """A loop can raise an array's rank, and so its type, without end. Functions are finite."""
    counts = Counter(
        m.cls for m in members if isinstance(m, Record) and "__call__" not in vars(m.cls)
    )
    for cls, count in counts.items():
        if count > _MOST_VARIANTS:
            raise CompileError(
                f"more than {_MOST_VARIANTS} kinds of {cls.__name__} meet here",
                "keep the rank and the dtype the same each time that this runs.",
            )


def _join_alike(a: Type, b: Type) -> Type:
    if a == b:
        return a
    if isinstance(a, Instance) and isinstance(b, Instance):
        return merge(a, b)
    if isinstance(a, Record) and isinstance(b, Record) and len(a.items) == len(b.items):
        return a.with_items(map(join, a.items, b.items))
    # What is left is tuples of different lengths, which become one of unknown length.
    boxed = next((t for t in (a, b) if isinstance(t, Instance)), Instance(tuple, frozen=True))
    for side in (a, b):
        if isinstance(side, Record):
            for item in side.items:
                widen(boxed.field(ITEMS), item)
    return boxed


def merge(a: Instance, b: Instance) -> Instance:
    for name in [*a.fields, *b.fields]:
        a.field(name), b.field(name)
    kept, lost = sorted((a.root, b.root), key=lambda instance: instance.serial)
    if kept is lost:
        return kept
    pairs = list(lost.fields.items())
    lost.merged_into = kept
    kept.absorbed += [lost.serial, *lost.absorbed]
    kept.initials += [initial for initial in lost.initials if initial not in kept.initials]
    kept.shape.readers |= lost.shape.readers
    for name, other in pairs:
        widen(kept.field(name), other.type)
        variable = kept.field(name)
        if variable.type != other.type:
            other.notify()
        if variable.written != other.written:
            variable.written = True
            kept.root.shape.notify()
        variable.readers |= other.readers
    return kept


def widen(variable: Variable, found: Type) -> None:
    """Let `variable` hold values of type `found` too."""
    while True:
        before = variable.type
        joined = join(before, found)
        if variable.type is before:  # or else a merge inside the join has widened it already
            break
    if joined == before:
        return
    if variable.sealed:
        raise CompileError(f"a field of type {before} cannot hold {found}")
    variable.type = joined
    variable.notify()
