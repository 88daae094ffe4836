"""Draws a program from `smooth.py`: a `main` that gives one float, and how to differentiate it."""

import ast
import random

from fuzz import smooth
from fuzz.generate import _Generator, _indented, _Scope
from fuzz.shrink import without_unused

_CALLS, _INPUTS = 5, 4
#: Compile time grows faster than length, and most faults show in a short program.
_LONGEST = (500, 500, 700, 700, 700, 1000, 1000, 2500)
_LONGEST_TWICE = 600


def generate(seed):
    rng = random.Random(seed)
    longest = rng.choice(_LONGEST)
    while (source := _Smooth(rng, smooth).module()).index("def calls") > longest:
        pass
    return ast.unparse(without_unused(ast.parse(smooth.PRELUDE + source))) + "\n"


class _Smooth(_Generator):
    def module(self):
        rng, self.main = self.rng, _Scope("float", takes_more_parameters=True)
        settings = {"budget": rng.choice([1 << 30, 0, 300]), "twice": False}
        with self._within(self.main) as main:
            body = [self._guarded(settings["budget"] < 1000) for _ in range(rng.randint(1, 3))]
            scores = [
                smooth.SCORES[kind].format(name)
                for name, kind in main.variables.items()
                if kind in smooth.SCORES and rng.random() < 0.8
            ]
            body.append(f"return {' + '.join([self.fill('$float', 1), *scores])}")
            main.parameters = {"point": "point"} | main.parameters
            definition = self._define("main", main, body)
        size = sum(map(len, (*self.definitions, definition)))  # which compile time grows with
        settings["twice"] = size < _LONGEST_TWICE and rng.random() < 0.15
        settings["forward"] = rng.random() < 0.35  # reverse mode is made from the same code
        calls = [self._arguments(main.parameters.values(), at) for at in range(_CALLS)]
        listing = f"def calls():\n    return [{', '.join(calls)}]"
        return "\n".join([*self.definitions, definition, listing, f"SLOPES = {settings}"])

    def _guarded(self, is_long):
        is_long = is_long and self.rng.random() < 0.7
        statement = self._compound(smooth.LONG, 3) if is_long else self.statement(3)
        if self.rng.random() < 0.6:
            return statement
        return f"try:\n{_indented([statement])}\nexcept Exception:\n    pass"

    def _variable_of(self, scope, kind):
        scope.takes_more_parameters = scope is self.main and self.rng.random() < 0.45
        return super()._variable_of(scope, kind)

    def _closure(self):
        name, scope = self._name("closure"), self._new_scope("float", ["float"], outer=self.scope)
        self.scope.prologue.append(self._define(name, scope, self._body(scope, "return $float")))
        return name

    def _kind(self):
        return self.rng.choice(["float", *sorted(self.kinds - {"ints"})])

    def fill(self, rule, depth, binders=None):
        return super().fill(rule.replace("yield $int", "yield $float"), depth, binders)

    def literal(self, kind):
        rng = self.rng
        if kind == "point":
            return f"np.array({[round(rng.uniform(-1.2, 1.2), 5) for _ in range(_INPUTS)]})"
        if kind == "int":
            return str(rng.randrange(5))
        if kind != "float":
            return super().literal(kind)
        if self.scope is self.main and rng.random() < 0.8:
            return f"float(point[{rng.randrange(_INPUTS)}])"
        return f"({round(rng.uniform(-1, 1), 3)})"
