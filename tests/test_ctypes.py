"""ctypes data in compiled code, with the running ctypes as the oracle."""

import array
import ctypes
import gc
import mmap
import random
import warnings
from ctypes import (
    POINTER,
    BigEndianStructure,
    Structure,
    Union,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int8,
    c_int16,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)

import numpy as np
import pytest
from oracle import agree, load, outcome, refusal

import unboxed


class Point(Structure):
    _fields_ = (("x", c_int16), ("y", c_float))

    def total(self):
        return self.x + self.y


class Word(Union):
    _fields_ = (("real", c_double), ("bits", c_int64), ("octets", c_uint8 * 8))


class Shape(Structure):
    _anonymous_ = ("word",)
    _fields_ = (
        ("closed", c_bool),
        ("letter", c_char),
        ("name", c_char * 5),
        ("corners", Point * 3),
        ("word", Word),
        ("handle", c_void_p),
    )


class Labelled(Point):
    _fields_ = (("label", c_uint64),)

    def __init__(self, label):
        super().__init__(1, y=2.5)
        self.label = label


class Packet(BigEndianStructure):
    _fields_ = (
        ("version", c_uint16, 4),
        ("change", c_int16, 12),
        ("length", c_uint16),
        ("ratio", c_float),
        ("ports", c_uint16 * 2),
    )


def test_the_shared_case():
    agree(load("tests/cases/object_cases.py").case_bit_fields_truncate_and_sign_extend)


def test_fields_convert_as_ctypes_does():
    def fill(number, real, name):
        shape = Shape(number, b"q", name)
        shape.corners[1].x, shape.corners[-1] = number, (7, real)
        shape.corners[0] = shape.corners[2]
        shape.real = real
        shape.word.octets[0] ^= 1
        shape.handle = abs(number)
        seen = shape.closed, shape.letter, shape.name, shape.bits, shape.handle
        return seen, [corner.total() for corner in shape.corners], bytes(shape)

    agree(fill, (70_000, 0.1, b"ab"), (0, 1e300, b"abcde"), (-1, -2.0, b"a\0c"), (1, 0.0, b"6" * 6))


def test_wrong_values_raise_what_ctypes_raises():
    def store(which):
        shape, outcome = Shape(), []
        for value in [1.5, None, 300, b"x", (1, 2, 3), c_int16(4), c_int(4)]:
            try:
                if which == 0:
                    shape.corners[0].x = value
                elif which == 1:
                    shape.letter = value
                else:
                    shape.corners[which] = value
                outcome.append(bytes(shape))
            except (TypeError, IndexError, RuntimeError) as error:
                outcome.append(type(error).__name__)
        return outcome

    agree(store, (0,), (1,), (2,), (3,))


def test_constructors_scalars_and_sizes():
    def make(n):
        labelled, small = Labelled(n), c_int8(n)
        small.value += 100
        sizes = ctypes.sizeof(labelled), ctypes.sizeof(Shape * 2), ctypes.alignment(Point)
        assert isinstance(labelled, Point) and not c_double()
        return labelled.total(), labelled.label, repr(small), c_uint32(-n).value, sizes

    agree(make, (5,), (200,))
    agree(lambda which: (Point(1, 2, 3) if which else Point(1, x=2)).x, (0,), (1,))
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(make)(-1)


def test_arrays():
    def work(items, at):
        row, grid = (c_int * 5)(*items), ((c_int8 * 2) * 2)((1, 2), (3, 4))
        row[1:5:2] = [grid[1][0], grid[0][1]]
        text = ctypes.create_string_buffer(b"hello", 8)
        text[1] = b"a"
        text.value = text.value[:3]
        return row[at], row[::-2], sum(row), 3 in row, len(grid), text.raw, text[1:4]

    agree(work, ([1, 2], 0), ([9] * 5, -5), ([1], 5), ([1] * 6, 0))


def test_big_endian_fields_over_a_buffer():
    def parse(data, start):
        packet = Packet.from_buffer_copy(data, start)
        packet.change -= 2100
        packet.ports[1] += 1
        return packet.version, packet.change, packet.length, packet.ratio, bytes(packet)

    data = bytes(range(0x45, 0x55))
    agree(parse, (data, 0), (data, 4), (data, 5), (data, -1))


