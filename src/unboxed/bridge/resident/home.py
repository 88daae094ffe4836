"""The heap that a `jit` class's instances live in, and the one program that runs there."""

from __future__ import annotations

import array
import ctypes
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
from unboxed.bridge.garbage import without_collections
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
_RootStack = ctypes.c_size_t * 2
_Freeing = ctypes.PYFUNCTYPE(None, ctypes.c_size_t)

_homes: dict[type, Home] = {}


def home_for(call: Call) -> Home | None:
    """The home of the first argument that is of a `jit` class."""
    for value in (*call.args, *call.keywords.values()):
        if (cls := type(value)) in host.RESIDENT_CLASSES:
            return _homes.get(cls) or _homes.setdefault(cls, Home())
    return None


def as_one_call(calls: list[Call]) -> Call:
    """All that the program of a home depends on, in the form that the cache takes."""
    args = [part for call in calls for part in (call.function, *call.args, *call.keywords.values())]
    shapes = [(len(call.args), *call.keywords, call.options) for call in calls]
    return calls[-1]._replace(args=tuple(args), keywords={f"at home: {shapes}": None})


def recall_all(wanted: Home | None = None) -> bool:
    """Recall that home, and those that this thread uses. Says whether there were any."""
    thread = threading.get_ident()
    mine = [h for h in list(_homes.values()) if h.thread == thread and not h.record.running]
    busy = [home for home in (wanted, *mine) if home and home.record.context]
    for home in busy:
        home.recall()
    return bool(busy)


class _Record(ctypes.Structure):
    """A `layouts.heap.Home`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "context running owner natives handles access last_handle last_native".split()
    )


class Home:
    """Native code reads `record`, and calls `send_away` and `find_unshared`."""

    def __init__(self) -> None:
        self.thread = 0
        #: Each address of a pair under the other. Neither keeps anything alive.
        self.natives: dict[int, int] = {}
        self.handles: dict[int, int] = {}
        self.record = _Record(owner=id(self), natives=id(self.natives), handles=id(self.handles))
        #: Where native code finds the record of a handle's home.
        self.place = ctypes.addressof(self.record)
        self._roots = array.array("Q")
        self._root_stack: Any = None
        self._slots: dict[int, int] = {}
        self._free_slots: list[int] = []
        self._kept: list[object] = []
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
        for cls, shown in zip(built.objects[-2::-1], built.objects[-1], strict=False):
            names, settable = shown.split("|")
            self._fields[cls] = frozenset(names.split())
            self._vacancies[cls] = Vacancy(cls, settable.split(), self.recall)
            host.Resident.names.update(dict.fromkeys(settable.split(), self.place))
        self._load(built)

    def drop_entry(self) -> None:
        """The last one did not take its call after all."""
        self._entries.pop()

    def _load(self, built: Built) -> None:
        library = native.load(built)
        self._generation.cell_contents = token = object()
        current = built._replace(guards=(*built.guards, (self._generation, "cell_contents", token)))
        *entries, access, recall = built.exports
        for (call, install), name in zip(self._entries, entries, strict=True):
            install(native.Variant(current, call, library, name, self.place))
        for port, name, count in (("access", access, 3), ("recall", recall, 2)):
            call = Call(None, (None,) * count, {})
            variant = native.Variant(built._replace(guards=()), call, library, name, self.place)
            self._ports[port] = native.port(variant)
        self.record.access = id(self._ports["access"])

    def has_field(self, handle: Any, name: str) -> bool:
        return name in self._fields[type(handle)]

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

    def send_away(self, instance: Any, address: int, root_stack: int) -> None:
        cls = type(instance)
        allow_handles(cls)
        self.thread = threading.get_ident()
        if not self._free_slots:
            self._free_slots.append(len(self._roots))
            self._roots.append(0)
            self._root_stack = _RootStack.from_address(root_stack)
            self._root_stack[:] = self._roots.buffer_info()
        self._slots[address] = slot = self._free_slots.pop()
        self._roots[slot] = address
        self.natives[id(instance)], self.handles[address] = address, id(instance)
        self._vacancies[cls].vacate(instance)
        host.Resident.homes[id(instance)] = self
        if gc.is_finalized(instance):  # `release` has revived it, and must hear of its next death
            flags = ctypes.c_size_t.from_address(id(instance) + _GC_FLAGS_AT)
            flags.value &= ~_FINALIZED

    def release(self, handle: Any) -> None:
        """Python has dropped a handle. Another is made if the instance is ever seen again."""
        if id(handle) not in self.natives or sys.is_finalizing():
            return
        cls = type(handle)
        # A weak reference must know whether another instance holds this one. A recall shows that.
        is_watched = weakref.getweakrefcount(handle) > 0
        is_bare = self._vacancies[cls].is_bare(handle)
        # Any other attributes that it has are nowhere else.
        if is_watched or (not is_bare and attributes_of(handle).keys() - self._fields[cls]):
            self._kept.append(handle)
            if (is_watched or len(self._kept) == len(self.natives)) and not self.record.running:
                self.recall()
            return
        address, self.record.last_handle = self.natives.pop(id(handle)), 0
        del self.handles[address], host.Resident.homes[id(handle)]
        self._roots[self._slots[address]] = 0
        self._free_slots.append(self._slots.pop(address))
        if not self.natives and not self.record.running:
            self._free_heap()
        elif len(self._kept) == len(self.natives) and not self.record.running:
            self.recall()

    def recall(self) -> None:
        """Make every instance an ordinary object again, and free the heap."""
        if self.record.running:
            raise RuntimeError("a compiled call is using the instances of this `jit` class")
        if not self.record.context:
            return
        with without_collections():  # which could free a handle that has been listed
            away = dict(self.natives)
            instances = [ctypes.cast(key, ctypes.py_object).value for key in away]
        for key in away:
            del host.Resident.homes[key]
        self.natives.clear()
        self.handles.clear()
        self.record.last_handle = 0
        for instance in instances:
            make_room(instance)
        try:
            self._ports["recall"](instances, list(away.values()))
        finally:
            for instance in instances:
                for name, value in attributes_of(instance).items():
                    if value is _UNSET:
                        object.__delattr__(instance, name)
            self._free_heap()

    def _free_heap(self) -> None:
        if self._root_stack is not None:
            self._root_stack[:] = 0, 0
        self._root_stack, self._roots = None, array.array("Q")
        self._slots, self._free_slots, self._kept = {}, [], []
        context, self.record.context = self.record.context, 0
        _Freeing(runtime()["unboxed_free_home"])(context)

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
