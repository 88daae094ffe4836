"""What no GPU could run, found in a kernel's optimised IR and shown at the user's line."""

from __future__ import annotations

import itertools
import linecache
from collections.abc import Callable, Collection, Iterator, Sequence

from unboxed.cuda.compiler.operations import ASK, OF_BLOCKS
from unboxed.cuda.compiler.routines import IN_LIBDEVICE, ROUTINES
from unboxed.errors import CompileError, Span, Step
from unboxed.ir import ops
from unboxed.ir.nodes import Function, Instr, Site, Value
from unboxed.layouts import heap
from unboxed.syntax import files
from unboxed.types import INT, Instance, Type

_BEFORE = "do that before the launch, and pass the result in."
_HEAP = (
    "this line allocates on the heap, which a kernel cannot do",
    "use a tuple, a frozen dataclass or `cuda.local`, or make it before the launch.",
)
_HANDLER = (
    "a kernel cannot handle an exception, as `try` and `with` do",
    "test for the case with `if`. An error ends its thread, and `launch` raises it.",
)
_WRITES = (ops.SET, ops.SET_ITEM, ops.COPY_ITEMS, ops.CLEAR_ITEMS)


def paths(root: Function) -> Iterator[list[Instr]]:
    """Each instruction that a function reaches, after the calls that reach it soonest."""
    queue: list[tuple[Function, list[Instr]]] = [(root, [])]
    seen = {root}
    for function, calls in queue:
        for instr in function.instrs():
            yield [*calls, instr]
            if instr.op is ops.CALL and instr.attr not in seen:
                seen.add(instr.attr)
                queue.append((instr.attr, [*calls, instr]))


def _spans(site: Site | None) -> Iterator[Span]:
    if site:
        yield from _spans(site.caller)
        text = linecache.getline(site.file, site.line).strip()
        if text and not files.is_standard(site.file):
            yield Span(site.file, site.line, site.function, text, 0, len(text))


def at(path: Sequence[Instr], reason: str, fix: str) -> CompileError:
    spans = [span for instr in path for span in _spans(instr.site)]
    steps = (Step(a, a.function, b.function) for a, b in itertools.pairwise(spans))
    return CompileError(reason, fix, spans[-1] if spans else None, tuple(steps))


def _allocates(instr: Instr) -> bool:
    return instr.op in (ops.NEW, ops.NEW_ITEMS)


def _needs_host(instr: Instr) -> bool:
    if instr.op is ops.SYMBOL:
        return instr.attr not in ROUTINES and instr.attr != heap.CHARACTERS_SYMBOL
    if instr.op is ops.CALL_C:
        return getattr(instr.args[0], "op", None) is not ops.SYMBOL
    if instr.op in (ops.GET, ops.SET) and instr.args[0].type is heap.CONTEXT:
        return bool(instr.attr != "globals")
    if instr.op is ops.CALL_MATH:
        return instr.attr not in IN_LIBDEVICE
    return instr.op is ops.TARGET_INTRINSIC or instr.op.name.startswith("call_c")


def _takes_address(instr: Instr) -> bool:
    """That of an array's memory is only used to find the place of an item in its shadow."""
    is_object = instr.op is ops.BITCAST and isinstance(instr.args[0].type, Instance)
    return is_object and instr.type is INT and instr.args[0].type != heap.MEMORY


_RULES: list[tuple[Callable[[Instr], object], str, str]] = [
    (lambda i: i.op is ASK, "a kernel cannot launch another", "call the other as a function."),
    (
        lambda i: i.op is ops.RAISE and i.attr and i.args[0].type is not heap.FAILURE,
        "a kernel cannot allocate this exception, which holds more than numbers and strings",
        "put what the message needs in local variables first, and make the exception in `raise`.",
    ),
    (lambda i: _allocates(i) and i.type not in (heap.FOREIGN, heap.FAILURE), *_HEAP),
    (_needs_host, "this line needs Python or the host's C library, which a kernel lacks", _BEFORE),
    (_allocates, *_HEAP),
    (lambda i: i.op in (ops.CAUGHT, ops.RAISE), *_HANDLER),
    (
        _takes_address,
        "a kernel cannot use the `id` or the default hash of an object, as its copy has another",
        "number the objects, and use that number as the key.",
    ),
]


def check_handlers(root: Function) -> None:
    """Before inlining, only the user's own code has lines."""
    for path in paths(root):
        if path[-1].op is ops.CAUGHT and path[-1].site:
            raise at(path, *_HANDLER)


def check_adjoint(root: Function) -> None:
    """Each thread is walked back by itself."""
    for path in paths(root):
        if path[-1].op in OF_BLOCKS:
            raise at(
                path,
                "a kernel that uses barriers, shuffles, shared arrays or its place in a block "
                "cannot be differentiated",
                "use `cuda.atomic_add`, or give the launch a rule with `unboxed.custom_vjp`, whose "
                "forward half gives its result through `unboxed.stop_gradient`.",
            )


def check(root: Function, on_stack: Collection[Instr]) -> None:
    found = list(paths(root))
    for applies, reason, fix in _RULES:
        for path in found:
            if applies(path[-1]):
                made = [i for i in on_stack if i.type == path[-1].type != heap.MEMORY]
                for span in [*_spans(made[0].site)][-1:] if made else ():
                    reason += f". What grows is made at {span.place}: {span.text}"
                raise at(path, reason, fix)
    for path in found:
        if path[-1].op in OF_BLOCKS and len(path) > 1:
            raise at(
                path,
                "a recursive function cannot use barriers, shuffles, shared arrays or its block",
                "do that outside the recursion, and pass it the numbers and arrays that it needs.",
            )


def check_writes(root: Function, shared: Collection[Type], on_stack: Collection[Value]) -> None:
    for path in paths(root):
        instr = path[-1]
        if instr.op in _WRITES and instr.args[0].type in shared and instr.args[0] not in on_stack:
            raise at(
                path,
                "a kernel cannot change a list, an object or a global that its threads share",
                "write to a NumPy array. What else a kernel is given, it can only read.",
            )
