"""The entry points of a program whose heap outlives each call, for `bridge.resident`.

Between calls Python leads, as it does during `unboxed.python`. An instance that is away is in no
pair, so neither it nor anything that only it holds is kept up to date.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import Known, cold, inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.layouts.heap import KINDS_SYMBOL, Context, Home, Variant
from unboxed.lib.boundary.core import (
    assign,
    checked,
    class_at,
    class_of,
    converter,
    converter_of,
    from_python,
    has_kind,
    mismatch,
    new_reference,
    pair_objects,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.entry import (
    abandon,
    call_with,
    hand_over,
    is_mismatch,
    load_argument,
    raise_error,
    salvage,
)
from unboxed.lib.boundary.objects import InstanceConverter
from unboxed.lib.boundary.pairs import fill_loads, finish_exports, finish_loads, pairs
from unboxed.lib.boundary.turns import is_time_to_prune, prune, read_back, take_lead
from unboxed.lib.boundary.values import dict_of, has_dict
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.collector import use_separate_memory
from unboxed.runtime.crossing import close_gaps
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, field, load, symbol
from unboxed.runtime.reflection import (
    UNSET,
    build,
    comptime,
    field_names,
    field_type,
    gather,
    gathered,
    raise_pending,
    type_of,
    unroll,
)
from unboxed.runtime.residences import entry_for
from unboxed.runtime.residents import forget_handle, send_away
from unboxed.runtime.stacks import load_int, peek, put
from unboxed.types import BOOL, FLOAT, INT, Static
from unboxed.types.machine import U8, Address

# A value of `python_leads`: reading back has failed half way.
_DAMAGED = 2


@intrinsic
def _is_at_home(t: Translator) -> Value:
    return boolean(getattr(t.program.lessons, "is_at_home", False))


@unchecked
def _home() -> Any:
    return bitcast(bitcast(context().variant, Variant).home, Home)


@unchecked
def _other_side(address: Address) -> Any:
    """Of an instance that is away in this home, or else null."""
    entry = entry_for(address)
    is_here = entry is not None and bitcast(entry.home, Address) == bitcast(_home(), Address)
    return entry.other if is_here else NULL


@unchecked
def _bring_back(python: Address) -> None:
    """A program that copies an instance needs it to be an ordinary object."""
    if entry_for(python) is not None:
        call_python(host.recall, None, python)


@converter(host.Resident)
class ResidentConverter(InstanceConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(class_of(kind)):
            return False
        if not _is_at_home():
            _bring_back(python)
            return True
        gather("residents", kind)
        return _other_side(python) != NULL or entry_for(python) is None

    def reload(native: Any, python: Address) -> None:
        _bring_back(python)
        InstanceConverter.reload(native, python)

    def away(kind: Any, python: Address) -> Any:
        return _other_side(python) if _is_at_home() else NULL

    def handle(native: Any) -> Any:
        if not _is_at_home():
            return NULL
        gather("residents", type_of(native))
        return _other_side(bitcast(native, Address))


@unchecked
def _shares_dict(kind: Any, python: Address) -> Any:
    """Whoever holds what `vars` gave must go on seeing the fields, so the instance stays a copy."""
    return has_dict(kind) and load(dict_of(kind, python), int) > 1


@unchecked
def _send_away(start: int) -> None:
    """Both sides of every pair must be equal."""
    state = context()
    try:
        for at in range(start // 2, pairs() // 2):
            native, python = peek(state.crossed, 2 * at), peek(state.crossed, 2 * at + 1)
            for kind in unroll(gathered("residents")):
                if has_kind(native, kind) and not _shares_dict(kind, python):
                    if send_away(_home(), python, native):
                        put(state.crossed, 2 * at, NULL)
                        c.Py_DecRef(python)
                    if c.PyErr_Occurred() != NULL:
                        raise_pending()
    finally:
        state.measured = 0  # any digest was of pairs that are gone
        if start < pairs():
            close_gaps(state)


@cold
@unchecked
def _drop_unshared() -> None:
    """Unlike a count of references, this sees through cycles and the user's own objects."""
    state, twins = context(), checked(c.PyList_New(pairs() // 2))
    for at in range(pairs() // 2):
        c.PyList_SetItem(twins, at, new_reference(peek(state.crossed, 2 * at + 1)))
    try:
        answers = call_python("find_unshared", Address, _home().owner, twins)
        for at in range(pairs() // 2):
            if load_int(answers + (c.BYTES_AT + at), U8):
                put(state.crossed, 2 * at, NULL)
                c.Py_DecRef(peek(state.crossed, 2 * at + 1))
        close_gaps(state)
        c.Py_DecRef(answers)
    finally:
        c.Py_DecRef(twins)


@outlined
@unchecked
def _arrive(with_variables: Known) -> None:
    """Read back what Python shares with the heap. After a failure, only a recall can follow."""
    state = context()
    gather("callouts", type_of(state))  # Python runs while this heap is in use
    if state.kinds == NULL:
        state.kinds = symbol(KINDS_SYMBOL)
        if len(gathered("arrays")):
            use_separate_memory(state)
    elif state.python_leads == _DAMAGED:
        mismatch()
    state.python_leads = _DAMAGED
    read_back(type_of(None), python_object(None), with_variables)
    if pairs() and is_time_to_prune():
        _drop_unshared()
        prune()


@cold
@unchecked
def _forget_incomplete_pairs() -> None:
    state = context()
    if state.python_leads != _DAMAGED:
        state.python_leads = 1
    for at in range(state.settled // 2, pairs() // 2):
        put(state.crossed, 2 * at, NULL)
        c.Py_DecRef(peek(state.crossed, 2 * at + 1))
    close_gaps(state)


@cold
@unchecked
def _turn_away(error: Any) -> Any:
    """For a call of which nothing has run."""
    _forget_incomplete_pairs()
    return bitcast(host.MISMATCH, Address) if is_mismatch(error) else abandon(error)


@outlined
@unchecked
def _settle(start: int) -> None:
    fill_loads(start)
    finish_loads(start)
    take_lead()
    _send_away(0)


@outlined
@unchecked
def _leave(python: Address) -> Any:
    start = context().settled
    hand_over(python)
    context().settled = context().filled = pairs()
    _send_away(start)
    return python


@outlined
@unchecked
def _fail(error: Any) -> Any:
    raise_error(error)
    context().settled = context().filled = pairs()
    return NULL


@unchecked
def visit(state: Context, arguments: Address, callee: Any, kinds: Any, keywords: Known) -> Any:
    """Like `entry.enter`."""
    try:
        _arrive(True)
        start = pairs()
        function = from_python(callee, state.callee)
        values = build(kinds, load_argument, arguments)
        _settle(start)
    except BaseException as error:
        return _turn_away(error)
    try:
        result = call_with(function, values, keywords)
    except BaseException as error:
        return _fail(error)
    try:
        return _leave(to_python(result))
    except BaseException as error:
        salvage(error)
        _forget_incomplete_pairs()
        return NULL


@unchecked
def reach(state: Context, arguments: Address) -> Any:
    """Takes a native instance, an interned name, and a value to store there or else null.

    It deals only in numbers, so it needs nothing to be read back, and the heap need not be entered.
    """
    native, name = load(arguments, Address), load(arguments + 8, Address)
    try:
        for kind in unroll(gathered("residents")):
            if has_kind(native, kind):
                for own in unroll(field_names(kind)):
                    if _is_settable(field_type(kind, own)) and name == python_object(own):
                        given = load(arguments + 16, Address)
                        return _reach_field(bitcast(native, kind), own, given)
    except BaseException:  # an int that is too large
        return bitcast(host.NOT_A_NUMBER, Address)
    return bitcast(host.NOT_A_FIELD, Address)


_is_settable = comptime(lambda kind: kind != Static(UNSET))
_numbers_in = comptime(lambda kind: tuple(m for m in kind.members if m in (INT, FLOAT, BOOL)))


@inlined
@unchecked
def _reach_field(native: Any, name: Known, given: Address) -> Any:
    for kind in unroll(_numbers_in(field_type(type_of(native), name))):
        if given == NULL:
            value = field(native, name)
            if type(value) is class_of(kind):
                return converter_of(kind).export(value)
        elif converter_of(kind).accepts(kind, given):
            assign(native, name, converter_of(kind).load(kind, given))
            return new_reference(python_object(None))
    return bitcast(host.NOT_A_NUMBER, Address)


@unchecked
def access(state: Context, arguments: Address) -> Any:
    """Takes a handle, the interned name of a field, and a value to store there or else UNSET."""
    name, given = load(arguments + 8, Address), load(arguments + 16, Address)
    try:
        _arrive(False)
        native = _other_side(load(arguments, Address))
        for kind in unroll(gathered("residents")):
            if native != NULL and has_kind(native, kind):
                for own in unroll(field_names(kind)):
                    if name == python_object(own):
                        return _access_field(bitcast(native, kind), own, given)
        return mismatch()
    except BaseException as error:
        return _turn_away(error)


@unchecked
def _access_field(native: Any, name: Known, given: Address) -> Any:
    if given == python_object(UNSET):
        python = to_python(field(native, name))
    else:
        start = pairs()
        value = from_python(field_type(type_of(native), name), given)
        _settle(start)
        assign(native, name, value)
        python = to_python(None)
    start = context().settled
    finish_exports(start)
    context().settled = context().filled = pairs()
    context().python_leads = 1
    _send_away(start)
    return python


@unchecked
def recall(state: Context, arguments: Address) -> Any:
    """Takes lists of instances and of their addresses, and fills those as if they were new."""
    instances, addresses = load(arguments, Address), load(arguments + 8, Address)
    try:
        start = state.settled = state.filled = pairs()
        for kind in unroll(gathered("residents")):
            gather("exported", kind)
        for at in range(load(instances + c.SIZE_AT, int)):
            python = load(load(instances + c.LIST_ITEMS_AT, Address) + 8 * at, Address)
            number = load(load(addresses + c.LIST_ITEMS_AT, Address) + 8 * at, Address)
            forget_handle(python)
            pair_objects(c.PyLong_AsVoidPtr(number), new_reference(python))
        finish_exports(start)
        return to_python(None)
    except BaseException as error:
        _forget_incomplete_pairs()  # so that it can be tried again
        return abandon(error)
