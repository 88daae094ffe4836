"""Stored pointers, addresses, function pointers and callbacks, against ctypes."""

import ctypes
import gc
import platform
import shutil
import subprocess
import sys
import threading
import weakref
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    Union,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_long,
    c_void_p,
)

import pytest
from oracle import agree, load

import unboxed
import unboxed.c

needs_calls = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


class Node(Structure):
    pass


Node._fields_ = (("value", c_int), ("name", c_char_p), ("next", POINTER(Node)))


def listed(link):
    seen = []
    while link:
        seen.append((link[0].value, link[0].name))
        link = link[0].next
    return seen


def test_what_is_linked_lives_as_long_as_under_ctypes():
    @unboxed.jit
    def grow(head, count, last):
        chain = ctypes.pointer(last)
        for value in range(count):
            chain = ctypes.pointer(Node(value, b"n" * value, chain))
        head.next = chain
        return head.next[0]

    head, last = Node(), Node(-1)
    watched, first = weakref.ref(last), grow(head, 3, last)
    first.name = b"set " + b"later"  # which `head` must now keep alive
    del last, first
    gc.collect()
    litter = [Node(9, b"x" * size) for size in range(200)]
    assert listed(head.next) == [(2, b"set later"), (1, b"n"), (0, b""), (-1, None)]
    grow(head, 0, litter[0])
    gc.collect()
    assert watched() is None


class Wide(Structure):
    _fields_ = (("x", c_double), ("y", c_int))


class Narrow(Structure):
    _fields_ = (("x", ctypes.c_long), ("y", c_int))


class Either(Union):
    _fields_ = (("s1", Wide), ("s2", Narrow))


def test_pointers_that_change():
    def use(choice):
        a, b, more = Node(1), Node(2), (Node * 2)((3,), (4, b"four"))
        a.next = ctypes.pointer(b)
        field = a.next  # a view of the field, and not a copy
        a.next = more if choice else None
        moved = ctypes.pointer(a)
        twice = ctypes.pointer(moved)
        twice.contents.contents = b
        more[0] = more[1]
        both = (Either * 2)(((42.0,),), ((42.0,),))
        distance = ctypes.addressof(both[1].s2) - ctypes.addressof(both)
        punned = ctypes.cast(ctypes.cast(both, c_void_p).value + distance, POINTER(Narrow))[0].x
        again = Node.from_address(ctypes.addressof(b)).value
        if choice == 2:
            a.next = b
        return listed(field), moved[0].value, distance, hex(punned), again

    agree(use, (0,), (1,), (2,))
    assert use(1)[2:4] == (16, "0x4045000000000000")


def test_a_pointer_is_not_stored_in_a_buffer():
    @unboxed.jit
    def store(data):
        Node.from_buffer(data).name = b"lost"

    with pytest.raises(BufferError, match="keeps nothing alive"):
        store(bytearray(24))


Compare, Scale = CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int)), CFUNCTYPE(c_double, c_double)
LIBC = ctypes.CDLL(None)
LIBC.qsort.restype = None
LIBC.qsort.argtypes = (c_void_p, ctypes.c_size_t, ctypes.c_size_t, Compare)
LIBC.strchr.restype, LIBC.strchr.argtypes = POINTER(ctypes.c_char), (c_char_p, c_int)
LIBC.strtol.restype = ctypes.c_long
LIBC.strtol.argtypes = (c_char_p, POINTER(POINTER(ctypes.c_char)), c_int)


class Table(Structure):
    _fields_ = (("scale", Scale),)


