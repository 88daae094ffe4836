"""Widens the types of shared objects for what a Python function is likely to do with them."""

from __future__ import annotations

import contextlib
import itertools

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.observer import is_static
from unboxed.frontend.registry import intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.boundary.declared import type_declared_by
from unboxed.runtime.reflection import gathered
from unboxed.types import NONE, UNSET, Instance, Record, Type, classes, merge, widen


@unchecked
def expect_changes() -> None:
    _widen_shared(gathered("loaded"))


@intrinsic
def _widen_shared(t: Translator, kinds: Value) -> None:
    mutable = [kind for kind in t.known(kinds) if not (kind.frozen or kind.shape.sealed)]
    for kind in mutable:
        if not is_builtin(kind.cls):
            _expect_attributes(t, kind)
    # Python may put an object wherever one like it could be, and it can have only one type.
    for a, b in itertools.combinations(mutable, 2):
        if a != b and _overlap(t, a, b, frozenset()):
            merge(a, b)


def _expect_attributes(t: Translator, kind: Instance) -> None:
    """One that has no value yet may get what the class has for it, or is annotated with."""
    t.read(kind.root.shape)
    observer, annotations = t.program.observer, classes.annotations_of(kind.cls)
    for name, variable in list(kind.fields.items()):
        if not {UNSET, NONE}.intersection(t.read(variable).members):
            continue
        default = host.read_binding(kind.cls, name)
        if not (is_static(default) or hasattr(default, "__get__")):
            with contextlib.suppress(CompileError):
                widen(variable, observer.observe(default, (kind.cls, name)))
        if name in annotations:
            with contextlib.suppress(CompileError):  # as it may say too little
                widen(variable, type_declared_by(observer, annotations[name], (kind.cls, name)))


def _overlap(t: Translator, a: Type, b: Type, assumed: frozenset[tuple[Type, Type]]) -> bool:
    """Whether the types have a value in common, other than an empty container."""
    if a == b or (a, b) in assumed:
        return bool(a.members)
    if len(a.members) != 1 or len(b.members) != 1:
        return any(_overlap(t, m, n, assumed) for m in a.members for n in b.members)
    if a.key != b.key:
        return False
    if isinstance(a, Record) and isinstance(b, Record):
        parts = list(itertools.zip_longest(a.items, b.items, fillvalue=UNSET))
    elif isinstance(a, Instance) and isinstance(b, Instance):
        common = [name for name in a.fields if name in b.fields]
        parts = [(t.read(a.field(name)), t.read(b.field(name))) for name in common]
    else:
        return True
    return all(_overlap(t, m, n, assumed | {(a, b)}) for m, n in parts)
