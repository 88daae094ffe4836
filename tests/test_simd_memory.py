"""The masked operations of `unboxed.simd`, on buffers and on pointers in address spaces."""

import array
import ctypes
import itertools
import mmap
import re

import numpy as np
import pytest
from oracle import agree, outcome, refusal
from simd_support import In, triggered

import unboxed
from unboxed import simd

thorough = pytest.mark.thorough
MASKS = [simd.vector(bits, bool) for bits in itertools.product((False, True), repeat=4)]


def move(which, source, target, start, mask):
    places = simd.vector((start, 2, start, start + 3), simd.int8)
    match which:
        case 0:
            simd.store(target, 0, simd.load(source, start, mask=mask, fill=True))
        case 1:
            simd.store(target, start, simd.load(source, 1, 4), mask)
        case 2:
            simd.store(target, 0, simd.gather(source, places, mask))
        case 3:
            simd.scatter(target, places, simd.load(source, 1, 4), mask)
        case 4:
            simd.store(target, 0, simd.expand(source, start, mask))
        case 5:
            return simd.compress(target, start, simd.load(source, 1, 4), mask)


def by_hand(which, source, target, start, mask):
    """What `move` must do, in NumPy's indexing."""
    on, run = np.array(mask.tolist()), start + np.arange(4)
    places = [run[on], np.array([start, 2, start, start + 3])[on], run[: on.sum()]][which // 2]
    if which % 2:
        target[places] = source[1:5][on]
        return int(on.sum()) if which == 5 else None
    lanes = np.full(4, which == 0, source.dtype)
    lanes[on] = source[places]
    target[:4] = lanes


def test_each_operation_is_what_indexing_gives():
    compiled, source, target = unboxed.jit(move), np.arange(10.0, 17.0), np.zeros(7)
    for which, start, mask in itertools.product(range(6), (-9, -7, -2, 0, 3, 5, 7), MASKS):
        args = which, source, target, start, mask
        wanted = outcome(by_hand, args, {})
        assert outcome(move, args, {}) == wanted == outcome(compiled, args, {}), args


BUFFERS = {
    "strided": lambda: np.arange(14, dtype=np.int16)[::-2],
    "flat": lambda: np.arange(8, dtype=np.float32).reshape(2, 4),
    "bools": lambda: np.array([0, 1, 2, 0, 1, 0, 0], np.uint8).view(bool),
    "array": lambda: array.array("I", range(7)),
    "view": lambda: memoryview(array.array("q", range(14)))[::2],
    "bytearray": lambda: bytearray(b"abcdefg"),
    "ctypes": lambda: (ctypes.c_byte * 7)(*range(7)),
}


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[thorough] * (kind != "strided")) for kind in BUFFERS]
)
def test_each_kind_of_buffer(kind):
    def after(function, which, start, mask):
        target = BUFFERS[kind]()
        try:
            return function(which, BUFFERS[kind](), target, start, mask), bytes(target)
        except IndexError:
            return IndexError, bytes(target)

    compiled = unboxed.jit(move)
    for case in itertools.product(range(6), (-3, 2, 5), MASKS[::5]):
        assert after(compiled, *case) == after(move, *case), case


def test_a_bytearray_is_shared_with_its_views():
    def shift(data, view):
        simd.store(data, 0, simd.load(view, 4, 4))
        return view[0]

    data = bytearray(b"abcdefgh")
    assert (unboxed.jit(shift)(data, memoryview(data)), data) == (ord("e"), b"efghefgh")


def up_to_the_edge(source, count, out):
    at, mask = simd.arange(16), simd.arange(16) < count
    start = len(out) - count
    lanes = simd.load(source, start, mask=mask) + simd.gather(source, at + start, mask)
    lanes += simd.expand(source, start, mask)
    simd.store(source, start, lanes, mask)
    simd.scatter(source, at + start, lanes + 1, mask)
    simd.compress(source, start, lanes + 2, mask)
    return lanes.sum()


