"""Past a stated limit a program is refused. Below it, compiling takes linear work."""

import cProfile
import re
import sys

import pytest
from oracle import ROOT, agree, load, refusal

import unboxed
from unboxed.bridge.compiler import Call, compile_call, compiling
from unboxed.frontend import program

sys.path.append(str(ROOT))
scaling = load("benchmarks/scaling.py")

FROZEN = "@dataclass(frozen=True)\nclass Pair{}:\n    a: object\n    b: object\n"


@pytest.fixture
def run_of(tmp_path):
    """Gives the function `run` that a text defines."""

    def define(text):
        path = tmp_path / f"generated_{abs(hash(text))}.py"
        path.write_text(f"from dataclasses import dataclass\n{text}\n")
        return load(path).run

    return define


def lines(template, count):
    return "".join(template.format(n, n + 1) + "\n" for n in range(count))


ENDLESS = {
    "a tuple that doubles": (
        f"def run(x):\n t = (x,)\n{lines(' t = t + t', 40)} return len(t)",
        "more than 4,096 parts",
    ),
    "a tuple that doubles in each call": (
        lines("def f{}(t): return f{}(t + t)", 40) + "def f40(t): pass\ndef run(x): f0((x,))",
        "more than 4,096 parts",
    ),
    "frozen classes that double": (
        f"{lines(FROZEN, 20)}def run(x):\n{lines(' x = Pair{}(x, x)', 20)}",
        "more than 4,096 parts",
    ),
    "frozen classes that nest": (
        f"{lines(FROZEN, 65)}def run(x):\n{lines(' x = Pair{}(x, 0)', 65)}",
        "a depth of more than 64",
    ),
    "a type that grows in a loop": (
        "def run(x):\n while x != 0:\n  x = slice(x, x, x)",
        "more than 4,096 parts",
    ),
    "recursion that branches into larger types": (
        "def run(x, n=3):\n if n: run((x, 1), n - 1), run((1.0, x), n - 1), run((x, x, ''), n - 1)",
        "ever larger types",
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_a_type_that_grows_is_refused(name, run_of):
    text, reason = ENDLESS[name]
    error = refusal(run_of(text), 1)
    assert reason in error.reason and "generated" in error.span.file


@pytest.mark.thorough
def test_too_many_specialisations_are_refused(run_of):
    text = lines("def f{0}(*t): return f{1}(*t, 1) + f{1}(*t, 1.0)", 40)
    error = refusal(run_of(f"{text}def f40(*t): return 1\ndef run(): return f0()"))
    assert f"more than {program.MOST_SPECIALISATIONS:,} combinations" in error.reason


@pytest.mark.thorough
def test_too_wide_a_union_is_refused(run_of):
    text = f"{lines('def f{}(): pass', 1025)}def run(): return len([{lines('f{},', 1025)}])"
    assert "more than 1,024 types" in refusal(run_of(text)).reason


def grow(turns):
    long, deep = (turns,), ()
    for _ in range(turns):
        long, deep = long + long, (deep, deep)
    return len(long), len(deep)


@pytest.mark.thorough
def test_tuples_and_lists_that_grow_when_running_have_a_finite_type(run_of):
    agree(grow, (0,), (12,))
    agree(run_of("def run(x, n): return n and run((x, x), n - 1) + 1"), (1, 30))
    agree(run_of("def run(x, n): return n and run([x], n - 1) + 1"), (1, 30))
    agree(run_of(f"def run(x):\n t = (x,)\n{lines(' t = (*t, *t)', 14)} return sum(t)"), (3,))


@pytest.mark.thorough
@pytest.mark.parametrize(
    "text",
    [
        "def run(x):\n if x < 0: pass\n" + lines(" elif x == {}: return {}", 600),
        "def run(x): return x" + " + x" * 600,
        "def run(x): return (" + lines("{1} if x == {0} else", 600) + "0)",
        lines("def f{}(x): return f{}(x) + 1", 400) + "def f400(x): return x\nrun = f0",
    ],
    ids=["elif", "operators", "conditionals", "calls"],
)
def test_what_nests_deeply_only_in_the_syntax_tree_compiles(text, run_of):
    agree(run_of(text), (599,))


def work_for(run):
    """How many calls the compiler makes, and the lines of each function that LLVM is given."""
    with compiling(run), cProfile.Profile() as profile:
        text = compile_call(Call(run, (3,), {})).emitted.text
    sizes = [body.count("\n") for body in re.findall(r"(?ms)^define .*?^}", text)]
    return sum(entry.callcount for entry in profile.getstats()), sizes


@pytest.mark.thorough
@pytest.mark.parametrize("shape", scaling.SHAPES)
def test_work_grows_linearly(shape, run_of, monkeypatch):
    monkeypatch.delenv("UNBOXED_VERIFY")
    assert unboxed.jit(run := run_of(scaling.source(shape, 30)))(3) == run(3)
    (calls, sizes), (more_calls, more_sizes) = (
        work_for(run_of(scaling.source(shape, length))) for length in (150, 600)
    )
    assert more_calls < 5.5 * calls and sum(more_sizes) < 5.5 * sum(sizes)
