"""Draws a tree of places as a table, with a bar for the bytes that each one takes."""

from __future__ import annotations

from collections.abc import Iterator

from unboxed.layouts.places import Place, label

_BAR_WIDTH = 32

Row = tuple[Place, int]


def draw(root: Place) -> str:
    scale = max(1, -(-root.size // _BAR_WIDTH))
    table = [("offset", "size", "bytes", "field", "type", "")]
    for place, depth in _rows(root, 0):
        name = "  " * depth + (f"[{place.step}]" if type(place.step) is int else label(place.step))
        notes = place.notes
        if place.bits:
            first, width = place.bits
            span = f"bits {first} to {first + width - 1}" if width > 1 else f"bit {first}"
            notes = (span, *notes)
        bar = _bar(place, root.size, scale)
        table.append((str(place.offset), str(place.size), bar, name, place.type, "; ".join(notes)))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if column < 2 else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    )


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
