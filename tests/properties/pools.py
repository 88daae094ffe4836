"""Pools of values. A value is its source text, so that a call can be shown and made afresh.

All the values of a pool fit the code that is compiled for its first.
"""

import itertools
import math
import string
import struct
import sys


class Pool:
    """`make(rng, theme)` gives a further value. The values of one call have the same theme."""

    def __init__(self, edges, make=None):
        self.edges, self.make = list(edges), make

    def draw(self, rng, theme):
        is_edge = self.make is None or rng.random() < 0.25
        return rng.choice(self.edges) if is_edge else self.make(rng, theme)

    def into(self, template):
        """Each value, in place of the `{}`."""
        make = self.make and (lambda rng, theme: template.format(self.make(rng, theme)))
        return Pool(map(template.format, self.edges), make)


def values(*edges, make=None):
    return Pool(map(ascii, edges), make and (lambda rng, theme: ascii(make(rng, theme))))


def either(*pools):
    """For the items of a list, as an argument of another type would be compiled for anew."""
    edges = [pool.edges[0] for pool in pools] + [edge for p in pools for edge in p.edges[1:]]
    return Pool(edges, lambda rng, theme: rng.choice(pools).draw(rng, theme))


def lists(items, *edges, longest=8):
    def make(rng, theme):
        size = rng.choice([theme, theme, rng.getrandbits(16)]) % (longest + 1)
        return f"[{', '.join(items.draw(rng, theme) for _ in range(size))}]"

    return Pool([f"[{', '.join(items.edges[:4])}]", "[]", *map(ascii, edges)], make)


def combined(template, *pools):
    def make(rng, theme):
        return template.format(*(pool.draw(rng, theme) for pool in pools))

    return Pool(map(template.format, *(pool.edges[:4] for pool in pools)), make)


def between(least, most):
    return values(*sorted(range(least, most + 1), key=lambda n: (n != 1, abs(n))))


def _any_int(rng, theme):
    return rng.getrandbits(rng.randrange(64)) * rng.choice((1, -1))


def _any_float(rng, theme):
    """Mostly of everyday size, with some short decimals and some of any bits at all."""
    kinds = (
        lambda: rng.uniform(-2, 2),
        lambda: rng.uniform(-60, 180),
        lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-20, 20),
        lambda: rng.randint(-9999, 9999) / rng.choice((1, 8, 100, 1000)),
        lambda: struct.unpack("d", rng.randbytes(8))[0],
        lambda: math.nextafter(10.0 ** rng.randint(-5, 18), rng.choice([0, math.inf])),
    )
    return rng.choice(kinds)()


_MOST, _LEAST = sys.maxsize, -sys.maxsize - 1
INT_EDGES = (
    *(1, 0, -1, 2, -2, 3, 5, -7, 10, 15, 25, -25, 62, 63, 64, 65, 255, 256, 1000, -1000),
    *(2**31, 2**32 + 1, 3037000499, 3037000500, 2**53, 2**53 + 1, -(2**53) - 1, 2**62),
    *(10**18 - 1, 5 * 10**18, -5 * 10**18 - 1, _MOST, -_MOST, _LEAST),
)
FLOAT_EDGES = (
    *(1.0, 0.0, -0.0, -1.0, 0.5, -0.5, 1.5, 2.0, 2.5, -2.5, 3.0, 0.1, -0.3, 2.675, 23.0, 171.7),
    *(1e-5, 709.9, -745.2, 2.0**52 + 1, 2.0**53, 2.0**63, -(2.0**63), 1e22, 1e155, 1e-155, 1e308),
    *(-1.7976931348623157e308, 2.2250738585072014e-308, 5e-324, math.inf, -math.inf, math.nan),
)
_PARTS = (1.0, 0.0, -0.0, -1.0, 2.0, 1e308, 5e-324, math.inf, -math.inf, math.nan)

BOOLS = values(True, False)
INTS = values(*INT_EDGES, make=_any_int)
SMALL = between(-2, 6)
#: Positions and bounds.
PLACES = values(1, 0, 2, 3, 5, 9, 40, -1, -2, -3, -9, -50, 2**31, _MOST, -_MOST, _LEAST)
#: Sizes to ask for. The large ones are too large for any machine.
SIZES = values(1, 0, 2, 3, 4, 7, 22, -1, -5, 2**60, _MOST, _LEAST)
FLOATS = values(*FLOAT_EDGES, make=_any_float)
#: Finding or sorting a NaN may differ, so these have none.
ORDERED = values(*FLOAT_EDGES[:-1], make=lambda rng, theme: rng.randint(-8, 8) / 2)
COMPLEXES = Pool(
    [f"complex({x}, {y})" for x, y in itertools.product(_PARTS, repeat=2)],
    combined("complex({}, {})", FLOATS, FLOATS).make,
)

# Small alphabets make matches likely.
_ALPHABETS = (
    "ab",
    "ab \t",
    "aB1_ \n\r\0",
    "-+01 '\"\\",
    "a\xe9\xdf\xff\xb5\xb2 \x85\x1c",
    "a\u0100\u0101\1\u0161\u4e16\u2028",
    "A\u03a3\u0130\u01c5\ufb01\u0345\u0664.",
    "a\u0161\U0001f40d\U00010400\U0010ffff ",
    "a\ud800\udc00\udcff\uffff",
    string.printable,
)


def texts(longest, least=0):
    def make(rng, theme):
        letters = rng.choice([_ALPHABETS[theme % len(_ALPHABETS)]] * 3 + ["ab"])
        size = rng.randint(least, rng.choice([longest, longest, min(longest, 4)]))
        return "".join(rng.choices(letters, k=size))

    return values("a", "", " ", "\xe9", "\U0001f40d", "\ud800", make=make)


def spelled(*pieces, longest=5):
    """Text that is put together from these pieces."""
    return values(
        *pieces, "", make=lambda rng, _: "".join(rng.choices(pieces, k=rng.randint(1, longest)))
    )


def encoded(pool, cls="bytes"):
    return pool.into(cls + "({}, 'utf-8', 'surrogatepass')")


TEXTS, WORDS, LETTERS = texts(30), texts(3), texts(1, 1)
