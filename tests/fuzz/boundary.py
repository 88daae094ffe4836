"""Programs whose `main` stays in Python, and crosses into compiled code again and again.

Both sides are drawn from the general grammar, and share their data. `main` calls `jit` functions,
which may call Python and be re-entered; it steps the generators and calls the closures that they
return; it uses instances of a `jit` class; and it calls from several threads.
"""

import re

from fuzz import grammar
from fuzz.generate import _Generator, _indented, _Scope
from fuzz.notation import lines

_VALUES = "int float bool text pair vec span row colour tree".split()
_MUTABLE = "ints floats texts grid table groups set cell cells".split()
_ANNOTATIONS = {
    "int": "int",
    "float": "float",
    "bool": "bool",
    "text": "str",
    "pair": "tuple[int, int]",
    "maybe": "int | None",
    "ints": "list[int]",
    "floats": "list[float]",
    "texts": "list[str]",
    "grid": "list[list[int]]",
    "table": "dict[int, int]",
    "groups": "dict[str, list[int]]",
    "set": "set[int]",
    "cell": "Cell",
    "link": "Cell | None",
    "cells": "list[Cell]",
}
_CELL = "class Cell:\n"
_FIELDS = "    value: int\n    late: int\n    next: 'Cell | None'\n    items: list[int]\n"

_GENERATOR_STEPS = lines("""
    !{kind} = next({handle})
    !{kind} = next({handle})
    !{kind} = next({handle})
    seen.append(next({handle}))
    seen.append(next({handle}, None))
    seen.extend(itertools.islice({handle}, $small))
    seen.append({handle}.send($int))
    seen.extend([next({handle}), {handle}.send($int), next({handle})])
    seen.append({handle}.throw($error($int)))
    {handle}.close()
    {handle} = {start}
    gc.collect(1)
""")


