"""The language that programs are drawn from. A new feature needs one more line here.

Each line is Python with holes, and each hole names a kind of value:

    $int     an expression            @int    a variable
    $$int    one that sees binders    !int    a variable that may be assigned
    ?int1    a binder: a new variable, seen by `$$` holes and by blocks
    BLOCK    statements               LOOP    statements that may `break` or `continue`

A digit makes the same hole stand for the same text. Every loop is bounded, and nothing observes
what compiled code may do differently: set order, hashes, identity of values, NaN in a container.
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def paragraphs(text):
    return text.strip().split("\n\n")


EDGES = [2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63, 2**62, -(2**62), 2**53 + 1, 2**32, 2**31 - 1]
SMALL = [0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 10, 64, 255, -1, -1, -2, -3, -7]
FLOATS = ["0.0", "-0.0", "0.5", "1.0", "-1.5", "2.25", "0.1", "3.0", "-7.75"]
FLOAT_EDGES = ["1e308", "5e-324", "9007199254740992.0", "-9.223372036854776e18", "1e999"]
TEXTS = ["", "a", "b", "ab", "a b", "12", "-7", "banana", "a longer text", "é", "日本a", "a😀"]

#: How each kind is written with no variables: in arguments, and where an expression must end.
LITERALS = {
    "bool": ["True", "False"],
    "small": ["0", "1", "2", "3", "4", "5"],
    "index": ["0", "0", "1", "-1", "2"],
    "step": ["1", "2", "3", "-1", "-2"],
    "number": ["$int", "$float"],
    "maybe": ["$int", "None"],
    "anything": ["$int", "$float", "$bool", "None", "$text", "$pair", "$vec", "$cell", "$ints"],
    "pair": ["($int, $int)"],
    "row": ["tuple($ints)"],
    "ints": [f"[{', '.join(['$int'] * size)}]" for size in (1, 3, 6, 6, 9, 9)],
    "floats": [f"[{', '.join(['$float'] * size)}]" for size in (2, 6, 9)],
    "texts": ["[$text, $text, $text]"],
    "things": ["[$anything, $anything, $anything]"],
    "grid": ["[$ints, $ints, $ints]"],
    "table": ["{$small: $int}", "{0: $int, 1: $int, 2: $int, 3: $int, 4: $int, $int: $int}"],
    "groups": ["{'a': $ints, $text: $ints}"],
    "set": ["{$small, $int}"],
    "atlas": ["{$pair: $cell, (0, 0): $cell}"],
    "queue": ["deque($ints)"],
    "colour": ["Colour.RED", "Colour.GREEN", "Colour.BLUE"],
    "box": ["Box($anything)"],
    "vec": ["Vec($int, $float)"],
    "span": ["Span($int, $int)"],
    "cell": ["Cell($int)", "Cell($int, Cell($int))"],
    "link": ["$cell", "None"],
    "cells": ["[$cell, $cell]"],
    "shape": ["Base($int)", "Left($int)", "Right($int, $float)"],
    "function": ["abs", "(lambda v: v + $int)"],
    "stream": ["iter($ints)"],
    "range": ["range($small)"],
    "error": ["ValueError", "KeyError", "IndexError", "Trouble"],
    "caught": lines("""
        Exception
        Exception
        LookupError
        IndexError
        ArithmeticError
        Trouble
        (ValueError, TypeError)
        (IndexError, ZeroDivisionError)
    """),
    "operator": ["+", "+", "-", "-", "*"],
    "relation": ["<", "<=", ">", ">=", "==", "!="],
}

#: The kinds that variables can have. Arguments have the same types in every call.
ARGUMENTS = "int float bool text pair ints floats texts grid table groups set vec span".split()
ARGUMENTS += "cell cells queue colour atlas".split()
VARIABLES = ARGUMENTS + "number maybe anything row things link shape function stream box".split()
ALWAYS = ["int", "bool"]
ALIASES = {kind: ["{}"] for kind in ("ints", "floats", "table", "cell", "grid", "queue")}
SETTINGS = {}
#: Whether programs are one function, with loops only at the top of it.
IS_FLAT = False

EXPRESSIONS = {
    "int": lines("""
        ($int $operator $int)
        ($int $operator $int)
        (@int $operator $small)
        (@int // $int)
        (@int % $int)
        ($int // $step)
        ($int % 1009)
        ($int * $int % 1000003)
        ($int & $int)
        ($int & 7)
        ($int | $int)
        ($int ^ $int)
        ($int >> $small)
        ($int >> @int)
        ($int << $small)
        ($int ** 2)
        (-$int)
        (~$int)
        ($bool + $int)
        ($int if $bool else $int)
        ($int or $int)
        ($int and $int)
        (!int := $int)
        abs($int)
        min($int, $int)
        max($int, $int)
        divmod($int, $int)[$index]
        int($number)
        round($float)
        math.floor($number)
        int($text)
        ord($text[$index])
        $text.find($text)
        $text.count($text)
        len($text)
        len($ints)
        len($table)
        len($set)
        len($range)
        sum($ints)
        sum($stream)
        sum($$int for ?int1 in $range)
        max($ints, default=$int)
        min($ints, key=$function)
        @ints[$index]
        @ints[$index]
        $ints[$int]
        @ints.pop()
        @ints.index($int)
        @ints.count($int)
        @grid[$index][$index]
        $pair[0]
        $pair[$index]
        $row[$index]
        @table[$small]
        $table.get($int, $int)
        @table.pop($small, $int)
        @table.setdefault($small, $int)
        ($maybe or $int)
        (@maybe + $int)
        (@maybe1 if @maybe1 is not None else $int)
        (@anything1 if type(@anything1) is int else $int)
        $vec.a
        $span.low
        $cell.value
        $cell.value
        $link.value
        $cell.bump($int)
        $cell.double
        $cell.late
        $shape.size
        $shape.act($int)
        $function($int)
        next($stream, $int)
        next(@stream)
        @ints1[$int % len(@ints1)]
        @ints1[$int % len(@ints1)]
        @queue.popleft()
        @queue[$index]
        $colour.value
        len(@atlas)
        Box($int).held
        gather($int, *$ints[:3], last=$int)
        gather(*$pair)
        CALL
        CALL
    """),
    "small": ["(@int % 5)", "(@int & 3)", "len(@ints[:6])", "min(abs(@int), 6)"],
    "index": lines("""
        @int
        @int
        (@int + $step)
        (@int - 1)
        (@int * 2)
        (-@int)
        ($small - @int)
        (@int + @int)
        $small
        (len(@ints) - 1)
    """),
    "float": lines("""
        ($float $operator $float)
        ($float $operator $number)
        ($int $operator $float)
        ($number / $number)
        ($int / $int)
        ($float // $number)
        ($float % $number)
        ($float ** 2)
        (-$float)
        ($float if $bool else $float)
        abs($float)
        float($number)
        max($float, $float)
        math.sqrt($number)
        @floats[$index]
        sum($floats, 0.0)
        $vec.b
        CALL
    """),
    "number": lines("""
        ($int if $bool else $float)
        ($number $operator $number)
        ($number // $number)
        ($number % $number)
        (-$number)
        abs($number)
        min($number, $number)
        sum($floats)
        $shape.weight()
        CALL
    """),
    "bool": lines("""
        (@int $relation $int)
        (@int $relation $small)
        (@int $relation len(@ints))
        ($int $relation $int $relation $int)
        ($number $relation $number)
        ($int $relation $float)
        ($text $relation $text)
        ($pair $relation $pair)
        ($ints $relation $ints)
        ($span == $span)
        ($maybe == $maybe)
        ($anything == $int)
        ($anything < $number)
        ($colour is $colour)
        ($pair in $atlas)
        ($int in $queue)
        (not $bool)
        (not $anything)
        ($bool and $bool)
        ($bool or $bool)
        ($bool ^ $bool)
        (@maybe is None)
        (@link is not None)
        ($cell is $link)
        (@ints is @ints)
        ($int in $ints)
        ($int in $range)
        ($small in $table)
        ($int not in $set)
        ($set <= $set)
        ($text in $text)
        $text.startswith($text)
        isinstance($anything, int)
        isinstance($anything, (str, Vec))
        isinstance($shape, Left)
        any($$bool for ?int1 in $stream)
        all($$bool for ?int1 in $ints)
        CALL
    """),
    "maybe": ["($int if $bool else None)", "$table.get($small)", "next($stream, None)", "CALL"],
    "anything": lines("""
        ($anything if $bool else $anything)
        ($anything or $anything)
        ($anything and $anything)
        @things[$index]
        ($anything + $anything)
        ($anything * $small)
        (-$anything)
        $anything[$index]
        $box.held
        $box.swap($anything)
        Box($anything).swap($anything)
        $colour
        $maybe
        $number
        $shape
        CALL
    """),
    "text": lines("""
        ($text + $text)[:20]
        ($text * $small)[:20]
        $text[$index]
        $text[$index:$index]
        $text[::$step]
        str($int)
        str($maybe)
        repr($number)
        repr($pair)
        (str($ints)[:20])
        '{}:{:>4}'.format($int, $text)[:20]
        ('%d %s' % ($int, $text))[:20]
        f"{@int}-{@text}"[:20]
        f"{@float:.2f}{@int:04d}"[:20]
        $text.upper()
        $text.strip()
        $text.replace($text, $text)[:20]
        $text.join($texts)[:20]
        @texts[$index]
        $colour.name
        type($anything).__name__
        CALL
    """),
    "pair": ["divmod($int, $int)", "$pair[::-1]", "($pair if $bool else $pair)", "CALL"],
    "row": ["($row + $pair)[:8]", "$row[$index:]", "(*$pair, $int)", "($row if $bool else ())"],
    "ints": lines("""
        []
        ([$int] * $small)
        ($ints + $ints)[:12]
        [*$ints, $int][:12]
        $ints[$index:$index]
        $ints[::$step]
        ($ints if $bool else $ints)
        [$$int for ?int1 in $range]
        [$$int for ?int1 in @ints[:8] if $$bool]
        [$$int for ?int1 in $range for ?int2 in range(?int1 % 3)]
        list($stream)
        list($table)
        list($table.values())
        sorted($set)
        sorted($ints, key=$function)
        sorted($ints, reverse=$bool)
        @grid[$index]
        @groups[$text]
        @groups.setdefault($text, $ints)
        $cell.items
        list($queue)
        Box($ints).held
        CALL
    """),
    "floats": ["[$$float for ?int1 in $range]", "([$float] * $small)", "@floats[::$step]"],
    "texts": ["$text.split()", "list($text)", "sorted($texts)", "list($groups)"],
    "things": ["[$$anything for ?int1 in $range]"],
    "grid": ["[$$ints for ?int1 in $range]", "([$ints] * $small)"],
    "table": lines("""
        {}
        {$$int: $$int for ?int1 in $range}
        dict(zip($ints, $ints))
        ($table | $table)
        $table.copy()
    """),
    "set": ["set($ints)", "{$$int for ?int1 in $range}", "($set | $set)", "($set - $set)"],
    "vec": ["($vec + $vec)", "replace($vec, a=$int)", "($vec if $bool else $vec)", "CALL"],
    "span": ["Span(*$pair)", "$span._replace(high=$int)"],
    "cell": lines("""
        Cell($int, $link)
        ($cell if $bool else $cell)
        ($link or $cell)
        @cells[$index]
        @atlas.setdefault($pair, $cell)
        Box($cell).held
        CALL
    """),
    "colour": ["Colour($small % 4)", "($colour if $bool else $colour)", "CALL"],
    "queue": ["deque($range, 4)", "@queue.copy()"],
    "box": ["Box($box.held)", "($box if $bool else $box)", "CALL"],
    "link": ["@atlas.get($pair)", "$cell.next", "($cell if $bool else None)", "CALL"],
    "cells": ["[$$cell for ?int1 in $range]"],
    "shape": ["($shape if $bool else $shape)", "[$shape, $shape, $shape][$index]", "CALL"],
    "function": lines("""
        (lambda ?int1: $$int)
        (lambda ?int1, ?int2=$int: $$int)
        ($function if $bool else $function)
        $cell.bump
        $shape.act
        CLOSURE
        CLOSURE
    """),
    "stream": lines("""
        ($$int for ?int1 in $range)
        ($$int for ?int1 in $stream if $$bool)
        iter($range)
        iter($row)
        reversed($ints)
        map($function, $range)
        filter($function, $row)
        Countdown($small)
        GENERATOR
        GENERATOR
        GENERATOR
    """),
    "range": lines("""
        range($small)
        range(len(@ints[:9]))
        range($step, $small)
        range($small, $step, $step)
        range(@int1, @int1 + $small)
        range(@int1 - $small, @int1)
        range(@int1, @int1 - $small, -1)
        range(max(@int, -4), min(@int, 9))
    """),
}

SIMPLE = lines("""
    !int = $int
    !int $operator= $int
    !int += @ints[$index]
    !int ^= $int
    !int, !int = $int, $int
    !int, !int = $pair
    !int, !int = $span
    !int, *!ints = $ints
    !float $operator= $number
    !float += @floats[$index] * $float
    !number $operator= $number
    !text = (@text + $text)[-20:]
    @ints[$index] = $int
    @ints[$index] $operator= $int
    @ints1[$index1], @ints1[$index2] = @ints1[$index2], @ints1[$index1]
    @floats[$index] = $float
    @floats[$index] $operator= $number
    @grid[$index][$index] $operator= $int
    @grid[$index] = $ints
    @ints.append($int)
    @ints.insert($index, $int)
    @ints.extend($ints[:3])
    @ints.remove($int)
    @ints.reverse()
    @ints.sort()
    @ints.clear()
    @ints[$index:$index] = $ints[:3]
    del @ints[$index]
    !ints += $ints[:3]
    @things.append($anything)
    @things[$index] = $anything
    @texts[$index] = $text
    @cells.append($cell)
    @table[$int] = $int
    @table[$small] $operator= $int
    del @table[$small]
    @groups[$text] = $ints
    @set.add($int)
    @set.discard($small)
    $cell.value = $int
    $cell.value $operator= $int
    $cell.next = $link
    $cell.items = $ints
    $cell.late = $int
    $shape.size = $int
    $cell.bump($int)
    $box.held = $anything
    @queue.appendleft($int)
    @queue.rotate($step)
    @atlas[$pair] = $cell
    @atlas.pop($pair, None)
    !anything, !anything = $anything
    assert $bool or $bool
    print($int, $text)
""")

COMPOUND = OUTERMOST = paragraphs("""
if $bool: BLOCK

if $bool: BLOCK
else: BLOCK

if $bool: BLOCK
elif $bool: BLOCK
else: BLOCK

if $bool:
    raise $error($int)

if @maybe1 is not None:
    !int += @maybe1
    BLOCK

if isinstance(@anything1, Cell):
    @anything1.value += 1
elif isinstance(@anything1, (int, float)):
    !number = @anything1 + 1
else: BLOCK

if $bool:
    ?unseen1 = $int
BLOCK
!int = ?unseen1

for ?int1 in $range: LOOP

for ?int1 in $range: LOOP
else: BLOCK

for !int in $range: LOOP

for ?int1 in range($step, min(len(@ints1), 9) + $index1 % 3):
    !int += @ints1[?int1]
    LOOP

for ?int1 in range(min(len(@ints1), 9)):
    @ints1[$$index] = @ints[$$index] $operator $$int

for ?int1 in range(max(@int, -9), min(@int, 9)):
    if $$bool:
        !int $operator= @ints[?int1 $operator $index]

for ?int1 in range(@int1, @int1 + $small):
    !int ^= ?int1 $operator $int
    LOOP

for ?int1 in range(min(len(@floats1), 9) + $step):
    @floats1[?int1] = @floats[$$index] $operator $$number

for ?int1 in $range:
    for ?int2 in $range:
        !int += @grid[?int1][?int2]
        LOOP

for ?int1 in range(len(@ints1[:9])):
    LOOP
    !int += @ints1[?int1]

for ?int1, ?int2 in enumerate(@ints):
    if ?int1 > 8:
        break
    LOOP

for ?int1, ?float2 in zip($range, $floats): LOOP

for ?int1 in $stream: LOOP

for ?int1 in $stream: LOOP
else: BLOCK

for ?int1, ?int2 in @table.items(): LOOP

for ?anything1 in $things[:5]: LOOP

for ?shape1 in ($shape, $shape): LOOP

for ?cell1 in $cells[:4]: LOOP

for ?text1 in $text[:4]: LOOP

?int1 = 0
while ?int1 < $small and ?int1 < 6:
    ?int1 += 1
    LOOP
else: BLOCK

?int1 = $step
while ?int1 < min(len(@ints1), 9):
    !int += @ints1[$$index]
    ?int1 += 1

?int1 = $small
while True:
    ?int1 -= 1
    if ?int1 < 0 or $$bool:
        break
    LOOP

?link1, ?int2 = $link, 0
while ?link1 is not None and ?int2 < 4:
    !int += ?link1.value
    ?link1, ?int2 = ?link1.next, ?int2 + 1
    LOOP

try: BLOCK
except $caught: BLOCK

try: BLOCK
except $caught: BLOCK
except Exception: BLOCK
else: BLOCK

try: BLOCK
except Trouble as ?unseen1:
    !int += ?unseen1.code

try: BLOCK
except $caught:
    BLOCK
    raise

try: BLOCK
finally: BLOCK

try: BLOCK
except $caught: BLOCK
finally: BLOCK

with Guard($cell, $bool): BLOCK

match $anything:
    case None: BLOCK
    case int(?int1) if ?int1 > 1:
        !int = ?int1
    case Vec(a=0) | (_, 1): BLOCK
    case str() | [_, *_]: BLOCK

match $span:
    case Span(0, ?int1) | Span(?int1, 0): BLOCK
    case (1, 1): BLOCK

if @cell1.next is not None:
    BLOCK
    !int += @cell1.next.value

if isinstance(@anything1, int):
    BLOCK
    !anything = @anything1 * 2

try:
    ?unseen1 = $int
    BLOCK
    del ?unseen1
    BLOCK
finally:
    !int = ?unseen1

try: BLOCK
except $caught as ?unseen1:
    raise Trouble($int) from ?unseen1

?cell1 = Cell($int)
for ?int2 in $range:
    LOOP
    ?cell1 = Cell(?cell1.value + $$int)
!int = ?cell1.value

?cell1 = Cell($int)
try:
    ?cell1.value = $int
    BLOCK
    ?cell1.value += $int
except $caught:
    !int = ?cell1.value
!int ^= ?cell1.value

?unseen1 = echo($int)
next(?unseen1)
for ?int2 in $range:
    !int = ?unseen1.send($$int)
    LOOP
!int = ?unseen1.throw($error)
""")

#: The classes that programs use. The bodies of the `act` methods are generated.
CLASSES = """
import math
import numpy as np
from collections import deque
from dataclasses import dataclass, replace
from enum import Enum
from typing import Generic, NamedTuple, TypeVar

def gather(first, *rest, last=1):
    return first - sum(rest) * last

def echo(total):
    while True:
        try:
            total += yield total
        except LookupError:
            total = -total

class Colour(Enum):
    RED = 1
    GREEN = 2
    BLUE = 3

class Box(Generic[TypeVar("T")]):
    def __init__(self, held):
        self.held = held
    def swap(self, new):
        old, self.held = self.held, new
        return old

@dataclass(frozen=True)
class Vec:
    a: int
    b: float
    def __add__(self, other):
        return Vec(self.a + other.a, self.b + other.b)

class Span(NamedTuple):
    low: int
    high: int

class Cell:
    def __init__(self, value, next=None):
        self.value = value
        self.next = next
        self.items = [value]
    def bump(self, by):
        self.value += by
        return self.value
    @property
    def double(self):
        return self.value * 2

class Base:
    def __init__(self, size):
        self.size = size
    def weight(self):
        return self.size
    def act(self, by):
        METHOD

class Left(Base):
    def act(self, by):
        by = super().act(by)
        METHOD

class Right(Base):
    def __init__(self, size, scale):
        super().__init__(size)
        self.scale = scale
    def weight(self):
        return self.scale * super().weight()

class Trouble(ValueError):
    def __init__(self, code=0):
        self.code = code

class Guard:
    def __init__(self, cell, swallows):
        self.cell, self.swallows = cell, swallows
    def __enter__(self):
        self.cell.value += 1
    def __exit__(self, kind, error, trace):
        self.cell.value -= 2 if kind is None else 3
        return self.swallows

class Countdown:
    def __init__(self, left):
        self.left = left
    def __iter__(self):
        return self
    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left
"""
