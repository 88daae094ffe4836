"""Which variables may still be read where control flow joins.

Dead variables are dropped there. Otherwise a name reused for unrelated values would join their
types, and every temporary of a loop would be carried around it.
"""

from __future__ import annotations

import ast
import functools
from typing import NamedTuple

from unboxed.syntax.source import Source
from unboxed.syntax.trees import parts_of

Names = frozenset[str]


class _Exits(NamedTuple):
    """What is live where `break`, `continue` and an exception lead."""

    broken: Names = frozenset()
    continued: Names = frozenset()
    raised: Names = frozenset()


class Liveness:
    def __init__(self, source: Source) -> None:
        self.before: dict[ast.AST, Names] = {}
        self.after: dict[ast.AST, Names] = {}
        self.at_head: dict[ast.AST, Names] = {}
        self._reads = functools.cache(functools.partial(_reads, source.receiver))
        self._block(source.body, frozenset(), _Exits())

    def _block(self, body: list[ast.stmt], live: Names, exits: _Exits) -> Names:
        for statement in reversed(body):
            self.after[statement] = live | exits.raised
            live = self.before[statement] = self._statement(statement, live, exits) | exits.raised
        return live

    def _statement(self, node: ast.stmt, live: Names, exits: _Exits) -> Names:
        match node:
            case ast.If():
                arms = self._block(node.body, live, exits) | self._block(node.orelse, live, exits)
                return arms | self._reads(node.test)
            case ast.For() | ast.While():
                return self._loop(node, live, exits)
            case ast.Break():
                return exits.broken
            case ast.Continue():
                return exits.continued
            case ast.Return() | ast.Raise():
                return self._reads(node)
            case ast.Assign():
                return live.difference(*map(_overwritten, node.targets)) | self._reads(node)
            case ast.AnnAssign(value=ast.expr()):
                return live - _overwritten(node.target) | self._reads(node)
            case ast.Try() | ast.With() | ast.Match():
                return self._branching(node, live, exits)
        return live | self._reads(node)

    def _loop(self, node: ast.For | ast.While, live: Names, exits: _Exits) -> Names:
        head = self._block(node.orelse, live, exits) | self.at_head.get(node, frozenset())
        while True:
            turn = self._block(node.body, head, exits._replace(broken=live, continued=head))
            if isinstance(node, ast.For):
                turn = turn - _overwritten(node.target) | self._reads(node.target)
            else:
                turn |= self._reads(node.test)
            if turn | exits.raised <= head:
                break
            head |= turn | exits.raised
        self.at_head[node] = head
        return head | self._reads(node.iter) if isinstance(node, ast.For) else head

    def _branching(self, node: ast.Try | ast.With | ast.Match, live: Names, exits: _Exits) -> Names:
        """Control can leave these at any point, so all that they read is live all through."""
        everything = live | self._reads(node) | exits.broken | exits.continued | exits.raised
        inner = exits._replace(raised=everything)
        for part in [node, *getattr(node, "handlers", []), *getattr(node, "cases", [])]:
            for name in ("body", "orelse", "finalbody"):
                self._block(getattr(part, name, []), everything, inner)
        return everything


def _reads(receiver: str, node: ast.AST) -> Names:
    names = set()
    nodes = [node]
    for inner in nodes:
        if type(inner) is ast.Name:
            if type(inner.ctx) is not ast.Store:
                names.add(inner.id)
            continue
        nodes += parts_of(inner)
        if isinstance(inner, ast.AugAssign) and isinstance(inner.target, ast.Name):
            names.add(inner.target.id)
    return frozenset(names | {receiver} if "super" in names else names)


def _overwritten(target: ast.expr) -> Names:
    match target:
        case ast.Name():
            return frozenset([target.id])
        case ast.Tuple() | ast.List():
            return frozenset().union(*map(_overwritten, target.elts))
    return frozenset()


@functools.lru_cache(maxsize=4096)
def liveness_of(source: Source) -> Liveness:
    return Liveness(source)
