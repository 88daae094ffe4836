"""Numbers to text and back, format specs, and templates."""

import math
from dataclasses import dataclass

from oracle import agree, refusal

INTS = [0, 1, -1, 9, 10, -42, 999, 1000, -123456, 10**18, 10**18 - 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -1.5, 2.675, 1e-5, 1234567.891, 1e16, 5e-324, math.inf, -math.nan]


@dataclass
class Money:
    cents: int

    def __format__(self, spec):
        return f"${self.cents / 100:{spec or '.2f'}}"


def test_digits_of_ints():
    edges = [
        sign * base**n + d
        for base, top in ((10, 19), (2, 63))
        for n in range(top)
        for d in (-1, 0)
        for sign in (1, -1)
    ]
    agree(lambda n: (str(n), bin(n), oct(n), hex(n), f"{n:05d}"), *((n,) for n in INTS + edges))


def test_constant_specs():
    def show(n, x, s):
        ints = f"{n:,} {n:>8} {n:+#012x} {n:.1f} {n > 0:d} {n > 0}"
        return ints, f"{x:,.2f} {x:08.3e} {x:.1%} {x:10} {s:^7.3} {s!r:<9} {None} {Money(n):>9}"

    agree(show, *((n, x, "abcd") for n, x in zip(INTS, FLOATS, strict=False)))


def test_str_format():
    def fill(choice, pair, template):
        if choice == 0:
            return "{0[1]:{w}} {{{1!r}}} {m.cents} {m}".format(pair, "q", w=5, m=Money(250))
        if choice == 1:
            named = {"a": 1.5}
            return "{}-{:03}{a}".format(*pair, **named) + "{a}".format_map(named)
        if choice == 2:
            return template.format(1, 2.5, name="x")
        if choice == 3:
            return "{} {} {}".format(*pair)
        if choice == 4:
            return "{} {0}".format(1)  # noqa: F525
        return "{x}".format() if choice == 5 else "{".format()  # noqa: F521, F524

    agree(fill, *((n, (1, 2), t) for n in range(7) for t in ("{1:.2f}{name}", "{5}")))


def test_percent():
    def fill(choice, n, x, template):
        if choice == 0:
            return "%d|%5s|%-5r|%05d|%+.2f|%#x|%%|% e|%-06i|%.1s" % (x, n, "a", n, n, n, x, n, "xy")  # noqa
        if choice == 1:
            return "%(a)s %(b)5.1f" % {"a": n, "b": x} + "%s" % x + "%s" % ((n, n),)  # noqa
        if choice == 2:
            return template % (n, x), "%.3d %c %*d" % (n, 65, 4, n), b"%d:%s" % (n, b"a")  # noqa
        if choice == 3:
            return "%d %d" % n  # noqa
        return "%d" % (n, n) if choice == 4 else "%x" % x if choice == 5 else "%f" % template  # noqa

    numbers = [(7, 2.5), (-300, -0.75), (0, math.inf)]
    agree(fill, *((choice, n, x, "%s/%g") for choice in range(7) for n, x in numbers))


def test_a_template_that_varies_takes_only_plain_values():
    assert "template" in refusal(lambda t: t.format(Money(1)), "{}").reason