@needs_calls
def test_function_pointers_and_callbacks():
    @unboxed.jit
    def use(compare, log, table, scale):
        numbers, end = (c_int * 3)(2, -5, 9), POINTER(ctypes.c_char)()
        log.append(100)
        LIBC.qsort(numbers, 3, 4, compare)
        was_set, table.scale = bool(table.scale), scale
        text = b"%d;" % (numbers[0] + 3)
        parsed = LIBC.strtol(text, byref(end), 10)
        assert LIBC.strchr(text, ord("2"))[1] == b";"
        return list(numbers), log[0], len(log) > 2, was_set, table.scale(1.5), parsed, end[0]

    def descending(a, b):
        log.append(a[0])
        return b[0] - a[0]

    for make in (lambda prototype, function: prototype(function), unboxed.c.callback):
        log, table = [], Table()
        found = use(make(Compare, descending), log, table, make(Scale, lambda x: 2 * x))
        assert found == ([9, 2, -5], 100, True, False, 3.0, 12, b";")
        gc.collect()
        assert table.scale(4.0) == 8.0


@needs_calls
def test_a_callback_has_every_scalar_and_reports_its_errors(monkeypatch):
    prototype = CFUNCTYPE(ctypes.c_int8, ctypes.c_int8, ctypes.c_float, c_char_p, c_void_p)
    divide = unboxed.c.callback(prototype, lambda n, x, text, at: int(n / x) + len(text) + at)
    reports, results = [], []
    thread = threading.Thread(target=lambda: results.append(divide(-100, 2.0, b"abc", 1)))
    thread.start()
    thread.join()
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    assert (results, divide(1, 0.0, b"", 1), reports) == ([-46], 0, [ZeroDivisionError])
    with pytest.raises(unboxed.CompileError, match="returns a c_char_p"):
        unboxed.c.callback(CFUNCTYPE(c_char_p), lambda: b"gone")


KEEPER = """
static long (*kept)(long);
void keep(void *callback) { kept = callback; }
long fire(long n) { return n ? kept(n) : 0; }
"""
fired = 0


@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
@pytest.mark.thorough
def test_a_callback_that_a_library_was_given_earlier(tmp_path):
    words = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "keeper.so"]
    subprocess.run(words, input=KEEPER, text=True, check=True)
    library, prototype = ctypes.CDLL(tmp_path / "keeper.so"), CFUNCTYPE(c_long, c_long)
    library.fire.restype, library.fire.argtypes = c_long, (c_long,)

    def note(n):
        global fired
        fired += 1
        log.append(-n)
        return sum(log)

    def use(log):
        global fired
        fired = 10
        for n in range(4):
            log.append(10 * n)
            log[0] += library.fire(n) + fired
        return fired

    compiled, outcomes, log = unboxed.jit(use), [], [1]
    for function, callback in (
        (use, prototype(note)),
        (compiled, prototype(note)),
        (compiled, unboxed.c.callback(prototype, note)),
    ):
        log = [1]
        library.keep(callback)
        outcomes.append((function(log), log))
    assert outcomes == [outcomes[0]] * 3 and outcomes[0][0] == 13

    def beside_a_team(log):
        total = 0
        for n in unboxed.prange(100):
            total += n
        log.append(total)
        for n in unboxed.prange(3):
            total += library.fire(n)
        return total, len(log)

    def only_reads(log):
        return library.fire(2), len(log)

    library.keep(callback := prototype(note))
    for function, options in ((beside_a_team, {}), (only_reads, {"nogil": True})):
        log = [1]
        expected = function(log), log
        log = [1]
        assert (unboxed.jit(**options)(function)(log), log) == expected

    for method in ("count", "pop"):  # which run no Python frame
        outcomes = []
        for function in (use, compiled):
            log = [1, 1, 2]
            library.keep(callback := prototype(getattr(log, method)))
            outcomes.append((function(log), log))
        assert outcomes[0] == outcomes[1]


def test_the_packet_parser_agrees_with_cpython_and_with_its_twin(tmp_path):
    packets = load("examples/packets.py")
    capture, compiled = packets.make_capture(400), unboxed.jit(packets.summarise)
    expected = packets.summarise(capture)
    assert all(expected)
    for parser in filter(None, [compiled, packets.twin_in_c(tmp_path)]):
        assert parser(capture) == expected
        with pytest.raises(ValueError):
            parser(type(capture)())