@pytest.mark.parametrize(
    ("cpu", "space"),
    [
        ("", 1),
        *(
            pytest.param(*case, marks=thorough)
            for case in [("", None), ("haswell", 0), ("x86-64", 1)]
        ),
    ],
)
def test_a_lane_that_is_off_touches_no_memory(cpu, space, monkeypatch):
    monkeypatch.setenv("UNBOXED_CPU", cpu)
    pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.float32)
    guard = ctypes.c_void_p(pages.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    page = pages[: len(pages) // 2]
    source = page if space is None else simd.pointer(page, space)
    for function, count in itertools.product(
        (up_to_the_edge, unboxed.jit(up_to_the_edge)), range(17)
    ):
        page[:] = 1
        assert function(source, count, page) == 3 * count
        assert page.sum() == len(page) + 4 * count


def made_inside(records, trigger, out):
    inp = simd.pointer(records, space=1)
    for i in range(len(out)):
        if trigger[i] > 0:
            out[i] = inp[i].b + 0.5


@pytest.mark.parametrize("in_ctypes", [False, True])
@pytest.mark.parametrize("function", [made_inside, triggered])
def test_a_plain_loop_is_masked_in_its_address_space(function, in_ctypes):
    count = 4096
    records = np.arange(2 * count, dtype=np.float32).view([("a", "f4"), ("b", "f4")])
    trigger, out = np.arange(count, dtype=np.int32) % 3 - 1, np.full(count, -1, np.float32)
    wanted = np.where(trigger > 0, records["b"] + np.float32(0.5), out)
    args = [records, trigger, out]
    if in_ctypes:
        classes = In, ctypes.c_int, ctypes.c_float
        args = [(cls * count).from_buffer(data) for cls, data in zip(classes, args, strict=True)]
    if function is triggered:
        args[0] = simd.pointer(args[0], space=1)
    unboxed.jit(function)(*args)
    assert np.array_equal(out, wanted)
    text = unboxed.code(function, *args, cpu="skylake-avx512", target="x86_64-linux-gnu")
    assert re.search(r"llvm\.masked\.(gather\.v\d+f32\.v\d+|load\.v\d+f32\.)p1", text)
    assert re.search(r"llvm\.masked\.store\.v16[fi]32\.p0", text)


class Body(ctypes.Structure):
    _fields_ = (("id", ctypes.c_short), ("at", In), ("grid", ctypes.c_int * 2 * 3))


BODY = np.dtype([("id", "i2"), ("at", [("a", "f4"), ("b", "f4")]), ("spare", "i4")])


def fields(bodies, mask):
    p = simd.pointer(bodies, 3)
    for i in range(5):
        p[i].id = i - 2
        p[i].at.b = p[i]["id"] * 0.1
    p[1].at.a += 4
    each = p + simd.vector((4, 0, 0, 2))
    each[0].at.a = each.field("at")[0].b + 1
    simd.scatter(each.field("id"), 0, simd.arange(4, simd.int16), mask)
    b = p.field("at").field("b").cast(1)
    simd.compress(b, 1, simd.expand(b, 0, ~mask), mask)
    return each.space, b.space, simd.load(b - 1, 1, 5), p[simd.arange(5)].id, (2 + p)[-1].at.a


@pytest.mark.parametrize("make", [Body * 5, lambda: np.zeros(5, BODY)])
def test_a_space_survives_fields_and_vectors_of_pointers(make):
    compiled = unboxed.jit(fields)
    for mask in MASKS[::3]:
        ours, theirs = make(), make()
        assert repr(compiled(ours, mask)) == repr(fields(theirs, mask))
        assert bytes(ours) == bytes(theirs)
    text = unboxed.code(fields, make(), MASKS[0], stage="ir")
    assert "Lanes<Address<3>, 4> = offset" in text and "Lanes<Address<1>, 5> = offset" in text
    assert "Lanes<Address," not in text


def walk(pointers, row):
    pointers.append(pointers[0][1].grid[row])
    pointers[-1][1] = 7
    return pointers[-1] + 1, pointers[0][1], pointers[1][0]


def test_pointers_cross_both_ways():
    bodies, shorts = (Body * 2)(), (ctypes.c_short * 2)(5, 6)
    raw = ctypes.cast(shorts, ctypes.POINTER(ctypes.c_short))
    pointers = [simd.pointer(bodies, 1), simd.pointer(raw, 2) + 1]
    first = pointers[0]
    cell, record, short = unboxed.jit(walk)(pointers, 2)
    assert (bodies[1].grid[2][1], cell[0], cell.space, record.grid[2][1], short) == (7, 7, 1, 7, 6)
    assert pointers[0] is first and pointers[2][1] == 7


def misuse(which, data, locked, records):
    lanes = simd.arange(4, float)
    match which:
        case 0:
            simd.store(locked, 0, lanes)
        case 1:
            simd.pointer(locked)[0] = 1.0
        case 2:
            simd.pointer(data.reshape(2, 4).T)
        case 3:
            simd.pointer(data, 256)
        case 4:
            simd.store(data, 0, lanes.astype(int))
        case 5:
            simd.store(data, 0, lanes, simd.arange(8) > 1)
        case 6:
            simd.gather(data, lanes)
        case 7:
            simd.load([1.0, 2.0], 0, 2)
        case 8:
            simd.load(records, 0, 2)
        case 9:
            simd.load(data, 0)
        case 10:
            simd.pointer(records)[0].id = 1.5
        case 11:
            simd.pointer(records)[0].id = 1 << 20
        case 12:
            simd.pointer(records)[0].missing = 1
        case 13:
            simd.gather(data, simd.splat(-1, 4).astype(simd.uint64))
        case 14:
            list(simd.pointer(data))


def test_misuse_raises_alike():
    data, locked = np.zeros(8), np.frombuffer(bytes(64))
    errors = [ValueError] * 4 + [TypeError] * 7 + [OverflowError, AttributeError, IndexError]
    compiled = unboxed.jit(misuse)
    for which, error in enumerate([*errors, TypeError]):
        messages = set()
        for function in (misuse, compiled):
            with pytest.raises(error) as caught:
                function(which, data, locked, np.zeros(2, BODY))
            messages.add(str(caught.value))
        assert len(messages) == 1
    assert "needs a constant" in str(refusal(lambda a, n: simd.pointer(a, n)[0], data, 1))


def test_cpython_checks_a_pointer():
    p = simd.pointer(array.array("d", [1, 2]))
    for index in (-1, 2):
        with pytest.raises(IndexError, match="outside its buffer"):
            p[index]
    agree(lambda p: (p + 2)[-1], (p,))
