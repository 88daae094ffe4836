"""`text += piece` in a loop, which uses a buffer that the program must never see."""

from oracle import agree

import unboxed

PIECES = [
    [],
    ["a"],
    ["ab", "", "a longer piece", "\xe9", " ", "\u4e16", "x", " ", "\U0001f40d", "yz"] * 3,
]
CALLS = [(pieces,) for pieces in PIECES]


def test_earlier_values_do_not_change():
    def collect(pieces):
        text, seen = "start", []
        original = text
        for piece in pieces:
            if text and text[-1] != " " and len(text) % 3:
                seen.append(text)
            text += piece
            if piece == " ":
                seen.append(text[::-2] + text[2:9])
                text = text + "<" + text.upper()[:3] + ">"
            elif piece == "x":
                text = ""
        return original, seen, [text for _ in range(2)], {text: 1}, text == "".join(text)

    agree(collect, *CALLS)


def test_leaving_the_loop():
    def leave(pieces):
        text = ""
        try:
            for piece in pieces:
                for char in piece:
                    text += char
                text = text + "," + piece[0]
        except IndexError:
            text += "!"
        return text

    def lines(pieces):
        line = ""
        for piece in pieces:
            line += piece
            if len(line) > 20:
                yield line
                line = ""
        yield line

    agree(leave, *CALLS)
    agree(lambda pieces: list(lines(pieces)), *CALLS)


def test_other_types_and_closures():
    def mix(first, items):
        total, text = first, ""
        for item in items:
            total += item
            text += str(item)
        return total, (lambda: text)()

    agree(mix, ("", ["a", "b"]), (0, [1, 2]), ("", ["a", 1]), (None, ["a"]))


def test_a_long_string_is_built_and_then_read():
    @unboxed.jit
    def grow(n):
        text = ""
        while len(text) < n:
            text += "ab"
        found = 0
        for at in range(n):
            found += text.count("b", at, at + 1)
        return found

    assert grow(1_000_000) == 500_000
