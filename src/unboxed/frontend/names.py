"""Values that have names: constants, locals, cells, globals and fields."""

from __future__ import annotations

import builtins
import enum
import types
from collections.abc import Callable, Sequence
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend import observer, registry
from unboxed.frontend.bindings import ABSENT, Binding, Restart
from unboxed.frontend.flow import UNBOUND, Flow
from unboxed.frontend.lookup import CONTENTS, wraps_container
from unboxed.ir import ops
from unboxed.ir.fold import fits
from unboxed.ir.nodes import OVERFLOW, Const, Value, integer, static
from unboxed.layouts.heap import CONTEXT
from unboxed.types import (
    ITEMS,
    NEVER,
    NONE,
    POINTER,
    STR,
    UNSET,
    Instance,
    Record,
    Scalar,
    Type,
    classes,
    tuple_of,
    widen,
)
from unboxed.types.enums import Enumerated
from unboxed.types.model import serials

_MAX_DEPTH = 24
# A tuple that holds more than this, at any depth, is kept on the heap.
_WIDEST_TUPLE = 256


class Names(Flow):
    def constant(self, value: Any) -> Value:
        """A Python value that never changes. One too large to be code is passed in on each call."""
        cls = type(value)
        if cls is int and not fits(value):
            self.stop(ops.FAIL, attr=OVERFLOW)
        if cls in Scalar.by_class:
            return Const(Scalar.by_class[cls], value)
        if cls is str:
            return Const(STR, value)
        if hook := observer.hook_for(registry.CONSTANTS, cls):
            return hook(self, value)  # type: ignore[no-any-return]
        if observer.is_static(value):
            return static(value)
        if isinstance(value, enum.Enum):
            kind = Enumerated(cls)
            return Const(kind, kind.code(value))
        if cls is tuple and (self.source.is_library or self.is_constant(value)):
            return self.make_tuple([self.constant(item) for item in value])
        if self.is_constant(value):
            observer.check_class(cls)
            fields = [self.constant(getattr(value, name)) for name in classes.field_names(cls)]
            return self.make_value(cls, fields)
        return self._variable_global(self._pinned(value))

    def is_constant(self, value: Any, levels: int = observer.MAX_TUPLE_DEPTH) -> bool:
        cls = type(value)
        if cls in Scalar.by_class or cls is str or observer.hook_for(registry.CONSTANTS, cls):
            return True
        if observer.is_static(value) or isinstance(value, enum.Enum):
            return True
        if cls is not tuple:
            if not self.program.observer.is_inline(cls):
                return False
            value = [getattr(value, name) for name in classes.field_names(cls)]
        small = levels > 0 and len(value) <= observer.MAX_TUPLE_LENGTH
        return small and all(self.is_constant(item, levels - 1) for item in value)

    def _pinned(self, value: object) -> Binding:
        known = (b for b in self.program.variables.values() if b.name == "<value>")
        return next((b for b in known if b.read() is value), Binding({"<value>": value}, "<value>"))

    def known(self, value: Value) -> Any:
        """The Python value of a constant, or of a tuple of constants."""
        if isinstance(value, Const):
            held = value.type
            return held.member(value.value) if isinstance(held, Enumerated) else value.value
        if isinstance(value.type, Record) and value.type.cls is tuple:
            return tuple(map(self.known, self.parts(value)))
        raise CompileError(
            f"this call needs a constant, and gets a {value.type} that is known only when running",
            "pass a literal or a constant of the module, or choose between them with `if`.",
        )

    def make_record(self, cls: Any, /, **fields: Value) -> Value:
        record = Record(cls, tuple(fields), tuple(value.type for value in fields.values()))
        if record.depth > _MAX_DEPTH:
            raise CompileError(
                "these values hold each other to a depth that has no limit",
                "keep them in a list, or in an object of a class.",
            )
        return self.emit(ops.MAKE, record, *fields.values())

    def make_value(self, cls: type, fields: Sequence[Value]) -> Value:
        """An instance of a frozen dataclass or a named tuple."""
        if self.program.observer.is_inline(cls):
            record = self.program.observer.record(cls, (value.type for value in fields))
            return self.emit(ops.MAKE, record, *fields)
        instance = self.program.observer.class_instance(cls)
        return self.make_object(instance, dict(zip(classes.field_names(cls), fields, strict=True)))

    def make_tuple(self, items: Sequence[Value]) -> Value:
        if sum(item.type.width for item in items) > _WIDEST_TUPLE and not self.source.is_library:
            return self.make_boxed_tuple(items)
        record = tuple_of(item.type for item in items)
        if record.depth <= observer.MAX_TUPLE_DEPTH or (
            _tuple_depth(record) <= observer.MAX_TUPLE_DEPTH
        ):
            return self.emit(ops.MAKE, record, *items)
        return self.make_boxed_tuple(items)  # so that `rest = (item, rest)` has a finite type

    def pack(self, items: Sequence[Value]) -> Value:
        """A fixed tuple, however deeply it nests."""
        return self.emit(ops.MAKE, tuple_of(item.type for item in items), *items)

    def make_boxed_tuple(self, items: Sequence[Value]) -> Value:
        boxed = self.instance_here(tuple, lambda: Instance(tuple, frozen=True))
        boxed.field(ITEMS)
        result = self.emit(ops.NEW_ITEMS, boxed, integer(len(items)))
        for index, item in enumerate(items):
            widen(boxed.field(ITEMS), item.type)
            self.emit(ops.SET_ITEM, NONE, result, integer(index), item)
        return result

    def make_object(self, instance: Instance, fields: dict[str, Value]) -> Value:
        result = self.emit(ops.NEW, instance)
        for name, value in fields.items():
            self.set_field(result, name, value, initialises=True)
        return result

    def _holder(self, owner: Value, name: str) -> Value:
        """The library's own fields of a subclass of a container are in the plain one."""
        if self.source.is_library and name != CONTENTS and wraps_container(owner.type.cls):
            contents = self.get_field(owner, CONTENTS)
            if isinstance(contents.type, Instance) and name in contents.type.fields:
                return contents
        return owner

    def get_field(self, owner: Value, name: str) -> Value:
        owner = self._holder(owner, name)
        assert isinstance(owner.type, Instance)
        return self.emit(ops.GET, self.read(owner.type.field(name)), owner, attr=name)

    def set_field(self, owner: Value, name: str, value: Value, initialises: bool = False) -> None:
        owner = self._holder(owner, name)
        assert isinstance(owner.type, Instance)
        widen(owner.type.field(name), value.type)
        variable = owner.type.field(name)
        if not (initialises or variable.written or variable.sealed):
            variable.written, variable.written_at = True, next(serials)
            owner.type.root.shape.notify()
        self.emit(ops.SET, NONE, owner, value, attr=name)

    def if_set(self, value: Value, otherwise: Callable[[], Value]) -> Value:
        return self.partition(value, UNSET.__ne__, lambda known: known, lambda _: otherwise())

    def new_cell(self, name: str) -> None:
        cell = self.instance_here(name, lambda: Instance(types.CellType))
        self.bind(f".{name}", self.make_object(cell, {"value": self.env.get(name, UNBOUND)}))

    def _is_outer(self, name: str) -> bool:
        """Whether Python holds the variable, as a global or in the outermost function's closure."""
        source = self.source
        return (
            not (name in source.locals or name in source.cells or name in source.captures)
            and name not in self.env
        )

    def load(self, name: str) -> Value:
        source = self.source
        if self._is_outer(name):
            return self.load_global(name)
        if name in source.cells:
            value = self.get_field(self.env[f".{name}"], "value")
        else:
            value = self.env.get(name, UNBOUND)
        if value.type is NEVER:  # the statement that assigns it was refused
            self.cuts += 1
            self.stop(ops.UNREACHABLE)
        if source.is_library or UNSET not in value.type.members:
            return value
        shown = name.partition(".")[0]
        error = UnboundLocalError if name in source.locals else NameError
        message = f"cannot access variable '{shown}' where it is not associated with a value"
        value = self.if_set(value, lambda: self.fail(error, message))
        self.refine(name, value)
        return value

    def refine(self, name: str, value: Value) -> None:
        """Record that a variable's value is now known to have a narrower type."""
        if name in self.env and name not in self.source.cells:
            self.env = {**self.env, name: value}

    def store(self, name: str, value: Value) -> None:
        if name in self.source.cells:
            self.set_field(self.env[f".{name}"], "value", value)
        elif name in self.source.locals:
            self.bind(name, value)
        else:
            self.store_binding(self._outer_binding(name), value)

    def _outer_binding(self, name: str) -> Binding:
        function = self.source.function
        free = function.__code__.co_freevars
        if name in free and name not in self.source.globals and function.__closure__:
            return Binding(function.__closure__[free.index(name)], "cell_contents")
        return Binding(function.__globals__, name)

    def global_number(self, name: str) -> int | float | None:
        """The number that a name means here, if it is a constant of the module."""
        if not self._is_outer(name):
            return None
        binding = self._outer_binding(name)
        if type(binding.read()) not in (int, float) or binding in self.program.lessons.variable:
            return None
        return self.guard(binding)  # type: ignore[no-any-return]

    def load_global(self, name: str) -> Value:
        function = self.source.function
        if not self.source.is_library or function.__closure__:
            return self._load_outer(name)
        key = id(function.__globals__), name
        if (known := self.program.library_constants.get(key)) is not None:
            return known
        if isinstance(value := self._load_outer(name), Const):
            self.program.library_constants[key] = value
        return value

    def _load_outer(self, name: str) -> Value:
        if self.source.has_inner_type_parameter(name):
            raise CompileError(
                f"the type parameter `{name}` of a nested function has no value in compiled code",
                "use it only in annotations.",
            )
        binding = self._outer_binding(name)

        def missing() -> Value:
            if isinstance(binding.holder, dict) and hasattr(builtins, name):
                return self.load_binding(Binding(vars(builtins), name), missing)
            self.fail(NameError, f"name '{name}' is not defined")

        return self.load_binding(binding, missing)

    def load_binding(self, binding: Binding, missing: Callable[[], Value]) -> Value:
        """What a name outside the function holds: a constant where it can be, with a guard."""
        value = binding.read()
        lessons = self.program.lessons
        if binding in lessons.variable or not (self.is_constant(value) or self._is_fixed(binding)):
            return self.if_set(self._variable_global(binding), missing)
        self.guard(binding)
        means_unset = self.source.is_library and binding.name == "UNSET"
        return missing() if value is ABSENT and not means_unset else self.constant(value)

    def _is_fixed(self, binding: Binding) -> bool:
        """The library's own names never change, but a closure that it makes may hold the user's."""
        is_cell = isinstance(binding.holder, types.CellType)
        holds_users = is_cell and hasattr(self.source.function, "__holds_users__")
        return self.source.is_library and not holds_users

    def guard(self, binding: Binding) -> Any:
        """Read a binding, and have each call check that it still holds the same object."""
        value = binding.read()
        if not self._is_fixed(binding) or not isinstance(binding.holder, dict | types.CellType):
            self.program.guards[binding] = value
        return value

    def store_binding(self, binding: Binding, value: Value) -> None:
        if binding not in self.program.lessons.variable:
            self.program.lessons.variable.add(binding)
            raise Restart
        self.set_field(self.globals(), self._field_for(binding), value)

    def globals(self) -> Value:
        address = self.get_field(self.emit(ops.CONTEXT, CONTEXT), "globals")
        assert address.type == POINTER
        return self.emit(ops.BITCAST, self.program.globals, address)

    def _variable_global(self, binding: Binding) -> Value:
        return self.get_field(self.globals(), self._field_for(binding))

    def _field_for(self, binding: Binding) -> str:
        variables = self.program.variables
        for name, known in variables.items():
            if known == binding:
                return name
        found = self.program.observer.observe(binding.read(), (binding,))
        name = f"{binding.name.strip('<>')}.{len(variables)}"
        variables[name] = binding
        widen(self.program.globals.field(name), found)
        return name


def _tuple_depth(held: Type) -> int:
    tuples = (m for m in held.members if isinstance(m, Record) and m.cls is tuple)
    return max((1 + max(map(_tuple_depth, m.items), default=0) for m in tuples), default=0)
