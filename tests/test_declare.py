"""`unboxed.c`, against a real C compiler."""

import ctypes
import json
import random
import re
import subprocess
import sys
from xml.etree import ElementTree

import llvmlite.binding as llvm
import pytest
from oracle import agree
from test_c_layouts import CLANG, MSVC, TARGETS, X86, clang_layouts

import unboxed
import unboxed.c
from unboxed.cli.main import main

pytest.importorskip("clang.cindex")
needs_clang = pytest.mark.skipif(not CLANG, reason="needs clang")

INTEGERS = {"signed char": 8, "unsigned char": 8, "short": 16, "unsigned": 32, "int": 32}
INTEGERS |= {"long": 32, "long long": 64, "enum E": 32}
OTHERS = ["_Bool", "float", "double", "long double", "void *", "wide", "float _Complex"]


def random_source(rng, count):
    """C source, and for each record which of its fields have names."""
    text = "enum E { A, B }; typedef short wide __attribute__((aligned(8)));\n"
    usable, named = [], {}

    def attributes():
        aligned = f"aligned({rng.choice(['2', '4', '4 * sizeof(int)'])})"
        chosen = [word for word in ("packed", aligned) if rng.random() < 0.12]
        return "".join(f" __attribute__(({word}))" for word in chosen)

    for number in range(count):
        keyword, lines = rng.choice(["struct", "struct", "union"]), []
        for at in range(rng.randint(1, 6)):
            held = rng.choice(list(INTEGERS))
            if (roll := rng.random()) < 0.15 and at:
                lines.append(f"{held} : {rng.choice([0, 0, 3])}")
            elif roll < 0.55:
                lines.append(f"{held} f{at} : {rng.randint(1, INTEGERS[held])}{attributes()}")
            else:
                held = rng.choice([held, held, *OTHERS, *usable[-3:]])
                length = "" if held == "wide" else rng.choice(["", "", "[3]"])
                lines.append(f"{held} f{at}{length}{attributes()}")
        name = f"{keyword} R{number}"
        if keyword == "struct" and rng.random() < 0.15:
            lines.append(f"{rng.choice(['int', 'double'])} f{len(lines)}[]")
        else:
            usable.append(name)
        named[f"R{number}"] = [at for at, line in enumerate(lines) if f" f{at}" in line]
        text += f"#pragma pack({rng.choice(['', '', '', 1, 2, 4, 8])})\n"
        text += f"{name} {{ {'; '.join(lines)}; }}{attributes()};\n"
        text += f'_Static_assert(sizeof({name}), "");\n'
    return text, named


@needs_clang
@pytest.mark.parametrize("triple", TARGETS)
def test_random_records_agree_with_clang(triple):
    text, named = random_source(random.Random(triple), 100)
    expected, declared = clang_layouts(text, triple), unboxed.c.declare(text, triple)
    for name, fields in named.items():
        cls, (size, align, offsets) = getattr(declared, name), expected[name]
        found = unboxed.layout(cls)
        assert (8 * found.size, 8 * found.align, 8 * ctypes.sizeof(cls)) == (size, align, size)
        assert [found.bit_offset_of(f"f{at}") for at in fields] == [offsets[at] for at in fields]
        for at, (field, _, *width) in zip(fields, cls._fields_, strict=True):
            if width:  # the class itself must have those very bits
                setattr(record := cls(), field, -1)
                assert int.from_bytes(record, "little") == (2 ** width[0] - 1) << offsets[at]
                assert getattr(record, field) in (-1, 2 ** width[0] - 1)


def test_a_record_is_read_again_for_another_target():
    c = unboxed.c.declare("#include <stdint.h>\ntypedef struct { long a; uint8_t b; } T;", X86)
    assert [unboxed.layout(c.T * 2, triple).size for triple in (None, MSVC)] == [32, 16]


