"""The Python functions that native code calls, and the numbers that both sides must agree on.

Cached code needs this module and little else, so it imports none of the compiler.
"""

from __future__ import annotations

import abc
import ctypes
import enum
import functools
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MemberDescriptorType, TracebackType
from typing import Any, ClassVar


class Attributes:
    """The base of `jit` functions, whose native fields follow what a plain object has."""

    __slots__ = ("__dict__", "__weakref__", "_function", "_variants")
    _function: Any
    _variants: Any


VECTORCALL_AT, VARIANTS_AT, PROCESS_AT, CALLEE_AT, FUNCTION_SIZE = (
    Attributes.__basicsize__ + 8 * n for n in range(5)
)
# The bits of a vectorcall's third argument that count the positional arguments.
ARGUMENT_COUNT = sys.maxsize
# What an entry point returns, in place of an object, when the arguments are not of its types.
MISMATCH = 1
WORD_GUARD, CLASS_GUARD, DICT_GUARD, PLAIN_DICT_GUARD = range(4)


class Handle:
    """The base of returned generators. Their native fields follow what a plain object has."""

    __slots__ = ("__weakref__",)


HANDLE_FIELDS_AT, HANDLE_SIZE = Handle.__basicsize__, Handle.__basicsize__ + 40
FINISHED, UNSTARTED, SUSPENDED, RUNNING = range(4)

#: What `bridge.returned` has made for the closures that were returned most lately.
CLOSURE_MODELS: dict[int, tuple[Any, ...]] = {}


def offsets_in(sample: object, names: str) -> dict[str, int]:
    """Where CPython keeps attributes, found by looking for them in a sample."""
    size = type(sample).__basicsize__ // 8
    words = list((ctypes.c_size_t * size).from_address(id(sample)))
    return {name: 8 * words.index(id(getattr(sample, name))) for name in names.split()}


def _function_offsets(captured: int = 0) -> dict[str, int]:
    def sample(a: int = 0, *, b: int = 0) -> int:
        return captured

    sample.__doc__ = "a docstring"
    names = "code globals name qualname doc defaults kwdefaults closure dict"
    vars(sample)  # which creates it
    return offsets_in(sample, " ".join(f"__{name}__" for name in names.split()))


#: The fields of functions and cells.
OFFSETS = _function_offsets() | offsets_in(CellType(Attributes), "cell_contents")


class Marker(enum.Enum):
    """Values that the compiler uses and that users never see."""

    UNSET = "a variable or a field with no value"
    MISSING = "an optional argument that was not given"
    DONE = "what an exhausted iterator gives"

    def __repr__(self) -> str:
        return self.name


class Mismatch(TypeError):
    """A Python value does not have the type that the code was compiled for."""


def unreadable(cause: BaseException, found: Any, place: str | None) -> Mismatch:
    """The error for what Python left. If a class was `found`, `cause` says what would fit."""
    place = place or "shared data"
    if found is None:
        return Mismatch(f"compiled code cannot read {place} back from Python: {cause}")
    left = "no value" if found is Marker.UNSET else f"a value of type `{found.__name__}`"
    return Mismatch(
        f"Python left {left} in {place}, where {cause}. Convert the value, "
        "or name its type in the annotation of the result, the parameter or the attribute."
    )


#: What compiled code can read from an exception that Python made.
PLAIN_VALUES = (int, float, bool, str, type(None))


def has_plain_attribute(error: BaseException, name: str) -> bool:
    """Whether reading it runs no property, and gives a plain value or AttributeError."""
    cls = type(error)
    if hasattr(cls, "__getattr__") or isinstance(read_binding(cls, name), property):
        return False
    return type(getattr(error, name, None)) in PLAIN_VALUES


def count_arguments(error: BaseException) -> int:
    return len(error.args) if all(type(arg) in PLAIN_VALUES for arg in error.args) else -1


def argument_of(error: BaseException, at: int) -> Any:
    return error.args[at]


def has_one_message(error: BaseException) -> bool:
    return [*map(type, error.args)] == [str]


class Resident:
    """Stands for every `jit` class in the table of converters."""

    #: From an instance's address, its home if it is in native memory. Set once there is a home.
    find_home: ClassVar[Callable[[int], Any] | None] = None


def home_of(instance: object) -> Any:
    return Resident.find_home and Resident.find_home(id(instance))


class _Residences(bytes):
    def __reduce__(self) -> str:
        return "RESIDENCES"


#: Native code keeps the table of `runtime.residences` in these bytes.
RESIDENCES = _Residences(24)
# What the code that reaches a number gives if that is not one, and if there is no such field.
NOT_A_NUMBER, NOT_A_FIELD = 1, 2


class Hook:
    """A method that a `jit` class is given. Compiled code sees what it hides, or UNSET."""

    __slots__ = ()
    hidden: Any
    check_for: Callable[[str], Any]


#: The attributes whose users read an object's fields without asking for each.
NEED_ALL_FIELDS = ("__dict__", "__reduce_ex__", "__getstate__")

RESIDENT_CLASSES: weakref.WeakSet[type] = weakref.WeakSet()
#: Value classes that have had an instance with more than its fields, so are no longer inline.
BOXED_CLASSES: weakref.WeakSet[type] = weakref.WeakSet()
HEAP_TYPE = 1 << 9


def needs_box(value: Any) -> bool:
    """Whether a named tuple or a frozen dataclass has attributes that a copy would lose."""
    cls = type(value)
    found = bool(vars(value).keys() - getattr(cls, "__dataclass_fields__", {}).keys())
    if found:
        BOXED_CLASSES.add(cls)
    return found


