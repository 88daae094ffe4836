"""Replaces the library's requests for derivatives with code, innermost first.

A body is copied, optimised and put in the open form. Analysis finds what is active, and
linearisation adds tangents, which is forward mode. Reverse mode then transposes that.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from unboxed.errors import CompileError
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Function, Instr, Module, Value, boolean, integer
from unboxed.layouts.engine import Layouts
from unboxed.layouts.shadows import ANY, HELD, Splitter
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.activity import Activity, count_orders
from unboxed.passes.autodiff.closing import Closing, put_together, take_apart
from unboxed.passes.autodiff.effects import Writes
from unboxed.passes.autodiff.gathering import Gathering, Step
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.linearise import Linearisation
from unboxed.passes.autodiff.marks import MARK, Request, Role, request_of
from unboxed.passes.autodiff.refusals import check_losses
from unboxed.passes.autodiff.regions import Regions
from unboxed.passes.autodiff.reverse import Reversal
from unboxed.passes.autodiff.sharing import guard_copies
from unboxed.passes.autodiff.threads import ThreadActivity, ThreadLinearisation
from unboxed.types import INT, NONE

_LINK = ("frame", "frame_owner")


def differentiate(module: Module, layouts: Layouts, steps: Iterable[Step]) -> None:
    """`steps` are the passes that prepare a copy of a body."""
    # Making a generator's state machine adds fields, which the caller's engine must not miss.
    _Requests(module, Splitter(Layouts(layouts.target)), list(steps)).resolve_all()
    module.functions = graph.postorder(
        [f for f in module.functions if f.exported], Function.callees
    )
    for function in module.functions:
        if function.has(MARK):
            edit.rewrite(function, _lower_mark)
    module.functions.reverse()


class _Requests:
    def __init__(self, module: Module, split: Splitter, steps: list[Step]) -> None:
        self.split, self.steps = split, steps
        self.pending = {f: mark for f in module.functions if (mark := request_of(f))}
        self.records = [(f, m.detail) for f, m in self.pending.items() if m.role is Role.RECORD]
        self.backwards: dict[Function, Function] = {}
        self.names = itertools.count()
        self.open: set[Function] = set()
        bodies = [_parts(f)[1].attr for f, m in self.pending.items() if m.role is not Role.REPLAY]
        self.nested = set(graph.postorder(bodies, Function.callees))

    def resolve_all(self) -> None:
        for function in list(self.pending):
            self.resolve(function)

    def resolve(self, function: Function) -> None:
        if function in self.open:
            raise CompileError(
                "a function that takes its own derivative has derivatives of every order",
                "give each order that is needed a function of its own.",
            )
        if function in self.pending:
            role, request = self.pending.pop(function)
            self.open.add(function)
            if role is Role.REPLAY:
                self._replay(function, request)
            else:
                self._derive(function, request, role is Role.RECORD)
            self.open.remove(function)

    def _derive(self, function: Function, request: Request, is_reverse: bool) -> None:
        kit, run = _parts(function)
        tools = {tool.name.partition(".")[0]: tool for tool in kit.attr.callees()}
        job = Job(request, is_reverse, function in self.nested, self.split, tools)
        root = Gathering(self.split, self.steps, request.lanes, self.resolve).gather(run.attr)
        root.inline = "never"
        routines = graph.postorder(list[Function]([root]), Function.callees)
        regions = Regions(routines, root)
        analysis = ThreadActivity if request.in_kernel else Activity
        activity = analysis(routines, regions, Writes(routines, regions))
        check_losses(activity)
        count_orders(activity)
        guard_copies(job, activity)
        linear = (ThreadLinearisation if request.in_kernel else Linearisation)(job, activity)
        linear.run(root)
        closing = Closing(self.split, job.tangent, job.is_nested)
        if is_reverse:
            self.backwards[function] = closing.close(Reversal(linear, root).run(), self.names)
        forward = closing.close(root, self.names)

        builder = _emptied(function)
        tape, body = function.params[:2]
        args = take_apart(builder, self.split, body)
        results = builder.parts(builder.emit(ops.CALL, forward.result, *args, tape, attr=forward))
        count = len(self.split(function.result).types)
        if is_reverse:
            number = [record for record, _ in self.records].index(function)
            builder.emit(ops.SET, NONE, tape, integer(number), attr="recorded")
            for name, part in zip(_LINK, results[count:], strict=False):
                builder.emit(ops.SET, NONE, tape, part, attr=name)
        builder.emit(ops.KEEP, NONE, tape)
        if function.result.members:
            builder.end(
                ops.RETURN, put_together(builder, self.split, function.result, results[:count])
            )
        else:
            builder.end(ops.UNREACHABLE)

    def _replay(self, function: Function, request: Request) -> None:
        """Bodies of one type may have been specialised apart, so the tape says which it holds."""
        builder, tape = _emptied(function), function.params[0]
        recorded = builder.emit(ops.GET, INT, tape, attr="recorded")
        for number, (record, asked) in enumerate(self.records):
            if asked == request:
                self.resolve(record)
                back = self.backwards[record]
                builder.block, rest = builder.fork(builder.compare("eq", recorded, integer(number)))
                fields = zip(_LINK, back.params[1:], strict=False)
                link = [builder.emit(ops.GET, part.type, tape, attr=name) for name, part in fields]
                builder.emit(ops.CALL, back.result, tape, *link, attr=back)
                builder.emit(ops.KEEP, NONE, tape)
                builder.end(ops.RETURN, NOTHING)
                builder.block = rest
        builder.end(ops.UNREACHABLE)


def _parts(function: Function) -> list[Instr]:
    """The calls of the tools and of the body."""
    return [instr for instr in function.instrs() if instr.op is ops.CALL]


def _emptied(function: Function) -> Builder:
    entry = Block()
    entry.params, function.blocks = function.params, [entry]
    return Builder(function, entry)


def _lower_mark(builder: Builder, instr: Instr) -> Value | None:
    """What a mark means where no derivative is being taken."""
    if instr.op is not MARK:
        return None
    if instr.attr.role is Role.HOLD:
        _hold(builder, instr.args[0], instr.args[1], instr.attr.detail)
        return NOTHING
    if instr.attr.role is Role.BY_RULE:
        return boolean(False)
    if instr.attr.role is Role.LANES:
        return integer(1)
    return NOTHING if instr.type == NONE else instr.args[0]


def _hold(builder: Builder, tape: Value, value: Value, recent: str | None) -> None:
    """Turn after turn may hold one object, so `recent` names a field that has the last address."""
    is_new: Value = boolean(True)
    if recent:
        address = builder.emit(ops.BITCAST, INT, value)
        is_new = builder.compare("ne", address, builder.emit(ops.GET, INT, tape, attr=recent))
        builder.emit(ops.SET, NONE, tape, address, attr=recent)
    for _ in forms.when(builder, is_new, []):
        link, rest = builder.emit(ops.NEW, HELD), builder.emit(ops.GET, ANY, tape, attr="held")
        builder.emit(ops.SET, NONE, link, value, attr="value")
        builder.emit(ops.SET, NONE, link, rest, attr="rest")
        builder.emit(ops.SET, NONE, tape, forms.recast(builder, link, ANY), attr="held")
