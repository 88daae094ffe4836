"""Where an access lies in its array or list, as a polynomial, and when two turns' places meet.

The unknowns are the loop's item, numbers that stay fixed while the loop runs, and numbers that
vary. So `grid[i - 1, j]` is at `item * stride - stride + 8 * varying`.
"""

from __future__ import annotations

import functools
from collections import Counter
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Const, Instr
from unboxed.passes.parallel.facts import Turn
from unboxed.passes.parallel.sharing import Access
from unboxed.passes.parallel.sources import UNCHANGING, Source
from unboxed.types import Instance, Scalar

# An unknown is named by a string, which starts with its kind. What is *common* varies in the same
# way in every turn, and a *walk* is the library's way through a view. The last three differ from
# turn to turn: an inner loop's counter, a number that is read from memory, and anything else.
_ITEM, _FIXED, _COMMON, _WALK, _COUNTER, _READ, _OTHER = "i=*~#@?"
_MOST_TERMS, _DEEPEST = 16, 48

Product = tuple[str, ...]
#: The coefficient of each product of unknowns.
Place = dict[Product, int]
Term = tuple[Product, int]


class Meeting(NamedTuple):
    """Two accesses may touch one item, in turns whose items differ by less than `reach`."""

    #: None if there is no such limit.
    reach: int | None
    #: Whether they are sure to, if the items differ by one.
    is_certain: bool = False


