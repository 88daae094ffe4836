"""Emits the operations on memory: allocation, fields, items, barriers, roots and polls."""

from __future__ import annotations

from unboxed.backend.data import OUTSIDE, zero
from unboxed.backend.values import emits
from unboxed.backend.writer import Operands, Writer
from unboxed.ir import ops
from unboxed.ir.nodes import OUT_OF_MEMORY, PENDING, Instr, Value
from unboxed.layouts import heap
from unboxed.layouts.engine import align_up
from unboxed.types import UNSET, Instance

# These runtime functions touch only the context and memory that compiled code cannot reach.
ONLY_CONTEXT = "cold nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
# A poll may write copies back for a signal handler to see, so every store before it must be made.
_READ_ALL = 'call void asm sideeffect "", ""() nounwind memory(read, inaccessiblemem: readwrite)'
_LONGEST = 1 << 46


def _instance(value: Value) -> Instance:
    assert isinstance(value.type, Instance)
    return value.type


@emits(ops.ROOTS)
def _roots(w: Writer, instr: Instr, *live: Value) -> None:
    pairs = (
        pair for value in live for pair in zip(w.leaves(value.type), w.operands(value), strict=True)
    )
    borrowed = {operand for param in w.function.params for operand in w.operands(param)}
    w.roots = list(
        {o: None for leaf, o in pairs if leaf.collected and o[0] == "%" and o not in borrowed}
    )


def publish_roots(w: Writer) -> str:
    """Write the pending roots to this call's frame, and give the chain of frames to pass on."""
    roots, w.roots = w.roots, []
    if not roots:
        return w.frames
    frame = heap.machine_type(heap.Frame)
    assert isinstance(frame, Instance)
    w.set(frame, "%frame", "parent", [w.frames])
    w.set(frame, "%frame", "roots", [str(len(roots))])
    offset, word = w.layouts.contents(frame).size, w.layouts.of(frame).size
    for root in roots:
        w.do(f"store ptr {root}, ptr {w.at('%frame', offset)}{w.data.region('roots')}")
        offset += word
    w.frame_size = max(w.frame_size, offset)
    return "%frame"


def _allocate(w: Writer, instr: Instr, size: str, may_be_large: bool) -> str:
    """Bump the cursor, or ask the collector. Gives the object, with its header written."""
    cursor = w.get_context("cursor")
    after = w.let(f"getelementptr i8, ptr {cursor}, i64 {size}")
    fits = w.let(f"icmp ule ptr {after}, {w.get_context('limit')}")
    if may_be_large:
        fits = w.let(f"and i1 {fits}, {w.let(f'icmp ule i64 {size}, {heap.LARGE}')}")
    bumped, done = w.detour(fits), w.fresh("new")
    refill = w.data.function("unboxed_refill", "ptr", ["ptr", "ptr", "i64"], "cold nounwind")
    found = w.let(f"call ptr {refill}(ptr {w.context}, ptr {publish_roots(w)}, i64 {size})")
    w.require(w.let(f"icmp ne ptr {found}, null"), instr, OUT_OF_MEMORY)
    refilled = w.label
    w.do(f"br label %{done}")
    w.start(bumped)
    w.set_context("cursor", after)
    w.rejoin(done)
    start = w.let(f"phi ptr [{cursor}, %{bumped}], [{found}, %{refilled}]")
    return start_object(w, _instance(instr), start)


def start_object(w: Writer, instance: Instance, start: str) -> str:
    w.do(f"store i64 {w.data.header(instance)}, ptr {start}{w.data.region('header')}")
    return w.at(start, heap.HEADER)


@emits(ops.NEW)
def _new(w: Writer, instr: Instr) -> Operands:
    instance = _instance(instr)
    size = align_up(w.data.fixed_size(instance), heap.HEADER)
    new = _allocate(w, instr, str(size), size > heap.LARGE)
    clear_fields(w, instance, new)
    return [new]


def clear_fields(w: Writer, instance: Instance, new: str) -> None:
    """The collector must find no stray pointer, and an unassigned field must read as unset."""
    for name, variable in instance.fields.items():
        leaves = w.leaves(variable.type)
        if UNSET in variable.type.members or any(leaf.collected for leaf in leaves):
            w.set(instance, new, name, [zero(leaf.llvm) for leaf in leaves])


@emits(ops.NEW_ITEMS)
def _new_items(w: Writer, instr: Instr, length: Value) -> Operands:
    instance, count = _instance(instr), w.one(length)
    item = w.layouts.item(instance)
    w.require(w.let(f"icmp ule i64 {count}, {_LONGEST // max(item.size, 1)}"), instr, OUT_OF_MEMORY)
    items = w.let(f"mul nuw i64 {count}, {item.size}")
    size = w.let(f"and i64 {w.let(f'add i64 {items}, {w.data.fixed_size(instance) + 7}')}, -8")
    new = _allocate(w, instr, size, may_be_large=True)
    w.set(instance, new, "length", [count])
    if item.pointer_offsets:
        _clear(w, w.at(new, w.layouts.items_at(instance)), items)
    return [new]


def _clear(w: Writer, address: str, size: str) -> None:
    w.intrinsic(
        "memset", ["ptr", "i64"], "void", [f"ptr {address}", "i8 0", f"i64 {size}", "i1 false"]
    )


