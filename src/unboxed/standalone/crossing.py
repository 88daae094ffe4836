"""Reads values from C's memory and writes them there. This is compiled, once for each shape."""

from __future__ import annotations

from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, intrinsic, outlined, primitive, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.layouts.heap import KIND_AT
from unboxed.lib.containers.lists import list_of_size, list_put
from unboxed.lib.text.storage import is_ascii, new_text
from unboxed.lib.text.utf8 import decoded, encoded
from unboxed.lib.text.views import as_bytes, storage_of
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import (
    NULL,
    keep,
    kind_number,
    length,
    load,
    offset,
    record,
    scratch,
    store,
)
from unboxed.runtime.reflection import comptime, for_each_member, unroll
from unboxed.runtime.stacks import WORD, load_int
from unboxed.standalone import c_data
from unboxed.standalone.handles import new_handle, object_of
from unboxed.standalone.state import result_memory
from unboxed.types.machine import U8, U16, Address

#: An attribute of something that is known when compiling.
fact = comptime(getattr)
_count = comptime(lambda shape: len(shape.parts))
_part = comptime(lambda shape, at: list(shape.parts.values())[at])
_offset = comptime(lambda shape, at: shape.offsets[at])
_name = comptime(lambda shape, at: list(shape.parts)[at])
_reader = comptime(lambda shape: _function("read", shape))
_writer = comptime(lambda shape: _function("write", shape))
_back_writer = comptime(lambda shape: _function("write_back", shape))
_choices = comptime(lambda shape: tuple(shape.stored.choices))
_no_member = comptime(lambda shape: f"a number is not that of a member of {shape.name}")
_not_a = comptime(lambda shape: f"a value is not of its annotated type, {shape.name}")
_bad_handle = comptime(lambda shape: f"the handle is not that of a live {shape.name}")


def _function(verb: str, shape: Any) -> Any:
    if shape.form == "cdata":
        return getattr(c_data, f"{verb}_cdata")
    if shape.form != "ndarray":
        return globals()[f"_{verb}_{shape.form}"]
    from unboxed.standalone import arrays  # which imports NumPy, as the user's file has done

    return getattr(arrays, f"{verb}_ndarray")


@unchecked
def read(shape: Any, address: Address) -> Any:
    return _reader(shape)(shape, address)


@unchecked
def write(shape: Any, address: Address, value: Any) -> None:
    """Annotations bind only C, so the value is checked, for each type that it may have."""
    for_each_member(_write_member, value, shape, address)


@unchecked
def _write_member(value: Any, shape: Any, address: Address) -> None:
    if not _writer(shape)(shape, address, value):
        raise TypeError(_not_a(shape))


@unchecked
def _read_scalar(shape: Any, address: Address) -> Any:
    if fact(shape, "cls") is bool:
        return load_int(address, U8) != 0
    return load(address, fact(shape, "cls"))


@unchecked
def _write_scalar(shape: Any, address: Address, value: Any) -> bool:
    cls = fact(shape, "cls")
    if cls is bool and isinstance(value, bool):
        store(address, cast(value, U8))
    elif cls is int and isinstance(value, int):
        store(address, int(value))
    elif cls is float and isinstance(value, (int, float)):
        store(address, float(value))
    else:
        return False
    return True


@unchecked
def _read_enum(shape: Any, address: Address) -> Any:
    if fact(fact(shape, "stored"), "is_flag"):
        return fact(shape, "cls")(load(address, int))
    for member in unroll(_choices(shape)):
        if load(address, int) == cast(member, int):
            return member
    raise ValueError(_no_member(shape))


@unchecked
def _write_enum(shape: Any, address: Address, value: Any) -> bool:
    if not isinstance(value, fact(shape, "cls")):
        return False
    store(address, cast(value, int))
    return True


@unchecked
def _span_count(address: Address) -> Any:
    count = load(address + WORD, int)
    if count < 0 or (count > 0 and load(address, Address) == NULL):
        raise ValueError("a string or an array has a negative length, or a null pointer")
    return count


@outlined
@unchecked
def copy_of(start: Address, size: int) -> Any:
    data = new_text(size, 0)
    if size:
        c.memcpy(offset(data, c.TEXT_AT), start, size)
    return data


