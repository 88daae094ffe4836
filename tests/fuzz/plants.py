"""Faults to plant in the compiler and the runtime, to show that the fuzzer would find such a one.

Each is a slip that leaves most programs right.
"""

from typing import NamedTuple


class Plant(NamedTuple):
    #: The kind of program that looks for it, and how many that takes, counting from seed 0.
    kind: str
    programs: int
    #: The module of `unboxed`, some of its text, and what takes the place of that.
    module: str
    right: str
    wrong: str


PLANTS = {
    "a sum that can only pass the lower limit is not checked": Plant(
        "loops", 9, "passes.checks", "ANY[0] <= bounds[0] and ", ""
    ),
    "a remainder is never negative": Plant(
        "loops", 4, "passes.checks", "(0 if a[0] >= 0 else 1 - b[1])", "0"
    ),
    "a guard lets an index equal the length": Plant(
        "loops", 47, "passes.guards", 'compare("lt", *unsigned)', 'compare("le", *unsigned)'
    ),
    "vectors take two lists or arrays never to overlap": Plant(
        "loops",
        107,
        "passes.vectorise.overlap",
        "ops.AND, BOOL, clear, safe",
        "ops.OR, BOOL, clear, safe",
    ),
    "a lane's index may equal the length": Plant(
        "loops",
        127,
        "passes.vectorise.body",
        'compare("lt", *unsigned)',
        'compare("le", *unsigned)',
    ),
    "a total in lanes is not checked for overflow": Plant(
        "loops", 48, "passes.vectorise.body", "> _HARMLESS_BITS:", "> 64:"
    ),
    "the first lane that set a result wins": Plant(
        "loops",
        31,
        "passes.vectorise.carried",
        'ops.REDUCE, INT, lane, attr="max"',
        'ops.REDUCE, INT, lane, attr="min"',
    ),
    "a search is reused although one way to it has written": Plant(
        "tables", 2, "passes.lookups", "first if is_same else", "first if first.result else"
    ),
    "a bit-field spills into its neighbour": Plant(
        "c", 12, "lib.modules.ctypes.records", "& ~mask | bits & mask", "& ~mask | bits"
    ),
    "a share of a parallel loop ignores the range's start": Plant(
        "threads", 3, "lib.parallel", "low = machine.add(low, span.start)", "pass"
    ),
}
