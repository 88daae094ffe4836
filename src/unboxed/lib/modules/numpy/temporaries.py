"""NumPy writes an operator's result over a large operand that nothing else refers to.

That shows where the operands lie in memory in different orders: the result has the temporary's.
Compiled code counts no references, so it tells a temporary from the expression that made it.
"""

from __future__ import annotations

import ast
import functools
import warnings
from typing import Any

import numpy as np

from unboxed.frontend.fusing import Form, is_deferred
from unboxed.frontend.registry import Known, inlined
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import NOTHING, Value, boolean, static
from unboxed.lib.modules.numpy.dtypes import dtype_in, rank_in, static_field
from unboxed.lib.modules.numpy.formulas import with_strides
from unboxed.lib.modules.numpy.tuples import are_equal, product
from unboxed.lib.modules.numpy.views import is_view
from unboxed.lib.modules.numpy.walking import steps_of
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import fatal
from unboxed.types import Type

_SMALLEST_REUSED = 256 * 1024
# These may return their argument itself, and so may any function that is given `copy` or `out`.
_PASSING = """
    asarray asanyarray ascontiguousarray asfortranarray atleast_1d atleast_2d atleast_3d conj
    conjugate real squeeze
""".split()


@functools.cache
def _reuses(how: Any, side: int, dtypes: tuple[Any, ...]) -> bool:
    """Asks NumPy, by giving it a temporary in Fortran order on that side."""
    shape = 2, _SMALLEST_REUSED // dtypes[side].itemsize
    operands = [ast.parse("other", mode="eval").body]
    operands.insert(side, ast.parse("make()", mode="eval").body)
    trial = ast.fix_missing_locations(ast.Expression(ast.BinOp(operands[0], how(), operands[1])))
    names = {
        "make": lambda: np.ones(shape, dtypes[side], "F"),
        "other": np.ones(shape, dtypes[1 - side]),
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(eval(compile(trial, "<trial>", "eval"), names).flags.f_contiguous)
    except (TypeError, ValueError):  # it has no loop for these dtypes, or the operator is `@`
        return False


def _may_lie_otherwise(held: Type) -> bool:
    return rank_in(held) > 2 or (rank_in(held) == 2 and not static_field(held, "_packed_static"))


def _sides(t: Translator, a: Value, b: Value) -> list[tuple[int, ast.expr]]:
    """The operands that NumPy may reuse to some effect, the one that it prefers last."""
    node, kinds = t.node, (a.type, b.type)
    if not isinstance(node, ast.BinOp) or not a.type.cls is b.type.cls is np.ndarray:
        return []
    if rank_in(a.type) != rank_in(b.type) or not any(map(_may_lie_otherwise, kinds)):
        return []
    how: Any = type(node.op)
    return [
        (side, operand)
        for side, operand in ((1, node.right), (0, node.left))
        if (is_deferred(kinds[side]) or not _is_held(t, operand))
        and _reuses(how, side, tuple(map(dtype_in, kinds)))
    ]


def _is_held(t: Translator, node: ast.expr) -> bool:
    """Whether the expression only reads a variable, a field or an item of a container."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        return t.makers.get(node) in (None, "library")
    return isinstance(node, ast.Name | ast.NamedExpr)


def _source(t: Translator, node: ast.expr) -> Value:
    """True for a new array, the one array that it may be in place of that, or None if unknown."""
    if t.makers.get(node) != "arrays":
        return NOTHING
    if not isinstance(node, ast.Call):
        return boolean(True)
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    if name not in _PASSING and not {"copy", "out"} & {keyword.arg for keyword in node.keywords}:
        return boolean(True)
    if len(node.args) == 1 and isinstance(node.args[0], ast.Name) and not node.keywords:
        return t.expression(node.args[0])
    return NOTHING


def may_reuse(t: Translator, a: Value, b: Value) -> bool:
    return bool(_sides(t, a, b))


def reusing(operate: Form) -> Form:
    """The form of an operator, from that of its ufunc."""

    def form(t: Translator, a: Value, b: Value, /) -> Value | None:
        result = operate(t, a, b)
        if result is None or not is_deferred(result.type):
            return result
        for side, node in _sides(t, a, b):
            operand, other = (b, a) if side else (a, b)
            source = boolean(True) if is_deferred(operand.type) else _source(t, node)
            is_owner = boolean(is_deferred(operand.type))
            result = t.call(static(_in_order_of), [result, operand, other, source, is_owner])
        return result

    return form


@inlined
def _in_order_of(result: Any, operand: Any, other: Any, source: Any, is_owner: Known) -> Any:
    is_reused = are_equal(operand.shape, other.shape) & (is_owner or not is_view(operand))
    is_reused &= product(operand.shape) * operand.itemsize >= _SMALLEST_REUSED
    if isinstance(source, np.ndarray):
        is_reused &= field(source, "_owner") is not operand._owner
    if source is None and is_reused:
        if not are_equal(steps_of(operand, result.shape), steps_of(result, result.shape)):
            fatal(
                NotImplementedError,
                "the order in memory of this result depends on whether NumPy would reuse a large "
                "operand, which cannot be told here: give that operand a name",
            )
    return with_strides(result, operand.strides if is_reused else result.strides)
