"""The table of passes, and the loop that runs it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Function, Module
from unboxed.ir.rechecking import Rechecker
from unboxed.layouts.engine import Layouts
from unboxed.passes.barriers import add_barriers
from unboxed.passes.checks import drop_checks
from unboxed.passes.devirtualise import devirtualise
from unboxed.passes.fastmath import loosen_inlined, mark_fastmath
from unboxed.passes.generators import make_state_machine
from unboxed.passes.inline import inline, unroll_recursion
from unboxed.passes.lookups import reuse_lookups
from unboxed.passes.loops import version_loops
from unboxed.passes.nests import unroll_nests, unroll_short_loops
from unboxed.passes.parallel import share_out
from unboxed.passes.parallel.gil import guard_gil
from unboxed.passes.parallel.marks import drop_marks
from unboxed.passes.polls import add_polls
from unboxed.passes.roots import add_roots
from unboxed.passes.scalarise import scalarise
from unboxed.passes.scales import unguard_scales
from unboxed.passes.selects import make_selects
from unboxed.passes.simplify import simplify
from unboxed.passes.splitting import keep_apart, split_large
from unboxed.passes.unions import lower_unions
from unboxed.passes.unit import Unit
from unboxed.passes.vectorise import vectorise

Run = Callable[[Function, Unit], None]


@dataclass(frozen=True)
class Pass:
    run: Run
    required: bool = False
    #: The passes that must have run already, each with the reason.
    after: dict[Run, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.run.__name__


# A stage runs all of its passes on one function before the next, with callees first.
STAGES: dict[str, tuple[Pass, ...]] = {
    "expand": (
        Pass(simplify, required=True),
        Pass(lower_unions, required=True, after={simplify: "most conversions are never used"}),
        Pass(make_state_machine, required=True),
    ),
    "optimise": (
        Pass(inline, after={make_state_machine: "a function that yields cannot be inlined"}),
        Pass(loosen_inlined, required=True, after={inline: "it looks at what a call computes"}),
        Pass(scalarise, after={inline: "an object passed to a call escapes"}),
        Pass(devirtualise, after={scalarise: "a generator's state is known once it is a value"}),
        Pass(unroll_nests, after={scalarise: "a range's bounds are known once they are values"}),
        Pass(drop_checks, after={scalarise: "ranges are known for values, not for fields"}),
        Pass(reuse_lookups, after={inline: "a table's methods hide its searches"}),
        Pass(unroll_recursion, after={inline: "its size is known once its callees are inlined"}),
    ),
    "threads": (
        Pass(share_out, after={scalarise: "it sees through values, but not fields"}),
        Pass(guard_gil, required=True, after={share_out: "it would take the GIL for a call of C"}),
    ),
    "split": (Pass(split_large, after={share_out: "it must see a loop's whole body"}),),
    "loops": (
        Pass(drop_marks, required=True, after={share_out: "they are there for it alone"}),
        Pass(version_loops, after={drop_checks: "a dropped check needs no guard"}),
        Pass(vectorise, after={version_loops: "it works on the copy whose bounds are proven"}),
        Pass(unguard_scales, after={vectorise: "only scalar code gains"}),
        Pass(make_selects, after={vectorise: "it hides a conditional total from the vectoriser"}),
    ),
    "lower": (
        Pass(keep_apart, after={vectorise: "it would take such a call for a rare one"}),
        Pass(add_polls, required=True, after={version_loops: "a counted loop polls per block"}),
        Pass(add_barriers, required=True, after={scalarise: "only real objects need them"}),
        Pass(add_roots, required=True, after={add_polls: "a handler keeps its values alive"}),
    ),
}


def run_passes(
    module: Module,
    layouts: Layouts,
    skip: Collection[str] = (),
    until: str = "",
    fastmath: bool = False,
) -> None:
    """Run the pipeline, less the optional passes in `skip`, through the stage or pass `until`."""
    mark_fastmath(module, fastmath)
    checker = Rechecker() if os.environ.get("UNBOXED_VERIFY") else None
    _differentiate(module, layouts)
    for stage, passes in STAGES.items():
        module.level = "lower" if stage == "lower" else "upper"
        names = [step.name for step in passes]
        wanted = passes[: names.index(until) + 1] if until in names else passes
        passes = tuple(step for step in wanted if step.required or step.name not in skip)
        groups = graph.call_groups([f for f in module.functions if f.exported])
        unit = Unit(layouts, Counter(c for group in groups for f in group for c in f.callees()))
        unit.recursive = {f for group in groups if graph.is_recursive(group) for f in group}
        for group in groups:
            for step in passes:
                for function in group:
                    _run(step, function, unit, module.level, checker)
                    unit.finished.add(function)
                if step.run is add_polls or step is passes[-1]:
                    _update_effects(group, group[0] in unit.recursive)
        module.functions = graph.postorder(
            [f for f in module.functions if f.exported], Function.callees
        )[::-1]
        if until in (stage, *names):
            return


def _differentiate(module: Module, layouts: Layouts) -> None:
    """Most programs take no derivative, and need not import the code that does."""
    if any(instr.op.name == "mark" for function in module.functions for instr in function.instrs()):
        from unboxed.passes.autodiff import differentiate

        preparing = [step.run for step in (*STAGES["expand"], *STAGES["optimise"])]
        preparing = [run for run in preparing if run not in (devirtualise, unroll_recursion)]
        differentiate(module, layouts, [*preparing, unroll_short_loops])


def _run(step: Pass, function: Function, unit: Unit, level: str, checker: Rechecker | None) -> None:
    try:
        step.run(function, unit)
        if checker:
            checker.verify(function, level)
    except Exception as error:
        error.add_note(f"in the pass {step.name}, on {function.name}")
        raise


def _update_effects(group: list[Function], is_recursive: bool) -> None:
    """Work out what each function can do, starting from nothing so that recursion adds none."""
    for function in group:
        function.effects = ops.PURE
    changed = True
    while changed:
        changed = False
        for function in group:
            effects = ops.GUARDED
            for block in function.blocks:
                own = ops.PURE
                for instr in block.instrs:
                    own |= instr.attr.effects if instr.op is ops.CALL else instr.op.effects
                effects |= own & ~ops.FAILS if block.handler or function.exported else own
            changed |= is_recursive and effects != function.effects
            function.effects = effects
