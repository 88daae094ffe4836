"""Generators that yield while they have something to clean up.

CPython closes one as soon as it is dropped. A `for` loop does the same for a generator that it has
made. Any other is counted while it waits, so a call that drops one ends with an error.
"""

from __future__ import annotations

import ast

from unboxed.errors import CompileError
from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.ranking import Ranking
from unboxed.ir import ops
from unboxed.ir.nodes import Value, integer
from unboxed.layouts.heap import CONTEXT
from unboxed.types import INT, widen


class Closing(Ranking):
    def for_statement(self, node: ast.For, iterable: Value) -> None:
        loop, source = super().for_statement, getattr(iterable.type, "variant", None)
        is_own = self.owner.instances.get((node.iter, source)) == iterable.type
        if not (source and is_own and self.read(self.program.cleans_up[source]).members):
            return loop(node, iterable)

        def close() -> None:
            self.call_method(iterable, "close", [])

        def close_and_raise(error: Value) -> None:
            close()
            self.throw(error, new=False)

        live = self.liveness.before[node]
        self._with_cleanup(lambda: loop(node, iterable), live, close, close_and_raise)

    def suspend(self, value: Value) -> None:
        if not self._may_be_dropped_too_soon():
            return super().suspend(value)
        if self.known(is_isolated.expand(self)):
            raise CompileError(
                "`yield` inside `with` or `try ... finally` is not supported in code that runs "
                "without Python, because the clean-up might never run",
                "collect the items in a list, or move the clean-up to the caller.",
            )
        widen(self.program.cleans_up[self.source], INT)
        self._count_unfinished(1)
        super().suspend(value)
        self._count_unfinished(-1)

    def _may_be_dropped_too_soon(self) -> bool:
        if self.source.is_library or self.source in self.program.finished_generators:
            return False
        has_cleanup = any(scope.on_exit for scope in self.scopes)
        return has_cleanup and bool(self.read(self.program.made_inside[self.source]).members)

    def _count_unfinished(self, change: int) -> None:
        context = self.emit(ops.CONTEXT, CONTEXT)
        total = self.emit(ops.ADD, INT, self.get_field(context, "unfinished"), integer(change))
        self.set_field(context, "unfinished", total)
