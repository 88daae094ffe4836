"""The methods that `str`, `bytes` and `bytearray` share, and those of `str` alone."""

import enum
import random
import string
import sys

import pytest
from oracle import agree

import unboxed

ALPHABETS = [
    "ab",
    "ab \t",
    "aB1_ \n\r\0",
    "a\xe9\xdf \x85",
    "a\u0100\u0161\u4e16\u2028",
    "a\u0161\U0001f40d ",
]
BOUNDS = [0, 1, 2, 5, 9, 40, -1, -3, -50, sys.maxsize, -sys.maxsize]


def texts(seed, *longest, count=300):
    """Tuples of random strings. Small alphabets make matches likely."""
    rng = random.Random(seed)
    for _ in range(count):
        letters = rng.choice(ALPHABETS)
        yield tuple(
            "".join(rng.choices(rng.choice([letters, letters, "ab"]), k=rng.randint(0, size)))
            for size in longest
        )


def in_class(cls, calls):
    def convert(value):
        return cls(value.encode()) if isinstance(value, str) and cls is not str else value

    return [tuple(map(convert, call)) for call in calls]


def with_numbers(calls, count, choices=BOUNDS):
    rng = random.Random(count)
    return [(*call, *rng.choices(choices, k=count)) for call in calls]


@pytest.mark.parametrize("cls", [str, bytearray])
def test_sequence(cls):
    def use(a, b, i, j):
        # A result that was stored too wide would print the same, but compare unequal.
        whole = a[:i] + a[i:] == a, (a + b)[len(a) :] == b, (b + a)[: len(b)] == b
        order = a == b, a < b, a + b >= a + a, a[:9] + b > a
        return (
            whole,
            order,
            a[i:j],
            a[j:i:-2],
            3 * a,
            b * (i % 5 - 1),
            b.join([a, b, a]),
            i > 5 or a[i],
        )

    agree(use, *in_class(cls, with_numbers(texts(1, 80, 9), 2)))


@pytest.mark.parametrize("cls", [str, bytearray])
def test_searching(cls):
    def use(a, b, c, i, j):
        found = b in a, a.find(b), a.find(b, i, j), a.rfind(b), a.rfind(b, i, j), a.count(b, i, j)
        ends = a.startswith(b, i), a.endswith((b, c), i, j), a.removeprefix(b), a.removesuffix(b)
        return (
            found,
            ends,
            a.replace(b, c),
            not b or a.replace(b, c) == c.join(a.split(b)),
            a.replace(b, c, i),
            c[:1] in b,
            a.index(a[-5:]),
        )

    calls = [
        *texts(8, 900, 9, 1, count=40),
        *texts(2, 60, 3, 3),
        *texts(3, 6, 2, 2),
        ("\u0101\u0100" * 60, "\u0101\1\u0101", ""),
    ]
    agree(use, *in_class(cls, with_numbers(calls, 2)))


@pytest.mark.parametrize("cls", [str, bytes])
def test_splitting(cls):
    def use(a, b, n):
        words = a.split(), a.split(None, n), a.rsplit(maxsplit=n), a.splitlines(n > 0)
        stripped = a.strip(), a.lstrip(b), a.rstrip(b + a[:9])
        return words, stripped, a.split(b, n), a.rsplit(b, n), a.partition(b), a.rpartition(b)

    agree(use, *in_class(cls, with_numbers(texts(4, 25, 2), 1, [-1, 0, 1, 3])))


@pytest.mark.parametrize("cls", [str, bytes])
def test_letters_and_padding(cls):
    def use(a, b, n):
        cases = a.lower(), a.upper(), a.title(), a.capitalize(), a.swapcase()
        tests = a.isalnum(), a.isalpha(), a.isdigit(), a.isspace(), a.isascii()
        cased = a.islower(), a.isupper(), a.istitle(), a.title().istitle()
        return cases, tests, cased, a.zfill(n), a.expandtabs(n), a.ljust(n), a.center(n, b)

    rng = random.Random(5)
    printable = [
        ("".join(rng.choices(string.printable + "\t" * 9, k=n % 30)), "*") for n in range(200)
    ]
    calls = [(a, b or "-") for a, b in [*texts(5, 20, 1), *texts(6, 3, 1)]] + printable
    agree(use, *in_class(cls, with_numbers([*calls, ("-1", "x")], 1, [-1, 0, 4, 7, 22])))


def test_every_character():
    def describe(start, stop):
        found = []
        for code in range(start, stop):
            c = chr(code)
            if c.isprintable() or c.isspace():
                kinds = c.isalnum() + 2 * c.isalpha() + 4 * c.isdecimal() + 8 * c.isdigit()
                kinds += 16 * c.isnumeric() + 32 * c.islower() + 64 * c.isupper()
                found.append((kinds, c.istitle(), (c + c).title() + c.upper() + c.lower()))
        return found

    compiled = unboxed.jit(describe)
    for start, stop in (0, 0x3400), (0xA000, 0xAC00), (0xF900, 0x1F000):
        assert compiled(start, stop) == describe(start, stop)


def test_only_str():
    def use(a, b):
        table = str.maketrans("a\xe9", "\u4e16e", b)
        translated = a.translate(table), a.translate(str.maketrans({"a": "long", 98: None}))
        return translated, a.casefold(), a.isidentifier(), repr(a), ascii(a), string.capwords(a)

    agree(use, *texts(7, 6, 2), ("it's", ""), ("a\\", ""))


def test_arguments_of_the_wrong_type():
    def use(choice, value):
        text = "a b"
        if choice == 0:
            return text.join([text, value])
        if choice == 1:
            return text.split(value), text.strip(value), text.startswith(value)
        return (value in text) if choice == 2 else text * value if choice == 3 else ord(value)

    agree(use, *((choice, value) for value in (None, b"a") for choice in range(5)))


def test_a_string_too_long_for_memory():
    agree(lambda n: len("ab" * n), (1 << 60,), (1 << 62,))
    agree(lambda n: len("ab".ljust(n)), (1 << 60,), (sys.maxsize,))


class Colour(enum.StrEnum):
    RED = "r"
    BLUE = "12"


def test_members_of_a_string_enum():
    def use(colour):
        print(1, 2, sep=colour)
        joined = "-".join([colour, "x"]), f"{colour}|{colour:>4}", "%s" % colour  # noqa: UP031
        return joined, colour in "r12", "r".startswith(colour), "a" + colour, ord(colour)

    agree(use, (Colour.RED,), (Colour.BLUE,))


def test_arguments_that_cpython_rejects():
    def call(case, text, option):
        if case == 0:
            return text.splitlines(option)
        if case == 1:
            return text[:0].expandtabs(option)
        if case == 2:
            return text.replace("a", "b", count=option)
        if case == 3:
            return text.encode().find(-1, option), text.encode().hex(bytes_per_sep=option)
        return str.maketrans(text, "", option)

    options = (1, 2**40, "x", None)
    agree(call, *((case, "a\na", option) for option in options for case in range(5)))
