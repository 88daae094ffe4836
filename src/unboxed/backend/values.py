"""Emits the operations on values in registers: arithmetic, checks, records and unions."""

from __future__ import annotations

from collections.abc import Callable

from unboxed.backend.data import zero
from unboxed.backend.writer import Operands, Writer
from unboxed.ir import ops
from unboxed.ir.intrinsics import INTRINSICS, overloads_of, stem
from unboxed.ir.nodes import OVERFLOW, Instr, Value
from unboxed.layouts import heap
from unboxed.layouts.engine import Form
from unboxed.types import BOOL, Instance, Scalar, Type
from unboxed.types.vectors import lane_of, shaped_like

Rule = Callable[..., Operands | None]
RULES: dict[ops.Op, Rule] = {}


def emits(*handled: ops.Op) -> Callable[[Rule], Rule]:
    """The decorated function takes a writer, an instruction and its operands."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(handled, rule))
        return rule

    return register


def kind_of(held: Type) -> str:
    return getattr(lane_of(held), "kind", "uint")


@emits(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.REM, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.SHR)
def _arithmetic(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    name, kind = instr.op.name, kind_of(a.type)
    if kind == "float":
        name = f"f{name}" + " reassoc contract" * (instr.attr == "fast")
    elif name in ("div", "rem"):
        name = ("s" if kind == "int" else "u") + name
    elif name == "shr":
        name = "ashr" if kind == "int" else "lshr"
    return [w.let(f"{name} {w.typed(a)[0]}, {w.one(b)}")]


@emits(ops.SCALE)
def _scale(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    (first,), llvm = w.typed(a), w.llvm(a)
    mask = w.leaves(shaped_like(BOOL, a.type))[0].llvm
    is_zero = w.let(f"fcmp oeq {first}, zeroinitializer")
    product = w.let(f"fmul {first}, {w.one(b)}")
    return [w.let(f"select {mask} {is_zero}, {llvm} zeroinitializer, {llvm} {product}")]


@emits(ops.NEG)
def _negate(w: Writer, instr: Instr, a: Value) -> Operands:
    llvm = w.llvm(a)
    return [
        w.let(
            f"fneg {llvm} {w.one(a)}"
            if kind_of(a.type) == "float"
            else f"sub {llvm} {zero(llvm)}, {w.one(a)}"
        )
    ]


@emits(ops.EXACT)
def _exact(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    return [w.let(f"{instr.attr} nsw i64 {w.one(a)}, {w.one(b)}")]


@emits(ops.CHECKED, ops.OVERFLOWS)
def _with_overflow(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    llvm = w.llvm(a)
    pair, sign = f"{{{llvm}, i1}}", "s" if kind_of(a.type) == "int" else "u"
    both = w.intrinsic(f"{sign}{instr.attr}.with.overflow", [llvm], pair, w.typed(a, b))
    overflowed = w.let(f"extractvalue {pair} {both}, 1")
    if instr.op is ops.OVERFLOWS:
        return [overflowed]
    w.require(w.let(f"xor i1 {overflowed}, true"), instr, OVERFLOW)
    return [w.let(f"extractvalue {pair} {both}, 0")]


@emits(ops.INDEX)
def _index(w: Writer, instr: Instr, index: Value, length: Value) -> Operands:
    given, limit, before = w.one(index), w.one(length), w.label
    rejoin = w.detour(w.let(f"icmp ult i64 {given}, {limit}"))
    from_end = w.let(f"add i64 {given}, {limit}")
    w.require(w.let(f"icmp ult i64 {from_end}, {limit}"), instr, instr.attr)
    wrapped = w.label
    w.rejoin(rejoin)
    return [w.let(f"phi i64 [{given}, %{before}], [{from_end}, %{wrapped}]")]


@emits(ops.CHECK)
def _check(w: Writer, instr: Instr, condition: Value) -> None:
    w.require(w.one(condition), instr, instr.attr)


@emits(ops.COMPARE)
def _compare(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    how, kind = instr.attr, kind_of(a.type)
    if kind == "float":
        test = "fcmp une" if how == "ne" else f"fcmp o{how}"
    else:
        test = f"icmp {'' if how in ('eq', 'ne') else 's' if kind == 'int' else 'u'}{how}"
    return [w.let(f"{test} {w.typed(a)[0]}, {w.one(b)}")]


@emits(ops.SELECT)
def _select(w: Writer, instr: Instr, condition: Value, a: Value, b: Value) -> Operands:
    hint = ", !unpredictable !{}" if instr.attr else ""
    return [
        w.let(f"select {w.typed(condition)[0]}, {x}, {y}{hint}")
        for x, y in zip(w.typed(a), w.typed(b), strict=True)
    ]


@emits(ops.CAST)
def _cast(w: Writer, instr: Instr, value: Value) -> Operands:
    held, wanted = lane_of(value.type), lane_of(instr.type)
    assert isinstance(held, Scalar) and isinstance(wanted, Scalar)
    operand, llvm = w.typed(value)[0], w.llvm(instr)
    if w.llvm(value) == llvm:
        return w.operands(value)
    if wanted.kind == "bool":
        test = "fcmp une" if held.kind == "float" else "icmp ne"
        return [w.let(f"{test} {operand}, {zero(w.llvm(value))}")]
    if held.kind == wanted.kind == "float":
        how = "fpext" if held.bits < wanted.bits else "fptrunc"
    elif wanted.kind == "float":
        how = "sitofp" if held.kind == "int" else "uitofp"
    elif held.kind == "float":
        converted = w.let(f"{'fptosi' if wanted.kind == 'int' else 'fptoui'} {operand} to {llvm}")
        return [w.let(f"freeze {llvm} {converted}")]
    else:
        how = "trunc" if held.bits > wanted.bits else "sext" if held.kind == "int" else "zext"
    return [w.let(f"{how} {operand} to {llvm}")]


@emits(ops.BITCAST)
def _bitcast(w: Writer, instr: Instr, value: Value) -> Operands:
    return [w.recast(w.one(value), w.llvm(value), w.llvm(instr))]


@emits(ops.INTRINSIC)
def _intrinsic(w: Writer, instr: Instr, *args: Value) -> Operands:
    llvm, name = w.llvm(instr), stem(instr.attr)
    return [w.intrinsic(name, [llvm], llvm, [*w.typed(*args), *INTRINSICS[name].constants])]


@emits(ops.TARGET_INTRINSIC)
def _target_intrinsic(w: Writer, instr: Instr, *args: Value) -> Operands:
    result = w.llvm(instr) if w.leaves(instr.type) else "void"
    overloads = overloads_of(instr.attr, [result, *map(w.llvm, args)])
    value = w.intrinsic(instr.attr, overloads, result, w.typed(*args))
    return [value] if value else []


@emits(ops.CALL_MATH)
def _call_math(w: Writer, instr: Instr, *args: Value) -> Operands:
    llvm, params = w.llvm(instr), [w.llvm(a) for a in args]
    # `nobuiltin` stops LLVM from using identities that libm, and so CPython, does not keep.
    callee = w.data.function(instr.attr, llvm, params, "nobuiltin nounwind willreturn memory(none)")
    return [w.let(f"call {llvm} {callee}({', '.join(w.typed(*args))})")]


@emits(ops.MAKE)
def _make(w: Writer, instr: Instr, *fields: Value) -> Operands:
    return [operand for field in fields for operand in w.operands(field)]


@emits(ops.EXTRACT)
def _extract(w: Writer, instr: Instr, record: Value) -> Operands:
    operands = w.operands(record)
    return [operands[at] for at in w.layouts.of(record.type).parts[instr.attr].leaves]


@emits(ops.WRAP)
def _wrap(w: Writer, instr: Instr, member: Value) -> Operands:
    layout, operands = w.layouts.of(instr.type), w.operands(member)
    if layout.form is not Form.TAGGED:
        return operands or [zero(leaf.llvm) for leaf in layout.leaves]
    slots = ["null" if leaf.collected else "undef" for leaf in layout.leaves]
    for at, leaf, operand in zip(
        layout.parts[member.type].leaves, w.leaves(member.type), operands, strict=True
    ):
        slots[at] = w.recast(operand, leaf.llvm, layout.leaves[at].llvm)
    slots[layout.selector] = str(instr.type.members.index(member.type))
    return slots


@emits(ops.UNWRAP)
def _unwrap(w: Writer, instr: Instr, union: Value) -> Operands:
    layout, operands = w.layouts.of(union.type), w.operands(union)
    if layout.form is not Form.TAGGED:
        return operands[: len(w.leaves(instr.type))]
    return [
        w.recast(operands[at], layout.leaves[at].llvm, leaf.llvm)
        for at, leaf in zip(layout.parts[instr.type].leaves, w.leaves(instr.type), strict=True)
    ]


@emits(ops.IS)
def _is(w: Writer, instr: Instr, union: Value) -> Operands:
    layout, members = w.layouts.of(union.type), union.type.members
    keys = {member.key for member in instr.attr.members}
    wanted = [member for member in members if member.key in keys]
    others = [member for member in members if member.key not in keys]
    if not wanted or not others:
        return [str(int(not others))]
    selector, llvm = w.operands(union)[layout.selector], layout.leaves[layout.selector].llvm
    if layout.form is Form.TAGGED:
        codes = {member: tag for tag, member in enumerate(members)}
    else:
        for side, test in ((wanted, "eq"), (others, "ne")):
            if len(side) == 1 and not w.leaves(side[0]):
                return [w.let(f"icmp {test} ptr {selector}, null")]
        if not layout.leaves[0].nonnull:
            absent = w.let(f"icmp eq ptr {selector}, null")
            selector = w.let(f"select i1 {absent}, ptr {w.data.no_object()}, ptr {selector}")
        selector, llvm = (
            w.let(f"load i16, ptr {w.at(selector, heap.KIND_AT)}{w.data.region('header')}"),
            "i16",
        )
        codes = {
            member: w.data.kind(member) if isinstance(member, Instance) else 0 for member in members
        }
    side, test, combine = (
        (wanted, "eq", "or") if len(wanted) <= len(others) else (others, "ne", "and")
    )
    result, *more = (w.let(f"icmp {test} {llvm} {selector}, {codes[member]}") for member in side)
    for outcome in more:
        result = w.let(f"{combine} i1 {result}, {outcome}")
    return [result]
