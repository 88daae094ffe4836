"""How compile time and memory grow with a program's length, for programs of several shapes."""

from __future__ import annotations

import resource
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Failed, Run, duration, figure, heading, ratio, row, timed

#: Each gives about so many lines of source, which define `run(x: int) -> int`.
SHAPES: dict[str, Callable[[int], Iterator[str]]] = {}


def _shape(lines: Callable[[int], Iterator[str]]) -> None:
    SHAPES[lines.__name__.strip("_").replace("_", " ")] = lines


def source(shape: str, length: int) -> str:
    return "\n".join(SHAPES[shape](length)) + "\n"


@_shape
def _many_functions(length: int) -> Iterator[str]:
    for n in range(count := length // 10):
        yield f"def step{n}(x):"
        yield f"    items = [x, {n}]"
        yield "    total = 0"
        yield "    for item in items:"
        yield f"        if item % 7 == {n % 7}:"
        yield "            total += item"
        yield "        else:"
        yield "            total ^= item"
        yield "    return total % 1000"
    yield "def run(x):"
    yield from (f"    x = step{n}(x)" for n in range(count))
    yield "    return x"


@_shape
def _a_chain_of_calls(length: int) -> Iterator[str]:
    yield "def step0(x):\n    return x"
    for n in range(1, count := length // 8):
        yield f"def step{n}(x):"
        yield f"    if x % 3 == {n % 3}:"
        yield f"        x += {n}"
        yield "    else:"
        yield f"        x ^= {n}"
        yield f"    y = step{n - 1}(x % 1000)"
        yield "    y += x"
        yield "    return y % 1000"
    yield f"def run(x):\n    return step{count - 1}(x)"


@_shape
def _one_function(length: int) -> Iterator[str]:
    yield "def run(x):\n    items = [x, 1, 2, 3]\n    v0 = x"
    for n in range(1, count := length // 5):
        yield f"    v{n} = (v{n - 1} + items[x % 4]) % 1000"
        yield f"    if v{n} > {n % 1000}:"
        yield f"        items[{n % 4}] = v{n}"
        yield "    else:"
        yield f"        x = (x + v{n}) % 1000"
    yield f"    return x + v{count - 1}"


@_shape
def _many_loops(length: int) -> Iterator[str]:
    yield "def run(x):\n    items = [x, 1, 2, 3]"
    for n in range(length // 10):
        yield "    total = 0"
        yield "    for item in items:"
        yield f"        if item > {n}:"
        yield "            total += item"
        yield "        elif total > x:"
        yield "            break"
        yield "    x = (x + total) % 1000"
        yield f"    items[{n % 4}] = x"
        yield "    if len(items) < 9:"
        yield "        items.append(x)"
    yield "    return x"


@_shape
def _a_long_elif(length: int) -> Iterator[str]:
    yield "def run(x):\n    y = x * x"
    for n in range(length // 4):
        yield f"    {'elif' if n else 'if'} x == {n}:"
        yield f"        y += {n}"
        yield f"        x = y % {n + 2}"
        yield "        y ^= x"
    yield "    return x + y"


@_shape
def _a_long_match(length: int) -> Iterator[str]:
    yield "def run(x):\n    y = x * x\n    match x:"
    for n in range(length // 4):
        yield f"        case {2 * n} | {2 * n + 1}:"
        yield f"            y += {n}"
        yield f"            x = y % {n + 2}"
        yield "            y ^= x"
    yield "    return x + y"


@_shape
def _classes_behind_a_protocol(length: int) -> Iterator[str]:
    for n in range(count := length // 12):
        yield f"class Rule{n}:"
        yield "    def __init__(self, seed):"
        yield f"        self.seed = seed + {n}"
        yield "        self.uses = 0"
        yield "    def applies(self, x):"
        yield f"        return x % 3 != {n % 3}"
        yield "    def apply(self, x):"
        yield "        self.uses += 1"
        yield "        if x > self.seed:"
        yield "            return x - self.seed"
        yield "        return x + self.uses"
    yield "def run(x):\n    rules = ["
    yield from (f"        Rule{n}(x)," for n in range(count))
    yield "    ]\n    for rule in rules:\n        if rule.applies(x):"
    yield "            x = rule.apply(x)\n    return x"


@_shape
def _large_literals(length: int) -> Iterator[str]:
    yield "def run(x):\n    numbers = ["
    yield from (f"        {n * n % 1009}," for n in range(length // 3))
    yield "    ]\n    names = {"
    yield from (f"        'name {n}': {n}," for n in range(length // 3))
    yield "    }\n    pairs = ["
    yield from (f"        ({n}, x)," for n in range(length // 3))
    yield "    ]\n    return numbers[x] + names[f'name {x}'] + pairs[x][0]"


@_shape
def _a_long_expression(length: int) -> Iterator[str]:
    yield "def run(x):\n    return (\n        x"
    for n in range(length // 4):
        yield f"        + (\n            x\n            ^ {n}\n        )"
    yield "    )"


@_shape
def _deep_nesting(length: int) -> Iterator[str]:
    """CPython allows 100 levels of indent and 20 of loops, so each level gets longer too."""
    yield "def run(x):"
    levels = min(length // 60 + 1, 90)
    for level in range(1, levels + 1):
        indent = "    " * level
        for n in range(length // levels // 3):
            yield f"{indent}y = x ^ {n}\n{indent}y += {level}\n{indent}x = y % 1000"
        yield f"{indent}for _ in range(1 + x // 999):" if level % 8 == 0 else f"{indent}if x != 1:"
    yield "    " * (levels + 1) + "x += 1\n    return x"


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _compile(shape: str, length: int) -> tuple[float, float]:
    """The seconds and the megabytes that it takes, once the compiler and its runtime are loaded."""
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for name, text in (("tiny", "def run(x):\n    return x"), ("long", source(shape, length))):
            (path := Path(folder, f"{name}.py")).write_text(text)
            runs.append(harness.load(path).run)
        tiny, long = runs
        harness.compiled_by("unboxed", tiny)(3)
        before = _peak_megabytes()
        seconds, result = timed(harness.compiled_by("unboxed", long), 3)
        megabytes = _peak_megabytes() - before
    if result != long(3):
        raise Failed(f"gave {result}, not {long(3)}")
    return seconds, megabytes


def scaling(run: Run) -> None:
    """compiling 5,000 lines beside 500, for programs of several shapes"""
    lengths = (24, 240) if run.small else (500, 5000)
    sizes = [f"{length:,} lines" for length in lengths]
    heading("Growth of compile time", "program", *sizes, "ratio", *sizes, "ratio")
    for shape in run.selected(SHAPES):
        found = [
            run.attempt(f"{shape}, {size}", harness.in_fresh_process, _compile, shape, length)
            for size, length in zip(sizes, lengths, strict=True)
        ]
        if all(found):
            seconds, megabytes = zip(*found, strict=True)
            cells = [*map(duration, seconds), ratio(*seconds[::-1])]
            row(shape, *cells, *(f"{figure(m)} MB" for m in megabytes), ratio(*megabytes[::-1]))
