"""A kernel as LLVM text for NVPTX, written by the usual backend with a few rules of its own.

Errors return a flag, as they do on the host. But a place that fails has a number and no record, and
the context, which each thread has on its stack, only gathers those numbers.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from unboxed.backend.data import ModuleData, quoted
from unboxed.backend.functions import FunctionWriter
from unboxed.backend.raw import region_of
from unboxed.backend.values import emits
from unboxed.backend.writer import Operands, Writer
from unboxed.cuda import protocol
from unboxed.cuda.compiler import operations, rare, routines
from unboxed.cuda.compiler.kernel import Kernel, copy_of, reached_from, recursive_groups
from unboxed.cuda.compiler.raising import Origin, payload_of
from unboxed.errors import CompileError
from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Fault, Function, Instr, Module, Site, Value, integer
from unboxed.layouts import heap
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import Target
from unboxed.passes.autodiff.forms import Slot
from unboxed.passes.pipeline import run_passes
from unboxed.types import FLOAT, NONE, POINTER, STR, Instance, Pointer, Static
from unboxed.types.machine import I128

TRIPLE = "nvptx64-nvidia-cuda"

# A thread has only these of a context. `exception` points to its payload.
_CONTEXT_FIELDS = ("stack_limit", "exception", "globals", "traced")
_TOO_DEEP = Fault(
    RecursionError, "maximum recursion depth exceeded on the GPU. Pass `launch` a larger `stack`."
)


class _DeviceData(ModuleData):
    def __init__(self, layouts: Layouts, kinds: list[Instance]) -> None:
        super().__init__(layouts, {"unboxed_unwind"})
        for kind in kinds:
            self.kind(kind)
        self.origins: dict[Origin, int] = {}
        self.used: dict[str, None] = {}

    def origin(self, fault: Fault | Function | None, site: Site | None) -> str:
        if fault is None and site is None:
            return "null"
        number = self.origins.setdefault((fault, site), len(self.origins) + 1)
        if number >> protocol.PLACE_BITS:
            raise CompileError("this kernel is too large", "split it into several launches.")
        return f"inttoptr (i64 {number} to ptr)"

    def symbol(self, name: str | Static) -> str:
        if name not in routines.ROUTINES:
            return super().symbol(name)
        self.used[str(name)] = None
        return f"@{routines.PREFIX}{name}"

    def function(self, name: str, result: str, params: list[str], attributes: str = "") -> str:
        if name in routines.IN_LIBDEVICE:
            name = routines.LIBDEVICE_PREFIX + name
        return super().function(name, result, params, attributes)


class DeviceCode:
    """`main` is the library's entry point for a thread. This uses up the kernel's IR."""

    def __init__(self, kernel: Kernel, main: Function, name: str, architecture: str) -> None:
        self.kernel = kernel
        self.target = Target(TRIPLE, architecture)
        self.entry = "kernel_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        self._layouts = layouts = Layouts(self.target)
        for function in kernel.functions:
            rare.replace_calls(function)
        raised = (
            i for f in kernel.functions for i in f.instrs() if i.op is operations.RAISE_ON_HOST
        )
        self._payload_size = max((layouts.of(payload_of(i.attr)).size for i in raised), default=0)
        groups = recursive_groups(kernel.functions)
        self.is_recursive = bool(groups)
        main = self._linked(main)
        data = _DeviceData(layouts, kernel.cargo.kinds)
        for number, function in enumerate(reached_from(main)):
            function.name = f"{re.sub(r'[^A-Za-z0-9]+', '_', function.name)}_{number}"
            function.inline = ""  # a call costs a GPU registers, even if it is never made
            cycle = next((group for group in groups if function in group), [])
            edit.rewrite(function, self._lowering(cycle))
        bodies = [FunctionWriter(function, data).text() for function in reached_from(main)]
        self.origins = list(data.origins)
        self.text = self._module(main, bodies, data)

    def _linked(self, main: Function) -> Function:
        """A copy of `main` that calls the kernel, which its passes must leave alone."""
        copies = list(copy_of(main, "device"))
        sizes = {"shared_size": self.kernel.shared_size, "payload_size": self._payload_size}

        def answer(builder: Builder, instr: Instr) -> Value | None:
            if instr.op is operations.ASK and instr.attr.what == "payload":
                return builder.emit(ops.SCRATCH, POINTER, attr=self._payload_size)
            is_size = instr.op is operations.ASK and instr.attr.what in sizes
            return integer(sizes[instr.attr.what]) if is_size else None

        for function in copies:
            edit.rewrite(function, answer)
        run_passes(Module(copies), self._layouts, until="optimise")
        copies[0].exported = False
        for instr in [i for function in reached_from(copies[0]) for i in function.instrs()]:
            if instr.op is operations.ASK:
                instr.op, instr.attr = ops.CALL, self.kernel.root
        return copies[0]

    def _lowering(self, cycle: list[Function]) -> Callable[[Builder, Instr], Value | None]:
        def rule(builder: Builder, instr: Instr) -> Value | None:
            if instr.op is ops.CALL and instr.attr in cycle:
                here = builder.emit(ops.SCRATCH, POINTER, attr=1)
                room = builder.compare("gt", here, _from_context(builder, "stack_limit"))
                builder.emit(ops.CHECK, NONE, room, attr=_TOO_DEEP)
            elif instr.op is ops.CAST and (instr.args[0].type.cls, instr.type) == (I128, FLOAT):
                routine = builder.emit(ops.SYMBOL, POINTER, attr="wide_to_float")
                return builder.emit(ops.CALL_C, FLOAT, routine, *instr.args)
            elif instr.op in (ops.LOAD, ops.STORE) and self._is_aligned(instr):
                is_load = instr.op is ops.LOAD
                instr.op = operations.ALIGNED_LOAD if is_load else operations.ALIGNED_STORE
            return NOTHING if instr.op is ops.POLL else None

        return rule

    def _is_aligned(self, access: Instr) -> bool:
        """NVPTX reads a byte at a time what it does not know to be aligned."""
        in_array = access.attr == "array" or access.args[-1].type is heap.MEMORY
        is_ours = access.attr == "device" or isinstance(access.attr, Slot)  # as a tape's are
        return is_ours or (in_array and self.kernel.cargo.is_aligned)

    def _module(self, main: Function, bodies: list[str], data: _DeviceData) -> str:
        assert isinstance(heap.CONTEXT, Instance)
        context = self._layouts.contents(heap.CONTEXT)
        used = 8 + max(context.parts[name].offset for name in _CONTEXT_FIELDS)
        packet = f"ptr byval([{self.kernel.cargo.packet_size} x i8]) align 16 %packet"
        parts = [
            f"target datalayout = {quoted(self.target.data_layout)}",
            f"target triple = {quoted(TRIPLE)}",
            f"define ptx_kernel void @{self.entry}({packet}) {{",
            f"  %context = alloca [{used} x i8], align 8",
            f'  call fastcc void @"py.{main.name}"(ptr %context, ptr null, ptr %packet)',
            "  ret void\n}",
            *bodies,
            routines.unwind(context.parts["traced"].offset),
            *(routines.ROUTINES[name] for name in data.used),
            f"@shared = internal addrspace({protocol.SHARED}) global "
            f"[{max(self.kernel.shared_size, 1)} x i8] undef, align 16",
            data.text(),
        ]
        if any(f"@{protocol.CONSTANTS_SYMBOL}" in body for body in bodies):
            parts.append(
                f"@{protocol.CONSTANTS_SYMBOL} = addrspace({protocol.CONSTANT}) "
                f"externally_initialized global [{protocol.MOST_CONSTANT_BYTES} x i8] "
                "zeroinitializer, align 16"
            )
        return "\n".join(parts) + "\n"

    def strings(self) -> dict[str, list[int]]:
        """For each place whose payload has strings, where in the payload they are."""
        return {
            str(number): [
                part.offset
                for part in self._layouts.of(payload_of(start)).parts.values()
                if part.type == STR
            ]
            for number, (start, _) in enumerate(self.origins, 1)
            if isinstance(start, Function)
        }


def _from_context(builder: Builder, name: str) -> Value:
    return builder.emit(ops.GET, POINTER, builder.emit(ops.CONTEXT, heap.CONTEXT), attr=name)


@emits(operations.ALIGNED_LOAD)
def _load(w: Writer, instr: Instr, address: Value, owner: Value) -> Operands:
    layout = w.layouts.of(instr.type)
    return w.load(layout, w.one(address), 0, _region(w, instr), pointer=w.llvm(address))


@emits(operations.ALIGNED_STORE)
def _store(w: Writer, instr: Instr, address: Value, value: Value, owner: Value) -> None:
    layout, region = w.layouts.of(value.type), _region(w, instr)
    w.store(layout, w.operands(value), w.one(address), 0, region, pointer=w.llvm(address))


def _region(w: Writer, instr: Instr) -> str:
    return "" if instr.attr == "device" else region_of(w, instr)


@emits(operations.MEMORY)
def _memory(w: Writer, instr: Instr) -> Operands:
    is_shared = instr.type == Pointer(protocol.SHARED)
    return ["@shared" if is_shared else f"@{protocol.CONSTANTS_SYMBOL}"]


@emits(operations.RAISE_ON_HOST)
def _raise_on_host(w: Writer, instr: Instr, *payload: Value) -> None:
    operands = [operand for value in payload for operand in w.operands(value)]
    w.store(w.layouts.of(payload_of(instr.attr)), operands, w.get_context("exception"), 0, "")
    w.require("false", instr, instr.attr)


@emits(operations.SYNC)
def _sync(w: Writer, instr: Instr) -> None:
    """Unlike `bar.sync`, this form lets the threads of a warp arrive by different paths."""
    w.intrinsic("nvvm.barrier.cta.sync.all", [], "void", ["i32 0"])


@emits(operations.EXCHANGE)
def _exchange(w: Writer, instr: Instr, bits: Value, lane: Value) -> Operands:
    """A vote waits for the lanes that have not ended, and says which those are."""
    alive = w.intrinsic("nvvm.vote.ballot.sync", [], "i32", ["i32 -1", "i1 true"])
    source = w.recast(w.one(lane), "i64", "i32")
    halves = w.let(f"bitcast i64 {w.one(bits)} to <2 x i32>")
    for half in range(2):
        mine = w.let(f"extractelement <2 x i32> {halves}, i32 {half}")
        operands = [f"i32 {operand}" for operand in (alive, mine, source, protocol.WARP_SIZE - 1)]
        theirs = w.intrinsic("nvvm.shfl.sync.idx.i32", [], "i32", operands)
        halves = w.let(f"insertelement <2 x i32> {halves}, i32 {theirs}, i32 {half}")
    is_alive = w.recast(w.let(f"lshr i32 {alive}, {source}"), "i32", "i1")
    taken = w.let(f"bitcast <2 x i32> {halves} to i64")
    return [w.let(f"select i1 {is_alive}, i64 {taken}, i64 {w.one(bits)}")]
