"""The short cuts that make compiling quick give what the long way does."""

import ast
import inspect
import re

import pytest
from oracle import ROOT, agree

import unboxed
from unboxed.backend.merging import merge_alike
from unboxed.bridge.shared import runtime_for
from unboxed.host import nested_code
from unboxed.ir.parser import parse_module
from unboxed.ir.rechecking import Rechecker
from unboxed.ir.verifier import InvalidIR
from unboxed.syntax.excerpts import parse_definition
from unboxed.syntax.files import File
from unboxed.types import FLOAT

TWO_BLOCKS = """
func @f(%a: int, %x: float) -> int
  %b: int = add %a, 1
  jump b1(%b)
b1(%c: int):
  return %c
"""


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: f.entry.instrs[0].args.__setitem__(0, f.params[1]),
        lambda f: f.entry.last.edges[0].args.clear(),
        lambda f: f.entry.instrs.pop(0),
        lambda f: setattr(f.blocks[1].params[0], "type", FLOAT),
        lambda f: setattr(f.blocks[1], "handler", f.entry),
        lambda f: setattr(f, "result", FLOAT),
    ],
)
def test_a_function_is_verified_again_after_any_change(damage):
    (function,) = parse_module(TWO_BLOCKS).functions
    checker = Rechecker()
    checker.verify(function, "upper")
    damage(function)
    with pytest.raises(InvalidIR):
        checker.verify(function, "upper")


@pytest.mark.thorough
@pytest.mark.parametrize("optimise", [0, 2])
def test_each_library_function_parses_alone_as_it_does_in_its_file(optimise):
    for path in (ROOT / "src/unboxed").rglob("*.py"):
        file = File(str(path), path.read_text())
        for code in nested_code(compile(file.text, file.name, "exec", optimize=optimise)):
            if code.co_flags & inspect.CO_OPTIMIZED and code.co_name.isidentifier():
                if nodes := file.definitions(code):
                    alone = parse_definition(file.lines, code)
                    assert ast.dump(alone, False, True) == ast.dump(nodes[0], False, True), code


def fill_tables(n):
    squares, cubes, names, letters = {}, {}, [], []
    for i in range(n):
        squares[i], cubes[-i] = i * i, i**3
        names.append(str(i))
        letters.append([chr(97 + i % 26)])
    return squares, cubes, names, letters


@pytest.mark.thorough
def test_containers_of_one_layout_share_the_code_that_grows_them():
    text = unboxed.code(fill_tables, 1)
    assert len(re.findall(r"(?m)^define .*\.resize\b", text)) == 1
    assert "shared.py.reserve" in text
    agree(fill_tables, (0,), (50_000,))


def function_text(name, region, attributes="noinline", callee="py.leaf"):
    stores = f"  store i64 1, ptr %v0, align 8, !tbaa !{region}\n" * 40
    call = f'  call fastcc void @"{callee}"(ptr %v0)\n' if callee else ""
    return f'define internal fastcc void @"{name}"(ptr %v0) {attributes} {{\n{stores}{call}}}'


@pytest.mark.parametrize(("region", "is_shared"), [(3, True), (2, False)])
def test_functions_stay_apart_if_only_one_has_a_region_of_their_callee(region, is_shared):
    leaf = function_text("py.leaf", region, "nounwind", "")
    texts = [function_text("py.a", 1), function_text("py.b", 2), leaf]
    assert (merge_alike(texts) != texts) == is_shared


def test_the_runtime_for_threads_waits_until_a_program_needs_it():
    assert "unboxed_start_team" not in runtime_for(b"unboxed_refill\0")
    assert "unboxed_start_team" in runtime_for(b"unboxed_start_team\0")
