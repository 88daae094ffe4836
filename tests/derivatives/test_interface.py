"""The public functions: their signatures, the shapes of what they give, and how they combine."""

import copy
import ctypes
import math
import pickle
import random
import struct
from dataclasses import dataclass

import numpy as np
import pytest
from slopes import close, differences

import unboxed
from unboxed import grad, hessian, jacfwd, jacrev, jvp, value_and_grad, vjp

thorough = pytest.mark.thorough


@dataclass(frozen=True)
class Vec:
    x: float
    y: float


@dataclass
class Node:
    name: str
    weight: float
    at: Vec
    following: "Node | None" = None


def walk(graph, scale, *, turns):
    node, total = graph["start"], 0.0
    for _ in range(turns):
        total += node.weight * node.at.x * scale + node.at.y * graph["bias"][1]
        node = node.following
    return total, node.name


def test_a_gradient_has_the_shape_of_its_argument():
    a, b = Node("a", 2.0, Vec(3.0, 1)), Node("b", 5.0, Vec(7.0, 1.0))
    a.following, b.following = b, a
    graph = {"start": a, "other": b, "bias": [0.5, 4]}
    compiled = value_and_grad(walk, argnums=(0, 1), has_aux=True)
    (value, name), (found, by_scale) = compiled(graph, 10.0, turns=3)
    assert (value, name) == walk(graph, 10.0, turns=3) and by_scale == 47.0
    first, second = found["start"], found["other"]
    assert first.following is second and second.following is first and first is not a
    assert (first.name, first.weight, first.at) == ("a", 60.0, Vec(40.0, 8.0))
    assert (second.weight, second.at, found["bias"]) == (70.0, Vec(50.0, 4.0), [0.0, 3.0])


def squared_distance(x, y):
    return ((x - y) ** 2).sum() + x[0, 0] * y[0, 0]


def test_an_argument_is_a_variable_of_its_own():
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3).T
    found = grad(squared_distance)(x, x)
    assert found.dtype == np.float32 and found.tolist() == [[1, 0], [0, 0], [0, 0]]


def cubic(x):
    return x**3 + math.sin(x)


def newton(x):
    for _ in range(30):
        x -= grad(cubic)(x) / grad(grad(cubic))(x) * 0.01
    return x


def test_derivatives_nest():
    close(grad(grad(grad(cubic)))(0.7), 6 - math.cos(0.7), 1e-12)
    # The inner derivative must not see the outer one's variable as its own.
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0) == 1.0


@thorough
def test_compiled_code_takes_derivatives():
    def newtons(x):
        return newton(x)

    found = unboxed.jit(newtons)(2.0)
    close(found, newton(2.0), 1e-12)
    close(jvp(newtons, (2.0,), (1.0,))[1], (newton(2.000001) - newton(1.999999)) / 2e-6)


