"""The iterators that transform others. Those that CPython ends at an exception are generators."""

from __future__ import annotations

import itertools
import sys
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined
from unboxed.lib.iteration import same_or_equal, step
from unboxed.lib.mapping import Stepper, iterator, next_that
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.memory import allocate
from unboxed.runtime.reflection import (
    DONE,
    MISSING,
    for_each_member,
    has_special,
    is_fixed,
    is_known,
    pack,
    unroll,
)

_Grouper = type(next(itertools.groupby([0]))[1])
_Tee: Any = type(itertools.tee(())[0])
_NO_END = sys.maxsize
_IS_3_13 = sys.version_info >= (3, 13)


def _is_number(value: Any) -> Any:
    return (
        has_special(value, "__index__")
        or has_special(value, "__int__")
        or has_special(value, "__float__")
        or isinstance(value, complex)
    )


@implements(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    if not (_is_number(start) and _is_number(step)):
        raise TypeError("a number is required")
    counts_ints = isinstance(start, int) and isinstance(step, int) and step == 1
    return allocate(itertools.count, _value=as_index(start) if counts_ints else start, _step=step)


@iterator(itertools.count)
class CountMethods(Stepper):
    def _next(self: Any) -> Any:
        value = self._value
        self._value = value + self._step
        return value


@implements(itertools.repeat)
def repeat(object: Any, times: Any = MISSING) -> Any:
    left = -1 if times is MISSING else max(as_index(times), 0)
    return allocate(itertools.repeat, _item=object, _left=left)


@iterator(itertools.repeat)
class RepeatMethods(Stepper):
    def _next(self: Any) -> Any:
        if self._left == 0:
            return DONE
        self._left -= int(self._left > 0)
        return self._item

    def __remaining__(self: Any) -> Any:
        """How many items a list should make room for at once."""
        return self._left


@implements(itertools.cycle)
def cycle(iterable: Any, /) -> Any:
    return allocate(itertools.cycle, _source=iter(iterable), _saved=[], _at=-1)


@iterator(itertools.cycle)
class CycleMethods(Stepper):
    def _next(self: Any) -> Any:
        if self._at < 0:
            item = step(self._source)
            if item is not DONE:
                self._saved.append(item)
                return item
            self._at = 0
        if not self._saved:
            return DONE
        at = self._at
        self._at = at + 1 if at + 1 < len(self._saved) else 0
        return self._saved[at]


@implements(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    return allocate(
        itertools.accumulate,
        _source=iter(iterable),
        _function=func,
        _total=DONE if initial is None else initial,
        _owes_initial=initial is not None,
    )


@iterator(itertools.accumulate)
class AccumulateMethods(Stepper):
    @inlined
    def _next(self: Any) -> Any:
        if self._owes_initial:
            self._owes_initial = False
            return self._total
        item, total = step(self._source), self._total
        if item is DONE:
            return DONE
        if total is not DONE:
            item = total + item if self._function is None else self._function(total, item)
        self._total = item
        return item


@implements(itertools.chain)
def chain(*iterables: Any) -> Any:
    return itertools.chain.from_iterable(iterables)


@iterator(itertools.chain)
class ChainMethods(Stepper):
    @staticmethod
    def from_iterable(iterable: Any, /) -> Any:
        return allocate(itertools.chain, _sources=_iterators(iter(iterable)), _source=DONE)

    @inlined
    def _next(self: Any) -> Any:
        while True:
            source = self._source
            item = DONE if source is DONE else step(source)
            if item is not DONE:
                return item
            self._source = DONE
            source = self._source = step(self._sources)
            if source is DONE:
                return DONE


def _iterators(iterables: Any) -> Any:
    for iterable in iterables:
        yield for_each_member(iter, iterable)


@implements(itertools.compress)
def compress(data: Any, selectors: Any) -> Any:
    return allocate(itertools.compress, _pairs=map(pack, data, selectors))


@iterator(itertools.compress)
class CompressMethods(Stepper):
    def _next(self: Any) -> Any:
        pair = next_that(True, lambda pair: pair[1], self._pairs)
        return DONE if pair is DONE else pair[0]


@implements(itertools.filterfalse)
def filterfalse(function: Any, iterable: Any, /) -> Any:
    return allocate(itertools.filterfalse, _function=function, _source=iter(iterable))


@iterator(itertools.filterfalse)
class FilterFalseMethods(Stepper):
    def _next(self: Any) -> Any:
        return next_that(False, self._function, self._source)


@implements(itertools.dropwhile)
def dropwhile(predicate: Any, iterable: Any, /) -> Any:
    return allocate(itertools.dropwhile, _test=predicate, _source=iter(iterable), _dropping=True)


@iterator(itertools.dropwhile)
class DropWhileMethods(Stepper):
    def _next(self: Any) -> Any:
        while True:
            item = step(self._source)
            if item is DONE:
                return DONE
            if not (self._dropping and self._test(item)):
                self._dropping = False
                return item


@implements(itertools.takewhile)
def takewhile(predicate: Any, iterable: Any, /) -> Any:
    return allocate(itertools.takewhile, _test=predicate, _source=iter(iterable), _taking=True)


@iterator(itertools.takewhile)
class TakeWhileMethods(Stepper):
    def _next(self: Any) -> Any:
        item = step(self._source) if self._taking else DONE
        if item is DONE or self._test(item):
            return item
        self._taking = False
        return DONE


@implements(itertools.starmap)
def starmap(function: Any, iterable: Any, /) -> Any:
    return map(lambda arguments: function(*arguments), iterable)


@implements(itertools.islice)
def islice(iterable: Any, first: Any, stop: Any = MISSING, step: Any = None, /) -> Any:
    start, end = (None, first) if stop is MISSING else (first, stop)
    bounds = _bound(start, 0, 0), _bound(end, _NO_END, 0), _bound(step, 1, 1)
    return _sliced(iter(iterable), *bounds)


def _bound(value: Any, default: int, least: int) -> Any:
    if value is None:
        return default
    bound = as_index(value) if has_special(value, "__index__") else -1
    if bound < least:
        raise ValueError("an argument of islice() is not None, nor an integer in range")
    return bound


def _sliced(source: Any, wanted: int, stop: int, stride: int) -> Any:
    for at in range(max(wanted, stop)):
        item = step(source)
        if item is DONE:
            return
        if at == wanted:
            yield item
            wanted += stride if stop == _NO_END else min(stride, stop - at)


@implements(itertools.pairwise)
def pairwise(iterable: Any, /) -> Any:
    return _paired(iter(iterable))


def _paired(source: Any) -> Any:
    previous = step(source)
    if previous is not DONE:
        for item in source:
            yield previous, item
            previous = item


def batched(iterable: Any, n: Any, *, strict: Any = MISSING) -> Any:
    if strict is not MISSING and not _IS_3_13:
        raise TypeError("batched() takes at most 2 arguments")
    if as_index(n) < 1:
        raise ValueError("n must be at least one")
    return _batches(iter(iterable), as_index(n), strict is not MISSING and bool(strict))


def _batches(source: Any, size: int, strict: bool) -> Any:
    while batch := tuple(islice(source, size)):
        if strict and len(batch) < size:
            raise ValueError("batched(): incomplete batch")
        yield batch


if sys.version_info >= (3, 12):
    implements(itertools.batched)(batched)


@implements(itertools.zip_longest)
def zip_longest(*iterables: Any, fillvalue: Any = None) -> Any:
    if not is_fixed(iterables):
        return _zipped_longest([iter(iterable) for iterable in iterables], fillvalue)
    sources: Any = ()
    for iterable in unroll(iterables):
        sources = pack(*sources, iter(iterable))
    return _zipped_longest(sources, fillvalue)


def _zipped_longest(sources: Any, fill: Any) -> Any:
    active, ended = len(sources), [False] * len(sources)
    while active:
        row: Any = () if is_fixed(sources) else []
        for at in unroll(len(sources)) if is_fixed(sources) else range(len(sources)):
            item = DONE if ended[at] else step(sources[at])
            if item is DONE:
                active -= not ended[at]
                if not active:
                    return
                item, ended[at] = fill, True
            if is_fixed(sources):
                row = pack(*row, item)
            else:
                row.append(item)
        yield tuple(row)


@implements(itertools.groupby)
def groupby(iterable: Any, key: Any = None) -> Any:
    """`_ahead` is the (key, item) that has been read and not handed on, and `_group` counts."""
    return allocate(
        itertools.groupby, _source=iter(iterable), _function=key, _ahead=DONE, _key=DONE, _group=0
    )


@iterator(itertools.groupby)
class GroupByMethods(Stepper):
    def _peek(self: Any) -> Any:
        if self._ahead is DONE:
            item = step(self._source)
            if item is not DONE:
                self._ahead = pack(item if self._function is None else self._function(item), item)
        return self._ahead

    def _next(self: Any) -> Any:
        self._group += 1
        while (ahead := self._peek()) is not DONE:
            key = self._key
            if key is DONE or not same_or_equal(key, ahead[0]):
                self._key = key = ahead[0]
                return key, allocate(_Grouper, _whole=self, _key=key, _group=self._group)
            self._ahead = DONE
        return DONE


@iterator(_Grouper)
class GrouperMethods(Stepper):
    def _next(self: Any) -> Any:
        ahead = self._whole._peek() if self._group == self._whole._group else DONE
        if ahead is DONE or not same_or_equal(self._key, ahead[0]):
            return DONE
        self._whole._ahead = DONE
        return ahead[1]


class _Link:
    """An item that some copies of a `tee` have yet to read, or the end if it has no `_rest`."""

    def __init__(self) -> None:
        self._item, self._rest = DONE, None


@implements(itertools.tee)
@inlined
def tee(iterable: Any, n: Known = 2, /) -> Any:
    if as_index(n) < 0:
        raise ValueError("n must be >= 0")
    if n == 0:
        return ()
    first: Any = iter(iterable)
    if not isinstance(first, _Tee):
        first = allocate(_Tee, _source=first, _link=_Link())
    elif _IS_3_13:
        first = first.__copy__()
    if not is_known(n):
        return tuple([first.__copy__() if at else first for at in range(n)])
    copies = pack(first)
    for _ in unroll(n - 1):
        copies = pack(*copies, first.__copy__())
    return copies


@iterator(_Tee)
class TeeMethods(Stepper):
    def __copy__(self: Any) -> Any:
        return allocate(self, _source=self._source, _link=self._link)

    def _next(self: Any) -> Any:
        link = self._link
        rest = link._rest
        if rest is None:
            item = step(self._source)
            if item is DONE:
                return DONE
            rest = allocate(link, _item=DONE, _rest=None)
            link._item, link._rest = item, rest
        self._link = rest
        return link._item
