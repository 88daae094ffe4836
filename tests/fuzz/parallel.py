"""A grammar of `prange` loops, over the expressions of `kernels.py`. See `notation.py`.

Each loop writes only to what it has just made, and hands that on when it has ended, so nothing
shows which later turns had run when one raised. Totals are of ints, whose order does not matter.
"""

from fuzz import kernels
from fuzz.notation import lines, paragraphs

LITERALS = {
    **kernels.LITERALS,
    "built": ["[0]"],
    "total": ["+", "-"],
    "order_test": ["<", "<=", ">", ">="],
}
SETTINGS, ALIASES, ARGUMENTS = kernels.SETTINGS, kernels.ALIASES, kernels.ARGUMENTS
VARIABLES, ALWAYS, IS_FLAT = kernels.VARIABLES, kernels.ALWAYS, True
PRELUDE, SIMPLE, COMPOUND = kernels.PRELUDE, kernels.SIMPLE, kernels.COMPOUND

EXPRESSIONS = {
    **kernels.EXPRESSIONS,
    "range": lines("""
        prange(len(@ints))
        prange($small, 66 + @int % 9)
        prange(@int % 5 - 30, 40)
        prange(@int % 3, 70, 2)
        prange(70, @int % 9, -3)
        prange(@int % 4)
    """),
    "built": lines("""
        [$int] * (@turn % 5)
        [$int, len(str($int))]
        sorted({$int, $int, @turn})
        list({k % 3: k + $int for k in range(@turn % 9)}.values())
        (@ints[:@turn] + [$int])
        [k ^ @turn for k in prange(@turn % 6)]
        ($built if $bool else $built)
    """),
}

OUTERMOST = paragraphs("""
total, bits = @int % 1009, @int
for ?turn1 in $range:
    total $total= $$int % 1009
    if $$bool:
        bits ^= $$int
!int, !int = total, bits

least, most = $int, $float
for ?turn1 in $range:
    least = min(least, $$int)
    most = max(most, $$float)
!int, !float = least, most

best, where, last = $int, -1, -1
for ?turn1 in $range:
    score = $$int
    if score $order_test best:
        best, where = score, ?turn1
    if $$bool:
        continue
    last = $$int
!int, !int, !int = best, where, last

rows = [[0]] * 80
for ?turn1 in $range:
    rows[?turn1] = $$built
    if $$bool:
        rows[?turn1] = rows[?turn1] + $$built
!int = sum(sum(row) % 1009 for row in rows)

cells = np.zeros((80, 3))
for ?turn1 in $range:
    for column in prange(3):
        cells[?turn1, column] += $$float
!float = float(cells[20, 1])

counts = [0] * 7
for ?turn1 in $range:
    counts[(?turn1 + $$int) % 7] += 1
!int = counts[0] - counts[3]

joined, errors = [0], 0
for ?turn1 in $range:
    try:
        joined += $$built
    except (LookupError, ZeroDivisionError):
        errors += 1
!int, !int = joined[len(joined) // 2], errors

!int = sum(len($$built) for ?turn1 in $range if $$bool)

!int = max(($$int for ?turn1 in $range if $$bool), default=0)

!int = sum([$$int % 1009 for ?turn1 in $range if $$bool][::3])
""")
