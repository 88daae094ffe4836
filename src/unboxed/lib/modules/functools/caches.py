"""`cache` and `lru_cache`.

A cached function that was made in Python keeps one cache, whoever calls it, so side effects, stale
results and `cache_info` are CPython's. If its keys and results are plain values, a call reads only
the entries that it asks for. Otherwise they all cross the boundary, like those of a global dict.

With no limit, `_table` maps keys to results. With one, it maps them to places in `_entries`, and
`_older` and `_newer` join those in a ring. There, place n is number n + 1, and 0 closes the ring.
"""

from __future__ import annotations

import functools
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import (
    Known,
    cold,
    implements,
    inlined,
    intrinsic,
    model,
    observer_for,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    ObjectConverter,
    checked,
    converter,
    converter_of,
    from_python,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.pairs import complete_keys
from unboxed.lib.modules.functools.lazy import (
    add_new_entries,
    bring_in,
    fetch,
    is_lazy,
    python_table,
    recall_in_python,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import c, lru
from unboxed.runtime.c import python_object
from unboxed.runtime.lru import (
    FUNCTION_AT,
    HITS_AT,
    KEYWORD_MARK,
    LIMIT_AT,
    MISSES_AT,
    TYPED_AT,
    Wrapper,
)
from unboxed.runtime.memory import NULL, allocate, initialise, load, store
from unboxed.runtime.reflection import (
    DONE,
    comptime,
    field_type,
    is_fixed,
    is_known,
    pack,
    type_of,
    unroll,
    unsupported,
)
from unboxed.runtime.stacks import load_int
from unboxed.types import (
    BOOL,
    INT,
    NONE,
    POINTER,
    Instance,
    Static,
    Type,
    widen,
)
from unboxed.types.machine import I32, Address

_CacheInfo: Any = functools._CacheInfo
_DEFAULT_LIMIT = 128
_is_copied = comptime(functools.WRAPPER_ASSIGNMENTS.__contains__)


@implements(functools.cache)
def cache(user_function: Any, /) -> Any:
    return _wrap(user_function, None, False)


@implements(functools.lru_cache)
def lru_cache(maxsize: Any = _DEFAULT_LIMIT, typed: Known = False) -> Any:
    if not is_known(typed):
        unsupported("`lru_cache` with a `typed` that is not a constant")
    if maxsize is None or isinstance(maxsize, int):
        limit = None if maxsize is None else max(as_index(maxsize), 0)
        if typed:
            return lambda function: _wrap(function, limit, True)
        return lambda function: _wrap(function, limit, False)
    if not callable(maxsize):
        raise TypeError("Expected first argument to be an integer, a callable, or None")
    return _wrap(maxsize, _DEFAULT_LIMIT, typed)


def _wrap(function: Any, limit: Any, typed: Known) -> Any:
    if not callable(function):
        raise TypeError("the first argument must be callable")
    wrapper = allocate(Wrapper, _function=function, _limit=limit, _hits=0, _misses=0)
    wrapper._typed, wrapper._python = type if typed else None, None
    if limit is None:
        wrapper._table = {}
    else:
        wrapper._entries = []
        _index(wrapper)
    return wrapper


@intrinsic
def _flattened(t: Translator, /, **keywords: Value) -> Value:
    """The part of a key that stands for keyword arguments, and then their values alone."""
    named = [part for name, value in keywords.items() for part in (t.constant(name), value)]
    marked = [static(KEYWORD_MARK), *named] if named else []
    return t.make_tuple([t.make_tuple(marked), t.make_tuple(list(keywords.values()))])


@inlined
def _key(typed: Any, args: Any, keywords: Any, values: Any) -> Any:
    """CPython's own key, so `f(1)`, `f(1.0)` and `f(x=1)` share entries only as they do there."""
    if typed is not None:
        key = args + keywords
        for value in unroll(args + values):
            key = pack(*key, type(value))
        return key
    if len(keywords):
        return args + keywords
    if len(args) != 1:
        return args
    only = args[0]
    if isinstance(only, (int, str)) and (type(only) is int or type(only) is str):
        return only
    return pack(only) if is_fixed(args) else args


@intrinsic
def _as_object(t: Translator, wrapper: Value) -> Value:
    """A method or an entry point is found when compiling, but its cache is read on each call."""
    return t.constant(wrapper.type.value) if isinstance(wrapper.type, Static) else wrapper


@model(Wrapper)
class WrapperMethods:
    def __read__(self: Any, owner: Any) -> Any:
        return functools.partial(_as_object(self), owner)

    def __getattr__(self: Any, name: Known) -> Any:
        if name == "__wrapped__":
            return self._function
        if not _is_copied(name):
            unsupported("the attribute `{}` of a cached function", name)
        return getattr(self._function, name)

    def __call__(self: Any, /, *args: Any, **keywords: Any) -> Any:
        self = _as_object(self)
        key, limit = _key(self._typed, args, *_flattened(**keywords)), self._limit
        found = self._table.get(key, DONE) if limit is None else _recall(self, key, limit)
        if limit is None and is_lazy(self) and found is DONE:
            found = fetch(self, key)
        if found is not DONE:
            self._hits += 1
            return found
        self._misses += 1
        result = self._function(*args, **keywords)
        if limit is None:
            self._table[key] = result
        elif limit:
            _remember(self, key, result, limit)
        return result

    def cache_info(self: Any) -> Any:
        if not is_lazy(self) or (self._limit is not None and self._indexed):
            size = len(self._table) if self._limit is None else len(self._entries)
        else:
            if self._limit is None:
                add_new_entries(self)
            size = c.PyDict_Size(python_table(self))
        return _CacheInfo(self._hits, self._misses, self._limit, size)

    def cache_clear(self: Any) -> None:
        self._hits = self._misses = 0
        if self._limit is None:
            self._table.clear()
            if is_lazy(self):
                c.PyDict_Clear(python_table(self))
        else:
            self._entries.clear()
            _index(self)


@cold
def _index(wrapper: Any) -> None:
    """Make the table and the ring for `_entries`, which are in order of use."""
    count = len(wrapper._entries)
    wrapper._places = {entry[0]: at for at, entry in enumerate(wrapper._entries)}
    wrapper._older = [(number - 1) % (count + 1) for number in range(count + 1)]
    wrapper._newer = [(number + 1) % (count + 1) for number in range(count + 1)]
    wrapper._indexed = True


def _make_newest(wrapper: Any, number: int) -> None:
    older, newer = wrapper._older, wrapper._newer
    older[newer[number]], newer[older[number]] = older[number], newer[number]
    older[number], newer[number] = older[0], 0
    newer[older[0]] = number
    older[0] = number


def _recall(wrapper: Any, key: Any, limit: int) -> Any:
    if not wrapper._indexed:
        if is_lazy(wrapper) and not bring_in(wrapper):
            return recall_in_python(wrapper, key)
        _index(wrapper)
    at = wrapper._places.get(key, -1) if limit else -1
    if at < 0:
        return DONE
    _make_newest(wrapper, at + 1)
    return wrapper._entries[at][1]


def _remember(wrapper: Any, key: Any, result: Any, limit: int) -> None:
    if not wrapper._indexed:
        if is_lazy(wrapper):
            call_python(lru.add, None, wrapper._python, pack(key, result))
            return
        _index(wrapper)
    if key in wrapper._places:  # the function has called itself with the same arguments
        return
    at = len(wrapper._entries)
    if at < limit:
        wrapper._entries.append(pack(key, result))
        wrapper._older.append(at + 1)
        wrapper._newer.append(at + 1)
    else:
        at = wrapper._newer[0] - 1
        del wrapper._places[wrapper._entries[at][0]]
        wrapper._entries[at] = pack(key, result)
    wrapper._places[key] = at
    _make_newest(wrapper, at + 1)


@observer_for(Wrapper)
def _observe(observer: Observer, wrapper: Any, place: Place) -> Type:
    limit, typed = wrapper.cache_parameters().values()
    if KEYWORD_MARK is None or (typed and limit is not None):
        what = "on this build of Python" if KEYWORD_MARK is None else "with `typed` and a `maxsize`"
        raise CompileError(
            f"an `lru_cache` {what} cannot be shared with compiled code",
            "define the cached function inside the compiled one, or use `maxsize=None`.",
        )
    function = lru.function_of(wrapper)
    kind: Instance = observer.container(wrapper, (Wrapper, id(wrapper)))[0]
    fields = {"_hits": INT, "_misses": INT, "_typed": Static(type if typed else None)}
    fields |= {"_python": POINTER, "_uses": INT}
    fields |= {"_limit": NONE} if limit is None else {"_limit": INT, "_indexed": BOOL}
    for name, held in fields.items():
        widen(kind.field(name), held)
    observer.hold(kind, "_function", [function], (id(wrapper), "_function"))
    name = "_table" if limit is None else "_entries"
    observer.hold(kind, name, [_contents_of(wrapper)], (id(wrapper), name))
    return kind


def _contents_of(wrapper: Any) -> Any:
    is_bounded = wrapper.cache_parameters()["maxsize"] is not None
    return lru.entries_of(wrapper) if is_bounded else lru.table_of(wrapper)


@converter(Wrapper)
class WrapperConverter(ObjectConverter):
    hashes = works_in_place = True

    def create(kind: Any, python: Address) -> Any:
        return allocate(kind)

    def fill(native: Any, python: Address) -> None:
        _load(native, "_function", load(python + FUNCTION_AT, Address))
        is_typed = load_int(python + TYPED_AT, I32) != 0
        _load(native, "_typed", python_object(type) if is_typed else python_object(None))
        size = load(python + LIMIT_AT, int)
        limit = to_python(None if size < 0 else size)
        try:
            _load(native, "_limit", limit)
        finally:
            c.Py_DecRef(limit)
        if native._limit is None:
            _load_contents(native, "_table", python)
        else:
            _load_contents(native, "_entries", python)
            initialise(native, "_indexed", False)
        initialise(native, "_python", python)
        initialise(native, "_uses", 0)
        initialise(native, "_hits", load(python + HITS_AT, int))
        initialise(native, "_misses", load(python + MISSES_AT, int))

    reload = fill

    def shell(native: Any) -> Any:
        return call_python(_refuse_to_leave, Address)

    def may_change(kind: Any) -> bool:
        return True

    def update(native: Any, python: Address) -> None:
        if native._limit is not None and native._indexed:
            _refill(native, python)
        elif native._limit is None and is_lazy(native):
            add_new_entries(native)
        store(python + HITS_AT, native._hits)
        store(python + MISSES_AT, native._misses)


def _refuse_to_leave() -> None:
    raise CompileError(
        "a function that was cached inside compiled code cannot be passed to Python",
        "define it at the top level of a module.",
    )


@unchecked
def _load(native: Any, name: Known, item: Address) -> None:
    initialise(native, name, from_python(field_type(type_of(native), name), item))


@unchecked
def _load_contents(native: Any, name: Known, python: Address) -> None:
    if is_lazy(native):
        contents = NULL if name == "_table" else checked(c.PyList_New(0))
    else:
        contents = call_python(_contents_of, Address, python)
    kind = field_type(type_of(native), name)
    try:
        if is_lazy(native):  # an empty container that is in no pair
            initialise(native, name, converter_of(kind).create(kind, contents))
        else:
            initialise(native, name, from_python(kind, contents))
    finally:
        c.Py_DecRef(contents)


@unchecked
def _refill(native: Any, python: Address) -> None:
    entries, number = checked(c.PyList_New(0)), native._newer[0]
    try:
        while number:
            entry = to_python(native._entries[number - 1])
            status = c.PyList_Append(entries, entry)
            c.Py_DecRef(entry)
            checked(status)
            number = native._newer[number]
        complete_keys()
        call_python(lru.refill, None, python, entries)
    finally:
        c.Py_DecRef(entries)
