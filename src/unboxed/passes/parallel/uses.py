"""Lists each use that a loop makes of the kinds of memory which it writes, call by call."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Function, Instr
from unboxed.passes.parallel.ahead import field_type, holders
from unboxed.passes.parallel.facts import Turn
from unboxed.passes.parallel.races import NUMBERS, is_write, region_of
from unboxed.passes.parallel.sharing import Access, Frame, c_function
from unboxed.passes.parallel.sources import Source
from unboxed.types import Pointer, Record, Type

#: The block that is running in each frame, from the outermost.
Trail = tuple[tuple[Frame, Block], ...]

WRITE_THEIR_FIRST = ("memcpy", "memmove", "memset")


class View(NamedTuple):
    array: Source
    type: Type


class Use(NamedTuple):
    access: Access
    region: object
    is_write: bool
    #: The object or the address.
    target: Source
    trail: Trail = ()
    #: The library's ways through an array are past following, but they stay inside this one.
    view: View | None = None

    def operand(self, at: int) -> Source:
        return Source(self.access.frame, self.access.instr.args[at])

    @property
    def stored(self) -> Source | None:
        at = {ops.SET: 1, ops.SET_ITEM: 2, ops.STORE: 1}.get(self.access.instr.op)
        return None if at is None else self.operand(at)


def is_array(held: Type) -> bool:
    return isinstance(held, Record) and {"_data", "strides", "_dtype_static"} <= {*held.names}


def uses_in(
    found: list[Access], matters: Callable[[Use], bool], recursive: Collection[Function]
) -> Iterator[Use]:
    """Those in the regions of the writes that matter."""
    uses = [use for access in found for use in _uses_by(access)]
    written = {use.region for use in uses if use.is_write and matters(use)}
    within: dict[object, dict[object, Use]] = {}
    for use in (use for use in uses if use.region in written):
        key = use.access.instr, use.target.value
        within.setdefault(use.access.frame.context, {}).setdefault(key, use)
    if not within:
        return
    root = found[0].frame
    while root.caller:
        root = root.caller
    leading, seen = root.context.leading_to(within), set[object]()

    def visit(frame: Frame, trail: Trail) -> Iterator[Use]:
        for use in within.get(frame.context, {}).values():
            access, target = use.access.within(frame), use.target._replace(frame=frame)
            here = (*trail, (frame, access.block))
            yield _viewed(use._replace(access=access, target=target), here)
        for block in frame.function.blocks:
            for call in (i for i in block.instrs if frame.context.callees.get(i) in leading):
                callee, here = frame.called(call), (*trail, (frame, block))
                if callee.function not in recursive:
                    yield from visit(callee, here)
                elif view := _only_array(callee):
                    contexts = graph.postorder([callee.context], lambda c: [*c.callees.values()])
                    for use in (u for c in contexts for u in within.get(c, {}).values()):
                        data = view.array.part("_data")
                        yield _viewed(use._replace(target=data, view=view), here)
                elif callee.context not in seen:  # so once, and with its arguments unknown
                    seen.add(callee.context)
                    yield from visit(Frame(callee.context, None, []), ())

    yield from visit(root, ())


def _uses_by(access: Access) -> Iterator[Use]:
    instr, operands = access.instr, [Source(access.frame, arg) for arg in access.instr.args]
    if instr.op is ops.CALL_C and (name := c_function(instr)).startswith(("mem", "str")):
        for at, given in enumerate(operands):
            if isinstance(given.value.type, Pointer) and given.fact.is_shared:
                yield Use(access, NUMBERS, at == 1 and name in WRITE_THEIR_FIRST, given)
    # Atomics are there to be shared, and each share has its own place among the results.
    elif instr.op not in (ops.CALL, ops.CALL_C, ops.ATOMIC):
        if access.owner.path[1:2] != ("_results",):
            yield Use(access, region_of(instr), is_write(access), operands[0])


def _only_array(frame: Frame) -> View | None:
    """If that is all that a function of the library is given of shared memory."""
    given = [Source(frame, param) for param in frame.function.params]
    shared = [source for source in given if source.fact.has_shared]
    if frame.is_librarys and len(shared) == 1 and is_array(held := shared[0].value.type):
        return View(shared[0], held)
    return None


def _viewed(use: Use, trail: Trail) -> Use:
    """With the array that the user's code gave the library, if that is what makes the access."""
    found = [use._replace(trail=trail)] if use.view else []
    for depth, (frame, _) in reversed([*enumerate(trail)] if use.region is NUMBERS else []):
        if not frame.is_librarys:
            break
        pointers = set(origins(use.target, frame))
        if len(pointers) == 1 and (view := _view_at(pointers.pop(), frame)):
            found.append(use._replace(trail=trail[:depth], view=view))
    own = [u for u in found if u.view and u.view.array.part("_data").fact.turn is not Turn.FIXED]
    return (own or found or [use._replace(trail=trail)])[-1]


def _view_at(data: Source, frame: Frame) -> View | None:
    if data.value not in frame.function.params or data.fields[-1:] != ("_data",):
        return None
    held = holder = data.value.type
    for name in data.fields:
        if len(members := holders(held, name)) != 1:
            return None
        holder, held = members[0], field_type(members[0], name)
    return View(data._replace(fields=data.fields[:-1]), holder) if is_array(holder) else None


def origins(
    address: Source, until: Frame | None = None, from_loops: bool = True
) -> Iterator[Source]:
    """The shared pointers that an address lies some way from."""
    waiting, seen = [address], set()
    while waiting:
        source = waiting.pop().traced(until=until)
        if source in seen or not source.fact.is_shared:
            continue
        seen.add(source)
        value, givens = source.value, source.frame.incoming(source.value, from_loops)
        if isinstance(value, Instr) and value.op in (ops.OFFSET, ops.SPLAT, ops.SELECT):
            givens = value.args[1:] if value.op is ops.SELECT else value.args[:1]
        waiting += [source._replace(value=given) for given in givens]
        if not givens:
            yield source
