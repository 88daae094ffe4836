"""What crosses the boundary: write-back, identity, and the references that a call holds."""

import gc
import sys
import tracemalloc
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import agree

import unboxed


class Node:
    def __init__(self, value, next=None):
        self.value = value
        self.next = next

    def bump(self, by):
        self.value += by
        return self.value


@dataclass(frozen=True)
class Point:
    x: int
    y: float


class Problem(Exception):
    pass


def change(rows, table, node, fail):
    rows[0].append(len(rows[1]))
    table["rows"] = rows[1]
    del table["old"]
    node.next.value += 1
    node.next.next = Node(7, node)
    if fail == 1:
        raise Problem(node)
    if fail == 2:
        rows[0].append(2**62 * fail)
    return rows[1], node.next


def shared_data():
    row, node = [1000, 2000], Node(1)
    node.next = node
    node.unnamed = unnamed = object()
    return [row, row], {"old": [], "kept": row}, node, unnamed


def test_changes_reach_the_same_objects_however_the_call_ends():
    compiled = unboxed.jit(change)
    for fail, error in ((0, None), (1, Problem), (2, unboxed.IntegerOverflow)):
        rows, table, node, unnamed = shared_data()
        row, first = rows[0], rows[0][0]
        if error:
            with pytest.raises(error) as caught:
                compiled(rows, table, node, fail)
            assert error is not Problem or caught.value.args[0] is node
        else:
            returned = compiled(rows, table, node, fail)
            assert returned[0] is row and returned[1] is node.next
        assert rows[0] is rows[1] is table["rows"] is table["kept"] is row
        assert row == [1000, 2000, 2] and row[0] is first
        assert list(table) == ["kept", "rows"]
        assert (node.value, node.next.value, node.next.next) == (2, 7, node)
        assert node.unnamed is unnamed


def widen(items, extra):
    items.append(2.5)
    return items, extra


def test_contents_seed_the_type_and_the_code_widens_it():
    agree(widen, ([], [[1], {"a": 1}]), ([1], [[2], {"b": 2}]), ([True], None))


def test_one_tuple_may_be_of_two_types():
    agree(lambda a, b: (a, b), ([(), (1, 2)], [(1.0,), ()]))


def echo_ints(items):
    items[0] += 0
    return [item + 0 for item in items]


def test_ints_of_every_length():
    edges = [sign * (2**bits + d) for bits in (0, 30, 60) for d in (-1, 0) for sign in (1, -1)]
    agree(echo_ints, ([*edges, 2**63 - 1, -(2**63)],))
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(echo_ints)([2**63])


def reverse_and_extend(node, count):
    previous = None
    while node is not None:
        node.next, previous, node = previous, node, node.next
    for value in range(count):
        previous = Node(value, previous)
    return previous


def test_a_million_nodes_cross_in_each_direction(monkeypatch):
    monkeypatch.delenv("UNBOXED_GC_STRESS", raising=False)
    compiled = unboxed.jit(reverse_and_extend)
    compiled(Node(0, Node(1)), 1)
    tail = Node(-1, Node(-2))
    head = compiled(tail, 1_000_000)
    assert head.value == 999_999
    assert compiled(head, 0) is tail
    count = 0
    while tail is not None:
        tail, count = tail.next, count + 1
    assert count == 1_000_002 and head.next is None


def repeat(texts):
    return texts[::-1], [texts[0] + "!"] * len(texts)


def test_a_long_string_crosses_once():
    text = "x" * 10_000
    same, made = unboxed.jit(repeat)([text] * 100)
    assert all(item is text for item in same)
    assert made[0] == text + "!" and made[0] is made[-1]


def busy(rows, table, node, array, point, text, fail):
    rows.append([node.value])
    rows.pop(0)
    table[text] = Point(point.x + 1000, point.y)
    node.next = Node(array.size + 1000)
    if fail == 1:
        raise Problem(text, node)
    if fail == 2:
        return table["missing" + text]
    return rows, array[1:], np.zeros(3), np.zeros(2000), node.bump, text * 2


def test_calls_leak_no_references_and_no_memory():
    compiled = unboxed.jit(busy)
    inputs = [[1000]], {}, Node(1000), np.arange(4.0), Point(1, 2.0), "key" * 100

    def run(times):
        for turn in range(times):
            try:
                compiled(*inputs, turn % 3)
            except (Problem, KeyError):
                pass
        gc.collect()

    run(6)
    watched = *inputs, Node, Point, Problem, KeyError, Node.bump
    counts = [sys.getrefcount(value) for value in watched]
    tracemalloc.start()
    try:
        run(30)
        before = tracemalloc.get_traced_memory()[0]
        run(600)
        grown = tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()
    assert [sys.getrefcount(value) for value in watched] == counts
    assert grown < 4000
    assert gc.isenabled()


def first(array, node):
    return array[0] + node.value


def test_arguments_die_when_the_caller_drops_them():
    compiled, array, node = unboxed.jit(first), np.ones(3), Node(1)
    watchers = weakref.ref(array), weakref.ref(node)
    assert compiled(array, node) == 2.0
    del array, node
    gc.collect()
    assert [watcher() for watcher in watchers] == [None, None]


def apply_method(method, by):
    return method(by), method


def test_a_bound_method_is_an_argument_like_its_owner():
    node = Node(1)
    assert unboxed.jit(apply_method)(node.bump, 2) == (3, node.bump)
    assert node.value == 3


def stop(how):
    if how == 0:
        raise SystemExit(3)
    raise StopIteration(how)


def test_built_in_exceptions_have_their_attributes():
    with pytest.raises(SystemExit) as caught:
        unboxed.jit(stop)(0)
    assert caught.value.code == 3
    with pytest.raises(StopIteration) as caught:
        unboxed.jit(stop)(9999)
    assert caught.value.value == 9999
    error = unboxed.jit(lambda: FileNotFoundError(2, "why"))()
    assert (error.errno, error.strerror) == (2, "why")
