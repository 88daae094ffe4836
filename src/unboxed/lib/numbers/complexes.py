"""`complex`, as an inline pair of floats. Results that are not finite come from CPython itself,
whose rules for them change between versions."""

from __future__ import annotations

import math
import operator
import platform
import sys
from typing import Any

from unboxed.frontend.registry import (
    Known,
    cold,
    constant_for,
    implements,
    inlined,
    model,
    observer_for,
    replaceable,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.boundary.core import ValueConverter, converter
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.floats import as_float, is_finite, is_real
from unboxed.lib.numbers.operators import define_operators
from unboxed.runtime import c, machine
from unboxed.runtime.machine import bitcast, cast, libm, llvm
from unboxed.runtime.memory import load, record, scratch
from unboxed.runtime.reflection import (
    MISSING,
    from_class,
    has_special,
    is_known,
    type_error,
    unsupported,
)
from unboxed.types import FLOAT, Record
from unboxed.types.machine import Address

COMPLEX = Record(complex, ("real", "imag"), (FLOAT, FLOAT))

# From 3.14, a real operand is not made complex first, which changes zeros and infinities.
_KEEPS_REALS = sys.version_info >= (3, 14)
# How `**` applies the exponent's imaginary part, which changed in a patch release.
_MULTIPLIES = (1j**2j).real != 1 / math.exp(math.pi)
# GCC turns the sine and cosine of one angle into `sincos`, whose last place may differ from theirs.
_USES_SINCOS = platform.python_compiler().startswith("GCC")
# CPython multiplies out whole powers up to this.
_LARGEST_MULTIPLIED = 100.0
_HASH_OF_I = sys.hash_info.imag
_REAL_AT, _IMAG_AT = object.__basicsize__, object.__basicsize__ + 8

_sincos = c.extern("sincos")
_from_doubles = c.extern("PyComplex_FromDoubles", Address)


def pair(real: float, imag: float) -> Any:
    return record(complex, real=real, imag=imag)


def is_ordinary(z: Any) -> Any:
    return is_finite(z.real) & is_finite(z.imag)


@replaceable("sincos")
def sine_and_cosine(angle: float) -> Any:
    if not _USES_SINCOS:
        return libm("sin", angle), libm("cos", angle)
    results = scratch(16)
    _sincos(angle, results, results + 8)
    return load(results, float), load(results + 8, float)


def from_polar(size: float, angle: float) -> Any:
    sine, cosine = sine_and_cosine(angle)
    return pair(size * cosine, size * sine)


def as_complex(value: Any) -> Any:
    """A number, as the functions of `cmath` take it."""
    if isinstance(value, complex):
        return pair(float(value.real), float(value.imag))
    if not has_special(value, "__complex__"):
        return pair(as_float(value), 0.0)
    result = from_class(value, "__complex__")
    if not isinstance(result, complex):
        type_error("__complex__ returned non-complex (type {})", result)
    return result


@implements(complex)
def complex_(real: Any = 0.0, imag: Any = MISSING) -> Any:
    if isinstance(real, str) or isinstance(imag, str):
        if imag is not MISSING:
            raise TypeError("complex() can't take a string with a second argument")
        return call_python(complex, COMPLEX, real)
    if imag is MISSING:
        return as_complex(real)
    if isinstance(real, complex) or isinstance(imag, complex):
        return call_python(complex, COMPLEX, real, imag)
    if has_special(real, "__complex__") and not is_real(real):
        unsupported("`complex` of a value of type {} and a second argument", real)
    return pair(as_float(real), as_float(imag))


@model(complex)
class ComplexMethods:
    def __complex__(self: Any) -> Any:
        return self

    __pos__ = __complex__

    @classmethod
    def from_number(cls: Any, number: Any, /) -> Any:
        return cls(as_complex(number))

    def __neg__(self: Any) -> Any:
        return pair(-self.real, -self.imag)

    def conjugate(self: Any) -> Any:
        return pair(self.real, -self.imag)

    def __bool__(self: Any) -> Any:
        return (self.real != 0.0) | (self.imag != 0.0)

    def __abs__(self: Any) -> Any:
        size = libm("hypot", self.real, self.imag)
        return size if is_finite(size) else call_python(abs, float, self)

    def __eq__(self: Any, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        if isinstance(other, complex):
            return (self.real == other.real) & (self.imag == other.imag)
        return self.imag == 0.0 and self.real == _real(other)

    def __lt__(self: Any, other: Any) -> Any:
        return NotImplemented

    __le__ = __gt__ = __ge__ = __lt__

    def __hash__(self: Any) -> Any:
        return machine.add(hash(self.real), machine.mul(hash(self.imag), _HASH_OF_I))

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)

    def __format__(self: Any, spec: Any) -> Any:
        return call_python(format, str, self, spec)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, complex))


