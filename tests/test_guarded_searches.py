"""A search that ends just before an unreadable page does not read it."""

import ctypes
import mmap

import numpy as np
import pytest

import unboxed


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_search_stays_on_the_page_that_it_has_reached(dtype):
    @unboxed.jit
    def length(items):
        for i in range(len(items)):
            if items[i] == 0:
                return i
        return -1

    whole = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), dtype)
    end = len(whole) // 2
    whole[: end - 1] = 1
    guard = ctypes.c_void_p(whole[end:].ctypes.data)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    for count in range(1, 200):
        for beyond in (3, 500):
            assert length(whole[end - count : end + beyond]) == count - 1
