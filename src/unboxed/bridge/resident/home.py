"""The heap that a `jit` class's instances live in, and the one program that runs there."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator
from types import CellType, MemberDescriptorType
from typing import Any

from unboxed import host
from unboxed.bridge import native
from unboxed.bridge.cache import recipe
from unboxed.bridge.leaving import immortal
from unboxed.bridge.program import Built, Call
from unboxed.bridge.resident.classes import allow_handles
from unboxed.bridge.resident.handles import Vacancy, attributes_of, make_room
from unboxed.bridge.resident.samples import miniature
from unboxed.bridge.shared import runtime

Install = Callable[[native.Variant], None]

_MOST_ENTRIES = 48
_CONTAINERS = (list, dict, set, tuple, frozenset, deque, str)
_GC_FLAGS_AT, _FINALIZED = -8, 1
_UNSET = host.Marker.UNSET

_homes: dict[type, Home] = {}


def home_for(call: Call) -> Home | None:
    """The home of the first argument that is of a `jit` class."""
    for value in (*call.args, *call.keywords.values()):
        if (cls := type(value)) in host.RESIDENT_CLASSES:
            return _homes.get(cls) or _homes.setdefault(cls, immortal(Home()))
    return None


def as_one_call(calls: list[Call]) -> Call:
    """All that the program of a home depends on, in the form that the cache takes."""
    args = [part for call in calls for part in (call.function, *call.args, *call.keywords.values())]
    shapes = [(len(call.args), *call.keywords, call.options) for call in calls]
    return calls[-1]._replace(args=tuple(args), keywords={f"at home: {shapes}": None})


def recall_all(wanted: Home | None = None) -> bool:
    """Recall that home, and those that this thread uses. Says whether there were any."""
    thread = threading.get_ident()
    mine = [h for h in list(_homes.values()) if h.record.thread == thread and not h.record.running]
    busy = [home for home in (wanted, *mine) if home and home.record.context]
    for home in busy:
        home.recall()
    return bool(busy)


class _Record(ctypes.Structure):
    """A `layouts.heap.Home`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "context running count thread owner access reach blanks kept".split()
    )


@functools.cache
def _native(name: str, result: Any = None, count: int = 1) -> Any:
    """A function of `runtime.residents`. It takes addresses, as ctypes would question a handle."""
    prototype = ctypes.PYFUNCTYPE(result, *[ctypes.c_size_t] * count)
    return prototype(runtime("residents")[f"unboxed_{name}"])


