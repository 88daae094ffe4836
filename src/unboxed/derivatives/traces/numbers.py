"""A float that writes down how it was computed, and the ufuncs in terms of a few such steps."""

from __future__ import annotations

import array
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

# A step takes the results of up to two earlier ones, and a constant.
CONSTANT, SHIFT, SCALE, POWER, ADD, SUBTRACT, MULTIPLY, DIVIDE = range(8)
ANGLE, EXP, LOG, SIN, COS = range(8, 13)
MOST_STEPS = 20_000_000


class Untraceable(Exception):
    """Says why a call has no derivative."""


class Trace:
    """The first results are the inputs. `order` is how many times it will be differentiated."""

    def __init__(self, inputs: int, order: int) -> None:
        self.steps, self.constants = array.array("q"), array.array("d")
        self.inputs, self.order = inputs, order

    def add(self, value: Any, how: int, a: int = 0, b: int = 0, constant: float = 0.0) -> Number:
        if len(self.constants) >= MOST_STEPS:
            raise Untraceable(f"it takes more than {MOST_STEPS:,} steps of arithmetic")
        self.steps.extend((how, a, b))
        self.constants.append(constant)
        return Number(self, self.inputs + len(self.constants) - 1, np.float64(value))

    def lifted(self, value: Any) -> Number:
        return value if type(value) is Number else self.add(value, CONSTANT, constant=value)


def _binary(function: Callable[[Any, Any], Any]) -> Any:
    """An array applies the operator to each of its items."""
    return lambda a, b: NotImplemented if isinstance(b, np.ndarray) else function(a, b)


def _comparison(how: Callable[[Any, Any], Any]) -> Any:
    return _binary(lambda a, b: bool(how(a.value, value_of(b))))


