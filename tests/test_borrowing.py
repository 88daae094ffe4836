"""A short call reads lists and dicts where Python has them."""

import copy
import sys

import numpy as np
import pytest

import unboxed

TABLE, NAMES = [], {}
#: No call can take this in, so one that passes it by has copied nothing.
HUGE = 1 << 70


class Item:
    def __init__(self, price):
        self.price, self.sold = price, 0


def look_up(at, name):
    return TABLE[at], len(TABLE), NAMES.get(name, -1), name in NAMES, NAMES[name]


def outcome(function, *args):
    try:
        return repr(function(*args))
    except (LookupError, TypeError) as error:
        return type(error)


def test_only_the_items_that_are_asked_for_are_read():
    TABLE[:], compiled = [1, 2, 3], unboxed.jit(look_up)
    NAMES.update(a=1, b=2)
    assert compiled(0, "a") == look_up(0, "a")
    TABLE[1] = NAMES["c"] = HUGE
    for args in (0, "a"), (-1, "b"), (3, "a"), (-4, "a"), (2, "z"):
        assert outcome(compiled, *args) == outcome(look_up, *args)
    with pytest.raises(unboxed.IntegerOverflow):
        compiled(1, "a")


def sell(shelves, row, at, tally):
    tally.sold += 1
    item = shelves[row][at]
    item.sold += 1
    return item.price * 2, item, shelves[row]


@pytest.mark.thorough
def test_an_item_of_a_new_type_starts_the_call_again():
    def history(function):
        tally = Item(0)
        shelves = {"x": [Item(1), tally], "y": [Item(2)]}
        for price, row, at in (3, "x", 0), (2.5, "y", 0), (4, "x", 1), ("ab", "y", -1):
            shelves[row][at].price = price
            doubled, item, shelf = function(shelves, row, at, tally)
            assert item is shelves[row][at] and shelf is shelves[row]
            yield doubled, item.sold, tally.sold, [each.sold for each in shelf]

    assert [*history(unboxed.jit(sell))] == [*history(sell)]


@pytest.mark.thorough
@pytest.mark.parametrize("search", [lambda t: "a" in t, lambda t: "a" in t.keys()])
def test_a_key_of_a_new_type_is_found(search):
    compiled = unboxed.jit(search)
    assert [compiled(table) for table in ({1: 2}, {"a": 2}, {})] == [False, True, False]


def counts(items, array):
    array[0] += 1
    return items[0]


def prints(items, array):
    print("once")
    return items[0]


def recurses(items, array, depth=2):
    return recurses(items, array, depth - 1) if depth else items[0]


def slices(items, array):
    return items[0], items[1:]


def grows(items, array):
    other = items if array[0] else [5]
    return other[0], other


@pytest.mark.thorough
@pytest.mark.parametrize("function", [counts, prints, recurses, slices, grows])
def test_a_call_that_could_not_start_again_or_needs_more_takes_a_copy(function, capsys):
    def history(function):
        array = np.zeros(1)
        for items in [1, 2], [3, 4], [2.5, 1]:
            yield repr(function(copy.copy(items), array)), array[0], capsys.readouterr().out

    assert [*history(unboxed.jit(function))] == [*history(function)]


@pytest.mark.thorough
def test_keys_are_found_as_cpython_finds_them_and_nothing_leaks():
    def find(table, key):
        return table.get(key, "none")

    compiled, value = unboxed.jit(find), "v" * 200
    table = {1: value, (1, "a"): "pair", "k" * 200: "long"}
    for key in 1.0, (1.0, "a"), "k" * 200, None, [1]:
        assert outcome(compiled, table, key) == outcome(find, table, key)
    assert compiled({2: "b"}, "2") == "none" and compiled({2: "b", "2": "c"}, "2") == "c"
    before = sys.getrefcount(table), sys.getrefcount(value)
    assert all(compiled(table, 1.0) == value for _ in range(9))
    assert (sys.getrefcount(table), sys.getrefcount(value)) == before


calls = 0


@pytest.mark.thorough
def test_the_dict_of_a_global_that_the_call_assigns_is_not_read_in_place():
    @unboxed.jit
    def count(table):
        global calls
        calls += 1
        return table["calls"]

    assert count({"calls": 5}) == 5
    with pytest.raises(unboxed.CompileError):
        count(globals())