class Home:
    """Native code reads `record`, and calls `vacate`, `release` and `find_unshared`."""

    def __init__(self) -> None:
        #: The handles that Python has dropped, and that hold something which is nowhere else.
        self._kept: list[object] = []
        self._blanks: dict[type, Any] = {}
        self.record = _Record(owner=id(self), blanks=id(self._blanks), kept=id(self._kept))
        self.place = ctypes.addressof(self.record)
        self._entries: list[tuple[Call, Install]] = []
        self._generation = CellType()
        #: The names that the program keeps for each class, and how it takes those that it may set.
        self._fields: dict[type, frozenset[str]] = {}
        self._vacancies: dict[type, Vacancy] = {}
        self._ports: dict[str, Any] = {}

    def cached(self, call: Call) -> Iterator[Built]:
        """The programs on disk that may serve the earlier calls and this one."""
        return recipe.programs_for(as_one_call(self._calls_with(call)))

    def turn_to_compile(self, call: Call) -> Any:
        return recipe.turn_to_compile(as_one_call(self._calls_with(call)))

    def compile(self, call: Call, rebound: list[tuple[object, str]]) -> Built:
        from unboxed.bridge.resident.building import build_home

        return build_home(self._calls_with(call), rebound)

    def _calls_with(self, call: Call) -> list[Call]:
        return [*(sample for sample, _ in self._entries_beside(call)), call]

    def _entries_beside(self, call: Call) -> list[tuple[Call, Install]]:
        """Each task may bring a new copy of a function, which takes the last one's place."""
        code = call.definition.__code__
        codes = ((entry, entry[0].definition.__code__) for entry in self._entries[-_MOST_ENTRIES:])
        return [entry for entry, other in codes if other is code or other != code]

    def add_entry(self, call: Call, install: Install, built: Built) -> None:
        """Change to a program that has one more way in. Nothing may be away."""
        made: dict[object, Any] = {}
        keywords = {name: miniature(value, made) for name, value in call.keywords.items()}
        sample = call._replace(args=tuple(miniature(v, made) for v in call.args), keywords=keywords)
        self._entries = [*self._entries_beside(call), (sample, install)]
        self._fields, self._vacancies = {}, {}
        self._blanks.clear()
        for cls, shown in zip(built.objects[-2::-1], built.objects[-1], strict=False):
            names, settable = shown.split("|")
            self._fields[cls] = frozenset(names.split())
            self._vacancies[cls] = Vacancy(cls, settable.split(), self.recall)
            if cls.__dictoffset__ and (blank := self._vacancies[cls].blank) is not None:
                self._blanks[cls] = blank
        self._load(built)

    def drop_entry(self) -> None:
        """The last one did not take its call after all."""
        self._entries.pop()

    def _load(self, built: Built) -> None:
        library = native.load(built)
        host.Resident.find_home = _native("find_home", ctypes.py_object)
        self._generation.cell_contents = token = object()
        current = built._replace(guards=(*built.guards, (self._generation, "cell_contents", token)))
        *entries, reach, access, recall = built.exports
        for (call, install), name in zip(self._entries, entries, strict=True):
            install(native.Variant(current, call, library, name, self.place))
        for port, name, count in (("access", access, 3), ("recall", recall, 2)):
            call = Call(None, (None,) * count, {})
            variant = native.Variant(built._replace(guards=()), call, library, name, self.place)
            self._ports[port] = native.port(variant)
        self.record.access, self.record.reach = id(self._ports["access"]), library[reach]

    def has_field(self, handle: Any, name: str) -> bool:
        """Not if the class has since been given something like a property in its place."""
        if name not in self._fields[type(handle)]:
            return False
        found = host.read_binding(type(handle), name)
        return isinstance(found, MemberDescriptorType) or not hasattr(type(found), "__set__")

    def get(self, handle: Any, name: str) -> Any:
        try:
            found = self._ports["access"](handle, sys.intern(name), _UNSET)
        except host.Mismatch:
            self.recall()
            return object.__getattribute__(handle, name)
        if found is not _UNSET:
            return found
        found = host.read_binding(type(handle), name)
        if found is _UNSET or isinstance(found, MemberDescriptorType):
            raise AttributeError(f"{type(handle).__name__!r} object has no attribute {name!r}")
        bind = getattr(type(found), "__get__", None)
        return bind(found, handle, type(handle)) if bind else found

    def set(self, handle: Any, name: str, value: Any) -> None:
        try:
            self._ports["access"](handle, sys.intern(name), value)
        except (host.Mismatch, OverflowError):
            self.recall()
            object.__setattr__(handle, name, value)

    def vacate(self, instance: Any) -> None:
        """Make a handle of an instance that has just been sent away."""
        allow_handles(type(instance))
        self._vacancies[type(instance)].vacate(instance)
        if gc.is_finalized(instance):  # `release` has revived it, and must hear of its next death
            flags = ctypes.c_size_t.from_address(id(instance) + _GC_FLAGS_AT)
            flags.value &= ~_FINALIZED

    def release(self, handle: Any) -> None:
        """Python has dropped a handle. Another is made if the instance is ever seen again."""
        # A weak reference must know whether another instance holds this one. A recall shows that.
        is_watched = weakref.getweakrefcount(handle) > 0
        # Any other attributes that it has are nowhere else.
        if is_watched or attributes_of(handle).keys() - self._fields[type(handle)]:
            self._kept.append(handle)
        else:
            _native("forget_handle")(id(handle))
        if self.record.running:
            return
        if not self.record.count:
            self._free_heap()
        elif is_watched or len(self._kept) == self.record.count:
            self.recall()

    def recall(self) -> None:
        """Make every instance an ordinary object again, and free the heap."""
        if self.record.running:
            raise RuntimeError("a compiled call is using the instances of this `jit` class")
        if not self.record.context:
            return
        # No finaliser, handler or thread may see an instance that is only part way back.
        found: list[Any] = []
        self.record.running, was_collecting = 1, False
        try:
            was_collecting = gc.isenabled()
            gc.disable()
            _native("list_residents", None, 2)(self.place, id(found))
            try:
                self._refill(found)
            except BaseException:  # a signal's handler may have raised it
                self._refill(found)
                raise
        finally:
            self.record.running = 0
            if was_collecting:
                gc.enable()
            if not self.record.count:
                self._free_heap()

    def _refill(self, found: list[Any]) -> None:
        """`found` has each handle and then its address. This may be repeated, if cut short."""
        instances, addresses = found[::2], found[1::2]
        for instance in instances:
            make_room(instance)
        try:
            self.record.running = 0
            self._ports["recall"](instances, addresses)
        finally:
            self.record.running = 1
            for instance in () if self.record.count else instances:
                for name, value in attributes_of(instance).items():
                    if value is _UNSET:
                        object.__delattr__(instance, name)

    def _free_heap(self) -> None:
        _native("empty_home")(self.place)
        self._kept.clear()

    def find_unshared(self, twins: list[Any]) -> bytes:
        """For each of the copies that are kept up to date, whether Python can no longer reach it.

        As in CPython's own collector, a count that the copies do not explain is a reference from
        outside. Each has one reference from its pair and one from `twins`.
        """
        numbers = {key: number for number, key in enumerate(map(id, twins))}
        held = [[numbers[k] for k in map(id, _parts(twin)) if k in numbers] for twin in twins]
        inside = Counter(number for parts in held for number in parts)
        baseline = min(map(sys.getrefcount, [object()])) + 1
        shared = [
            number
            for number, count in enumerate(map(sys.getrefcount, twins))
            if count > baseline + inside[number] or not self._can_be_remade(twins[number])
        ]
        unshared = bytearray(b"\1") * len(twins)
        for number in shared:
            if unshared[number]:
                unshared[number] = 0
                shared += held[number]
        return bytes(unshared)

    def _can_be_remade(self, twin: Any) -> bool:
        cls = type(twin)
        if cls.__module__ in ("builtins", "collections") and isinstance(twin, _CONTAINERS):
            return not getattr(twin, "__dict__", None)
        fields = self._fields.get(cls)
        is_whole = fields is not None and not attributes_of(twin).keys() - fields
        return is_whole and not weakref.getweakrefcount(twin)


def _parts(twin: Any) -> Any:
    """What an object refers to, looking through its dict."""
    parts = gc.get_referents(twin)
    own = getattr(twin, "__dict__", None) if type(twin).__flags__ & host.HEAP_TYPE else None
    return [*own.values()] if own and not hasattr(twin, "__slots__") else parts
