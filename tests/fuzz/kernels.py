"""A second grammar, of long counted loops over numbers: those that are versioned and vectorised.

See `notation.py`. A `turn` is a loop's counter. Sequences hold about 70 items,
of which one may be out of the ordinary, so that a check fails in the middle of a loop.
"""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

PRELUDE = grammar.PRELUDE

_ITEMS = "for k in range($size)"
_WHOLE = f"[$int if k == $place else (k * $stride + $small) % $modulus - $small {_ITEMS}]"
_REAL = f"[$float if k == $place else k * $stride % $modulus * 0.37 - $small {_ITEMS}]"

LITERALS = {
    **{kind: grammar.LITERALS[kind] for kind in ("bool", "small", "operator", "relation", "error")},
    "size": ["72", "72", "72", "72", "72", "71", "80", "41", "19"],
    "place": ["0", "7", "15", "16", "23", "31", "32", "40", "63", "70", "71"],
    "stray": ["$int", "$int", "71", "72", "72", "-72", "-73"],
    "stride": ["1", "7", "37", "101"],
    "modulus": ["5", "23", "67", "1009"],
    "divisor": ["2", "3", "7", "16", "-2", "-5", "1000003"],
    "index": ["0", "1", "-1", "20"],
    "range": ["range(64)"],
    "item": ["$small"],
    "ints": [_WHOLE],
    "floats": [_REAL],
    "order": [f"[$stray if k == $place else k * $stride % 70 - $small {_ITEMS}]"],
    "points": [f"[Vec(k * $stride % $modulus, k * $float) {_ITEMS}]"],
    "counts": [f"np.array({_WHOLE} * 2).astype($whole_type)$view"],
    "array": [f"np.array({_REAL} * 2).astype($real_type)$view"],
}
#: These are chosen once for a program, so that all of its calls have the same types.
SETTINGS = {
    "whole_type": ["'int64'", "'int64'", "'int32'", "'uint8'", "'int16'", "'uint64'"],
    "real_type": ["'float64'", "'float64'", "'float32'"],
    "view": ["[:72]", "[:72]", "[:72]", "[::2]", "[::-2]"],
}
#: How a second argument may share memory with the first.
ALIASES = {
    **{kind: ["{}"] for kind in ("ints", "floats", "order", "points")},
    **{kind: ["{}", "{}[1:]", "{}[3:]", "{}[17:]"] for kind in ("counts", "array")},
}

ARGUMENTS = "int float bool ints floats order points counts array".split()
VARIABLES = ARGUMENTS
ALWAYS = ["int", "bool"]
IS_FLAT = True

EXPRESSIONS = {
    "int": lines("""
        @turn
        @turn
        @ints[$index]
        @ints[$index]
        @ints[@turn]
        @ints[@turn]
        @ints1[@turn * 3 % len(@ints1)]
        @order[@turn]
        @ints[@order[@turn]]
        @points[$index].a
        int(@counts[$index])
        ($int $operator $int)
        ($int $operator $int)
        ($int // $divisor)
        ($int % $divisor)
        ($int // $int)
        ($int % $int)
        ($int * $int % 1000003)
        ($int & $int)
        ($int ^ $int)
        ($int >> $small)
        ($int << $small)
        ($int << ($int & 63))
        (-$int)
        abs($int)
        min($int, $int)
        max($int, $int)
        int($float)
        ($int if $bool else $int)
        ($int + $bool)
    """),
    "float": lines("""
        @floats[$index]
        @floats[@turn]
        @floats[@turn]
        @floats[@order[@turn]]
        @points[$index].b
        float(@array[$index])
        ($float $operator $float)
        ($float $operator $int)
        ($float / $float)
        ($int / $int)
        float($int)
        (-$float)
        abs($float)
        min($float, $float)
        max($float, $float)
        math.sqrt($float)
        ($float if $bool else $float)
    """),
    "item": lines("""
        @array[$index]
        @array[@turn]
        @counts[$index]
        @counts[@turn]
        ($item $operator $item)
        (@array[$index] / $item)
        (@counts[$index] // $item)
        (@counts[$index] & @counts[$index])
        abs($item)
    """),
    "bool": lines("""
        ($int $relation $int)
        ($int $relation $small)
        (@turn $relation $place)
        (@turn % 3 == 0)
        ($float $relation $float)
        ($int $relation $float)
        ($item $relation $item)
        (not $bool)
        ($bool and $bool)
        ($bool or $bool)
    """),
    "index": lines("""
        @turn
        @turn
        @turn
        (@turn + 1)
        (@turn - 1)
        (@turn + $small)
        (@turn - $place)
        (@turn + @int)
        (@turn * 2)
        (@turn // 2)
        (@turn % 7)
        (-@turn)
        (70 - @turn)
        @order[@turn]
        @int
    """),
    "range": lines("""
        range(len(@ints))
        range(len(@floats))
        range(len(@array))
        range(len(@counts))
        range(len(@points))
        range(1, len(@ints) - 1)
        range(@int % 5 - 3, len(@array))
        range(@int % 5 - 3, len(@counts))
        range($small, 66 + @int % 9)
        range(35 + @int % 3)
        range(@int % 5 - 30, 40)
        range(@int % 3, 70, 2)
        range(68 + @int % 5, -1, -1)
        range(70, @int % 9, -3)
        reversed(range(60 + @int % 13))
    """),
}

