"""Number theory on ints: modular powers and inverses, and greatest common divisors."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, unchecked
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, compare, llvm
from unboxed.types.machine import I128, U64

# Two residues of a modulus up to this have a product that fits in 64 unsigned bits.
_NARROW = 1 << 32


def magnitude(value: int) -> Any:
    """The size of an int, as an unsigned number, since the smallest int has no negation."""
    return cast(llvm("abs", value), U64)


@inlined
@unchecked
def _multiply(a: Any, b: Any, modulus: Any) -> Any:
    if compare("le", modulus, cast(_NARROW, U64)):
        return machine.rem(machine.mul(a, b), modulus)
    return cast(machine.rem(machine.mul(cast(a, I128), cast(b, I128)), cast(modulus, I128)), U64)


@unchecked
def modular_power(base: int, exponent: int, modulus: int) -> Any:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    size = magnitude(modulus)
    factor = machine.rem(magnitude(base), size)
    if base < 0 and cast(factor, int):
        factor = machine.sub(size, factor)
    if exponent < 0:
        factor = _inverse(factor, size)
    result, left = machine.rem(cast(1, U64), size), magnitude(exponent)
    while cast(left, int):
        if cast(left, int) & 1:
            result = _multiply(result, factor, size)
        factor, left = _multiply(factor, factor, size), machine.shr(left, cast(1, U64))
    residue = cast(result, int)
    return residue + modulus if modulus < 0 and residue else residue


@unchecked
def _inverse(value: Any, modulus: Any) -> Any:
    """Euclid's algorithm, keeping each remainder's multiple of `value`."""
    a, b, of_a, of_b = modulus, value, 0, 1
    while cast(b, int):
        quotient = cast(machine.div(a, b), int)
        a, b, of_a, of_b = b, machine.rem(a, b), of_b, of_a - quotient * of_b
    if cast(a, int) != 1:
        raise ValueError("base is not invertible for the given modulus")
    return cast(of_a + cast(modulus, int) if of_a < 0 else of_a, U64)


@unchecked
def common_divisor(a: Any, b: Any) -> Any:
    """The greatest, of two unsigned numbers, by shifting and subtracting."""
    if cast(a, int) == 0 or cast(b, int) == 0:
        return machine.bit_or(a, b)
    twos = llvm("cttz", machine.bit_or(a, b))
    a, b = machine.shr(a, llvm("cttz", a)), machine.shr(b, llvm("cttz", b))
    while compare("ne", a, b):
        gap = cast(machine.sub(a, b), int)
        a, b = llvm("umin", a, b), machine.shr(magnitude(gap), cast(llvm("cttz", gap), U64))
    return machine.shl(a, twos)
