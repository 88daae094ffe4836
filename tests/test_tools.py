"""At home in a user's tools: notebooks, test runners, type checkers, debuggers and profilers."""

import contextlib
import io
import re
import shutil
import subprocess
import sys
import threading

import pytest
from oracle import ROOT
from processes import SCRIPTS, environment, python

import unboxed
from unboxed.bridge import compiler, notice


def test_disabling_leaves_functions_and_classes_as_they_are(monkeypatch):
    def double(x):
        return 2 * x

    class Plain:
        method = double

    monkeypatch.setenv("UNBOXED_DISABLE", "1")
    assert unboxed.jit(double) is unboxed.jit(fastmath=True)(double) is double
    assert unboxed.jit(Plain).method is double
    monkeypatch.setenv("UNBOXED_DISABLE", "0")
    assert unboxed.jit(double) is not double


def test_disabling_has_cpython_run_a_kernel(monkeypatch):
    seen = []
    monkeypatch.setenv("UNBOXED_DISABLE", "1")
    for size in (2, (1, 2)):
        unboxed.cuda.launch(lambda index, _: seen.append(eval("index")), size, 0, device="cpu")
    assert seen == [0, 1, (0, 0), (0, 1)]


def test_a_free_threaded_build_is_refused_at_import():
    with pytest.raises(AssertionError, match=r"ImportError: .* free-threaded"):
        python("-c", "import sys; sys.abiflags = 't'; import unboxed")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_compilation_says_so_on_a_terminal(monkeypatch, is_terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    def slow_build(*args):
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.join()
        return build(*args)

    def answer():
        return 42

    build = compiler.build
    monkeypatch.setenv("UNBOXED_CACHE_DIR", "")
    monkeypatch.setattr(notice, "PATIENCE", 0.001)
    monkeypatch.setattr(compiler, "build", slow_build)
    with contextlib.redirect_stderr(Stream()) as stream:
        assert unboxed.jit(answer)() == 42
    assert stream.getvalue() == f"unboxed: compiling `{answer.__qualname__}`\n" * is_terminal


@pytest.fixture
def run_cell(tmp_path):
    """Runs a cell in a real kernel, and gives what it showed."""
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import KernelManager

    def run(cell):
        shown = []

        def show(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            shown.append(content.get("evalue", ""))

        client.execute_interactive(cell, output_hook=show, timeout=120)
        return "".join(shown)

    sockets = {"transport": "ipc", "ip": str(tmp_path / "k")}
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"), **sockets)
    manager.start_kernel(env=environment(IPYTHONDIR=tmp_path), cwd=tmp_path)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


SHAPE_CELL = """
@dataclass(frozen=True)
class Shape:
    side: float
    def area(self) -> float:
        return math.pow(self.side, {})
"""
TOTAL_CELL = """
import math
%precision 2
@unboxed.jit
def total(sides):
    def area(side: NotDefined) -> float:
        return Shape(side).area()
    print("adding")
    return math.floor(sum(map(area, sides)))
total([2.0, 3.0])
"""
POOL_CELL = """
import multiprocessing
@unboxed.jit
def grown(shape):
    return Shape(shape.area())
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.map(grown, [Shape(2.0)]) == [Shape(8.0)])
"""


@pytest.mark.thorough
def test_a_notebook(run_cell, tmp_path):
    run_cell("from __future__ import annotations\nfrom dataclasses import dataclass")
    run_cell("import pickle, unboxed")
    run_cell(SHAPE_CELL.format(2))
    assert run_cell(TOTAL_CELL) == "adding\n13"
    run_cell(SHAPE_CELL.format(3))
    assert run_cell("total([2.0, 3.0])") == "adding\n35"
    assert "return eval(text)" in run_cell("def f(text):\n return eval(text)\nunboxed.jit(f)('1')")
    assert run_cell("%%time\n@unboxed.jit\ndef g(x):\n return x + 1\nprint(g(1))").startswith("2\n")
    assert run_cell("%time print(unboxed.jit(lambda: 3)())").startswith("3\n")
    assert run_cell(POOL_CELL) == "True\n"
    run_cell("with open('total.pickle', 'wb') as file: pickle.dump(total, file)")
    load = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([1.0, 2.0]))"
    assert python("-c", load, stdin=(tmp_path / "total.pickle").read_bytes()) == "adding\n9\n"


@pytest.mark.thorough
def test_ipython_at_a_prompt(tmp_path):
    pytest.importorskip("IPython")
    typed = b"import unboxed\nf = unboxed.jit(lambda x: x * 3)\nf(14)\n"
    printed = python("-m", "IPython", "--simple-prompt", stdin=typed, IPYTHONDIR=tmp_path)
    assert "Out[3]: 42" in printed


DOCUMENTED = '''
import unboxed

@unboxed.jit
def halve(n):
    """
    >>> halve(6)
    3
    >>> @unboxed.jit
    ... def quarter(n):
    ...     return halve(halve(n))
    >>> quarter(8)
    2
    """
    assert n % 2 == 0, "odd"
    return n // 2

def test_halve():
    assert halve(4) == 2
'''


@pytest.mark.thorough
def test_pytest_and_doctest_find_and_run_compiled_functions(tmp_path):
    (tmp_path / "test_documented.py").write_text(DOCUMENTED)
    assert "3 passed" in python("-m", "doctest", "-v", "test_documented.py", cwd=tmp_path)
    assert "2 passed" in python("-m", "pytest", "--doctest-modules", cwd=tmp_path)


TYPED = """
from typing import TypeVar, assert_type
import unboxed

T = TypeVar("T")

@unboxed.jit
def first(items: list[T], *, skip: int = 0) -> T:
    return items[skip]

@unboxed.python
def name(n: int) -> str:
    return str(n)

@unboxed.jit
class Tally:
    count = 0

class Plain:
    @unboxed.jit(fastmath=True)
    def scaled(self, x: float) -> float:
        return x

assert_type(first([1.5], skip=0), float)
assert_type(Plain().scaled(1.0), float)
assert_type(Tally().count, int)
assert_type(name(1), str)
first([1], skip="wrong")
"""


@pytest.mark.thorough
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_type_checkers_see_the_plain_function(checker, tmp_path):
    pytest.importorskip(checker)
    (tmp_path / "typed.py").write_text(TYPED)
    options = {"mypy": ["--strict"], "pyright": ["--pythonpath", sys.executable]}[checker]
    done = subprocess.run(
        [sys.executable, "-m", checker, *options, "typed.py"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=environment(PYRIGHT_PYTHON_IGNORE_WARNINGS=1),  # or it looks for a newer version
    )
    assert (ROOT / "src/unboxed/py.typed").exists()
    assert re.findall(r"typed.py:(\d+).* error", done.stdout) == [str(TYPED.count("\n"))], done


def run_tool(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=environment(TMPDIR=cwd), timeout=300
    )


WATCHED = sys.executable, SCRIPTS / "watched.py"


@pytest.mark.thorough
def test_gdb_stops_on_a_line_and_shows_the_callers(tmp_path):
    gdb = "gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-readnever"
    if run_tool(*gdb, "-ex", "run", "true", cwd=tmp_path).returncode:
        pytest.skip("this machine does not let gdb trace a process")
    steps = ["set breakpoint pending on", "break watched.py:9", "run", "backtrace"]
    options = [word for step in steps for word in ("-ex", step)]
    shown = run_tool(*gdb[:-1], *options, "--args", *WATCHED, "100", cwd=tmp_path).stdout
    assert re.search(r"#0 .*step \(\) at .*watched.py:9\n#1 .*walk \(\) at .*watched.py:15", shown)


@pytest.mark.thorough
def test_perf_shows_functions_and_lines(tmp_path):
    def perf(*words):
        return run_tool("perf", "--buildid-dir", tmp_path, *words, cwd=tmp_path)

    record = "record", "-k", "monotonic", "-e", "cpu-clock", "-F", "500", "-o", "perf.data"
    if perf(*record, "true").returncode:
        pytest.skip("this machine does not let perf sample a process")
    perf(*record, *WATCHED, "30000000")
    assert "[.] walk" in perf("report", "--stdio", "-i", "perf.data", "--sort", "symbol").stdout
    perf("inject", "--jit", "-i", "perf.data", "-o", "lines.data")
    by_line = "--symbols", "walk", "--sort", "symbol,srcline"
    assert "watched.py:9" in perf("report", "--stdio", "-i", "lines.data", *by_line).stdout
