"""ctypes arrays whose length is known only when running, and other ways to hand C some items."""

import ctypes
from ctypes import POINTER, Structure, c_char, c_double, c_int, c_ubyte, c_wchar, cast, sizeof

import numpy as np
import pytest
from oracle import agree, refusal

import unboxed

LIBC = ctypes.CDLL("libc.so.6")
LIBC.strnlen.restype, LIBC.strnlen.argtypes = ctypes.c_size_t, (ctypes.c_char_p, ctypes.c_size_t)


class Entry(Structure):
    _fields_ = (("kind", c_ubyte, 3), ("size", ctypes.c_uint16))


class Span(Structure):
    _fields_ = (("items", POINTER(c_int)), ("three", c_int * 3))


def test_a_table_whose_length_is_in_the_data():
    def parse(data, buffer):
        entries = (Entry * data[0]).from_buffer_copy(data, 1)
        shared = (c_ubyte * len(entries)).from_buffer(buffer)
        for at, entry in enumerate(reversed(entries)):
            shared[at] = entry.kind
        sizes = sizeof(entries), sizeof(Entry * data[0]), ctypes.alignment(entries)
        return [e.size for e in entries[::-1]], entries[-1].kind, bytes(entries), sizes

    data = [bytes([count, *range(7, 19)]) for count in (0, 1, 3, 4)]
    agree(parse, *((one, bytearray(3)) for one in data), (data[2], bytearray(2)))


def test_made_from_items_and_from_text():
    def make(items, spare, text):
        numbers = (c_int * (len(items) + spare))(*items)
        exact, roomy = ctypes.create_string_buffer(text), ctypes.create_string_buffer(len(items))
        roomy.value = text
        return list(numbers), numbers._length_, exact.raw, roomy.raw, LIBC.strnlen(exact, 99)

    agree(make, *(([1, 2, 3], n, b"ab") for n in (0, 2, -1, -4)), ([1], 0, b"ab"), ([], 0, b""))


@pytest.mark.parametrize("is_linked", [False, True])
def test_they_leave_as_arrays_of_their_own_length(is_linked):
    def plain(count, span):
        made = (c_int * count)(7)
        return made, made, (c_ubyte * count).from_buffer(made, 1), c_int * count

    def linked(count, span):
        made = (c_int * count)(7)
        span.items = made
        return made, made, (c_ubyte * count).from_address(ctypes.addressof(made) + 1), c_int * count

    span = Span()
    made, again, inside, cls = unboxed.jit(linked if is_linked else plain)(3, span)
    assert made is again and type(made) is cls is c_int * 3 and type(inside) is c_ubyte * 3
    inside[0] = 1
    assert list(made) == [263, 0, 0] and (not is_linked or span.items[0] == 263)


@pytest.mark.thorough
def test_they_survive_a_call_of_python():
    @unboxed.python
    def grow(arrays: list) -> None:
        arrays.append((c_int * 5)(9))

    def lengths(count):
        arrays = [(c_int * count)(1)]
        grow(arrays)
        return [list(array) for array in arrays]

    agree(lengths, (2,))


def test_what_needs_their_class_is_refused():
    def assign(count):
        Span().three = (c_int * count)()

    refusal(assign, 3)
    refusal(lambda n: isinstance((c_int * n)(), c_int * 3), 3)
    refusal(lambda n: type((c_int * n)()).__name__, 3)
    refusal(lambda n: c_int * n == c_int * 3, 3)
    refusal(lambda n: c_int * n is c_int * 3, 3)
    refusal(lambda n: issubclass(c_int * n, ctypes.Array), 3)
    refusal(lambda n: ctypes.pointer((c_int * n)()), 3)


def test_slices_of_pointers_and_pointers_into_bytes():
    def cut(data, start, stop, step):
        wide = cast((c_wchar * 4)("a", "b", "c", "d"), POINTER(c_wchar))
        part = slice(start, stop, step)
        return cast(data, POINTER(c_ubyte))[part], cast(data, POINTER(c_char))[part], wide[part]

    bounds = [(1, 3, None), (None, 4, 2), (3, 0, -1), (2, 1, 1), (1, None, 1), (None, 0, -1)]
    agree(cut, *((b"w\0yz", *each) for each in [*bounds, (0, 1, 0)]))


def test_the_address_of_a_numpy_array():
    def through_pointer(array):
        local = array * 2.0
        array[1:].ctypes.data_as(POINTER(c_double))[1] = 5.0
        local.ctypes.data_as(POINTER(c_double))[0] = 6.0
        return array.sum(), local.sum()

    def through_address(array):
        ctypes.memset(array.ctypes.data + 8, 0, 8)
        return array.sum()

    agree(through_pointer, (np.arange(1.0, 5.0),))
    agree(through_address, (np.arange(1.0, 5.0),))


def test_an_ndpointer_checks_its_array():
    ndpointer, copy = np.ctypeslib.ndpointer, ctypes.CDLL("libc.so.6").memmove
    copy.restype = None
    copy.argtypes = (ndpointer(np.float64, 1, flags="C,W"), ndpointer(shape=(2,)), ctypes.c_size_t)

    def fill(target, step, count):
        copy(target[::step], np.arange(1.0, 1.0 + count), 16)
        return target.sum()

    agree(fill, *((np.zeros(4), *case) for case in [(1, 2), (2, 2), (1, 3)]))
    agree(fill, (np.zeros(4, np.int64), 1, 2))


Compare = ctypes.CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))
LIBC.qsort.restype = None
LIBC.qsort.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, Compare)


def descending(a, b):
    return b[0] - a[0]


@pytest.mark.thorough
def test_a_callback_made_in_compiled_code():
    def in_order(items, function):
        numbers = (c_int * len(items))(*items)
        LIBC.qsort(numbers, len(numbers), sizeof(c_int), Compare(descending))
        items.append(numbers[0])
        LIBC.qsort(numbers, len(numbers), sizeof(c_int), Compare(function))
        return list(numbers)

    agree(in_order, ([3, -1, 7], lambda a, b: a[0] - b[0]), ([5, 6], unboxed.jit(descending)))
    assert "defined outside" in refusal(lambda n: Compare(lambda a, b: n), 1).reason
    with pytest.raises(RuntimeError, match="cannot be compiled"):
        unboxed.jit(in_order)([1], lambda a, b: eval("0"))
