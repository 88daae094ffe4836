"""Whether jobs that should be linear are, beside CPython."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from benchmarks import harness
from benchmarks.harness import ROOT, Failed, Run, duration, heading, ratio, row


def _jobs() -> dict[str, Callable[[int], Any]]:
    names = vars(harness.load(ROOT / "benchmarks/probes/growth.py"))
    return {name.replace("_", " "): job for name, job in names.items() if inspect.isfunction(job)}


def _sizes(run: Run) -> list[int]:
    return [100, 1_000] if run.small else [5_000, 100_000]


def _time_jobs(chosen: list[str], run: Run) -> dict[str, list[float]]:
    """The time for an item at each size, and then CPython's at the largest."""
    jobs, sizes, found = _jobs(), _sizes(run), {}
    for name in chosen:
        compiled = harness.compiled_by("unboxed", jobs[name])
        plain, expected = harness.timed(jobs[name], sizes[-1])
        if compiled(sizes[-1]) != expected:
            raise Failed(f"{name} differs from CPython")
        each = [harness.seconds_a_call(compiled, (size,), run) / size for size in sizes]
        found[name] = [*each, plain / sizes[-1]]
    return found


def growth(run: Run) -> None:
    """jobs that a careless library would make quadratic, at two sizes, beside CPython"""
    columns = [f"an item of {size:,}" for size in _sizes(run)]
    heading("Growth", "job", *columns, "growth", "CPython / unboxed")
    found = run.attempt("growth", harness.in_fresh_process, _time_jobs, run.selected(_jobs()), run)
    for name, (small, large, plain) in (found or {}).items():
        row(name, duration(small), duration(large), ratio(large, small), ratio(plain, large))
