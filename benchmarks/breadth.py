"""Plain programs of many kinds, written with no thought for any compiler, beside PyPy."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import NAMES, Run, check, duration, heading, ratio, row
from benchmarks.programs import WORKLOADS

PROGRAMS = WORKLOADS / "breadth"
#: For each group of programs, the size and CPython's result of a small run and of a timed one.
GROUPS = json.loads((PROGRAMS / "sizes.json").read_text())

# All the calls share a process, so the later ones find PyPy's loops compiled, as they do ours.
_TIMER = """
import json, runpy, sys, time
contender, path, *sizes = sys.argv[1:]
function = runpy.run_path(path)["run"]
if contender == "unboxed":
    import unboxed
    function = unboxed.jit(function)
for size in sizes:
    start = time.process_time()
    result = function(int(size))
    print(json.dumps([time.process_time() - start, result]))
"""


def _time(contender: str, name: str, sizes: dict[str, list], run: Run) -> float:
    timed = sizes["small" if run.small else "bench"]
    calls = [timed] if contender == "cpython" else [sizes["small"], *[timed] * run.repeat]
    python = "pypy3" if contender == "pypy" else sys.executable
    command = [python, "-c", _TIMER, contender, PROGRAMS / f"{name}.py"]
    with tempfile.TemporaryDirectory() as folder:
        output = harness.execute([*command, *(str(size) for size, _ in calls)], Path(folder))
    times, results = zip(*map(json.loads, output.splitlines()), strict=True)
    for result, (_, expected) in zip(results, calls, strict=True):
        check(result, expected)
    return min(times[-run.repeat :])


def breadth(run: Run) -> None:
    """plain programs of other kinds than the workloads, beside CPython and PyPy"""
    contenders = run.contenders("cpython", "pypy")
    peers = contenders[1:]
    for title, programs in GROUPS.items():
        if not (names := run.selected(programs)):
            continue
        ratios = (f"{NAMES[peer]} / unboxed" for peer in peers)
        heading(title, "program", *(NAMES[contender] for contender in contenders), *ratios)
        complete = []
        for name in names:
            times = [
                run.attempt(f"{name}, {NAMES[c]}", _time, c, name, programs[name], run)
                for c in contenders
            ]
            row(name, *map(duration, times), *(ratio(time, times[0]) for time in times[1:]))
            complete += [times] * all(times)
        if len(complete) > 1 and peers:
            ours, *others = map(statistics.geometric_mean, zip(*complete, strict=True))
            blanks = [""] * len(contenders)
            row(f"geometric mean of {len(complete)}", *blanks, *(ratio(o, ours) for o in others))
