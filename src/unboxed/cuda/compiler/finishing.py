"""Answers what the library has asked about each kernel, once the whole program is solved."""

from __future__ import annotations

import functools
import hashlib
import json

from unboxed.cuda import protocol
from unboxed.cuda.compiler import ptx, refusals
from unboxed.cuda.compiler.device import DeviceCode
from unboxed.cuda.compiler.kernel import Kernel, is_adjoint, reached_from
from unboxed.cuda.compiler.operations import ASK, OF_BLOCKS, Request
from unboxed.cuda.compiler.raising import replayer
from unboxed.cuda.compiler.resuming import StateMachine
from unboxed.errors import CompileError
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Const, Fault, Function, Instr, Module, Value, boolean, integer
from unboxed.layouts import heap
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import target_for
from unboxed.types import INT, NEVER, NONE, POINTER, STR, Instance, Record, Type, tuple_of

#: These may hold floats that a walk over the arguments passes by.
_HIDING = (dict, set, frozenset)
_GLOBALS = (
    "a kernel that is differentiated on a GPU or with `block` cannot use a global that can change, "
    "such as an array or a list. Pass it as an argument."
)


def finish(program: Program, module: Module) -> None:
    roots = [function for function in module.functions if function.exported]
    answers = _Answers(program)
    asking = [f for f in reached_from(*roots) if any(i.op is ASK for i in f.instrs())]
    for function in asking:  # each kernel is copied before any of them is changed
        for instr in function.instrs():
            if instr.op is ASK:
                answers.launch_for(instr.attr)
    for function in asking:
        edit.rewrite(function, answers.rule)
    module.functions = reached_from(*roots)
    for path in (path for root in roots for path in refusals.paths(root)):
        if path[-1].op in OF_BLOCKS:
            raise _needs_block(path)


def _needs_block(path: list[Instr]) -> CompileError:
    return refusals.at(
        path,
        "this needs a block of threads, which only a kernel that is launched with `block=` has",
        "say how to group the threads, as in `cuda.launch(kernel, size, ..., block=256)`.",
    )


def _refuse_when_reached(builder: Builder, message: str) -> None:
    builder.emit(ops.CHECK, NONE, boolean(False), attr=Fault(CompileError, message, fatal=True))


def _types_inside(held: Type) -> list[Type]:
    if isinstance(held, Instance):
        return [variable.type for variable in held.fields.values()]
    return [*held.items] if isinstance(held, Record) else [m for m in held.members if m != held]


class _Launch:
    """All that is made of one kernel, for the CPU or for one architecture."""

    def __init__(self, program: Program, request: Request, number: int) -> None:
        assert request.thread
        self._request = request
        self.kernel = Kernel(program, request.thread.function, Layouts(target_for()), number)

    @functools.cached_property
    def machine(self) -> StateMachine:
        return StateMachine(self.kernel)

    @functools.cached_property
    def code(self) -> DeviceCode:
        thread, main = self._request.thread, self._request.main
        assert thread and main
        called = [found.source.name for found, _ in thread.calls if not found.source.is_library]
        name = called[-1] if called else "main"
        return DeviceCode(self.kernel, main.function, name, self._request.architecture)

    @functools.cached_property
    def replay(self) -> Function:
        assert self._request.take_text
        name = f"{self.kernel.root.name}.replay"
        return replayer(name, self.code.origins, self._request.take_text.function)

    @functools.cached_property
    def ptx(self) -> str:
        return ptx.optimised(self.code.text, self.code.target).assembly()

    @functools.cached_property
    def manifest(self) -> str:
        code, cargo = self.code, self.kernel.cargo
        facts = code.strings(), code.is_recursive, self.kernel.local_size
        return json.dumps(
            protocol.Manifest(self.ptx, code.entry, cargo.packet_size, cargo.table, *facts)
        )


class _Answers:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._launches: dict[tuple[Specialisation | None, str], _Launch | CompileError] = {}

    def launch_for(self, request: Request) -> _Launch | CompileError:
        """An adjoint is refused only when it is reached, since it may never be wanted."""
        key = request.thread, request.architecture
        if key not in self._launches:
            try:
                self._launches[key] = _Launch(self._program, request, len(self._launches))
            except CompileError as refusal:
                if not (request.thread and is_adjoint(request.thread.function)):
                    raise
                self._launches[key] = refusal
        return self._launches[key]

    def rule(self, builder: Builder, instr: Instr) -> Value | None:
        if instr.op is not ASK:
            return None
        launch = self.launch_for(instr.attr)
        if isinstance(launch, CompileError):
            _refuse_when_reached(builder, str(launch))
            return edit.undefined(instr.type)
        kernel = launch.kernel
        match instr.attr.what:
            case "no_globals" if kernel.cargo.has_globals:
                _refuse_when_reached(builder, _GLOBALS)
            case "no_blocks" if kernel.block_use:
                raise _needs_block([kernel.block_use])
            case "no_blocks" if not instr.attr.architecture:
                for called in instr.attr.thread.function.callees():
                    called.inline = called.inline or "always"  # into the loop over the indexes
            case "hides_floats":
                reached = graph.postorder([kernel.root.params[0].type], _types_inside)
                return boolean(any(issubclass(held.cls, _HIDING) for held in reached))
            case "shared_size":
                return integer(kernel.shared_size)
            case "frame_size":
                return integer(launch.machine.frame_size)
            case "resume":
                return builder.emit(ops.CALL, INT, *instr.args, attr=launch.machine.function)
            case "ptx":
                return Const(STR, launch.ptx)
            case "manifest":
                return Const(STR, launch.manifest)
            case "digest":
                digest = hashlib.blake2b(launch.manifest.encode(), digest_size=8).digest()
                return integer(int.from_bytes(digest, signed=True))
            case "packet":
                return self._packet(builder, kernel, instr.args[0])
            case "raise":
                builder.emit(ops.CALL, NEVER, *instr.args, attr=launch.replay)
        return NOTHING

    def _packet(self, builder: Builder, kernel: Kernel, task: Value) -> Value:
        """The packet, and after it the number that the host has for each of the device's kinds."""
        cargo = kernel.cargo
        numbers = [builder.emit(ops.KIND, INT, attr=kind) for kind in cargo.kinds]
        parts = {
            protocol.TASK_AT: task,
            cargo.packet_size: builder.emit(ops.MAKE, tuple_of([INT] * len(numbers)), *numbers),
        }
        if cargo.has_globals:
            context = builder.emit(ops.CONTEXT, heap.CONTEXT)
            parts[8 * protocol.GLOBALS_WORD] = builder.emit(
                ops.GET, POINTER, context, attr="globals"
            )
        packet = builder.emit(ops.SCRATCH, POINTER, attr=cargo.packet_size + 8 * len(numbers))
        for at, value in parts.items():
            address = builder.emit(ops.OFFSET, POINTER, packet, integer(at))
            builder.emit(ops.STORE, NONE, address, value, NOTHING)
        return packet