class Number:
    """It cannot become a `float`, so a routine that would drop its history fails."""

    __slots__ = ("place", "trace", "value")

    def __init__(self, trace: Trace, place: int, value: Any) -> None:
        self.trace, self.place, self.value = trace, place, value

    def step(self, value: Any, how: int, other: Any = 0.0) -> Number:
        if type(other) is Number:
            return self.trace.add(value, how, self.place, other.place)
        return self.trace.add(value, how, self.place, 0, other)

    def _plus(self, other: Any) -> Number:
        how = ADD if type(other) is Number else SHIFT
        return self.step(self.value + value_of(other), how, other)

    def _minus(self, other: Any) -> Number:
        if type(other) is not Number:
            return self._plus(-1.0 * other)
        return self.step(self.value - other.value, SUBTRACT, other)

    def _times(self, other: Any) -> Number:
        how = MULTIPLY if type(other) is Number else SCALE
        return self.step(self.value * value_of(other), how, other)

    def _over(self, other: Any) -> Number:
        return self.step(self.value / value_of(other), DIVIDE, self.trace.lifted(other))

    def _power(self, other: Any) -> Any:
        if type(other) is not Number:
            return self.step(self.value**other, POWER, other)
        return self**other.value * exp((other - other.value) * log(abs(self) if self else 1.0))

    __add__ = __radd__ = _binary(_plus)
    __mul__ = __rmul__ = _binary(_times)
    __sub__, __rsub__ = _binary(_minus), _binary(lambda a, b: -a + b)
    __truediv__, __rtruediv__ = _binary(_over), _binary(lambda a, b: a.trace.lifted(b) / a)
    __pow__, __rpow__ = _binary(_power), _binary(lambda a, b: a.trace.lifted(b) ** a)
    __floordiv__ = _binary(lambda a, b: a.value // value_of(b))
    __rfloordiv__ = _binary(lambda a, b: b // a.value)
    __mod__, __rmod__ = _binary(lambda a, b: a - a // b * b), _binary(lambda a, b: b - b // a * a)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(
        _comparison, (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
    )

    def __neg__(self) -> Any:
        return self * -1.0

    def __abs__(self) -> Any:
        return self * np.sign(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getattr__(self, name: str) -> Any:
        """A ufunc that is given objects calls their method of its name."""
        if name not in _BY_NAME:
            raise AttributeError(name)
        return functools.partial(_BY_NAME[name], self)

    @property
    def real(self) -> Number:
        return self


def value_of(item: Any) -> Any:
    return item.value if type(item) is Number else item


def numbers_in(items: Any) -> list[Number]:
    return [item for item in np.asarray(items, object).flat if type(item) is Number]


def values_of(items: Any) -> Any:
    """The plain floats, for a choice that no small change alters."""
    given = np.asarray(items)
    return np.vectorize(value_of, [float])(given) if given.dtype == object else given


def order_of(*arrays: Any) -> int:
    return max((n.trace.order for items in arrays for n in numbers_in(items)[:1]), default=0)


def arbitrary(items: Any) -> Any:
    """For a result that NumPy picks among many. Its derivative is NaN."""
    return sum(numbers_in(items)) * math.nan


def _primitive(how: int, function: Any) -> Any:
    return lambda x: x.step(function(x.value), how) if type(x) is Number else function(x)


exp, log, sin, cos = map(_primitive, (EXP, LOG, SIN, COS), (np.exp, np.log, np.sin, np.cos))


def _angle(y: Any, x: Any) -> Any:
    trace = numbers_in([y, x])[0].trace
    return trace.lifted(y).step(np.arctan2(value_of(y), value_of(x)), ANGLE, trace.lifted(x))


def _log_add_exp(a: Any, b: Any, scale: float = 1.0) -> Any:
    most = max(value_of(a), value_of(b))
    return log(exp((a - most) * scale) + exp((b - most) * scale)) / scale + most


def _constant(ufunc: Any) -> Any:
    return lambda *args: ufunc(*map(value_of, args))


_LOG_2 = math.log(2)
_UFUNCS: dict[Any, Any] = {
    **{f: _constant(f) for f in (np.floor, np.ceil, np.trunc, np.rint, np.sign, np.spacing)},
    **dict.fromkeys((np.positive, np.conjugate), lambda x: x),
    **dict.fromkeys((np.absolute, np.fabs), abs),
    **dict.fromkeys((np.power, np.float_power), operator.pow),
    **dict.fromkeys((np.deg2rad, np.radians), lambda x: x * (math.pi / 180)),
    **dict.fromkeys((np.rad2deg, np.degrees), lambda x: x * (180 / math.pi)),
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.negative: operator.neg,
    np.divmod: lambda a, b: (a // b, a % b),
    np.fmod: lambda a, b: a - np.trunc(value_of(a) / value_of(b)) * b,
    np.modf: lambda x: (x - np.trunc(x.value), np.trunc(x.value)),
    np.frexp: lambda x: (x * 2.0 ** -math.frexp(x.value)[1], 0),
    np.ldexp: lambda x, n: x * 2.0**n,
    np.nextafter: lambda a, b: a,
    np.copysign: lambda a, b: abs(a) * math.copysign(1.0, value_of(b)),
    np.heaviside: lambda x, half: float(x > 0) if x else half,
    np.maximum: lambda a, b: a if a >= b or a != a else b,
    np.minimum: lambda a, b: a if a <= b or a != a else b,
    np.fmax: lambda a, b: a if a >= b or b != b else b,
    np.fmin: lambda a, b: a if a <= b or b != b else b,
    np.reciprocal: lambda x: 1 / x,
    np.square: lambda x: x * x,
    np.sqrt: lambda x: x**0.5,
    np.cbrt: lambda x: -((-x) ** (1 / 3)) if x < 0 else x ** (1 / 3),
    np.hypot: lambda a, b: (a * a + b * b) ** 0.5,
    np.exp: exp,
    np.exp2: lambda x: exp(x * _LOG_2),
    np.expm1: lambda x: exp(x) - 1,
    np.log: log,
    np.log2: lambda x: log(x) / _LOG_2,
    np.log10: lambda x: log(x) / math.log(10),
    np.log1p: lambda x: log(x + 1),
    np.logaddexp: _log_add_exp,
    np.logaddexp2: lambda a, b: _log_add_exp(a, b, _LOG_2),
    np.sin: sin,
    np.cos: cos,
    np.tan: lambda x: sin(x) / cos(x),
    np.arctan2: _angle,
    np.arctan: lambda x: _angle(x, 1.0),
    np.arcsin: lambda x: _angle(x, (1 - x * x) ** 0.5),
    np.arccos: lambda x: _angle((1 - x * x) ** 0.5, x),
    np.sinh: lambda x: (exp(x) - exp(-x)) / 2,
    np.cosh: lambda x: (exp(x) + exp(-x)) / 2,
    np.tanh: lambda x: 1 - 2 / (exp(2 * x) + 1) if x < 0 else 2 / (exp(-2 * x) + 1) - 1,
    np.arcsinh: lambda x: log(x + (x * x + 1) ** 0.5) if x >= 0 else -log((x * x + 1) ** 0.5 - x),
    np.arccosh: lambda x: log(x + (x * x - 1) ** 0.5),
    np.arctanh: lambda x: log((1 + x) / (1 - x)) / 2,
}
_BY_NAME = {ufunc.__name__: formula for ufunc, formula in _UFUNCS.items()}


def on_numbers(ufunc: Any) -> Any:
    """The ufunc for arrays of `Number`, with its methods and options."""
    if ufunc.signature:  # NumPy multiplies matrices of objects
        return ufunc
    if ufunc not in _UFUNCS:
        raise Untraceable("it is not one of NumPy's own")

    def scalar(*args: Any) -> Any:
        return _UFUNCS[ufunc](*args) if Number in map(type, args) else ufunc(*args)

    return np.frompyfunc(scalar, ufunc.nin, ufunc.nout, identity=ufunc.identity)
