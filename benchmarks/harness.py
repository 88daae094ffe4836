"""What every part of the benchmark needs: fresh processes, a timer and Markdown tables."""

from __future__ import annotations

import importlib.util
import math
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parent.parent
PEERS = {"cpython": "CPython", "pypy": "PyPy", "numba": "Numba", "cpp": "C++"}
NAMES = {"unboxed": "unboxed", **PEERS}
_LONGEST_PROCESS = 300

_CHILD = """
import pickle, sys
function, args, path = pickle.load(sys.stdin.buffer)
with open(path, "wb") as out:
    pickle.dump(function(*args), out)
"""


class Failed(Exception):
    """A measurement could not be made, or its result was wrong."""


@dataclass
class Run:
    """What was asked for, and what has gone wrong so far."""

    peers: list[str]
    only: list[str]
    small: bool
    repeat: int
    failures: list[str] = field(default_factory=list)
    #: The names of all the rows that `only` has been tried on.
    offered: list[str] = field(default_factory=list)

    def selected(self, names: Iterable[str]) -> list[str]:
        self.offered += (names := list(names))
        return [name for name in names if not self.only or any(o in name for o in self.only)]

    def contenders(self, *peers: str) -> list[str]:
        return ["unboxed", *(peer for peer in peers if peer in self.peers)]

    def attempt(self, what: str, measure: Callable[..., Any], *args: Any) -> Any:
        """The measurement, or None with the reason kept for the end of the report."""
        try:
            return measure(*args)
        except Failed as failure:
            self.failures.append(f"{what}: {failure}")
            return None


def cpp_compiler() -> str | None:
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["clang++-22", "clang++", "g++"]
    return next(filter(None, map(shutil.which, names)), None)


def why_missing(peer: str) -> str | None:
    if peer == "numba" and not importlib.util.find_spec("numba"):
        return "it is not installed (`pip install '.[bench]'`)"
    if peer == "pypy" and not shutil.which("pypy3"):
        return "`pypy3` was not found"
    if peer == "cpp" and not cpp_compiler():
        return "no compiler was found (install clang++-22, clang++ or g++, or set CXX to one)"
    return None


def execute(command: list[Any], cache: Path, stdin: bytes = b"") -> str:
    """Run a command on one thread, with its own caches and no debugging switches."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("UNBOXED_")}
    environment |= {"UNBOXED_CACHE_DIR": f"{cache}/unboxed", "NUMBA_CACHE_DIR": f"{cache}/numba"}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            cwd=ROOT,
            env=environment,
            timeout=_LONGEST_PROCESS,
        )
    except subprocess.TimeoutExpired:
        raise Failed(f"took over {_LONGEST_PROCESS} s") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        reasons = [line for line in lines if line[:1].strip()]
        raise Failed(reasons[-1] if reasons else f"ended with status {done.returncode}")
    return done.stdout.decode()


def in_fresh_process(function: Callable[..., Any], *args: Any, cache: Path | None = None) -> Any:
    """Its caches are empty, unless it is given a folder for them."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result")
        task = pickle.dumps((function, args, result))
        execute([sys.executable, "-c", _CHILD], cache or Path(folder), task)
        return pickle.loads(result.read_bytes())


def check(result: float, expected: float) -> None:
    close = isinstance(expected, float) and math.isclose(result, expected, rel_tol=1e-9)
    if not close and result != expected:
        raise Failed(f"gave {result!r}, not {expected!r}")


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compiled_by(contender: str, function: Callable[..., Any]) -> Callable[..., Any]:
    if contender == "cpython":
        return function
    library = importlib.import_module(contender)
    return library.njit(function) if contender == "numba" else library.jit(function)


def timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def seconds_each(batch: Callable[[int], float], run: Run) -> float:
    """The least time for one turn, from batches long enough to measure."""
    turns, long_enough = 1, 0.002 if run.small else 0.03
    while (seconds := batch(turns)) < long_enough and turns < 1 << 30:
        turns *= 2 if seconds > long_enough / 8 else 8
    again = (batch(turns) for _ in range(run.repeat - 1 if seconds < 1 else 0))
    return min([seconds, *again]) / turns


def seconds_a_call(function: Callable[..., Any], args: tuple[Any, ...], run: Run) -> float:
    names = "".join(f"a{at}, " for at in range(len(args)))
    given = {"given": (function, *args)}
    timer = timeit.Timer(f"f({names})", f"f, {names} = given", time.process_time, given)
    return seconds_each(timer.timeit, run)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "failed"
    units = [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)]
    unit, size = next((pair for pair in units if seconds >= pair[1]), units[-1])
    return f"{figure(seconds / size)} {unit}"


def ratio(a: float | None, b: float | None) -> str:
    return figure(a / b) if a and b else ""


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def row(*cells: str) -> None:
    print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|", flush=True)