def recall(instance: object) -> None:
    """Make a handle an ordinary object again."""
    if home := home_of(instance):
        home.recall()


def resident_attribute(instance: object, name: str, error: BaseException | None) -> Any:
    """An attribute that may be in native memory, or for which the usual search raised `error`."""
    try:
        if error is None or isinstance(error, AttributeError):
            home = home_of(instance)
            if name in NEED_ALL_FIELDS:
                recall(instance)
            elif home and home.has_field(instance, name):
                return home.get(instance, name)
        if error is None:
            return object.__getattribute__(instance, name)
        raise error
    except AttributeError:
        if (fallback := read_binding(type(instance), "__getattr__")) is Marker.UNSET:
            raise
    finally:
        del error  # whose traceback holds this frame, and so the instance
    return fallback(instance, name)


def read_binding(holder: Any, name: str) -> Any:
    """What a dict, a class, a cell or a function holds under a name, or UNSET."""
    if isinstance(holder, dict):
        return holder.get(name, Marker.UNSET)
    if isinstance(holder, type):
        for base in holder.__mro__:
            if name in (table := vars(base)):
                return table[name]
        return Marker.UNSET
    try:
        return getattr(holder, name)
    except ValueError:  # an empty cell
        return Marker.UNSET


def is_virtual_subclass(cls: type, base: abc.ABCMeta) -> bool:
    """`issubclass`, except that of a protocol it asks only what has been registered."""
    if not getattr(base, "_is_protocol", False):
        return abc.ABCMeta.__subclasscheck__(base, cls)
    registered = (reference() for reference in vars(abc)["_get_dump"](base)[0])
    return any(other and issubclass(cls, other) for other in registered)


#: The loaded programs that rely on what has been registered with abstract classes.
WATCHING_REGISTRIES: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def forgive_registrations() -> bool:
    """Any `register` stops those programs. Let the unaffected go on, and say if there were any."""
    variants = (reference() for reference in WATCHING_REGISTRIES.valuerefs())
    return any([variant.renew() for variant in variants if variant])


@functools.lru_cache(1024)
def stand_in_frames(frames: bytes) -> tuple[TracebackType, ...]:
    """Entries to copy into a traceback, from the inside out.

    Their frames are of generators, which have no caller to keep alive, so errors can share them.
    """
    import json

    made = []
    for file, line, function in json.loads(frames):
        code = (lambda: (yield)).__code__.replace(co_filename=file, co_firstlineno=line)
        # One entry for each instruction, on this line and with no columns.
        lines = b"\xe8\x00" * (len(code.co_code) // 2)
        code = code.replace(co_name=function, co_qualname=function, co_linetable=lines)
        made.append(TracebackType(None, FunctionType(code, {})().gi_frame, 0, line))
    return tuple(made)


def chain(error: BaseException, handled: BaseException) -> None:
    """Record that the first of the errors behind `error` was raised while handling `handled`."""
    outer = _contexts_from(handled)
    for link in _contexts_from(error):
        if link is handled:
            return
        if link in outer:  # raised again: as in CPython, the chain must not become a ring
            outer[outer.index(link) - 1].__context__ = None
            link.__context__ = handled
            return
        if link.__context__ is None or link.__context__ is sys.exception() is not handled:
            link.__context__ = handled
            return


def _contexts_from(error: BaseException | None) -> list[BaseException]:
    found: dict[int, BaseException] = {}
    while error is not None and id(error) not in found:
        found[id(error)], error = error, error.__context__
    return list(found.values())


#: Code whose file has one of these in its name knows nothing of the user's data.
INSTALLED = (
    *(os.path.dirname(file) + os.sep for file in (__file__, enum.__file__)),
    "-packages/",
    "<frozen ",
)


def is_installed(function: FunctionType) -> bool:
    return any(place in function.__code__.co_filename for place in INSTALLED)


def derive_attributes(error: BaseException) -> None:
    """Set what a built-in constructor works out from the arguments, such as `code` and `errno`."""
    bases = [base for base in type(error).__mro__ if base.__module__ == "builtins"]
    try:
        sample = bases[0](*error.args)
    except TypeError:  # a subclass takes other arguments
        return
    for name, member in _slots_of_builtins(*bases):
        if getattr(error, name) is None and getattr(sample, name) is not None:
            member.__set__(error, getattr(sample, name))


def slots_of(*classes: type) -> list[tuple[str, Any]]:
    members = (item for cls in classes for item in vars(cls).items())
    return [item for item in members if isinstance(item[1], MemberDescriptorType)]


def slot_offset(slot: MemberDescriptorType) -> int:
    """Where in an object a slot is. Its descriptor points to a definition, which says so."""
    definition = ctypes.c_size_t.from_address(id(slot) + 40).value
    return ctypes.c_ssize_t.from_address(definition + 16).value


_slots_of_builtins = functools.cache(slots_of)


def new_tuple(cls: type, items: tuple[Any, ...]) -> Any:
    return tuple.__new__(cls, items)


def blank_tuple(cls: type, length: int) -> Any:
    return new_tuple(cls, (None,) * length)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def ask_bridge(name: str, *args: Any) -> Any:
    """Call a function of `bridge.returned`, which the code that needs it cannot import."""
    return getattr(sys.modules["unboxed.bridge.returned"], name)(*args)
