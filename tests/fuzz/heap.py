"""The general grammar, bent towards the collector: old objects that come to hold young ones.

The stress collector gives each object memory of its own. `churn` makes the usual one collect, and
then fill the lines that it has freed.
"""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

SETTINGS, ALIASES, ARGUMENTS = grammar.SETTINGS, grammar.ALIASES, grammar.ARGUMENTS
PRELUDE, LITERALS, VARIABLES, IS_FLAT = grammar.PRELUDE, grammar.LITERALS, grammar.VARIABLES, False
ALWAYS = ["int", "bool", "cell", "link", "cells", "ints"]
EXPRESSIONS = grammar.EXPRESSIONS | {
    "cell": [*grammar.EXPRESSIONS["cell"], "Cell(churn($int), $link)", "Cell($int, $cell)"],
}

SIMPLE = grammar.SIMPLE + 3 * lines("""
    !int ^= churn($int)
    !int ^= churn($int)
    @cell.next = Cell($int, $link)
    @cell.items = [$int, $int]
    regrow(@cell, $small)
    regrow(@cell, $small)
    @cell.items.append(churn($int))
    @cell1.next, !link = None, @cell1.next
    @cells[$index] = Cell($int)
    @cells.extend([Cell($int), $cell])
    @cells[:1] = [Cell($int)]
    @grid.insert(0, [$int] * $small)
    @texts.append(str($int) * $small)
    @groups[str($int)] = [$int]
""")

COMPOUND = OUTERMOST = grammar.COMPOUND + 4 * paragraphs("""
for ?int1 in range(3):
    @cell1.next = Cell(churn(?int1), @cell1.next)
    LOOP

?link1, @cell1.next = @cell1.next, None
BLOCK
@cell1.next = Cell(churn($int), ?link1)

!int ^= churn($int)
@cells[-1:] = [$cell, Cell($int)]
BLOCK
!int ^= churn($int)

regrow(@cell1, 2)
BLOCK
regrow(@cell1, $small)

?ints1 = @cell1.items
try:
    @cell1.items = [churn($int)]
    BLOCK
    raise $error($int)
except Exception:
    @cell.items = ?ints1

?cells1 = [Cell($$int) for ?int2 in range(3)]
BLOCK
?cells1[$small % 3] = Cell(churn($int))
!int ^= churn($int)
!int = sum(cell.value % 1009 + len(cell.items) for cell in ?cells1)

?ints1 = list(range($small * 20))
!int ^= churn($int)
BLOCK
!int = sum(item % 1009 for item in ?ints1)
""")
