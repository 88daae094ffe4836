"""The `match` statement. Each case sees only the members that earlier cases may have let by."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from unboxed.frontend.conditions import Verdict
from unboxed.frontend.flow import Join, attempt
from unboxed.frontend.handlers import Handlers
from unboxed.frontend.lookup import is_builtin
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Fault, Value, integer, static
from unboxed.syntax.source import names_bound_by
from unboxed.types import NONE, STR, Marker, Static

_FLAGS: dict[Any, int] = {Sequence: 1 << 5, Mapping: 1 << 6}
_MATCHES_ITSELF = 1 << 22
_ABSENT = static(Marker.MISSING)
_REPEATED_KEY = Fault(ValueError, "mapping pattern checks duplicate key")

# Ends the current path as one on which the pattern has not matched.
Miss = Callable[[Value], object]


class Patterns(Handlers):
    def _Match(self, node: ast.Match) -> None:
        subject, done = self.expression(node.subject), Join(self)
        name = node.subject.id if isinstance(node.subject, ast.Name) else ""
        with attempt():
            for case in node.cases:
                missed = Join(self)
                with attempt():
                    self._case(case, subject, name, missed)
                    done.arrive()
                subject = missed.finish()
            self._narrow_subject(name, subject)
            done.arrive()
        done.finish(self.liveness.after[node])

    def _case(self, case: ast.match_case, subject: Value, name: str, missed: Join) -> None:
        # As in CPython, captures are assigned only once the whole pattern has matched.
        captures = {n: f".{n}.matched" for p in ast.walk(case.pattern) for n in names_bound_by(p)}
        try:
            matched = self._pattern(case.pattern, subject, missed.arrive)
        finally:
            missed.forget(captures.values())
        self._narrow_subject(name, matched)
        for capture, held in captures.items():
            value = self.env[held]
            self.env = {key: kept for key, kept in self.env.items() if key != held}
            self.store(capture, value)
        if case.guard:
            passed, failed = Join(self), Join(self)
            self.condition(case.guard, passed, failed)
            missed.arrivals += [(block, env, matched) for block, env, _ in failed.arrivals]
            passed.finish()
        self.statements(case.body)

    def _narrow_subject(self, name: str, narrowed: Value) -> None:
        current = self.env.get(name)
        if current and self.origins.get(current, current) is self.origins.get(narrowed, narrowed):
            self.refine(name, narrowed)

    def _pattern(self, node: ast.pattern, value: Value, miss: Miss) -> Value:
        """Carry on where the pattern matches, with the value as narrow as that makes it."""
        with self.at(node):
            matched: Value = getattr(self, f"_{type(node).__name__}")(node, value, miss)
            return matched

    def _require(
        self, answer: Value, value: Value, miss: Miss, verdict: Verdict = lambda _: None
    ) -> Value:
        passed = Join(self)
        self.branch(
            answer,
            lambda: passed.arrive(self.given(value, verdict, True)),
            lambda: miss(self.given(value, verdict, False)),
        )
        return passed.finish()

    def _require_flag(self, base: Any, value: Value, miss: Miss) -> Value:
        def verdict(held: Any) -> bool:
            self.guard_unregistered(held.cls, [base])
            return bool(held.cls.__flags__ & _FLAGS[base])

        answer = self.holds(value, filter(verdict, value.type.members))
        return self._require(answer, value, miss, verdict)

    def _require_present(self, part: Value, whole: Value, miss: Miss) -> Value:
        present = self.negate(self.identical(part, _ABSENT))
        return self._require(present, part, lambda _: miss(whole), _ABSENT.type.__ne__)

    def _match_parts(
        self, patterns: list[ast.pattern], parts: list[Value], whole: Value, miss: Miss
    ) -> None:
        for pattern, part in zip(patterns, parts, strict=True):
            self._pattern(pattern, part, lambda _: miss(whole))

    def _MatchValue(self, node: ast.MatchValue, value: Value, miss: Miss) -> Value:
        equal = self.truth(self.binary("eq", value, self.expression(node.value)))
        return self._require(equal, value, miss)

    def _MatchSingleton(self, node: ast.MatchSingleton, value: Value, miss: Miss) -> Value:
        answer = self.identical(value, self.constant(node.value))
        if node.value is None:
            return self._require(answer, value, miss, NONE.__eq__)
        return self._require(answer, value, miss, lambda held: None if held.cls is bool else False)

    def _MatchAs(self, node: ast.MatchAs | ast.MatchStar, value: Value, miss: Miss) -> Value:
        if isinstance(node, ast.MatchAs) and node.pattern:
            value = self._pattern(node.pattern, value, miss)
        if node.name:
            self.bind(f".{node.name}.matched", value)
        return value

    _MatchStar = _MatchAs

    def _MatchOr(self, node: ast.MatchOr, value: Value, miss: Miss) -> Value:
        matched = Join(self)
        with attempt():
            for option in node.patterns:
                missed = Join(self)
                with attempt():
                    matched.arrive(self._pattern(option, value, missed.arrive))
                value = missed.finish()
            miss(value)
        return matched.finish()

    def _MatchSequence(self, node: ast.MatchSequence, value: Value, miss: Miss) -> Value:
        value = self._require_flag(Sequence, value, miss)
        stars = [(at, p) for at, p in enumerate(node.patterns) if isinstance(p, ast.MatchStar)]
        count = len(node.patterns) - len(stars)
        before = stars[0][0] if stars else count

        def taken_apart(one: Value) -> Value:
            size = self.call(static(len), [one])
            self._require(self.compare("ge" if stars else "eq", size, integer(count)), one, miss)
            if stars and stars[0][1].name:
                return self.helper("unpack_starred", one, integer(before), integer(count - before))
            if not (stars or is_builtin(one.type.cls)):  # whose `__iter__` may not use `[]`
                return self.helper("unpack", one, integer(count))
            places: list[Value] = [integer(at) for at in range(before)]
            places += [self.binary("add", size, integer(at)) for at in range(before - count, 0)]
            items = [self.get_item(one, place) for place in places]
            return self.pack(items[:before] + [_ABSENT] * len(stars) + items[before:])

        self._match_parts(node.patterns, self.parts(self.split(value, taken_apart)), value, miss)
        return value

    def _MatchMapping(self, node: ast.MatchMapping, value: Value, miss: Miss) -> Value:
        value = self._require_flag(Mapping, value, miss)
        keys = [self.expression(key) for key in node.keys]
        may_repeat = len(keys) > 1 and any(isinstance(key, ast.Attribute) for key in node.keys)
        if may_repeat:
            size = self.call(static(len), [value])
            self._require(self.compare("ge", size, integer(len(keys))), value, miss)
        items = []
        for at, key in enumerate(keys):
            for earlier in keys[:at] if may_repeat else ():
                differs = self.negate(self.truth(self.binary("eq", key, earlier)))
                self.emit(ops.CHECK, NONE, differs, attr=_REPEATED_KEY)
            item = self.call_method(value, "get", [key, _ABSENT])
            items.append(self._require_present(item, value, miss))
        self._match_parts(node.patterns, items, value, miss)
        if node.rest:
            rest = self.call(static(dict), [value])
            for key in keys:
                self.call_method(rest, "__delitem__", [key])
            self.bind(f".{node.rest}.matched", rest)
        return value

    def _MatchClass(self, node: ast.MatchClass, value: Value, miss: Miss) -> Value:
        named = self.expression(node.cls)
        if not isinstance(named.type, Static) or not isinstance(cls := named.type.value, type):
            self.fail(TypeError, "called match pattern must be a class")
        value = self._require(self.is_instance(value, named), value, miss, self.class_test(named))
        itself = cls.__flags__ & _MATCHES_ITSELF and not hasattr(cls, "__match_args__")
        positional = ("",) if itself else getattr(cls, "__match_args__", ())
        names = [*positional[: len(node.patterns)], *node.kwd_attrs]
        if len(positional) < len(node.patterns) or len(set(names)) < len(names):
            self.fail(TypeError, f"{cls.__name__}() does not accept these sub-patterns")

        def attribute(name: str) -> Value:
            found = self.call(static(getattr), [value, Const(STR, name), _ABSENT])
            return self._require_present(found, value, miss)

        parts = [attribute(name) if name else value for name in names]
        self._match_parts([*node.patterns, *node.kwd_patterns], parts, value, miss)
        return value