def meeting(write: Place, size: int, other: Place, other_size: int) -> Meeting | None:
    """None unless the places show that turns may meet. The write's depends on the loop's item."""
    gap = _sum(other, write, -1)
    fixed = [term for term in gap.items() if _kinds(term[0]) <= {_FIXED}]
    moving = [term for term in (*write.items(), *other.items()) if _kinds(term[0]) - {_FIXED}]
    row = _row(write)
    if row and row == _row(other):
        within = (term for term in (*moving, *fixed) if _kinds(term[0]).isdisjoint((_ITEM, _WALK)))
        across = [term for term in within if _spans(term, row)]
        distance = gap.get(row[0], 0)
        if any(product != row[0] for product, _ in across):
            reach = None
        elif row[0]:
            reach = abs(distance) // abs(row[1]) + 1
        elif distance % row[1] and max(size, other_size) <= abs(row[1]):
            return None  # they are different parts of a row
        else:
            reach = -(-max(distance + other_size, size - distance) // abs(row[1]))
        if reach == 1:
            return None
        is_sure = gap.keys() <= {row[0]} and _kinds(sum(write, ())) <= {_ITEM, _FIXED, _COMMON}
        is_next = abs(distance) == abs(row[1]) or (not (distance or row[0]) and size > abs(row[1]))
        meets = Meeting(reach, is_sure and is_next and reach is not None)
    else:
        meets = Meeting(None)
    # Nothing that moves can close a gap along another axis, as in `u[t + 1, i]` and `u[t, i - 1]`.
    is_closed = all(any(_spans(part, _factor(term)) for term in moving) for part in fixed)
    return meets if is_closed else None


def has_row(place: Place) -> bool:
    return any(_ITEM in product for product in place)


def may_repeat(place: Place) -> bool:
    """Whether it is like `order[i]` or `i % 7`, and not a run of items or `i // n, i % n`."""
    unknowns = tuple({name for product in place for name in product if name[0] in (_READ, _OTHER)})
    is_chosen = len(unknowns) == 1 or _READ in _kinds(unknowns)
    return is_chosen and _kinds(sum(place, ())).isdisjoint((_ITEM, _WALK, _COUNTER))


def is_counted(place: Place | None) -> bool:
    """Whether an inner loop's counter is all that makes it differ from turn to turn."""
    kinds = _kinds(sum(place or (), ()))
    return _COUNTER in kinds and kinds <= {_COUNTER, _FIXED, _COMMON}


def _kinds(product: Product) -> set[str]:
    return {name[0] for name in product}


def _factor(term: Term) -> Term:
    return tuple(name for name in term[0] if name[0] == _FIXED), term[1]


def _row(place: Place) -> Term | None:
    """How far the place moves from one item to the next, if that is a fixed product."""
    terms = [term for term in place.items() if _ITEM in term[0]]
    if len(terms) != 1 or len(terms[0][0]) != len(_factor(terms[0])[0]) + 1:
        return None
    return _factor(terms[0])


def _spans(term: Term, step: Term) -> bool:
    """Whether a term is a whole number of steps."""
    return Counter(step[0]) <= Counter(term[0]) and term[1] % step[1] == 0


def _sum(a: Place, b: Place, sign: int = 1) -> Place:
    sums = {product: a.get(product, 0) + sign * b.get(product, 0) for product in {**a, **b}}
    return {product: times for product, times in sums.items() if times}


def _product(a: Place, b: Place) -> Place:
    terms = ({tuple(sorted(p + q)): x * y} for p, x in a.items() for q, y in b.items())
    return functools.reduce(_sum, terms, {})


def _traced(source: Source) -> Source:
    """Where it was computed, before it was packed, stored, passed or checked."""
    return source.traced((*UNCHANGING, ops.GET, ops.INDEX, ops.CAST))


def _kind(source: Source, turn: Turn) -> str:
    """The kind of unknown that it is."""
    is_counter = source.value in source.frame.shape.carried
    if turn is Turn.FIXED:
        return _FIXED
    if is_counter and source.frame.is_librarys:
        return _WALK
    if turn is Turn.COMMON:
        return _COMMON
    if source.op in (ops.LOAD, ops.GET_ITEM):
        return _READ
    return _COUNTER if is_counter else _OTHER


class Places:
    """Works out places, and remembers the numbers that it meets on the way."""

    def __init__(self) -> None:
        self._numbers: dict[Source, Place] = {}
        self._names: dict[object, int] = {}

    def of(self, access: Access) -> Place | None:
        """None if the address has been chosen at run time, and cannot be followed."""
        whole = Source(access.frame, access.instr)
        place = self._offset(whole.operand(0), 0)
        if place is None or access.instr.op not in (ops.GET_ITEM, ops.SET_ITEM):
            return place
        return _sum(place, self._distance(whole))

    def _distance(self, step: Source) -> Place:
        """Each level of nested lists is an axis of its own."""
        distance, held = self._number(step.operand(1), 0), step.operand(0).value.type
        is_list = isinstance(held, Instance)
        return _product(distance, self._unknown(_FIXED, held)) if is_list else distance

    def _unknown(self, kind: str, identity: object) -> Place:
        return {(kind + str(self._names.setdefault(identity, len(self._names))),): 1}

    def _offset(self, given: Source, depth: int) -> Place | None:
        source = _traced(given)
        value = source.value
        if depth > _DEEPEST:
            return None
        if source.is_root or (isinstance(value, Instr) and value.op is ops.LOAD):
            return {} if given.fact.turn is Turn.FIXED else None
        if not isinstance(value, Instr) or value.op not in (ops.OFFSET, ops.GET_ITEM):
            if given.fact.turn is Turn.FIXED:
                return self._unknown(_FIXED, source)
            return None if isinstance(value, Instr) else self._walked(source, depth)
        base = self._offset(source.operand(0), depth + 1)
        return None if base is None else _sum(base, self._distance(source))

    def _walked(self, source: Source, depth: int) -> Place | None:
        """An address that a block is given lies some way on from the first that is shared."""
        for given in source.frame.incoming(source.value):
            if (fact := source.frame.fact(given)) and fact.has_shared:
                start = self._offset(source._replace(value=given), depth + 8)
                return None if start is None else _sum(start, self._unknown(_WALK, source))
        return None

    def _number(self, given: Source, depth: int) -> Place:
        source = _traced(given)
        if source not in self._numbers:
            found = self._computed(source, depth) if depth < _DEEPEST else None
            if found is None or len(found) > _MOST_TERMS:
                identity = (source.value.type, source.fields) if source.is_root else source
                found = self._unknown(_kind(source, given.fact.turn), identity)
            self._numbers[source] = found
        return self._numbers[source]

    def _computed(self, source: Source, depth: int) -> Place | None:
        value = source.value
        if source.fact.turn is Turn.OWN:
            return {(_ITEM,): 1}
        if source.fields or not isinstance(value.type, Scalar):
            return None
        if isinstance(value, Const):
            return _sum({}, {(): int(value.value)}) if isinstance(value.value, int) else None
        if not isinstance(value, Instr) or len(value.args) != 2:
            return None
        how = value.attr if value.op in (ops.CHECKED, ops.EXACT) else value.op.name
        if how not in ("add", "sub", "mul"):
            return None
        a, b = (self._number(source.operand(at), depth + 1) for at in (0, 1))
        return _product(a, b) if how == "mul" else _sum(a, b, 1 if how == "add" else -1)
