"""A grammar of programs to differentiate. See `notation.py`.

Floats come from `point`, the first argument, and the other arguments are constants that may be
written to. Nothing has an infinite slope, and most results stay small.
"""

from fuzz.notation import lines, paragraphs

PRELUDE = """
import contextlib
import ctypes
import heapq
import math
import random
import numpy as np
from collections import deque
from dataclasses import dataclass, replace
from unboxed import prange

GLOBAL_LEVEL = 0.25
GLOBAL_ITEMS = [0.5, -0.25, 0.75]

def raise_level(by):
    global GLOBAL_LEVEL
    GLOBAL_LEVEL = math.sin(GLOBAL_LEVEL + by)
    return GLOBAL_LEVEL

class Found(Exception):
    def __init__(self, value):
        self.value = value

def risky(items, value):
    items[0] = math.sin(items[0] * value)
    if value > 0.3:
        raise Found(items[0] + value)
    return items[-1] * value

@contextlib.contextmanager
def damped(cell):
    try:
        yield cell.value
    finally:
        cell.value *= 0.5

def averages(values, rate):
    level = 0
    for value in values:
        level += math.sin(rate) * (value - level)
        yield level

@dataclass(frozen=True)
class Vec:
    x: float
    y: float
    def __add__(self, other):
        return Vec(self.x + other.y, self.y - other.x)
    def size(self):
        return self.x * self.y

@dataclass
class Cell:
    value: float
    following: "Cell | None" = None
    name: str = "cell"
    def size(self):
        return self.value + (0 if self.following is None else self.following.value / 2)

@dataclass(frozen=True)
class Strip:
    name: str
    row: np.ndarray
    def size(self):
        self.row[1] = math.sin(self.row[1] + self.row[0])
        return self.row[1]

@dataclass(frozen=True)
class Fork:
    left: object
    right: object
    def size(self):
        return math.sin(self.left.size()) * self.right.size()

class Body(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int), ("mass", ctypes.c_double), ("at", ctypes.c_double * 2))

def weighed(values):
    total = 0.0
    for at, value in enumerate(values):
        total += math.sin(value + at)
    return total
"""

LITERALS = {
    "bool": ["True", "False"],
    "small": ["0", "1", "2", "3"],
    "place": ["0", "1", "2", "-1"],
    "number": ["1", "$float"],
    "maybe": ["None", "$float"],
    "floats": ["[$float, $float, $float]", "[$float, $float, $float, $float]"],
    "array": ["np.zeros(4)", "np.array([$float, $float, $float, $float])"],
    "grid": ["np.full((4, 4), $float)", "np.outer($array, $array)"],
    "table": ["{0: $float, 1: $float, 2: $float}"],
    "queue": ["deque($floats)"],
    "vec": ["Vec($float, $float)"],
    "cell": ["Cell($float)", "Cell($float, Cell($float))"],
    "cells": ["[$cell, $cell, $cell]"],
    "rows": ["[$array, $array, $array]"],
    "nest": ["[$floats, $floats, $floats]"],
    "shape": ["$vec", "$cell", "Strip('strip', $array)"],
    "shapes": ["[$shape, $shape, $shape]"],
    "bodies": ["(Body * 3)(Body(1, $float), Body(2, $float))"],
    "function": ["math.sin", "(lambda v: v * $float)"],
    "stream": ["iter($floats)"],
    "range": ["range($small)"],
    "operator": ["+", "-", "*"],
    "relation": ["<", ">"],
}
ARGUMENTS = "int float bool floats array grid table queue vec cell cells rows nest".split()
VARIABLES = ARGUMENTS + "number maybe shape shapes bodies function stream".split()
ALWAYS = ["int", "bool", "float"]
ALIASES = {kind: ["{}"] for kind in ("floats", "table", "cell")} | {"array": ["{}", "{}[::-1]"]}
SETTINGS = {}
IS_FLAT = False

