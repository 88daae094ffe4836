"""Python that runs during a compiled call, and generators and closures that outlive one."""

import copy
import gc
import inspect
import itertools
import types
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import agree, refusal

import unboxed


@dataclass
class Tree:
    value: int
    children: "list[Tree]"


class Problem(Exception):
    pass


calls = 0
LIMIT = 3


@unboxed.python
def meddle(items: list[int | str], table: dict[int, int], tree: Tree, *, key: int) -> Tree | None:
    global calls
    calls += 1
    items.append(str(sum(table.values())))
    table[key] *= 10
    tree.value += len(tree.children)
    if key == 4:
        raise Problem(key)
    return Tree(tree.value, [tree]) if key % 2 else None


def interleave(items, tree):
    global calls
    calls = 0
    table, log = {n: n for n in range(6)}, []
    del table[0], table[2]
    for key in table:
        items.append(key)
        try:
            made = meddle(items, table, tree, key=key)
        except Problem:
            log.append(-tree.value)
            continue
        if made is not None:
            log.append(made.children[0] is tree)
            tree.children.append(Tree(made.value, []))
    return log, table, calls, len(items)


def test_each_side_sees_what_the_other_has_changed():
    agree(interleave, ([], Tree(1, [])), ([5], Tree(2, [Tree(3, [])])))


@unboxed.python
def identity(value) -> int:
    return value


@unboxed.python
def rebind() -> None:
    globals()["LIMIT"] += 1


def misuse(how, items):
    items.append(1)
    try:
        if how == "rebind":
            rebind()
        return identity(how) + LIMIT
    except Exception:
        return -1


def test_what_compiled_code_cannot_follow_ends_the_call():
    compiled, items = unboxed.jit(misuse), [0]
    with pytest.raises(TypeError, match="Python"):
        compiled("not an int", items)
    with pytest.raises(RuntimeError, match="rebound"):
        compiled("rebind", items)
    assert items == [0, 1, 1]


def test_annotations_must_say_enough():
    @unboxed.python
    def unannotated():
        return 1

    @unboxed.python
    def vague() -> list:
        return []

    assert "return annotation" in str(refusal(lambda: unannotated()))
    assert "does not say enough" in str(refusal(lambda: vague()))


@unboxed.python
def tail(array) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    array[0] += 1
    return array[1:]


def share_array():
    array = np.zeros(3)
    tail(array)[0] = 5.0
    tail(array)
    return array


def test_an_array_is_shared_with_python():
    agree(share_array)


@unboxed.python
def reenter(n: int, items: list[int]) -> int:
    return descend(n - 1, items)


@unboxed.jit
def descend(n, items):
    mine = [n] * 3
    items.append(n)
    return 0 if n == 0 else reenter(n, items) + sum(mine) + len(items)


def test_calls_nest():
    items = [0]
    assert descend(10, items) == 3 * 55 + 12 * 10
    assert items == [0, *range(10, -1, -1)]
    with pytest.raises(RecursionError):
        descend(-1, [0])


alive = weakref.WeakSet()


class Token:
    pass


@unboxed.python
def count_alive(token, scratch) -> int:
    alive.add(token)
    return len(alive)


def pass_many(count):
    return max(count_alive(Token(), [n]) for n in range(count))


def test_objects_that_compiled_code_has_dropped_are_let_go():
    assert unboxed.jit(pass_many)(3000) < 200


events = []


def rows(count, array):
    row = [0]
    try:
        for n in range(count):
            try:
                row[0] += int(array[0])
                yield n, row
            except Problem:
                yield -1, row
    except GeneratorExit:
        events.append(count)
    return "done"


def exercise(function):
    events.clear()
    array = np.ones(1)
    a, b = function(4, array), function(2, array)
    _, row = next(a)
    row.append(7)
    array[0] = 5
    seen = [repr(next(b)), repr(next(a)), repr(a.throw(Problem())), next(a)[1] is row]
    a.close()
    next(b)
    with pytest.raises(StopIteration) as stop:
        next(b)
    return seen, stop.value.value, list(a), list(events), isinstance(a, types.GeneratorType)


def test_a_returned_generator_behaves_as_cpythons():
    compiled = unboxed.jit(rows)
    assert exercise(compiled) == exercise(rows)
    array = np.ones(1)
    watcher, generator = weakref.ref(array), compiled(3, array)
    del array, compiled
    gc.collect()
    assert next(generator) == (0, [1]) and watcher() is not None
    assert generator.send(object())[0] == 1
    del generator
    gc.collect()
    assert watcher() is None


