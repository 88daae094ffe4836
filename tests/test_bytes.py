"""What only `bytes` and `bytearray` do, and `struct`."""

import array
import random
import struct

from oracle import agree, refusal

HEADER = struct.Struct(">2sHi")


def test_making_bytes():
    def make(n, items):
        made = b"", bytes(n), bytearray(n), bytes(x + 1 for x in items), bytearray(b"a\xff")
        return made, repr(made), {b"k": 1, "k": 2}[b"k"], list(made[3]), 2 in made[3], made[0] == ""

    agree(make, (0, [1]), (3, [0, 254]), (-1, [1]), (1, [255]))


def test_utf_8_agrees_on_damaged_text():
    def decode(data):
        text = data.decode()
        return text, text == text.encode("utf-32").decode("utf-32"), text.encode()

    rng = random.Random(2)
    edges = "a\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ud800\uffff\U00010000\U0010ffff"
    calls = []
    for _ in range(3000):
        data = bytearray("".join(rng.choices(edges, k=2)).encode(errors="surrogatepass"))
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(2)] = rng.choices(
            b"\x80\x90\xbf\xc0\xc2\xe0\xf0\xf4\xf8\xff", k=rng.randrange(2)
        )
        calls.append((bytes(data),))
    agree(decode, *calls)


def test_other_buffers_are_never_mistaken_for_bytes():
    assert "not supported" in refusal(lambda a: b"ab".find(a), array.array("B", [1])).reason


def test_struct():
    def use(n, x):
        data = struct.pack("<bxH?3s2fqe", n, n + 200, n, b"ab", x, n, n << 50, 0.5)
        native = struct.pack("cidf", b"c", n, x, x)
        buffer = bytearray(12)
        HEADER.pack_into(buffer, -9, b"abc", 7, n)
        many = struct.unpack("!20h", struct.pack("!20h", *[n * k for k in range(20)]))
        read = struct.unpack("<bxH?3s2fqe", data), HEADER.unpack_from(buffer, 3), many
        return data, native, buffer, read, list(struct.iter_unpack(">H", buffer)), HEADER.size

    agree(use, (1, 0.1), (-128, -2.5), (128, 0.0), (0, 1e300))


def test_struct_errors():
    def use(choice, format):
        try:
            if choice == 0:
                return struct.pack(format, 1, 2), struct.calcsize(format)
            if choice == 1:
                return struct.unpack(">I", b"abc")
            return struct.pack("<i", 1.5) if choice == 2 else struct.pack("z")
        except struct.error:
            return "caught"

    agree(use, *((choice, format) for choice in range(4) for format in ("<hh", "h")))
    agree(lambda f: struct.unpack(f, b"a"), ("b",), ("?",), ("h",))