@outlined
@unchecked
def text_at(start: Address, size: int) -> Any:
    data = copy_of(start, size)
    text = data if is_ascii(data) else decoded(data)
    if text is None:
        raise ValueError("a string is not valid UTF-8")
    return text


@outlined
@unchecked
def utf_8(text: str) -> Any:
    data = text if is_ascii(text) else encoded(text)
    if data is None:
        raise ValueError("a string holds a surrogate, which UTF-8 cannot encode")
    return data


@outlined
@unchecked
def give_bytes(data: str) -> Any:
    """A copy for C, with a zero after it."""
    memory = result_memory(length(data))
    c.memcpy(memory, offset(data, c.TEXT_AT), length(data))
    keep(data)
    return memory


@unchecked
def _read_text(shape: Any, address: Address) -> Any:
    if fact(shape, "cls") is str:
        return text_at(load(address, Address), _span_count(address))
    return as_bytes(copy_of(load(address, Address), _span_count(address)))


@unchecked
def _write_text(shape: Any, address: Address, value: Any) -> bool:
    if not isinstance(value, fact(shape, "cls")):
        return False
    data = utf_8(storage_of(value)) if isinstance(value, str) else storage_of(value)
    store(address, give_bytes(data))
    store(address + WORD, length(data))
    return True


@intrinsic
def _read_record(t: Translator, shape: Value, address: Value) -> Value:
    """A class is called, so that its own checks run."""
    known = t.known(shape)
    fields = {
        name: t.call(static(read), [static(part), offset.expand(t, address, t.constant(at))])
        for (name, part), at in zip(known.parts.items(), known.offsets, strict=True)
    }
    if known.cls is tuple:
        return t.make_tuple(list(fields.values()))
    return t.call(static(known.cls), [], fields)


@unchecked
def _write_record(shape: Any, address: Address, value: Any) -> bool:
    if fact(shape, "cls") is tuple:
        if not isinstance(value, tuple) or len(value) != _count(shape):
            return False
        for at in unroll(_count(shape)):
            write(_part(shape, at), address + _offset(shape, at), value[at])
        return True
    if type(value) is not fact(shape, "cls"):
        return False
    for at in unroll(_count(shape)):
        write(_part(shape, at), address + _offset(shape, at), getattr(value, _name(shape, at)))
    return True


@unchecked
def _read_optional(shape: Any, address: Address) -> Any:
    if load_int(address, U8):
        return read(fact(shape, "item"), address + _offset(shape, 1))
    return None


@unchecked
def _write_optional(shape: Any, address: Address, value: Any) -> bool:
    c.memset(address, cast(0, int), fact(shape, "size"))
    if value is not None:
        store(address, cast(1, U8))
        write(fact(shape, "item"), address + _offset(shape, 1), value)
    return True


@unchecked
def _read_union(shape: Any, address: Address) -> Any:
    for at in unroll(_count(shape)):
        if load(address, int) == at:
            return read(_part(shape, at), address + WORD)
    if fact(shape, "cls") is not None and load(address, int) == _count(shape):
        return None
    raise ValueError(_no_member(shape))


@unchecked
def _write_union(shape: Any, address: Address, value: Any) -> bool:
    c.memset(address, cast(0, int), fact(shape, "size"))
    for at in unroll(_count(shape)):
        store(address, at)
        if _writer(_part(shape, at))(_part(shape, at), address + WORD, value):
            return True
    store(address, _count(shape))
    return fact(shape, "cls") is not None and value is None


@unchecked
def _read_array(shape: Any, address: Address) -> Any:
    item, count = fact(shape, "item"), _span_count(address)
    items = list_of_size(count)
    for at in range(count):
        list_put(items, at, read(item, load(address, Address) + at * fact(item, "size")))
    if fact(shape, "is_mapping"):
        return dict(items)
    if fact(shape, "is_set"):
        return set(items) if fact(shape, "cls") is set else frozenset(items)
    return items if fact(shape, "cls") is list else tuple(items)