#: What a variable adds to the result.
SCORES = {
    **dict.fromkeys(("float", "number"), "math.sin({})"),
    **dict.fromkeys(("floats", "array", "queue"), "weighed({})"),
    **dict.fromkeys(("vec", "cell", "shape"), "math.sin({}.size())"),
    **dict.fromkeys(("cells", "shapes"), "weighed([each.size() for each in {}])"),
    **dict.fromkeys(("rows", "nest", "grid"), "weighed({0}[0]) * weighed({0}[2])"),
    "table": "weighed({}.values())",
    "maybe": "math.sin({} or 0.5)",
    "bodies": "weighed([each.mass + each.at[1] for each in {}])",
    "function": "math.sin({}(0.5))",
    "stream": "math.sin(next({}, 0.5))",
}

_FLOATS = lines("""
    $float $operator $float
    math.sin($float $operator $float)
    math.tanh(@float * $float)
    @float * $float
    $float / (1.5 + math.cos($float))
    math.hypot($float, 1.0)
    (1.0 + abs($float)) ** -0.5
    -$float
    max($float, $float)
    min($float, 0.5)
    $float if $bool else $float
    $float * (@int % 3)
    $float % 0.77
    $number * $float
    @maybe or $float
    @floats[$place]
    @floats[@int % len(@floats)]
    math.sin(sum($floats))
    max($floats)
    sorted($floats)[1]
    risky(@floats, $float)
    @array[$place]
    $array[$place]
    $array.mean()
    $array.max()
    math.sin($array @ $array)
    @grid[$place, $place]
    @table[$small]
    @table.get($small, $float)
    @table.setdefault($small, $float)
    @queue[$place]
    $vec.x
    $vec.size()
    $cell.value
    $cell.size()
    $shape.size()
    @shapes[$place].size()
    @rows[$place][$place]
    @nest[$place][$place]
    @bodies[$place].mass
    $function($float)
    next(@stream, $float)
    weighed($stream)
    math.sin(sum($$float for ?int1 in $range))
    raise_level($float)
    GLOBAL_ITEMS[$place]
    CALL
""")

_RULES = {
    "int": ["(@int + 1) % 5", "$small", "len(@floats)", "int($float * 1.37 + 0.11) % 4"],
    "place": ["@int % 3"],
    "bool": ["$float $relation $float + 0.0137", "@float > 0.21", "@int % 2 == 0", "not @bool"],
    "float": _FLOATS,
    "number": ["$float", "$small", "$number if $bool else $number", "CALL"],
    "maybe": ["$float if $bool else None", "@table.get($small)", "CALL"],
    "floats": lines("""
        @floats
        @floats[::-1]
        ($floats + $floats)[1:5]
        [$$float for ?float1 in $floats]
        [$float] * 3
        $floats if $bool else $floats
        @nest[$place]
        $array.tolist()
        CALL
    """),
    "array": lines("""
        @array[::-1]
        $array.copy()
        np.sin($array $operator $array)
        $array * $float
        np.where(@array > 0.21, $array, $float)
        np.cumsum($array) / 4
        np.sort($array)
        $array[np.array([1, 1, 3, 0])]
        np.concatenate(($array[2:], $array[:2]))
        $array if $bool else $array
        @grid[$place]
        @grid[:, $place]
        np.tanh($grid @ $array)
        $grid.mean(axis=0)
        @rows[$place]
        CALL
    """),
    "grid": ["@grid.T", "@grid[::-1]", "np.sin($grid * $array)", "np.tanh(@grid @ $grid)"],
    "table": ["@table | {3: $float}", "{k: $$float for k, ?float1 in @table.items()}"],
    "vec": ["$vec + $vec", "replace($vec, y=$float)", "$vec if $bool else $vec", "CALL"],
    "cell": ["Cell($float, $cell)", "@cell.following or $cell", "@cells[$place]", "CALL"],
    "shape": ["$vec", "$cell", "Fork($vec, $cell)", "Fork(@shapes[$place], $vec)", "CALL"],
    "function": ["CLOSURE", "(lambda v, k=$float: math.sin(v * k))"],
    "stream": ["averages($floats[:], $float)", "($$float for ?float1 in $floats[:])", "GENERATOR"],
    "range": ["range(@int % 5)", "range(2)", "range(@int % 3, 4)", "range(3, @int % 2, -1)"],
}  # fmt: skip
EXPRESSIONS = {
    kind: [rule if rule.isupper() else f"({rule})" for rule in rules]
    for kind, rules in _RULES.items()
}

