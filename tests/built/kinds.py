"""Enums, unions, dicts, sets and arrays, for `kinds.c` to call."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


class Colour(enum.Enum):
    RED = "r"
    GREEN = "g"

    def other(self) -> "Colour":
        return Colour.RED if self is Colour.GREEN else Colour.GREEN


class Access(enum.IntFlag):
    READ = 1
    HUGE = 1 << 40


@dataclass(frozen=True)
class Circle:
    radius: float
    colour: Colour


def widen(access: Access) -> Access:
    return access | Access.HUGE


def step(value: Circle | int | str | None) -> Circle | int | float | str | None:
    match value:
        case Circle(radius, Colour.RED):
            return radius
        case int():
            return str(value)
        case str():
            return Circle(len(value), Colour.GREEN)
    return 7 if value is None else None


def count(counts: dict[str, int], word: str) -> None:
    counts[word] = counts.get(word, 0) + 1


def invert(names: Mapping[int, str], skipped: frozenset[int]) -> dict[str, set[int]]:
    return {name: {number} for number, name in names.items() if number not in skipped}


def outer(
    row: NDArray[np.float64], scale: np.ndarray[tuple[int, int], np.dtype[np.int16]]
) -> np.ndarray[tuple[int, int], np.dtype[np.float64]]:
    row[0] = row @ row
    return (scale * row).T