GLOBALS = r"""
#include <stddef.h>
struct S { long s0; int s1; };
union U { int f0; struct S f1; };
struct Mixed { char tag; union { short h[2]; struct { unsigned lo : 3; int hi : 9; }; }; float x; };
struct __attribute__((packed)) Tight { char a; long b : 61; double c; };
union U unions[3] = {{42}, [2].f1 = {-1, 2}, [1].f0 = 7};
struct Mixed mixed[] = {'a', 1, 2, 0.1, {.hi = -3, 2}, {.h[1] = 5, 7}, [3].lo = 9};
struct Tight tight = {1, -5, 1e300};
int grid[2][3] = {1, 2, 3, [1][1] = offsetof(struct S, s1), 6};
char words[2][4] = {"a\0\377", {"wxyz"}};
_Bool truths[2] = {2, 0.5};
unsigned long long large = -1;
__int128 huge[2] = {-2, (__int128)5 << 70};
"""


@needs_clang
def test_globals_have_the_bytes_that_clang_gives_them(tmp_path):
    words = [CLANG, "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "globals.so"]
    subprocess.run(words, input=GLOBALS, text=True, check=True)
    library, c = ctypes.CDLL(tmp_path / "globals.so"), unboxed.c.declare(GLOBALS)
    for name in ("unions", "mixed", "tight", "grid", "words", "truths", "large", "huge"):
        ours = getattr(c, name)
        assert bytes(ours) == bytes(type(ours).in_dll(library, name)), name

    def use(low):
        made = c.Mixed(b"x", x=2.5)
        made.lo, made.hi = low, c.mixed[1].hi
        return bytes(made), made.h[0], c.tight.b, c.tight.c

    agree(use, (3,), (-1,))


NUMBERS = ["0", "1", "-7", "300", "0x7fffffff", "'a'", "2.5", "-0.0", "(1 << 20) + 3", "1e3f"]
WIDE = ["0.1L", "-1.0L / 3", "1e-4940L", "1e4000L", "0.1", "__builtin_infl()", "-0.0L", "5"]


def random_value(rng, text, held):
    """An initialiser, with some members named, some left out and some without their braces."""
    if held.endswith("]"):
        items = [random_value(rng, text, held[:-3]) for _ in range(rng.randint(1, 3))]
        return f"{{{rng.choice(['', '[0] = ', '[2] = ' * (len(items) == 1)])}{', '.join(items)}}}"
    if " R" not in held:
        is_wide, is_real = held == "long double", held in ("float", "double")
        choices = NUMBERS if is_real else [n for n in NUMBERS if "." not in n and "e3" not in n]
        return rng.choice(WIDE if is_wide else ["0"] if held[-1] in "*x" else choices)
    body = re.search(rf"{held} {{ (.*); }}", text)[1]
    found = (re.fullmatch(r"(.*?) (f\d)(\[3\])?( .*)?", line) for line in body.split("; "))
    fields = [(m[2], m[1] + (m[3] or "")) for m in found if m and "_Complex" not in m[1]]
    chosen = rng.sample(fields, rng.randint(0, len(fields)))[: 1 if "union" in held else None]
    return f"{{{', '.join(f'.{name} = {random_value(rng, text, kind)}' for name, kind in chosen)}}}"


@needs_clang
@pytest.mark.parametrize("triple", [X86, MSVC, "aarch64-linux-gnu", "i686-linux-gnu"])
def test_random_globals_have_the_bytes_that_clang_gives_them(triple):
    rng = random.Random(triple)
    text = random_source(rng, 40)[0]
    records = re.findall(r"^((?:struct|union) R\d+) {", text, re.MULTILINE)
    for at, held in enumerate(records):
        text += (
            f'{held} g{at} __attribute__((section(".g{at}"))) = {random_value(rng, text, held)};\n'
        )
    text += 'struct { char a; long double b; } bare __attribute__((section(".bare"))) = {1, 2};'
    words = [CLANG, "-w", "-target", triple, "-c", "-xc", "-", "-o", "-"]
    image = subprocess.run(words, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout
    sections = llvm.ObjectFileRef.from_data(image).sections()
    expected = {section.name().decode(): section.data() for section in sections if section.name()}
    c = unboxed.c.declare(text, triple)
    for name in ["bare", *(f"g{at}" for at in range(len(records)))]:
        assert bytes(getattr(c, name)) == expected[f".{name}"], name


INITIALISERS = r"""
#include <stdatomic.h>
#include <stddef.h>
#define N 6
#define PAIR 1.0i, 2.0
typedef struct { short a; char name[3]; } P;
int ranged[N] = {[1 ... N - 3] = 7, 8};
P grid[3][3] = {[0 ... 1][1].a = 2, [2][0 ... 2] = {1, "ab"}, [1][2] = 5};
wchar_t wide[] = L"a\x100" "b\U0001f600\0c\"";
struct { unsigned short s[6]; __CHAR32_TYPE__ t[2]; } units = {u"\U0001f600\xffff", U"xyz"};
P literal = (P){3, "x"};
struct { P p[2]; int after; } literals = {(P){1}, (P){.name = "q"}, 9};
_Complex double z[2] = {1.5 - 2.0i, 3};
_Complex float small = 0.1f + 0.2if;
struct { char c; atomic_llong n; atomic_flag f; atomic_size_t s; } atomic = {1, 2, {1}, 4};
"""


@needs_clang
@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "i686-linux-gnu"])
def test_rarer_initialisers_have_the_bytes_that_clang_gives_them(triple):
    words = [CLANG, "-target", triple, "-ffreestanding", "-fdata-sections", "-w", "-c", "-o-"]
    run = subprocess.run([*words, "-xc", "-"], input=INITIALISERS.encode(), capture_output=True)
    sections = llvm.ObjectFileRef.from_data(run.stdout).sections()
    expected = {s.name().decode(): s.data() for s in sections if s.name()}
    c = unboxed.c.declare(INITIALISERS, triple)
    for name in "ranged grid wide units literal literals z small atomic".split():
        assert bytes(getattr(c, name)) == expected[f".data.{name}"], name


