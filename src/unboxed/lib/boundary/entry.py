"""A program's entry points, which load its inputs, run it, and hand back what it did."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import Known, cold, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import KINDS_SYMBOL, Context, Failure
from unboxed.lib.boundary.core import from_python, to_python
from unboxed.lib.boundary.generators import step_generator
from unboxed.lib.boundary.nogil import without_gil
from unboxed.lib.boundary.pairs import finish_loads, pairs
from unboxed.lib.boundary.rivals import writes_back
from unboxed.lib.boundary.turns import catch_up, prune, prune_if_due, publish, take_lead
from unboxed.lib.boundary.variables import load_variables
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.collector import use_separate_memory
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, load, symbol
from unboxed.runtime.reflection import build, gathered, type_of
from unboxed.runtime.unwinding import python_exception, raise_in_python
from unboxed.types.machine import Address

_ENDLESS = 1 << 62


@unchecked
def enter(state: Context, arguments: Address, callee: Any, kinds: Any, keywords: Known) -> Any:
    """Gives the result, or null with an error set, or MISMATCH if nothing has run."""
    state.kinds = symbol(KINDS_SYMBOL)
    if len(gathered("callouts")) and len(gathered("arrays")):
        use_separate_memory(state)  # so that Python is given the array itself, however small
    # All that is loaded stays alive, so it does not count towards the next collection.
    allocated, loads_objects = state.allocated, len(gathered("loaded")) > 0 and not state.stress
    try:
        if loads_objects:
            state.allocated = -_ENDLESS
        function = from_python(callee, state.callee)
        values = build(kinds, load_argument, arguments)
        load_variables(0)
        if loads_objects:
            state.allocated = allocated
        finish_loads(0)
    except BaseException as error:
        state.allocated = allocated
        return bitcast(host.MISMATCH, Address) if is_mismatch(error) else abandon(error)
    take_lead()
    try:
        if len(gathered("nogil")):
            result = without_gil(call_with, function, values, keywords)
        else:
            result = call_with(function, values, keywords)
    except BaseException as error:
        if len(gathered("borrowed")) and is_mismatch(error) and not state.has_reported:
            return bitcast(host.MISMATCH, Address)  # and what it has done is forgotten
        return raise_error(error)
    try:
        return hand_over(to_python(result))
    except BaseException as error:
        return salvage(error)


@unchecked
def resume(state: Context, generator: Address) -> Any:
    """One step of a generator that Python holds. `state.callee` is what Python gives it."""
    try:
        catch_up(type_of(None), python_object(None), True)
        prune_if_due()
        item = step_generator(generator, state.callee)
    except BaseException as error:
        return raise_error(error)
    try:
        return hand_over(item)
    except BaseException as error:
        return salvage(error)


@inlined
@unchecked
def load_argument(kind: Any, name: Known, at: int, arguments: Address) -> Any:
    return from_python(kind, load(arguments + 8 * at, Address))


@intrinsic
def call_with(t: Translator, function: Value, values: Value, keywords: Value) -> Value:
    names, args = t.known(keywords).split(), t.parts(values)
    count = len(args) - len(names)
    return t.call(function, args[:count], dict(zip(names, args[count:], strict=True)))


@unchecked
def is_mismatch(error: Any) -> Any:
    return isinstance(error, Failure) and error._class == python_object(host.Mismatch)


@unchecked
def hand_over(python: Address) -> Any:
    try:
        publish()
        if len(gathered("generators in copies")):
            prune()  # or a list of them would keep its own heap alive, and could not be read back
    except BaseException:
        c.Py_DecRef(python)
        raise
    return python


@cold
@unchecked
def raise_error(error: Any) -> Any:
    """Raise in Python, after writing back what the program had changed by then."""
    traced = context().traced == bitcast(error, Address)
    try:
        python = to_python(error)
        if not context().python_leads:
            hand_over(python)
    except BaseException as second:
        return salvage(second)
    raise_in_python(context(), python, int(traced))
    return NULL


@unchecked
def salvage(error: Any) -> Any:
    """Handing over has failed, perhaps as a signal's handler raised in a key's `__hash__`."""
    state = context()
    if not (writes_back() and isinstance(error, Failure)) or state.python_leads:
        return abandon(error)
    python = python_exception(error)
    try:
        publish()
        state.settled = pairs()
    except BaseException:
        pass  # the first error is the one to report
    raise_in_python(state, python, 0)
    return NULL


@unchecked
def abandon(error: Any) -> Any:
    """Raise an error of the conversion itself. Only a key's `__hash__` can raise the user's own."""
    if isinstance(error, Failure):
        raise_in_python(context(), python_exception(error), 0)
    else:
        c.PyErr_SetString(
            RuntimeError, "`__hash__` raised an exception while the arguments were converted"
        )
    return NULL
