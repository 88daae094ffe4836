"""What to tell the user about an operation through which a derivative would be lost."""

from __future__ import annotations

from unboxed.errors import CompileError, Span
from unboxed.ir import graph, ops
from unboxed.ir.nodes import Function, Instr, Site
from unboxed.passes.autodiff import rules
from unboxed.passes.autodiff.activity import Activity
from unboxed.passes.autodiff.effects import Reach, outside_of, reach_of, symbol_of
from unboxed.passes.autodiff.forms import APPLY, DERIVED, READ, WRITE
from unboxed.passes.autodiff.regions import Regions, is_pointer
from unboxed.types import Static

_FIX = (
    "put it in a function with a rule from `unboxed.custom_jvp` or `unboxed.custom_vjp`, or pass "
    "its inputs through `unboxed.stop_gradient`."
)


def _is_deferred(instr: Instr, regions: Regions) -> bool:
    """The library calls CPython for rare inputs, such as an infinite complex number. Its calls of
    NumPy, and of the methods of an `array.array`, are not rare."""
    if instr.op is not APPLY or reach_of(instr) is not Reach.LIBRARY:
        return False
    is_buffer = any(is_pointer(v) and "movable" in regions(v).traits for v in instr.args)
    return not is_buffer and outside_of(instr) != "numpy"


def check_losses(activity: Activity) -> None:
    losses = [instr for instr in activity.losses if not _is_deferred(instr, activity.regions)]
    if not losses:
        return
    # A float goes to C as bits, but it is the call that the user wrote.
    foreign = [
        instr
        for routine in activity.routines
        for instr in routine.instrs()
        if instr.op is APPLY and reach_of(instr) is Reach.EVERYTHING
    ]
    calls = [instr for instr in foreign if any(instr.site == loss.site for loss in losses)]
    instr = next((instr for instr in losses if instr in foreign), None) or (calls + losses)[0]
    site = _site(instr, activity.routines)
    span = site and Span(site.file, site.line, site.function)
    raise CompileError(f"{_describe(instr)} has no derivative that can be known", _FIX, span)


def when_reached(instr: Instr) -> str:
    return f"{_describe(instr)} has no derivative here, where CPython computes it: {_FIX}"


def _site(instr: Instr, routines: list[Function]) -> Site | None:
    """The user's line, which for a function of the library is that of a call."""
    owner = next(routine for routine in routines if instr in routine.instrs())

    def callers(callee: Function) -> list[Function]:
        return [routine for routine in routines if callee in routine.callees()]

    above = graph.postorder([owner], callers)[::-1]
    calls = (i for r in above for i in r.instrs() if i.op is ops.CALL and i.attr in above)
    return instr.site or next((call.site for call in calls if call.site), None)


def _describe(instr: Instr) -> str:
    if instr.op in (ops.BITCAST, READ):
        return "a float that is turned into bits or text and back"
    if instr.op is WRITE:
        return "a float that is stored through a raw pointer"
    if instr.op is DERIVED:
        return instr.attr.detail  # type: ignore[no-any-return]
    if instr.op is not APPLY:
        return f"`{rules.name_of(instr)}`"
    if symbol_of(instr) == "memmove":
        return "a float that is copied or set as bytes"
    if str(symbol_of(instr)).startswith("Py"):
        return "a float that the library hands to CPython"
    if instr.attr.op is ops.CALL_C:
        return f"the C function `{symbol_of(instr)}`" if symbol_of(instr) else "a call of C"
    if instr.attr.op is not ops.CALL:
        return f"`{instr.attr.op.name}`"
    if outside_of(instr) == "kernel":
        return "the derivative of a `cuda.launch` that is on a GPU or has `block`"
    called = next(iter(instr.attr.operands), None)
    if isinstance(called, Static) and hasattr(called.value, "__name__"):
        marked = ", which `unboxed.python` marks," * (reach_of(instr) is Reach.EVERYTHING)
        return f"`{called.value.__name__}`{marked}"
    return "a float that is turned into text and back"
