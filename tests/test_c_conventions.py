"""Random records by value, in calls and in callbacks, against what clang compiles.

Each argument is filled from one table of bytes, and C compares it field by field with the same
bytes, so padding may differ.
"""

import ctypes
import random
import re
import shutil
import subprocess

import llvmlite.binding as llvm
import pytest
from test_c_layouts import CLANG

import unboxed
import unboxed.c
from unboxed.backend.c_calls import receiver
from unboxed.cli.main import main
from unboxed.layouts.conventions import CPrototype, convention_of
from unboxed.layouts.declarations import declaration_of
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import target_for

pytest.importorskip("clang.cindex")
pytestmark = pytest.mark.skipif(not CLANG, reason="needs clang")
ARM = "aarch64-linux-gnu"
needs_arm = pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and shutil.which(f"{ARM}-gcc")),
    reason=f"needs qemu-aarch64 and {ARM}-gcc",
)

INTEGERS = {"signed char": 8, "unsigned short": 16, "int": 32, "long": 64}
FLOATS = ["float", "float", "double", "double", "long double"]


def random_records(rng, count, unnamed=True):
    """C source with small records of every kind, and a function that compares two of each."""
    text, nestable = "", []
    for number in range(count):
        keyword, lines, checks = rng.choice(["struct", "struct", "union"]), [], ["1"]
        palette = rng.choice([FLOATS, [rng.choice(FLOATS)], [*INTEGERS, *FLOATS, "void *"]])
        for at in range(rng.choice([1, 2, 2, 3, 4])):
            held, roll, name = rng.choice(palette), rng.random(), f"f{at}"
            if roll < 0.08 and at and unnamed:
                lines.append(f"{rng.choice(list(INTEGERS))} : {rng.choice([0, 5])}")
                continue
            if roll < 0.5 and held in INTEGERS:
                lines.append(f"{held} {name} : {rng.randint(1, INTEGERS[held])}")
                checks.append(f"a->{name} == b->{name}")
                continue
            held = rng.choice(nestable[-6:]) if roll > 0.8 and nestable else held
            length = rng.choice([None, None, None, None, 1, 2, 3, *[0] * bool(at)])
            lines.append(f"{held} {name}{'' if length is None else f'[{length}]'}")
            lines[-1] += " __attribute__((aligned(16)))" * (rng.random() < 0.03)
            for item in [name] if length is None else [f"{name}[{n}]" for n in range(length)]:
                size = "WIDTH" if held == "long double" else f"sizeof a->{item}"
                same = f"!__builtin_memcmp(&a->{item}, &b->{item}, {size})"
                checks.append(f"same_{held}(&a->{item}, &b->{item})" if held[0] == "R" else same)
        if keyword == "struct" and rng.random() < 0.05:
            lines.append("float rest[]")
        else:
            nestable.append(f"R{number}")
        attribute = rng.choice([""] * 7 + ["packed", "packed", "aligned(16)", "aligned(32)"])
        text += f"typedef {keyword} __attribute__(({attribute})) {{ {'; '.join(lines)}; }}"
        text += f" R{number};\nstatic int same_R{number}(R{number} *a, R{number} *b)"
        text += f" {{ return {' && '.join(checks)}; }}\n"
    return f"#define WIDTH (__LDBL_MANT_DIG__ == 64 ? 10 : 16)\n{text}"


def random_program(seed, functions, unnamed=True):
    """`takeN` checks its arguments and returns a known record. `giveN` does so with a callback."""
    rng, count = random.Random(seed), 3 * functions
    text, signatures = random_records(rng, count, unnamed), []
    text += "int wrong; unsigned char table[1 << 16];\n"
    text += "void fill(void) { for (int n = 0; n < sizeof table; n++) table[n] = 129 + n % 61; }\n"
    text += "int failures(void) { return wrong; }\n"
    text += "void *bytes_for(int at) { return table + 7 * at; }\n"
    text += "#define KNOWN(T, x, at) T x; __builtin_memcpy(&x, bytes_for(at), sizeof x);\n"
    for number in range(functions):
        kinds = [f"R{rng.randrange(count)}" for _ in range(rng.randint(3, 10))]
        signatures.append(kinds)
        result, *taken = kinds
        known = "".join(f"KNOWN({kind}, k{at}, {at}) " for at, kind in enumerate(kinds))
        listed = ", ".join(f"{kind} a{at}" for at, kind in enumerate(taken, 1))
        listed += ", signed char small, float real"
        checks = "".join(f"!same_{kind}(&a{at}, &k{at}) + " for at, kind in enumerate(taken, 1))
        text += f"{result} take{number}({listed}) {{ {known}"
        text += f" wrong += {checks} (small != -3) + (real != 2.5); return k0; }}\n"
        text += f"typedef {result} (*Back{number})({listed});\n"
        passed = ", ".join(f"k{at}" for at in range(1, len(kinds)))
        text += f"void give{number}(Back{number} back) {{ {known}"
        text += f" {result} a0 = back({passed}, -3, 2.5); wrong += !same_{result}(&a0, &k0); }}\n"
        text += f"void check{number}(void *given) {{ {known} {result} a0;"
        text += " __builtin_memcpy(&a0, given, sizeof a0);"
        text += f" wrong += !same_{result}(&a0, &k0); }}\n"
    return text, signatures


def clang(text, *words):
    command = [CLANG, "-w", "-xc", "-", *map(str, words)]
    return subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout


def known(cls, at):
    return cls.from_buffer_copy(bytes(129 + n % 61 for n in range(7 * at, 7 * at + 8192)))


