"""Every operation, with its effects. Passes ask for these, and keep no lists of names."""

from __future__ import annotations

from dataclasses import dataclass

# Effects are bits in a plain int, because passes test them for every instruction.
PURE = 0
GUARDED = 1  # is defined only where the checks before it have passed
READS = 2
WRITES = 4
FAILS = 8
COLLECTS = 16


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    #: How many operands it takes, or None for any number.
    arity: int | None
    effects: int = PURE
    #: How many edges leave it, or None if it does not end its block.
    edges: int | None = None
    #: "upper" or "lower" if it may appear at only that level.
    level: str = ""

    def __repr__(self) -> str:
        return self.name


BY_NAME: dict[str, Op] = {}


def _op(
    name: str, arity: int | None, effects: int = PURE, edges: int | None = None, level: str = ""
) -> Op:
    BY_NAME[name] = Op(name, arity, effects, edges, level)
    return BY_NAME[name]


# Machine arithmetic, which follows the operands' type. Integers wrap. With [fast], floats may be
# reassociated and fused.
ADD, SUB, MUL = _op("add", 2), _op("sub", 2), _op("mul", 2)
DIV, REM = _op("div", 2, GUARDED), _op("rem", 2, GUARDED)  # integers round towards zero
AND, OR, XOR = _op("and", 2), _op("or", 2), _op("xor", 2)
SHL, SHR = _op("shl", 2), _op("shr", 2)
NEG = _op("neg", 1)
SCALE = _op("scale", 2)  # a product of floats that is zero whenever its first operand is
COMPARE = _op("compare", 2)  # [lt le gt ge eq ne]
SELECT = _op("select", 3)  # [unpredictable] if a branch would often be guessed wrong
CAST = _op("cast", 1)  # keeps the value; a float that does not fit gives any int
BITCAST = _op("bitcast", 1)  # keeps the bits
INTRINSIC = _op("intrinsic", None)  # [an LLVM intrinsic, such as sqrt]
TARGET_INTRINSIC = _op("target_intrinsic", None, READS | WRITES)  # [one that some targets have]
OVERFLOWS = _op("overflows", 2)  # [add sub mul]
FASTMATH = _op("fastmath", 0, level="upper")  # whether the code that called this one is `fastmath`
LOOSEN = _op("loosen", 1, level="upper")  # a call's result, until inlining shows what computes it
EXACT = _op("exact", 2)  # [add sub mul] on ints whose result is known to fit

# Checks.
CHECKED = _op("checked", 2, FAILS)  # [add sub mul] on ints, or IntegerOverflow
INDEX = _op("index", 2, FAILS)  # [fault] a Python index and a length give a position
CHECK = _op("check", 1, FAILS)  # [fault] fails unless its operand is true

# Inline values and unions.
MAKE = _op("make", None)
EXTRACT = _op("extract", 1)  # [field]
IS = _op("is", 1)  # [type] whether a union holds one of that type's members
CONVERT = _op("convert", 1, GUARDED | COLLECTS, level="upper")  # to a wider or a narrower type
WRAP = _op("wrap", 1)  # a member, or a union of boxed members, as a union
UNWRAP = _op("unwrap", 1, GUARDED)

# Objects and sequences.
NEW = _op("new", 0, COLLECTS | FAILS)
NEW_ITEMS = _op("new_items", 1, COLLECTS | FAILS)
GET = _op("get", 1, READS)  # [field]
SET = _op("set", 2, WRITES)  # [field]
KIND = _op("kind", 0)  # [a boxed type] the number that its objects have in their headers
LENGTH = _op("length", 1)
GET_ITEM = _op("get_item", 2, READS | GUARDED)
SET_ITEM = _op("set_item", 3, WRITES)
COPY_ITEMS = _op("copy_items", 5, READS | WRITES)  # target, at, source, from, count; may overlap
CLEAR_ITEMS = _op("clear_items", 3, WRITES)  # sequence, from, count

