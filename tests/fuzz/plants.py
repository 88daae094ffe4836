"""Faults to plant in the compiler and the runtime, to show that the fuzzer would find such a one.

Each is a slip that leaves most programs right.
"""

from typing import NamedTuple


class Plant(NamedTuple):
    #: The kind of program that looks for it, and how many that takes, counting from seed 0.
    #: The tests leave out one whose count is 0, which means that it is not known.
    kind: str
    programs: int
    #: The module of `unboxed`, some of its text, and what takes the place of that.
    module: str
    right: str
    wrong: str


PLANTS = {
    "a subtraction from a constant is turned round": Plant(
        "general", 3, "ir.fold", 'and name != "sub":', 'and (name != "sub" or a is not b):'
    ),
    "blocks with different handlers are merged": Plant(
        "traps", 31, "passes.simplify", " or following.handler is not block.handler", ""
    ),
    "a handler sees an object's fields as they were at its try": Plant(
        "traps",
        1,
        "passes.scalarise",
        "return not _read_by_handler(self.accesses[group[0]])",
        "return True",
    ),
    "an object that is stored in another does not escape": Plant(
        "general", 16, "passes.scalarise", "self.escaped.update(instr.args[1:])", "pass"
    ),
    "inlined code loses its caller's handler": Plant(
        "general",
        22,
        "passes.inline",
        "[call.type])\n",
        "[call.type]); copies[-1].handler = None\n",
    ),
    "a generator that has raised may be resumed": Plant(
        "general", 28, "passes.generators", "if not stands_in:", "if False:"
    ),
    "a sum that can only pass the lower limit is not checked": Plant(
        "loops", 9, "passes.checks", "ANY[0] <= bounds[0] and ", ""
    ),
    "a negative index below the length is taken as it is": Plant(
        "traps", 10, "passes.checks", "ops.INDEX if a[0] >= 0 and ", "ops.INDEX if "
    ),
    "a remainder never has its largest value": Plant(
        "traps", 0, "passes.checks", "1 - b[1]), b[1] - 1", "1 - b[1]), b[1] - 2"
    ),
    "the overflow of an arm that was not chosen counts": Plant(
        "traps", 55, "passes.selects", "ops.OR, BOOL, fits, is_skipped", "ops.OR, BOOL, fits, fits"
    ),
    "a guard lets an index equal the length": Plant(
        "loops", 47, "passes.guards", 'compare("lt", *unsigned)', 'compare("le", *unsigned)'
    ),
    "an item is read once although the loop writes its list": Plant(
        "traps",
        1,
        "passes.guards",
        "is_checked and place_of(instr) not in self.writes",
        "is_checked",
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
    "what only a handler needs is no root": Plant(
        "heap", 57, "passes.roots", "live | if_failed", "set(live)"
    ),
    "what is read from a mutable object is no root": Plant(
        "heap", 3, "passes.roots", " and owner.frozen", ""
    ),
    "an object stays young across a collection": Plant(
        "heap",
        57,
        "passes.barriers",
        "{instr} if instr.op in (ops.NEW, ops.NEW_ITEMS) else set()",
        "{instr} if instr.op in (ops.NEW, ops.NEW_ITEMS) else unwatched",
    ),
    "storing an item needs no barrier": Plant(
        "heap", 3, "passes.barriers", "ops.SET, ops.SET_ITEM, ", "ops.SET, "
    ),
    "an object is remembered only once": Plant(
        "heap",
        3,
        "runtime.collector",
        "_set_flags(target, heap.mark | WATCHED)\n        work",
        "_set_flags(target, heap.mark)\n        work",
    ),
    "the collector leaves an object's last word unmarked": Plant(
        "heap", 16, "runtime.blocks", "~(-2 << (last & 63))", "~(-1 << (last & 63))"
    ),
    "the collector misses the roots of callers": Plant(
        "heap", 3, "runtime.collector", "frames, count = frame.parent,", "frames, count = NULL,"
    ),
    "a search is reused although one way to it has written": Plant(
        "tables", 2, "passes.lookups", "first if is_same else", "first if first.result else"
    ),
    "a list that has shrunk is not cut on the way back": Plant(
        "general", 34, "lib.boundary.objects", "int) > native._size:", "int) > native._size + 1:"
    ),
    "nothing is written back when a call raises": Plant(
        "general", 3, "lib.boundary.entry", "if not context().python_leads:", "if False:"
    ),
    "Python's changes are not read back": Plant(
        "boundary", 2, "lib.boundary.turns", "        reload_pairs(start)", "        pass"
    ),
    "a generator sees what was sent to it before": Plant(
        "boundary", 6, "frontend.loops", 'in ("_sent", "_thrown")', 'in ("_thrown",)'
    ),
    "a bit-field spills into its neighbour": Plant(
        "c", 12, "lib.modules.ctypes.records", "& ~mask | bits & mask", "& ~mask | bits"
    ),
    "lanes are counted wrongly in another address space": Plant(
        "vectors", 21, "backend.vectors", "range((count - 1).bit_length())", "range(1)"
    ),
    "an assignment between views that overlap is not buffered": Plant(
        "arrays",
        1,
        "lib.modules.numpy.evaluation",
        "disturbed |= may_overlap(",
        "disturbed &= may_overlap(",
    ),
    "the derivative of a cosine has the wrong sign": Plant(
        "derivatives", 0, "passes.autodiff.rules", '-x.libm("sin")', 'x.libm("sin")'
    ),
    "a share of a parallel loop ignores the range's start": Plant(
        "threads", 3, "lib.parallel", "low = machine.add(low, span.start)", "pass"
    ),
}
