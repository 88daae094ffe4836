"""Some of NumPy's routines give back an argument, or a view of one, for some values only.

Derivatives cannot see into NumPy, so such a view is made again from the argument itself.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, outlined, outside, unchecked
from unboxed.lib.modules.numpy.views import make_array
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import build, fatal, is_fixed, type_of, unroll


@inlined
def or_lent(result: Any, plain: Any, args: Any, may_lend: Known) -> Any:
    """`plain` is what NumPy gave, and `result` has the same values with their derivatives."""
    if isinstance(plain, tuple):
        return build(type_of(plain), _part_or_lent, result, plain, args, may_lend)
    if not isinstance(plain, np.ndarray):
        return result
    lent = _view_of(args, plain, may_lend)
    return result if lent is None else lent


@inlined
def _part_or_lent(
    kind: Any, name: Known, at: int, result: Any, plain: Any, args: Any, may_lend: Known
) -> Any:
    return or_lent(field(result, name), field(plain, name), args, may_lend)


@inlined
def _view_of(given: Any, plain: Any, may_lend: Known) -> Any:
    if is_fixed(given):
        for part in unroll(given):
            if (lent := _view_of(part, plain, may_lend)) is not None:
                return lent
    elif isinstance(given, np.ndarray):
        owner, data = field(given, "_owner"), field(given, "_data")
        is_lent, distance = _place_in(owner, data, plain._owner, plain._data)
        if is_lent and may_lend and given.dtype.type is plain.dtype.type:
            parts = plain._dtype_static, plain.shape, plain.strides, plain._packed_static
            state = plain._writeable, cast(plain._standing, int)
            return make_array(owner, data + distance, *parts, *state)
        if is_lent:
            fatal(
                NotImplementedError,
                "NumPy has returned a view of an argument that derivatives cannot follow",
            )
    return None


@outlined
@unchecked
@outside("inert")
def _place_in(owner: Any, start: Any, other_owner: Any, other_start: Any) -> Any:
    return owner is other_owner, bitcast(other_start, int) - bitcast(start, int)
