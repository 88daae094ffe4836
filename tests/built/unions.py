"""A pointer into the middle of an array of unions, written with ctypes and in C."""

import ctypes

import unboxed


class _S(ctypes.Structure):
    _fields_ = (("s0", ctypes.c_long), ("s1", ctypes.c_int))


class _U(ctypes.Union):
    _fields_ = (("f0", ctypes.c_int), ("f1", _S))


ARRAY = (_U * 3)(_U(42), _U(42), _U(42))
INSIDE = ctypes.cast(ctypes.byref(ARRAY, 24), ctypes.POINTER(ctypes.c_int))


class _Real(ctypes.Structure):
    _fields_ = (("x", ctypes.c_double), ("y", ctypes.c_int))


class _Whole(ctypes.Structure):
    _fields_ = (("x", ctypes.c_long), ("y", ctypes.c_int))


class _V(ctypes.Union):
    _fields_ = (("s1", _Real), ("s2", _Whole))


PUNNED = (_V * 2)(((42,),), ((42,),))
BITS = ctypes.pointer(ctypes.c_long.from_buffer(PUNNED, 16))

C = unboxed.c.load(
    "libc.so.6",
    """
    struct S { long s0; int s1; };
    union U { int f0; struct S f1; };
    union U array[3] = {{42}, {42}, {42}};
    int *inside = &array[1].f1.s1;

    union V { struct { double x; int y; } s1; struct { long x; int y; } s2; };
    union V punned[2] = {{{42}}, {{42}}};
    long *bits = &punned[1].s2.x;

    const char *name = "hi" + 1;
    int *before = &array->f0 - 1;
    union Number { int whole; float real; } abs(union Number);
    """,
)


def written() -> int:
    INSIDE[0] = 4
    return 100 * ARRAY[1].f1.s1 + ARRAY[1].f0


def declared() -> int:
    C.inside[0] = 4
    return 100 * C.array[1].f1.s1 + C.array[1].f0


def punned() -> int:
    C.bits[0] += 1 << 52
    return int(C.punned[1].s1.x + C.punned[0].s1.x)


def punned_in_ctypes() -> int:
    again = ctypes.cast(ctypes.byref(PUNNED, 16), ctypes.POINTER(ctypes.c_double))
    assert again[0] == 42 and BITS[0] == 0x4045000000000000
    BITS[0] += 1 << 52
    return int(PUNNED[1].s1.x + PUNNED[0].s1.x)


def named() -> int:
    return C.name.value[0] + C.before[1] - 42


def called() -> int:
    return C.abs(C.Number(-9)).whole
