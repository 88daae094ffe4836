"""The derivative of each operation on floats. Both modes, and every order, come from this table."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Const, Instr, Value
from unboxed.layouts.shadows import is_float
from unboxed.types import FLOAT


def _arithmetic(op: ops.Op) -> tuple[Any, Any]:
    return (lambda a, b: a.emit(op, a, b)), (lambda a, b: a.emit(op, b, a))


class Term:
    """A float in the IR, on which Python's operators emit instructions."""

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value

    def operand(self, other: Term | float) -> Value:
        return other.value if isinstance(other, Term) else Const(FLOAT, float(other))

    def emit(self, op: ops.Op, *args: Term | float, attr: str | None = None) -> Term:
        return Term(self.builder, self.builder.emit(op, FLOAT, *map(self.operand, args), attr=attr))

    __add__, __radd__ = _arithmetic(ops.ADD)
    __sub__, __rsub__ = _arithmetic(ops.SUB)
    __mul__, __rmul__ = _arithmetic(ops.MUL)
    __truediv__, __rtruediv__ = _arithmetic(ops.DIV)

    def __neg__(self) -> Term:
        return self.emit(ops.NEG, self)

    def libm(self, name: str, *more: Term | float) -> Term:
        return self.emit(ops.CALL_MATH, self, *more, attr=name)

    def sqrt(self) -> Term:
        return self.emit(ops.INTRINSIC, self, attr="sqrt")

    def sign(self) -> Term:
        return self.emit(ops.INTRINSIC, 1.0, self, attr="copysign")

    def choose(self, how: str, other: Term | float, yes: Term | float, no: Term | float) -> Term:
        holds = self.builder.compare(how, self.value, self.operand(other))
        chosen = self.builder.emit(ops.SELECT, FLOAT, holds, self.operand(yes), self.operand(no))
        return Term(self.builder, chosen)


_SHIFTS = 12
_BERNOULLI_TERMS = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)


def _digamma(x: Any) -> Any:
    """Reflect to the right half, step to where the asymptotic series is exact, and sum that."""
    right = x.choose("gt", 0.0, x, 1.0 - x)
    far, series = right + _SHIFTS, 0.0
    for coefficient in reversed(_BERNOULLI_TERMS):
        series = (coefficient + series) / (far * far)
    total = far.libm("log") - 0.5 / far - series - sum(1.0 / (right + n) for n in range(_SHIFTS))
    return x.choose("gt", 0.0, total, total - math.pi / (math.pi * x).libm("tan"))


def _first_if(how: str) -> tuple[Any, Any]:
    """A tie is shared equally, as it is in JAX."""

    def share(a: Any, b: Any) -> Any:
        return a.choose("eq", b, 0.5, a.choose(how, b, 1.0, 0.0))

    return (lambda y, a, b: share(a, b)), (lambda y, a, b: share(b, a))


def _by_base(y: Any, a: Any, b: Any) -> Any:
    if isinstance(b.value, Const) and b.value.value in (1.0, 2.0):
        return 2.0 * a if b.value.value == 2.0 else 1.0
    return a.choose("eq", 0.0, b.choose("eq", 0.0, 1.0, a), a).libm("pow", b - 1.0) * b


_ERF = 2.0 / math.sqrt(math.pi)
_REMAINDER = 1.0, lambda y, a, b: (y - a) / b

#: For each operand: a number, None for zero, or a function of the result and the operands.
_PARTIALS: dict[str, tuple[Callable[..., Any] | float | None, ...]] = {
    "add": (1.0, 1.0),
    "sub": (1.0, -1.0),
    "neg": (-1.0,),
    "cast": (1.0,),
    "mul": (lambda y, a, b: b, lambda y, a, b: a),
    "div": (lambda y, a, b: 1.0 / b, lambda y, a, b: -y * (1.0 / b)),
    "fma": (lambda y, a, b, c: b, lambda y, a, b, c: a, 1.0),
    **dict.fromkeys(("rem", "fmod", "remainder"), _REMAINDER),
    **dict.fromkeys(("floor", "ceil", "trunc", "roundeven"), (None,)),
    "nextafter": (1.0, None),
    "fabs": (lambda y, x: x.sign(),),
    "copysign": (lambda y, a, b: a.sign() * b.sign(), None),
    **dict.fromkeys(("maximum", "maxnum"), _first_if("gt")),
    **dict.fromkeys(("minimum", "minnum"), _first_if("lt")),
    "sqrt": (lambda y, x: 0.5 / y,),
    "cbrt": (lambda y, x: 1.0 / (3.0 * y * y),),
    "hypot": (lambda y, a, b: a / y, lambda y, a, b: b / y),
    "pow": (_by_base, lambda y, a, b: y * a.choose("eq", 0.0, 1.0, a).libm("log")),
    "exp": (lambda y, x: y,),
    "exp2": (lambda y, x: y * math.log(2.0),),
    "expm1": (lambda y, x: x.libm("exp"),),
    "log": (lambda y, x: 1.0 / x,),
    "log2": (lambda y, x: 1.0 / math.log(2.0) / x,),
    "log10": (lambda y, x: 1.0 / math.log(10.0) / x,),
    "log1p": (lambda y, x: 1.0 / (1.0 + x),),
    "sin": (lambda y, x: x.libm("cos"),),
    "cos": (lambda y, x: -x.libm("sin"),),
    "tan": (lambda y, x: 1.0 + y * y,),
    "asin": (lambda y, x: 1.0 / ((1.0 - x) * (1.0 + x)).sqrt(),),
    "acos": (lambda y, x: -1.0 / ((1.0 - x) * (1.0 + x)).sqrt(),),
    "atan": (lambda y, x: 1.0 / (1.0 + x * x),),
    "atan2": (lambda y, a, b: b / (a * a + b * b), lambda y, a, b: -a / (a * a + b * b)),
    "sinh": (lambda y, x: x.libm("cosh"),),
    "cosh": (lambda y, x: x.libm("sinh"),),
    "tanh": (lambda y, x: (1.0 - y) * (1.0 + y),),
    "asinh": (lambda y, x: 1.0 / x.libm("hypot", 1.0),),
    "acosh": (lambda y, x: 1.0 / ((x - 1.0) * (x + 1.0)).sqrt(),),
    "atanh": (lambda y, x: 1.0 / ((1.0 - x) * (1.0 + x)),),
    "erf": (lambda y, x: _ERF * (-x * x).libm("exp"),),
    "erfc": (lambda y, x: -_ERF * (-x * x).libm("exp"),),
    "lgamma": (lambda y, x: _digamma(x),),
    "tgamma": (lambda y, x: y * _digamma(x),),
}


def name_of(instr: Instr) -> str:
    return str(instr.attr) if instr.op in (ops.INTRINSIC, ops.CALL_MATH) else instr.op.name


def is_known(instr: Instr) -> bool:
    return name_of(instr) in _PARTIALS


def varies_with(instr: Instr, at: int) -> bool:
    return is_float(instr.type) and _PARTIALS[name_of(instr)][at] is not None


def partial(builder: Builder, instr: Instr, at: int) -> Value:
    """The derivative of an instruction with respect to one operand, as a 64-bit float."""
    rule: Any = _PARTIALS[name_of(instr)][at]
    if not callable(rule):
        return Const(FLOAT, rule)
    terms = [Term(builder, builder.emit(ops.CAST, FLOAT, value)) for value in (instr, *instr.args)]
    return terms[0].operand(rule(*terms))
