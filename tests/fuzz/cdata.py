"""A grammar of C data: records, unions, bit-fields, arrays and pointers. See `notation.py`.

Each program has its own field types. No NaN is stored, since its bits would show, and no pointer
is overwritten, since ctypes would free what a view still uses.
"""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

PRELUDE = """
import ctypes
from ctypes import POINTER, pointer, sizeof

class Bits(ctypes.$order):
    _fields_ = [
        ("low", ctypes.$unit, $low_width),
        ("middle", ctypes.$unit, $middle_width),
        ("high", ctypes.$unit, $high_width),
    ]

class Inner(ctypes.$order):
    _fields_ = [("tag", ctypes.$first), ("value", ctypes.$second), ("real", ctypes.$real)]

class Either(ctypes.Union):
    _fields_ = [
        ("whole", ctypes.c_int64),
        ("part", ctypes.$second),
        ("octets", ctypes.c_uint8 * 8),
        ("halves", ctypes.c_int16 * 4),
        ("real", ctypes.$real),
        ("bits", Bits),
    ]

Items = ctypes.$item * 5

Inners = Inner * 37

class Record(ctypes.Structure):
    $packing
    _fields_ = [
        ("count", ctypes.$first),
        ("inner", Inner),
        ("items", Items),
        ("either", Either),
        ("flag", ctypes.c_bool),
        ("name", ctypes.c_char * 3),
    ]
    def bump(self, by):
        self.count += by
        return self.count

class Node(ctypes.Structure):
    pass
Node._fields_ = [("value", ctypes.$first), ("next", POINTER(Node))]

def chain(*values):
    head = Node(values[0])
    for value in values[1:]:
        head = Node(value, pointer(head))
    return head

def inners_from(start, step):
    inners = Inners()
    for at in range(37):
        inners[at] = Inner(start ^ at, at * step, at * 0.25)
    return inners
"""

_WHOLE = [f"c_{sign}int{bits}" for bits in (8, 16, 32) for sign in ("", "u")] + ["c_int64"]
SETTINGS = {
    **dict.fromkeys(("first", "second", "item", "unit"), _WHOLE),
    "real": ["c_float", "c_double"],
    "order": ["Structure", "Structure", "BigEndianStructure"],
    "packing": ["pass", "pass", "_pack_, _layout_ = 1, 'ms'", "_pack_, _layout_ = 2, 'ms'"],
    "low_width": ["1", "3", "7"],
    "middle_width": ["1", "4", "8"],
    "high_width": ["2", "5", "8"],
}

LITERALS = {
    **{k: grammar.LITERALS[k] for k in ("bool", "small", "operator", "relation", "index", "error")},
    "bits": ["Bits()", "Bits($int, $int, $int)"],
    "inner": ["Inner(value=$int)", "Inner($int, $int, $float)"],
    "either": ["Either(part=$int)", "Either($int)"],
    "items": ["Items($int)", "Items($int, $int, $int, $int, $int)"],
    "record": ["Record()", "Record($int, $inner, $items, $either)"],
    "inners": ["inners_from($int, $small)"],
    "pointer": ["pointer($inner)"],
    "node": ["chain($int, $int, $int)"],
    "member": ["low", "middle", "high"],
}
ARGUMENTS = "int float bool bits inner either items record inners".split()
VARIABLES = [*ARGUMENTS, "pointer", "node"]
ALWAYS = ["int", "bool", "record"]
ALIASES = {kind: ["{}"] for kind in ("bits", "inner", "either", "items", "record", "inners")}
IS_FLAT = False

EXPRESSIONS = {
    "int": lines("""
        ($int $operator $int)
        ($int ^ $int)
        ($int >> $small)
        ($int if $bool else $int)
        $bits.$member
        $bits.$member
        $inner.tag
        $inner.value
        $either.whole
        $either.part
        $either.octets[$index]
        $either.halves[$index]
        $items[$index]
        $record.count
        $record.inner.value
        $record.items[$index]
        $record.either.bits.$member
        $record.either.part
        $record.bump($int)
        len($record.name)
        sum($items)
        max($items[$index:], default=0)
        bytes($record)[$index]
        sizeof($record)
        $pointer[0].tag
        $pointer.contents.value
        $node.value
        $node.next[0].value
        ctypes.$item($int).value
        ctypes.cast($items, POINTER(ctypes.c_uint8))[$small % 5]
        CALL
    """),
    "index": ["@int", "(@int & 3)", "(@int % 5 - 2)", "$small"],
    "float": ["$inner.real", "$record.inner.real", "float($int)", "($float * 0.5)", "(-$float)"],
    "bool": lines("""
        ($int $relation $int)
        ($int $relation $small)
        ($either.real $relation $float)
        (bytes($either) == bytes($either))
        $record.flag
        bool($node.next)
        (not $bool)
    """),
    "bits": ["$either.bits", "Bits.from_buffer_copy($either)", "Bits.from_buffer(@either)", "CALL"],
    "inner": lines("""
        $record.inner
        @inners[$index]
        $pointer.contents
        Inner.from_buffer_copy($inner)
        ($inner if $bool else $inner)
        CALL
    """),
    "either": lines("""
        $record.either
        Either.from_buffer_copy(bytes([$int & 255, $int & 255]) * 5, $small)
        Either.from_buffer(@either)
        CALL
    """),
    "items": ["$record.items", "Items(*$items[::-1])", "Items.from_buffer_copy($items)", "CALL"],
    "record": ["Record.from_buffer_copy($record)", "($record if $bool else $record)", "CALL"],
    "pointer": ["($pointer if $bool else $pointer)", "ctypes.cast(@inners, POINTER(Inner))"],
    "node": ["Node($int, pointer($node))", "$node.next.contents", "CALL"],
}

SIMPLE = lines("""
    !int $operator= $int
    $bits.$member = $int
    $bits.$member $operator= $int
    $inner.tag = $int
    $inner.value $operator= $int
    $inner.real = $float
    $either.whole = $int
    $either.part ^= $int
    $either.real = $float
    $either.octets[$index] = $int
    $either.halves[$index] += $int
    $either.bits = $bits
    $items[$index] = $int
    $items[1:3] = [$int, $int]
    $items[::-1] = $items[:]
    @record.count = $int
    @record.inner = $inner
    @record.inner.value = $int
    @record.items = $items
    @record.items[$index] $operator= $int
    @record.either = $either
    @record.either.bits.$member = $int
    @record.either.halves[$index] = $int
    @record.flag = $int
    @record.name = b"abcd"[:$small]
    @record1.inner, @record2.inner = @record2.inner, @record1.inner
    @inners[$index] = $inner
    $pointer[0].value = $int
    $pointer[0] = $inner
    $node.value += $int
    ctypes.memset($items, $int & 255, $small)
    ctypes.memmove($items, $either.octets, $small)
""")

COMPOUND = OUTERMOST = paragraphs("""
if $bool: BLOCK

if $bool: BLOCK
else: BLOCK

for ?int1 in range($small): LOOP

for ?int1 in $items: LOOP

for ?int1 in range(@int % 4, 36 + @int % 3):
    @inners[?int1].value = @inners[?int1 - $small].tag $operator $$int

for ?inner1 in @inners:
    if $$bool:
        ?inner1.tag = $$int
    !int += ?inner1.value

?inner1 = @record1.inner
@record1.inner = $inner
BLOCK

?node1 = $node
while ?node1.next:
    !int ^= ?node1.value
    ?node1 = ?node1.next.contents
BLOCK

try: BLOCK
except IndexError: BLOCK
""")
