"""`unboxed check`: for each function of a file, whether it compiles and what will be slow.

A function is checked with the types that the rest of the file really calls it with. Only one that
nothing reaches is compiled for made-up arguments.
"""

from __future__ import annotations

import ast
import contextlib
import textwrap
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from unboxed.bridge.compiler import compiling
from unboxed.bridge.function import options_of
from unboxed.bridge.interpreted import Interpreted
from unboxed.bridge.resident.handles import attributes_of
from unboxed.cli import costs, script
from unboxed.cli.examples import NoExample, arguments_for
from unboxed.cli.listing import chosen_function
from unboxed.cli.program import entries_for
from unboxed.cli.script import Script
from unboxed.errors import CompileError
from unboxed.frontend.bindings import Lessons
from unboxed.frontend.compile import Entries, compile_program, infer
from unboxed.frontend.parallel import ON_ONE_THREAD
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir import graph
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import target_for
from unboxed.lib.boundary.borrowing import borrowable
from unboxed.lib.boundary.generators import reachable
from unboxed.passes.pipeline import run_passes
from unboxed.syntax.signatures import signature_of
from unboxed.types.fields import functions_in


@dataclass(eq=False)
class Verdict:
    """What is known of one function or method."""

    name: str
    function: FunctionType
    owner: type | None
    lines: range
    reached: bool = False
    unknown: str = ""
    refusals: dict[object, CompileError] = field(default_factory=dict)
    #: The functions that it calls which do not compile.
    blockers: dict[str, None] = field(default_factory=dict)
    #: Lines with what is slow on them, and with what became of their loops.
    costs: dict[tuple[int, str], None] = field(default_factory=dict)
    loops: dict[tuple[int, str], None] = field(default_factory=dict)

    @property
    def state(self) -> str:
        if self.refusals or self.blockers:
            return "refused"
        return "compiles" if self.reached else "not checked"

    def refuse(self, error: CompileError) -> None:
        self.refusals.setdefault((error.reason, error.span), error)

    def __str__(self) -> str:
        why = f": {self.unknown}" if self.state == "not checked" else ""
        if self.blockers and not self.refusals:
            why = f": it calls {', '.join(self.blockers)}"
        details = [f"error: {error}" for error in self.refusals.values()]
        details += [f"slow: line {line}: {message}" for line, message in sorted(self.costs)]
        details += [f"loop: line {line}: {message}" for line, message in sorted(self.loops)]
        title = f"{self.name} (line {self.lines.start}): {self.state}{why}"
        return "\n".join([title, *(textwrap.indent(detail, "  ") for detail in details)])


def check(place: str, words: list[str]) -> int:
    file, _, name = place.partition(":")
    if words and not name:
        raise script.UsageError("example arguments need a function: write FILE:FUNCTION")
    checker = _Checker(script.load(file))
    if name:
        checker.check_entry(*chosen_function(checker.script, name, words))
    else:
        checker.check_all()
    verdicts = [v for v in checker.verdicts if v.state != "not checked" or not name]
    for verdict in verdicts:
        print(verdict)
    counts = Counter(verdict.state for verdict in verdicts)
    print(
        f"{counts['compiles']} of {len(verdicts)} functions compile; "
        f"{counts['refused']} refused, {counts['not checked']} not checked"
    )
    return int(counts["refused"] > 0)


