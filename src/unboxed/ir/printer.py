"""IR as text. `parser` reads the same text back."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

from unboxed.ir import ops
from unboxed.ir.nodes import Block, Const, Edge, Fault, Function, Instr, Module, Value
from unboxed.types import NONE, STR, Instance, Record, Scalar, Static, Type, Union
from unboxed.types.model import name_of
from unboxed.types.vectors import Vector


def _word(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else json.dumps(text)


class Printer:
    def __init__(self) -> None:
        self._types: dict[Type, str] = {STR: "str"}
        self._copies: Counter[str] = Counter()
        self._undeclared: list[Record | Instance] = []
        self._values: dict[Value, str] = {}
        self._blocks: dict[Block, str] = {}

    def module(self, module: Module) -> str:
        functions = [self.function(function) for function in module.functions]
        declarations = "".join(f"{self._declaration(held)}\n" for held in self._undeclared)
        return "\n".join(filter(None, [declarations, *functions]))

    def _declaration(self, held: Record | Instance) -> str:
        if isinstance(held, Record):
            form, fields = "value", list(zip(held.names, held.items, strict=True))
        else:
            form = "frozen" if held.frozen else "object" if held.collected else "struct"
            fields = [(name, variable.type) for name, variable in held.fields.items()]
            fields = [(name, field) for name, field in fields if self.type(field) != "<UNSET>"]
        body = ", ".join(f"{_word(name)}: {self.type(field)}" for name, field in fields)
        return f"{form} {self._types[held]} {{{body}}}"

    def type(self, held: Type) -> str:
        match held:
            case Union():
                return " | ".join(sorted(map(self.type, held.members))) or "Never"
            case Static():
                return "None" if held == NONE else f"<{_word(held.describe(0))}>"
            case Record() if held.cls is tuple:
                return f"({', '.join(map(self.type, held.items))})"
            case Record() | Instance():
                if held not in self._types:
                    name = name_of(held.cls)
                    self._copies[name] += 1
                    copy = self._copies[name]
                    self._types[held] = _word(name if copy == 1 else f"{name}.{copy}")
                    self._undeclared.append(held)
                return self._types[held]
        return held.describe(0)

    def function(self, function: Function) -> str:
        self._blocks = {block: f"b{index}" for index, block in enumerate(function.blocks)}
        defined = (v for b in function.blocks for v in (*b.params, *b.instrs) if _is_named(v))
        self._values = {value: f"%{index}" for index, value in enumerate(defined)}
        head = f"{'export' if function.exported else 'func'} @{_word(function.name)}"
        lines = [f"{head}({self._params(function.entry)}) -> {self.type(function.result)}"]
        for block in function.blocks:
            if block is not function.entry:
                params = f"({self._params(block)})" if block.params else ""
                handler = f" except {self._blocks[block.handler]}" if block.handler else ""
                lines.append(f"{self._blocks[block]}{params}{handler}:")
            lines += [f"  {self.instr(instr)}" for instr in block.instrs]
        return "\n".join(lines) + "\n"

    def _params(self, block: Block) -> str:
        return ", ".join(f"{self._values[p]}: {self.type(p.type)}" for p in block.params)

    def instr(self, instr: Instr) -> str:
        result = f"{self._values[instr]}: {self.type(instr.type)} = " if _is_named(instr) else ""
        attr = "" if instr.attr is None else f"[{self._attr(instr.attr)}]"
        operands = ", ".join([*map(self.value, instr.args), *map(self._edge, instr.edges)])
        return f"{result}{instr.op.name}{attr} {operands}".rstrip()

    def _edge(self, edge: Edge) -> str:
        args = f"({', '.join(map(self.value, edge.args))})" if edge.args else ""
        return self._blocks.get(edge.target, "b?") + args

    def _attr(self, attr: Any) -> str:
        match attr:
            case Type():
                return self.type(attr)
            case Function():
                return f"@{_word(attr.name)}"
            case Fault():
                name = attr.cls.__name__ if attr.cls else "pending"
                return f"{'fatal ' if attr.fatal else ''}{name} {json.dumps(attr.message)}"
            case str():
                return _word(attr)
        return repr(attr)

    def value(self, value: Value) -> str:
        if isinstance(value.type, Static):
            return self.type(value.type)
        if not isinstance(value, Const):
            return self._values.get(value, "%?")
        if value.value is None:
            return f"zero[{self.type(value.type)}]"
        if value.type is STR:
            return json.dumps(value.value)
        if isinstance(value.type, Vector):
            return f"{self.type(value.type)}[{value.value!r}]"
        assert isinstance(value.type, Scalar)
        plain = {"bool": bool, "float": float}.get(value.type.kind, int)
        text = repr(plain(value.value))
        return text if value.type.cls is plain else f"{self.type(value.type)}[{text}]"


def _is_named(value: Value) -> bool:
    return not isinstance(value, Instr) or value.type != NONE or value.op is ops.CAUGHT


def print_module(module: Module) -> str:
    return Printer().module(module)
