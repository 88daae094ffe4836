"""`cache` and `lru_cache`.

A cached function that was made in Python keeps one cache, whoever calls it, so side effects, stale
results and `cache_info` are CPython's. If its keys and results are plain values, a call reads only
the entries that it asks for. Otherwise they all cross the boundary, like those of a global dict.

With no limit, `_table` maps keys to results. With one, it maps them to places in `_entries`, and
`_older` and `_newer` join those in a ring. There, place n is number n + 1, and 0 closes the ring.
"""

from __future__ import annotations

import functools
import sys
from types import FunctionType, MethodType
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
    outlined,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    ObjectConverter,
    checked,
    complete_keys,
    converter,
    converter_of,
    from_python,
    own,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.containers.crossing import listed_count, listed_item
from unboxed.lib.modules.functools import wrappers
from unboxed.lib.modules.functools.wrappers import (
    HITS_AT,
    KEYWORD_MARK,
    MISSES_AT,
    TABLE_AT,
    Wrapper,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.memory import NULL, allocate, initialise, keep, load, store
from unboxed.runtime.reflection import (
    DONE,
    comptime,
    fatal,
    field_type,
    is_fixed,
    is_known,
    pack,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import (
    BOOL,
    INT,
    ITEMS,
    NONE,
    POINTER,
    STR,
    Instance,
    Record,
    Static,
    Type,
    widen,
)
from unboxed.types.machine import Address

_CacheInfo: Any = functools._CacheInfo
_DEFAULT_LIMIT = 128
# One use of a bounded cache in place takes as long as copying this many of its entries.
_COST_OF_A_USE = 4
_UNEXPECTED = (
    "a cached function has a result from Python that is not of a type that it gives when compiled. "
    "Call its `cache_clear()` first."
)
PyDict_SetDefault = extern("PyDict_SetDefault", Address)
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
        if limit is None and _is_lazy(self) and found is DONE:
            found = _fetch(self, key)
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
        if not _is_lazy(self) or (self._limit is not None and self._indexed):
            size = len(self._table) if self._limit is None else len(self._entries)
        else:
            if self._limit is None:
                _add_new_entries(self)
            size = c.PyDict_Size(_python_table(self))
        return _CacheInfo(self._hits, self._misses, self._limit, size)

    def cache_clear(self: Any) -> None:
        self._hits = self._misses = 0
        if self._limit is None:
            self._table.clear()
            if _is_lazy(self):
                c.PyDict_Clear(_python_table(self))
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
        if _is_lazy(wrapper) and not _bring_in(wrapper):
            return _recall_in_python(wrapper, key)
        _index(wrapper)
    at = wrapper._places.get(key, -1) if limit else -1
    if at < 0:
        return DONE
    _make_newest(wrapper, at + 1)
    return wrapper._entries[at][1]


def _remember(wrapper: Any, key: Any, result: Any, limit: int) -> None:
    if not wrapper._indexed:
        if _is_lazy(wrapper):
            call_python(wrappers.add, None, wrapper._python, pack(key, result))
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


@intrinsic
def _is_lazy(t: Translator, wrapper: Value) -> Value:
    """Whether it was made in Python, and holds nothing that has an identity."""
    kind = wrapper.type
    assert isinstance(kind, Instance)
    if t.read(kind.field("_python")) != POINTER:
        return t.constant(False)
    return t.constant(_is_plain(_entry_type(t, kind)))


def _entry_type(t: Translator, kind: Any) -> Type:
    """A key and a result. A dict's entries have a hash before those."""
    for name in ("_table", "_entries") if "_table" in kind.fields else ("_entries", "_items"):
        kind = t.read(kind.field(name))
    return t.read(kind.field(ITEMS))


def _is_plain(held: Type) -> bool:
    return all(
        member.cls not in (FunctionType, MethodType) and all(map(_is_plain, member.items))
        if isinstance(member, Record)
        else member is STR or not isinstance(member, Instance)
        for member in held.members
    )


@intrinsic
def _entry_kind(t: Translator, wrapper: Value) -> Value:
    return static(_entry_type(t, wrapper.type))


_result_kind = comptime(lambda entry: entry.items[-1] if entry.members else entry)


def _python_table(wrapper: Any) -> Any:
    return load(wrapper._python + TABLE_AT, Address)


@unchecked
def _read_result(wrapper: Any, python: Address) -> Any:
    try:
        return from_python(_result_kind(_entry_kind(wrapper)), python)
    except BaseException:
        return fatal(TypeError, _UNEXPECTED)


@outlined
@unchecked
def _fetch(wrapper: Any, key: Any) -> Any:
    """With no limit, `_table` holds only what this call has fetched or computed."""
    if c.PyDict_Size(_python_table(wrapper)) == 0:
        return DONE
    python = to_python(key)
    found = c.PyDict_GetItem(_python_table(wrapper), python)
    c.Py_DecRef(python)
    if found == NULL:
        return DONE
    wrapper._table[key] = result = _read_result(wrapper, found)
    return result


@cold
@unchecked
def _add_new_entries(wrapper: Any) -> None:
    for key, result in wrapper._table.items():
        python_key, python_result = to_python(key), to_python(result)
        found = PyDict_SetDefault(_python_table(wrapper), python_key, python_result)
        c.Py_DecRef(python_key)
        c.Py_DecRef(python_result)
        checked(found)


@cold
@unchecked
def _bring_in(wrapper: Any) -> bool:
    """Copy a bounded cache, once using it in place has cost about as much as that will."""
    wrapper._uses += 1
    if wrapper._uses * _COST_OF_A_USE <= c.PyDict_Size(_python_table(wrapper)) or wrapper._uses < 0:
        return False
    entries = own(call_python(wrappers.entries_of, Address, wrapper._python))
    try:
        for at in range(listed_count(entries._object)):
            entry = from_python(_entry_kind(wrapper), listed_item(entries._object, at))
            wrapper._entries.append(entry)
    except BaseException:  # Python has called it with other types
        wrapper._entries.clear()
        wrapper._uses = -sys.maxsize
    keep(entries)
    return wrapper._uses > 0  # type: ignore[no-any-return]


@cold
@unchecked
def _recall_in_python(wrapper: Any, key: Any) -> Any:
    found = own(call_python(wrappers.recall, Address, wrapper._python, key))
    if found._object == python_object(DONE):
        return DONE
    result = _read_result(wrapper, found._object)
    keep(found)
    return result


@observer_for(Wrapper)
def _observe(observer: Observer, wrapper: Any, place: Place) -> Type:
    limit, typed = wrapper.cache_parameters().values()
    if KEYWORD_MARK is None or (typed and limit is not None):
        what = "on this build of Python" if KEYWORD_MARK is None else "with `typed` and a `maxsize`"
        raise CompileError(
            f"an `lru_cache` {what} cannot be shared with compiled code",
            "define the cached function inside the compiled one, or use `maxsize=None`.",
        )
    function = wrappers.function_of(wrapper)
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
    return wrappers.entries_of(wrapper) if is_bounded else wrappers.table_of(wrapper)


def _settings(wrapper: Any) -> tuple[Any, ...]:
    """What the fields `_function`, `_limit` and `_typed` are to hold."""
    limit, typed = wrapper.cache_parameters().values()
    return wrappers.function_of(wrapper), limit, type if typed else None


@converter(Wrapper)
class WrapperConverter(ObjectConverter):
    hashes = True

    def create(kind: Any, python: Address) -> Any:
        return allocate(kind)

    def fill(native: Any, python: Address) -> None:
        settings = call_python(_settings, Address, python)
        try:
            _load(native, "_function", settings, 0)
            _load(native, "_limit", settings, 1)
            _load(native, "_typed", settings, 2)
            if native._limit is None:
                _load_contents(native, "_table", python)
            else:
                _load_contents(native, "_entries", python)
                initialise(native, "_indexed", False)
        finally:
            c.Py_DecRef(settings)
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
        elif native._limit is None and _is_lazy(native):
            _add_new_entries(native)
        store(python + HITS_AT, native._hits)
        store(python + MISSES_AT, native._misses)


def _refuse_to_leave() -> None:
    raise CompileError(
        "a function that was cached inside compiled code cannot be passed to Python",
        "define it at the top level of a module.",
    )


@unchecked
def _load(native: Any, name: Known, settings: Address, at: Known) -> None:
    item = load(settings + (c.TUPLE_ITEMS_AT + 8 * at), Address)
    initialise(native, name, from_python(field_type(type_of(native), name), item))


@unchecked
def _load_contents(native: Any, name: Known, python: Address) -> None:
    if _is_lazy(native):
        contents = checked(c.PyDict_New() if name == "_table" else c.PyList_New(0))
    else:
        contents = call_python(_contents_of, Address, python)
    kind = field_type(type_of(native), name)
    try:
        if _is_lazy(native):  # an empty container that is in no pair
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
        call_python(wrappers.refill, None, python, entries)
    finally:
        c.Py_DecRef(entries)
