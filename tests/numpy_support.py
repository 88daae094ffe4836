"""Compares compiled NumPy code with NumPy: values, dtypes, shapes, layouts and errors."""

import warnings

import numpy as np
from oracle import shown

import unboxed

POINT = np.dtype([("x", np.float32), ("count", np.int64)])


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def described(value):
    """Strides show as well, as they decide what is a view and in which order a sum runs."""
    if isinstance(value, tuple | list):
        return type(value), [described(item) for item in value]
    if isinstance(value, np.ndarray):
        steps = [step for step, count in zip(value.strides, value.shape, strict=True) if count > 1]
        return shown(value), steps if value.size else None, value.flags.writeable
    return shown(value)


def _outcome(function, make_arguments):
    args = make_arguments()
    try:
        with warnings.catch_warnings(action="ignore"):
            result = described(function(*args))
    except unboxed.CompileError:
        raise
    except Exception as error:
        result = type(error)
    return result, described(args)


def same(function, *makers):
    """Each maker gives fresh arguments, since a copy would not keep their strides or aliasing."""
    compiled = unboxed.jit(function)
    outcomes = [_outcome(function, make) for make in makers]
    for number, make in enumerate(makers):
        found = _outcome(compiled, make)
        assert found == outcomes[number], f"call {number}: {found[0]} for {outcomes[number][0]}"[
            :999
        ]
    return [result for result, _ in outcomes]


def same_results(function, *makers):
    """As `same`, for calls that are all meant to succeed."""
    assert not any(isinstance(result, type) for result in same(function, *makers))


def same_errors(function, count, *args):
    """`function(case, *args)` raises for each case below `count`, and the same class compiled."""
    makers = [lambda case=case: (case, *(a.copy() for a in args)) for case in range(count)]
    assert all(isinstance(result, type) for result in same(function, *makers))
