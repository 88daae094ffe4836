"""Compares derivatives with central differences of the uncompiled function."""

import numpy as np

import unboxed


def differences(function, x, *rest, step=1e-6):
    """The Jacobian with respect to an array, with the result's axes first."""
    columns = []
    for at in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[at] = step
        ends = [np.asarray(function(x + side * nudge, *rest), float) for side in (1, -1)]
        columns.append((ends[0] - ends[1]) / (2 * step))
    return np.moveaxis(np.array(columns), 0, -1).reshape(columns[0].shape + x.shape)


def close(found, expected, tolerance=2e-6):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def check(function, *points, forward=False):
    """Reverse mode, and forward mode if asked, at each point, which is a list of floats."""
    compiled = unboxed.value_and_grad(function)
    for point in points:
        x = np.array(point, float)
        value, gradient = compiled(x)
        assert x.tolist() == list(point)
        close(value, function(x.copy()), 1e-13)
        close(gradient, differences(function, x))
        if forward:
            direction = np.cos(np.arange(len(x)))
            close(unboxed.jvp(function, (x,), (direction,)), (value, gradient @ direction), 1e-11)
