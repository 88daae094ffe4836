"""`reduce`, `partial` and `cmp_to_key`."""

from __future__ import annotations

import functools
import gc
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.arguments import has_spread, refuse_arguments
from unboxed.frontend.bindings import Binding
from unboxed.frontend.registry import (
    STATIC_CLASSES,
    Known,
    constant_for,
    implements,
    inlined,
    intrinsic,
    model,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.iteration import step
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import DONE, MISSING, operate
from unboxed.types import Static

_Key: Any = type(functools.cmp_to_key(lambda a, b: 0))
_PLACEHOLDER = getattr(functools, "Placeholder", object())

# One that was made in Python is a compile-time value, as a function is.
STATIC_CLASSES.append(functools.partial)
if hasattr(functools, "Placeholder"):
    STATIC_CLASSES.append(type(_PLACEHOLDER))


@implements(functools.reduce)
def reduce(function: Any, iterable: Any, /, initial: Any = MISSING) -> Any:
    items = iter(iterable) if initial is MISSING else iterable
    total = step(items) if initial is MISSING else initial
    if total is DONE:
        raise TypeError("reduce() of empty iterable with no initial value")
    for item in items:
        total = function(total, item)
    return total


@implements(functools.partial)
@intrinsic
def partial(t: Translator, func: Value, /, *args: Value, **keywords: Value) -> Value:
    if any(map(_is_placeholder, (*args[-1:], *keywords.values()))):
        t.fail(TypeError, "a Placeholder cannot be the last argument, or a keyword")
    t.call(static(_check_callable), [func])
    return t.make_record(
        functools.partial,
        _function=func,
        _args=t.make_tuple(args),
        _values=t.make_tuple(list(keywords.values())),
        _keywords_static=static(" ".join(keywords)),
        _count_static=static(len(args)),
    )


def _is_placeholder(value: Value) -> bool:
    found = [member == Static(_PLACEHOLDER) for member in value.type.members]
    if any(found) and not all(found):
        raise CompileError("a value that may be `Placeholder` is not supported", "use a lambda.")
    return any(found)


def _check_callable(function: Any) -> None:
    if not callable(function):
        raise TypeError("the first argument must be callable")


def _built(t: Translator, self: Value) -> Any:
    """Our own record for a `partial`, whose keywords are read as globals are."""
    if not isinstance(self.type, Static):
        return self
    known = self.type.value

    def keyword(name: str) -> Value:
        return t.load_binding(Binding(known.keywords, name), lambda: t.fail(KeyError, name))

    keywords = {name: keyword(name) for name in known.keywords}
    return partial.expand(t, t.constant(known.func), *map(t.constant, known.args), **keywords)


@model(functools.partial)
class PartialMethods:
    @intrinsic
    def __call__(t: Any, self: Value, /, *more: Value, **keywords: Value) -> Any:
        function, args, values, names, _ = t.parts(_built(t, self))
        given = dict(zip(t.known(names).split(), t.parts(values), strict=True))
        filled, rest = t.parts(args), list(more)
        for at in [at for at, arg in enumerate(filled) if _is_placeholder(arg)]:
            if has_spread(rest[:1]):
                refuse_arguments("partial", "their number is not known when compiling")
            if not rest:
                t.fail(TypeError, "missing positional arguments in 'partial' call")
            filled[at] = rest.pop(0)
        return t.call(function, [*filled, *rest], given | keywords)


@implements(functools.cmp_to_key)
def cmp_to_key(mycmp: Any) -> Any:
    return record(_Key, _compare=mycmp, obj=None, _holds_static=False)


@constant_for(_Key)
def _key_from_python(t: Translator, key: Any) -> Value:
    compare, *held = (item for item in gc.get_referents(key) if item is not _Key)
    made = t.call(static(functools.cmp_to_key), [t.constant(compare)])
    return t.call(made, [t.constant(held[0])]) if held else made


@model(_Key)
class KeyMethods:
    __hash__ = None  # type: ignore[assignment]

    def __call__(self: Any, obj: Any) -> Any:
        return record(_Key, _compare=self._compare, obj=obj, _holds_static=True)


@inlined
def _compare_keys(how: Known, a: Any, b: Any) -> Any:
    if not isinstance(b, _Key):
        raise TypeError("other argument must be K instance")
    if not (a._holds_static and b._holds_static):
        raise AttributeError("object")
    return operate(how, a._compare(a.obj, b.obj), 0)


define_operators(KeyMethods, lambda _: True, comparisons(_compare_keys))
