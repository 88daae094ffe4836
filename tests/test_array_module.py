"""`array.array`."""

import tracemalloc
from array import array

import pytest
from oracle import refusal

import unboxed


def test_an_array_is_shared():
    def fill(items, other):
        items[0] = 9
        items.append(other[0])
        return items

    items = array("h", [1, 2])
    compiled = unboxed.jit(fill)
    assert compiled(items, items) is items
    assert items.tolist() == [9, 2, 9]
    with memoryview(items), pytest.raises(BufferError):
        compiled(items, items)


def test_dead_arrays_are_freed_during_the_call():
    @unboxed.jit
    def churn(turns):
        items = array("b", [1])
        for _ in range(turns):
            items = items[:1] * 4_000_000
        return len(items)

    churn(1)
    tracemalloc.start()
    try:
        assert churn(100) == 4_000_000
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()


def test_a_type_code_must_be_a_constant():
    assert "type code" in str(refusal(lambda code: array(code), "i"))


def edit_view(view, at, item):
    view[at] = item
    return len(view), view[-1], sum(view[::-2]), view.tolist(), view.tobytes(), view.itemsize


def test_a_memoryview_is_shared():
    def outcomes(function):
        for at, item, read_only in [(1, -7, 0), (4, 0, 0), (0, 2**20, 0), (0, 1.5, 0), (0, 1, 1)]:
            items = array("h", range(8))
            view = memoryview(items)[::2]
            try:
                result = function(view.toreadonly() if read_only else view, at, item)
            except (IndexError, TypeError, ValueError) as error:
                result = type(error)
            yield result, items

    assert list(outcomes(unboxed.jit(edit_view))) == list(outcomes(edit_view))
