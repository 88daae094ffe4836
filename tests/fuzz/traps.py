"""Short statements in which the condition for some optimisation holds, or only nearly does.

The other grammars can write all of these, but seldom do.
"""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

SETTINGS, ALIASES, PRELUDE, IS_FLAT = grammar.SETTINGS, grammar.ALIASES, grammar.PRELUDE, False
ALWAYS = ["int", "bool", "ints"]
ARGUMENTS = [*ALWAYS, "float"]
VARIABLES = [*ARGUMENTS, "cell", "number", "maybe"]
LITERALS = grammar.LITERALS
EXPRESSIONS = {
    "int": lines("""
        (@int % ((@int & 7) + 1))
        (@int // ((@int & 7) + 1))
        ((@int & 7) - $small)
        (@int % 5 - $small)
        (@int >> 61)
        (@int // $step)
        (@int % $step)
        (@int * @int % ((@int & 63) + 1))
        (@int << ($int & 63) >> $small)
        (-$int)
        abs($int)
        ($int $operator $int)
        ($int & $int)
        (@maybe or $small)
        (@int $operator $small if @bool else @int)
        (@int1 $operator @int if @int1 $relation @int else @int1)
        min(@int, $small)
        max(@int, -$small)
        @ints[$int]
        len(@ints)
    """),
    "bool": lines("""
        ($int $relation $small)
        ($int $relation len(@ints))
        ($int $relation $int)
        (not $float $relation $float)
        ($number $relation $number)
        ($bool and $bool)
    """),
    "float": lines("""
        (@float $operator 0.0)
        (0.0 $operator @float)
        (@float $operator $int)
        (@float1 - @float1)
        (@float / $step)
        (-$float)
        max($float, $float)
    """),
    "number": lines("""
        (@number $operator $int)
        (@number $operator $float)
        ($int if $bool else $float)
        min($number, $number)
    """),
}

SIMPLE = lines("""
    @ints[$int] = $int
    @ints[$index] ^= $int
    @ints.append($int)
    @ints.pop()
    @cell.value ^= $int
    !int //= @int
    !int = @int % ((@int & 7) + 1)
    !number += $number
""")

COMPOUND = OUTERMOST = paragraphs("""
if @int1 $relation len(@ints2):
    !int ^= @ints2[@int1]
    BLOCK

if -$small <= @int1 < $small:
    @ints[@int1] ^= 1
    BLOCK

for ?int1 in range(-$small, len(@ints2)):
    !int ^= @ints2[?int1]
    LOOP

for ?int1 in range(len(@ints2)):
    @ints2[?int1] ^= @ints[$index] & 255

for ?int1 in range($small * 3):
    @ints[?int1] = (@ints[$index] & 255) + ?int1
    LOOP

for ?int1 in range($small):
    @cell.value = (@cell.value & 255) + ?int1
    LOOP

?cell1 = Cell(@int)
try:
    ?cell1.value = $int
    !int //= @int
    ?cell1.value = $int
    !int ^= @ints[@int]
except $caught:
    !int ^= ?cell1.value

try:
    !int ^= @ints[@int]
except $caught:
    BLOCK
!int ^= @ints[@int]

try:
    try:
        !int //= @int
    except $caught:
        BLOCK
    else:
        !int ^= @ints[@int]
except $caught:
    !int ^= 2

try:
    !int ^= @ints[@int]
except IndexError:
    return None
!int ^= @ints[@int - $small]

for ?int1 in range($int & 15, $small - 3, -$small - 1):
    if ?int1 $relation $small:
        !int ^= @ints[?int1 - $small]
    LOOP

?int1 = $small
while ?int1 < len(@ints2) < 20:
    !int ^= @ints2[?int1]
    ?int1 += $small + 1
    LOOP
""")
