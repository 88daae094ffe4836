"""Finds an order of fields that would need less padding."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

from unboxed.layouts.c import CArray, CField, CRecord, CType, c_layout
from unboxed.layouts.engine import Layout, Layouts, align_up
from unboxed.layouts.target import Target


class Reordering(NamedTuple):
    fields: tuple[str, ...]
    size: int


def smaller_order(layouts: Layouts, layout: Layout) -> Reordering | None:
    """With the most aligned first, there is no padding between fields."""
    if layout.form is not None:
        return None
    fields = {str(name): layouts.of(part.type) for name, part in layout.parts.items()}
    size = align_up(sum(field.size for field in fields.values()), layout.align)
    names = sorted(fields, key=lambda name: -fields[name].align)
    return Reordering(tuple(names), size) if names and size < layout.size else None


def smaller_c_order(held: CType, target: Target) -> Reordering | None:
    """Neighbouring bit-fields move together, and a flexible array stays last."""
    if not isinstance(held, CRecord) or held.is_union:
        return None
    runs: list[list[CField]] = []
    for are_bits, run in itertools.groupby(held.fields, lambda field: field.width is not None):
        group = list(run)
        runs += [group] if are_bits else [[field] for field in group]

    def rank(run: list[CField]) -> int:
        if isinstance(run[0].type, CArray) and not run[0].type.count:
            return 0
        return -c_layout(replace(held, fields=tuple(run), align=0), target).align

    fields = tuple(field for run in sorted(runs, key=rank) for field in run)
    size = c_layout(replace(held, fields=fields), target).size
    names = tuple(field.name for field in fields if field.name)
    return Reordering(names, size) if size < c_layout(held, target).size else None
