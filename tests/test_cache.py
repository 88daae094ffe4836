"""The cache of compiled code: that it is used, that it is never stale, and its folder."""

import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle import ROOT

import unboxed
from unboxed.bridge import compiler
from unboxed.bridge.cache import store

PROGRAM = """
import abc, enum, math
from dataclasses import dataclass, field
from math import floor as rounded

LIMIT, WEIGHTS = 3, (1, 2.0)
OPERATIONS = {"double": lambda x: x * 2}
seen = []

class Colour(enum.Enum):
    RED = 1

class Tagged(abc.ABC): pass

class Base: pass

@dataclass
class Box(Base):
    size: int
    extra: int = field(default_factory=lambda: 5, compare=True)

class Slotted:
    __slots__ = ("a", "b")

def helper(x, offset=1, log=[]):
    log.append(x)
    return x + offset + len(log)

def main(x, box):
    seen.append(x)
    try:
        Slotted().b = 1
    except AttributeError:
        x = 100
    return (
        helper(x) * LIMIT, WEIGHTS[1], rounded(math.sqrt(2)), OPERATIONS["double"](x), len(seen),
        Colour.RED.value, box == Box(1), Box(2).extra, isinstance(box, Base),
        isinstance(box, Tagged), Colour.RED.name,
    )
ARGUMENTS = 1, Box(1, 6)
"""

# Each leaves every other line where it was.
EDITS = [
    ("= 3, (1", "= 4, (1"),
    ("(1, 2.0)", "(1, 2)"),
    ("import floor", "import ceil"),
    ("x * 2", "x * 3"),
    ("RED = 1", "RED = 2"),
    ("Box(Base)", "Box"),
    ("lambda: 5", "lambda: 6"),
    ("compare=True", "compare=False"),
    ('("a", "b")', '("a", "c")'),
    ("offset=1", "offset=2"),
    ("x + offset", "x - offset"),
    ("ARGUMENTS = 1,", "Tagged.register(Box); ARGUMENTS = 1,"),
    ("ARGUMENTS = 1,", "len = lambda _: 9; ARGUMENTS = 1,"),
    ("seen = []", "seen = ['other']"),
]


class Compiled(Exception):
    pass


@pytest.fixture
def folder(tmp_path, monkeypatch):
    unboxed.jit(lambda: None)()  # loads the shared runtime from the usual folder
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_program_is_reused_until_anything_that_it_reads_changes(folder, tmp_path, monkeypatch):
    def run(text):
        """Every run makes new classes and functions, as a new process would."""
        (tmp_path / "program.py").write_text(text)
        plain, fast = (runpy.run_path(str(tmp_path / "program.py")) for _ in range(2))
        result = unboxed.jit(fast["main"])(*fast["ARGUMENTS"])
        assert repr(result) == repr(plain["main"](*plain["ARGUMENTS"]))

    def refuse(*_):
        raise Compiled

    run(PROGRAM)
    monkeypatch.setattr(compiler, "build", refuse)
    run(PROGRAM)
    run(PROGRAM.replace("log=[]", "log=[7]").replace("Box(1, 6)", "Box(1, 5)"))
    for old, new in EDITS:
        assert old in PROGRAM
        with pytest.raises(Compiled):
            run(PROGRAM.replace(old, new))


SCRIPT = """
import sys, numpy, unboxed, raytrace
def total(array):
    return array[0] + numpy.zeros(2)[1], numpy.zeros(2)
print(unboxed.jit(raytrace.run)(8), raytrace.run(8), sep="\\n")
print(unboxed.jit(total)(numpy.ones(3)))
print("unboxed.frontend" in sys.modules)
"""


def test_the_ray_tracer_runs_in_a_second_process_without_the_compiler(tmp_path):
    pytest.importorskip("numpy")
    (tmp_path / "script.py").write_text(SCRIPT)
    paths = os.pathsep.join([str(ROOT / "src"), str(ROOT / "benchmarks/workloads")])

    def run(seed):
        environment = {**os.environ, "PYTHONPATH": paths, "PYTHONHASHSEED": seed}
        command = [sys.executable, tmp_path / "script.py"]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    cold, warm = run("1"), run("2")
    assert cold[0] == cold[1] and cold[:3] == warm[:3]
    assert (cold[3], warm[3]) == ("True", "False")


def test_a_damaged_entry_is_a_miss(folder):
    store.write("key", b"code" * 100)
    assert store.read("key") == b"code" * 100
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:50], whole[:-1] + b"!"):
        entry.write_bytes(damaged)
        assert store.read("key") is None
    store.write("key", b"again")
    assert store.read("key") == b"again"


def test_nothing_is_read_from_where_others_can_write(folder):
    store.write("key", b"code")
    (entry,) = folder.iterdir()
    for path, open_mode, private_mode in ((folder, 0o777, 0o700), (entry, 0o660, 0o600)):
        path.chmod(open_mode)
        assert store.read("key") is None
        path.chmod(private_mode)
        assert store.read("key") == b"code"


def test_a_folder_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("a file is in the way")
    assert unboxed.jit(lambda x: x + 1)(1) == 2


@pytest.mark.parametrize("part", ["toolchain", "_own_source"])
def test_another_version_or_processor_has_other_entries(folder, monkeypatch, part):
    store.write("key", b"code")
    monkeypatch.setattr(store, part, lambda: b"other")
    assert store.read("key") is None


def test_the_least_recently_used_entries_are_evicted(folder, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 3500)
    for key in "abc":
        store.write(key, bytes(1000))
    (folder / "notes.txt").write_bytes(bytes(5000))
    for entry in folder.iterdir():
        os.utime(entry, (1, 1))
    assert store.read("a") and store.read("c")
    store.write("d", bytes(1000))
    assert [key for key in "abcd" if store.read(key)] == ["a", "c", "d"]
    assert (folder / "notes.txt").exists()


def test_a_reader_never_sees_part_of_a_write(folder):
    def work(number):
        store.write("key", bytes([number]) * 200_000)
        return set(store.read("key"))

    with ThreadPoolExecutor(6) as pool:
        assert all(len(found) == 1 for found in pool.map(work, range(18)))
    assert len(list(folder.iterdir())) == 1
