"""Verifies functions after every pass, at little cost for the many passes that change nothing."""

from __future__ import annotations

from unboxed.ir.nodes import Function
from unboxed.ir.verifier import Sound, verify


class Rechecker:
    def __init__(self) -> None:
        self._verified: dict[Function, list[object]] = {}
        self._sound: Sound = {}

    def verify(self, function: Function, level: str) -> None:
        snapshot = _snapshot(function, level)
        if snapshot != self._verified.get(function):
            verify(function, level, self._sound)
            self._verified[function] = snapshot


def _snapshot(function: Function, level: str) -> list[object]:
    """All that the verifier reads. Values and blocks compare by identity."""
    parts: list[object] = [level, function.result]
    for callee in function.callees():
        parts += (callee.result, [param.type for param in callee.params])
    for block in function.blocks:
        parts += (block, block.handler, [(param, param.type) for param in block.params])
        for instr in block.instrs:
            parts += (instr, instr.op, instr.type, instr.attr, instr.args[:])
            for edge in instr.edges:
                parts += (edge.target, edge.args[:])
    return parts
