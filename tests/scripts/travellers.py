"""Pickles some calls, or prints their answers. All that they use is defined in `__main__`."""

from __future__ import annotations

import enum
import functools
import importlib
import math
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import unboxed

PASSWORD = "not for the pickle"
Name = str
SCALE, log = 3, []


class Colour(enum.Enum):
    RED = 1


class Pair(NamedTuple):
    a: int
    b: float = 2.0


class Shape(Protocol):
    def area(self) -> float: ...


@dataclass(frozen=True, order=True)
class Square:
    side: float

    def area(self):
        return self.side**2


@dataclass(slots=True)
class Disc:
    radius: float
    tags: list[str] = field(default_factory=list)

    def area(self):
        return math.pi * self.radius**2


class Speck:
    """Only the instance of `Bag` leads here."""

    def area(self):
        return 0.5


@unboxed.jit
class Bag:
    def __init__(self):
        self.shapes: list[Shape] = [Square(1.0)]
        self.weights: dict[Name, float] = {}

    def weigh(self, weight):
        self.weights = {"all": weight}
        return self.weights

    def area(self):
        return sum(shape.area() for shape in self.shapes)


@unboxed.python
def grown(square: Square) -> Square:
    return Square(square.side + 1)


@unboxed.jit
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@unboxed.jit
@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@unboxed.jit
def survey(shapes: list[Shape]):
    def area(shape: Shape) -> float:
        return shape.area()

    log.append(len(shapes))
    return (
        sum(area(shape) for shape in shapes) * SCALE * factorial(3),
        [isinstance(shape, Square) for shape in shapes],
        (Pair(1)._replace(a=2).b, Colour.RED.name, Disc(1.0) == Disc(1.0, [])),
        grown(replace(Square(1.0), side=3.0)) < Square(5.0),
    )


def adder(k):
    return unboxed.jit(lambda x: x + k + len(log))


if __name__ == "__main__":
    bag = Bag()
    bag.shapes.append(Speck())
    calls = [
        (survey, [Square(2.0), Disc(1.0)]),
        (adder(3), 1),
        (fibonacci, 30),
        (unboxed.jit(Square(3.0).area),),
        (bag.weigh, 2.5),
        (bag.area,),
    ]
    if sys.argv[1:]:
        Path(sys.argv[2]).write_bytes(importlib.import_module(sys.argv[1]).dumps(calls))
    else:
        print([function(*args) for function, *args in calls])
