"""The methods of `Random`, and the module's functions, which are those of one hidden instance."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.bindings import Binding
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import Known, implements, inlined, intrinsic, model, observer_for
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.boundary.core import checked, class_at, converter, from_python, to_python
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.random.twister import next_below, next_bits, next_float, state_words
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.shared import (
    Shared,
    SharedConverter,
    adopted,
    call_on_numbers,
    shared_type,
)
from unboxed.runtime import c, machine
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import NULL, keep
from unboxed.runtime.reflection import (
    MISSING,
    has_special,
    overflow,
    unsupported,
)
from unboxed.syntax.source import source_of
from unboxed.types import FLOAT, NONE, Type, union_of
from unboxed.types.machine import Address

_TAKES_WHOLE_FLOATS = sys.version_info < (3, 12)
# Inside compiled code, these attributes would be our own.
_SEED, _RANDBYTES = random.Random.seed, random.Random.randbytes
_FLOAT_OR_NONE = union_of([FLOAT, NONE])
_STATE_SIZE, _STATE_VERSION = random.Random.__basicsize__, random.Random.VERSION
# These only combine `random()` with `math`, so we compile the running Python's own source.
_DISTRIBUTIONS = (
    *("uniform", "triangular", "normalvariate", "lognormvariate", "expovariate"),
    *("vonmisesvariate", "gammavariate", "betavariate", "paretovariate", "weibullvariate"),
    "binomialvariate",
)


@observer_for(random.Random)
def _observe(observer: Observer, generator: random.Random, place: Place) -> Type:
    if vars(generator).keys() != {"gauss_next"}:
        raise CompileError(
            "a `Random` with attributes of its own is not supported", "pass one that has none."
        )
    return shared_type(random.Random)


@converter(random.Random)
class RandomConverter(SharedConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(random.Random):
            return False
        attributes = checked(c.PyObject_GenericGetDict(python, NULL))
        c.Py_DecRef(attributes)
        return c.PyDict_Size(attributes) == 1  # so no method is hidden


@implements(random.Random)
def new_generator(x: Any = None) -> Any:
    return adopted(random.Random, call_python(random.Random, Address, x), _STATE_SIZE)


def _whole(bound: Any) -> Any:
    if _TAKES_WHOLE_FLOATS and bound is not None and not has_special(bound, "__index__"):
        if not isinstance(bound, float):
            unsupported("`randrange` with a bound of type {}", bound)
        if int(bound) != bound:
            raise ValueError("non-integer argument for randrange()")
        return int(bound)
    return as_index(bound)


@inlined
def _between(generator: Any, low: int, high: int) -> Any:
    """From `low` to `high` inclusive, which may be further apart than an int can say."""
    if high < low:
        raise ValueError("empty range for randrange()")
    count = machine.add(machine.sub(high, low), 1)
    return machine.add(low, next_below(generator, count)) if count else overflow()


@model(random.Random)
class RandomMethods(Shared):
    def __getattr__(self: Any, name: Known) -> Any:
        unsupported("the attribute `{}` of a `Random`", name)

    def seed(self: Any, a: Any = None, version: Any = 2) -> None:
        call_python(_SEED, None, self._owner, a, version)

    def getstate(self: Any) -> Any:
        spare = _exchange_spare(self, None)
        _exchange_spare(self, spare)
        return _STATE_VERSION, tuple(state_words(self)), spare

    def setstate(self: Any, state: Any) -> None:
        version, words, spare = state
        if not isinstance(words, tuple):
            raise TypeError("state vector must be a tuple")
        call_on_numbers(_set_state, None, words, self._owner, version, spare)

    random = next_float

    def getrandbits(self: Any, k: Any, /) -> Any:
        count = as_index(k)
        if count < 0:
            raise ValueError("number of bits must be non-negative")
        bits = next_bits(self, min(count, 64)) if count else 0
        return overflow() if bits < 0 or count > 64 else bits

    def randbytes(self: Any, n: Any) -> Any:
        return call_python(_RANDBYTES, bytes, self._owner, as_index(n))

    @inlined
    def randrange(self: Any, start: Any, stop: Any = None, step: Any = MISSING) -> Any:
        first = _whole(start)
        if stop is None:
            if step is not MISSING and not (type(step) is int and step == 1):
                raise TypeError("Missing a non-None stop argument")
            return _between(self, 0, max(first, 0) - 1)
        if step is MISSING:
            end = _whole(stop)
            return _between(self, first, end - 1) if first < end else _between(self, 1, 0)
        return self.choice(_nonempty(range(first, _whole(stop), _whole(step))))

    @inlined
    def randint(self: Any, a: Any, b: Any) -> Any:
        return _between(self, _whole(a), _whole(b))

    def choice(self: Any, seq: Any) -> Any:
        if not len(seq):
            raise IndexError("Cannot choose from an empty sequence")
        return seq[next_below(self, len(seq))]

    def shuffle(self: Any, x: Any) -> None:
        for at in range(len(x) - 1, 0, -1):
            other = next_below(self, at + 1)
            x[at], x[other] = x[other], x[at]

    def sample(self: Any, population: Any, k: Any, *, counts: Any = None) -> Any:
        if not isinstance(population, Sequence):
            raise TypeError("Population must be a sequence.  For dicts or sets, use sorted(d).")
        size = len(population)
        if counts is None:
            return [population[at] for at in _distinct(self, size, k)]
        totals = list(accumulate(counts))
        if len(totals) != size:
            raise ValueError("The number of counts does not match the population")
        total = totals[-1] if totals or not _SAMPLES_FROM_NOTHING else 0
        if not isinstance(total, int):
            raise TypeError("Counts must be integers")
        if total < 0 or (total == 0 and not _SAMPLES_FROM_NOTHING):
            raise ValueError("Total of counts must be greater than zero")
        return [population[_bisect(totals, at, size - 1)] for at in _distinct(self, +total, k)]

    def choices(
        self: Any, population: Any, weights: Any = None, *, cum_weights: Any = None, k: Any = 1
    ) -> Any:
        size = len(population)
        if weights is None and cum_weights is None:
            return [population[int(next_float(self) * size)] for _ in range(k)]
        if weights is not None and cum_weights is not None:
            raise TypeError("Cannot specify both weights and cumulative weights")
        totals = list(accumulate(weights)) if cum_weights is None else cum_weights
        if len(totals) != size:
            raise ValueError("The number of weights does not match the population")
        total = totals[-1] + 0.0
        if total <= 0.0 or not math.isfinite(total):
            raise ValueError("Total of weights must be finite and greater than zero")
        return [population[_bisect(totals, next_float(self) * total, size - 1)] for _ in range(k)]

    def gauss(self: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        """Values come in pairs, and the second waits in an attribute of the Python object."""
        value = _exchange_spare(self, None)
        if value is None:
            angle = next_float(self) * math.tau
            radius = math.sqrt(-2.0 * math.log(1.0 - next_float(self)))
            value = math.cos(angle) * radius
            _exchange_spare(self, math.sin(angle) * radius)
        return mu + value * sigma


def _set_state(words: list[int], generator: random.Random, version: int, spare: Any) -> None:
    generator.setstate((version, tuple(words), spare))


def _samples_from_nothing() -> bool:
    try:
        return random.Random(0).sample([], 0, counts=[]) == []
    except IndexError:
        return False


_SAMPLES_FROM_NOTHING = _samples_from_nothing()


def _nonempty(choices: Any) -> Any:
    if not len(choices):
        raise ValueError("empty range for randrange()")
    return choices


def _bisect(totals: Any, value: Any, high: int) -> int:
    low = 0
    while low < high:
        middle = (low + high) >> 1
        if value < totals[middle]:
            high = middle
        else:
            low = middle + 1
    return low


def _distinct(generator: Any, size: int, k: Any) -> list[int]:
    """`k` different positions. CPython draws from a pool if that is smaller than a set would be."""
    if not 0 <= k <= size:
        raise ValueError("Sample larger than population or is negative")
    count = as_index(k)
    if size <= 21 + (1 << 2 * math.ceil(math.log(3 * count, 4)) if count > 5 else 0):
        pool, chosen = list(range(size)), [0] * count
        for taken in range(count):
            at = next_below(generator, size - taken)
            chosen[taken], pool[at] = pool[at], pool[size - taken - 1]
        return chosen
    seen: dict[int, None] = {}
    while len(seen) < count:
        seen[next_below(generator, size)] = None
    return list(seen)


def _exchange_spare(generator: Any, new: Any) -> Any:
    name = python_object("gauss_next")
    held = checked(c.PyObject_GetAttr(generator._python, name))
    old = from_python(_FLOAT_OR_NONE, held)
    c.Py_DecRef(held)
    if old is not None or new is not None:
        item = to_python(new)
        status = c.PyObject_GenericSetAttr(generator._python, name, item)
        c.Py_DecRef(item)
        checked(status)
    keep(generator._owner)
    return old


def _from_source(name: str) -> Any:
    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        return t.invoke(source_of(getattr(random.Random, name)), list(args), keywords)

    return intrinsic(expand)


def _on_hidden_instance(name: str) -> Any:
    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        binding = Binding(vars(random), "_inst")
        t.program.lessons.variable.add(binding)
        generator = t.load_binding(binding, lambda: t.fail(NameError, "random._inst"))
        return t.call_method(generator, name, list(args), keywords)

    expand.__name__ = name
    return intrinsic(expand)


for _name in filter(vars(random).__contains__, _DISTRIBUTIONS):
    setattr(RandomMethods, _name, _from_source(_name))
for _name in vars(RandomMethods).keys() & random.__all__:
    implements(getattr(random, _name))(_on_hidden_instance(_name))