def test_from_buffer_shares_memory():
    def stamp(array, start):
        words = (c_uint16 * 2).from_buffer(array, start)
        words[1] = 0x0102
        return c_uint8.from_buffer(words, 3).value, array[4]

    agree(stamp, (bytearray(6), 1), (bytearray(6), 3))
    array = np.zeros(6, np.uint8)
    agree(stamp, (array, 1), (array, 3))
    with pytest.raises(TypeError, match="not C contiguous"):
        unboxed.jit(stamp)(np.zeros(12, np.uint8)[::2], 0)


ORIGIN = Point(1, 2.0)


def test_objects_from_python_are_shared():
    @unboxed.jit
    def move(shape, points):
        for point in points:
            point.x += ORIGIN.x
        ORIGIN.y = shape.corners[1].x
        return shape, shape.corners[2]

    shape = Shape()
    points = [shape.corners[1], shape.corners[1], ORIGIN]
    before = list(points)
    same, corner = move(shape, points)
    assert same is shape and all(a is b for a, b in zip(points, before, strict=True))
    assert (shape.corners[1].x, ORIGIN.x, ORIGIN.y) == (2, 2, 2.0)
    corner.x = 9
    assert shape.corners[2].x == 9
    del shape, same, points, before
    gc.collect()
    assert corner.x == 9


def test_objects_made_in_compiled_code_keep_their_aliasing():
    @unboxed.jit
    def make(first):
        shape = Shape(name=b"made")
        parts = shape.corners[1] if first else Point()
        return parts, shape, shape, shape.corners[1]

    for first in (True, False):
        part, shape, again, corner = make(first)
        corner.x = 5
        assert (type(shape), shape.name, shape.corners[1].x) == (Shape, b"made", 5)
        assert (part.x, again.corners[1].x) == (5 * first, 5)
    assert shape is again


@unboxed.python
def nudge(point: Point) -> None:
    point.x += 1


def test_python_and_compiled_code_take_turns_on_one_object():
    def take_turns():
        point = Point(1)
        nudge(point)
        point.x *= 10
        nudge(point)
        return point.x

    agree(take_turns)


class Node(Structure):
    pass


Node._fields_ = (("value", c_int), ("name", c_char_p), ("next", POINTER(Node)))


class S(Structure):
    _fields_ = (("s0", ctypes.c_long), ("s1", c_int))


class U(Union):
    _fields_ = (("f0", c_int), ("f1", S))


def test_pointers():
    def walk(link):
        seen = []
        while link:
            seen.append((link.contents.value, link[0].name))
            link = link.contents.next
        return seen

    head = ctypes.pointer(Node(1, b"one", ctypes.pointer(Node(2))))
    assert unboxed.jit(walk)(head) == walk(head) == [(1, b"one"), (2, None)]

    def store_through_a_pointer(at):
        unions = (U * 3)((42,), (42,), (42,))
        ctypes.pointer(unions[1].f1).contents.s1 = 4
        ints = ctypes.cast(unions, POINTER(c_int))
        return unions[1].f0, (ints if at else POINTER(c_int)())[at]

    agree(store_through_a_pointer, (6,), (0,))
    made = unboxed.jit(lambda: ctypes.pointer(Point(3, 4.0)))()
    assert made.contents.total() == 7.0


class Wide(Structure):
    _fields_ = (
        ("mark", ctypes.c_wchar),
        ("real", ctypes.c_longdouble),
        ("name", ctypes.c_wchar * 3),
    )


def test_long_doubles_and_wide_characters():
    third = Wide.from_buffer_copy(bytes(16) + b"\xab" + b"\xaa" * 7 + b"\xfd\x3f" + bytes(22))

    def use(given, real, name):
        made, letters = Wide("é", real, name), (ctypes.c_wchar * 4)("a", "b")
        letters.value = made.name
        given.real += 1
        alone = ctypes.c_longdouble(real)
        return made.mark, made.real, letters.value, letters[::2], given.real, alone.value

    cases = (2.5, "🐍"), (-1e-310, "abc"), (7, ""), (1.0, "long"), (None, "a"), (1.0, b"a")
    compiled = unboxed.jit(use)
    for case in cases:
        ours, theirs = (outcome(f, (third, *case), {})[0] for f in (compiled, use))
        assert ours == theirs, case


