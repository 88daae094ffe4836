"""Times each library operation in a compiled loop, beside the same loop in CPython."""

from __future__ import annotations

import ast
import copy
import random
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import harness, operations
from benchmarks.harness import Run, duration, heading, ratio, row, timed


def _source(operation: str) -> tuple[str, list[str]]:
    """A module whose `repeat` runs the operation, and the names of the inputs that it takes.

    Each turn takes the other of two inputs and keeps its result, so that the compiler can neither
    move the work out of the loop nor drop it.
    """
    used = {node.id for node in ast.walk(ast.parse(operation)) if isinstance(node, ast.Name)}
    names = [name for name in operations.INPUTS if name in used]
    *statements, result = operation.split("; ")
    lines = [
        *(f"import {module}" for module in operations.MODULES if module in used),
        *(["import numpy as np"] if "np" in used else []),
        f"def repeat(turns, {', '.join(f'both_{name}' for name in names)}):",
        "    kept = [None, None]",
        "    for turn in range(turns):",
        *(f"        {name} = both_{name}[turn & 1]" for name in names),
        *(f"        {statement}" for statement in statements),
        f"        kept[turn & 1] = {result}",
        "    return kept",
    ]
    return "\n".join(lines) + "\n", names


def _same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if type(a).__module__ == "numpy":
        import numpy

        return a.shape == b.shape and a.dtype == b.dtype and numpy.allclose(a, b, rtol=1e-9)
    return bool(a == b)


def _time_operation(operation: str, path: Path, run: Run) -> list[float] | str:
    """The seconds for a turn, compiled and in CPython, or else what went wrong."""
    import unboxed

    source, names = _source(operation)
    path.write_text(source)
    plain = harness.load(path).repeat
    inputs = [[operations.INPUTS[name](random.Random(seed)) for seed in (1, 2)] for name in names]
    results, times = [], []
    for repeat in (unboxed.jit(plain), plain):
        random.seed(0)
        own = copy.deepcopy(inputs)
        try:
            results.append(repeat(2, *own))
        except Exception as error:
            return f"{type(error).__name__}: {error}".splitlines()[0]
        crossing = min(timed(repeat, 2, *own)[0] for _ in range(3))

        def batch(
            turns: int, repeat: Any = repeat, own: Any = own, less: float = crossing
        ) -> float:
            return timed(repeat, 2 + turns, *own)[0] - less

        times.append(harness.seconds_each(batch, run))
    return times if all(map(_same, *results)) else "differs from CPython"


def _time_group(chosen: list[str], run: Run) -> list[list[float] | str]:
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, f"operation_{at}.py") for at in range(len(chosen)))
        return [_time_operation(*pair, run) for pair in zip(chosen, paths, strict=True)]


def library(run: Run) -> None:
    """library operations in a compiled loop, beside CPython"""
    heading("Library operations", "operation", "unboxed", "CPython", "CPython / unboxed")
    slower, count = [], 0
    for group, text in operations.GROUPS.items():
        listed = [line.strip() for line in text.strip().splitlines()]
        chosen = listed if run.selected([group]) else run.selected(listed)
        found = chosen and run.attempt(group, harness.in_fresh_process, _time_group, chosen, run)
        for operation, times in zip(chosen, found or [], strict=False):
            if isinstance(times, str):
                run.failures.append(f"`{operation}`: {times}")
                continue
            row(f"`{operation}`", *map(duration, times), ratio(times[1], times[0]))
            slower += [f"`{operation}`"] * (times[0] > times[1])
            count += 1
    print(f"\nSlower than CPython: {len(slower)} of {count}.")
    print("".join(f"\n- {operation}" for operation in slower))
