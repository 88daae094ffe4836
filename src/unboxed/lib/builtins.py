"""The built-in functions that work on any iterable, or through a special method."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import Known, cold, implements, inlined, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import NOTHING, Value, static
from unboxed.lib.iteration import first_cursor, has_more, item_at, walk_after
from unboxed.lib.numbers.floats import is_finite, is_real
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.modular import modular_power
from unboxed.lib.numbers.precise import rounded_sum
from unboxed.runtime.machine import cast, fastmath
from unboxed.runtime.reflection import (
    MISSING,
    comptime,
    from_class,
    has_special,
    is_builtin_value,
    is_fixed,
    is_walkable,
    operate,
    special,
    type_error,
    unroll,
    unsupported,
)
from unboxed.types import NONE

# CPython's `sum` has a loop for each of these classes, and moves only forwards through them.
_SUM_LOOPS = (int, float, complex) if sys.version_info >= (3, 14) else (int, float)
_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_SUM_COMPENSATES_MORE = sys.version_info >= (3, 14)


@implements(len)
def len_(sized: Any, /) -> Any:
    length = as_index(special(sized, "__len__", "object of type '{}' has no len()"))
    if not is_builtin_value(sized) and length < 0:
        raise ValueError("__len__() should return >= 0")
    return length


@implements(abs)
def abs_(number: Any, /) -> Any:
    return special(number, "__abs__", "bad operand type for abs(): '{}'")


@implements(hash)
def hash_(value: Any, /) -> Any:
    code = special(value, "__hash__", "unhashable type: '{}'")
    if not isinstance(code, int):
        raise TypeError("__hash__ method should return an integer")
    return cast(code, int)


@implements(round)
@inlined
def round_(number: Any, ndigits: Known = None) -> Any:
    if ndigits is None:
        return special(number, "__round__", "type {} doesn't define __round__ method")
    return special(number, "__round__", "type {} doesn't define __round__ method", ndigits)


@implements(divmod)
@inlined
def divmod_(a: Any, b: Known, /) -> Any:
    return operate("divmod", a, b)


@implements(pow)
@intrinsic
def pow_(t: Translator, /, base: Value, exp: Value, mod: Value = NOTHING) -> Value:
    def modular(modulus: Value) -> Value:
        return t.split_all([base, exp, modulus], lambda *args: t.call(static(_pow), list(args)))

    return t.partition(mod, NONE.__eq__, lambda _: t.binary("pow", base, exp), modular)


def _pow(base: Any, exponent: Any, modulus: Any) -> Any:
    if not is_builtin_value(base) and not is_real(base) and has_special(base, "__pow__"):
        result = from_class(base, "__pow__", exponent, modulus)
        if result is not NotImplemented:
            return result
    if isinstance(base, int) and isinstance(exponent, int) and isinstance(modulus, int):
        return modular_power(cast(base, int), cast(exponent, int), cast(modulus, int))
    for operand in unroll((base, exponent, modulus)):
        if isinstance(operand, float):
            break
        if has_special(operand, "__rpow__") and not isinstance(operand, int):
            unsupported("`pow` with a modulus and an operand of type {}", operand)
    return type_error("pow() 3rd argument not allowed unless all arguments are integers")


@implements(any)
def any_(iterable: Any, /) -> bool:
    for item in iterable:
        if item:
            return True
    return False


@implements(all)
def all_(iterable: Any, /) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


_sum_loop = comptime(lambda cls: _SUM_LOOPS.index(cls) if cls in _SUM_LOOPS else -1)


@implements(sum)
def sum_(iterable: Any, /, start: Any = 0) -> Any:
    """From 3.12, CPython carries the rounding error for as long as it stays in one of its loops."""
    if isinstance(start, (str, bytes, bytearray)):
        raise TypeError("sum() can't sum strings or bytes [use join instead]")
    total, error, imaginary_error = start, 0.0, 0.0
    may_reorder = fastmath()
    in_loop = _SUM_IS_COMPENSATED and _sum_loop(type(start)) >= 0
    for item in iterable:
        compensates = in_loop and not may_reorder and _is_compensated(total, item)
        if compensates and isinstance(total, float) and isinstance(item, (int, float)):
            total, lost = rounded_sum(cast(total, float), cast(item, float))
            error += lost
        elif compensates and isinstance(total, complex) and isinstance(item, (int, float, complex)):
            real, lost = rounded_sum(total.real, float(item.real))
            imag, more = total.imag, 0.0
            if isinstance(item, complex):
                imag, more = rounded_sum(imag, item.imag)
            total, error, imaginary_error = (
                complex(real, imag),
                error + lost,
                imaginary_error + more,
            )
        elif not _SUM_IS_COMPENSATED or _stays_in_loop(total, item):
            total = total + item
        else:
            before = _sum_loop(type(total))
            total = _corrected(total, error, imaginary_error) + item
            in_loop = in_loop and _sum_loop(type(total)) > before
            error = imaginary_error = 0.0
    return _corrected(total, error, imaginary_error)


def _is_compensated(total: Any, item: Any) -> Any:
    if type(total) is float:
        return type(item) is float or (_SUM_COMPENSATES_MORE and isinstance(item, int))
    if _SUM_COMPENSATES_MORE and type(total) is complex:
        return type(item) is complex or is_real(item)
    return False


def _stays_in_loop(total: Any, item: Any) -> Any:
    if type(total) is float:
        return type(item) is float or isinstance(item, int)
    return type(total) is int and (type(item) is int or type(item) is bool or type(item) is float)


def _corrected(total: Any, error: float, imaginary_error: float) -> Any:
    if _SUM_IS_COMPENSATED and isinstance(total, float) and type(total) is float:
        return _with_error(total, error)
    if _SUM_COMPENSATES_MORE and isinstance(total, complex) and type(total) is complex:
        return complex(_with_error(total.real, error), _with_error(total.imag, imaginary_error))
    return total


def _with_error(total: float, error: float) -> float:
    return total + error if error and is_finite(error) else total


def _extreme(name: str, beats: Any) -> Any:
    def choose(first: Any, /, *others: Any, key: Any = None, default: Any = MISSING) -> Any:
        if not is_fixed(others):
            return (
                choose((first, *others), key=key)
                if len(others)
                else choose(first, key=key, default=default)
            )
        if len(others) == 0:
            return _best_of(first, key, default, beats)
        if default is not MISSING:
            raise TypeError("Cannot specify a default with multiple positional arguments")
        best, record = first, first if key is None else key(first)
        for item in unroll(others):
            score = item if key is None else key(item)
            if beats(score, record):
                best, record = item, score
        return best

    choose.__qualname__ = name
    return inlined(choose)


def _best_of(iterable: Any, key: Any, default: Any, beats: Any) -> Any:
    if not is_walkable(iterable):
        iterator = iter(iterable)
        for first in iterator:
            return _best_from(first, iterator, key, beats)
    elif has_more(iterable, cursor := first_cursor(iterable)):
        return _best_from(item_at(iterable, cursor), walk_after(iterable, cursor), key, beats)
    return _is_empty() if default is MISSING else default


@cold
def _is_empty() -> Any:
    """As a call, this stays a path of its own, and a generator's state is known on the other."""
    raise ValueError("iterable argument is empty")


@inlined
def _best_from(best: Any, rest: Any, key: Any, beats: Any) -> Any:
    record = None if key is None else key(best)
    for item in rest:
        if key is None:
            best = item if beats(item, best) else best
        elif beats(score := key(item), record):
            best, record = item, score
    return best


def _is_less(a: Any, b: Any) -> Any:
    return a < b


def _is_greater(a: Any, b: Any) -> Any:
    return a > b


implements(min)(_extreme("min", _is_less))
implements(max)(_extreme("max", _is_greater))