@pytest.mark.parametrize(
    ("seed", "count"), [(0, 2), pytest.param(1, 8, marks=pytest.mark.thorough)]
)
def test_calls_and_callbacks_on_this_machine(seed, count, tmp_path):
    text, signatures = random_program(seed, count)
    clang(text, "-O1", "-shared", "-fPIC", "-o", tmp_path / "random.so")
    c = unboxed.c.load(tmp_path / "random.so", text)
    c.fill()
    call = unboxed.jit(lambda take, check, *args: check(ctypes.byref(take(*args, -3, 2.5))))
    for number, kinds in enumerate(signatures):
        take, check, give, back = (
            getattr(c, f"{name}{number}") for name in ("take", "check", "give", "Back")
        )
        call(take, check, *(known(getattr(c, k), at) for at, k in enumerate(kinds) if at))
        assert c.failures() == 0, kinds
        give(unboxed.c.callback(back, forwarding(take)))
        assert c.failures() == 0, kinds


def forwarding(function):
    return lambda *args: function(*args)


def prototypes(text, signatures, triple):
    c = unboxed.c.declare(text, triple)
    last = declaration_of(ctypes.c_int8), declaration_of(ctypes.c_float)
    for kinds in signatures:
        result, *taken = (declaration_of(getattr(c, kind)) for kind in kinds)
        yield CPrototype(result, (*taken, *last))


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", pytest.param(ARM, marks=needs_arm)])
def test_many_callbacks_receive_what_clang_sends(triple, tmp_path):
    """Their bodies are in C, so that hundreds of records cost little."""
    if triple != ARM and not target_for().triple.startswith("x86_64"):
        pytest.skip("needs x86-64")
    text, signatures = random_program(triple, 60)
    layouts, calls = Layouts(target_for(triple)), ""
    module = llvm.parse_assembly("")
    for number, prototype in enumerate(prototypes(text, signatures, triple)):
        source = receiver(f"back{number}", prototype, layouts, f"body{number}")
        module.link_in(llvm.parse_assembly(source))
        result, *taken = signatures[number]
        args = "".join(f"*({kind} *)words[{at}], " for at, kind in enumerate(taken, 1))
        text += f"void back{number}(); void body{number}(void **words) {{ {result} r ="
        text += f" take{number}({args} (long)words[{len(taken) + 1}],"
        text += (
            f" *(float *)&words[{len(taken) + 2}]); __builtin_memcpy(*words, &r, sizeof r); }}\n"
        )
        calls += f"give{number}((Back{number})back{number}); if (wrong) return {number + 1};\n"
    (tmp_path / "ours.o").write_bytes(layouts.target.machine().emit_object(module))
    text += f"int main(void) {{ fill(); {calls} }}"
    assert status_of(text, triple, tmp_path, "ours.o") == 0


def status_of(text, triple, folder, *objects):
    clang(text, "-target", triple, "-c", "-o", folder / "main.o")
    linker, runner = (
        ([f"{ARM}-gcc", "-static"], ["qemu-aarch64"]) if triple == ARM else ([CLANG], [])
    )
    subprocess.run([*linker, "main.o", *objects, "-lm", "-pthread"], cwd=folder, check=True)
    return subprocess.run([*runner, folder / "a.out"], timeout=60).returncode


BUILT = """
import ctypes, unboxed
C = unboxed.c.load({library!r}, {text!r})
def run() -> int:
    C.fill()
{calls}
    return C.failures()
"""


@needs_arm
@pytest.mark.thorough
def test_a_library_built_for_aarch64_calls_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, signatures = random_program(2, 6, unnamed=False)
    clang(text, "-shared", "-fPIC", "-o", "host.so")
    calls = []
    for number, (_, *taken) in enumerate(signatures):
        args = (f"C.{kind}.from_address(C.bytes_for({at}))" for at, kind in enumerate(taken, 1))
        calls.append(
            f"    C.check{number}(ctypes.byref(C.take{number}({', '.join(args)}, -3, 2.5)))"
        )
    source = BUILT.format(library="./host.so", text=text, calls="\n".join(calls))
    (tmp_path / "caller.py").write_text(source)
    assert main(["build", "caller.py", "--target", ARM, "-o", "caller.o"]) == 0
    text += f'#include "{tmp_path}/caller.h"\n'
    text += "int main(void) { int64_t n; return caller_run(caller_open(), &n) || n; }"
    assert status_of(text, ARM, tmp_path, "caller.o") == 0


def essence(parameter):
    """What decides the registers. A pointer is as good as an integer, and a struct as an array."""
    if "sret" in parameter:
        return "sret"
    parameter = re.sub(r"\b(noundef|dead_on_return|dso_local|align \d+)|%\S+$", "", parameter)
    return " ".join(sorted(parameter.replace("ptr", "i64").replace("[1 x i64]", "i64").split()))


@pytest.mark.parametrize("triple", [ARM, "arm64-apple-darwin"])
def test_arguments_have_the_llvm_types_that_clang_gives_them(triple):
    text, signatures = random_program(triple, 60)
    emitted = clang(text, "-target", triple, "-S", "-emit-llvm", "-o", "-")
    found = re.findall(r"define (?:dso_local )?(.*) @take\d+\((.*)\) #", emitted)
    for prototype, (result, listed) in zip(
        prototypes(text, signatures, triple), found, strict=True
    ):
        ours = convention_of(prototype, target_for(triple))
        passed = (*[ours.result] * ours.result.indirect, *ours.arguments)
        pieces = [f"{p.llvm} {p.attributes}" for passing in passed for p in passing.pieces]
        assert list(map(essence, pieces)) == list(map(essence, listed.split(", "))), prototype
        is_in_floats = any(re.search("float|double|fp128", p.llvm) for p in ours.result.pieces)
        assert is_in_floats == result.startswith("%"), prototype
