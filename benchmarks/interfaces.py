"""What each way into compiled code costs, on a tiny input and on a large one."""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import harness
from benchmarks.harness import ROOT, Failed, Run, duration, heading, ratio, row

_PROBES = ROOT / "benchmarks/probes"


class Case(NamedTuple):
    """Statements over the names in `probes/interfaces.py`. The last is an expression."""

    code: str
    #: Whether the size of the inputs can matter.
    is_sized: bool = False
    #: What CPython runs instead, if it cannot run the same. Its result is not compared.
    nearest: str = ""


CASES = {
    "a default argument": Case("scale(3)"),
    "keyword arguments": Case("scale(3, factor=4, shift=1)"),
    "`*args`": Case("total(1, 2, 3)"),
    "a function as an argument": Case("apply(double, 3)"),
    "raising": Case("failure_of(checked, -1)"),
    "a method of a plain object": Case("counter.add(1)"),
    "resident: a method": Case("stock.price(0)", True),
    "resident: a method that loops": Case("stock.value()", True),
    "resident: an index": Case("stock[0]", True),
    "resident: as an argument": Case("first_price(stock)", True),
    "resident: reading a field": Case("stock.sold", True),
    "resident: assigning a field": Case("stock.sold = 3; None", True),
    "resident: making one": Case("Stock(size).price(0)", True),
    "a returned generator": Case("sum(squares(size))", True),
    "returning a closure": Case("adder(2)(3)"),
    "calling a returned closure": Case("add_one(3)"),
    "assigning a global": Case("count_call()"),
    "reading a global list": Case("look_up(0)", True),
    "a cached function": Case("cached(0)", True),
    "`unboxed.python` in a loop": Case("call_back(size)", True),
    "`grad` of a float, beside the function": Case("slope(2.0)", nearest="bowl(2.0)"),
    "`grad` of an array, beside the function": Case("forces(values)", True, "energy(values)"),
    "`jvp`, beside the function": Case(
        "unboxed.jvp(energy, (values,), (values,))", True, "energy(values)"
    ),
    "`vjp` and its pullback, beside the function": Case(
        "unboxed.vjp(energy, values)[1](1.0)", True, "energy(values)"
    ),
    "`jacfwd`, beside the function": Case(
        "jacobian(line, values)", True, "residuals(line, values)"
    ),
    "`hessian`, beside the function": Case("curvature(line, values)", True, "misfit(line, values)"),
    "`nogil`": Case("energy_without_gil(values)", True),
    "`simd`, beside a loop": Case("count_large(values)", True, "count_large_in_turn(values)"),
    "a launch on the CPU, beside a loop": Case(
        "unboxed.cuda.launch(halve, size, values, halves, device='cpu')",
        True,
        "halve_all(values, halves)",
    ),
}
_BUILT = {
    "`--python`: an int": "built.collatz(size)",
    "`--python`: two lists": "built.dot(left, right)",
}
_COMMAND = "`unboxed run`, warm"

#: For each size, the seconds that one turn takes, and its result.
Timings = list[tuple[float, Any]]


def _sizes(run: Run) -> list[int]:
    return [1, 1_000 if run.small else 100_000]


def _time(code: str, names: dict[str, Any], run: Run) -> tuple[float, Any]:
    *statements, last = code.split("; ")
    exec("\n".join(statements), names)
    result = eval(last, names)
    timer = timeit.Timer(code, timer=time.process_time, globals=names)
    timer.timeit(2)  # a second closure, or a rebound global, is compiled once more
    return harness.seconds_each(timer.timeit, run), result


def _time_cases(chosen: list[str], is_compiled: bool, run: Run) -> dict[str, Timings]:
    if not is_compiled:
        os.environ["UNBOXED_DISABLE"] = "1"
    probes, found = harness.load(_PROBES / "interfaces.py"), {name: [] for name in chosen}
    for size in _sizes(run):
        names = vars(probes) | probes.inputs(size)
        for name in chosen:
            code, is_sized, nearest = CASES[name]
            if is_sized or size == 1:
                seconds, result = _time(code if is_compiled else nearest or code, names, run)
                found[name].append((seconds, None if nearest else result))
    return found


def _time_built(chosen: list[str], is_compiled: bool, run: Run) -> dict[str, Timings]:
    with tempfile.TemporaryDirectory() as folder:
        if is_compiled:
            words = [_PROBES / "built.py", "--python", "-o", f"{folder}/built.abi3.so"]
            harness.execute([sys.executable, "-m", "unboxed", "build", *words], Path(folder))
        sys.path.insert(0, folder if is_compiled else str(_PROBES))
        built = importlib.import_module("built")
    inputs = [
        {"built": built, "size": size, "left": [0.5] * size, "right": [1.5] * size}
        for size in _sizes(run)
    ]
    return {name: [_time(_BUILT[name], names, run) for names in inputs] for name in chosen}


def _time_command(chosen: list[str], is_compiled: bool, run: Run) -> dict[str, Timings]:
    command = [sys.executable, *(["-m", "unboxed", "run"] * is_compiled), _PROBES / "built.py"]

    def once(size: int, cache: Path) -> tuple[float, str]:
        start = time.perf_counter()
        printed = harness.execute([*command, str(size)], cache)
        return time.perf_counter() - start, printed

    with tempfile.TemporaryDirectory() as folder:
        turns = range(1 + run.repeat)
        return {_COMMAND: [min(once(n, Path(folder)) for _ in turns) for n in _sizes(run)]}


def _compare(measure: Any, chosen: list[str], run: Run) -> None:
    ours, plain = (harness.in_fresh_process(measure, chosen, side, run) for side in (True, False))
    for name in chosen:
        cells = []
        for (seconds, result), (theirs, expected) in zip(ours[name], plain[name], strict=True):
            if result != expected:
                raise Failed(f"{name} gave {result!r}, not {expected!r}")
            cells += [duration(seconds), duration(theirs), ratio(theirs, seconds)]
        row(name, *cells, *[""] * (6 - len(cells)))


def interfaces(run: Run) -> None:
    """each way of calling compiled code, on a tiny input and a large one, beside CPython"""
    columns = ("unboxed", "CPython", "CPython / unboxed")
    heading("Interfaces", "interface", *(f"{c}, {n:,}" for n in _sizes(run) for c in columns))
    for measure, names in (_time_cases, CASES), (_time_built, _BUILT), (_time_command, [_COMMAND]):
        if chosen := run.selected(names):
            run.attempt("interfaces", _compare, measure, chosen, run)
