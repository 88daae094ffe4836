"""Strings over all of Unicode, and with arguments of other classes."""

import enum

from oracle import agree

import unboxed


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


def test_arguments_of_the_wrong_type():
    def use(choice, value):
        text = "a b"
        if choice == 0:
            return text.join([text, value])
        if choice == 1:
            return text.split(value), text.strip(value), text.startswith(value)
        return (value in text) if choice == 2 else text * value if choice == 3 else ord(value)

    agree(use, *((choice, value) for value in (None, b"a") for choice in range(5)))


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