SIMPLE = lines("""
    !float = math.sin(@float + $float)
    !float += 0.3 * math.sin($float)
    !float *= math.cos($float)
    !float, !float = @float, $float
    !int = (@int + 1) % 7
    !number += math.sin($float)
    GLOBAL_ITEMS[$place] *= math.cos($float)
    @floats[$place] = $float
    @floats[$place] *= math.cos($float)
    @floats1[$place1] = @floats1[$place1] * math.cos($float)
    @floats.append(math.sin($float))
    @floats1.insert(1, @floats1.pop() * math.cos($float))
    @floats.reverse()
    @floats.sort()
    @floats[1:3] = $floats[:2]
    @floats1.append($float); del @floats1[0]
    heapq.heappushpop(@floats, $float)
    @array[$place] = $float
    @array[$place] += math.sin($float)
    @array[$place] *= math.cos($float)
    @array1[$place1] = @array1[$place1] * math.cos(@array[$place])
    @array[1:] = $array[:-1]
    @array[::2] += np.sin($array[1::2])
    @array[:] *= np.cos($array)
    @array1[@array1 > 0.21] = $float
    @array.fill($float)
    @array.sort()
    np.sin($array, out=@array)
    @grid[$place] = $array
    @grid[$place, $place] *= math.cos($float)
    @grid[1:, :2] = @grid[:3, 2:]
    @table[$small] = $float
    @table[$small] *= math.cos($float)
    @table1[@int + 4] = @table1.pop(@int + 4, $float)
    @queue1.append(@queue1.popleft() * math.cos($float))
    @queue.appendleft($float)
    @queue.rotate(1)
    @cell.value = $float
    $cell.value *= math.cos($float)
    @cell.following = $cell
    @cell.following = None
    @cells[$place] = $cell
    @cells.append($cell)
    @rows[$place] = $array
    @rows[$place][$place] *= math.cos($float)
    @nest[$place] = $floats
    @nest[$place][$place] += math.sin($float)
    @shapes[$place] = $shape
    @bodies[$place].mass *= math.cos($float)
    @bodies[$place].at[1] += math.sin($float)
    @bodies[$place].count += 1
    @bodies[$place] = @bodies[$place]
    @bodies[$place] = Body(3, $float)
""")

COMPOUND = paragraphs("""
for ?int1 in $range:
    LOOP

if $bool:
    BLOCK

if $bool:
    BLOCK
else:
    BLOCK

for ?int1 in $range:
    LOOP
else:
    BLOCK

for ?float1 in $floats[:4]:
    LOOP

for ?float1 in @array:
    LOOP

for ?float1 in $stream:
    LOOP

for ?int1 in range(len(@array1)):
    @array1[?int1] = math.sin(@array1[?int1 - 1] * @array[?int1] + $$float)

for ?int1 in range(3):
    !float += @floats[?int1] * math.sin($$float)

?turn1 = 0
while ?turn1 < 4 and $bool:
    ?turn1 += 1
    LOOP

?turn1 = 0
while True:
    ?turn1 += 1
    if ?turn1 > @int % 4:
        break
    LOOP

try:
    BLOCK
    if $bool:
        raise Found($float)
    BLOCK
except Found as found:
    !float = math.sin(found.value * $float)

try:
    !float = math.log(abs(@float) + 0.5 if $bool else -1.0)
    BLOCK
except (ValueError, KeyError, Found):
    BLOCK

try:
    BLOCK
finally:
    !float *= math.cos($float)

with damped(@cell) as ?float1:
    BLOCK

match @shape:
    case Vec(?float1, _):
        BLOCK
    case _:
        BLOCK

made, summed = np.zeros(4), 0.0
for ?turn1 in prange(4):
    made[?turn1] = math.sin(@array[?turn1] * @float)
    summed += made[?turn1]
!array, !float = made, round(summed > 9.0) + made[1]
""")

#: Long enough to be checkpointed.
LONG = paragraphs("""
for ?int1 in range(18 + @int % 3):
    LOOP

?turn1 = 0
while ?turn1 < 19:
    ?turn1 += 1
    LOOP
""")
OUTERMOST = COMPOUND
