"""Types, records, unions, objects and constants, for another compiler's builder."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from unboxed.backend import memory
from unboxed.errors import CompileError
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Value
from unboxed.layouts import heap
from unboxed.layouts.declarations import is_c_class
from unboxed.layouts.engine import Layouts, align_up
from unboxed.layouts.report import layout_of
from unboxed.layouts.target import target_for
from unboxed.lowering.constants import Constants, address
from unboxed.lowering.text import (
    Allocator,
    GuestData,
    Operand,
    Snippet,
    llvmlite_type,
    register_type,
)
from unboxed.lowering.types import Types, as_sequence, item_type
from unboxed.types import (
    BOOL,
    INT,
    NONE,
    POINTER,
    STR,
    Instance,
    Record,
    Scalar,
    Type,
    Union,
)
from unboxed.types.annotations import Container, c_view


class Values:
    """Wherever a method takes a type, that is a class or an annotation."""

    def __init__(self, module: Any, allocate: Allocator | None = None) -> None:
        """`allocate(builder, size)` emits code that gives the address of that many bytes."""
        known = module.triple != ir.Module().triple
        self.target = target_for(module.triple if known else None)
        module.triple, module.data_layout = self.target.triple, self.target.data_layout
        self._layouts, self._allocate = Layouts(self.target), allocate
        self._types = Types(self._layouts)
        self._data = GuestData(self._layouts, set())
        self._constants = Constants(self._data, self._types)
        module.add_global(self._data)

    def _type(self, annotation: Any) -> Type:
        return self._types.of(annotation)

    def _instance(self, annotation: Any) -> Instance:
        held = self._type(annotation)
        if not isinstance(held, Instance) or held is STR or isinstance(held, Container):
            raise TypeError(f"{held} is inline or opaque, so it has no box with fields")
        return held

    def _member(self, union: Any, member: Any) -> tuple[Type, Type]:
        whole, part = self._type(union), self._type(member)
        for found in whole.members:  # each mention of a container is a type of its own
            if found.key == part.key and found.describe(8) == part.describe(8):
                return whole, found
        raise TypeError(f"{part} is not a member of {whole}")

    def _container(self, annotation: Any) -> Container:
        held = self._type(annotation)
        if not isinstance(held, Container):
            raise TypeError(f"{held} is not a list, a dict, a set, bytes or a `tuple[T, ...]`")
        return held

    def value_type(self, annotation: Any) -> Any:
        """The LLVM type of a value in registers."""
        return register_type(self._layouts.of(self._type(annotation)).leaves)

    def contents_type(self, annotation: Any) -> Any:
        """A packed LLVM struct of what a box holds: its leaves in order, and bytes for padding."""
        layout, fields, size = self._layouts.contents(self._instance(annotation)), [], 0
        for leaf in layout.leaves:
            fields += [ir.ArrayType(ir.IntType(8), leaf.offset - size)] * (leaf.offset > size)
            fields.append(llvmlite_type("i8" if leaf.llvm == "i1" else leaf.llvm))
            size = leaf.offset + leaf.size
        fields += [ir.ArrayType(ir.IntType(8), layout.size - size)] * (layout.size > size)
        return ir.LiteralStructType(fields, packed=True)

    def pointer_offsets(self, annotation: Any) -> tuple[int, ...]:
        """Where a collector finds pointers: in the box of a boxed type, or else in the value."""
        held = self._type(annotation)
        return (
            self._layouts.contents(held) if isinstance(held, Instance) else self._layouts.of(held)
        ).pointer_offsets

    def make(self, builder: Any, record: Any, *fields: Any) -> Any:
        """A tuple or a frozen dataclass."""
        held, code = self._type(record), Snippet(builder, self._data)
        if not isinstance(held, Record) or len(fields) != len(held.items):
            raise TypeError(f"{held} is not an inline record of {len(fields)} fields")
        return code.result(code.build.emit(ops.MAKE, held, *map(code.given, fields, held.items)))

    def get(self, builder: Any, owner: Any, value: Any, name: str | int) -> Any:
        """A field of a record or an object. One that may be unset is a union with `UNSET`."""
        held, code = self._type(owner), Snippet(builder, self._data)
        if isinstance(held, Record):
            return code.result(code.build.extract(code.given(value, held), str(name)))
        field = self._instance(held).fields[str(name)].type
        return code.result(code.build.emit(ops.GET, field, code.given(value, held), attr=name))

    def set(self, builder: Any, owner: Any, value: Any, name: str, item: Any) -> None:
        held, code = self._instance(owner), Snippet(builder, self._data)
        code.build.emit(
            ops.SET,
            NONE,
            code.given(value, held),
            code.given(item, held.fields[name].type),
            attr=name,
        )
        code.flush()

    def field_type(self, owner: Any, name: str) -> Type:
        """A field's type, which any other method takes in place of an annotation."""
        return self._instance(owner).fields[name].type

    def length(self, builder: Any, container: Any, value: Any) -> Any:
        held, code = as_sequence(self._container(container)), Snippet(builder, self._data)
        return code.result(code.build.emit(ops.LENGTH, INT, code.given(value, held)))

    def item(self, builder: Any, container: Any, value: Any, index: Any) -> Any:
        """The item at an `i64` position, which is not checked. A dict's is a key and a value."""
        held, code = as_sequence(self._container(container)), Snippet(builder, self._data)
        operands = code.given(value, held), code.given(index, INT)
        return code.result(code.build.emit(ops.GET_ITEM, self.item_type(container), *operands))

    def item_type(self, container: Any) -> Type:
        return item_type(self._container(container))

    def wrap(self, builder: Any, union: Any, member: Any, value: Any = None) -> Any:
        (whole, part), code = self._member(union, member), Snippet(builder, self._data)
        return code.result(code.build.emit(ops.WRAP, whole, code.given(value, part)))

    def holds(self, builder: Any, union: Any, member: Any, value: Any) -> Any:
        (whole, part), code = self._member(union, member), Snippet(builder, self._data)
        return code.result(code.build.emit(ops.IS, BOOL, code.given(value, whole), attr=part))

    def unwrap(self, builder: Any, union: Any, member: Any, value: Any) -> Any:
        """The member that a union is known to hold."""
        (whole, part), code = self._member(union, member), Snippet(builder, self._data)
        return code.result(code.build.emit(ops.UNWRAP, part, code.given(value, whole)))

    def load(self, builder: Any, annotation: Any, pointer: Any) -> Any:
        code = Snippet(builder, self._data)
        return code.result(
            code.build.emit(ops.LOAD, self._type(annotation), code.given(pointer, POINTER), NOTHING)
        )

    def store(self, builder: Any, annotation: Any, value: Any, pointer: Any) -> None:
        code = Snippet(builder, self._data)
        code.build.emit(
            ops.STORE,
            NONE,
            code.given(pointer, POINTER),
            code.given(value, self._type(annotation)),
            NOTHING,
        )
        code.flush()

    def new(self, builder: Any, annotation: Any) -> Any:
        """An object whose pointers are null, and whose fields that may be unset are."""
        instance = self._instance(annotation)
        if self._allocate is None:
            raise CompileError(f"a {instance} needs memory", "pass `allocate` to `Lowering`.")
        start = self._allocate(builder, align_up(self._data.fixed_size(instance), heap.HEADER))
        code = Snippet(builder, self._data)
        new = memory.start_object(code, instance, code.one(code.given(start, POINTER)))
        memory.clear_fields(code, instance, new)
        return code.result(code.defined(instance, [new]))

    def shadow(self, builder: Any, annotation: Any, value: Any) -> Any:
        """A twin whose floats are zero. All else, pointers included, is shared and not entered."""
        held = self._type(annotation)
        twin = self.new(builder, held) if isinstance(held, Instance) else None
        code = Snippet(builder, self._data)
        original = code.given(value, held)
        if not isinstance(held, Instance):
            return code.result(_zeroed(code, original))
        for name, variable in held.fields.items():
            field = code.build.emit(ops.GET, variable.type, original, attr=name)
            code.build.emit(ops.SET, NONE, code.given(twin, held), _zeroed(code, field), attr=name)
        code.flush()
        return twin

    def constant(self, value: Any, annotation: Any = None) -> Any:
        """A value, with all that it points to as static data. A ctypes object gives its address."""
        value = self._constants.as_c_data(value) if annotation is None else value
        if annotation is None and is_c_class(type(value)):
            _, data, _ = self._constants.operands(value, c_view(type(value), heap.MEMORY))
            return ir.FormattedConstant(ir.PointerType(), data)
        held = self._type(type(value) if annotation is None else annotation)
        leaves = self._layouts.of(held).leaves
        pairs = zip(leaves, self._constants.operands(value, held), strict=True)
        parts = [Operand(leaf, operand) for leaf, operand in pairs]
        return parts[0] if len(parts) == 1 else ir.Constant(register_type(leaves), parts)

    def pointer_into(self, value: Any, *path: Any) -> Any:
        """The address of a place inside the constant for an object, as a symbol and an offset."""
        value = self._constants.as_c_data(value)
        if not is_c_class(type(value)):
            self._instance(type(value))
        offset = layout_of(type(value), self.target.triple).offset_of(*path)
        return ir.FormattedConstant(
            ir.PointerType(), address(self.constant(value).get_reference(), offset)
        )


def _zeroed(code: Snippet, value: Value) -> Value:
    build, held = code.build, value.type
    if isinstance(held, Scalar) and held.kind == "float":
        return Const(held, 0.0)
    if isinstance(held, Record):
        return build.emit(ops.MAKE, held, *(_zeroed(code, part) for part in build.parts(value)))
    result = value
    for member in held.members if isinstance(held, Union) else ():
        if isinstance(member, Scalar | Record):
            twin = build.emit(ops.WRAP, held, _zeroed(code, build.emit(ops.UNWRAP, member, value)))
            result = build.emit(
                ops.SELECT, held, build.emit(ops.IS, BOOL, value, attr=member), twin, result
            )
    return result
