"""Emits whole functions and modules: calls, control flow and the calling convention.

A compiled function takes the context, the chain of its callers' root frames, and then the leaves
of its arguments. It returns the leaves of its result and, if it can fail, a flag that says it has.
The exception waits in the context, so there is no unwinder.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from unboxed.backend import c_calls, memory, raw, vectors  # noqa: F401  (each has its rules)
from unboxed.backend.data import ModuleData, quoted, zero
from unboxed.backend.merging import merge_alike
from unboxed.backend.values import RULES, emits
from unboxed.backend.writer import Operands, Writer
from unboxed.ir import ops
from unboxed.ir.nodes import Block, Edge, Function, Instr, Module, Value
from unboxed.layouts import heap
from unboxed.layouts.engine import Layouts

_ATTRIBUTES = {"never": "noinline", "cold": "cold noinline optsize"}
_UNOPTIMISED = "cold noinline optnone"
# With AVX-512, LLVM aborts on a call that passes a mask of one lane, so that goes as a bool.
_ONE_LANE = "<1 x i1> "


@dataclass(frozen=True)
class Emitted:
    text: str
    #: The Python objects that the imports `unboxed.object.0` and onwards stand for.
    objects: list[Any]


def emit_module(
    module: Module,
    layouts: Layouts,
    writer: Callable[[Function, ModuleData], FunctionWriter] | None = None,
) -> Emitted:
    data = ModuleData(layouts, {f"unboxed_{f.name}" for f in module.functions if f.exported})
    bodies = [(writer or FunctionWriter)(function, data).text() for function in module.functions]
    target = layouts.target
    head = (
        f"target datalayout = {quoted(target.data_layout)}\ntarget triple = {quoted(target.triple)}"
    )
    return Emitted("\n\n".join([head, *merge_alike(bodies), data.text()]) + "\n", data.objects)


def _symbol(function: Function) -> str:
    if function.exported:
        return f"@unboxed_{function.name}"
    return "@" + quoted(f"py.{function.name}".replace("\0", "\\0"))  # a symbol cannot hold a NUL


def _returned(w: Writer, function: Function) -> list[str]:
    flag = ["i1"] if function.effects & ops.FAILS else []
    return [leaf.llvm for leaf in w.leaves(function.result)] + flag


def _result_type(returned: list[str]) -> str:
    return (
        "void"
        if not returned
        else returned[0]
        if len(returned) == 1
        else f"{{{', '.join(returned)}}}"
    )


def _call(
    w: Writer,
    callee: str,
    arguments: list[str],
    returned: list[str],
    convention: str = "",
    signature: str = "",
) -> Operands:
    result = _result_type(returned)
    text = f"call {convention}{result} {signature}{callee}({', '.join(arguments)})"
    if not returned:
        w.do(text)
        return []
    value = w.let(text)
    return (
        [value]
        if len(returned) == 1
        else [w.let(f"extractvalue {result} {value}, {at}") for at in range(len(returned))]
    )


@emits(ops.CALL)
def _call_compiled(w: Writer, instr: Instr, *args: Value) -> Operands:
    callee: Function = instr.attr
    if callee.exported:
        return _call(w, _symbol(callee), w.typed(*args), _returned(w, callee))
    hidden = [f"ptr {w.context}", f"ptr {memory.publish_roots(w)}"]
    given = [
        f"i1 {w.let(f'bitcast {argument} to i1')}" if argument.startswith(_ONE_LANE) else argument
        for argument in w.typed(*args)
    ]
    results = _call(w, _symbol(callee), hidden + given, _returned(w, callee), "fastcc ")
    if callee.effects & ops.FAILS:
        w.require(w.let(f"xor i1 {results.pop()}, true"), instr, None)
    return results


@emits(ops.CALL_C)
def _call_c(w: Writer, instr: Instr, address: Value, *args: Value) -> Operands:
    if isinstance(instr.attr, c_calls.CPrototype):
        return c_calls.call(w, instr.attr, address, args)
    signature = "(...) " if instr.attr == "variadic" else ""
    return _call(
        w,
        w.one(address),
        w.typed(*args),
        [leaf.llvm for leaf in w.leaves(instr.type)],
        signature=signature,
    )


class FunctionWriter(Writer):
    def text(self) -> str:
        function = self.function
        self._incoming: dict[Block, list[tuple[str, list[str]]]] = defaultdict(list)
        for block in function.blocks:
            for param in block.params:
                self.values[param] = [self.fresh() for _ in self.leaves(param.type)]
        head = self._head()
        bodies = {block: self._block(block) for block in function.blocks}
        self.lines = []
        for handler in self.failures:
            self._failure_path(handler)
        if self.frame_size:
            self.allocas.append(f"  %frame = alloca [{self.frame_size} x i8], align 8")
        lines = [head]
        for block, (label, *body) in bodies.items():
            lines += [
                label,
                *(self.allocas if block is function.entry else self._phis(block)),
                *body,
            ]
        return "\n".join([*lines, *self.lines, "}"])

    def _head(self) -> str:
        function = self.function
        params, linkage = self.typed(*function.params), ""
        if function.exported:
            takes_context = bool(function.params) and function.params[0].type is heap.CONTEXT
            self.context, self.frames = (
                self.one(function.params[0]) if takes_context else "null",
                "null",
            )
        else:
            for at, param in enumerate(params):
                if param.startswith(_ONE_LANE):
                    params[at] = f"i1 {self.fresh()}"
                    name = param.removeprefix(_ONE_LANE)
                    self.allocas.append(f"  {name} = bitcast {params[at]} to {_ONE_LANE}")
            params[:0], linkage = ["ptr noalias %context", "ptr %frames"], "internal fastcc "
        effort = _ATTRIBUTES.get(function.inline, "") if function.is_optimised else _UNOPTIMISED
        # A tail call would turn runaway recursion into a loop that never ends.
        attributes = f'nounwind {effort} "disable-tail-calls"="true"'
        result = _result_type(_returned(self, function))
        return f"define {linkage}{result} {_symbol(function)}({', '.join(params)}) {attributes} {{"

    def _block(self, block: Block) -> list[str]:
        self.block, self.lines = block, []
        self.start(self.labels[block])
        for instr in block.instrs:
            self._instruction(instr)
        return self.lines

    def _instruction(self, instr: Instr) -> None:
        if instr.op.edges is not None:
            self._terminator(instr)
        else:
            self.values[instr] = RULES[instr.op](self, instr, *instr.args) or []

    def _phis(self, block: Block) -> list[str]:
        names = [
            (leaf.llvm, name)
            for p in block.params
            for leaf, name in zip(self.leaves(p.type), self.values[p], strict=True)
        ]
        return [
            f"  {name} = phi {llvm} "
            + ", ".join(f"[{given[at]}, %{label}]" for label, given in self._incoming[block])
            for at, (llvm, name) in enumerate(names)
        ]

    def _edge(self, edge: Edge) -> str:
        self._incoming[edge.target].append(
            (self.label, [o for value in edge.args for o in self.operands(value)])
        )
        return f"label %{self.labels[edge.target]}"

    def _terminator(self, instr: Instr) -> None:
        match instr.op:
            case ops.JUMP | ops.TRY:
                tuned = instr.attr in ("scalar", "vector")
                hints = self.data.loop("isvectorized", "unroll.disable") if tuned else ""
                self.do(f"br {self._edge(instr.edges[0])}{hints}")
            case ops.BRANCH:
                condition, (yes, no) = self.one(instr.args[0]), instr.edges
                if yes.target is not no.target:
                    weights = '!"branch_weights", i32 1, i32 100'
                    odds = f", !prof {self.data.metadata(weights)}" if instr.attr else ""
                    self.do(f"br i1 {condition}, {self._edge(yes)}, {self._edge(no)}{odds}")
                else:  # a phi takes one value from each block
                    other = self.fresh("else")
                    self.do(f"br i1 {condition}, {self._edge(yes)}, label %{other}")
                    self.start(other)
                    self.do(f"br {self._edge(no)}")
            case ops.RETURN:
                self._return([*self.operands(instr.args[0]), "false"])
            case ops.RAISE:
                self.set_context("exception", self.one(instr.args[0]))
                if instr.attr:
                    self.set_context("traced", "null")
                else:
                    instr.site = None  # this frame is in the traceback already
                self.do(f"br label %{self.failing(instr, None)}")
            case ops.FAIL:
                self.do(f"br label %{self.failing(instr, instr.attr)}")
            case _:
                self.do("unreachable")

    def _return(self, values: Operands) -> None:
        returned = _returned(self, self.function)
        result = _result_type(returned)
        whole = values[0] if len(returned) == 1 else "poison" if returned else ""
        for at, llvm in enumerate(returned if len(returned) > 1 else ()):
            whole = self.let(f"insertvalue {result} {whole}, {llvm} {values[at]}, {at}")
        self.do(f"ret {result} {whole}")

    def _failure_path(self, handler: Block | None) -> None:
        """All the failures that share a handler share the code that records where they were."""
        edges = self.failures[handler]
        self.start(self.failure_label(handler))
        if any(origin != "null" for origin, _ in edges):
            origin = self.let(
                "phi ptr " + ", ".join(f"[{origin}, %{label}]" for origin, label in edges)
            )
            unwind = self.data.function(
                "unboxed_unwind", "void", ["ptr", "ptr"], memory.ONLY_CONTEXT
            )
            self.do(f"call void {unwind}(ptr {self.context}, ptr {origin})")
        if handler:
            self.do(f"br label %{self.labels[handler]}")
        else:
            unused = [
                zero(leaf.llvm) if self.function.exported else "poison"
                for leaf in self.leaves(self.function.result)
            ]
            self._return([*unused, "true"])
