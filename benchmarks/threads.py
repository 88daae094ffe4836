"""How `prange` scales from one thread to two, and what starting a loop costs."""

from __future__ import annotations

import importlib
import math
import os
import time
from collections.abc import Callable
from typing import Any

from benchmarks import harness
from benchmarks.harness import NAMES, ROOT, Failed, Run, duration, heading, ratio, row

_WORKLOADS = ROOT / "benchmarks" / "workloads"


def _ray_tracer(contender: str, prange: Any) -> Callable[[int], float]:
    """The workload's `run`, with `prange` over the rows."""
    if contender == "unboxed":
        ray = harness.load(_WORKLOADS / "raytrace.py")

        def render(n: int) -> float:
            scene = ray.build_scene()
            eye, luma = ray.Vec(0.1371, 2.2193, -5.0717), ray.Vec(0.2126, 0.7152, 0.0722)
            total = 0.0
            for y in prange(n * 3 // 4):
                for x in range(n):
                    direction = ray.Vec((x + 0.5) / n - 0.5, 0.1537 - (y + 0.5) / n, 0.9).unit()
                    total += scene.trace(ray.Ray(eye, direction)).dot(luma)
            return total

        return render
    port = harness.load(_WORKLOADS / "ports" / "raytrace_numba.py")

    # Numba cannot pass a named tuple into a parallel loop, so a row is a function of its own.
    @port.njit
    def row_total(shapes: Any, suns: Any, y: int, n: int) -> float:
        eye, luma = port.Vec(0.1371, 2.2193, -5.0717), port.Vec(0.2126, 0.7152, 0.0722)
        total = 0.0
        for x in range(n):
            direction = port.unit(port.Vec((x + 0.5) / n - 0.5, 0.1537 - (y + 0.5) / n, 0.9))
            total += port.dot(port.trace(shapes, suns[0], port.Ray(eye, direction), 0), luma)
        return total

    def render_port(n: int) -> float:
        shapes, sun = port.build_scene()
        suns, total = [sun], 0.0
        for y in prange(n * 3 // 4):
            total += row_total(shapes, suns, y, n)
        return total

    return render_port


def _trees(contender: str, prange: Any) -> Callable[[int], int]:
    """Each turn builds and walks one of the binary-trees workload's trees."""
    if contender == "unboxed":
        trees = harness.load(_WORKLOADS / "binary_trees.py")
        build, total_of = trees.build, trees.Node.total
    else:
        port = harness.load(_WORKLOADS / "ports" / "binary_trees_numba.py")
        build, total_of = port.build, port.total

    def forest(n: int) -> int:
        total = 0
        for i in prange(n):
            total += total_of(build(6 + i % 7, i))
        return total

    return forest


def _tiny(contender: str, prange: Any) -> Callable[[int], int]:
    def loops(n: int) -> int:
        checksum = 0
        for round_ in range(n):
            total = 0
            for i in prange(64):
                total += i ^ round_
            checksum += total
        return checksum

    return loops


#: Each has a usual size and a small one.
_PROGRAMS = {
    "ray tracer": (_ray_tracer, 2000, 40),
    "allocating trees": (_trees, 20_000, 50),
    "a loop of 64 turns": (_tiny, 50_000, 100),
}


def _measure(contender: str, name: str, run: Run) -> tuple[float, float, Any]:
    """The times on one thread and on two, and the result."""
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "2"
    library = importlib.import_module(contender)
    make, usual, small = _PROGRAMS[name]
    compile_ = library.jit if contender == "unboxed" else library.njit(parallel=True)
    function, size = compile_(make(contender, library.prange)), small if run.small else usual
    function(small)
    times: dict[int, list[float]] = {1: [], 2: []}
    results = []
    for count in [1, 2] * run.repeat:
        library.set_num_threads(count)
        start = time.perf_counter()
        results.append(function(size))
        times[count].append(time.perf_counter() - start)
    if contender == "unboxed" and len(set(results)) > 1:
        raise Failed(f"gave different results: {sorted(set(results))}")
    each = size if make is _tiny else 1
    return min(times[1]) / each, min(times[2]) / each, results[0]


def threads(run: Run) -> None:
    """`prange` on one thread and on two, and the time to start a loop, beside Numba"""
    heading("Threads", "program", "1 thread", "2 threads", "speed-up", "this / unboxed, 2 threads")
    for name in run.selected(_PROGRAMS):
        ours = expected = None
        for contender in run.contenders("numba"):
            label = f"{name}, {NAMES[contender]}"
            measured = run.attempt(label, harness.in_fresh_process, _measure, contender, name, run)
            one, two, result = measured or (None, None, None)
            if contender == "unboxed":
                ours, expected = two, result
            elif result and expected and not math.isclose(result, expected, rel_tol=1e-9):
                run.failures.append(f"{label}: gave {result}, and unboxed gave {expected}")
            row(label, duration(one), duration(two), ratio(one, two), ratio(two, ours))