@emits(ops.GET)
def _get(w: Writer, instr: Instr, owner: Value) -> Operands:
    return w.get(owner.type, w.one(owner), instr.attr)


@emits(ops.SET)
def _set(w: Writer, instr: Instr, owner: Value, value: Value) -> None:
    w.set(owner.type, w.one(owner), instr.attr, w.operands(value))


@emits(ops.KIND)
def _kind(w: Writer, instr: Instr) -> Operands:
    return [str(w.data.kind(instr.attr))]


@emits(ops.LENGTH)
def _length(w: Writer, instr: Instr, sequence: Value) -> Operands:
    return w.get(sequence.type, w.one(sequence), "length")


def _span(w: Writer, sequence: Value, count: Value) -> str:
    return w.let(f"mul nuw nsw i64 {w.one(count)}, {w.layouts.item(_instance(sequence)).size}")


def _item_address(w: Writer, sequence: Value, position: Value) -> str:
    items = w.at(w.one(sequence), w.layouts.items_at(_instance(sequence)))
    return w.at(items, _span(w, sequence, position))


def _items_region(w: Writer, sequence: Value) -> str:
    return w.data.region(_instance(sequence))


@emits(ops.GET_ITEM)
def _get_item(w: Writer, instr: Instr, sequence: Value, position: Value) -> Operands:
    return w.load(
        w.layouts.of(instr.type),
        _item_address(w, sequence, position),
        0,
        _items_region(w, sequence),
    )


@emits(ops.SET_ITEM)
def _set_item(w: Writer, instr: Instr, sequence: Value, position: Value, value: Value) -> None:
    address = _item_address(w, sequence, position)
    w.store(w.layouts.of(value.type), w.operands(value), address, 0, _items_region(w, sequence))


@emits(ops.COPY_ITEMS)
def _copy_items(
    w: Writer, instr: Instr, target: Value, at: Value, source: Value, start: Value, count: Value
) -> None:
    pointers = [f"ptr {_item_address(w, target, at)}", f"ptr {_item_address(w, source, start)}"]
    w.intrinsic(
        "memmove",
        ["ptr", "ptr", "i64"],
        "void",
        [*pointers, f"i64 {_span(w, target, count)}", "i1 false"],
    )


@emits(ops.CLEAR_ITEMS)
def _clear_items(w: Writer, instr: Instr, sequence: Value, start: Value, count: Value) -> None:
    if w.layouts.item(_instance(sequence)).pointer_offsets:
        _clear(w, _item_address(w, sequence, start), _span(w, sequence, count))


@emits(ops.SYMBOL)
def _symbol(w: Writer, instr: Instr) -> Operands:
    return [w.data.symbol(instr.attr)]


@emits(ops.CONTEXT)
def _context(w: Writer, instr: Instr) -> Operands:
    return [w.context]


@emits(ops.SCRATCH)
def _scratch(w: Writer, instr: Instr) -> Operands:
    name = w.fresh()
    w.allocas.append(f"  {name} = alloca [{instr.attr} x i8], align 16")
    return [name]


@emits(ops.KEEP)
def _keep(w: Writer, instr: Instr, value: Value) -> None:
    pass


@emits(ops.BARRIER)
def _barrier(w: Writer, instr: Instr, owner: Value) -> None:
    flags = w.let(f"load i8, ptr {w.at(w.one(owner), heap.FLAGS_AT)}{w.data.region('header')}")
    rejoin = w.detour(w.let(f"icmp eq i8 {w.let(f'and i8 {flags}, {heap.WATCHED}')}, 0"))
    remember = w.data.function("unboxed_remember", "void", ["ptr", "ptr"], ONLY_CONTEXT)
    w.do(f"call void {remember}(ptr {w.context}, ptr {w.one(owner)}){w.data.region(OUTSIDE)}")
    w.rejoin(rejoin)


@emits(ops.POLL, ops.CHECK_STACK)
def _poll(w: Writer, instr: Instr, work: Value | None = None) -> None:
    left = w.let(f"sub i64 {w.get_context('countdown')}, {w.one(work) if work else 1}")
    w.set_context("countdown", left)
    calm, stack = w.let(f"icmp sge i64 {left}, 0"), "null"
    if instr.op is ops.CHECK_STACK:
        stack = w.intrinsic("stacksave", ["ptr"], "ptr", [])
        room = w.let(f"icmp ugt ptr {stack}, {w.get_context('stack_limit')}")
        calm = w.let(f"select i1 {calm}, i1 {room}, i1 false")
    rejoin = w.detour(calm)
    interrupt = w.data.function("unboxed_interrupt", "i64", ["ptr", "ptr"], ONLY_CONTEXT)
    w.do(_READ_ALL)
    status = w.let(f"call i64 {interrupt}(ptr {w.context}, ptr {stack}){w.data.region(OUTSIDE)}")
    w.require(w.let(f"icmp eq i64 {status}, 0"), instr, PENDING)
    w.rejoin(rejoin)


@emits(ops.CAUGHT)
def _caught(w: Writer, instr: Instr) -> Operands:
    return [w.get_context("exception")]