class Crossing(_Generator):
    calls = 10

    def __init__(self, rng, language, size):
        super().__init__(rng, language, size)
        self.kinds |= {"ints"}
        self._calls_python = False

    def code(self):
        scenarios = [self._function] * 3 + [self._generator] * 4
        scenarios += [self._callout] * 3 + [self._closures, self._resident, self._threads]
        scenario = self.rng.choice(scenarios)
        with self._within(_Scope(None, takes_more_parameters=True)) as self.main:
            steps = scenario()
            body = [self._step(steps) for _ in range(self.rng.randint(2, 4 + 3 * self.size.depth))]
            shown = [name for name, kind in self.main.variables.items() if kind != "stream"]
            body = ["seen = []", *body, f"return seen, ({''.join(f'{n}, ' for n in shown)})"]
            definition = self._define("main", self.main, body)
        self.prelude = self._prelude().replace(_CELL, _CELL + _FIELDS)
        return "\n".join([*self.definitions, "STAYS_IN_PYTHON = True", definition])

    def length(self, code):
        return super().length("".join(self.definitions))

    def _step(self, steps):
        """One of the steps that cross, and perhaps some plain Python after it."""
        statements = [self.fill(self.rng.choice(steps), 0)]
        if self.rng.random() < 0.5:
            before, self.functions_left = self.functions_left, 0
            statements.append(self.statement(0))
            self.functions_left = before
        handler = "except Exception as error:\n    seen.append(name_of_usual(error))"
        return "\n".join(f"try:\n{_indented([one])}\n{handler}" for one in statements)

    def _some_kinds(self, allowed, most=3):
        choices = sorted(self.kinds & set(allowed))
        richer = [kind for kind in choices if kind not in grammar.ALWAYS]
        return self.rng.choices(choices + 2 * richer, k=self.rng.randint(1, most))

    def _mutable_kinds(self, allowed):
        """Some kinds, the first of which can be changed."""
        return [self._some_kinds(_MUTABLE, 1)[0], *self._some_kinds(allowed, 2)]

    def _change(self, scope):
        """A rule that changes the first parameter, so that the other side has something to see."""
        name, kind = next(iter(scope.parameters.items()))
        start = re.compile(rf"^(del )?[@$]{kind}\b")
        return start.sub(rf"\1{name}", self.rng.choice([*filter(start.match, grammar.SIMPLE)]))

    def _compiled(self, scope, last, decorator="@unboxed.jit"):
        """Write a function, and give a call of it that has holes for its arguments."""
        name, holes = self._name("helper"), ", ".join(f"${k}" for k in scope.parameters.values())
        self.functions_left += 1
        self.definitions.append(
            f"{decorator}\n{self._define(name, scope, self._body(scope, last))}"
        )
        return f"{name}({holes})"

    def _function(self):
        kinds = self._mutable_kinds(self.kinds - {"stream"})
        result = self.rng.choice([*kinds, "int"])
        scope = self._new_scope(result, kinds)
        call = self._compiled(scope, f"{self._change(scope)}\nreturn ${result}")
        return [f"!{result} = {call}", f"seen.append({call})"]

    def _callout(self):
        kinds = self._mutable_kinds(_ANNOTATIONS)
        result = self.rng.choice([*kinds, "int"])
        last = f"return ${result}"
        if self.rng.random() < 0.3:
            again = self._compiled(self._new_scope(result, kinds), last)
            last = f"!{result} = {again}\n{last}"
        name, scope = self._name("helper"), self._new_scope(result, kinds)
        body = self._body(scope, f"{self._change(scope)}\n{last}")
        typed = ", ".join(f"{n}: {_ANNOTATIONS[kind]}" for n, kind in scope.parameters.items())
        head = f"@unboxed.python\ndef {name}({typed}) -> {_ANNOTATIONS[result]}:\n"
        self.definitions.append(head + self._define(name, scope, body).partition("\n")[2])
        callout = f"!{result} = {name}({', '.join(f'@{kind}' for kind in kinds)})"
        self.simple = self.simple + [callout] * (len(self.simple) // 3)
        scope = self._new_scope(result, kinds)
        last = f"!{result} = {name}({', '.join(scope.parameters)})\n{self._change(scope)}"
        call = self._compiled(scope, f"{last}\nreturn ${result}")
        return [f"!{result} = {call}"]

    def _generator(self):
        [kind] = self._some_kinds(self.kinds - {"stream", "function"}, 1)
        scope = self._new_scope(None, self._some_kinds(_VALUES, 2), yields=True)
        scope.yielded, scope.is_always_closed = kind, True
        last = self.rng.choice(
            [
                f"yield @{kind}\n{self.rng.choice(self.simple)}\nyield @{kind}",
                f"for _ in range(9):\n    !int = (yield ${kind}) or $int\n    {self.simple[-1]}",
                f"for _ in range(9):\n    print((yield ${kind}))",
                f"try:\n    yield @{kind}\nexcept $caught:\n    yield ${kind}\nreturn $int",
            ]
        )
        start, handles = self._compiled(scope, last), ["first", "first", "second"]
        for handle in handles[1:]:
            self.main.prologue.append(self.fill(f"{handle} = {start}", 0))
        return [
            step.format(kind=kind, handle=handle, start=start)
            for step in _GENERATOR_STEPS
            for handle in handles
        ]

    def _closures(self):
        kinds = self._some_kinds(self.kinds - {"stream", "function"}, 2)
        scope = self._new_scope(None, kinds)
        with self._within(scope):
            closures = f"{self._closure()}, {self._closure()}"
        start = self._compiled(scope, f"return {closures}, @{kinds[0]}")
        remake = f"first, second, !{kinds[0]} = {start}"
        self.main.prologue.append(self.fill(remake, 0))
        return [remake, *(f"seen.append({name}($int))" for name in ("first", "second") * 2)]

    def _resident(self):
        cls, fields = (
            self._name("Store"),
            {self._name(k): k for k in self._some_kinds(_ANNOTATIONS)},
        )
        start = [f"self.{name}: {_ANNOTATIONS[kind]} = {name}" for name, kind in fields.items()]
        methods = [f"def __init__(self, {', '.join(fields)}):\n{_indented(start)}"]
        make = f"{cls}({', '.join(f'${kind}' for kind in fields.values())})"
        steps = [f"{{0}} = {make}", "{0} = copy.copy(first)", "gc.collect(1)"]
        for _ in range(self.rng.choice([1, 1, 2])):
            name, result = self._name("method"), self.rng.choice([*fields.values()])
            scope = self._new_scope(result, [result])
            scope.parameters = {"self": cls} | scope.parameters
            scope.variables |= {f"self.{field}": kind for field, kind in fields.items()}
            methods.append(self._define(name, scope, self._body(scope, f"return ${result}")))
            steps += [f"!{result} = {{0}}.{name}(${result})"] * 6
        self.definitions.append(f"@unboxed.jit\nclass {cls}:\n{_indented(methods)}")
        for owner in ("first", "second"):
            self.main.prologue.append(self.fill(f"{owner} = {make}", 0))
            self.main.variables |= {f"{owner}.{field}": kind for field, kind in fields.items()}
        return [step.format(owner) for step in steps for owner in ("first", "second")]

    def _threads(self):
        """Nothing that the calls do may show in which order they ran."""
        self.simple = [rule for rule in self.simple if "print" not in rule] or ["pass"]
        self.chance_of_a_global = 0
        [result] = self._some_kinds(self.kinds - {"stream", "function"}, 1)
        scope = self._new_scope(result, self._some_kinds(_VALUES, 2))
        call = self._compiled(scope, f"return ${result}", "@unboxed.jit(nogil=True)")
        name, _, holes = call.removesuffix(")").partition("(")
        return [f"seen.append(side_by_side({name}, [{', '.join([f'({holes},)'] * 4)}]))"]
