"""Where 0.0 and -0.0 tie, the winner depends on NumPy's code for the processor.

A program that keeps to native code works out the result itself, and only after such a tie asks
NumPy for the signs. That is a rare call on plain numbers, which threads and derivatives can make.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, cold, inlined, outside, unchecked
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.numpy.casts import like
from unboxed.lib.modules.numpy.evaluation import materialised
from unboxed.lib.modules.numpy.formulas import is_deferred
from unboxed.lib.modules.numpy.tuples import mapped
from unboxed.lib.modules.numpy.views import lane, read, read_at, write
from unboxed.lib.modules.numpy.walking import flat_cell
from unboxed.runtime import machine
from unboxed.runtime.asking import signs_after
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import field, keep
from unboxed.runtime.reflection import unroll

_POSITIVE, _NEGATIVE = 1, 2


@unchecked
def _zeros_in(value: Any) -> int:
    if value is None:
        return 0
    if not isinstance(value, np.ndarray):
        number = cast(value, float)
        return 0 if number != 0.0 else _NEGATIVE if bitcast(number, int) else _POSITIVE
    if field(value, "_rank_static") == 0:
        return _zeros_in(read(value))
    found, count = 0, value.shape[-1]
    for row in range(value.size // count if count else 0):
        items = lane(flat_cell(value, row * count), count, value.strides[-1])
        for at in range(count):
            found |= _zeros_in(read_at(items, at))
    return found


@inlined
def evaluated(operand: Any) -> Any:
    return materialised(operand) if is_deferred(operand) else operand


@inlined
def _described(operand: Any) -> Any:
    if not isinstance(operand, np.ndarray):
        return operand
    data, dtype = field(operand, "_data"), field(operand, "_dtype_static")
    return bitcast(data, int), dtype, operand.shape, operand.strides


@cold
@unchecked
@outside("inert")
def signs_of_ties(function: Any, method: Known, options: Any, first: Any, *operands: Any) -> Any:
    """The signs in `function.method(*operands, *options)`, or None if there can be no tie.
    `first` is a number among the options that takes part, or None."""
    arrays, found = mapped(evaluated, operands), _zeros_in(first)
    for operand in unroll(arrays):
        found |= _zeros_in(operand)
    if found != _POSITIVE | _NEGATIVE:
        return None
    signs = call_python(signs_after, bytes, function, method, options, *mapped(_described, arrays))
    for operand in unroll(arrays):
        if isinstance(operand, np.ndarray):
            keep(field(operand, "_owner"))
    return signs


@inlined
def signed(number: Any, is_negative: Any) -> Any:
    """By arithmetic that changes nothing but a zero's sign, and so keeps the derivative."""
    zero = like(number, 0)
    return machine.neg(machine.sub(zero, number)) if is_negative else machine.add(number, zero)


@inlined
def give_signs(array: Any, signs: Any) -> None:
    if signs is not None:
        _give_signs(array, signs)


@cold
@unchecked
def _give_signs(array: Any, signs: Any) -> None:
    for at in range(array.size):
        write(flat_cell(array, at), signed(read(flat_cell(array, at)), signs.__item__(at)))
