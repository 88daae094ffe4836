"""A file for `unboxed build`, which `sample.c` calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class Vec:
    x: float
    y: float

    def __post_init__(self):
        if self.x != self.x:
            raise ValueError("x is not a number")

    def scaled(self, k: float) -> "Vec":
        return Vec(self.x * k, self.y * k)


class Entry(NamedTuple):
    signed: bool
    name: str
    place: Vec


class Overdrawn(ArithmeticError):
    pass


class Account:
    def __init__(self, balance: int) -> None:
        self.history = [balance]

    def spend(self, amount: int) -> int:
        if amount > self.history[-1]:
            raise Overdrawn(f"{amount - self.history[-1]} short")
        self.history.append(self.history[-1] - amount)
        return self.history[-1]


class _Link:
    def __init__(self, value, other=None):
        self.value, self.other = value, other


class Drawable(Protocol):
    def draw(self) -> str: ...


SQUARES = [n * n for n in range(5000)]
TABLES = {"squares": SQUARES, "none": []}
VOWELS = frozenset("aeiou")
RING = _Link(1, _Link(2))
RING.other.other = RING
calls = 0


def tally(n: int) -> tuple[int, int, int, bool]:
    """Uses globals: */ shared, cyclic and rebound."""
    global calls
    calls += 1
    SQUARES[n] += 1
    return calls, TABLES["squares"][n], RING.other.other.other.value, "aeiobcd"[n % 7] in VOWELS


def rename(entry: Entry, name: str, *, flip: bool) -> Entry:
    return Entry(entry.signed != flip, f"{name}:{entry.name}:{len(name)}", entry.place)


def double(values: list[float], grow: bool) -> None:
    for at in range(len(values)):
        values[at] *= 2
    if grow:
        values.append(0.0)


def longer(words: Sequence[str], size: int | None) -> list[str]:
    return [word for word in words if size is None or len(word) > size]


def find(data: bytes, byte: int) -> int | None:
    return data.index(byte) if byte in data else None


def richer(a: Account, b: Account | None) -> Account | None:
    return a if b is not None and a.history[-1] > b.history[-1] else None


def _depth(n):
    return 0 if n == 0 else _depth(n - 1) * 3 % 7 + 1


def trouble(kind: int, n: int) -> int:
    if kind == 0:
        return 7 // n
    if kind == 1:
        return n * n
    if kind == 2:
        return _depth(n)
    if kind == 3:
        return len([n] * n)
    if kind == 4:
        return TABLES[str(n)][0]
    if kind == 5:
        return int("12" if n else "1_2")
    if kind == 6:
        return None
    try:
        return _depth(n) // (n - 3)
    except ArithmeticError as error:
        print("caught", repr(error)[:17], 0.5)
    except RecursionError as error:
        print("caught", error)
    return -1


def show(shape: Drawable) -> str:
    return shape.draw()


class Field(Protocol):
    def at(self, place: Vec, scale: float = 2.0) -> float | None: ...
    def done(self, well: bool) -> None: ...


class _Flat:
    def at(self, place, scale=2.0):
        return scale

    def done(self, well):
        pass


def survey(field: Field, steps: int) -> float:
    total = 0.0
    for one in (field, _Flat()):
        for step in range(steps):
            total += (one.at(Vec(step, 1.0)) or 0.0) + (one.at(scale=3, place=Vec(1.0, 1.0)) or 0.0)
        one.done(total > 0)
    return total


def untyped(x):
    return x
