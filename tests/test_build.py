"""`unboxed build`, tested by linking C programs against what it writes."""

import array
import copy
import ctypes
import importlib.util
import math
import os
import platform
import random
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from oracle import shown

import unboxed
from unboxed.cli.main import main

HERE = Path(__file__).parent / "built"
WORKLOADS = Path(__file__).parent.parent / "benchmarks" / "workloads"
STRICT = ["-std=c11", "-Wall", "-Werror", "-pedantic"]


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("CC", raising=False)


def build(*words, every_processor=False):
    """One copy of the program is quicker to build than three."""
    is_one = "--target" not in words and not every_processor and platform.machine() == "x86_64"
    return main(["build", *map(str, words), *["--cpu", "x86-64-v2"] * is_one])


def output_of(*command, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def raised(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    return f"{caught.type.__name__}: {caught.value}"


class Slope:
    """The `Field` that `sample.c` implements."""

    def at(self, place, scale=2.0):
        return (place.x + 0.25) * scale if place.x > 0 else None

    def done(self, well):
        pass


def sample_output():
    """What `sample.c` must print. CPython gives all that is not about the boundary itself."""
    python, fresh = runpy.run_path(HERE / "sample.py"), runpy.run_path(HERE / "sample.py")
    vec, trouble = python["Vec"], python["trouble"]
    tallies = python["tally"](4999), python["tally"](4999), fresh["tally"](5)
    scaled = vec(1.5, -2).scaled(2)
    once = python["rename"](python["Entry"](True, "café", vec(1, 2)), "🐍", flip=True)
    twice = python["rename"](once, "🐍", flip=True)
    account = python["Account"](10)
    too_deep = "3 RecursionError: maximum recursion depth exceeded"
    return [
        *(" ".join(str(int(n)) for n in tally) for tally in tallies),
        f"{scaled.x:.1f} {scaled.y:.1f}",
        f"1 {raised(vec, float('nan'), 0)}",
        "1 ValueError: `self` is a null pointer",
        *(f"{entry.signed:d} {entry.name} {entry.place.y:.1f}" for entry in (once, twice)),
        "1 ValueError: a string is not valid UTF-8",
        *("1 2", "0 0", "2.0 5.0"),
        "1 ValueError: `values` changed its length, which a C array cannot",
        "1 ValueError: a string or an array has a negative length, or a null pointer",
        *("2 four", "3", *[str(1 << 20)] * 3),
        str(account.spend(4)),
        f"1 {raised(account.spend, 9)}",
        "0",
        "1 ValueError: the handle is not that of a live Account",
        "98",
        "1 6",
        f"{python['survey'](Slope(), 3):.2f}",
        "1 RuntimeError: `Field.at` failed in C, with the status 7",
        "1 ValueError: a method of a Protocol is a null pointer",
        "1 ZeroDivisionError: integer division or modulo by zero",
        "2 IntegerOverflow: the result does not fit in a 64-bit int",
        too_deep,
        f"4 {raised(trouble, 3, 1 << 50)}",
        f"1 {raised(trouble, 4, 8)}",
        str(trouble(5, 1)),
        "5 NeedsPython",
        "1 TypeError: a value is not of its annotated type, int",
        *("caught ZeroDivisionError 0.5", "-1", "caught maximum recursion depth exceeded", "-1"),
        too_deep,
        str(trouble(2, 100)),
        "[]",
    ]


def check_sample(*command, **environment):
    """The wording of two messages belongs to the library, so only their classes are compared."""

    def trimmed(lines):
        loose = ("5 NeedsPython", "1 ZeroDivisionError")
        return [next((start for start in loose if line.startswith(start)), line) for line in lines]

    assert trimmed(output_of(*command, **environment)) == trimmed(sample_output())


@needs("cc")
def test_a_shared_library_from_c(capsys):
    assert build(HERE / "sample.py") == 0
    notes = capsys.readouterr().err
    assert "`show` is not exported: `draw` must take and give only numbers" in notes
    assert "`untyped` is not exported: `x` has no annotation" in notes
    assert '`int("12" if n else "1_2")` fails on values that need CPython' in notes
    output_of("cc", *STRICT, "-I.", HERE / "sample.c", "-L.", "-lsample", "-pthread")
    check_sample("./a.out", LD_LIBRARY_PATH=".")
    check_sample("./a.out", LD_LIBRARY_PATH=".", UNBOXED_GC_STRESS="1")


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_a_static_library_for_aarch64():
    assert build(HERE / "sample.py", "--target", "aarch64-linux-gnu", "-o", "sample.a") == 0
    sources = HERE / "sample.c", "sample.a"
    output_of("aarch64-linux-gnu-gcc", *STRICT, "-static", "-I.", *sources, "-lm", "-pthread")
    check_sample("qemu-aarch64", "./a.out")


@needs("cc")
def test_enums_unions_dicts_sets_and_arrays_cross():
    pytest.importorskip("numpy")
    assert build(HERE / "kinds.py", "-o", "kinds.o") == 0
    output_of("cc", *STRICT, "-I.", HERE / "kinds.c", "kinds.o", "-lm", "-pthread")
    for stress in "01":  # the program asserts
        assert output_of("./a.out", UNBOXED_GC_STRESS=stress) == ["done"]


@needs("cc", "qemu-x86_64")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.thorough
def test_one_library_has_code_for_old_and_new_processors():
    Path("wide.py").write_text(
        "def squares(n: int) -> float:\n    return sum([0.5 * x * x for x in range(n)][-1:])"
    )
    Path("main.c").write_text(
        '#include "wide.h"\nint main(void) { double x; wide_library *library = wide_open();'
        " return wide_squares(library, 101, &x) || x != 5000; }"
    )
    assert build("wide.py", "-o", "wide.o", every_processor=True) == 0
    output_of("cc", *STRICT, "main.c", "wide.o", "-lm", "-pthread")
    output_of("./a.out")
    for cpu, level in (("Nehalem", "v2"), ("SandyBridge", "v2"), ("Haswell", "v3")):
        output_of("qemu-x86_64", "-cpu", cpu, "-d", "in_asm", "-D", "log", "./a.out")
        assert set(re.findall(r"squares\.x86-64-(v.)", Path("log").read_text())) == {level}


@needs("cc")
@pytest.mark.thorough
def test_two_workloads_in_one_program():
    assert (
        build(WORKLOADS / "raytrace.py", "--export", "run", "-o", "rays.o", every_processor=True)
        == 0
    )
    assert build(WORKLOADS / "binary_trees.py", "--name", "trees", "-o", "trees.a") == 0
    output_of("cc", *STRICT, "-I.", HERE / "workloads.c", "rays.o", "trees.a", "-lm", "-pthread")
    light, checksum = (line.split()[0] for line in output_of("./a.out", "16", "10", "1"))
    assert float(light) == runpy.run_path(WORKLOADS / "raytrace.py")["run"](16)
    assert int(checksum) == runpy.run_path(WORKLOADS / "binary_trees.py")["run"](10)


@pytest.mark.parametrize(
    ("source", "words", "expected"),
    [
        (
            "import time\ndef f() -> float:\n    return 1 + time.time()",
            [],
            ["`time.time()` needs CPython", "bad.py:3, in f"],
        ),
        (
            "import array\nA = array.array('b', b'a')\ndef f() -> int:\n    return A[0]",
            [],
            ["the global `A` holds an object of class `array`", "bad.py:4, in f"],
        ),
        ("A = [2**70]\ndef f() -> int:\n    return len(A)", [], ["more than 64 bits", "bad.py:3"]),
        (
            "from ctypes import CFUNCTYPE, c_int\nG = CFUNCTYPE(c_int)(lambda: 1)\n"
            "def f() -> int:\n    return G()",
            [],
            ["a pointer to a C function", "bad.py:4"],
        ),
        ("def f(x: dict) -> int: ...", ["--export", "f"], ["`dict` has no form", "bad.py:1"]),
        ("def f(x: list[int] | tuple[int]) -> int: ...", [], ["does not tell apart"]),
        ("def f(x: list[str]) -> None: x.sort()", [], ["nothing to export", "be written back"]),
        ("def f(x: list[list[int]]) -> None: x[0][0] = 1", ["--export", "f"], ["written back"]),
        ("def f() -> int: ...", ["--export", "g"], ["`g` is not a public", "choose from: f"]),
        ("def close() -> None: ...", [], ["`bad_close` has two meanings"]),
        ("", ["--target", "wasm32-unknown-unknown"], ["cannot be built for wasm32"]),
        ("", ["-o", "bad.dll"], ["must end in .so, .a or .o"]),
        ("", ["--name", "2d"], ["cannot start a name in C"]),
    ],
)
def test_refusals(source, words, expected, capsys):
    Path("bad.py").write_text(source)
    assert build("bad.py", "-o", "bad.o", *words) != 0
    message = capsys.readouterr().err
    assert [part for part in expected if part not in message] == [], message
    assert not Path("bad.o").exists()


LISTS = """
from dataclasses import dataclass
from typing import Protocol

class Shape(Protocol):
    def area(self) -> float: ...

@dataclass
class Counter:
    count: int

@dataclass(frozen=True)
class Row:
    cells: list[float]

def total(shapes: list[Shape]) -> float: return sum(shape.area() for shape in shapes)
def joined(words: list[str]) -> str: return " ".join(sorted(words))
def shuffled(words: list[str]) -> None: words.reverse()
def trace(rows: list[list[float]]) -> float: return sum(row[at] for at, row in enumerate(rows))
def cleared(row: Row | None) -> None: row.cells.clear()
def bump(counters: list[Counter]) -> int:
    for counter in counters:
        counter.count += 1
    return counters[0].count
"""
USES_LISTS = r"""
#include <stdio.h>
#include "lists.h"
static int area(void *self, double *result) { *result = *(double *)self; return 0; }
int main(void) {
    lists_library *library = lists_open();
    double numbers[] = {1, 2, 3, 4}, total, trace;
    lists_Shape shapes[] = {{numbers, area}, {numbers + 1, area}};
    lists_str words[] = {{"b", 1}, {"a", 1}}, text;
    lists_float_array rows[] = {{numbers, 2}, {numbers + 2, 2}};
    lists_Counter counters[2];
    int64_t count;
    lists_Counter_new(library, 5, counters);
    counters[1] = counters[0];
    if (lists_total(library, shapes, 2, &total) || lists_trace(library, rows, 2, &trace)
        || lists_bump(library, counters, 2, &count) || lists_joined(library, words, 2, &text))
        return 1;
    printf("%g %g %d %s", total, trace, (int)count, text.data);
}
"""


@needs("cc")
@pytest.mark.thorough
def test_any_list_may_be_an_argument_if_it_is_only_read(capsys):
    Path("lists.py").write_text(LISTS)
    Path("main.c").write_text(USES_LISTS)
    assert build("lists.py", "-o", "lists.o") == 0
    notes = capsys.readouterr().err.splitlines()
    assert [note.split("`")[1] for note in notes if "written" in note] == ["shuffled", "cleared"]
    output_of("cc", "-Werror", "main.c", "lists.o", "-lm", "-pthread")
    assert output_of("./a.out") == ["3 5 7 a b"]


WIRE = """
from ctypes import Structure, c_uint16
class Header(Structure):
    _fields_ = (("version", c_uint16, 4), ("hops", c_uint16, 12), ("sizes", c_uint16 * 2))
def forward(header: Header) -> Header:
    header.hops -= 1
    return Header(header.version + 1, sizes=(sum(header.sizes),))
def several(headers: tuple[Header, ...]) -> int: ...
"""
USES_WIRE = r"""
#include <stdio.h>
#include "wire.h"
int main(void) {
    struct { uint16_t version : 4, hops : 12, sizes[2]; } given = {4, 64, {20, 8}}, made;
    int status = wire_forward(wire_open(), &given, &made);
    printf("%d %d %d %d", status, given.hops, made.version, made.sizes[0]);
}
"""


@needs("cc")
@pytest.mark.thorough
def test_a_ctypes_structure_is_c_s_own_struct(capsys):
    Path("wire.py").write_text(WIRE)
    Path("main.c").write_text(USES_WIRE)
    assert build("wire.py", "-o", "wire.o") == 0
    assert "not part of one" in capsys.readouterr().err
    output_of("cc", "-Werror", "main.c", "wire.o", "-lm", "-pthread")
    assert output_of("./a.out") == ["0 63 5 28"]


def test_a_handwritten_header_is_kept(capsys):
    Path("own.py").write_text("def one() -> int:\n    return 1")
    Path("own.h").write_text("int mine;")
    assert build("own.py", "-o", "own.o") != 0
    assert "was not written by unboxed" in capsys.readouterr().err
    assert Path("own.h").read_text() == "int mine;"


def outcome(function, *args, **keywords):
    args = copy.deepcopy(args)
    try:
        return function(*args, **keywords), args
    except Exception as error:
        return [cls.__name__ for cls in type(error).__mro__], args


needs_python_h = pytest.mark.skipif(
    not Path(sysconfig.get_path("include"), "Python.h").exists(), reason="needs Python.h"
)


@needs("cc")
@needs_python_h
@pytest.mark.thorough
def test_an_extension_module_takes_and_gives_arrays():
    assert build(HERE / "kinds.py", "--python", "--export", "outer") == 0
    spec = importlib.util.spec_from_file_location("kinds", Path("kinds.abi3.so").resolve())
    built = importlib.util.module_from_spec(spec).outer
    python = runpy.run_path(HERE / "kinds.py")["outer"]
    scale = np.arange(6, dtype=np.int16).reshape(3, 2).T

    def result(function, step, rows, is_writeable=True):
        whole = np.arange(1.0, 7.0)
        whole.flags.writeable = is_writeable
        try:
            return shown([function(whole[::step][:3], scale[:rows]), whole])
        except ValueError:
            return whole.tolist()

    for case in [(1, 2), (-2, 2), (2, 0), (3, 2), (1, 2, False)]:
        assert result(built, *case) == result(python, *case), case
    with pytest.raises(TypeError, match="float64 whose ndim is 1"):
        built(np.arange(3), scale)
    with pytest.raises(ValueError, match="overlaps"):
        built(row := np.full(3, 2.0), row.view(np.int16).reshape(4, 3))


@needs("cc")
@needs_python_h
def test_an_extension_module():
    assert build(HERE / "quick.py", "--python") == 0
    alone = "import sys; sys.path.append('.'); import quick; print(quick.paths(80))"
    python = runpy.run_path(HERE / "quick.py")
    assert output_of(sys.executable, "-IS", "-c", alone) == [str(python["paths"](80))]

    spec = importlib.util.spec_from_file_location("quick", Path("quick.abi3.so").resolve())
    quick = importlib.util.module_from_spec(spec)
    for name, args, keywords in [
        ("halve", ([8, 7],), {}),
        ("halve", ([],), {"by": 3}),
        ("halve", ([8, 7, 6],), {"strict": True}),
        ("halve", ([8], 0), {}),
        ("halve", (["a"],), {}),
        ("halve", (), {}),
        ("tally", ({"a": 1, "b": 2.5}, {"a", "c"}), {}),
        ("tally", ({"a": None}, set()), {}),
        ("tally", ({"a": 1}, 5), {}),
        ("pairs", ([("é\0", b"\0b"), ("", b"")], "🐍"), {}),
    ]:
        built = getattr(quick, name)
        assert outcome(built, *args, **keywords) == outcome(python[name], *args, **keywords)
    assert quick.halve.__doc__ == "Divides in place."
    with pytest.raises(OverflowError):
        quick.paths(100)
    quick.add_rows(row := [1], [[2], [3]])
    assert row == [6]
    with pytest.raises(ValueError, match="twice among the arguments"):
        quick.add_rows(row, [[2], row])

    bits = random.Random(0).randbytes(8 * 2000)
    floats = [*array.array("d", bits), *(2.0**n for n in range(-1074, 1024))]
    floats += [sign * 9.9996 * 10.0**n for n in range(-8, 24) for sign in (1, -1)]
    floats += [0.0, -0.0, 0.1 + 0.2, 1e16, 1e23, 100.0, 999999.5, math.inf, -math.inf, -math.nan]
    assert [x for x in floats if quick.shown(x) != python["shown"](x)] == []


@needs("cc")
@pytest.mark.skipif(not importlib.util.find_spec("clang"), reason="needs libclang")
def test_c_globals_keep_their_pointers_into_each_other():
    assert build(HERE / "unions.py") == 0
    library, python = ctypes.CDLL("./libunions.so"), runpy.run_path(HERE / "unions.py")
    library.unions_open.restype = ctypes.c_void_p
    opened, result = ctypes.c_void_p(library.unions_open()), ctypes.c_int64()
    cases = {"written": 442, "declared": 442, "punned": 126, "punned_in_ctypes": 126}
    for name, expected in (cases | {"named": 105, "called": 9}).items():
        assert getattr(library, f"unions_{name}")(opened, ctypes.byref(result)) == 0
        assert result.value == python[name]() == expected
        assert unboxed.jit(runpy.run_path(HERE / "unions.py")[name])() == expected
    library.unions_close(opened)


@needs("cc")
@pytest.mark.skipif(not importlib.util.find_spec("clang"), reason="needs libclang")
@pytest.mark.thorough
def test_stored_pointers_keep_their_targets_alive(monkeypatch):
    monkeypatch.setenv("UNBOXED_GC_STRESS", "1")
    assert build(HERE / "linked.py") == 0
    library, python = ctypes.CDLL("./liblinked.so"), runpy.run_path(HERE / "linked.py")
    library.linked_open.restype = ctypes.c_void_p
    opened, result = ctypes.c_void_p(library.linked_open()), ctypes.c_int64()
    for name in ("grow", "addresses", "grow", "grow"):
        assert getattr(library, f"linked_{name}")(opened, ctypes.byref(result)) == 0
        assert result.value == python[name]()
    library.linked_close(opened)
