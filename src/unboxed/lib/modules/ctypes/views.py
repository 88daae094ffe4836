"""A ctypes object is an inline view: `_c_data` is its bytes, and `_c_owner` keeps those alive.

`_c_borrowed` says that they belong to an array or a bytearray. Accesses name no region, so they may
overlap anything, and reading through another member of a union survives optimisation.

A program is *linked* if it stores pointers, takes addresses, or lets Python run during the call.
Then every object that it makes is a Python object, whose bytes never move and which can keep others
alive. In any other program an object is native memory, and may be optimised away.
"""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.layouts.declarations import CData, is_c_class
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.lib.boundary.core import checked, own
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import METACLASSES, CFunction, Pointer
from unboxed.lib.modules.ctypes.lengths import (
    ArrayClass,
    array_class,
    class_of_data,
    is_pointer_class,
    room_for,
    size_in,
    stand_in,
)
from unboxed.lib.modules.ctypes.lengths import size_of as size_of
from unboxed.lib.modules.ctypes.prototypes import signature_for
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.bytearrays import lend
from unboxed.lib.text.storage import new_text
from unboxed.lib.text.views import as_bytes, storage_of
from unboxed.runtime import c
from unboxed.runtime.c import TEXT_AT, call_address, extern, python_object
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, allocate_items, keep, load, offset, record, scratch, store
from unboxed.runtime.reflection import (
    comptime,
    for_each_member,
    gather,
    gathered,
    is_known,
    type_error,
    unroll,
    unsupported,
)
from unboxed.runtime.stacks import load_int
from unboxed.types.classes import is_ndarray
from unboxed.types.machine import I32, Address

_ZEROED_INLINE = 64
# Where a ctypes object keeps the address of its bytes, and the number of a class's `tp_new`.
_BYTES_AT, _NEW_SLOT = 16, 65
# The size of a `Py_buffer`, two of its fields, and the flags that accept any.
_BUFFER_SIZE, _LENGTH_AT, _READ_ONLY_AT, _ANY_BUFFER = 80, 16, 32, 0x11C

PyBuffer_IsContiguous = extern("PyBuffer_IsContiguous", I32)
memmove = extern("memmove")
PyType_GetSlot = extern("PyType_GetSlot", Address)

usable = comptime(classes.usable)
is_c_data = comptime(is_c_class)
_alignment_of = comptime(lambda cls: ctypes.alignment(classes.usable(cls)))
_repeated = comptime(lambda cls, count: cls * count)
is_array = comptime(is_ndarray)
_exports_buffer = comptime(lambda cls: cls is memoryview or cls.__module__ in ("array", "mmap"))
_is_buffer = comptime(lambda cls: cls.__module__ == "numpy")
_is_foreign_name = comptime(lambda name: not (name.startswith("__") and name.endswith("__")))
_signature_for = comptime(lambda cls: signature_for(cls()))


@intrinsic
def is_linked(t: Translator) -> Value:
    reasons = ("c_links", "callouts", "generators")
    return boolean(any(t.parts(gathered.expand(t, t.constant(name))) for name in reasons))


@intrinsic
def link(t: Translator) -> None:
    gather.expand(t, t.constant("c_links"), t.constant(CData))


@intrinsic
def expect_callbacks(t: Translator, cls: Value) -> None:
    """With an object of this class about, any C function might call back into Python."""
    if classes.reaches_callbacks(t.known(cls)):
        gather.expand(t, t.constant("c_callbacks"), cls)
        link.expand(t)


@inlined
def make_view(cls: Any, owner: Any, data: Any, borrowed: bool) -> Any:
    memory = bitcast(owner, Memory)
    if isinstance(cls, ArrayClass):
        return _varying_view(cls, memory, data, borrowed)
    if not issubclass(cls, CFunction):
        size_of(cls)  # which refuses the stand-in class, since that has no length to give
        return record(usable(cls), _c_owner=memory, _c_data=data, _c_borrowed=borrowed)
    expect_callbacks(cls)
    return function_view(cls, _signature_for(cls), memory, data, borrowed)


@inlined
def _varying_view(cls: Any, memory: Any, data: Any, borrowed: bool) -> Any:
    held = stand_in(cls._item_static)
    return record(held, _c_owner=memory, _c_data=data, _c_borrowed=borrowed, _length_=cls._length_)


