"""`prange`: how its turns are cut into shares, and how the shares' results are put together."""

from __future__ import annotations

from typing import Any

from unboxed import threads
from unboxed.frontend.registry import Known, helper, implements, inlined, intrinsic, model, outlined
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Value
from unboxed.lib.containers.lists import list_of_size, list_put
from unboxed.passes.parallel.marks import SHARES, TRUSTED_SHARES, TURN
from unboxed.runtime import machine
from unboxed.runtime.machine import exactly
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import (
    MISSING,
    comptime,
    for_each_member,
    gather,
    has_special,
    operate,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import NONE, Record, Static

# A short range is cut into single turns, and a long one into shares of a few hundred or more.
_FEW_SHARES, _MOST_SHARES, _TURNS_IN_A_SHARE = 128, 1024, 256
# Each share has its own copy of an array that is a total, and these are all the items they get.
_ITEMS_IN_PARTS, _FEWEST_PARTS = 1 << 20, 8


@implements(threads.prange)
@helper
@inlined
def parallel_range(first: Any, stop: Any = MISSING, step: Known = 1, /) -> Any:
    return _marked(range(first) if stop is MISSING else range(first, stop, step), SHARES)


@inlined
def kernel_range(count: int) -> Any:
    """As `prange`, but turns may store numbers wherever they like. Memory stays safe."""
    return _marked(range(count), TRUSTED_SHARES)


@inlined
def _marked(span: Any, kind: Known) -> Any:
    return record(
        range,
        start=span.start,
        stop=span.stop,
        step=span.step,
        _unit_static=span._unit_static,
        _parallel_static=kind,
        _library_static=kind == TRUSTED_SHARES,
    )


@helper
def last_item(span: Any) -> Any:
    return span[-1]


@intrinsic
def mark(t: Translator, name: Value, value: Value) -> None:
    t.emit(ops.KEEP, NONE, value, attr=t.known(name))


class _Share:
    """Some of a range's turns. If its step is 1, they are counted by their items."""


@model(_Share)
class _ShareMethods:
    def __start__(self: Any) -> Any:
        return self._low

    def __more__(self: Any, at: int) -> Any:
        return at < self._high

    @inlined
    def __item__(self: Any, at: int) -> Any:
        span = self._span
        item = at if span._unit_static == 1 else machine.add(span.start, machine.mul(at, span.step))
        mark(TURN, item)
        return item

    def __advance__(self: Any, at: int) -> Any:
        return exactly("add", at, 1)


@intrinsic
def _call_body(t: Translator, body: Value, share: Value, inputs: Value) -> Value:
    """The inputs that were constants stay so."""
    assert isinstance(inputs.type, Record)
    values = [
        Const(held, held.value) if isinstance(held, Static) else t.extract(inputs, name)
        for name, held in zip(inputs.type.names, inputs.type.items, strict=True)
    ]
    if callable(t.known(body)):
        return t.call(body, [share, *values])
    return t.call_specialised(t.known(body), [share, *values])


_returns_nothing = comptime(
    lambda body: not (callable(body) or body.is_comprehension or body.reductions or body.kept)
)


@helper
@inlined
def run_shares(body: Any, span: Any, inputs: Any, most: int) -> Any:
    if span._parallel_static == SHARES:
        gather(SHARES, type_of(None))
    turns = len(span)
    count = min(turns, most, max(_FEW_SHARES, turns // _TURNS_IN_A_SHARE))
    results = () if _returns_nothing(body) else list_of_size(count)
    if count:
        job = record(
            _Job,
            _body=body,
            _span=span,
            _inputs=inputs,
            _results=results,
            _turns=turns,
            _each=machine.div(turns, count),
            _longer=machine.rem(turns, count),
        )
        _run_each_share(count, job)
    return results


class _Job:
    """The first `_longer` shares have one more turn than `_each`."""


@outlined
def _run_each_share(count: int, job: Any) -> None:
    """`passes.parallel` knows this function's parameters, and that it makes one call."""
    mark(job._span._parallel_static, count)
    for number in range(count):
        _run_share(number, job)


@outlined
def _run_share(number: int, job: Any) -> None:
    span = job._span
    low = machine.add(machine.mul(number, job._each), min(number, job._longer))
    if span._unit_static == 1:
        low = machine.add(low, span.start)
    high = machine.add(machine.add(low, job._each), int(number < job._longer))
    result = _call_body(job._body, record(_Share, _span=span, _low=low, _high=high), job._inputs)
    if not _returns_nothing(job._body):
        list_put(job._results, number, result)


@comptime
def _family(cls: type) -> str:
    if cls.__module__ == "numpy":
        return "array" if cls.__name__ == "ndarray" else "number"
    if cls in (str, bytes, list, tuple):
        return "sequence"
    return "number" if cls in (int, float, complex) else cls.__name__ if cls is bool else "other"


@helper
@inlined
def most_shares(totals: Any) -> Any:
    items = 1
    for total in unroll(totals):
        items += for_each_member(_items_in, total)
    return max(_FEWEST_PARTS, min(_MOST_SHARES, _ITEMS_IN_PARTS // items))


@inlined
def _items_in(total: Any) -> Any:
    return total.size if _family(type(total)) == "array" else 0


@helper
@inlined
def start_part(how: Known, form: Known, total: Any) -> Any:
    """What one share starts from. It has the total's type, so that NumPy promotes as it would."""
    return for_each_member(_start_part, total, how, form)


@inlined
def _start_part(total: Any, how: Known, form: Known) -> Any:
    if how != "add" and how != "mul" and how != "and" and how != "or" and how != "xor":
        return total
    family = _family(type(total))
    if family != "number" and family != "bool" and form != "left" and form != "in place":
        if family != "array" or form == "mixed":
            unsupported("in `prange`, a total of type {} that is not always on the left", total)
    if how != "add" and how != "mul":
        return operate(how, total, total)
    if family == "bool":
        return how == "mul"
    if family == "number":
        return _neutral(type(total), how)
    if family == "array":
        part = total.copy()
        part.fill(0 if how == "add" else 1)
        return part
    if family == "sequence" and how == "add":
        return type(total)()
    if family == "sequence" or has_special(total, "__iadd__" if how == "add" else "__imul__"):
        unsupported("in `prange`, this way of building a total of type {}", total)
    return record(_Nothing, _class_static=type(total))


@inlined
def _neutral(cls: Any, how: Known) -> Any:
    if how == "mul":
        return cls(1)
    return -0.0 if cls is float else cls(0)


class _Nothing:
    """A part that has had nothing folded into it, of a class whose zero we do not know."""


@model(_Nothing)
class _NothingMethods:
    def __add__(self: Any, first: Any) -> Any:
        if type(first) is not self._class_static:
            unsupported("in `prange`, folding a {} into a total of another class", first)
        return first

    __mul__ = __add__

    def __sub__(self: Any, first: Any) -> Any:
        unsupported("in `prange`, subtracting a {} from a total", first)


@helper
@inlined
def fold_part(how: Known, in_place: Known, total: Any, part: Any) -> Any:
    if how == "all":
        return total and part
    if how == "any":
        return total or part
    if isinstance(part, _Nothing) or (isinstance(part, bool) and (how == "add" or how == "mul")):
        return total  # no turn of this share has touched it
    return operate(how, total, part, in_place)


@helper
def join_lists(parts: Any) -> Any:
    whole: Any = []
    for part in parts:
        whole.extend(part)
    return whole


@helper
def join_sets(parts: Any) -> Any:
    whole: Any = set()
    for part in parts:
        whole.update(part)
    return whole


@helper
def join_dicts(parts: Any) -> Any:
    whole: Any = {}
    for part in parts:
        whole.update(part)
    return whole


# These stand for a builtin that is given a generator expression, which is `items(span)`.


@helper
def parallel_items(consume: Any, items: Any, span: Any, /, **options: Any) -> Any:
    return consume(join_lists(run_shares(_listed, span, (items,), _MOST_SHARES)), **options)


def _listed(share: Any, items: Any) -> Any:
    return [item for item in items(share)]


@helper
def parallel_sum(consume: Any, items: Any, span: Any, /, start: Any = 0) -> Any:
    parts = run_shares(_summed, span, (items, start), most_shares((start,)))
    return sum((part for part in parts if not isinstance(part, _Nothing)), start)


def _summed(share: Any, items: Any, start: Any) -> Any:
    return sum(items(share), start_part("add", "left", start))


@helper
def parallel_extreme(
    choose: Any, items: Any, span: Any, /, *, key: Any = None, default: Any = MISSING
) -> Any:
    parts = run_shares(_chosen, span, (items, choose, key), _MOST_SHARES)
    scored = [pair for part in parts for pair in part if pair is not None]
    if not scored:
        return choose((pair[1] for pair in scored), default=default)
    return choose(scored, key=_score)[1]


def _score(pair: Any) -> Any:
    return pair[0]


def _chosen(share: Any, items: Any, choose: Any, key: Any) -> Any:
    """The first NaN if the share starts with one, which wins only if nothing at all came before
    it, and the best of the rest. Each comes after its score."""
    leading = best = None
    for item in items(share):
        score = item if key is None else key(item)
        if best is not None:
            if score > best[0] if choose is max else score < best[0]:
                best = score, item
        elif not for_each_member(_is_nan, score):
            best = score, item
        elif leading is None:
            leading = score, item
    return leading, best


@inlined
def _is_nan(value: Any) -> Any:
    return _family(type(value)) == "number" and value != value


@helper
@inlined
def is_ordered(value: Any) -> Any:
    return not for_each_member(_is_nan, value)
