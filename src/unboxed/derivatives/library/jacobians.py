"""Jacobians, several directions at a time, each in one lane of a vector.

As in JAX, the result has the function's result's structure, with the arguments' structure in place
of each float or array, and in that an array with the axes of both.
"""

from __future__ import annotations

import importlib
from typing import Any

from unboxed.derivatives.library import sweeps
from unboxed.derivatives.library.chains import has_chains
from unboxed.derivatives.library.floats import (
    Cursor,
    arrays,
    count_floats,
    endless,
    fields_of,
    mapped_arguments,
    new_buffer,
    part,
    promoted,
    read,
    same,
    sort,
    write,
)
from unboxed.derivatives.library.modes import clear, sweep, unit_directions
from unboxed.derivatives.library.tapes import new_tape
from unboxed.frontend.registry import Known, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, integer
from unboxed.layouts.shadows import is_float
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import allocate, initialise, length
from unboxed.runtime.reflection import (
    build,
    comptime,
    for_each_member,
    type_of,
    unroll,
)
from unboxed.types import INT, Record, Type

_LANES = 8
#: How far a holomorphic function's derivatives along the two axes may differ.
_ROUNDING = 1e-9

# It imports NumPy, which a program may have no need of.
_complexes = comptime(lambda: importlib.import_module("unboxed.derivatives.library.complexes"))


def _lanes_for(kind: Type) -> int:
    if isinstance(kind, Record) and kind.cls is tuple and len(kind.items) == 1:
        return _lanes_for(kind.items[0])
    return 1 if all(is_float(member) or member is INT for member in kind.members) else _LANES


_input_lanes = comptime(_lanes_for)


@intrinsic
def _output_lanes(t: Translator, function: Value, primals: Value) -> Value:
    """The call is translated for its type alone, into a block that nothing leads to."""
    block, env, t.block = t.block, t.env, t.new_block()
    try:
        return integer(_lanes_for(t.extract(t.call(function, [primals]), "0").type))
    finally:
        t.block, t.env = block, env


def by_forward_mode(function: Any, primals: Any, is_tuple: Known) -> Any:
    lanes, width = _input_lanes(type_of(primals)), count_floats(primals)
    inputs, first = new_buffer(width, lanes), 0
    matrix = expected = Cursor(new_buffer(0))
    while True:
        unit_directions(inputs, first, lanes)
        (result, aux, outputs), _ = sweep(function, primals, inputs, new_tape(0), lanes)
        if first == 0:
            expected = _floats_of(result)
            matrix = Cursor(new_buffer(expected.room * width))
        else:
            _check_repeated(expected, _floats_of(result))
        for lane in range(min(lanes, width - first)):
            tangents = Cursor(outputs, lanes, lane)
            for row in range(tangents.room):
                write(read(0.0, tangents, row), matrix, row * width + first + lane)
        first += lanes
        if first >= width:
            return _arranged(result, primals, is_tuple, matrix, width), aux


def _floats_of(value: Any) -> Any:
    values = new_buffer(count_floats((value,)))
    mapped_arguments((value,), write, Cursor(values), False)
    return Cursor(values)


def _check_repeated(expected: Any, found: Any) -> None:
    is_same = expected.room == found.room
    for at in range(expected.room if is_same else 0):
        a, b = read(0.0, expected, at), read(0.0, found, at)
        is_same &= a == b or (a != a and b != b)
    if not is_same:
        raise RuntimeError(
            "`jacfwd` and `hessian` run a function once for every eight floats, and this one gave "
            "another result the next time. Use `jacrev`, or draw random numbers outside it."
        )


