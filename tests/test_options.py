"""The options of `jit`."""

import pickle

import pytest

import unboxed
from unboxed.bridge.function import options_of
from unboxed.bridge.program import Options


def halved(x):
    return x / 2


def test_options_are_given_in_any_of_the_usual_forms():
    assert options_of(unboxed.jit()(halved)) == Options()
    assert options_of(unboxed.jit(halved, nogil=True)) == Options(nogil=True)
    assert unboxed.jit(fastmath=True)(halved)(3) == 1.5

    @unboxed.jit(fastmath=True)
    class Scale:
        def apply(self, x):
            return 2.0 * x

    assert options_of(Scale.apply) == Options(fastmath=True)


def test_options_survive_pickling():
    copy = pickle.loads(pickle.dumps(unboxed.jit(halved, fastmath=True, nogil=True)))
    assert options_of(copy) == Options(fastmath=True, nogil=True)


def test_a_wrong_option_is_named():
    with pytest.raises(TypeError, match="`fastmath` must be True or False"):
        unboxed.jit(fastmath={"nnan"})
    with pytest.raises(TypeError, match="parallel"):
        unboxed.jit(parallel=True)
