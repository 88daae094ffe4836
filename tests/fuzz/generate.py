"""Draws a program from the grammar: a module with `main`, and `calls()` to give its arguments."""

import contextlib
import functools
import itertools
import random
import re
import textwrap
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzz import grammar
from fuzz.prelude import needed_by

_HOLE = re.compile(r"(\$\$|[$@!?])([a-z_]{3,})(\d?)\b")
_BLOCK = re.compile(r"^( *)(.*?) ?\b(BLOCK|LOOP)$", re.MULTILINE)
_PADDING = re.compile(r"^ +|^.*(?:failed|except |try:|def ).*\n?", re.MULTILINE)
#: As constants, these would decide too much before the program ran.
_DECISIVE = ("index", "range", "bool")
#: These hold code or addresses, which cannot be compared.
_HIDDEN = ("function", "stream", "pointer", "node")
#: A hole may be deepened by chance, and with rules of several holes that need never end.
_DEEPEST_BY_CHANCE = 6


class Size(NamedTuple):
    """Time to compile grows with length, and most faults show in a few lines. So most are small."""

    share: int
    characters: range
    statements: int
    depth: int
    functions: int
    kinds: int


SIZES = (
    Size(share=66, characters=range(170, 450), statements=3, depth=2, functions=1, kinds=3),
    Size(share=28, characters=range(450, 1000), statements=4, depth=3, functions=2, kinds=5),
    Size(share=6, characters=range(1000, 3500), statements=5, depth=3, functions=4, kinds=8),
)


def generate(language, seed, writer=None):
    """The source of the program with this number."""
    rng = random.Random(seed)
    [size] = rng.choices(SIZES, [size.share for size in SIZES])
    while True:
        generator = (writer or _Generator)(rng, language, size)
        if generator.length(code := generator.code()) in size.characters:
            with contextlib.suppress(SyntaxError):  # `:=` is not allowed everywhere
                source = generator.module(code)
                compile(source.partition("def calls():")[0], "<generated>", "exec")
                return source


@functools.cache
def _variables_in(rule, language):
    return {kind for _, kind, _ in _HOLE.findall(rule) if kind in language.VARIABLES}


def _indented(lines, by="    "):
    return textwrap.indent("\n".join(lines), by)


@dataclass
class _Scope:
    """A function that is being written. Its variables are made when first needed."""

    result: str | None
    outer: "_Scope | None" = None
    yields: bool = False
    takes_more_parameters: bool = False
    parameters: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    binders: dict = field(default_factory=dict)
    declarations: set = field(default_factory=set)
    prologue: list = field(default_factory=list)
    assigned: set = field(default_factory=set)
    in_loop: bool = False
    yielded: str = "int"
    is_always_closed: bool = False