def test_pointers_to_literals():
    c = unboxed.c.declare("""
        #include <emmintrin.h>
        #include <tgmath.h>
        typedef struct L { int n; struct L *next; } L;
        L *chain = &(L){1, &(L){2}};
        int *middle = (int[]){4, 5, 6} + 1;
        const int *wide = L"hi";
        void *names[] = {"ab", "c"};
    """)
    assert (c.chain[0].next[0].n, c.middle[-1:2], c.wide[:3]) == (2, [4, 5, 6], [104, 105, 0])
    assert list(map(ctypes.string_at, c.names)) == [b"ab", b"c"]


def test_both_arrays_of_unions():
    c = unboxed.c.declare("""
        typedef struct { long s0; int s1; } S;
        typedef union { int f0; S f1; } U;
        U g1[3] = {{42}, {42}, {42}};
        int *g2 = &g1[1].f1.s1;
        union V { struct { double x; int y; } s1; struct { long x; int y; } s2; };
        union V g[2] = {{42}, {42}};
        double *first = &g[1].s1.x;
        long *second = &(g + 1)->s2.x;
        struct Ring { struct Ring *next; const char *name; } ring = {&ring, "one" "two"};
        int *before = &g1->f0 - 1;
    """)

    @unboxed.jit
    def run():
        c.g2[0] = 4
        return c.g1[1].f0, c.g1[1].f1.s1, c.first[0], c.second[0], c.ring.next[0].next[0].name

    assert run() == (42, 4, 42.0, 0x4045000000000000, b"onetwo")
    assert ctypes.addressof(c.before.contents) == ctypes.addressof(c.g1) - 4
    found = unboxed.layout(c.U * 3)
    assert (found.offset_of(1, "f1", "s1"), found.path_to(24)) == (24, (1, "f1", "s1"))


def test_constants():
    c = unboxed.c.declare(
        """
        #include <float.h>
        #include <limits.h>
        #define OPEN {
        #define MASK (1u << SHIFT | 1)
        #define NAME "a\\n" "b"
        #define CALL f()
        enum Colour { RED = -1, GREEN };
        enum { HUGE = 0xFFFFFFFFFFFFFFFF };
        static const double half = 0.5;
        int f(void);
        """,
        flags=["-DSHIFT=31"],
    )
    assert (c.MASK, c.NAME, c.RED, c.HUGE, c.half) == (2**31 + 1, b"a\nb", -1, 2**64 - 1, 0.5)
    assert (c.INT_MIN, c.DBL_MAX, c.Colour) == (-(2**31), sys.float_info.max, ctypes.c_int)
    for name, why in (("CALL", "not a constant"), ("f", "c.load"), ("g", "does not declare")):
        with pytest.raises(AttributeError, match=why):
            getattr(c, name)


