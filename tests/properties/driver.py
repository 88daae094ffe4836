"""Compiles a table as one function, and compares each row with CPython on each of its calls.

That happens in another process, which notes each call before making it, so that a crash or a hang
is one more fault.
"""

import functools
import linecache
import logging
import math
import multiprocessing
import signal
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field

import unboxed
from properties import scope
from properties.outcomes import Outcome, first_difference
from properties.tables import TABLES

#: The errors that the manual promises where CPython would go on, by a part of their messages.
LIMITS = (
    "the dtype >",
    "the dtype complex128",  # which `linalg.eig` always gives from NumPy 2.5
    "is complex",
    "because a sequence is empty",
    "vectors of two items",
    "with negative extents",
    "give that operand a name",
    "than the one compiled for it",
    "has a subclass of OSError",
    "depend on its place in the array",
    "only if they are one object",
)
_MOST_ROWS_AT_ONCE = 42
_SECONDS_TO_COMPILE, _SECONDS_TO_CALL = 200, 20


@dataclass
class Report:
    faults: list = field(default_factory=list)
    #: The calls that ended in one of the `LIMITS`, by row and by limit.
    limited: Counter = field(default_factory=Counter)
    calls: int = 0
    seconds: float = 0.0


def _module(table, rows, variables):
    """Line N defines row N. Each row has a place of its own in the result, so no types meet."""
    lines = [row.definition(f"row_{at}") for at, row in enumerate(rows, 1)]
    places = [
        f"row_{at}({', '.join(row.variables)}) if which == {at} else None"
        for at, row in enumerate(rows, 1)
    ]
    lines.append(f"def run(which, {', '.join(variables)}): return None, {', '.join(places)}")
    file, source = f"<table {table.name}>", "\n".join(lines) + "\n"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = dict(vars(scope))
    exec(compile(source, file, "exec"), namespace)
    return namespace


@functools.lru_cache(10_000)
def _code(source):
    return compile(source, "<arguments>", "eval")


def made(source):
    return eval(_code(source), vars(scope))


def _compiled(table, rows, examples, report):
    """A module and its compiled `run`. Each row that is refused is reported and taken out."""
    while True:
        module = _module(table, rows, examples)
        run = unboxed.jit(module["run"])
        try:
            run(0, *examples.values())
        except unboxed.CompileError as error:
            spans = [step.span for step in error.chain] + [error.span]
            lines = [s.line for s in spans if s and s.function.startswith("row_")]
            if not lines:
                raise
            row = rows.pop(lines[0] - 1)
            if limit := _limit_in(error):
                report.limited[row.text, limit] += 1
            else:
                report.faults.append(f"{row.text}\n  is refused: {error.reason}")
        else:
            return module, run


def _limit_met(row, found, expected):
    if found.overflowed and (expected.has_large_int or "overflows" in row.notes):
        return "64 bits"
    return _limit_in(found.error)


def _limit_in(error):
    return next((limit for limit in LIMITS if limit in str(error)), None)


def _compare(table, row, plain, compiled, seed, report):
    faults, successes, close = [], 0, "close" in row.notes
    for source in table.arguments(row, seed):
        _note(f"{row.text}\n  with {', '.join(row.variables)} = {source}")
        expected = Outcome(plain, made(source), close)
        found = Outcome(compiled, made(source), close)
        successes += expected.error is None and found.error is None
        report.calls += 1
        if found.facts == expected.facts:
            continue
        if limit := _limit_met(row, found, expected):
            report.limited[row.text, limit] += 1
        else:
            difference = first_difference(found.facts, expected.facts)
            error = found.error or expected.error or ""
            faults.append(f"{_current.value.decode()}\n  {difference} {error!s:.150}")
    if faults:
        report.faults.append(f"{min(faults, key=len)}\n  ({len(faults)} calls differ)")
    elif table.must_succeed and bool(successes) == ("raises" in row.notes):
        report.faults.append(f"{row.text}\n  succeeds {successes} times: {expected.error!r}")


def _check_named(name, seed):
    return check(TABLES[name], seed)


def check(table, seed):
    report, start = Report(), time.process_time()
    parts = math.ceil(len(table.rows) / _MOST_ROWS_AT_ONCE)
    size = math.ceil(len(table.rows) / parts)
    for first in range(0, len(table.rows), size):
        _check_rows(table, table.rows[first : first + size], seed, report)
    signal.setitimer(signal.ITIMER_PROF, 0)
    report.seconds = time.process_time() - start
    return report


def _check_rows(table, rows, seed, report):
    variables = sorted({name for row in rows for name in row.variables})
    examples = {name: made(table.pools[name].edges[0]) for name in variables}
    _note("compiling", _SECONDS_TO_COMPILE)
    module, run = _compiled(table, rows, examples, report)
    for at, row in enumerate(rows, 1):

        def compiled(*args, at=at, row=row):
            return run(at, *(examples | dict(zip(row.variables, args, strict=True))).values())[at]

        _compare(table, row, module[f"row_{at}"], compiled, seed, report)


def _note(step, seconds=_SECONDS_TO_CALL):
    _current.value = step.encode()[: len(_current) - 1]
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _start(current):
    global _current
    _current = current
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", scope.Raised)
    logging.root.addHandler(scope.Printer())


class Driver:
    def __init__(self):
        self._context = multiprocessing.get_context("spawn")
        self._current = self._context.RawArray("c", 4096)
        self._worker = self._new_worker()

    def _new_worker(self):
        return ProcessPoolExecutor(1, self._context, _start, (self._current,))

    def run(self, function, *args):
        """A `Report` from `function(*args)`, or of the step at which the process died."""
        try:
            return self._worker.submit(function, *args).result()
        except BrokenProcessPool:
            self._worker = self._new_worker()
            return Report([f"{self._current.value.decode()}\n  crashes or never ends"])

    def check(self, name, seed=0):
        return self.run(_check_named, name, seed)

    def close(self):
        self._worker.shutdown()
