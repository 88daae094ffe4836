"""What programs can name. Each keeps only what it uses, and `METHOD` is a generated body."""

import re

_DEFINED = re.compile(r"^(?:def|class) (\w+)|^(\w+) =", re.MULTILINE)


def needed_by(code, prelude):
    """The imports and the paragraphs of a prelude that the code names, or that those name."""
    imports, *paragraphs = prelude.strip().split("\n\n")
    parts = {
        line: set(line.partition("import ")[2].replace(",", "").split())
        for line in imports.splitlines()
    }
    parts |= {text: {"".join(names) for names in _DEFINED.findall(text)} for text in paragraphs}
    kept, fresh = set(), [code]
    while fresh:
        words = set(re.findall(r"[A-Za-z_]\w*", "\n".join(fresh)))
        fresh = [text for text, names in parts.items() if text not in kept and names & words]
        kept.update(fresh)
    return "".join(f"{text}\n" for text in parts if text in kept)


PRELUDE = """
import bisect
import contextlib
import copy
import functools
import gc
import heapq
import itertools
import math
import numpy as np
import unboxed
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import Enum
from typing import Generic, NamedTuple, TypeVar
from unboxed import cuda
from unboxed import prange

def churn(number):
    large = [[number] * 30_000 for _ in range(3)]
    small = [[k] * (k % 7 + 1) for k in range(30)]
    return large[2][-1] ^ small[number % 30][0]

def regrow(cell, turns):
    for turn in range(turns):
        items, cell.items = cell.items, [turn]
        rest, cell.next = cell.next, None
        cell.next = Cell(churn(turn) + len(items), rest)

def side_by_side(function, calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda args: function(*args), calls))

def name_of_usual(error):
    if type(error).__module__.startswith("unboxed") or isinstance(error, RuntimeError):
        raise error
    return type(error).__name__

def looped(cell):
    cell.next.next = cell
    return cell

def holding(cell, items):
    cell.items = items
    return cell

def gather(first, *rest, last=1):
    return first - sum(rest) * last

def echo(total):
    while True:
        try:
            total += yield total
        except LookupError:
            total = -total

@contextlib.contextmanager
def counted(cell):
    try:
        yield cell.value
    except KeyError:
        cell.value -= 5
    finally:
        cell.value += 1

@dataclass(frozen=True)
class Leaf:
    value: int
    def total(self):
        return self.value
    def doubled(self):
        return replace(self, value=self.value * 2)
    def leaves(self):
        yield self.value

@dataclass(frozen=True)
class Marked(Leaf):
    mark: str
    def total(self):
        return super().total() + len(self.mark)

@dataclass(frozen=True)
class Fork:
    left: object
    right: object
    def total(self):
        return self.left.total() - self.right.total()
    def doubled(self):
        return Fork(self.right.doubled(), self.left)
    def leaves(self):
        yield from self.left.leaves()
        yield from self.right.leaves()

@functools.total_ordering
class Tally:
    scale = 2
    def __init__(self, count):
        self.count = count
    @classmethod
    def of(cls, items):
        return cls(len(items))
    def __add__(self, other):
        return Tally(self.count + other * self.scale)
    __radd__ = __add__
    def __iadd__(self, other):
        self.count += other
        return self
    def __eq__(self, other):
        return self.count == other.count
    def __lt__(self, other):
        return self.count < other.count
    def __len__(self):
        return self.count % 4
    def __getitem__(self, at):
        if at >= len(self):
            raise IndexError(at)
        return self.count - at

class Colour(Enum):
    RED = 1
    GREEN = 2
    BLUE = 3

class Box(Generic[TypeVar("T")]):
    def __init__(self, held):
        self.held = held
    def swap(self, new):
        old, self.held = self.held, new
        return old

@dataclass(frozen=True)
class Vec:
    a: int
    b: float
    def __add__(self, other):
        return Vec(self.a + other.a, self.b + other.b)

class Span(NamedTuple):
    low: int
    high: int

class Cell:
    def __init__(self, value, next=None):
        self.value = value
        self.next = next
        self.items = [value]
    def bump(self, by):
        self.value += by
        return self.value
    @property
    def double(self):
        return self.value * 2

class Base:
    def __init__(self, size):
        self.size = size
    def weight(self):
        return self.size
    def act(self, by):
        METHOD

class Left(Base):
    def act(self, by):
        by = super().act(by)
        METHOD

class Right(Base):
    def __init__(self, size, scale):
        super().__init__(size)
        self.scale = scale
    def weight(self):
        return self.scale * super().weight()

class Trouble(ValueError):
    def __init__(self, code=0):
        self.code = code

class Guard:
    def __init__(self, cell, swallows):
        self.cell, self.swallows = cell, swallows
    def __enter__(self):
        self.cell.value += 1
    def __exit__(self, kind, error, trace):
        self.cell.value -= 2 if kind is None else 3
        return self.swallows

class Countdown:
    def __init__(self, left):
        self.left = left
    def __iter__(self):
        return self
    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left
"""
