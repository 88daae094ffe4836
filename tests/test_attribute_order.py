"""An object's attributes come in the order that CPython gives them."""

import copy

import pytest

import unboxed


class Optional:
    def __init__(self, early):
        if early:
            self.extra = 0
        self.size = 1


class Pair:
    def __init__(self):
        self.left, self.right = 1, 2


class Bag:
    pass


def bag(*names):
    made = Bag()
    for name in names:
        setattr(made, name, 0)
    return made


def same_order(function, make):
    def orders(run, args):
        return [list(getattr(one, "__dict__", one)) for one in (*run(*args), args[-1])]

    compiled = unboxed.jit(function)
    for ours, theirs in zip(make(), make(), strict=True):
        assert orders(compiled, ours) == orders(function, theirs)


def test_a_field_that_is_set_late_comes_late():
    def late(early):
        made = Optional(early)
        made.extra = 5
        return made, list(vars(made))

    same_order(late, lambda: [("yes",), ("",)])


@pytest.mark.thorough
def test_a_field_that_is_deleted_and_set_again_comes_last():
    def renewed(given):
        made, bare = Pair(), object.__new__(Pair)
        bare.right, bare.left = 3, 4
        for pair in (given, made):
            del pair.left
            pair.left = 1
        return made, bare, copy.copy(given), list(vars(given))

    same_order(renewed, lambda: [(Pair(),)])


@pytest.mark.thorough
def test_a_copy_has_the_order_of_its_original():
    def copies(given):
        first, second = copy.copy(given), copy.deepcopy(given)
        second.added = 1
        return first, second, copy.copy(second), list(vars(first))

    same_order(copies, lambda: [(bag("z", "a", "m"),), (bag("m", "z", "a"),), (bag("a"),)])