SIMPLE = lines("""
    !int += $int
    !int += $int
    !int -= $int
    !int ^= $int
    !int |= $int
    !int += 1
    !int1 = max(!int1, $int)
    !int1 = min(!int1, $int)
    !int1 = !int1 * 3 % 1009 + $int
    !int1 = !int1 & $int
    !int = $int
    !int = @turn
    !float = $float
    !bool = $bool
    !float += $float
    !float1 = max(!float1, $float)
    @ints[$index] = $int
    @ints[@turn] = $int
    @ints[$index] $operator= $int
    @floats[$index] = $float
    @floats[@turn] $operator= $float
    @order[$index] = $index
    @array[$index] = max($item, $small)
    @floats[$index] = $float if $bool else float($small)
    @points[$index] = Vec($int, $float)
    @points1[@turn] = @points1[$index] + @points[@turn]
    @array[$index] = $item
    @array[@turn] $operator= $float
    @counts[$index] = $int
    @counts[$index] $operator= @counts[$index]
""")

COMPOUND = paragraphs("""
if $bool: BLOCK

if $bool: BLOCK
else: BLOCK

if $bool: BLOCK
elif $bool: BLOCK

if $bool:
    raise $error($int)

if (?int1 := $int) > !int1:
    !int1, !int = ?int1, @turn

?float1 = @floats[@turn]
@floats[$index] = ?float1 - !float2
!float2 = ?float1

@floats1[@turn + 1] += $float
@floats1[@turn] += $float

@array1[@turn - 1] += @array[@turn]
@array1[@turn] -= $item
@array1[@turn + 1] += @array[@turn]

@counts1[@turn + 1] += @counts[@turn]
@counts1[@turn - 1] ^= @counts[@turn]

?int1 = $int
BLOCK

?float1 = $float
BLOCK
""")

#: Each statement of `main` is one of these.
OUTERMOST = paragraphs("""
for ?turn1 in $range: LOOP

for ?turn1 in $range: LOOP

for ?turn1 in $range: LOOP

for ?turn1 in $range: LOOP
else:
    !int += 1

for ?turn1, ?int2 in enumerate(@ints): LOOP

for ?turn1, (?float2, ?float3) in enumerate(zip(@floats, @floats)): LOOP

for ?int2 in range(3):
    for ?turn1 in $range: LOOP

?turn1 = @int % 4
while ?turn1 < len(@ints) - 1:
    ?turn1 += 1
    LOOP

?turn1 = 66 + @int % 7
while ?turn1 >= $small:
    ?turn1 -= 1 + @bool
    LOOP

?turn1 = @int % 4
while ?turn1 + 2 <= len(@floats) and ?turn1 != 69:
    ?turn1 += 1
    LOOP

?turn1 = @int % 4
while True:
    BLOCK
    ?turn1 += 2
    if ?turn1 > $size - 3:
        break

for ?int2 in reversed(@ints):
    !int += ?int2

?int2 = @int % 3
for ?turn1 in $range:
    if $bool:
        @floats[?int2] = $float
        ?int2 += 1
!int = ?int2

?int2 = @int % 3
for ?turn1 in $range:
    if $bool:
        @counts[@turn] = @ints[?int2]
        ?int2 += 1

!ints = [$$int for ?turn1 in $range if $$bool] + @ints

!int = sum($$int for ?turn1 in $range if $$bool)

!bool = any($$bool for ?turn1 in $range)

!int = max($$int for ?turn1 in $range)

!ints = [$$int for ?turn1 in $range]

!floats = [$$float for ?turn1 in $range]
""")