@inlined
def function_view(cls: Any, signature: Any, memory: Any, data: Any, borrowed: bool) -> Any:
    return record(
        cls, _signature_static=signature, _c_owner=memory, _c_data=data, _c_borrowed=borrowed
    )


@inlined
def view(cls: Any, parent: Any, data: Any) -> Any:
    """An object of `cls` at an address that `parent` keeps alive."""
    return make_view(cls, parent._c_owner, data, parent._c_borrowed)


@inlined
@unchecked
def bytes_of(python: Address) -> Any:
    return load(python + _BYTES_AT, Address)


@unchecked
def new_python_object(cls: Any) -> Any:
    """A new reference to an object full of zeros, whose `__init__` has not run."""
    if isinstance(cls, ArrayClass):
        return call_python(_new_array, Address, cls)
    create = PyType_GetSlot(cls, cast(_NEW_SLOT, I32))
    return checked(call_address(create, Address, python_object(cls), python_object(()), NULL))


def _new_array(cls: Any) -> Any:
    return cls()


@inlined
@unchecked
def blank(cls: Any) -> Any:
    return linked_blank(cls) if is_linked() else native_blank(cls)


@inlined
@unchecked
def linked_blank(cls: Any) -> Any:
    python = new_python_object(cls)
    return make_view(cls, own(python), bytes_of(python), False)


@inlined
@unchecked
def linked_at_address(cls: Any, address: int) -> Any:
    python = call_python(at_address, Address, cls, address)
    return make_view(cls, own(python), bytes_of(python), False)


