"""Seeded random programs over random C data, compiled and in CPython.

They store through one member of a union and read another, alias through pointers and buffers, and
loop, so whatever the optimiser assumes wrongly shows in the result or in the bytes.
"""

import ctypes
import importlib.util
import random
import sys

import pytest

import unboxed
import unboxed.c

pytest.importorskip("clang.cindex")

INTEGERS = {"signed char": 8, "unsigned short": 16, "int": 32, "unsigned": 32, "long": 64}
FLOATS = ("float", "double")


class Shapes:
    """Records in C, and for each the paths to its parts, with their types."""

    def __init__(self, rng, count):
        self.text, self.paths = "", {}
        for number in range(count):
            lines, paths = [], []
            for name in (f"f{number}_{at}" for at in range(rng.randint(2, 4))):
                held = rng.choice([*INTEGERS, *FLOATS, *list(self.paths)[-2:] * 2])
                inner = [("", held), *self.paths.get(held, ())]
                if held in INTEGERS and rng.random() < 0.4:
                    lines.append(f"{held} {name} : {rng.randint(1, INTEGERS[held])}")
                elif rng.random() < 0.3:
                    lines.append(f"{held} {name}[3]")
                    inner = [(f"[INDEX]{path}", kind) for path, kind in inner]
                else:
                    lines.append(f"{held} {name}")
                paths += [(f".{name}{path}", kind) for path, kind in inner]
            keyword = rng.choice(["struct", "union"])
            self.text += f"#pragma pack({rng.choice(['', '', 1, 2])})\n"
            self.text += f"typedef {keyword} {{ {'; '.join(lines)}; }} R{number};\n"
            self.paths[f"R{number}"] = paths
        declared = unboxed.c.declare(self.text)
        self.sizes = {name: ctypes.sizeof(getattr(declared, name)) for name in self.paths}
        self.top = max(self.sizes, key=self.sizes.get)


class Writer:
    def __init__(self, rng, shapes, linked):
        self.rng, self.shapes, self.linked = rng, shapes, linked
        self.variables = dict.fromkeys(("a", "b", "made", "pointer[0]"), shapes.top)

    def place(self, kinds):
        choices = [
            f"{variable}{path}"
            for variable, held in self.variables.items()
            for path, kind in self.shapes.paths[held]
            if kind in kinds
        ]
        chosen = self.rng.choice(choices) if choices else None
        while chosen and "INDEX" in chosen:
            chosen = chosen.replace("INDEX", self.rng.choice(["0", "-1", "n % 3", "total % 3"]), 1)
        return chosen

    def number(self):
        place = self.place(INTEGERS)
        return self.rng.choice(["n", "total", "-3", *[f"({place} >> 2)"] * 3 * bool(place)])

    def statement(self, depth):
        rng, roll = self.rng, self.rng.random()
        record = rng.choice(list(self.shapes.paths))
        if roll < 0.12 and depth < 2:
            head = rng.choice([f"for n in range({self.number()} & 7):", f"if {self.number()} & 1:"])
            body = [line for _ in range(3) for line in self.statement(depth + 1)]
            return [head, *(f"    {line}" for line in body)]
        if roll < 0.22 and (place := self.place([record])):
            return [f"{place} = {self.place([record])}"]
        if roll < 0.3 and not depth:
            source, name = rng.choice(["a", "b", "made"]), f"view{len(self.variables)}"
            self.variables[name] = record
            room = self.shapes.sizes[self.shapes.top] - self.shapes.sizes[record] + 1
            maker = rng.choice(["from_buffer", "from_buffer", "from_buffer_copy"])
            return [f"{name} = C.{record}.{maker}({source}, total % {room})"]
        if roll < 0.36:
            target = rng.choice(["a", "b", "made"])
            is_stored = self.linked and rng.random() < 0.5
            return [f"pointer.contents = {target}" if is_stored else f"pointer = to({target})"]
        if roll < 0.46 and (place := self.place(FLOATS)):
            return [rng.choice([f"{place} = {self.number()} / 8", f"total += {place} > 0.5"])]
        if roll < 0.75 and (place := self.place(INTEGERS)):
            return [f"{place} {rng.choice(['=', '=', '^=', '|='])} {self.number()}"]
        return [f"total = (total * 31 + ({self.number()} & 0xFFFFF)) % 1000003"]


def program(seed):
    rng = random.Random(seed)
    shapes = Shapes(rng, 4)
    writer = Writer(rng, shapes, linked=seed % 3 == 2)
    body = [line for _ in range(25) for line in writer.statement(0)]
    head = "import ctypes, unboxed.c\nfrom ctypes import pointer as to\n"
    head += f"C = unboxed.c.declare({shapes.text!r})\nTop = C.{shapes.top}\n"
    lines = ["total, made, pointer = 1, Top(), to(a)", *body, "return total, bytes(made)"]
    return head + "def run(a, b, n):\n" + "".join(f"    {line}\n" for line in lines)


def outcome(function, cls, data, distance, n):
    """The two arguments lie in one buffer, and may overlap."""
    memory = bytearray(data)
    return function(cls.from_buffer(memory), cls.from_buffer(memory, distance), n), memory


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(1, 12))]
)
def test_a_random_program(seed, tmp_path, monkeypatch):
    (tmp_path / "generated.py").write_text(source := program(seed))
    spec = importlib.util.spec_from_file_location("generated", tmp_path / "generated.py")
    monkeypatch.setitem(sys.modules, "generated", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    rng, compiled, size = random.Random(seed), unboxed.jit(module.run), ctypes.sizeof(module.Top)
    for distance in (0, 1, size // 2, size) * 5:
        case = module.Top, rng.randbytes(2 * size), distance, rng.randrange(-50, 50)
        assert outcome(compiled, *case) == outcome(module.run, *case), source
