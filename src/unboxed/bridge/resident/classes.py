"""Prepares a `jit` class, and makes the class that its instances have while they are away."""

from __future__ import annotations

import copyreg
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any

from unboxed import host
from unboxed.errors import CompileError

if TYPE_CHECKING:
    from unboxed.bridge.resident.home import Home

_COMPILED_SPECIALS = (
    *("__init__", "__post_init__", "__call__", "__len__"),
    *("__getitem__", "__setitem__", "__delitem__", "__contains__"),
)
_PLAIN_MODULES = ("builtins", "abc", "typing")
_set_class = vars(object)["__class__"].__set__


def make_resident(cls: type, jit: Callable[[Any], Any]) -> type:
    if type(cls).__module__ not in _PLAIN_MODULES or not all(map(_is_plain, cls.__mro__[:-1])):
        raise CompileError(
            f"`{cls.__name__}` cannot be a `jit` class",
            "use a plain class or a dataclass, with no `__del__`, `__init_subclass__`, metaclass "
            "or built-in base.",
        )
    for name, method in list(vars(cls).items()):
        is_wanted = name in _COMPILED_SPECIALS or not name.endswith("__")
        if is_wanted and isinstance(method, FunctionType) and _can_be_entered(method):
            setattr(cls, name, jit(method))
    # A frozen dataclass is a value, which is copied like a tuple.
    if not getattr(getattr(cls, "__dataclass_params__", None), "frozen", False):
        cls.__residence__ = Residence(cls)  # type: ignore[attr-defined]
    return cls


class Residence:
    """Makes a class resident. It is an attribute, so that it does the same for a pickled copy."""

    def __init__(self, cls: type) -> None:
        self._cls = cls
        host.RESIDENT_CLASSES.add(cls)
        if cls.__module__ == "__main__":
            copyreg.dispatch_table.setdefault(cls, _reduce_with_source)

    def __reduce__(self) -> Any:
        from unboxed.bridge.pickling.loading import resident

        return resident, (self._cls,)


def _reduce_with_source(instance: Any) -> Any:
    from unboxed.bridge.pickling.saving import reduce_instance

    return reduce_instance(instance)


def _is_plain(base: type) -> bool:
    hooks = vars(base).keys() & {"__del__", "__init_subclass__"}
    return base.__module__ == "typing" or (bool(base.__flags__ & host.HEAP_TYPE) and not hooks)


def _can_be_entered(method: FunctionType) -> bool:
    return method.__code__.co_filename != "<string>" and not inspect.isgeneratorfunction(method)


def handle_class(home: Home, cls: type, fields: tuple[str, ...]) -> type:
    """A subclass that asks `home` for the fields, and recalls it for whatever needs them all."""

    def recalled(handle: Any) -> Any:
        home.recall()
        return handle

    def reduce(handle: Any, protocol: int) -> Any:
        reducer = copyreg.dispatch_table.get(cls)
        return reducer(recalled(handle)) if reducer else recalled(handle).__reduce_ex__(protocol)

    def forward(name: str) -> property:
        return property(
            lambda handle: home.get(handle, name),
            lambda handle, value: home.set(handle, name, value),
            lambda handle: object.__delattr__(recalled(handle), name),
        )

    members: dict[str, Any] = {name: forward(name) for name in fields}
    if cls.__dictoffset__:
        members["__dict__"] = property(
            lambda handle: vars(recalled(handle)),
            lambda handle, value: setattr(recalled(handle), "__dict__", value),
        )
    members |= {
        "__slots__": (),
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__doc__": cls.__doc__,
        "__class__": property(lambda _: cls, lambda handle, to: _set_class(recalled(handle), to)),
        "__new__": lambda _, /, *args, **keywords: recalled(cls(*args, **keywords)),
        "__reduce_ex__": reduce,
        "__getstate__": lambda handle: recalled(handle).__getstate__(),
        "__recall__": recalled,
        "__del__": lambda handle: home.release(handle),
    }
    return type(cls)(cls.__name__, (cls,), members)


def change_class(instance: object, cls: type) -> None:
    _set_class(instance, cls)
