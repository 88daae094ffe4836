"""`complex` and `cmath`, to the last bit and the sign of zero."""

import cmath
import math
import random
from itertools import product

import pytest
from numbers_support import FLOATS, each_of, some_floats, sweep
from oracle import agree

PARTS = (0.0, -0.0, 1.0, -1.0, 2.0, 1e308, 5e-324, math.inf, math.nan)
EDGES = [complex(*parts) for parts in product(PARTS, repeat=2)]
SOME = list(map(complex, some_floats(1500), some_floats(1500, 1)))


def arithmetic(which, a, b):
    if which == 0:
        return a + b, a - b, a * b
    if which == 1:
        return a / b
    return a**b if which == 2 else a == b


@pytest.mark.parametrize(
    "pairs",
    [
        [*product(EDGES, EDGES), *zip(SOME, reversed(SOME), strict=True)],
        [*product(EDGES + SOME[:100], FLOATS), *product(FLOATS, EDGES + SOME[:100])],
        [*product(EDGES + SOME[:100], (0, 1, 2, 3, -2, 100, 101, 2**53 + 1))],
    ],
    ids=["complex", "float", "int"],
)
def test_arithmetic(pairs):
    sweep(arithmetic, each_of(4, pairs))


def test_methods():
    def apply(which, z):
        if which == 0:
            return abs(z)
        if which == 1:
            return z**2
        return -z, z.conjugate(), bool(z), z * 1j, complex(z.imag, z.real), f"{z} {z:.2f}"

    sweep(apply, each_of(3, [(z,) for z in EDGES + SOME]))


def test_conversions_sums_and_keys():
    def apply(items, text):
        table = {1: "one", 2j: "two"}
        found = [table.get(z) for z in items]
        items.append(complex(text))
        return found, sum(items), sum(items, 0.1j), complex(1j, 1j), 0j, complex(True, 2)

    rng = random.Random(0)
    lists = [rng.choices([*SOME[:50], 0.1, 3, 1e16], k=6) for _ in range(50)]
    agree(
        apply,
        ([1 + 0j, 2j, 0.5, 1], "1-2j"),
        ([1j, 0.5, 1], "?"),
        *((items, "j") for items in lists),
    )
    agree(lambda z: z < z, (1j,))
    agree(lambda z: float(z), (1j,))


@pytest.mark.parametrize(
    "names",
    [
        "sqrt exp log log10 sin cos tan sinh cosh tanh phase polar isnan isinf isfinite",
        "asin acos atan asinh acosh atanh",
    ],
)
def test_cmath(names):
    functions = tuple(getattr(cmath, name) for name in names.split())
    values = [(z,) for z in EDGES + SOME]
    sweep(lambda which, z: functions[which](z), each_of(len(functions), values))


def test_cmath_of_two_arguments():
    def apply(which, a, b):
        if which == 0:
            return cmath.log(a, b)
        return cmath.rect(a.real, b.imag) if which == 1 else cmath.isclose(a, b, rel_tol=0.5)

    sweep(apply, each_of(3, [*product(EDGES, EDGES), *zip(SOME, reversed(SOME), strict=True)]))
