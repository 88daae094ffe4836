"""All the values that an int or an address may take in a parallel loop, as a linear form.

The form's own numbers are computed before the loop, so the arithmetic here emits code. It wraps,
as the program's does, and only `hull` has to mind that.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Value
from unboxed.passes.guards import UNSIGNED
from unboxed.passes.parallel.ahead import Ahead
from unboxed.types import BOOL

_LARGEST = 1 << 56


@dataclass(frozen=True, eq=False)
class Unknown:
    """A number from zero to `most`."""

    most: Value
    #: If each of its values comes in just one turn, the number of the table that says which.
    clock: int = 0


class Hull(NamedTuple):
    low: Value
    high: Value
    is_known: Value


@dataclass(frozen=True, eq=False)
class Span:
    """`base + row * turn`, plus each unknown times its step, if `is_known` turns out true."""

    base: Value
    row: Value
    is_known: Value
    steps: dict[Unknown, Value] = field(default_factory=dict)
    #: Limits that are known apart from the form.
    limits: tuple[Value, Value] | None = None


class Spans:
    def __init__(self, ahead: Ahead, first: Value, last: Value) -> None:
        self.ahead, self.zero, self.true = ahead, ahead.value(0), ahead.value(True)
        #: The turns that are being considered.
        self.first, self.last = first, last
        self._quotients: dict[object, Unknown] = {}

    def exactly(self, value: Value | int) -> Span:
        return Span(self.ahead.value(value), self.zero, self.true)

    def between(self, low: Value | int, high: Value | int, step: int = 1) -> Span:
        ahead = self.ahead
        most = ahead.greatest(ahead.sub(high, low), 0)
        if step > 1:
            most = ahead.emit(ops.DIV, most.type, most, step)
        steps = {} if most is self.zero else {Unknown(most): ahead.value(step)}
        return replace(self.exactly(low), steps=steps)

    def given(self, span: Span, *conditions: Value) -> Span:
        return replace(span, is_known=self.ahead.all(span.is_known, *conditions))

    def is_fixed(self, span: Span) -> bool:
        return span.row is self.zero and not span.steps

    def _span(self, base: Value, row: Value, known: Value, steps: dict[Unknown, Value]) -> Span:
        return Span(
            base, row, known, {u: step for u, step in steps.items() if step is not self.zero}
        )

    def _combined(self, a: Span, b: Span, combine: ops.Op | Value, is_known: Value) -> Span:
        """Each number of one form with that of the other, by an operation or a condition."""

        def both(x: Value, y: Value) -> Value:
            if isinstance(combine, Value):
                return self.ahead.choose(combine, x, y)
            return self.ahead.add(x, y) if combine is ops.ADD else self.ahead.sub(x, y)

        steps = {
            unknown: both(a.steps.get(unknown, self.zero), b.steps.get(unknown, self.zero))
            for unknown in a.steps | b.steps
        }
        return self._span(both(a.base, b.base), both(a.row, b.row), is_known, steps)

    def plus(self, a: Span, b: Span) -> Span:
        return self._combined(a, b, ops.ADD, self.ahead.all(a.is_known, b.is_known))

    def minus(self, a: Span, b: Span) -> Span:
        return self._combined(a, b, ops.SUB, self.ahead.all(a.is_known, b.is_known))

    def choose(self, condition: Value, a: Span, b: Span) -> Span:
        return self._combined(a, b, condition, self.ahead.choose(condition, a.is_known, b.is_known))

    def otherwise(self, span: Span | None, wider: Span | None) -> Span | None:
        if span is None or wider is None or span.is_known is self.true:
            return span or wider
        return self.choose(span.is_known, span, wider)

    def times(self, a: Span, b: Span) -> Span:
        """One of them must turn out to be fixed."""
        if self.is_fixed(a) or (not self.is_fixed(b) and a.row is self.zero):
            a, b = b, a
        by, is_one = self.only_value(b)
        mul, is_known = self.ahead.mul, self.ahead.all(a.is_known, is_one)
        steps = {unknown: mul(step, by) for unknown, step in a.steps.items()}
        return self._span(mul(a.base, by), mul(a.row, by), is_known, steps)

    def only_value(self, span: Span) -> tuple[Value, Value]:
        """Its value, and whether it does have just the one."""
        if self.is_fixed(span):
            return span.base, span.is_known
        low, high, is_known = self.hull(span)
        return low, self.ahead.all(is_known, self.ahead.compare("eq", low, high))

    def quotient(self, span: Span, divisor: Span) -> Span:
        """Of numbers that are not negative. Dividing them again gives the same unknown."""
        ahead, (by, is_one), hull = self.ahead, self.only_value(divisor), self.hull(span)
        low, high = (ahead.emit(ops.DIV, by.type, end, ahead.greatest(by, 1)) for end in hull[:2])
        most = ahead.greatest(ahead.sub(high, low), 0)
        key = span.base, span.row, frozenset(span.steps.items()), by
        steps = {self._quotients.setdefault(key, Unknown(most)): ahead.value(1)}
        signs = ahead.compare("ge", hull.low, 0), ahead.compare("gt", by, 0)
        is_known = ahead.all(hull.is_known, is_one, *signs)
        return Span(low, self.zero, is_known, {} if most is self.zero else steps)

    def remainder(self, span: Span, divisor: Span) -> Span:
        """With its quotient, the remainder of a turn's own number still tells turns apart."""
        rest = self.minus(span, self.times(self.quotient(span, divisor), divisor))
        return replace(rest, limits=(self.zero, self.ahead.sub(self.only_value(divisor)[0], 1)))

    def position(self, span: Span | None, length: Span) -> Span:
        """What is known to lie below a length, and to be `span` unless that is negative."""
        ahead, lengths = self.ahead, self.hull(length)
        last = ahead.sub(lengths.high, 1)
        anywhere = self.given(self.between(0, last), lengths.is_known)
        if span is None:
            return anywhere
        low, high, is_known = self.hull(span)
        is_inside = ahead.compare("le", high, last) if span.row is self.zero else self.true
        return self.choose(
            ahead.all(is_known, ahead.compare("ge", low, 0), is_inside), span, anywhere
        )

    def hull(self, span: Span) -> Hull:
        """Its least value and its greatest. Those of a span that may wrap are not known."""
        ahead = self.ahead
        low = high = ahead.add(span.base, ahead.mul(span.row, self.first))
        fits = [span.is_known, self._is_modest(low)]
        turns = span.row, ahead.sub(self.last, self.first)
        for step, most in (turns, *((step, u.most) for u, step in span.steps.items())):
            if (length := ahead.mul(step, most)) is not self.zero:
                overflows = ahead.emit(ops.OVERFLOWS, BOOL, step, most, attr="mul")
                fits += [ahead.negated(overflows), self._is_modest(length)]
                low = ahead.add(low, ahead.least(length, 0))
                high = ahead.add(high, ahead.greatest(length, 0))
        if span.limits:
            low, high = ahead.greatest(low, span.limits[0]), ahead.least(high, span.limits[1])
        return Hull(low, high, ahead.all(*fits))

    def _is_modest(self, value: Value) -> Value:
        moved = self.ahead.emit(ops.CAST, UNSIGNED, self.ahead.add(value, _LARGEST))
        return self.ahead.compare("lt", moved, self.ahead.emit(ops.CAST, UNSIGNED, 2 * _LARGEST))

    def gap(self, a: Span, b: Span) -> Hull:
        """The hull of `a - b`, of which the sign says how they compare."""
        low, high, is_known = self.hull(self.minus(a, b))
        one, other, ahead = self.hull(a), self.hull(b), self.ahead
        if a.limits or b.limits:
            low = ahead.greatest(low, ahead.sub(one.low, other.high))
            high = ahead.least(high, ahead.sub(one.high, other.low))
        return Hull(low, high, ahead.all(is_known, one.is_known, other.is_known))
