"""The memory that each workload adds to its process at its peak.

That is the peak of resident memory during the call, less what was resident before it, with mapped
files left out of both. Our compiler runs in an earlier process, which leaves the code in the cache.
The one that is measured loads that code with a call of size 1, and never imports the compiler.
The measured call is made inside another, so it gets a new heap and not what the first one kept.
"""

from __future__ import annotations

import ctypes
import re
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import unboxed
from benchmarks import harness
from benchmarks.harness import NAMES, Run, check, figure, heading, ratio, row
from benchmarks.programs import CPP_FLAGS, SIZES, WORKLOADS

#: The kernel adds up its counts of pages in batches, so it cannot tell smaller amounts apart.
_RESOLUTION = 0.25

# Linked into a port, this prints the state of the process before and after `main`.
_CPP_PROBE = """
#include <fstream>
#include <iostream>
static void report() { std::cout << std::ifstream("/proc/self/status").rdbuf() << "@"; }
static struct Probe { Probe() { report(); } ~Probe() { report(); } } probe;
"""


def _added(before: str, after: str) -> float:
    def megabytes(status: str, name: str) -> float:
        return int(re.findall(rf"{name}:\s*(\d+) kB", status)[0]) / 1024

    peak = megabytes(after, "VmHWM") - megabytes(after, "RssFile")
    return max(peak - megabytes(before, "RssAnon"), _RESOLUTION)


def _added_by_call(function: Callable[[int], float], size: int, expected: float | None) -> float:
    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse what the imports have freed
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    status = Path("/proc/self/status")
    before, result, after = status.read_text(), function(size), status.read_text()
    check(result, result if expected is None else expected)
    return _added(before, after)


def _in_python(contender: str, name: str, size: int, expected: float | None) -> float:
    function = harness.compiled_by(contender, harness.load(WORKLOADS / f"{name}.py").run)
    if contender == "cpython":
        return _added_by_call(function, size, expected)

    @unboxed.python
    def measure() -> float:
        return _added_by_call(function, size, expected)

    function(1)
    return unboxed.jit(lambda: measure())()


def _in_cpp(name: str, size: int, folder: Path) -> float:
    (folder / "probe.cpp").write_text(_CPP_PROBE)
    sources = WORKLOADS / f"ports/{name}.cpp", folder / "probe.cpp"
    harness.execute([harness.cpp_compiler(), *CPP_FLAGS, *sources, "-o", folder / name], folder)
    before, after, _ = harness.execute([folder / name, str(size)], folder).split("@")
    return _added(before, after)


def _measure(contender: str, name: str, run: Run) -> float:
    size, expected = SIZES[name]["small" if run.small else "bench"]
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder)
        if contender == "cpp":
            return _in_cpp(name, size, cache)
        if contender == "unboxed":
            harness.in_fresh_process(_in_python, contender, name, 1, None, cache=cache)
        return harness.in_fresh_process(_in_python, contender, name, size, expected, cache=cache)


def memory(run: Run) -> None:
    """the peak memory that each workload adds, beside CPython and its port to C++"""
    contenders = run.contenders("cpython", "cpp")
    peers = contenders[1:]
    heading(
        "Peak memory added, in MB",
        "workload",
        *(NAMES[contender] for contender in contenders),
        *(f"unboxed / {NAMES[peer]}" for peer in peers),
    )
    complete = []
    for name in run.selected(SIZES):
        peaks = [run.attempt(f"{name}, {NAMES[c]}", _measure, c, name, run) for c in contenders]
        shown = (figure(peak) if peak else "failed" for peak in peaks)
        row(name, *shown, *(ratio(peaks[0], peak) for peak in peaks[1:]))
        complete += [peaks] * all(peaks)
    if len(complete) > 1 and peers:
        ours, *others = map(statistics.geometric_mean, zip(*complete, strict=True))
        blanks = [""] * len(contenders)
        row(f"geometric mean of {len(complete)}", *blanks, *(ratio(ours, o) for o in others))
    print(f"\nA peak under {_RESOLUTION} MB is too small to measure, and counts as that much.")