def test_system_headers(tmp_path):
    libc = unboxed.c.load(None, "#include <stdlib.h>\n#include <sys/stat.h>\n#include <stdio.h>")
    (tmp_path / "five").write_text("12345")

    def use(path, number):
        status = libc.struct_stat()
        failed = libc.stat(path, ctypes.byref(status))
        return failed, status.st_size, libc.ldiv(number, 7).rem, libc.atoi(b"12"), libc.EOF

    assert use(bytes(tmp_path / "five"), 9) == (0, 5, 2, 12, -1)
    agree(use, (bytes(tmp_path / "five"), 9), (b"", -9))


def test_what_is_refused():
    with pytest.raises(unboxed.CompileError, match=r"source.c:2:1: error: unknown type name 'x'"):
        unboxed.c.declare("int a;\nx b;")
    with pytest.raises(unboxed.CompileError, match=r"'absent\.h' file not found"):
        unboxed.c.load(None, "absent.h")
    c = unboxed.c.load(
        None,
        """int abs(float _Complex); int absent(void);
        #define ALL 0 ... 1
        int ranged[2][2] = {[ALL] = 1};
        typedef int vector __attribute__((vector_size(16)));""",
    )
    reasons = {"abs": "by value", "absent": "no symbol", "ranged": "range", "vector": "supported"}
    for name, why in reasons.items():
        with pytest.raises(AttributeError, match=why):
            getattr(c, name)


def test_bit_fields_that_no_one_load_can_read():
    c = unboxed.c.load(
        None,
        """#pragma pack(1)
        struct Three { int a : 20; unsigned b : 4; }; struct Nine { char a : 3; long b : 64; };
        union Either { int whole; float real; }; union Either abs(union Either);""",
    )

    def use(n):
        three, nine = c.Three(n, 9), c.Nine(-1, n << 30)
        three.a += 1
        return three.a, three.b, bytes(three), nine.b, bytes(nine), c.abs(c.Either(n)).whole

    agree(use, (-7,), (2**30 + 5,))
    assert use(-7)[-1] == 7


def test_a_missing_extra_says_what_to_install():
    code = "import sys, unboxed.c; sys.modules['clang'] = None; unboxed.c.declare('')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'unboxed[c]'" in done.stderr


HEADER = """
#include <stdint.h>
typedef struct __attribute__((packed)) { char name[NAME]; long id; } Key;
struct Entry { uint8_t kind; double value; unsigned a : 1, b : 2; Key key; int rest[]; };
"""


def test_the_layout_of_a_header(tmp_path, capsys):
    (tmp_path / "entry.h").write_text(HEADER)

    def layout(name, *words):
        status = main(["layout", f"{tmp_path / 'entry.h'}:{name}", "-DNAME=41", *words])
        return status, "".join(capsys.readouterr())

    status, drawn = layout("Entry", "--target", X86)
    lines = [" ".join(line.split()) for line in drawn.splitlines()]
    assert status == 0 and "64 (cache line 1)" in lines
    assert any(line.endswith("id long crosses a cache line") for line in lines)
    assert lines[-1] == "In the order value, a, b, kind, key, rest it would take 64 bytes."
    facts = json.loads(layout("Key[2]", "--target", MSVC, "--json")[1])
    assert (facts["size"], facts["cache_line"], facts["smaller_order"]) == (90, 64, None)
    status, complaint = layout("Entri")
    assert status == 2 and "Did you mean `Entry`?" in complaint


def test_a_layout_in_a_notebook():
    page = unboxed.layout(tuple[bool, int | None, bool])._repr_html_()
    cells = [cell.text for cell in ElementTree.fromstring(f"<div>{page}</div>").iter()]
    assert "  <tag>" in cells and "In the order 1, 0, 2 it would take 24 bytes." in cells