def test_any_buffer_can_be_laid_over():
    def use(buffer, at):
        before = c_int.from_buffer_copy(buffer, at).value
        try:
            (c_int * 2).from_buffer(buffer, at)[1] = before + len(buffer)
        except TypeError:
            return -before
        return before

    def mapped():
        made = mmap.mmap(-1, 16)
        made[:] = bytes(range(16))
        return made

    compiled = unboxed.jit(use)
    for make in (
        mapped,
        lambda: array.array("h", range(8)),
        lambda: memoryview(bytearray(range(16))),
        lambda: memoryview(bytes(range(16))),
        lambda: memoryview(bytearray(range(32)))[::2],
    ):
        for at in (0, 7, 9, -1):
            outcomes = []
            for function, buffer in ((compiled, make()), (use, make())):
                try:
                    outcomes.append((function(buffer, at), bytes(buffer)))
                except (ValueError, BufferError) as error:
                    outcomes.append(type(error))
            assert outcomes[0] == outcomes[1], (buffer, at)
    kept = unboxed.jit(lambda buffer: c_int.from_buffer(buffer))(buffer := mapped())
    with pytest.raises(BufferError):
        buffer.close()
    assert kept.value == 0x03020100


def test_raw_memory():
    def use(count):
        text, point = (ctypes.c_char * 12)(), Point(0x434241, 1.0)
        ctypes.memset(text, ord("-"), 11)
        ctypes.memmove(ctypes.byref(text, 2), ctypes.byref(point), count)
        return ctypes.string_at(text), ctypes.string_at(ctypes.byref(text, 1), count)

    agree(use, (0,), (3,), (4,))


def test_refusals():
    assert "in place of its `value`" in refusal(lambda: int(c_int(3))).reason
    assert "goes by identity" in refusal(lambda point: point == Point(), Point()).reason
    assert "not a field" in refusal(lambda point: point.z, Point()).reason
    assert "c_wchar_p" in refusal(lambda: ctypes.c_wchar_p("a")).reason
    assert "not a constant" in refusal(lambda n: (c_int * n) * 2, 3).reason
    with warnings.catch_warnings(action="ignore"):

        class Packed(Structure):
            _pack_ = 1
            _fields_ = (("a", c_int8, 4), ("b", c_int, 4))

    assert "differently from C" in refusal(lambda packed: packed.b, Packed()).reason


def shuffle_fields(record, values):
    before = record.f0, record.f1, record.f2, record.f3
    record.f2, record.f0, record.f3, record.f1 = values
    return before, bytes(record)


@pytest.mark.parametrize("base", [Structure, BigEndianStructure, Union])
def test_random_records_agree_with_ctypes_or_are_refused(base):
    rng, agreed = random.Random(base.__name__), 0
    compiled = unboxed.jit(shuffle_fields)
    while agreed < 3:
        fields = []
        for at in range(4):
            held = rng.choice([c_int8, c_uint8, c_int16, c_uint16, c_int, c_uint32, c_int64])
            width = [rng.randint(1, 8 * ctypes.sizeof(held))] * (rng.random() < 0.5)
            fields.append((f"f{at}", held, *width))
        with warnings.catch_warnings(action="ignore"):
            options = rng.choice([{}, {}, {"_pack_": 1}, {"_pack_": 2}]) | {"_fields_": fields}
            cls = type(base)("Random", (base,), options)
        data = rng.randbytes(ctypes.sizeof(cls))
        values = tuple(rng.getrandbits(64) - 2**63 for _ in fields)
        try:
            found = compiled(cls.from_buffer_copy(data), values)
        except unboxed.CompileError as error:
            assert "differently from C" in error.reason
            continue
        assert found == shuffle_fields(cls.from_buffer_copy(data), values), options
        agreed += 1
