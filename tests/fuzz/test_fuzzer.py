"""The programs that the fuzzer once failed on, and that it can see each kind of failure."""

import importlib.util
import json
import os
import signal
from pathlib import Path

import pytest

import unboxed
from fuzz import campaign, grammar, planting
from fuzz.generate import generate
from fuzz.plants import PLANTS
from fuzz.programs import KINDS, draw
from fuzz.shrink import shrink
from fuzz.trial import Options, Verdict
from fuzz.watch import overflows
from fuzz.worker import Worker

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("numpy"), reason="it needs NumPy")

SQUARE = """
def main(a):
    return a * a
def calls():
    return [(3,), (2**40,)]
"""
GROW = """
def main(first, second):
    first.append([1])
    return second[0]
def calls():
    return [([row := [2]], [row])]
"""


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("regressions/*.py")), ids=lambda path: path.stem
)
@pytest.mark.thorough
def test_regression(path, worker):
    assert worker.trial(path.read_text(), Options(stress=True)) == Verdict("agreed")


@pytest.mark.parametrize("kind", KINDS)
def test_programs_depend_only_on_their_seed(kind):
    programs = [draw(seed, (kind,)) for seed in range(4)]
    assert programs == [draw(seed, (kind,)) for seed in range(4)]
    assert len({program.source for program in programs}) == 4


def test_most_programs_end_in_cpython():
    assert sum(bool(overflows(generate(grammar, seed))) for seed in range(10)) > 7


def test_overflow_is_excused_only_where_an_int_leaves_64_bits(worker):
    assert overflows(SQUARE) == [False, True]
    assert worker.trial(SQUARE, Options(llvm=False, cache=True)) == Verdict("agreed")


def overflow(a):
    raise unboxed.IntegerOverflow


def swap_for_a_copy(first, second):
    first[:] = [[2], [1]]
    return second[0]


@pytest.mark.parametrize(
    ("source", "miscompiled", "summary"),
    [
        (SQUARE, lambda a: a + a, "differs"),
        (SQUARE, overflow, "overflows needlessly"),
        (SQUARE, lambda a: os.kill(os.getpid(), signal.SIGKILL), "crashes with SIGKILL"),
        (GROW, swap_for_a_copy, "differs"),
    ],
    ids=["value", "overflow", "crash", "identity"],
)
def test_a_faulty_compiler_is_caught(source, miscompiled, summary):
    with Worker(lambda: setattr(unboxed, "jit", lambda function: miscompiled)) as worker:
        assert worker.trial(source, Options()).summary == summary


@pytest.mark.thorough
def test_a_run_carries_on_after_a_kill(tmp_path, capsys):
    words = ["--kind", "loops", "--out", str(tmp_path)]
    assert campaign.main([*words, "--count", "2", "--jobs", "2"]) == 0
    record = tmp_path / "record.jsonl"
    record.write_text(record.read_text()[:-9])
    assert campaign.main([*words, "--in-a-row", "3", "--resume"]) == 0
    assert [json.loads(line)["number"] for line in record.read_text().splitlines()] == [0, 1, 2]
    assert capsys.readouterr().out.endswith("The longest run that agreed: 3 programs.\n")


@pytest.mark.thorough
@pytest.mark.parametrize("name", [name for name in PLANTS if PLANTS[name].programs])
def test_a_planted_fault_is_found(name):
    seed = PLANTS[name].programs - 1
    seeds = range(seed, seed + planting.MOST_PROGRAMS)
    assert [found for found, _, _ in planting.find({name: PLANTS[name]}, seeds)] == [name]


def test_shrinking_keeps_only_what_the_failure_needs():
    source = """
def unused(x):
    return x
def main(a, b):
    total = unused(b)
    for i in range(b):
        if i > 2:
            total += (a // 7) * b
    return total
def calls():
    return [(1, 2), (3, 4)]
"""
    shrunk = shrink(source, lambda smaller: "a // 7" in smaller)
    assert shrunk.split("\n\n")[0].splitlines()[0] == "def main(a):"
    assert len(shrunk.split("\n\n")[0].splitlines()) == 2
    assert shrunk.endswith("return [(1,)]\n")