class _Generator:
    #: How many sets of arguments a program gets.
    calls = 24
    chance_of_a_global = 0.02

    def __init__(self, rng, language, size=SIZES[-1]):
        self.rng, self.language, self.size, self.numbers = rng, language, size, itertools.count(1)
        # Each program gets a few kinds and a few rules, so that the same ones meet again and again.
        optional = [kind for kind in language.VARIABLES if kind not in language.ALWAYS]
        self.kinds = {
            *language.ALWAYS,
            *rng.sample(optional, rng.randint(1, min(len(optional), size.kinds))),
        }
        self.kinds |= {"ints"} & {*language.VARIABLES} if rng.random() < 0.6 else set()
        share = rng.choice([0.3, 0.6, 1])
        self.expressions = {k: self._some(v, share) for k, v in language.EXPRESSIONS.items()}
        self.simple, self.compound, self.outermost = (
            self._some(rules, share) or rules[:1]
            for rules in (language.SIMPLE, language.COMPOUND, language.OUTERMOST)
        )
        self.settings = {kind: rng.choice(texts) for kind, texts in language.SETTINGS.items()}
        self.edginess = rng.choice([0, 0.02, 0.1])
        self.wariness = 0 if language.IS_FLAT else rng.choice([0, 0.2, 0.6])
        self.functions_left = rng.randint(0, size.functions)
        self.definitions, self.globals = [], {}
        self.scope, self.nesting = None, 0
        #: While writing arguments that may share objects, the name of the latest of each kind.
        self.shared = None
        self.sharing, self.widest = rng.random() < 0.6, False

    def _some(self, rules, share):
        """A share of the rules that fit the program's kinds. The rarer the kinds, the likelier."""
        chosen = []
        for rule in rules:
            kinds = _variables_in(rule, self.language)
            if rule.isupper():
                chosen += [rule] * 2
            elif kinds <= self.kinds and self.rng.random() < share:
                chosen += [rule] * (3 if kinds - {"int", "bool", "ints"} else 1)
        return chosen

    def _name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def _kind(self):
        return self.rng.choice(["int", *sorted(self.kinds)])

    @contextlib.contextmanager
    def _within(self, scope):
        before, self.scope = self.scope, scope
        yield scope
        self.scope = before

    def code(self):
        """`main`, after the functions that were made for it."""
        with self._within(_Scope(None, takes_more_parameters=True)) as self.main:
            body = [self._outermost() for _ in range(self.rng.randint(1, self.size.statements))]
            definition = self._define("main", self.main, ["failed = 0", *body, self._results()])
        self.prelude = self._prelude()
        return "\n".join([*self.definitions, definition])

    def _prelude(self):
        prelude = re.sub(r"\$(\w+)", lambda hole: self.settings[hole[1]], self.language.PRELUDE)
        return re.sub(r" *METHOD", lambda _: self._method(), prelude)

    def length(self, code):
        return len(_PADDING.sub("", code))

    def module(self, code):
        kinds = self.main.parameters.values()
        calls = ", ".join(self._arguments(kinds, number) for number in range(self.calls))
        return (
            f"{needed_by(code + calls, self.prelude)}{code}\ndef calls():\n    return [{calls}]\n"
        )

    def _results(self):
        """What is not returned need not be allocated, so only some of it is."""

        def chance(name):
            if name in self.main.assigned:
                return 0.85
            return 0.15 if name in self.main.parameters else 0.6

        shown = [
            name
            for name, kind in self.main.variables.items()
            if kind in ("int", "float", "bool", "number", "maybe", "text")
            or (kind not in _HIDDEN and self.rng.random() < chance(name))
        ]
        return f"return ({''.join(f'{name}, ' for name in ('failed', *shown))})"

    def _outermost(self):
        if self.language.IS_FLAT:
            statement = self._compound(self.outermost, self.size.depth - 1)
        else:
            statement = self.statement(self.size.depth)
        if self.rng.random() < 0.4:
            return statement
        # Most programs raise something, and the rest of them should still run.
        caught = self.rng.choice([["Exception"], ["LookupError", "Exception"]])
        handlers = (f"except {c}:\n    failed = failed * 3 + {n}" for n, c in enumerate(caught, 1))
        return "\n".join([f"try:\n{_indented([statement])}", *handlers])

    def _arguments(self, kinds, number):
        self.edginess = (0, 0, 0.1, 0.3)[4 * number // self.calls]
        # The first call has the widest types, so that few of the others compile the program again.
        self.widest = number == 0
        self.shared = {} if self.sharing and (self.widest or self.rng.random() < 0.4) else None
        return f"({''.join(f'{self.literal(kind)}, ' for kind in kinds)})"

    # Functions

    def _define(self, name, scope, body):
        lines = [*sorted(scope.declarations), *scope.prologue, *body]
        return f"def {name}({', '.join(scope.parameters)}):\n{_indented(lines)}"

    def _new_scope(self, result, kinds, **options):
        parameters = {self._name(kind): kind for kind in kinds}
        return _Scope(result, parameters=parameters, variables=dict(parameters), **options)

    def _body(self, scope, last):
        self.functions_left -= 1
        with self._within(scope):
            return [self.block(self.size.depth - 1), self.fill(last, 2)]

    def _method(self):
        if "shape" not in self.kinds:
            return " " * 8 + "return by + self.size"
        scope = _Scope("int", variables={"by": "int"}, binders={"self.size": "int"})
        body = self._body(scope, "return $int")
        return _indented([*sorted(scope.declarations), *scope.prologue, *body], " " * 8)

    def _call(self, result, depth, yields=False):
        """Write a new function, which may call itself, and a call of it."""
        name, kinds = self._name("helper"), [self._kind() for _ in range(self.rng.randint(1, 3))]
        scope = self._new_scope(None if yields else result, kinds, yields=yields)
        holes = ", ".join(f"${kind}" for kind in kinds)
        last = "yield $int" if yields else f"return ${result}"
        if self.rng.random() < 0.25:
            scope.parameters["depth"] = scope.binders["depth"] = "int"
            again = f"{name}({holes}, depth - 1)"
            again = f"yield from {again}" if yields else f"!{result} = {again}"
            last, holes = f"if depth > 0:\n    {again}\n{last}", f"{holes}, depth=$small % 3"
        self.definitions.append(self._define(name, scope, self._body(scope, last)))
        return self.fill(f"{name}({holes})", depth)

    def _closure(self):
        name, scope = self._name("closure"), self._new_scope("int", ["int"], outer=self.scope)
        body = self._body(scope, "return $int")
        self.scope.prologue.append(self._define(name, scope, body))
        return name

    # Variables

    def variable(self, kind, assigned=False):
        scope, rng = self.scope, self.rng
        binders = [name for name, its in scope.binders.items() if its == kind]
        if kind not in self.language.VARIABLES:
            return rng.choice(binders or ["0"])
        if binders and not assigned and rng.random() < 0.6:
            return rng.choice(binders)
        if scope.outer and rng.random() < 0.6:
            name = self._variable_of(scope.outer, kind)
            scope.declarations |= {f"nonlocal {name}"} if assigned else set()
        elif kind in ("int", "ints") and rng.random() < self.chance_of_a_global:
            if (name := f"GLOBAL_{kind.upper()}") not in self.globals:
                self.globals[name] = kind
                self.definitions.append(f"{name} = {self.literal(kind)}")
            scope.declarations |= {f"global {name}"} if assigned else set()
        else:
            name = self._variable_of(scope, kind)
            scope.assigned |= {name} if assigned else set()
        return name

    def _variable_of(self, scope, kind):
        known = [name for name, its in scope.variables.items() if its == kind]
        if known and self.rng.random() > 0.4 ** len(known):
            return self.rng.choice(known)
        name = self._name(kind)
        passed = kind in self.language.ARGUMENTS and self.rng.random() < 0.8
        if scope.takes_more_parameters and passed:
            scope.parameters[name] = kind
        else:
            binders, scope.binders = scope.binders, {}
            with self._within(scope):
                start = self.expression(kind, 1) if self.rng.random() < 0.3 else self.literal(kind)
            scope.prologue.append(f"{name} = {start}")
            scope.binders = binders
        scope.variables[name] = kind
        return name

    # Expressions

    def literal(self, kind):
        rng, at_edge = self.rng, self.rng.random() < self.edginess
        if kind == "int":
            return f"({rng.choice(grammar.EDGES if at_edge else grammar.SMALL)})"
        if kind == "float":
            return f"({rng.choice(grammar.FLOAT_EDGES if at_edge else grammar.FLOATS)})"
        if kind == "text":
            return repr(rng.choice(grammar.TEXTS))
        if kind in self.settings:
            return self.settings[kind]
        if self.shared and kind in self.shared and rng.random() < 0.5:
            return rng.choice(self.language.ALIASES[kind]).format(self.shared[kind])
        rules = self.language.LITERALS[kind]
        rule = rules[-1] if self.widest and kind in self.language.ARGUMENTS else rng.choice(rules)
        text = _HOLE.sub(lambda hole: self.literal(hole[2]), rule)
        if self.shared is None or kind not in self.language.ALIASES:
            return text
        self.shared[kind] = self._name("shared")
        return f"({self.shared[kind]} := {text})"

    def expression(self, kind, depth):
        rng, rules = self.rng, self.expressions.get(kind)
        flat = self.language.IS_FLAT
        needs_rule = flat and kind in ("index", "range")
        chance = 0.7 if kind in _DECISIVE else 0.4 * flat
        depth = max(depth, rng.random() < chance and self.nesting < _DEEPEST_BY_CHANCE)
        if needs_rule or (depth > 0 and rng.random() < 0.85):
            literals = [] if flat else self.language.LITERALS.get(kind, [])
            usual = rules and (flat or rng.random() < 0.8)
            rule = rng.choice(rules if usual else literals or [""])
            if rule and not rule.isupper():
                return self.fill(rule, max(depth - 1, 0))
            if rule and self.functions_left > 0:
                if rule == "CLOSURE":
                    return self._closure()
                return self._call(kind, depth - 1, yields=rule == "GENERATOR")
        if kind in self.language.VARIABLES and rng.random() < 0.8:
            return self.variable(kind)
        return self.literal(kind)

    def fill(self, rule, depth, binders=None):
        """Fill the holes of a rule, and add its binders to `binders`."""
        scope, binders = self.scope, {} if binders is None else binders
        filled = {}
        for sigil, kind, label in _HOLE.findall(rule):
            if sigil == "?" and (kind, label) not in filled:
                filled[kind, label] = self._name(kind)
                binders[filled[kind, label]] = kind

        def text_of(hole):
            sigil, kind, label = hole.groups()
            key = (kind, label) if sigil == "?" else hole[0] if label else hole.start()
            if key not in filled:
                before = scope.binders
                scope.binders = before | binders if sigil == "$$" else before
                if sigil in "@!":
                    filled[key] = self.variable(kind, assigned=sigil == "!")
                else:
                    filled[key] = self.expression(kind, depth)
                scope.binders = before
            return filled[key]

        self.nesting += 1
        text = _HOLE.sub(text_of, rule)
        self.nesting -= 1
        return text

    # Statements

    def block(self, depth):
        statements = [self.statement(depth) for _ in range(self.rng.choice([1, 1, 2, 2, 3]))]
        return "\n".join(statements)

    def statement(self, depth):
        scope, rng = self.scope, self.rng
        if rng.random() < (0, 0.3, 0.5, 0.9)[depth]:
            return self._compound(self.compound, depth)
        exits = ["break", "continue"] * scope.in_loop
        exits += [f"return ${scope.result}"] if scope.result else ["return"] * scope.yields
        if exits and rng.random() < 0.12:
            return self.fill(f"if $bool:\n    {rng.choice(exits)}", 1)
        if scope.yields and rng.random() < 0.4:
            rules = [f"yield ${scope.yielded}"] * 2
            return self.fill(
                rng.choice(rules + ["yield from $stream"] * (scope.yielded == "int")), 1
            )
        if rng.random() < 0.3 and not self.language.IS_FLAT:
            kind = self._kind()
            # Most values that are simply assigned are overwritten before anything has seen them.
            how = "^=" if kind == "int" and rng.random() < 0.6 else "="
            statement = self.fill(f"!{kind} {how} ${kind}", rng.randint(2, 3))
        else:
            statement = self.fill(rng.choice(self.simple), rng.choice([0, 1, 1, 2, 2]))
        if rng.random() < self.wariness and re.search(r"[\[(/%]", statement):
            return f"try:\n    {statement}\nexcept Exception:\n    {self.fill('!int ^= 1', 0)}"
        return statement

    def _compound(self, rules, depth):
        scope, binders, rule = self.scope, {}, self.rng.choice(rules)
        if scope.yields and not scope.is_always_closed and ("finally" in rule or "with " in rule):
            rule = grammar.COMPOUND[0]  # when an abandoned generator cleans up may differ

        def statements(hole):
            indent, head, word = hole.groups()
            before = scope.binders, scope.in_loop
            if not head.startswith("case") or any(name in head for name in binders):
                scope.binders = scope.binders | binders
            scope.in_loop |= word == "LOOP"
            block = self.block(depth - 1)
            scope.binders, scope.in_loop = before
            if head:
                return f"{indent}{head}\n{_indented([block], indent + '    ')}"
            return _indented([block], indent)

        return _BLOCK.sub(statements, self.fill(rule, 1, binders))
