"""A file for `unboxed build --python`."""

import functools
from collections.abc import Sequence


class Uneven(ValueError):
    pass


@functools.cache
def paths(n: int) -> int:
    return 1 if n < 2 else paths(n - 1) + paths(n - 2)


def shown(x: float) -> tuple[str, ...]:
    return repr(x), f"{x:.3}", f"{x:g}", f"{x:#.4G}", f"{x:.0e}", f"{x:.25f}", f"{x:#}"


def halve(values: list[int], /, by: int = 2, *, strict: bool = False) -> int | None:
    """Divides in place."""
    for at, value in enumerate(values):
        if strict and value % by:
            raise Uneven(f"{value} leaves {value % by}")
        values[at] = value // by
    return values[0] if values else None


def pairs(words: Sequence[tuple[str, bytes]], glue: str) -> list[tuple[str, int]]:
    return [(word + glue, len(data)) for word, data in words]


def tally(counts: dict[str, int | float], seen: set[str]) -> dict[str, frozenset[str] | int]:
    for name in counts:
        counts[name] += name in seen
    return {"size": len(counts), "new": frozenset(seen - set(counts))}


def add_rows(total: list[int], rows: list[list[int]]) -> None:
    for row in rows:
        total[0] += row[0]
