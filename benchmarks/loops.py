"""Single loops with every check on, beside Numba and C with none."""

from __future__ import annotations

import ctypes
import dataclasses
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import harness
from benchmarks.harness import NAMES, Failed, Run, figure, heading, ratio, row

FOLDER = Path(__file__).parent / "loop_kernels"
_PYTHON = vars(harness.load(FOLDER / "kernels.py"))
KERNELS = {name: kernel for name, kernel in _PYTHON.items() if hasattr(kernel, "__code__")}
_C_FLAGS = ["-x", "c", "-O3", "-march=native", "-ffp-contract=off", "-shared", "-fPIC", "-lm"]
_BATCH_SECONDS = 0.01
_SIZES = {"in cache": 1 << 13, "out of cache": 1 << 22}


def _arrays(size: int) -> list[Any]:
    random = np.random.default_rng(1)
    floats = [np.zeros(size), *random.uniform(-1, 1, (2, size))]
    ints = [np.zeros(size, int), random.integers(-999, 999, size), random.integers(1, 99, size)]
    records = random.uniform(-1, 1, 2 * size).view([("left", float), ("right", float)])
    return [*floats, *ints, random.permutation(size).astype(np.int32), records]


def _repeater(contender: str, name: str, library: Any) -> Callable[..., Any]:
    """A function that runs the kernel a number of times, so that the call's cost does not count."""
    if contender == "cpp":
        twin = library[name]
        twin.restype, twin.argtypes = ctypes.c_double, [ctypes.c_int64] * 2 + [ctypes.c_void_p] * 8
        return lambda repeats, *arrays: twin(
            repeats, len(arrays[0]), *(a.ctypes.data for a in arrays)
        )
    kernel = harness.compiled_by(contender, KERNELS[name])

    def repeat(repeats, a, b, c, x, y, z, index, records):
        total = 0.0
        for _ in range(repeats):
            total += kernel(a, b, c, x, y, z, index, records)
        return total

    return harness.compiled_by(contender, repeat)


def _time(name: str, repeaters: dict[str, Any], arrays: list[Any], run: Run) -> dict[str, float]:
    outcomes, seconds = set(), {}
    for contender, repeat in repeaters.items():
        arrays[0][:], arrays[3][:] = 0, 0
        outcomes.add((repeat(1, *arrays), arrays[0].tobytes(), arrays[3].tobytes()))
        batch = lambda turns: harness.timed(repeat, turns, *arrays)[0]  # noqa: B023, E731
        seconds[contender] = harness.seconds_each(batch, dataclasses.replace(run, repeat=1))
    if len(outcomes) > 1:
        raise Failed("the results differ")
    # They take turns, so that a slow spell of the machine does not fall on one of them alone.
    for _ in range(0 if run.small else 2 * run.repeat):
        for contender, repeat in repeaters.items():
            turns = max(2, round(_BATCH_SECONDS / seconds[contender]))
            again = harness.timed(repeat, turns, *arrays)[0] / turns
            seconds[contender] = min(seconds[contender], again)
    return {contender: each / len(arrays[0]) for contender, each in seconds.items()}


def loops(run: Run) -> None:
    """loop kernels beside Numba and C, in cache and out of it"""
    contenders = run.contenders("numba", "cpp")
    with tempfile.TemporaryDirectory() as folder:
        library, path = None, Path(folder, "kernels.so")
        if "cpp" in contenders:
            harness.execute(
                [harness.cpp_compiler(), *_C_FLAGS, FOLDER / "kernels.c", "-o", path], Path(folder)
            )
            library = ctypes.CDLL(str(path))
    kernels = {
        name: {c: _repeater(c, name, library) for c in contenders} for name in run.selected(KERNELS)
    }
    peers = contenders[1:]
    for title, size in _SIZES.items():
        heading(
            f"Loops, {title}", "kernel", "ns an item", *(f"speed over {NAMES[p]}" for p in peers)
        )
        arrays, timings = _arrays(256 if run.small else size), []
        for name, repeaters in kernels.items():
            if seconds := run.attempt(name, _time, name, repeaters, arrays, run):
                timings.append(seconds)
                row(
                    name,
                    figure(seconds["unboxed"] * 1e9),
                    *(ratio(seconds[p], seconds["unboxed"]) for p in peers),
                )
        if timings:
            means = (statistics.geometric_mean(t[p] / t["unboxed"] for t in timings) for p in peers)
            row("geometric mean", "", *map(figure, means))
