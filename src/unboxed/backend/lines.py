"""Emits a module with DWARF line tables, made from the `Site` of each instruction."""

from __future__ import annotations

import functools
import os

import llvmlite.binding as llvm

from unboxed.backend.data import ModuleData, quoted
from unboxed.backend.functions import Emitted, FunctionWriter, emit_module
from unboxed.ir.nodes import Block, Function, Instr, Module, Site
from unboxed.layouts.engine import Layouts

_FIRST_NUMBER = 10_000_000  # past the module's other metadata
_NO_FILE = "<unboxed>"
# Profilers walk frame pointers, and `perf.py` finds every function from one address in `.text`.
_ATTRIBUTES = 'uwtable "frame-pointer"="all" section ".text"'


def emit_with_lines(module: Module, layouts: Layouts) -> Emitted:
    # Parsing invalid IR ends the process if it has debug information, so it is checked without.
    llvm.parse_assembly(emit_module(module, layouts).text, llvm.create_context()).verify()
    table = _Table(module)
    emitted = emit_module(module, layouts, functools.partial(_LineWriter, table))
    return Emitted(emitted.text + table.text(), emitted.objects)


def _outermost(site: Site) -> Site:
    return _outermost(site.caller) if site.caller else site


def _first_site(function: Function) -> Site | None:
    return next((_outermost(instr.site) for instr in function.instrs() if instr.site), None)


def _is_the_code_of(function: Function, site: Site) -> bool:
    """Not so for a function of the library, into which the user's has been inlined."""
    return site.function in function.name.split(".")


class _Table:
    def __init__(self, module: Module) -> None:
        self._numbers: dict[tuple[str, object], str] = {}
        entries = [function for function in module.functions if function.exported]
        #: What an entry point calls stays a function, so that a profile has the user's name for it.
        self.outlined = {callee for entry in entries for callee in entry.callees()}
        self._unit = self._node(
            f"distinct !DICompileUnit(language: DW_LANG_C, file: {self._file(_NO_FILE)}, "
            'producer: "unboxed", isOptimized: true, emissionKind: FullDebug)'
        )

    def _node(self, text: str, owner: object = None) -> str:
        return self._numbers.setdefault((text, owner), f"!{_FIRST_NUMBER + len(self._numbers)}")

    def _file(self, path: str) -> str:
        return self._node(f'!DIFile(filename: {quoted(os.fsencode(path))}, directory: "")')

    def _subprogram(self, name: str, path: str, line: int, owner: object = None) -> str:
        file, signature = self._file(path), self._node("!DISubroutineType(types: !{})")
        return self._node(
            f"distinct !DISubprogram(name: {quoted(name)}, scope: {file}, file: {file}, "
            f"line: {line}, type: {signature}, unit: {self._unit}, "
            "spFlags: DISPFlagDefinition | DISPFlagOptimized)",
            owner,
        )

    def scope_of(self, function: Function, first: Site | None) -> str:
        if first and _is_the_code_of(function, first):
            name = function.name[: function.name.rindex(first.function)] + first.function
            return self._subprogram(name, first.file, first.line, function)
        name = f"call of {first.function}" if first and function.exported else function.name
        return self._subprogram(f"<{name}>", _NO_FILE, 0, function)

    def location(self, site: Site | None, scope: str, own: Site | None) -> str:
        """`scope` is the function being emitted, and `own` is a site in its own source."""
        if site is None:
            return self._node(f"!DILocation(line: 0, scope: {scope})")
        if not site.caller and own and (site.file, site.function) == (own.file, own.function):
            return self._node(f"!DILocation(line: {site.line}, scope: {scope})")
        inlined = self._subprogram(site.function, site.file, 0)
        caller = self.location(site.caller, scope, own)
        return self._node(f"!DILocation(line: {site.line}, scope: {inlined}, inlinedAt: {caller})")

    def text(self) -> str:
        versions = ("Dwarf Version", 4), ("Debug Info Version", 3)
        flags = [self._node(f'!{{i32 2, !"{name}", i32 {number}}}') for name, number in versions]
        lines = [
            f"!llvm.dbg.cu = !{{{self._unit}}}",
            f"!llvm.module.flags = !{{{', '.join(flags)}}}",
        ]
        lines += [f"{number} = {text}" for (text, _), number in self._numbers.items()]
        return "\n".join(lines) + "\n"


class _LineWriter(FunctionWriter):
    def __init__(self, table: _Table, function: Function, data: ModuleData) -> None:
        super().__init__(function, data)
        first = _first_site(function)
        self._table, self._scope = table, table.scope_of(function, first)
        self._own = first if first and _is_the_code_of(function, first) else None

    def _head(self) -> str:
        head = super()._head().removesuffix("{")
        is_kept = self._own and self.function in self._table.outlined
        return f"{head}{'noinline ' if is_kept else ''}{_ATTRIBUTES} !dbg {self._scope} {{"

    def _instruction(self, instr: Instr) -> None:
        start = len(self.lines)
        super()._instruction(instr)
        self._locate(start, instr.site)

    def _failure_path(self, handler: Block | None) -> None:
        start = len(self.lines)
        super()._failure_path(handler)
        self._locate(start, None)

    def _locate(self, start: int, site: Site | None) -> None:
        place = self._table.location(site, self._scope, self._own)
        self.lines[start:] = [
            line if line.endswith(":") else f"{line}, !dbg {place}" for line in self.lines[start:]
        ]
