"""Prepares a `jit` class, so that its instances can be handles while their fields are away."""

from __future__ import annotations

import copyreg
import ctypes
import functools
import inspect
from collections.abc import Callable
from types import CellType, FunctionType, MethodType
from typing import Any

from unboxed import host
from unboxed.bridge import native
from unboxed.bridge.shared import runtime
from unboxed.errors import CompileError

_COMPILED_SPECIALS = (
    *("__init__", "__post_init__", "__call__", "__len__"),
    *("__getitem__", "__setitem__", "__delitem__", "__contains__"),
)
_PLAIN_MODULES = ("builtins", "abc", "typing")
# The words in which CPython keeps two of the slots of a class.
_GET_ATTRIBUTE, _FINALISE = 18, 49
_ClassWords = ctypes.c_size_t * (_FINALISE + 1)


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
        if not any(map(_goes_round_hooks, cls.__mro__)):
            cls.__residence__ = Residence(cls)  # type: ignore[attr-defined]
        for name in ("__setattr__", "__delattr__"):
            if not isinstance(own := vars(cls).get(name), Assigning):
                setattr(cls, name, Assigning(cls, name, (own,) if own else ()))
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


def _goes_round_hooks(base: type) -> bool:
    """Whether a method that Python runs may use `object`'s own means of reaching a field, which
    would find only the handle. Inside its own hook, an instance has been recalled."""
    for name, member in vars(base).items():
        parts = (member.fget, member.fset, member.fdel) if type(member) is property else (member,)
        for part in parts:
            if isinstance(part, FunctionType) and name not in ("__setattr__", "__delattr__"):
                used = {n for code in host.nested_code(part.__code__) for n in code.co_names}
                if used & {"__getattribute__", "__setattr__", "__delattr__"}:
                    return True
    return False


def _can_be_entered(method: FunctionType) -> bool:
    return method.__code__.co_filename != "<string>" and not inspect.isgeneratorfunction(method)


class _Assigning(host.Attributes, host.Hook):
    """`__setattr__` or `__delattr__`: checks the value, and sends it to wherever the fields are.

    `runtime.residents` repeats natively the stores that have needed nothing more.
    """

    def __init__(self, cls: type, name: str, own: tuple[Any, ...], fields: Any = None):
        self._cls, self._name, self._own = cls, name, own
        self.hidden = own[0] if own else host.Marker.UNSET
        #: For each field, the classes of the numbers and strings that it has taken as they were.
        self._variants = CellType({})
        if fields is not None:
            self._fields = fields

    @functools.cached_property
    def _fields(self) -> Any:
        from unboxed.types.sealing import sealed_fields

        return sealed_fields(self._cls) if self._name == "__setattr__" else ()

    @functools.cached_property
    def _checks(self) -> dict[str, Any]:
        from unboxed.types.sealing import check_of

        return {field[0]: check_of(self._cls, *field) for field in self._fields}

    def check_for(self, name: str) -> Any:
        return self._checks.get(name)

    def __get__(self, instance: object, cls: Any = None) -> Any:
        return self._inherited(cls or self._cls) if instance is None else MethodType(self, instance)

    def _inherited(self, cls: Any) -> Any:
        return self._own[0] if self._own else getattr(super(self._cls, cls), self._name)

    def __call__(self, instance: object, name: str, *value: Any) -> None:
        self.assign(instance, name, *value)

    def assign(self, instance: object, name: str, *given: Any) -> None:
        cls, value = type(instance), given
        if cls is self._cls and (check := self.check_for(name)):
            value = (check.conform(*given),)
        method = self._inherited(cls)
        is_plain = method is object.__setattr__ and name not in ("__dict__", "__class__")
        if is_plain and value and value[0] is given[0] and type(value[0]) in host.PLAIN_VALUES:
            self._learn(cls, name, type(value[0]))
        if home := host.home_of(instance):
            if is_plain and home.has_field(instance, name):
                return home.set(instance, name, *value)  # type: ignore[no-any-return]
            if not is_plain:
                home.recall()
        method(instance, name, *value)

    def _learn(self, cls: type, name: str, taken: type) -> None:
        """Until there is a home, the native code for this is not worth loading."""
        table = self._variants.cell_contents
        is_new = cls is self._cls and taken not in table.get(name, ())
        if is_new and not self._own and host.Resident.find_home:
            table[name] = (*table.get(name, ()), taken)
            native.connect(
                self, cls, self._variants, runtime("residents")["unboxed_resident_assign"]
            )

    def __reduce__(self) -> Any:
        """With the fields' types, which no code holds for the cache, and a copy could not find."""
        return Assigning, (self._cls, self._name, self._own, self._fields)


Assigning = native.callable_type(f"{__name__}.Assigning", _Assigning)


def allow_handles(cls: type) -> None:
    """Give the class slots of ours, which unlike methods leave no trace in its dict."""
    slots, ours = _ClassWords.from_address(id(cls)), runtime("residents")
    wanted = ours["unboxed_resident_attribute"], ours["unboxed_resident_dies"]
    if (slots[_GET_ATTRIBUTE], slots[_FINALISE]) != wanted:
        slots[_GET_ATTRIBUTE], slots[_FINALISE] = wanted
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))