def rosenbrock(x):
    return sum(100.0 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


@thorough
def test_scipy_minimises():
    optimize = pytest.importorskip("scipy.optimize")
    x = np.linspace(-1.0, 1.0, 11)
    close(optimize.minimize(value_and_grad(rosenbrock), x + 2, jac=True).x, np.ones(11), 1e-4)
    second = hessian(rosenbrock)
    close(second(x), optimize.rosen_hess(x), 1e-11)
    close(second(np.ones(11)), optimize.rosen_hess(np.ones(11)), 1e-11)  # where adjoints are zero
    along = grad(lambda x, v: grad(rosenbrock)(x) @ v)(x, x)
    close(along, optimize.rosen_hess_prod(x, x), 1e-11)


def spiral(x):
    out = np.zeros((3, 4))
    for i in range(12):
        out[i % 3, i // 3] += math.sin(x[i % len(x)] * x[i // 2]) + out[i % 3 - 1, 0]
    return out


@thorough
@pytest.mark.parametrize("jacobian", [jacfwd, jacrev])
def test_jacobians(jacobian):
    x = np.linspace(0.1, 2.0, 10)
    close(jacobian(spiral)(x), differences(spiral, x))
    found = jacobian(lambda a, v: (a * v.x, [v.y**2]), argnums=(0, 1))(2.0, Vec(3.0, 4.0))
    assert found == ((3.0, Vec(2.0, 0.0)), [(0.0, Vec(0.0, 8.0))])


@dataclass
class Tree:
    weights: list
    name: str


class Mesh:
    def __init__(self, tree, shape):
        self.tree, self.shape = tree, shape
        if tree.weights[0] > 100.0:
            self.unset = Tree([], "seldom")


def meshed(x, label):
    meshes = [
        Mesh(Tree([w, w * w], f"{label}{at}"), (None, Vec(w, 1.0), label)[at])
        for at, w in enumerate(x)
    ]
    return meshes[1], meshes[0].tree.weights[1] * meshes[1].shape.x * meshes[2].tree.weights[0]


def test_a_pullback_outlives_its_call_and_its_arguments():
    x = [2.0, 3.0, 5.0]
    (mesh, value), pullback = vjp(meshed, x, "tree")
    assert (mesh.tree.name, value) == ("tree1", 60.0)
    assert "tape of" in repr(pullback) and "([0.0, 0.0, 0.0], 'tree')" in repr(pullback)
    x[0] = 100.0
    assert pullback((None, 1.0)) == ([60.0, 20.0, 12.0], "tree")
    assert pullback((mesh, 2))[0] == [120.0, 40.0 + 3.0 + 54.0 + 3.0, 24.0]
    with pytest.raises(TypeError, match="as many items"):
        pullback((1.0,))


@thorough
def test_shadows_are_valid_at_every_collection():
    import os
    import subprocess
    import sys

    chosen = "outlives or has_the_shape or pitfall"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    assert subprocess.run(command, env=os.environ | {"UNBOXED_GC_STRESS": "1"}).returncode == 0


def in_scratch(x, scratch):
    scratch[0] = 1.0
    for _ in range(5):
        scratch[0] *= x
    return scratch[0]


def either(x, constant, first):
    chosen = x if first else constant
    chosen[0] *= x[1]
    return chosen[0] * constant[0]


def test_the_pitfalls_of_other_tools():
    for scratch in (np.zeros(1), [0.0]):
        close(grad(in_scratch)(1.2, scratch), 10.368, 1e-12)
        assert scratch[0] == in_scratch(1.2, [0.0])
    x = np.array([2.0, 3.0])
    assert grad(either)(x, np.array([5.0]), True).tolist() == [15.0, 10.0]
    assert grad(either)(x, np.array([5.0]), False).tolist() == [0.0, 150.0]
    unused = np.zeros(2)
    assert grad(lambda x: min(1.0, 1.0 / x[0]) + np.where(x > 0, np.log(x), x)[1])(
        unused
    ).tolist() == [0, 1]
    with pytest.raises(ValueError, match="shape of its primal"):
        jvp(np.sum, (x,), (np.ones(1),))


@unboxed.python
def slow_exp(x: float) -> float:
    return math.exp(x)


@unboxed.custom_vjp
def exp_by_vjp(x):
    return slow_exp(x)


exp_by_vjp.defvjp(lambda x: (exp_by_vjp(x), exp_by_vjp(x)), lambda y, g: (g * y,))


def _scaled_exp(scale, x):
    return scale * slow_exp(x)


exp_by_jvp = unboxed.custom_jvp(_scaled_exp, nondiff_argnums=(0,))


@exp_by_jvp.defjvp
def _(scale, primals, tangents):
    y = exp_by_jvp(scale, *primals)
    return y, y * tangents[0]


def with_rules(x):
    total = 0.0
    for at in range(3):
        total += exp_by_vjp(x[0] * at) * exp_by_jvp(2.0, x[1])
    return total


def test_custom_rules():
    x = np.array([0.3, 0.5])
    close(grad(with_rules)(x), differences(with_rules, x))
    assert grad(lambda x: x * unboxed.stop_gradient([x, x])[0])(3.0) == 3.0


@thorough
def test_custom_rules_in_other_modes():
    x = np.array([0.3, 0.5])
    assert unboxed.jit(with_rules)(x) == with_rules(x)
    close(jacfwd(with_rules)(x), differences(with_rules, x))
    close(hessian(with_rules)(x), differences(grad(with_rules), x))


class Bits(ctypes.Union):
    _fields_ = (("real", ctypes.c_double), ("whole", ctypes.c_int64))


c_cos = ctypes.CDLL("libm.so.6").cos
c_cos.argtypes, c_cos.restype = [ctypes.c_double], ctypes.c_double


def through_a_union(x):
    bits = Bits(x)
    bits.whole ^= 1
    return bits.real


def through_a_view(x):
    return (np.full(2, x).view(np.int64) + 1).view(np.float64)[0]


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: slow_exp(x) + x, "slow_exp"),
        pytest.param(lambda x: c_cos(x), "call of C", marks=thorough),
        pytest.param(lambda x: struct.unpack("d", struct.pack("d", x))[0], "bits", marks=thorough),
        pytest.param(lambda x: float(repr(x)), "text", marks=thorough),
        pytest.param(through_a_union, "bits", marks=thorough),
        pytest.param(through_a_view, "bits", marks=thorough),
        pytest.param(lambda x: np.random.beta(x, 2.0), "beta", marks=thorough),
    ],
)
def test_a_lost_derivative_is_refused(function, named):
    with pytest.raises(unboxed.CompileError, match=f"(?s){named}.*custom_jvp"):
        grad(function)(1.5)