def by_reverse_mode(function: Any, primals: Any, is_tuple: Known) -> Any:
    lanes, width, tape = _output_lanes(function, primals), count_floats(primals), new_tape()
    inputs = new_buffer(width, lanes)
    (result, aux, outputs), body_type = sweep(function, primals, inputs, tape, lanes, lanes == 1)
    height = length(outputs) // (8 * lanes)
    matrix = Cursor(new_buffer(height * width))
    for first in range(0, height, lanes):
        clear(inputs)
        unit_directions(outputs, first, lanes)
        sweeps.replay(tape, body_type, lanes, lanes == 1)
        for lane in range(min(lanes, height - first)):
            adjoints = Cursor(inputs, lanes, lane)
            for column in range(width):
                write(read(0.0, adjoints, column), matrix, (first + lane) * width + column)
    return _arranged(result, primals, is_tuple, matrix, width), aux


def _arranged(result: Any, primals: Any, is_tuple: Known, matrix: Any, width: int) -> Any:
    rows, trial = endless(), endless()
    if has_chains():
        mapped_arguments((result, *primals), same, trial, False)
    if trial.is_deep:
        raise ValueError("a Jacobian cannot be taken of values that nest a thousand objects deep")

    def of_result(row_leaf: Any) -> Any:
        top, columns = rows.take(count_floats((row_leaf,))), endless()

        def of_primal(leaf: Any) -> Any:
            left = columns.take(count_floats((leaf,)))
            if columns.at > width or rows.at * width > matrix.room:
                raise ValueError("a Jacobian cannot be taken of values that hold one object twice")
            if sort(row_leaf) == "complex" or sort(leaf) == "complex":
                return _complex(row_leaf, leaf, matrix, top * width + left, width)
            if sort(row_leaf) == "array" or sort(leaf) == "array":
                return arrays().block(row_leaf, leaf, matrix, top * width + left, width)
            return cast(read(0.0, matrix, top * width + left), type_of(leaf))

        return _per_leaf(primals if is_tuple else primals[0], of_primal)

    return _per_leaf(result, of_result)


def _complex(row_leaf: Any, leaf: Any, matrix: Any, at: int, width: int) -> Any:
    if sort(leaf) == "float":
        return complex(read(0.0, matrix, at), read(0.0, matrix, at + width))
    if sort(row_leaf) == "float":
        return complex(read(0.0, matrix, at), 0.0 - read(0.0, matrix, at + 1))
    if sort(row_leaf) == "array" or sort(leaf) == "array":
        return _complexes().block(row_leaf, leaf, matrix, at, width)
    along = complex(read(0.0, matrix, at), read(0.0, matrix, at + width))
    across = complex(read(0.0, matrix, at + width + 1), 0.0 - read(0.0, matrix, at + 1))
    if _size(along - across) > _ROUNDING * _size(along):
        raise ValueError(
            "a complex result has a derivative by a complex argument only if the function is "
            "holomorphic, and this one is not. Pass the real and imaginary parts as floats."
        )
    return along


def _size(number: complex) -> float:
    return abs(number.real) + abs(number.imag)


def _per_leaf(value: Any, function: Any) -> Any:
    return for_each_member(_per_leaf_of, promoted(value), function)


def _per_leaf_of(value: Any, function: Any) -> Any:
    kind = sort(value)
    if kind == "float" or kind == "complex" or (kind == "array" and value.dtype.kind == "f"):
        return function(value)
    if kind == "value":
        return build(type_of(value), _per_leaf_of_part, value, function)
    if kind == "dict":
        return {key: _per_leaf(item, function) for key, item in value.items()}
    if kind == "list" or kind == "tuple":
        items = [_per_leaf(item, function) for item in value]
        return items if kind == "list" else tuple(items)
    if kind == "object":
        twin = allocate(type(value))
        for name in unroll(fields_of(value)):
            initialise(twin, name, _per_leaf(part(value, name), function))
        return twin
    if count_floats((value,)):
        raise TypeError("a Jacobian cannot hold C data, an `array.array` or a structured array")
    return value


def _per_leaf_of_part(kind: Any, name: Known, at: int, whole: Any, function: Any) -> Any:
    return _per_leaf(part(whole, name), function)