@unchecked
def _write_array(shape: Any, address: Address, value: Any) -> bool:
    is_mapping, item = fact(shape, "is_mapping"), fact(shape, "item")
    wanted: Any = (
        dict if is_mapping else (set, frozenset) if fact(shape, "is_set") else (list, tuple)
    )
    if not isinstance(value, wanted):
        return False
    memory = result_memory(len(value) * fact(item, "size"))
    for at, one in enumerate(value.items() if is_mapping else value):
        write(item, memory + at * fact(item, "size"), one)
    store(address, memory)
    store(address + WORD, len(value))
    return True


@unchecked
def write_back(shape: Any, given: Any, value: Any, name: Known) -> None:
    """Show C what became of an argument, or raise if its memory cannot hold that."""
    if fact(shape, "form") == "ndarray":
        _back_writer(shape)(given[0], value)
    elif fact(shape, "form") == "cdata":
        _back_writer(shape)(given, value)
    elif fact(shape, "cls") is list:
        _write_back_list(fact(shape, "item"), given[0], given[1], value, name)
    else:
        span = scratch(fact(shape, "size"))
        store(span, given)
        if not _is_still(shape, read(shape, span), value):
            raise ValueError(f"`{name}` changed in a way that its C array cannot show")
        if fact(shape, "is_written_back"):
            _write_back_values(fact(shape, "item"), given[0], given[1], value)


@unchecked
def _write_back_list(item: Any, start: Address, count: int, items: Any, name: Known) -> None:
    if len(items) != count:
        raise ValueError(f"`{name}` changed its length, which a C array cannot")
    for at in range(count):
        write(item, start + at * fact(item, "size"), items[at])


@unchecked
def _is_still(shape: Any, before: Any, now: Any) -> Any:
    if not fact(shape, "is_mapping"):
        return before == now
    if list(before) != list(now):
        return False
    if fact(shape, "is_written_back"):
        return True
    return all(a == b or (a != a and b != b) for a, b in zip(before.values(), now.values()))  # noqa: B905


@unchecked
def _write_back_values(pair: Any, start: Address, count: int, table: Any) -> None:
    """Only those that have changed, so that C may pass memory that is read-only."""
    held = _part(pair, 1)
    now = scratch(fact(held, "size"))
    for at in range(count):
        entry = start + at * fact(pair, "size")
        place, value = entry + _offset(pair, 1), table[read(_part(pair, 0), entry)]
        c.memcpy(now, place, fact(held, "size"))
        write(held, now, value)
        if cast(c.memcmp(now, place, fact(held, "size")), int):
            c.memcpy(place, now, fact(held, "size"))


class Implementation:
    """A Protocol's struct from C. `protocols` gives it its methods."""


@unchecked
def _read_protocol(shape: Any, address: Address) -> Any:
    pointers = load(address, fact(shape, "stored"))
    for at in unroll(_count(shape)):
        if pointers[at + 1] == NULL:
            raise ValueError("a method of a Protocol is a null pointer")
    return record(Implementation, _shape_static=shape, _pointers=pointers)


@intrinsic
def _object_type(t: Translator, shape: Value) -> Value:
    return static(t.program.observer.class_instance(t.known(shape).cls))


@primitive
def _check_object(t: Translator, shape: Value, value: Value) -> None:
    if value.type != t.program.observer.class_instance(cls := t.known(shape).cls):
        raise CompileError(
            f"objects of class `{cls.__name__}` have several types, so they cannot be handles",
            "return an object of a plain class that holds this one.",
        )


@unchecked
def _read_handle(shape: Any, address: Address) -> Any:
    handle = load(address, int)
    if _count(shape) and handle == 0:
        return None
    if (target := object_of(handle)) != NULL:
        if load_int(target + KIND_AT, U16) == kind_number(_object_type(shape)):
            return bitcast(target, _object_type(shape))
    raise ValueError(_bad_handle(shape))


@unchecked
def _write_handle(shape: Any, address: Address, value: Any) -> bool:
    if _count(shape) and value is None:
        store(address, 0)
    elif type(value) is fact(shape, "cls"):
        _check_object(shape, value)
        store(address, new_handle(bitcast(value, Address)))
    else:
        return False
    return True