@thorough
def test_what_loses_nothing_is_not_refused(capsys):
    def noisy(x):
        print(f"{x:.2f}", [x])
        return x * x * c_cos(0.0) * {x: 1.0}[x] + slow_exp(unboxed.stop_gradient(x))

    assert grad(noisy)(1.5) == 3.0 and capsys.readouterr().out == "1.50 [1.5]\n"


@thorough
def test_bad_calls():
    with pytest.raises(TypeError, match="no floats"):
        grad(cubic)(2)
    with pytest.raises(TypeError, match="one float"):
        grad(lambda x: (x, x))(2.0)
    with pytest.raises(TypeError, match="1 positional"):
        grad(cubic, argnums=1)(2.0)
    with pytest.raises(ValueError, match="math domain"):
        grad(lambda x: math.log(x))(-1.0)
    with pytest.raises(RuntimeError, match="another result"):
        jacfwd(lambda x: x[0] * random.random())(np.ones(9))


@thorough
def test_a_gradient_pickles_and_follows_its_function():
    slope = grad(cubic)
    assert pickle.loads(pickle.dumps(slope))(1.0) == copy.copy(slope)(1.0) == 3 + math.cos(1.0)
    assert [grad(lambda x, k=k: k * x)(1.0) for k in (2.0, 3.0, 4.0)] == [2.0, 3.0, 4.0]


@thorough
def test_torch():
    torch = pytest.importorskip("torch")
    x = torch.linspace(0.1, 2.0, 10, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(unboxed.to_torch(spiral).apply, (x,))


@thorough
def test_jax():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    wrapped, x = unboxed.to_jax(rosenbrock), np.linspace(0.0, 1.0, 4)
    close(jax.jit(jax.grad(lambda x: wrapped(2.0 * x)))(x), 2.0 * differences(rosenbrock, 2.0 * x))


@thorough
def test_a_write_to_what_two_arguments_share_is_an_error():
    def doubled(a, b, which):
        if which:
            (a if which == 1 else b)[1] *= 2.0
        return a[1] * b[0]

    slope = grad(doubled)
    for x, other in ((np.ones(3), lambda x: x[1:]), ([1.0, 1.0, 1.0], lambda x: x)):
        assert list(slope(x, other(x), 0)) == [0.0, 1.0, 0.0]
        assert list(slope(x, copy.copy(x), 1)) == [0.0, 2.0, 0.0]
        for which in (1, 2):
            with pytest.raises(ValueError, match="shares with another argument"):
                slope(x, other(x), which)


@thorough
def test_second_derivative_through_items_that_hold_a_float_and_an_array():
    def size(x):
        pairs = [(x * x, np.array([x, 1.0])), (x, np.array([2.0, x]))]
        weight, row = pairs[int(x > 1.0)]
        return weight * row[0] * row[1]

    assert grad(grad(size))(0.5) == 6 * 0.5