def _real(value: Any) -> Any:
    return cast(value, float) if isinstance(value, float) else cast(value, int)


def _stays_real(value: Any) -> bool:
    return _KEEPS_REALS and not isinstance(value, complex)


@cold
def _in_cpython(operation: Any, a: Any, b: Any) -> Any:
    return call_python(operation, COMPLEX, _plain(a), _plain(b))


def _plain(number: Any) -> Any:
    return as_complex(number) if isinstance(number, complex) else _real(number)


@inlined
def _add(a: Any, b: Any) -> Any:
    x, y = as_complex(a), as_complex(b)
    imag = y.imag if _stays_real(a) else x.imag if _stays_real(b) else x.imag + y.imag
    return pair(x.real + y.real, imag)


@inlined
def _subtract(a: Any, b: Any) -> Any:
    x, y = as_complex(a), as_complex(b)
    return pair(x.real - y.real, -y.imag if _stays_real(a) else x.imag - y.imag)


@inlined
def _multiply(a: Any, b: Any) -> Any:
    x, y = as_complex(a), as_complex(b)
    if _stays_real(a):
        return pair(x.real * y.real, x.real * y.imag)
    if _stays_real(b):
        return pair(x.real * y.real, x.imag * y.real)
    real, imag = x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real
    if _KEEPS_REALS and real != real:
        return _in_cpython(operator.mul, x, y)
    return pair(real, imag)


def _divide(a: Any, b: Any) -> Any:
    """Smith's method, which scales by the larger part of the divisor."""
    x, y = as_complex(a), as_complex(b)
    if not y:
        raise ZeroDivisionError("complex division by zero")
    if _stays_real(b):
        return pair(machine.div(x.real, y.real), machine.div(x.imag, y.real))
    if abs(y.real) >= abs(y.imag):
        ratio = machine.div(y.imag, y.real)
        scale = y.real + y.imag * ratio
        real = x.real if _stays_real(a) else x.real + x.imag * ratio
        imag = -x.real * ratio if _stays_real(a) else x.imag - x.real * ratio
    else:
        ratio = machine.div(y.real, y.imag)
        scale = y.real * ratio + y.imag
        real = x.real * ratio if _stays_real(a) else x.real * ratio + x.imag
        imag = -x.real if _stays_real(a) else x.imag * ratio - x.real
    result = pair(machine.div(real, scale), machine.div(imag, scale))
    return result if result.real == result.real else _in_cpython(operator.truediv, a, b)


@inlined
def _power(a: Any, b: Known) -> Any:
    if isinstance(b, int) and is_known(b) and b == 2:
        result = pair(1.0, 0.0) * (a * a)
    else:
        result = _any_power(as_complex(a), as_complex(b))
    return result if is_ordinary(result) else _in_cpython(operator.pow, a, b)


def _any_power(base: Any, exponent: Any) -> Any:
    count = exponent.real
    if exponent.imag == 0.0 and abs(count) <= _LARGEST_MULTIPLIED and count == llvm("floor", count):
        result, left = pair(1.0, 0.0), int(abs(count))
        while left:
            if left & 1:
                result *= base
            base, left = base * base, left >> 1
        return result if count > 0.0 else pair(1.0, 0.0) / result
    if not (base and is_ordinary(base) and is_ordinary(exponent)):
        return _in_cpython(operator.pow, base, exponent)
    distance, bearing = libm("hypot", base.real, base.imag), libm("atan2", base.imag, base.real)
    size, angle = libm("pow", distance, count), bearing * count
    if exponent.imag != 0.0:
        turn = bearing * exponent.imag
        size = size * libm("exp", -turn) if _MULTIPLIES else machine.div(size, libm("exp", turn))
        angle += exponent.imag * libm("log", distance)
    return from_polar(size, angle)


define_operators(
    ComplexMethods,
    _is_number,
    {"add": _add, "sub": _subtract, "mul": _multiply, "truediv": _divide},
)
define_operators(ComplexMethods, _is_number, {"pow": _power}, known=True)
observer_for(complex)(lambda _observer, _value, _place: COMPLEX)


@constant_for(complex)
def _constant(t: Translator, value: complex) -> Value:
    return t.make_record(complex, real=t.constant(value.real), imag=t.constant(value.imag))


@converter(complex)
class ComplexConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return pair(load(python + _REAL_AT, float), load(python + _IMAG_AT, float))

    def export(value: Any) -> Any:
        return _from_doubles(value.real, value.imag)

    def is_same(value: Any, python: Address) -> Any:
        same_real = load(python + _REAL_AT, int) == bitcast(value.real, int)
        return same_real and load(python + _IMAG_AT, int) == bitcast(value.imag, int)
