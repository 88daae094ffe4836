"""How a `prange` shows in the IR: as `keep[mark]` instructions, which do nothing.

A function that starts with `keep[shares]` takes a count and a job, and makes one call,
`run(number, job)`, for each number below the count. Somewhere inside that call, `keep[turn]` names
each item of the range. Code that has lost its marks is still right, and runs on one thread.
"""

from __future__ import annotations

from unboxed.ir import ops
from unboxed.ir.nodes import Function, Instr
from unboxed.passes.unit import Unit

SHARES, TRUSTED_SHARES, TURN = "shares", "trusted_shares", "turn"
#: Starts the function that runs while the GIL is let go.
NO_GIL = "no_gil"


def is_mark(instr: Instr) -> bool:
    return instr.op is ops.KEEP and instr.attr in (SHARES, TRUSTED_SHARES, TURN, NO_GIL)


def has_mark(function: Function, *marks: str) -> bool:
    return any(is_mark(instr) and instr.attr in marks for instr in function.entry.instrs)


def runs_shares(function: Function) -> bool:
    return has_mark(function, SHARES, TRUSTED_SHARES)


def share_runner(function: Function) -> Function:
    """What a marked function calls for each share."""
    return next(callee for callee in function.callees() if not callee.exported)


def drop_marks(function: Function, unit: Unit) -> None:
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if not is_mark(instr)]
