"""The general grammar, bent towards dicts and sets: one key is sought again and again, while the
table, or one that may be the same, is changed in between."""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

SETTINGS, ALIASES, ARGUMENTS = grammar.SETTINGS, grammar.ALIASES, grammar.ARGUMENTS
PRELUDE, VARIABLES, IS_FLAT = grammar.PRELUDE, grammar.VARIABLES, False

ALWAYS = ["int", "bool", "table"]
LITERALS = grammar.LITERALS | {
    "table": [*grammar.LITERALS["table"], "{k * $int % 97: k for k in range($small * 9 + 1)}"],
}
EXPRESSIONS = grammar.EXPRESSIONS

_CHANGES = lines("""
    @table[@int] = $int
    @table.pop(@int, 0)
    @table.setdefault(@int, $small)
    @table.popitem()
    @table.clear()
    @table.update({@int: 1, $small: 2})
    @table1[@int2] = @table1.get(@int2, 0) + 1
    @table1[@int2] = @table1.pop(@int2, $small)
    @table1[@int2] = @table1.get(@int2, 0) ^ @table.pop(@int, 1)
    @table[@int] ^= @table.setdefault(@int, 3)
    @set.symmetric_difference_update([@int])
    @set.discard(@int)
""")
SIMPLE = grammar.SIMPLE + 4 * _CHANGES

COMPOUND = OUTERMOST = grammar.COMPOUND + 5 * paragraphs("""
if @int1 in @table2:
    BLOCK
    !int ^= @table2[@int1]

if @int1 not in @table2:
    BLOCK
    @table2[@int1] = $int
else:
    @table2[@int1] ^= 1

!int ^= @table2.get(@int1, 5)
if $bool: BLOCK
@table2[@int1] = $int

for !int1 in range(-3, $small * 9, $small + 1):
    ?int3 = @table2.get(!int1, 0)
    LOOP
    @table2[!int1] = ?int3 ^ 1

try:
    !int ^= @table2[@int1]
    BLOCK
except KeyError:
    @table2[@int1] = $small
!int ^= @table2.get(@int1, 7)

if @int1 not in @set2:
    BLOCK
    @set2.add(@int1)

?unseen1 = defaultdict(int, @table)
for ?int2 in range($small * 4):
    ?unseen1[$$int & 15] += 1
    ?unseen1.pop(?int2, 0)
!table = dict(?unseen1)
""")
