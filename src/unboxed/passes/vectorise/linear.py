"""Ints that change in step with a loop, as sums of products of values. Equal ones compare equal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Const, Value, integer
from unboxed.types import INT

Product = tuple[Value, ...]


@dataclass(frozen=True)
class Linear:
    """Each product has a coefficient. At most one of its factors is an induction."""

    terms: dict[Product, int]

    @staticmethod
    def of(value: Value | int) -> Linear:
        if isinstance(value, Const):
            value = int(value.value)
        return Linear({(value,): 1} if isinstance(value, Value) else {(): value} if value else {})

    def __add__(self, other: Linear) -> Linear:
        sums = Counter(self.terms)
        sums.update(other.terms)
        return Linear({product: times for product, times in sums.items() if times})

    def __sub__(self, other: Linear) -> Linear:
        return self + other * Linear.of(-1)

    def __mul__(self, other: Linear) -> Linear:
        result = Linear({})
        for a, x in self.terms.items():
            for b, y in other.terms.items():
                result += Linear({(*a, *b): x * y})
        return result

    @property
    def constant(self) -> int | None:
        return self.terms.get((), 0) if self.terms.keys() <= {()} else None

    def step(self, steps: Mapping[Value, Linear]) -> Linear:
        """How much it grows from one turn to the next."""
        result = Linear({})
        for product, times in self.terms.items():
            for induction in filter(steps.__contains__, product):
                rest = tuple(factor for factor in product if factor is not induction)
                result += Linear({rest: times}) * steps[induction]
        return result

    def emit(self, builder: Builder, current: Mapping[Value, Value] | None = None) -> Value:
        total: Value = integer(0)
        for product, times in self.terms.items():
            term: Value = integer((times + (1 << 63)) % (1 << 64) - (1 << 63))
            for factor in product:
                term = builder.emit(ops.MUL, INT, (current or {}).get(factor, factor), term)
            total = builder.emit(ops.ADD, INT, term, total)
        return total