# Raw memory. The last operand is the owner, which stays alive until then.
OFFSET = _op("offset", 2)  # [anywhere] if the result may lie outside the object
CAST_SPACE = _op("cast_space", 1)  # [buffer, if it is one's] the only way to another space
LOAD = _op("load", 2, READS | GUARDED)  # [region]
STORE = _op("store", 3, WRITES)  # [region]
ATOMIC = _op("atomic", None, READS | WRITES)  # [see ATOMICS] address, *values, owner; the old value
LOAD_LONG = _op("load_long", 2, READS | GUARDED)  # C's `long double`, rounded to a float
STORE_LONG = _op("store_long", 3, WRITES)
SYMBOL = _op("symbol", 0)  # [a named import, or a Python object]
CONTEXT = _op("context", 0)
SCRATCH = _op("scratch", 0, READS)  # [size] bytes on the stack, for a C function to fill
KEEP = _op("keep", 1, WRITES)  # keeps its operand alive until here

# Vectors. Arithmetic takes them too. An address is the first lane's, or a vector of all of them.
SPLAT = _op("splat", 1)
SHUFFLE = _op("shuffle", 2)  # [the lane of either operand that each lane takes]
GET_LANE = _op("get_lane", 2, GUARDED)  # vector, position
SET_LANE = _op("set_lane", 3, GUARDED)  # vector, position, value; gives a new vector
REDUCE = _op("reduce", 1)  # [add mul min max and or xor]; floats fold in halves, and keep a NaN
LOAD_LANES = _op("load_lanes", 3, READS | GUARDED)  # [region] address, mask, owner; zero if masked
STORE_LANES = _op("store_lanes", 4, WRITES)  # [region] address, value, mask, owner; the last wins
# Like those two, but the active lanes lie next to each other in memory.
EXPAND = _op("expand", 3, READS | GUARDED)
COMPRESS = _op("compress", 4, WRITES)
MASKED = (LOAD_LANES, STORE_LANES, EXPAND, COMPRESS)
# [region] address, vector, owner. Stores past the caches, at a multiple of 64. A fence must follow.
STREAM = _op("stream", 3, WRITES)

#: How many values each kind of `atomic` takes. It is sequentially consistent, or as "add.relaxed"
#: orders no other access.
ATOMICS = {
    **dict.fromkeys(("add", "sub", "min", "max", "and", "or", "xor", "exchange", "store"), 1),
    "load": 0,
    "compare_exchange": 2,
}

CALL = _op("call", None, READS | WRITES | FAILS | COLLECTS)  # [function], which refines these
CALL_C = _op("call_c", None, READS | WRITES)  # [variadic, or a prototype] its address first
CALL_MATH = _op("call_math", None)  # [name] a C function of its operands alone
CAUGHT = _op("caught", 0, READS | WRITES)  # the exception that led to this handler

JUMP = _op("jump", 0, edges=1)  # [the kind of loop that it closes, if that needs no poll here]
BRANCH = _op("branch", 1, edges=2)  # [rarely] if the condition seldom holds
TRY = _op("try", 0, edges=2)  # goes to the first block; the second is a handler from here on
YIELD = _op("yield", 1, edges=1, level="upper")
RETURN = _op("return", 1, edges=0)
RAISE = _op("raise", 1, FAILS | WRITES, edges=0)  # [whether it starts a new traceback]
FAIL = _op("fail", 0, FAILS, edges=0)  # [fault]
UNREACHABLE = _op("unreachable", 0, edges=0)

POLL = _op("poll", 1, FAILS)  # counts its operand's worth of work, and now and then checks signals
CHECK_STACK = _op("check_stack", 0, FAILS, level="lower")
BARRIER = _op("barrier", 1, READS | WRITES, level="lower")
ROOTS = _op("roots", None, WRITES, level="lower")  # what is live across the next instruction
