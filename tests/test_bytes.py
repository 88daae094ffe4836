"""What only `bytes` and `bytearray` do, and `struct`."""

import array
import random
import struct

import pytest
from oracle import agree, refusal

import unboxed

HEADER = struct.Struct(">2sHi")
TEXTS = ["", "plain", "caf\xe9", "\u4e16\U0001f40d", "\ud800"]


def test_making_bytes():
    def make(n, items):
        made = b"", bytes(n), bytearray(n), bytes(x + 1 for x in items), bytearray(b"a\xff")
        return made, repr(made), {b"k": 1, "k": 2}[b"k"], list(made[3]), 2 in made[3], made[0] == ""

    agree(make, (0, [1]), (3, [0, 254]), (-1, [1]), (1, [255]))


def test_codecs():
    def code(text, choice, name):
        if choice == 0:
            return text.encode(), text.encode().decode(), str(bytes(text, "utf8"), "latin-1")
        if choice == 1:
            return text.encode("latin-1"), text.encode("latin-1").decode("ascii", "replace")
        return text.encode("ascii") if choice == 2 else text.encode(name).decode(errors="ignore")

    agree(code, *((t, n, name) for t in TEXTS for n in range(4) for name in ("utf-16", "none")))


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


def test_hex_and_translate():
    def use(data):
        table = bytes.maketrans(b"ab", b"\xff\0")
        shown = data.hex(), data.hex(":"), bytearray.fromhex(data.hex())
        return shown, data.translate(table), data.translate(None, b"c"), data + bytearray(data)

    agree(use, (b"",), (b"abc\x80",))


def test_ints_as_bytes():
    def there_and_back(n, size, order, signed):
        data = n.to_bytes(size, order, signed=signed)
        return data, int.from_bytes(data, order, signed=signed)

    numbers = [0, -1, 127, 128, -128, -129, 255, 256, 2**63 - 1, -(2**63)]
    sizes, orders = (-1, 0, 1, 2, 8, 9), ("big", "little", "other")
    agree(
        there_and_back,
        *((n, s, o, x) for n in numbers for s in sizes for o in orders for x in (True, False)),
    )
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(lambda data: int.from_bytes(data))(b"\x80" * 8)


def test_changing_a_bytearray():
    def change(data, choice, i, j, step, other):
        alias = data
        if choice == 0:
            data[i:j:step] = other
        elif choice == 1:
            del data[i:j:step]
        elif choice == 2:
            data.insert(i, j)
            data[i:j] = data
        elif choice == 3:
            data += other
            data *= step
            data.extend(data.pop(i) for _ in range(2))
        elif choice == 4:
            for byte in range(40):
                data.append(byte)
            data.remove(j)
            data.reverse()
        else:
            data[i] = j * 30
            del data[0]
            alias = data.copy()
            data.clear()
        return alias, alias is data

    rng = random.Random(1)
    calls = [
        (bytearray(rng.randbytes(rng.randint(0, 9))), choice, *rng.choices(range(-9, 10), k=2),
         rng.choice([1, 1, 2, 3, -1, -2]), rng.randbytes(rng.randint(0, 3)))
        for choice in range(6) for _ in range(200)
    ]  # fmt: skip
    agree(change, *calls)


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
