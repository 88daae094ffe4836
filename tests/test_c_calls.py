"""Calls of C functions from compiled code, against ctypes."""

import ctypes
import platform
import subprocess
import sys
from ctypes import POINTER, Structure, byref, c_char, c_char_p, c_double, c_float, c_int, c_long

import pytest
from oracle import agree, refusal

import unboxed

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

LIBC = ctypes.CDLL(None)


class Quotient(Structure):
    _fields_ = (("whole", c_long), ("rest", c_long))


def declare(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    return function


declare(LIBC.ldiv, Quotient, c_long, c_long)
declare(LIBC.frexpf, c_float, c_float, POINTER(c_int))
declare(LIBC.memchr, POINTER(c_char), ctypes.c_void_p, c_int, ctypes.c_size_t)
declare(LIBC.strstr, c_char_p, c_char_p, c_char_p)
snprintf = declare(LIBC["snprintf"], c_int, c_char_p, ctypes.c_size_t, c_char_p, c_double, c_int)


def test_the_c_library():
    def use(number, real):
        quotient, exponent = LIBC.ldiv(number, 7), c_int()
        fraction = LIBC.frexpf(real, byref(exponent))
        text = (c_char * 32)()
        count = snprintf(text, 32, b"%.2f;%d", real, number)
        found = LIBC.strstr(text, b";-"), LIBC.memchr(text, ord(";"), count)[1]
        return quotient.whole, quotient.rest, fraction, exponent.value, text.value, found

    agree(use, (-45, 2.5), (2**33 + 1, 1e-3), (1, None))


def test_long_doubles_and_arguments_beyond_the_declared_ones():
    scale = declare(LIBC["ldexpl"], ctypes.c_longdouble, ctypes.c_longdouble, c_int)
    show = declare(LIBC["snprintf"], c_int, c_char_p, ctypes.c_size_t, c_char_p)

    def use(real):
        text, wide = (c_char * 64)(), ctypes.c_longdouble(scale(real, 2))
        show(text, 64, b"%d %s %.1f %.2Lf", -4, b"and", c_double(0.5), wide)
        return text.value, scale(wide, -1)

    agree(use, (1.25,), (3,))
    assert "wrap it" in refusal(lambda: show(None, 0, b"%f", 1.5)).fix


def test_a_changed_signature_is_seen():
    function = declare(LIBC["labs"], c_long, c_long)
    compiled = unboxed.jit(lambda f, n: f(n))
    assert compiled(function, -300) == 300
    function.restype = ctypes.c_uint8
    assert compiled(function, -300) == function(-300) == 44
    function.argtypes = None
    assert "has no `argtypes`" in refusal(lambda f: f(1), function).reason


RAISES = """
import ctypes, signal, sys, unboxed
library, log = ctypes.CDLL(sys.argv[1] or None), []
send, handler = library["raise"], ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: print(len(log)))
send.argtypes = (ctypes.c_int,)
library.signal(signal.SIGUSR1, handler)

@unboxed.jit
def use(send, log, number):
    log.append(1)
    return send(number)

use(send, log, int(signal.SIGUSR1))
"""


@pytest.mark.thorough
def test_a_callback_that_libc_has_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path))
    (script := tmp_path / "raises.py").write_text(RAISES)
    for library in ("libc.so.6", ""):
        assert subprocess.check_output([sys.executable, script, library]) == b"1\n"


WAITS = """
import ctypes, os, threading, unboxed
read = ctypes.CDLL("libc.so.6").read
read.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)

@unboxed.jit(nogil=True)
def receive(pipe, count):
    buffer = ctypes.create_string_buffer(len(str(count / 3)))
    return read(pipe, buffer, count), buffer.value, repr(count / 7)

source, sink = os.pipe()
receive(source, 0)
threading.Timer(0.1, os.write, (sink, b"late")).start()
print(*receive(source, 7))
"""


@pytest.mark.thorough
def test_c_may_wait_for_a_python_thread_under_nogil(tmp_path):
    (script := tmp_path / "waits.py").write_text(WAITS)
    assert subprocess.check_output([sys.executable, script], timeout=120) == b"4 b'late' 1.0\n"
