"""Edge values, and a way to compare a function with CPython on very many of them."""

import math
import random
import struct
import warnings

import unboxed

INTS = [
    *(0, 1, -1, 2, -2, 3, 5, -7, 10, 15, 25, -25, 62, 63, 64, 65, 1000, -1000),
    *(2**31, 2**32 + 1, 3037000499, 3037000500, 2**53, 2**53 + 1, -(2**53) - 1, 2**62),
    *(5 * 10**18, -5 * 10**18 - 1, 2**63 - 1, -(2**63) + 1, -(2**63)),
]
FLOATS = [
    *(0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.0, 2.5, -2.5, 3.0, 0.1, -0.3, 2.675, 23.0, 171.7),
    *(1e-5, 709.9, -745.2, 2.0**52 + 1, 2.0**53, 2.0**63, -(2.0**63), 1e22, 1e155, 1e-155, 1e308),
    *(-1.7976931348623157e308, 2.2250738585072014e-308, 5e-324, math.inf, -math.inf, math.nan),
]


def some_ints(count, seed=0):
    """Ints of every length."""
    rng = random.Random(seed)
    return [rng.getrandbits(rng.randrange(64)) * rng.choice((1, -1)) for _ in range(count)]


def some_floats(count, seed=0):
    """Mostly of everyday size, with some short decimals and some of any bits at all."""
    rng = random.Random(seed)
    kinds = (
        lambda: rng.uniform(-2, 2),
        lambda: rng.uniform(-60, 180),
        lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-20, 20),
        lambda: rng.randint(-9999, 9999) / rng.choice((8, 100, 1000)),
        lambda: struct.unpack("d", rng.randbytes(8))[0],
    )
    return [rng.choice(kinds)() for _ in range(count)]


def _outcome(function, args):
    try:
        return function(*args)
    except unboxed.CompileError:
        raise
    except Exception as error:
        return type(error)


def _is_too_large(result):
    if isinstance(result, list | tuple):
        return any(map(_is_too_large, result))
    return isinstance(result, int) and not -(2**63) <= result < 2**63


def sweep(function, calls):
    """Every call gives CPython's result, to the bit, or `IntegerOverflow` if that cannot fit."""
    compiled = unboxed.jit(function)
    with warnings.catch_warnings(action="ignore"):
        for args in calls:
            expected = _outcome(function, args)
            if _is_too_large(expected):
                expected = unboxed.IntegerOverflow
            found = _outcome(compiled, args)
            assert repr(found) == repr(expected), args


def each_of(count, calls):
    """Every call, once for each number below `count`, which it takes as its first argument."""
    calls = list(calls)
    return [(which, *args) for which in range(count) for args in calls]
