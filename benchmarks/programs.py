"""Whole programs: the workloads beside their ports, and the ray tracer with int constants."""

from __future__ import annotations

import ast
import json
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import NAMES, Run, check, duration, heading, ratio, row, timed

WORKLOADS = Path(__file__).parent / "workloads"
SIZES = json.loads((WORKLOADS / "sizes.json").read_text())
#: Without fused multiply-adds, C++ does the same arithmetic as Python.
CPP_FLAGS = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=off"]
_REDESIGNED_FOR_NUMBA = ("astar", "json_codec", "word_stats")


@dataclass(frozen=True)
class Timing:
    running: float
    compiling: float


def _size(name: str, run: Run) -> list:
    return SIZES[name]["small" if run.small else "bench"]


def _time_python(contender: str, name: str, path: Path, run: Run) -> Timing:
    start = time.process_time()  # before the import, at which some of the ports compile
    function, compiling = harness.load(path).run, 0.0
    if contender == "unboxed":
        function = harness.compiled_by(contender, function)
    if contender != "cpython":
        size, expected = SIZES[name]["small"]
        check(function(size), expected)
        compiling = time.process_time() - start - timed(function, size)[0]
    (size, expected), times = _size(name, run), []
    for _ in range(1 if contender == "cpython" else run.repeat):
        seconds, result = timed(function, size)
        check(result, expected)
        times.append(seconds)
    return Timing(min(times), compiling)


def _time_cpp(name: str, run: Run) -> Timing:
    (size, expected), times = _size(name, run), []
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, name), WORKLOADS / f"ports/{name}.cpp"
        start = time.perf_counter()
        harness.execute([harness.cpp_compiler(), *CPP_FLAGS, source, "-o", program], Path(folder))
        compiling = time.perf_counter() - start
        for _ in range(run.repeat):
            result, seconds = harness.execute([program, str(size)], Path(folder)).split()
            check(type(expected)(result), expected)
            times.append(float(seconds))
    return Timing(min(times), compiling)


def _time(contender: str, name: str, run: Run) -> Timing:
    if contender == "cpp":
        return _time_cpp(name, run)
    path = WORKLOADS / (f"ports/{name}_numba.py" if contender == "numba" else f"{name}.py")
    return harness.in_fresh_process(_time_python, contender, name, path, run)


def workloads(run: Run) -> None:
    """the twelve programs, beside CPython and their ports to Numba and C++"""
    contenders = run.contenders("cpython", "numba", "cpp")
    compilers = [contender for contender in contenders if contender != "cpython"]
    # Speed-ups over CPython are easier to read than fractions of its time.
    pairs = [(p, "unboxed") if p == "cpython" else ("unboxed", p) for p in contenders[1:]]
    rivals = [peer for peer in compilers if peer == "numba"]
    heading(
        "Workloads",
        "workload",
        *(NAMES[contender] for contender in contenders),
        *(f"{NAMES[a]} / {NAMES[b]}" for a, b in pairs),
        *(f"{NAMES[compiler]} compiles in" for compiler in compilers),
        *(f"compiling, unboxed / {NAMES[peer]}" for peer in rivals),
    )
    names, complete, starts = run.selected(SIZES), [], []
    for name in names:
        found = {c: run.attempt(f"{name}, {NAMES[c]}", _time, c, name, run) for c in contenders}
        times = {c: timing and timing.running for c, timing in found.items()}
        waits = {c: timing and timing.compiling for c, timing in found.items()}
        row(
            name + " †" * ("numba" in contenders and name in _REDESIGNED_FOR_NUMBA),
            *map(duration, times.values()),
            *(ratio(times[a], times[b]) for a, b in pairs),
            *(duration(waits[c]) for c in compilers),
            *(ratio(waits["unboxed"], waits[peer]) for peer in rivals),
        )
        if all(times.values()):
            complete.append(times)
            starts.append(waits)
    if len(complete) > 1 and pairs:
        means = {c: statistics.geometric_mean(times[c] for times in complete) for c in contenders}
        ratios = [ratio(means[a], means[b]) for a, b in pairs]
        label = f"geometric mean of {len(complete)}"
        waits = {c: statistics.geometric_mean(w[c] for w in starts) for c in compilers}
        compiling = [duration(waits[c]) for c in compilers]
        compiling += [ratio(waits["unboxed"], waits[peer]) for peer in rivals]
        row(label, *[""] * len(contenders), *ratios, *compiling)
    if "numba" in contenders and set(names) & set(_REDESIGNED_FOR_NUMBA):
        print("\n† The Numba port is redesigned around arrays, so it does less work.")


class _WholeNumbersAsInts(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        whole = isinstance(node.value, float) and node.value.is_integer()
        return ast.Constant(int(node.value)) if whole else node


def ints(run: Run) -> None:
    """the ray tracer with `Vec(0, 1, 0)` for `Vec(0.0, 1.0, 0.0)`, beside the original"""
    heading("Whole numbers written as ints", "raytrace", "unboxed", "/ original", "compiles in")
    original = WORKLOADS / "raytrace.py"
    with tempfile.TemporaryDirectory() as folder:
        edited = Path(folder, "raytrace_with_ints.py")
        edited.write_text(ast.unparse(_WholeNumbersAsInts().visit(ast.parse(original.read_text()))))
        first = None
        for label, path in (("original", original), ("with ints", edited)):
            arguments = _time_python, "unboxed", "raytrace", path, run
            if timing := run.attempt(f"raytrace {label}", harness.in_fresh_process, *arguments):
                first = timing.running if path == original else first
                times = duration(timing.running), ratio(timing.running, first)
                row(label, *times, duration(timing.compiling))
