"""`copy.copy` and `copy.deepcopy` agree with CPython."""

import copy
from collections import defaultdict, deque
from dataclasses import dataclass

import pytest
from oracle import agree, refusal

import unboxed


class Node:
    def __init__(self, value):
        self.value = value
        self.links = []


@dataclass(frozen=True)
class Pair:
    label: str
    items: list


def test_a_shallow_copy_shares_what_it_holds():
    def change(node, rows):
        twin, same_rows = copy.copy(node), copy.copy(rows)
        twin.value += 1
        twin.links.append(1)
        same_rows.pop().append(2)
        return twin, same_rows, copy.copy((1, "a")), copy.copy({1: 2})

    named = Node(1)
    named.never_mentioned = "kept"
    agree(change, (named, [[1], [2]]))


def test_a_deep_copy_keeps_sharing_and_cycles():
    def change(n):
        row, node = [n], Node(n)
        node.links.append(node)
        groups = defaultdict(list, {"a": row})
        whole = [row, row], node, Pair("p", row), groups, deque([row], 3), {node}, tuple([row] * n)
        rows, twin, pair, table, ring, members, repeated = copy.deepcopy(whole)
        rows[0].append(0)
        table["b"].append(1)
        shared = twin.links[0] is twin, twin is node, twin in members, node in members
        return row, rows, pair, shared, list(table.items()), list(ring), ring.maxlen, repeated

    agree(change, (2,))


def test_an_attribute_that_was_never_seen_is_not_lost_silently():
    clone = unboxed.jit(lambda node: copy.copy(node))
    assert clone(Node(1)).value == 1
    other = Node(2)
    other.extra = 3
    with pytest.raises(TypeError, match="never seen"):
        clone(other)


class Pickled:
    def __getstate__(self):
        return {}


def test_a_class_that_controls_its_own_pickling_is_refused():
    assert "Pickled" in str(refusal(lambda: copy.copy(Pickled())))
