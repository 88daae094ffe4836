"""Tests that steer control flow, and that narrow the variables they look at."""

from __future__ import annotations

import ast
import builtins
from abc import abstractmethod
from collections.abc import Callable

from unboxed.frontend.flow import Join, Unreachable, attempt
from unboxed.frontend.operators import Operators
from unboxed.ir.nodes import Value
from unboxed.types import NONE, Static, Type, union_of

# Says whether a test passes for a type, or None if that depends on the value.
Verdict = Callable[[Type], bool | None]


class Conditions(Operators):
    @abstractmethod
    def expression(self, node: ast.expr) -> Value: ...

    def condition(self, node: ast.expr, yes: Join, no: Join) -> None:
        """Translate a test. Every path through it arrives at `yes` or at `no`."""
        with attempt(), self.at(node):
            match node:
                case ast.UnaryOp(op=ast.Not()):
                    self.condition(node.operand, no, yes)
                case ast.BoolOp():
                    for operand in node.values[:-1]:
                        undecided = Join(self)
                        exits = (
                            (undecided, no) if isinstance(node.op, ast.And) else (yes, undecided)
                        )
                        self.condition(operand, *exits)
                        undecided.finish()
                    self.condition(node.values[-1], yes, no)
                case (
                    ast.Compare(
                        left=ast.Call(
                            func=ast.Name(id="type") as name, args=[ast.Name()], keywords=[]
                        ),
                        ops=[
                            ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()
                        ],
                    )
                    | ast.Call(
                        func=ast.Name(id="callable" | "hasattr") as name, args=[ast.Name(), *_]
                    )
                ) if self._names_builtin(name):
                    self._by_member(node, yes, no)
                case ast.Compare(ops=[ast.Is() | ast.IsNot() as how]):
                    self._identity(node, *((yes, no) if isinstance(how, ast.Is) else (no, yes)))
                case ast.Call(
                    func=ast.Name(id="isinstance"), args=[subject, wanted], keywords=[]
                ) if self._names_builtin(node.func):
                    value, classes = self.expression(subject), self.expression(wanted)
                    self._decide(
                        self.is_instance(value, classes),
                        subject,
                        value,
                        self.class_test(classes),
                        yes,
                        no,
                    )
                case _:
                    value = self.expression(node)
                    self._decide(self.truth(value), node, value, truth_verdict, yes, no)

    def _names_builtin(self, name: ast.expr) -> bool:
        assert isinstance(name, ast.Name)
        return self.expression(name).type == Static(getattr(builtins, name.id))

    def _by_member(self, node: ast.Compare | ast.Call, yes: Join, no: Join) -> None:
        """A test of a variable's class is translated for each member, where it is a constant."""
        call = node.left if isinstance(node, ast.Compare) else node
        assert isinstance(call, ast.Call) and isinstance(call.args[0], ast.Name)
        subject = call.args[0]

        def test(member: Value) -> Value:
            self.refine(subject.id, member)
            self.branch(self.truth(self.expression(node)), yes.arrive, no.arrive)
            raise Unreachable

        value = self.expression(subject)
        if self.env.get(subject.id) is value:
            self.split(value, test)
        test(value)

    def _identity(self, node: ast.Compare, yes: Join, no: Join) -> None:
        value, other = self.expression(node.left), self.expression(node.comparators[0])

        def verdict(held: Type) -> bool | None:
            if not isinstance(other.type, Static) or self.may_stand_for(held, other.type):
                return None
            return held == other.type

        self._decide(self.identical(value, other), node.left, value, verdict, yes, no)

    def _decide(
        self, answer: Value, subject: ast.expr, value: Value, verdict: Verdict, yes: Join, no: Join
    ) -> None:
        subject = subject.target if isinstance(subject, ast.NamedExpr) else subject

        def arrive(join: Join, outcome: bool) -> None:
            if isinstance(subject, ast.Name) and self.env.get(subject.id) is value:
                self.refine(subject.id, self.given(value, verdict, outcome))
            join.arrive()

        self.branch(answer, lambda: arrive(yes, True), lambda: arrive(no, False))

    def given(self, value: Value, verdict: Verdict, outcome: bool) -> Value:
        """The value, narrowed to the members for which a test can have this outcome."""
        return self.narrow(
            value, union_of(m for m in value.type.members if verdict(m) in (None, outcome))
        )


def truth_verdict(held: Type) -> bool | None:
    return False if held == NONE else None
