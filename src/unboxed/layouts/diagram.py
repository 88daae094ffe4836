"""Draws a tree of places as a table, with a bar for the bytes that each one takes.

Cache lines are counted as if the value began on one.
"""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterator

from unboxed.layouts.places import Place, label

_BAR_WIDTH, _BAR_COLUMN = 32, 2
_COLOURS = {"#": "#4c78a8", "*": "#f58518", "=": "#9ecae9", "-": "#e45756", ".": "#8882"}

Row = tuple[Place, int]


def draw(root: Place, line: int) -> str:
    table = _table(root, line)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if column < _BAR_COLUMN else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    )


def draw_html(root: Place, line: int) -> str:
    def cell(tag: str, column: int, text: str) -> str:
        content = html.escape(text)
        if tag == "td" and column == _BAR_COLUMN:
            content = "".join(
                f'<span style="background:{_COLOURS[mark]}">{" " * len(list(run))}</span>'
                for mark, run in itertools.groupby(text)
            )
        side = "right" if column < _BAR_COLUMN else "left"
        style = f"text-align:{side};white-space:pre;font-family:monospace"
        return f'<{tag} style="{style}">{content}</{tag}>'

    rows = (
        "".join(cell("td" if number else "th", *numbered) for numbered in enumerate(row))
        for number, row in enumerate(_table(root, line))
    )
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _table(root: Place, line: int) -> list[tuple[str, ...]]:
    scale = max(1, -(-root.size // _BAR_WIDTH))
    table: list[tuple[str, ...]] = [("offset", "size", "bytes", "field", "type", "")]
    reached = 0
    for place, depth in _rows(root, 0):
        name = "  " * depth + (f"[{place.step}]" if type(place.step) is int else label(place.step))
        notes = place.notes
        if place.bits:
            first, width = place.bits
            span = f"bits {first} to {first + width - 1}" if width > 1 else f"bit {first}"
            notes = (span, *notes)
        if place.type and place.size <= line < place.offset % line + place.size:
            notes = (*notes, "crosses a cache line")
        if place.size and place.offset // line > reached:
            reached = place.offset // line
            table.append((str(reached * line), "", "", f"(cache line {reached})", "", ""))
        bar = _bar(place, root.size, scale)
        table.append((str(place.offset), str(place.size), bar, name, place.type, "; ".join(notes)))
    return table


def _rows(parent: Place, depth: int) -> Iterator[Row]:
    if parent.count is not None:
        if parent.count:
            yield from _nested(parent.item(0), depth)
        if parent.count > 1:
            first = parent.parts[0]
            start, size = first.offset + first.size, parent.size - first.size
            yield Place(f"and {parent.count - 1} more", first.type, start, size), depth
        return
    end = parent.offset
    for part in sorted(parent.parts, key=lambda part: part.offset):
        if part.offset > end and part.size:
            yield _padding(end, part.offset), depth
        yield from _nested(part, depth)
        end = max(end, part.offset + part.size)
    if parent.parts and end < parent.offset + parent.size:
        yield _padding(end, parent.offset + parent.size), depth


def _nested(place: Place, depth: int) -> Iterator[Row]:
    yield place, depth
    yield from _rows(place, depth + 1)


def _padding(start: int, end: int) -> Place:
    return Place("(padding)", "", start, end - start)


def _bar(place: Place, size: int, scale: int) -> str:
    is_pointer = any(note.startswith("pointer") for note in place.notes)
    mark = "=" if place.parts else "*" if is_pointer else "#" if place.type else "-"
    return "".join(
        mark if place.size and place.offset - scale < byte < place.offset + place.size else "."
        for byte in range(0, size, scale)
    )
