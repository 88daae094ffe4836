"""Random histories of a `jit` class's instances, to compare with those of the plain class."""

import copy
import gc
import random


def node_class():
    class Node:
        count = 0

        def __init__(self, value):
            self.value, self.items, self.other = value, [value], None

        def add(self, item):
            self.items.append(item)
            self.count += 1
            return 10 // item

        def link(self, other):
            self.other = other
            return self

        def grow(self):
            self.other = Node(self.value + 1).link(self.other)
            return self.other

        @property
        def total(self):
            return self.value + sum(self.items)

    return Node


STEPS = (
    "a.add(n)",
    "a.link(b) is a",
    "nodes.__setitem__(n, a.grow())",
    "nodes.__setitem__(n, a.other or b)",
    "nodes.__setitem__(n, type(a)(n))",
    "nodes.__setitem__(n, copy.copy(a))",
    "setattr(a, 'value', n)",
    "setattr(a, 'count', n)",
    "setattr(a, 'other', b)",
    "setattr(a, 'items', b.items)",
    "setattr(a, 'note', n)",
    "delattr(a, 'count')",
    "a.note",
    "a.items.append(n)",
    "lists.__setitem__(n, a.items)",
    "lists[n].append(n)",
    "(a.value, a.count, a.total, a.other is b, a.items is lists[n], type(a) is type(b))",
    "sorted(vars(a))",
    "gc.collect(0) * 0",
)


def history(cls, seed, length):
    """Each step, with what it gave or the class of what it raised."""
    choose, steps = random.Random(seed), []
    nodes, lists = [cls(n) for n in range(4)], [[] for _ in range(4)]
    for _ in range(length):
        step, n = choose.choice(STEPS), choose.randrange(4)
        names = {"a": choose.choice(nodes), "b": choose.choice(nodes), "n": n}
        try:
            result = eval(step, {"copy": copy, "gc": gc, "nodes": nodes, "lists": lists}, names)
        except (AttributeError, ZeroDivisionError) as error:
            result = type(error)
        steps.append((step, result))
    return steps, lists, [(node.value, node.count, node.items) for node in nodes]
