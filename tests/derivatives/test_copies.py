"""A function runs on copies of the primals. Where it could tell, that is an error."""

import ctypes
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import unboxed
from unboxed import grad

pytestmark = pytest.mark.thorough


@dataclass(eq=False)
class State:
    at: list
    masses: np.ndarray


def stepped(state, other, which):
    if which == 1:
        state.at[1] *= 2.0
    elif which == 2:
        other["at"].append(1.0)
    elif which == 3:
        state.masses[0] += 1.0
        seen = other["masses"][0]
        state.masses[0] -= 1.0
        return seen
    elif which == 4:
        other["masses"][0] = 3.0
    return state.at[1] * state.masses[0] * len(other["at"])


def test_only_a_write_to_what_is_shared_is_an_error():
    slope = grad(stepped)
    for shared, failing in (("", ()), ("at", (1, 2)), ("masses", (3, 4))):
        for which in range(5):
            grid = np.ones((2, 2))
            state = State([1.0, 1.0], grid[:, 0])
            other = {"at": [1.0, 1.0], "masses": grid[:, 1]}
            other |= {"at": {"at": state.at}, "masses": {"masses": grid.T[0]}}.get(shared, {})
            if which in failing:
                with pytest.raises(ValueError, match=r"writes to.*shares"):
                    slope(state, other, which)
            else:
                assert slope(state, other, which).at == [0.0, (2, 4, 3, 0, 2)[which]]
            assert state.at == [1.0, 1.0] and state.masses.tolist() == [1.0, 1.0]


LEVELS = [1.0, 2.0]


def beside_a_global(x):
    x[0] = 5.0
    return LEVELS[0] * x[1]


def beside_a_default(x, levels=LEVELS):
    levels[0] = 5.0
    return x[0] * x[1]


def beside_a_cell(levels):
    return lambda x: (x.reverse(), levels[0] * x[1])[1]


@pytest.mark.parametrize("function", [beside_a_global, beside_a_default, beside_a_cell(LEVELS)])
def test_sharing_that_is_not_passed(function):
    slope = grad(function)
    with pytest.raises(ValueError, match="shares"):
        slope(LEVELS)
    assert LEVELS == [1.0, 2.0] and any(slope([1.0, 2.0]))
    LEVELS[0] = 1.0


def squared_in_place(x):
    x[0] *= x[0]
    return x[0]


def overlapping(pair):
    pair[0][1] = 7.0
    return pair[1][0]


def test_in_compiled_code():
    @unboxed.jit
    def slopes(start):
        x = np.ones(4)
        return grad(squared_in_place)(LEVELS), grad(overlapping)(
            [x[:2], (x + 0)[1:]] if start else [x, x[1:]]
        )

    assert slopes(True)[0] == [2.0, 0.0]
    with pytest.raises(ValueError, match="shares"):
        slopes(False)


def by_identity(states, chosen, weights, which):
    if which == 0:
        return sum(state.at[0] for state in states if state is not chosen)
    if which == 1:
        return sum(state.at[0] * weights.get(state, 0.0) for state in states)
    return states[0].at[0] * (states[0].masses is chosen.masses)


def test_identity():
    a, b, c = (State([1.0], np.ones(1)) for _ in range(3))
    slope = grad(by_identity)
    for which in range(3):
        assert slope([a, b], c, {c: 1.0}, which)[0].at == [float(which == 0)]
        with pytest.raises(ValueError, match="shares"):
            slope([a, b], a, {a: 1.0}, which)


def through_bits(x, floats, bits):
    floats[0] = x
    return floats[0] + bits[0] * 2.0**-62


def test_a_pun_between_two_arguments():
    slope, floats = grad(through_bits), np.zeros(2)
    records = np.zeros(2, [("real", float), ("whole", np.int64)])
    assert slope(1.0, floats, np.zeros(2, np.int64)) == 1.0
    assert slope(1.0, records["real"], records["whole"]) == 1.0
    with pytest.raises(ValueError, match="same bytes"):
        slope(1.0, floats, floats.view(np.int64))
    with pytest.raises(ValueError, match="same bytes"):
        unboxed.jit(lambda: slope(1.0, (made := np.zeros(2)), made.view(np.int64)))()


class Body(ctypes.Structure):
    _fields_ = (("mass", ctypes.c_double),)


def heavier(body, other):
    body.mass *= 2.0
    return body.mass * other.mass


def test_c_records():
    slope, body = grad(heavier), Body(3.0)
    assert slope(body, Body(5.0)).mass == 10.0
    with pytest.raises(ValueError, match="shares"):
        slope(body, body)


def scaled(weights, biases):
    weights[0] *= biases[0]
    biases[1] = 0.0
    return weights[0] * weights[1]


def test_a_view_in_a_constant_container_stands_only_for_its_own_items():
    @unboxed.jit
    def slopes(given, start):
        whole = given + 0.0
        constants = {"biases": [whole[start:]]}
        return grad(lambda a, held: scaled(a, held["biases"][0]))(whole[:2], constants).tolist()

    assert slopes(np.arange(1.0, 5.0), 2) == [6.0, 3.0]
    with pytest.raises(ValueError, match="shares"):
        slopes(np.arange(1.0, 5.0), 1)


def test_views_of_one_array_are_shared_only_where_they_overlap():
    @unboxed.jit
    def slopes(given, step, start):
        whole = given + 0.0 if len(given) > 4 else given
        weights, biases = whole[: 2 * step : step], whole[start::step]
        together = grad(lambda pair: scaled(pair[0], pair[1]))([weights, biases])[0]
        return together.tolist(), grad(scaled)(weights, biases).tolist()

    for size in (4, 5):
        assert slopes(np.arange(1.0, size + 1), 1, 2) == ([6.0, 3.0],) * 2
        assert slopes(np.arange(1.0, size + 1), 2, 1) == ([6.0, 2.0],) * 2
        with pytest.raises(ValueError, match="shares"):
            slopes(np.arange(1.0, size + 1), 1, 1)


HIDDEN = SimpleNamespace(levels=[1.0, 2.0], masses=np.ones(4))


@unboxed.python
def heavy_masses() -> int:
    return int((HIDDEN.masses > 1).sum() + max(HIDDEN.levels))


def beside_python(x):
    x[0] = 5.0
    return x[1] * heavy_masses()


CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: heavy_masses())


def beside_a_callback(x):
    return x[1] * CALLBACK()


@pytest.mark.parametrize(
    ("function", "shared"),
    [
        (beside_python, HIDDEN.levels),
        (beside_python, HIDDEN.masses[1:]),
        (beside_a_callback, HIDDEN.masses[1:]),
    ],
)
def test_sharing_that_only_python_can_see(function, shared):
    with pytest.raises(ValueError, match="calls Python code that shares"):
        grad(function)(shared)
    assert grad(function)(shared.copy())[1] == 2.0
