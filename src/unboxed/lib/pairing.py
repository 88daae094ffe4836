"""`enumerate` and `zip`: as iterators, and as cursors where one loop consumes them."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, helper, implements, inlined, model, unchecked, walks
from unboxed.lib.containers.ranges import count_steps
from unboxed.lib.iteration import first_cursor, has_more, item_at, next_cursor, step
from unboxed.lib.mapping import Stepper, iterator
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import llvm
from unboxed.runtime.memory import allocate, allocate_items, initialise_item, record
from unboxed.runtime.reflection import DONE, comptime, is_fixed, is_walkable, pack, type_of, unroll


@implements(enumerate)
@inlined
def enumerate_(iterable: Any, start: Any = 0) -> Any:
    count = as_index(start)
    return allocate(enumerate, _source=iter(iterable), _count=count)


@iterator(enumerate)
class EnumerateMethods(Stepper):
    @inlined
    def _next(self: Any) -> Any:
        item = step(self._source)
        if item is DONE:
            return DONE
        count = self._count
        self._count = count + 1
        return count, item


class _Enumerated:
    _inner: Any


@walks(enumerate)
def _walk_enumerate(iterable: Any, start: Any = 0) -> Any:
    if is_walkable(iterable):
        return record(_Enumerated, _inner=iterable, _start=as_index(start))
    return enumerate(iterable, start)


@model(_Enumerated)
class _EnumeratedMethods:
    def __start__(self: Any) -> Any:
        return first_cursor(self._inner), self._start

    def __more__(self: Any, cursor: Any) -> Any:
        return has_more(self._inner, cursor[0])

    def __item__(self: Any, cursor: Any) -> Any:
        return cursor[1], item_at(self._inner, cursor[0])

    def __advance__(self: Any, cursor: Any) -> Any:
        return next_cursor(self._inner, cursor[0]), cursor[1] + 1


@implements(zip)
@inlined
def zip_(*iterables: Any, strict: Known = False) -> Any:
    sources: Any = ()
    if is_fixed(iterables):
        for iterable in unroll(iterables):
            sources = pack(*sources, iter(iterable))
    else:
        sources = tuple([iter(iterable) for iterable in iterables])
    # None, unlike False, is a type of its own, so a zip that is not strict compiles no check.
    return allocate(zip, _sources=sources, _strict=True if strict else None)


@iterator(zip)
class ZipMethods(Stepper):
    @inlined
    def _next(self: Any) -> Any:
        sources = self._sources
        if len(sources) == 0:
            return DONE
        if not is_fixed(sources):
            return self._next_row(sources)
        items: Any = ()
        for source in unroll(sources):
            item = step(source)
            if item is DONE:
                return self._ended(len(items))
            items = pack(*items, item)
        return items

    def _next_row(self: Any, sources: Any) -> Any:
        items = allocate_items(tuple, len(sources))
        for at in range(len(sources)):
            item = step(sources[at])
            if item is DONE:
                return self._ended(at)
            initialise_item(items, at, item)
        return items

    def _ended(self: Any, taken: int) -> Any:
        if self._strict is not None:
            others = self._sources[1:]
            for source in unroll(others) if is_fixed(others) else others:
                if taken or step(source) is not DONE:
                    raise ValueError("zip() arguments have different lengths")
        return DONE


class _Zipped:
    _inner: Any


@walks(zip)
def _walk_zip(*iterables: Any, strict: Known = False) -> Any:
    for iterable in unroll(iterables):
        if not is_walkable(iterable):
            return zip(*iterables, strict=strict)
    if len(iterables) == 0:
        return zip()
    return record(_Zipped, _inner=iterables, _strict=True if strict else None)


@model(_Zipped)
class _ZippedMethods:
    @inlined
    def __start__(self: Any) -> Any:
        cursors: Any = ()
        for inner in unroll(self._inner):
            cursors = pack(*cursors, first_cursor(inner))
        return cursors

    @inlined
    def __more__(self: Any, cursors: Any) -> bool:
        for at in unroll(len(cursors)):
            if not has_more(self._inner[at], cursors[at]):
                if self._strict is not None:
                    for other in unroll(len(cursors)):
                        if at or (other and has_more(self._inner[other], cursors[other])):
                            raise ValueError("zip() arguments have different lengths")
                return False
        return True

    @inlined
    def __item__(self: Any, cursors: Any) -> Any:
        items: Any = ()
        for at in unroll(len(cursors)):
            items = pack(*items, item_at(self._inner[at], cursors[at]))
        return items

    @inlined
    def __advance__(self: Any, cursors: Any) -> Any:
        moved: Any = ()
        for at in unroll(len(cursors)):
            moved = pack(*moved, next_cursor(self._inner[at], cursors[at]))
        return moved


@helper
@inlined
@unchecked
def expected(iterable: Any, most: int) -> Any:
    """About how many items a loop will find, up to `most`. It runs none of the user's code."""
    if isinstance(iterable, range):
        count = count_steps(iterable.start, iterable.stop, iterable.step)
        return llvm("umin", count, most)
    if isinstance(iterable, _Enumerated):
        return expected(iterable._inner, most)
    if isinstance(iterable, _Zipped):
        for inner in unroll(iterable._inner):
            most = expected(inner, most)
        return most
    if _has_size(type_of(iterable)):
        return llvm("umin", len(iterable), most)
    return 0


_has_size = comptime(lambda held: all(m.cls in (list, tuple, str, dict, set) for m in held.members))
