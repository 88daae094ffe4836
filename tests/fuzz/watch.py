"""Runs a program in CPython under watch, to learn whether an int leaves 64 bits in each call.

Only then may compiled code raise `IntegerOverflow`. The watch also gives up on a program that runs
or grows too much to be worth comparing, which the shrinker's edits can make of any program.
"""

import ast
import contextlib
import functools
import io
import itertools
import operator
import sys
import traceback
import types

_STEPS, _DEPTH, _LENGTH, _BITS = 30_000, 150, 2_000, 4_000
_MAY_OVERFLOW = {"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul}


class _TooMuch(BaseException):
    pass


class _Watch:
    def __init__(self):
        self.steps, self.overflowed = 0, False
        self.deepest = _DEPTH + sum(1 for _ in traceback.walk_stack(None))

    def step(self):
        self.steps += 1
        if self.steps % 32 == 0:
            with contextlib.suppress(ValueError):
                sys._getframe(self.deepest)
                self.steps += _STEPS
        if self.steps > _STEPS:
            raise _TooMuch

    def saw(self, _, value):
        for part in value if type(value) is tuple else [value]:
            if isinstance(part, int) and not -(2**63) <= part < 2**63:
                self.overflowed = True
                self.steps += _STEPS * (part.bit_length() > _BITS)
        if isinstance(value, list | str | tuple | range) and value[_LENGTH:]:
            self.steps += _STEPS
        self.step()
        return value

    def operand(self, how, old, value):
        """A C field keeps only some bits of a result, so it is worked out here too."""
        if how in _MAY_OVERFLOW and isinstance(old, int) and isinstance(value, int):
            self.saw(None, _MAY_OVERFLOW[how](old, value))
        return value

    def abs(self, number):
        """As a sort key, it is called where no instrument sees it."""
        return self.saw(None, abs(number))

    def accumulate(self, items):
        return itertools.accumulate(items, lambda total, item: self.saw(None, total + item))

    def sum(self, items, total=0):
        """Each partial sum is an int too."""
        seen = []
        for item in items:
            seen.append(item)
            self.saw(None, sum(seen, total))
        return sum(seen, total)


def _call(method, *args):
    return ast.Call(ast.Attribute(ast.Name("_watch", ast.Load()), method, ast.Load()), [*args], [])


class _Instrument(ast.NodeTransformer):
    def _watched(self, node):
        return _call("saw", _call("step"), self.generic_visit(node))

    visit_BinOp = visit_UnaryOp = visit_Call = _watched

    def _loop(self, node):
        self.generic_visit(node).body.insert(0, ast.Expr(_call("step")))
        return node

    visit_For = visit_While = _loop

    def visit_AugAssign(self, node):
        # `x += y` is `x = x.__iadd__(y)`, and a stand-in for `y` would change what it means. So
        # the place is read again, if that does nothing else; if not, assume the worst.
        if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.target)):
            return [self.generic_visit(node), ast.parse("_watch.overflowed = True").body[0]]
        place = ast.parse(ast.unparse(node.target), mode="eval").body
        how = ast.Constant(type(node.op).__name__)
        bound = {part.target.id for part in ast.walk(node.value) if isinstance(part, ast.NamedExpr)}
        moves = any(isinstance(part, ast.Name) and part.id in bound for part in ast.walk(place))
        node.value = _call("operand", how, place, self.generic_visit(node).value)
        if moves and not isinstance(place, ast.Name):  # it would be another place that was read
            return node
        return [node, ast.Expr(_call("saw", ast.Constant(None), place))]

    def visit_FunctionDef(self, node):
        """`churn` is there to allocate too much, and does no arithmetic that could overflow."""
        return node if node.name == "churn" else self.generic_visit(node)

    def visit_match_case(self, node):
        node.body = self.generic_visit(ast.Module(node.body, [])).body
        return node


@functools.lru_cache(maxsize=1)
def parts_of(source):
    """The text of a program's definitions, and the code of `calls` and what follows it."""
    definitions, start, rest = source.partition("def calls():")
    return definitions, compile(start + rest, "<calls>", "exec")


def overflows(source):
    """For each call in turn, whether an int left 64 bits. It stops at one that is too much."""
    module = sys.modules["watched"] = types.ModuleType("watched")
    watch = module._watch = _Watch()
    module.abs, module.sum = watch.abs, watch.sum
    definitions, calls = parts_of(source)
    tree = ast.fix_missing_locations(_Instrument().visit(ast.parse(definitions)))
    exec(compile(tree, "<watched>", "exec"), vars(module))
    module.itertools = types.SimpleNamespace(**vars(itertools) | {"accumulate": watch.accumulate})
    exec(calls, vars(module))
    found = []
    for args in module.calls():
        watch.steps, watch.overflowed = 0, False
        with contextlib.suppress(Exception, _TooMuch), contextlib.redirect_stdout(io.StringIO()):
            module.main(*args)
        if watch.steps > _STEPS:
            break
        found.append(watch.overflowed)
    return found
