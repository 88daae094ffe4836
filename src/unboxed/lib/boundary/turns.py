"""Passes the lead between native code and Python, which each have a copy of the shared objects.

`publish` brings Python's side up to date, and `catch_up` ours. A plain call publishes once, at its
end. A call of a Python function, and each step of a returned generator, does both.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.registry import Known, cold, inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import Context, Failure, Variant
from unboxed.lib.boundary.core import class_at, from_python, new_reference, own
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.pairs import (
    fill_loads,
    finish_exports,
    finish_loads,
    mutable_kinds,
    pairs,
    reload_pairs,
    write_back,
)
from unboxed.lib.boundary.rivals import check_for_rivals, digest, writes_back
from unboxed.lib.boundary.variables import (
    has_variables,
    list_variables,
    load_variables,
    store_variables,
)
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.crossing import close_gaps
from unboxed.runtime.guards import still_holds
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, allocate, context, load, symbol
from unboxed.runtime.reflection import address_of, fatal, gather, gathered, unroll
from unboxed.runtime.signals import BEFORE, MEASURE
from unboxed.runtime.stacks import peek, put
from unboxed.runtime.unwinding import python_exception
from unboxed.types.machine import Address

# Nothing but their items can be stored in these, so a second copy is as good as the first.
_PLAIN = (list, dict, set, tuple, str)
# What tracing this many bytes costs, beside keeping one pair up to date.
_BYTES_FOR_A_PAIR = 256
_FEW_PAIRS = 1024


@outlined
@unchecked
def publish() -> None:
    state = context()
    state.report = NULL
    check_for_rivals()
    # Code without the GIL changes no copy, and must not undo what other threads have done.
    # After a handler has overruled the call, they were stored before it ran, and it came last.
    if not state.overruled and not len(gathered("nogil")):
        store_variables()
    if (len(gathered("loaded")) or len(gathered("exported"))) and pairs():
        # CPython's collector would walk the new objects again and again, and find no garbage.
        was_collecting = cast(c.PyGC_Disable(), int)
        try:
            write_back(0 if len(gathered("nogil")) else state.settled)
            finish_exports(state.settled)
        except BaseException:
            state.filled, state.has_reported = state.settled, 1  # as it may be tried again
            raise
        finally:
            if was_collecting:
                c.PyGC_Enable()
    state.python_leads = 1


@unchecked
def take_lead() -> None:
    state = context()
    state.settled = state.filled = pairs()
    state.python_leads = state.measured = state.company = state.holding_since = 0
    if len(mutable_kinds(gathered("loaded"))) or has_variables():
        state.report = address_of(_report_to_handler)
    else:
        state.report = symbol("unboxed_report_nothing")


@intrinsic
def _attribute_names(t: Translator, *groups: Value) -> Value:
    names: list[str] = []
    for kind in (kind for group in groups for kind in t.known(group)):
        t.read(kind.root.shape)
        names += [] if is_builtin(kind.cls) else kind.fields
    return t.constant(" ".join(dict.fromkeys(names)))


@cold
@unchecked
def _report_to_handler(state: Context, step: Address) -> Any:
    """For `runtime.signals`. Native code keeps the lead, so new objects are filled again later."""
    try:
        if step == bitcast(MEASURE, Address):
            state.measured, state.digest = 1, digest() if writes_back() else 0
            return NULL
        if step == bitcast(BEFORE, Address):
            report = state.report
            publish()
            state.report, state.filled = report, state.settled
            state.python_leads, state.has_reported = 0, 1
        return list_variables(_attribute_names(gathered("loaded"), gathered("exported")))
    except BaseException:
        return NULL


@outlined
@unchecked
def catch_up(kind: Any, python: Address, with_variables: Known) -> Any:
    """`read_back`, for a call that has been waiting since its guards were checked."""
    while not still_holds(bitcast(context().variant, Variant)):
        if len(gathered("abstract classes")) and call_python(host.forgive_registrations, bool):
            continue
        fatal(
            RuntimeError,
            "a name that is compiled in was rebound while the compiled call was waiting. "
            "Pass the value as an argument, or keep it in a mutable object.",
        )
    return read_back(kind, python, with_variables)


@inlined
@unchecked
def read_back(kind: Any, python: Address, with_variables: Known) -> Any:
    """Read all that Python may have changed, along with one more value. A failure is fatal."""
    gather("turns", kind)
    start, state = pairs(), context()
    state.rejected = NULL
    try:
        value = from_python(kind, python)
        state.reading = NULL
        reload_pairs(start)
        (load_variables if with_variables else fill_loads)(start)
        finish_loads(0)
    except BaseException as error:
        if isinstance(error, Failure):
            _explain(error)
        fatal(host.Mismatch, "`__hash__` raised an exception while Python's changes were read back")
    take_lead()
    if start:
        _drop_unshared_pairs()
    return value


@cold
@unchecked
def _explain(failure: Any) -> None:
    """End the call with a `Mismatch` that says what could not be read back."""
    state, cause = context(), own(python_exception(failure))
    rejected, reading = _or_none(state.rejected), _or_none(state.reading)
    state.reading = NULL
    error = own(call_python(host.unreadable, Address, cause, rejected, reading))
    cls = python_object(host.Mismatch)
    raise allocate(Failure, _class=cls, _message="", _error=error, _fatal=1)


@unchecked
def _or_none(python: Address) -> Any:
    return python_object(None) if python == NULL else python


@cold
@unchecked
def _drop_unshared_pairs() -> None:
    """An object that Python no longer holds need not be kept up to date."""
    state = context()
    for at in range(pairs() // 2):
        python = peek(state.crossed, 2 * at + 1)
        if load(python, int) == 1 and _is_plain(python):
            put(state.crossed, 2 * at, NULL)
            c.Py_DecRef(python)
    close_gaps(state)
    state.sync_work += pairs()


@unchecked
def is_time_to_prune() -> Any:
    state = context()
    return state.sync_work > _FEW_PAIRS + state.old_size // _BYTES_FOR_A_PAIR or state.stress != 0


@cold
@unchecked
def prune() -> None:
    """Drop the pairs that native code can no longer reach. Both sides must be equal."""
    state = context()
    state.sync_work, state.pruning = 0, 1
    state.cursor = state.limit = NULL
    state.allocated = state.budget
    own(new_reference(python_object(None)))  # an allocation, which now has to collect


@unchecked
def prune_if_due() -> None:
    if pairs() and is_time_to_prune():
        prune()


@unchecked
def _is_plain(python: Address) -> bool:
    for cls in unroll(_PLAIN):
        if class_at(python) == python_object(cls):
            return True
    return False