@inlined
@unchecked
def native_blank(cls: Any) -> Any:
    memory = allocate_items(Memory, room_for(cls))
    data = offset(memory, DATA_AT)
    if isinstance(cls, ArrayClass) or size_of(cls) > _ZEROED_INLINE:
        c.memset(data, 0, room_for(cls))
    else:
        for word in unroll((size_of(cls) + 7) // 8):
            store(data + 8 * word, 0, None, memory)
    return make_view(cls, memory, data, False)


@inlined
def copy_bytes(target: Any, to: Any, source: Any, start: Any, size: int) -> None:
    """Copy between two addresses, which `target` and `source` keep alive."""
    memmove(to, start, size)
    keep(target)
    keep(source)


@unchecked
def bytes_at(parent: Any, start: Any, size: int) -> Any:
    text = new_text(size, 0)
    copy_bytes(text, offset(text, TEXT_AT), parent, start, size)
    return as_bytes(text)


@model(CData)
class DataMethods:
    __hash__ = None  # type: ignore[assignment]

    def __make__(cls: Any, /, *args: Any, **keywords: Any) -> Any:
        made = blank(cls)
        made.__init__(*args, **keywords)
        return made

    def __bytes__(self: Any) -> Any:
        return bytes_at(self, self._c_data, size_in(self))

    def __is__(self: Any, other: Any) -> Any:
        unsupported("comparing {} objects, which goes by identity and not by their fields,", self)

    def __int__(self: Any) -> Any:
        # CPython would parse its bytes as digits.
        unsupported("a {} as a number, in place of its `value`,", self)

    __float__ = __int__

    def __getattr__(self: Any, name: Known) -> Any:
        # The Python object may have it in its `__dict__`, which is not shared.
        if _is_foreign_name(name):
            unsupported("reading `{}`, which is not a field of the ctypes class {},", name, self)
        raise AttributeError(name)


@model(*METACLASSES)
class ClassMethods:
    def __mul__(cls: Any, count: Known) -> Any:
        if not (isinstance(count, int) and is_known(count)):
            return array_class(cls, as_index(count))
        if count < 0:
            raise ValueError("Array length must be >= 0")
        return _repeated(cls, count)

    __rmul__ = __mul__


@model(ArrayClass)
class ArrayClassMethods:
    __call__ = DataMethods.__make__

    @property
    def _type_(self: Any) -> Any:
        return self._item_static

    def __mul__(self: Any, other: Any = None) -> Any:
        unsupported("this use of a ctypes array class whose length is not a constant")

    __rmul__ = __is__ = __eq__ = __hash__ = __repr__ = __getattr__ = __mul__


@model(*METACLASSES, ArrayClass)
class Placements:
    @inlined
    @unchecked
    def from_address(cls: Any, address: Any, /) -> Any:
        if not isinstance(address, int):
            return type_error("integer expected, not {}", address)
        if is_pointer_class(cls):
            link()
        if not is_linked():
            nothing = allocate_items(Memory, 0)
            return make_view(cls, nothing, bitcast(as_index(address), Address), False)
        return linked_at_address(cls, as_index(address))

    @inlined
    def from_buffer(cls: Any, source: Any, start: Any = 0, /) -> Any:
        return for_each_member(_laid_over, source, cls, as_index(start), True)

    @inlined
    def from_buffer_copy(cls: Any, source: Any, start: Any = 0, /) -> Any:
        original = for_each_member(_laid_over, source, cls, as_index(start), False)
        made = blank(cls)
        copy_bytes(made, made._c_data, original, original._c_data, room_for(cls))
        return made


def at_address(cls: Any, address: int) -> Any:
    return cls.from_address(address)


@inlined
def _laid_over(source: Any, cls: Any, start: int, shares: Known) -> Any:
    if is_pointer_class(cls) or isinstance(source, Pointer):
        unsupported("using the bytes of a pointer as a buffer")
    if is_c_data(type(source)):
        owner, data, size = source._c_owner, source._c_data, size_in(source)
        borrowed = source._c_borrowed
    elif isinstance(source, bytes | bytearray):
        if shares:
            if isinstance(source, bytes):
                raise TypeError("underlying buffer is not writable")
            lend(source)
        owner, size, borrowed = storage_of(source), len(source), True
        data = offset(owner, TEXT_AT)
    elif is_array(type(source)):
        if shares and not source._writeable:
            raise TypeError("underlying buffer is not writable")
        owner, data, borrowed = source._owner, source._data, True
        size = source.nbytes
        if size and not is_contiguous(source):
            raise (TypeError if shares else ValueError)("underlying buffer is not C contiguous")
    elif _exports_buffer(type(source)):
        owner, data, size = _exported(source, shares)
        borrowed = True
    elif _is_buffer(type(source)) or hasattr(source, "__buffer__"):
        return unsupported("using a value of type {} as a buffer for ctypes", source)
    else:
        return type_error("a bytes-like object is required, not '{}'", source)
    if start < 0:
        raise ValueError("offset cannot be negative")
    if room_for(cls) > size - start:
        raise ValueError("Buffer size too small")
    return make_view(cls, owner, data + start, borrowed)


@inlined
@unchecked
def _exported(source: Any, shares: Known) -> Any:
    """The owner, the start and the size of the buffer of a Python object that is used in place."""
    owner = source._owner
    # Only an export keeps the bytes still, and only an array or Python itself could move them.
    if shares and (is_linked() or hasattr(source, "typecode")):
        owner = own(checked(c.PyMemoryView_FromObject(source._python)))
    buffer = scratch(_BUFFER_SIZE)
    checked(c.PyObject_GetBuffer(source._python, buffer, _ANY_BUFFER if shares else 0))
    data, size = load(buffer, Address), load(buffer + _LENGTH_AT, int)
    is_read_only = load_int(buffer + _READ_ONLY_AT, I32)
    is_in_order = cast(PyBuffer_IsContiguous(buffer, ord("C")), int)
    c.PyBuffer_Release(buffer)
    keep(source)
    if shares and (is_read_only or not is_in_order):
        raise TypeError("underlying buffer is not writable, or not C contiguous")
    return owner, data, size


@inlined
def is_contiguous(array: Any) -> bool:
    step = array.itemsize
    for axis in unroll(len(array.shape)):
        if array.shape[-1 - axis] != 1 and array.strides[-1 - axis] != step:
            return False
        step *= array.shape[-1 - axis]
    return True


@inlined
def _class_of(thing: Any) -> Any:
    if isinstance(thing, ArrayClass):
        return thing
    cls = thing if isinstance(thing, type) else class_of_data(thing)
    if not (isinstance(cls, ArrayClass) or is_c_data(cls)):
        raise TypeError("this type has no size or alignment")
    return cls


@implements(ctypes.sizeof)
def sizeof(thing: Any, /) -> Any:
    return for_each_member(_size, thing)


@implements(ctypes.alignment)
def alignment(thing: Any, /) -> Any:
    return for_each_member(_alignment, thing)


def _size(thing: Any) -> Any:
    return room_for(_class_of(thing))


def _alignment(thing: Any) -> Any:
    cls = _class_of(thing)
    return _alignment_of(cls._type_ if isinstance(cls, ArrayClass) else cls)  # type: ignore[attr-defined]
