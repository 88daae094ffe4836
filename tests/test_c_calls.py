"""Calls of C functions from compiled code, against ctypes and against a real C compiler."""

import ctypes
import platform
import random
import shutil
import subprocess
from ctypes import POINTER, Structure, byref, c_char, c_char_p, c_double, c_float, c_int, c_long

import pytest
from oracle import agree, refusal

import unboxed

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

COMPILER = shutil.which("cc") or shutil.which("clang-22") or shutil.which("clang")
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


def test_a_changed_signature_is_seen():
    function = declare(LIBC["labs"], c_long, c_long)
    compiled = unboxed.jit(lambda f, n: f(n))
    assert compiled(function, -300) == 300
    function.restype = ctypes.c_uint8
    assert compiled(function, -300) == function(-300) == 44
    function.argtypes = None
    assert "has no `argtypes`" in refusal(lambda f: f(1), function).reason


SCALARS = {ctypes.c_int8: "signed char", c_int: "int", c_long: "long", c_float: "float"}
SCALARS |= {c_double: "double", ctypes.c_uint16: "unsigned short"}


def numbers_in(value):
    return [getattr(value, name) for name, _ in value._fields_]


@pytest.mark.skipif(not COMPILER, reason="needs a C compiler")
def test_random_structures_pass_by_value_as_c_passes_them(tmp_path):
    rng, text, cases = random.Random(0), "", []
    for number in range(4):
        kinds = []
        for at in range(9):
            held = rng.choices(list(SCALARS), [1, 1, 1, 3, 3, 1], k=rng.choice([1, 2, 2, 3, 4]))
            fields = [(f"f{n}", cls) for n, cls in enumerate(held)]
            kinds.append(type(Structure)(f"S{number}_{at}", (Structure,), {"_fields_": fields}))
            members = "".join(f"{SCALARS[cls]} {name}; " for name, cls in fields)
            text += f"typedef struct {{ {members}}} {kinds[-1].__name__};\n"
        # It lists every field that it is given, and returns the structure that it is given last.
        parameters = ", ".join(f"{kind.__name__} a{at}" for at, kind in enumerate(kinds))
        listing = "".join(
            f"*seen++ = a{at}.{name}; "
            for at, kind in enumerate(kinds)
            for name, _ in kind._fields_
        )
        text += f"{kinds[-1].__name__} f{number}({parameters}, double *seen)"
        text += f"{{ {listing} return a8; }}\n"
        cases.append(kinds)
    words = [COMPILER, "-O1", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "random.so"]
    subprocess.run(words, input=text, text=True, check=True)
    library = ctypes.CDLL(str(tmp_path / "random.so"))
    compiled = unboxed.jit(lambda function, args, seen: function(*args, seen))
    for number, kinds in enumerate(cases):
        function = declare(library[f"f{number}"], kinds[-1], *kinds, POINTER(c_double))
        args = tuple(kind(*rng.sample(range(-100, 100), len(kind._fields_))) for kind in kinds)
        given = [field for argument in args for field in numbers_in(argument)]
        seen = (c_double * len(given))()
        assert numbers_in(compiled(function, args, seen)) == numbers_in(args[-1])
        assert list(seen) == given