def echo(count):
    try:
        for _ in range(count):
            yield (yield count)
    finally:
        events.append(count)
    return (count, count) if count == 1 else None


def outcome(action, *args):
    try:
        return action(*args)
    except BaseException as error:
        return type(error), error.args if isinstance(error, StopIteration | Problem) else ()


def delegate(inner):
    yield (yield from inner)


def protocol(function):
    """Each way of driving a generator, in each state that it may be in."""
    events.clear()
    seen = []
    actions = [
        *(next, inspect.getgeneratorstate, copy.copy, list, lambda g: list(delegate(g))),
        *(lambda g: g.send(None), lambda g: g.send(5), lambda g: g.close(), lambda g: g.throw(3)),
        *(lambda g: g.throw(Problem), lambda g: g.throw(Problem(1)), lambda g: iter(g) is g),
        *(lambda g: g.throw(StopIteration()), lambda g: weakref.ref(g)() is g),
    ]
    for count, steps, action in itertools.product((0, 1), range(4), actions):
        generator = function(count)
        seen += [outcome(next, generator) for _ in range(steps)]
        seen += [outcome(action, generator), outcome(next, generator), len(events)]
        del generator
        seen.append(len(events))
    return seen


@pytest.mark.thorough
def test_a_returned_generator_has_the_whole_protocol():
    compiled = unboxed.jit(echo)
    assert protocol(compiled) == protocol(echo)
    assert inspect.isgenerator(compiled(1))
    assert "`generator` cannot come from Python" in str(refusal(lambda g: next(g), compiled(1)))


def test_a_generator_cannot_hold_a_copied_argument():
    assert "copied" in str(refusal(lambda items: (item for item in items), [1]))


def account(items, start):
    total = start

    def add(amount=1, *, times=2):
        nonlocal total
        total += amount * times
        items.append(total)
        return total

    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    add()
    return add, (lambda: total, lambda: -start), factorial


def test_returned_closures_share_their_variables():
    def use(make):
        items = [0]
        add, (read, negated), factorial = make(items, 10)
        return add(), add(5, times=1), read(), negated(), factorial(5), items

    assert use(unboxed.jit(account)) == use(account)


def test_a_returned_closure_is_what_jit_would_make_of_it():
    add, *_ = unboxed.jit(account)([0], 10)
    assert vars(add) == vars(unboxed.jit(add.__wrapped__))
    assert (add.__defaults__, add.__kwdefaults__) == ((1,), {"times": 2})


def test_an_error_keeps_nothing_alive_once_it_is_handled():
    def fail():
        raise Problem

    compiled = unboxed.jit(fail)
    for _ in range(2):
        try:
            compiled()
        except Problem as error:
            watcher = weakref.ref(error)
        assert watcher() is None


def running_total():
    total = 0
    try:
        while True:
            total += (yield total) or 1
    except Problem:
        yield -1


def handed_over(how):
    """A generator that compiled code has stepped, and another that goes on stepping it."""
    totals = running_total()
    if how:
        next(totals)
    if how == 2:
        totals.close()
    return totals, totals, (2 * total for total in totals)


@pytest.mark.thorough
def test_a_returned_generator_is_the_one_that_compiled_code_has():
    def history(function):
        actions = [next, lambda g: g.send(5), lambda g: g.throw(Problem), lambda g: g.close(), type]
        for how, steps, action in itertools.product(range(3), range(2), actions):
            totals, again, doubled = function(how)
            yield totals is again, [outcome(next, doubled) for _ in range(steps)]
            yield inspect.getgeneratorstate(totals), action is type or outcome(action, totals)
            yield outcome(next, doubled), inspect.getgeneratorstate(totals)
            del totals, again
            yield outcome(next, doubled)

    assert [*history(unboxed.jit(handed_over))] == [*history(handed_over)]


@pytest.mark.thorough
def test_each_of_many_returned_generators_is_closed_when_it_is_dropped():
    def make(count):
        return [echo(n + 2) for n in range(count)]

    def history(function):
        events.clear()
        generators = function(9)
        return [(next(generators.pop(at)), [*events]) for at in (0, 4, -1, 2, 2, 0, 1, 1, 0)]

    assert history(unboxed.jit(make)) == history(make)
