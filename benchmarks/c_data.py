"""C's side: the packet parser beside its twin, and built libraries beside the JIT."""

from __future__ import annotations

import math
import sys
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import ROOT, Failed, Run, duration, heading, ratio, row, timed
from benchmarks.programs import SIZES, WORKLOADS

_PARSER = "packet parser"
#: Each workload, and the name that `workloads.c` knows its library by.
_LIBRARIES = {"raytrace": "raytrace", "binary_trees": "trees"}
_BUILDS = {"built": [], "built with `--cpu native`": ["--cpu", "native"]}


def c(run: Run) -> None:
    """the packet parser beside the same in C, and built libraries beside the JIT"""
    if run.selected([_PARSER]):
        heading("C data", "a packet", "unboxed", "C", "unboxed / C")
        if times := run.attempt(_PARSER, harness.in_fresh_process, _time_parsers, run):
            row(_PARSER, *map(duration, times), ratio(*times))
    if names := run.selected(_LIBRARIES):
        ratios = (f"{build} / JIT" for build in _BUILDS)
        heading("Built libraries, from a C `main`", "workload", "JIT", *_BUILDS, *ratios)
        if times := run.attempt("built libraries", harness.in_fresh_process, _time_libraries, run):
            for name in names:
                jit, *built = times[name]
                row(name, *map(duration, times[name]), *(ratio(one, jit) for one in built))


def _time_parsers(run: Run) -> list[float]:
    packets, count = harness.load(ROOT / "examples/packets.py"), 500 if run.small else 50_000
    capture = packets.make_capture(count)
    with tempfile.TemporaryDirectory() as folder:
        parsers = [harness.compiled_by("unboxed", packets.summarise), packets.twin_in_c(folder)]
    if parsers[1] is None:
        raise Failed("there is no C compiler")
    if {parser(capture) for parser in parsers} != {packets.summarise(capture)}:
        raise Failed("the parsers disagree")
    # They take turns, so that a change in the machine's speed falls on both.
    turns = [[timed(parser, capture)[0] for parser in parsers] for _ in range(200 * run.repeat)]
    return [min(times) / count for times in zip(*turns, strict=True)]


def _time_libraries(run: Run) -> dict[str, list[float]]:
    """For each workload, the time under the JIT and then in each build."""
    cases = {name: SIZES[name]["small" if run.small else "bench"] for name in _LIBRARIES}
    times = {name: [math.inf] * (1 + len(_BUILDS)) for name in _LIBRARIES}

    def record(name: str, column: int, seconds: float, result: float) -> None:
        if not math.isclose(result, cases[name][1], rel_tol=1e-9):
            raise Failed(f"{name} gave {result!r}, not {cases[name][1]!r}")
        times[name][column] = min(times[name][column], seconds)

    compiled = {
        name: harness.compiled_by("unboxed", harness.load(WORKLOADS / f"{name}.py").run)
        for name in _LIBRARIES
    }
    with tempfile.TemporaryDirectory() as folder:
        builds = enumerate(_BUILDS.values())
        programs = [_program(Path(folder, str(at)), options) for at, options in builds]
        sizes = [str(size) for size, _ in cases.values()]
        for _ in range(run.repeat):
            for name, function in 2 * list(compiled.items()):
                record(name, 0, *timed(function, cases[name][0]))
            for column, program in enumerate(programs, 1):
                lines = harness.execute([program, *sizes, "2"], program.parent).splitlines()
                for name, (result, seconds) in zip(cases, map(str.split, lines), strict=True):
                    record(name, column, float(seconds), float(result))
    return times


def _program(folder: Path, options: list[str]) -> Path:
    folder.mkdir()
    for workload, name in _LIBRARIES.items():
        words = ["--export", "run", "--name", name, "-o", folder / f"{name}.a", *options]
        command = [sys.executable, "-m", "unboxed", "build", WORKLOADS / f"{workload}.py", *words]
        harness.execute(command, folder)
    inputs = [ROOT / "tests/built/workloads.c", *folder.glob("*.a"), "-lm", "-pthread"]
    harness.execute(["cc", "-O2", "-I", folder, *inputs, "-o", folder / "main"], folder)
    return folder / "main"
