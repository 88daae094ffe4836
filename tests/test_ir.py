"""The IR's text, the table of passes, and the promise that optional passes are optional."""

import re
from dataclasses import dataclass

import pytest
from oracle import ROOT, load, outcome

import unboxed
from unboxed.bridge import compiler
from unboxed.bridge.compiler import compile_call
from unboxed.bridge.program import Call
from unboxed.ir.nodes import Block
from unboxed.ir.parser import ParseError, parse_module
from unboxed.ir.printer import print_module
from unboxed.ir.verifier import InvalidIR, verify
from unboxed.passes.pipeline import STAGES

PASSES = [step for steps in STAGES.values() for step in steps]


def assert_reads_back(module):
    text = print_module(module)
    parsed = parse_module(text)
    for function in parsed.functions:
        verify(function, module.level)
    # Declarations are printed as they are met, and the members of a union may be met in any order.
    (declared, functions), (redeclared, reprinted) = (
        each.split("\n\n", 1) for each in (text, print_module(parsed))
    )
    assert reprinted == functions
    assert sorted(redeclared.split("\n")) == sorted(declared.split("\n"))


@pytest.mark.parametrize("name", ["interpreter", "masked_gather"])
def test_real_programs_read_back_at_both_levels(name):
    compilation = compile_call(Call(load(f"benchmarks/workloads/{name}.py").run, (3,), {}))
    assert_reads_back(compilation.module)
    assert_reads_back(compilation.optimise())


ODD = r"""object "a b" {"[]": None | float, "\u00e9": <"type[int]">}

func @"<lambda>"(%0: "a b", %1: Address<3>) -> ((), float, float, float, str, U8, Address)
  try b1, b2
b1 except b2:
  fail[fatal IntegerOverflow "a \"long\" # way\n"]
b2:
  %2: () = make
  %3: ((), float, float, float, str, U8, Address) = make %2, -0.0, -inf, 1e+22, "]", U8[7], zero[Address]
  return %3
"""  # noqa: E501


def test_odd_names_and_constants_read_back():
    assert print_module(parse_module(ODD)) == ODD


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("return 1", "line 1: expected a function"),
        ("func @f() -> int\n  frobnicate 1", "line 2: there is no operation `frobnicate`"),
        ("func @f() -> int\n  return %x", "%x is never defined"),
        ("func @f(%x: int, %x: int) -> int", "%x is not a new name"),
        ("func @f() -> int\n  jump b7", "there is no block b7"),
        ("func @f() -> int\n  call[@g]", "there is no function @g"),
        ("func @f(%x: int -> int", "expected `,`"),
        ("value A {again: A}", "a value cannot hold itself"),
    ],
)
def test_bad_text_is_reported_with_its_line(text, problem):
    with pytest.raises(ParseError, match=re.escape(problem)):
        parse_module(text)


def test_an_edge_cannot_leave_its_function():
    [function] = parse_module("func @f() -> None\n  jump b1\nb1:\n  return None").functions
    function.entry.last.edges[0].target = Block()
    with pytest.raises(InvalidIR, match="an edge leaves the function"):
        verify(function, "upper")


def test_the_manual_s_examples_are_valid():
    examples = re.findall(r"```llvm\n(.*?)```", (ROOT / "docs/ir.md").read_text(), re.DOTALL)
    assert examples
    for module in map(parse_module, examples):
        for function in module.functions:
            verify(function, module.level)


def test_each_pass_comes_after_those_that_it_names():
    order = [step.run for step in PASSES]
    assert len({step.name for step in PASSES}) == len(PASSES)
    for at, step in enumerate(PASSES):
        for earlier, reason in step.after.items():
            assert earlier in order[:at], f"{step.name} must follow {earlier.__name__}: {reason}"


@dataclass(frozen=True)
class Square:
    side: float

    def area(self):
        return self.side * self.side


class Counter:
    def __init__(self, count):
        self.count = count

    def area(self):
        return self.count * 3 if self.count % 2 else self.count + 1


def depth(n):
    return 0 if n <= 0 else depth(n - 1) + 1


def shapes(n):
    for at in range(n):
        yield Square(at / 2) if at % 3 else Counter(at)


def everything(items, count):
    """Gives each optional pass something to do."""
    try:
        for at in range(count):
            if items[at] > 1.0:
                items[at] *= 0.5
    except IndexError:
        count = Counter(count).area()
    return sum(shape.area() for shape in shapes(count)), depth(count), 10 // count


@pytest.mark.parametrize("skipped", [step.name for step in PASSES if not step.required])
def test_programs_agree_with_cpython_without_an_optional_pass(skipped, monkeypatch, tmp_path):
    unboxed.jit(depth)(1)  # the shared runtime is compiled once, and must have every pass
    run_passes, runs = compiler.run_passes, []

    def without(module, layouts, skip=(), *rest):
        runs.append(run_passes(module, layouts, [skipped], *rest))

    monkeypatch.setattr(compiler, "run_passes", without)
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path))
    compiled = unboxed.jit(everything)
    for count in (40, 45, 0):
        args = [0.25 * n for n in range(40)], count
        assert outcome(compiled, args, {}) == outcome(everything, args, {})
    assert runs
