"""The statements of the general grammar."""

from fuzz.notation import lines, paragraphs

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
    !tally += $int
    @tallies[$index] += $int
    $tally.scale = $int
    heapq.heappush(@ints, $int)
    !int = @ints[$index] = $int
    (!int, !int), !ints = $pair, $ints
    assert $bool or $bool
    print($int, $text)
""")

COMPOUND = paragraphs("""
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

match $tree:
    case Fork(Leaf(?int1), _) | Marked(?int1, "a"): BLOCK
    case Leaf(value=1): BLOCK
    case Fork(right=?tree2): BLOCK

match $ints:
    case [?int1, *?ints2] if ?int1 > 0: BLOCK
    case [] | [_, 1]: BLOCK

with counted($cell) as ?int1, contextlib.suppress($error): BLOCK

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

?unseen1 = (@ints[?int2] // $$int for ?int2 in range($small, 8))
for ?int3 in range(5):
    try:
        !int += next(?unseen1, 100)
    except (ArithmeticError, IndexError):
        !int ^= ?int3

?unseen1 = echo($int)
next(?unseen1)
for ?int2 in $range:
    !int = ?unseen1.send($$int)
    LOOP
!int = ?unseen1.throw($error)
""")
