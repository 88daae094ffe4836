"""What stays in Python's memory during a call: viewed bytearrays, and caches."""

import functools
import struct

import numpy as np
import pytest
from oracle import agree

import unboxed


def through_both(data, view, how):
    data[0] += 1
    view[1] = data[0] + 1
    data[2:4] = data[:2]
    data.reverse()
    struct.pack_into("<H", data, 0, 513)
    if how:
        data.append(1)
    seen = data.find(view[1]), struct.unpack_from("<H", data, 1), repr(data), sum(data)
    return data, data == bytes(data), isinstance(data, bytearray), seen


def test_a_bytearray_is_shared_with_its_views():
    compiled = unboxed.jit(through_both)
    for view_of in (memoryview, lambda data: np.frombuffer(data, np.uint8).data):
        ours, theirs = bytearray(b"abcdefg"), bytearray(b"abcdefg")
        result = compiled(ours, view_of(ours), 0)
        assert result == through_both(theirs, view_of(theirs), 0) and result[0] is ours
        with pytest.raises(BufferError):
            compiled(ours, view_of(ours), 1)
    alone = bytearray(4)
    assert len(compiled(alone, memoryview(bytearray(2)), 1)[0]) == 5


@pytest.mark.parametrize("limit", [None, pytest.param(40, marks=pytest.mark.thorough)])
def test_a_call_reads_only_the_entries_of_a_cache_that_it_needs(limit):
    def history(compile):
        @functools.lru_cache(limit)
        def square(n):
            return n * n

        def total(start, stop):
            return sum(square(n % 50) for n in range(start, stop)), square.cache_info()

        total, seen = compile(total), []
        for start, stop in ((0, 30), (5, 7), (45, 47), (0, 200), (3, 4), (0, 0)):
            seen += [total(start, stop), square(start), square.cache_info()]
            square(1 << 70 if stop == 47 else 1)  # which could not be copied
        return seen

    assert history(unboxed.jit) == history(lambda function: function)


def test_a_tuple_that_may_hold_itself_is_not_shown():
    def ring(is_outside):
        items = []
        items.append((items, 1))
        return repr(items[0]) if is_outside else repr(items)

    agree(ring, (False,))
    with pytest.raises(NotImplementedError, match="hold itself"):
        unboxed.jit(ring)(True)


class Pair:
    def __init__(self, x, y):
        self.x = x
        if y:
            self.y = y


def test_attributes_come_in_the_order_that_they_were_set():
    def swapped(pair):
        made = Pair(pair.y, pair.x)
        if hasattr(made, "b") or hasattr(made, "a"):
            return None
        made.z, made.a, made.b = 1, 2, 3
        return made

    assert list(vars(unboxed.jit(swapped)(Pair(1, 2)))) == list(vars(swapped(Pair(1, 2))))


def test_new_bases_are_seen():
    class A:
        pass

    class B:
        pass

    class Child(A):
        pass

    compiled = unboxed.jit(lambda x: isinstance(x, A))
    assert compiled(Child())
    Child.__bases__ = (B,)
    assert not compiled(Child())
