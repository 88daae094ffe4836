"""Notices if another thread changes what a call is going to write back.

Other threads may run whenever the library calls CPython, as `print` does. If there are any, a
digest is taken before the first such call, and compared before anything is written back.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, unchecked
from unboxed.lib.boundary.core import converter_of, has_kind
from unboxed.lib.boundary.objects import InstanceConverter, stored_attribute
from unboxed.lib.boundary.pairs import any_may_change
from unboxed.lib.boundary.values import dict_of
from unboxed.lib.boundary.variables import current_value, written_variables
from unboxed.runtime.digests import mix_contents, mix_object
from unboxed.runtime.memory import context, load, scratch, store
from unboxed.runtime.reflection import comptime, fatal, field_names, gathered, is_written, unroll
from unboxed.runtime.stacks import peek
from unboxed.types.machine import Address

_works_in_place = comptime(lambda converter: converter.works_in_place)


@unchecked
def writes_back() -> Any:
    changes = any_may_change(gathered("loaded")) or len(written_variables()) > 0
    return changes and not len(gathered("nogil"))


@cold
@unchecked
def digest() -> Any:
    state, total = context(), scratch(8)
    store(total, 0)
    for name in unroll(written_variables()):
        mix_object(current_value(name), total)
    for at in range(state.settled // 2):
        native, python = peek(state.crossed, 2 * at), peek(state.crossed, 2 * at + 1)
        for kind in unroll(gathered("loaded")):
            if converter_of(kind).may_change(kind) and has_kind(native, kind):
                _mix_pair(kind, python, total)
    return load(total, int)


@unchecked
def _mix_pair(kind: Any, python: Address, total: Address) -> None:
    if _works_in_place(converter_of(kind)):
        return None
    if not issubclass(converter_of(kind), InstanceConverter):
        return mix_contents(python, total)  # type: ignore[no-any-return]
    for name in unroll(field_names(kind)):
        if is_written(kind, name):
            mix_object(stored_attribute(kind, name, 0, python, dict_of(kind, python)), total)


@unchecked
def check_for_rivals() -> None:
    state = context()
    if writes_back() and state.measured and not state.overruled and digest() != state.digest:
        state.python_leads = 1
        fatal(
            RuntimeError,
            "another thread changed data that this call has copied and may have changed too, so "
            "the call's changes are not written back. Give each thread its own data, or change "
            "what they share in a function marked `@unboxed.python`.",
        )
    state.measured = 0
