"""The fixed costs: one call from Python, and starting a script whose code is already cached."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import NAMES, Failed, Run, duration, heading, ratio, row

_DECORATORS = {
    "unboxed": "import unboxed\n@unboxed.jit\n",
    "numba": "import numba\n@numba.njit(cache=True)\n",
    "cpython": "",
}
#: Each script follows a decorator, and comes with what it prints.
_SCRIPTS = {
    "ints": (
        """def steps(n):
    count = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        count += 1
    return count
print(steps(27))
""",
        "111",
    ),
    "an array": (
        """def squares(values):
    total = 0.0
    for i in range(len(values)):
        total += values[i] * values[i]
    return total
import numpy
print(squares(numpy.arange(10.0)))
""",
        "285.0",
    ),
}


def _add(a: int, b: int) -> int:
    return a + b


def _time_call(contender: str, run: Run) -> float:
    add = harness.compiled_by(contender, _add)
    if add(3, 4) != 7:
        raise Failed("gave a wrong sum")
    return harness.seconds_a_call(add, (3, 4), run)


def call(run: Run) -> None:
    """a call with two ints, beside Numba and CPython"""
    times = {
        c: run.attempt(f"call, {NAMES[c]}", harness.in_fresh_process, _time_call, c, run)
        for c in run.contenders("numba", "cpython")
    }
    heading("A call with two ints", "`add(3, 4)`", "a call", "unboxed / this")
    for contender, seconds in times.items():
        row(NAMES[contender], duration(seconds), ratio(times["unboxed"], seconds))


def _time_starts(contender: str, name: str, run: Run) -> tuple[float, float]:
    (source, expected), times = _SCRIPTS[name], []
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text(_DECORATORS[contender] + source)
        for _ in range(1 + run.repeat * (1 if run.small else 3)):
            start = time.perf_counter()
            printed = harness.execute([sys.executable, script], Path(folder)).strip()
            times.append(time.perf_counter() - start)
            if printed != expected:
                raise Failed(f"printed {printed}, not {expected}")
    return times[0], min(times[1:])


def start(run: Run) -> None:
    """a script's whole run with a warm cache, beside Numba's `cache=True`"""
    heading("Starting a script", "script", "first run", "warm", "unboxed / this, warm")
    for name in _SCRIPTS:
        ours = None
        for contender in run.contenders("numba", "cpython"):
            label = f"{name}, {NAMES[contender]}"
            cold, warm = run.attempt(label, _time_starts, contender, name, run) or (None, None)
            ours = warm if contender == "unboxed" else ours
            row(label, duration(cold), duration(warm), ratio(ours, warm))