class _Checker:
    def __init__(self, loaded: Script) -> None:
        self.script = loaded
        self.file = loaded.module.__file__
        self.verdicts = list(_definitions(loaded.tree.body, loaded.module, self.file))

    def check_all(self) -> None:
        mentions = Counter(
            node.id if isinstance(node, ast.Name) else node.attr
            for definition in self.script.tree.body
            if isinstance(definition, ast.FunctionDef | ast.ClassDef)
            for node in ast.walk(definition)
            if isinstance(node, ast.Name | ast.Attribute)
        )

        def callers_first(verdict: Verdict) -> tuple[bool, bool, int]:
            is_called = mentions[verdict.function.__name__] > 0
            return "." in verdict.name, is_called, -verdict.lines.start

        for verdict in sorted(self.verdicts, key=callers_first):
            is_entry = hasattr(getattr(self.script.module, verdict.name, None), "__unboxed__")
            if is_entry or not verdict.reached:
                try:
                    arguments = arguments_for(verdict.function, self.script, verdict.owner)
                    self.check_entry(verdict.function, arguments)
                except NoExample as problem:
                    verdict.unknown = f"nothing calls it, and {problem}"

    def check_entry(self, function: FunctionType, arguments: list[list[Any]]) -> None:
        code = function.__code__
        entry = self._at(code.co_filename, code.co_firstlineno)
        if entry is None:
            raise script.UsageError(f"`{function.__name__}` is not defined in {self.script.path}")
        lessons = Lessons(thorough=True)
        ways = [entries_for(function, arguments), *self._fillers(entry, arguments)]

        def entries(program: Program) -> list[Specialisation]:
            return [root for way in ways for root in way(program)]

        try:
            with compiling(function):
                program, roots, _ = infer(entries, lessons)
                reached = graph.postorder(roots[:1], lambda f: [callee for callee, _ in f.calls])
                refusals = program.refusals(roots[:1])
                self._record(entry, reached, refusals)
                if not refusals:
                    self._find_costs(entry, function, arguments, lessons)
        except CompileError as error:
            entry.refuse(error)

    def _fillers(self, entry: Verdict, arguments: list[list[Any]]) -> Iterator[Entries]:
        """A made-up object's containers may be empty, which would leave unchecked whatever uses
        their items. The class's other methods say what those are."""
        owners = arguments[0] if entry.owner and arguments else []
        held = [value for owner in owners for value in attributes_of(owner).values()]
        if any(type(value) in (list, dict, set, deque) and not value for value in held):
            for other in self.verdicts:
                if other.owner is entry.owner and other is not entry:
                    with contextlib.suppress(NoExample):
                        given = arguments_for(other.function, self.script, other.owner)
                        yield entries_for(other.function, given)

    def _record(
        self, entry: Verdict, reached: list[Specialisation], refusals: list[CompileError]
    ) -> None:
        for error in refusals:
            spans = [error.span, *(step.span for step in reversed(error.chain))]
            holders = (self._at(span.file, span.line) for span in spans if span)
            next(filter(None, holders), entry).refuse(error)
        callers: dict[Specialisation, list[Specialisation]] = {found: [] for found in reached}
        for found in reached:
            for callee, _ in found.calls:
                callers[callee].append(found)
        failing = graph.postorder([f for f in reached if f.errors], lambda f: list(callers[f]))
        for found in reached:
            if verdict := self._of(found):
                verdict.reached = True
                blocked = (self._of(callee) for callee, _ in found.calls if callee in failing)
                names = [other.name for other in blocked if other and other is not verdict]
                if found in failing and not (names or verdict.refusals):
                    names = ["code that does not compile"]
                verdict.blockers |= dict.fromkeys(names)

    def _find_costs(
        self, entry: Verdict, function: FunctionType, arguments: list[list[Any]], lessons: Lessons
    ) -> None:
        roots: list[Specialisation] = []

        def entries(program: Program) -> list[Specialisation]:
            roots[:] = entries_for(function, arguments)(program)
            return roots

        program, module = compile_program(entries, lessons)
        found = list(costs.mixed_containers(module))
        if "." not in entry.name:
            passed = next(f for f in module.functions if f.exported).params[-1].type
            names = signature_of(function).parameters
            parameters = dict(zip(names, getattr(passed, "items", ()), strict=False))
            in_place = borrowable(program, roots, function, reachable([passed, program.globals]))
            for message in costs.boundary_copies(program, parameters, in_place):
                entry.costs[entry.lines.start, message] = None
        compiled = getattr(self.script.module, entry.name, None)
        run_passes(module, Layouts(target_for()), (), "loops", options_of(compiled).fastmath)
        for cost in (*found, *costs.hot_allocations(module)):
            if verdict := self._at(cost.file, cost.line):
                verdict.costs[cost.line, cost.message] = None
        heads = _loop_heads(self.script.tree)
        for site, why in (remark for kept in module.functions for remark in kept.remarks):
            # The library's own loops matter only if they are fast, or if the user can make them so.
            is_news = site.line in heads or not why or "fastmath" in why
            if why.startswith(ON_ONE_THREAD):
                if verdict := self._at(site.file, site.line):
                    verdict.loops[site.line, why] = None
            elif is_news and (verdict := self._at(site.file, site.line)):
                line = heads.get(site.line, site.line)
                verdict.loops[line, f"not vectorised: {why}" if why else "vectorised"] = None

    def _of(self, found: Specialisation) -> Verdict | None:
        return self._at(found.source.file.name, found.source.node.lineno)

    def _at(self, file: str, line: int) -> Verdict | None:
        return next((v for v in self.verdicts if file == self.file and line in v.lines), None)


def _loop_heads(tree: ast.AST) -> dict[int, int]:
    """For each line that may hold a loop's test, the line where that loop starts."""
    heads: dict[int, int] = {}
    for node in ast.walk(tree):  # outer loops come first
        match node:
            case ast.While(test=ast.Constant()):
                last = node.end_lineno
            case ast.While(test=test) | ast.For(iter=test):
                last = test.end_lineno
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                last = node.end_lineno
            case _:
                continue
        heads |= dict.fromkeys(range(node.lineno, (last or node.lineno) + 1), node.lineno)
    return heads


def _definitions(body: list[ast.stmt], holder: Any, file: str | None) -> Iterator[Verdict]:
    """The functions that a module or a class defines, less those that are never compiled."""
    for node in body:
        found = vars(holder).get(getattr(node, "name", ""))
        if isinstance(node, ast.ClassDef) and isinstance(found, type):
            if not getattr(found, "_is_protocol", False):
                yield from _definitions(node.body, found, file)
        elif isinstance(found, Interpreted):
            continue
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            lines = range(first, (node.end_lineno or node.lineno) + 1)
            owner = holder if isinstance(holder, type) else None
            is_bound = not isinstance(found, staticmethod)
            for function in functions_in(found):
                code = function.__code__
                is_abstract = getattr(function, "__isabstractmethod__", False)
                if code.co_filename == file and code.co_firstlineno in lines and not is_abstract:
                    name = function.__qualname__
                    yield Verdict(name, function, owner if is_bound else None, lines)
