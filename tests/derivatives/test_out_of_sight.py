"""What NumPy gives back of its arguments, and what C or a package may have kept of them."""

import ctypes
import math

import numpy as np
import pytest

import unboxed

pytestmark = pytest.mark.thorough


def test_a_routine_may_give_back_its_argument():
    def through(x, order):
        p = x * 1.0
        np.polyder(p, order)[0] *= x[1]
        return p.sum()

    x, slopes = np.array([2.0, 3.0, 5.0]), unboxed.value_and_grad(through)
    for order, expected in ((0, [3.0, 3.0, 1.0]), (1, [1.0, 1.0, 1.0])):
        value, found = slopes(x, order)
        assert (value, found.tolist()) == (through(x, order), expected)


def test_a_routines_result_has_a_base_if_numpys_does():
    def results(x):
        return x.sum(), (np.tensordot(x, x, 1), np.linalg.inv(x), np.rot90(x * 2))

    x = np.eye(2) + 1
    for found, expected in zip(
        unboxed.grad(results, has_aux=True)(x)[1], results(x)[1], strict=True
    ):
        assert (found.base is None, found.strides) == (expected.base is None, expected.strides)


libc = ctypes.CDLL(None)
libc.strtok.argtypes, libc.strtok.restype = [ctypes.c_void_p, ctypes.c_char_p], ctypes.c_void_p


def test_c_may_have_kept_a_differentiated_argument():
    def function(x, writes):
        if writes:
            x[0] += 1.0
        libc.strtok(None, b",")  # which goes on through the memory that it was last given
        return x[0] * x[0]

    slopes, x = unboxed.grad(function), np.frombuffer(bytearray(b"a,\0\0\0\0\0\0"))
    libc.strtok(x.ctypes.data, b",")
    assert slopes(np.ones(1), False).tolist() == [2.0]
    with pytest.raises(ValueError, match="may have kept"):
        slopes(np.ones(1), True)
    x = np.frombuffer(bytearray(b"a,b,c\0\0\0"))
    libc.strtok(x.ctypes.data, b",")
    with pytest.raises(ValueError, match="may have kept"):
        slopes(x, False)


def test_an_installed_package_may_have_kept_one():
    @unboxed.python
    def ask() -> bool:
        return bool(pytest.approx(1.0) == 1.0)

    def function(xs):
        xs[0] += 1.0
        return xs[0] * ask()

    with pytest.raises(ValueError, match="may have kept"):
        unboxed.grad(function)([math.pi])
