"""Vectors and masks. CPython is the oracle for compiled code, and NumPy for CPython."""

import itertools
import math
import operator
import pickle
import random
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import ROOT, agree, refusal

import unboxed
from unboxed import simd

INTS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
ODD_FLOATS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.5, -2.5, 0.1, 3e38, 1e-42, 2.0**63, 255.5]
thorough = pytest.mark.thorough


def samples(lane, width, count=12):
    rng = random.Random(width)
    pool = ODD_FLOATS
    if lane in INTS:
        least, most = np.iinfo(lane).min, np.iinfo(lane).max
        pool = [least or 3, most, most // 3, least // 5 + 1, 1, 2, 7, 9, 33, 64, -1 if least else 5]
    return [simd.vector(rng.choices(pool, k=width), lane) for _ in range(count)]


def shared(a, b):
    return (
        (a + b, a - b, a * b, 3 - a, -a, +a, abs(a), simd.minimum(a, b), simd.maximum(2, b)),
        (a < b, a <= b, a == b, a != b, 3 > b, a >= b, simd.select((a < b) ^ ~(a > 1), a, 5)),
        (a.astype(float), a.astype("float32"), a.astype(simd.int8), a.astype(np.uint32)),
        (a.astype(int), a.astype(simd.uint64), a.astype(bool), a.replace(-1, 4)),
        ((a < b).any(), (a <= b).all(), (a > b).sum(), (a > b).first()),
    )


def on_ints(a, b):
    bitwise = a & b, a | b, 1 ^ b, ~a, a << b, a >> b, 1 << b, a.view(simd.uint8)
    return shared(a, b), bitwise, a // b, a % b, 100 // b, (a >> 8).sum(), (b >> 1).min()


def on_floats(a, b):
    rounded = simd.sqrt(a), simd.floor(a), simd.ceil(a), simd.fma(a, b, 0.25)
    return shared(a, b), rounded, a / b, 1 / b, a.sum(), a.prod(), a.min(), a.max(), a[1 - len(a)]


@pytest.mark.parametrize(
    ("lane", "width"),
    [
        ("int8", 19),
        ("float32", 7),
        ("uint64", 4),
        *(
            pytest.param(*case, marks=thorough)
            for case in zip(INTS[1:7], (1, 16, 8, 64, 3, 12), strict=True)
        ),
        pytest.param("float64", 8, marks=thorough),
    ],
)
def test_every_operation(lane, width):
    vectors = samples(lane, width)
    function = on_ints if lane in INTS else on_floats
    compiled = unboxed.jit(function)
    for a, b in itertools.pairwise(vectors):
        assert repr(compiled(a, b)) == repr(function(a, b)), (a, b)


@pytest.mark.parametrize("lane", INTS + FLOATS)
def test_cpython_agrees_with_numpy(lane):
    names = "add sub mul lt ge eq ne "
    names += "floordiv mod lshift rshift and_ or_ xor" if lane in INTS else "truediv"
    for a, b in itertools.pairwise(samples(lane, 9)):
        x, y = np.array(a.tolist(), lane), np.array(b.tolist(), lane)
        with np.errstate(all="ignore"):
            for operate in (getattr(operator, name) for name in names.split()):
                assert repr(operate(a, b).tolist()) == repr(operate(x, y).tolist()), operate
            assert np.array_equal(simd.maximum(a, b).tolist(), np.maximum(x, y), equal_nan=True)
            assert a.view(simd.uint8).tolist() == x.view(np.uint8).tolist()
            if lane in INTS:
                assert (a.sum(), a.prod(), a.min()) == (x.sum(), x.prod(), x.min())


def test_what_numpy_leaves_open():
    x = simd.vector([math.nan, 1e9, -1e9, -2.7])
    assert x.astype(simd.int8).tolist() == [0, 127, -128, -2]
    assert simd.vector([1e16, 1.0, -1e16, 1.0]).sum() == 2.0
    assert repr(simd.minimum(simd.vector([0.0, -0.0]), -simd.vector([0.0, -0.0])).max()) == "-0.0"


def shuffles(a, b, picks):
    return (
        simd.shuffle(a, (3, 3, 0, -1, 2)),
        simd.shuffle(a, (0, 4), b),
        simd.shuffle(a > b, simd.arange(4) ^ 1),
        simd.shuffle(a, picks, 0.5),
    )


def test_shuffles():
    a, b = simd.arange(4, float), simd.splat(1.5, 4)
    picks = [(7, -8, 2), (0, 8, 0), (0, -9, 0)]
    agree(shuffles, *((a, b, simd.vector(each, simd.int8)) for each in picks))
    assert shuffles(a, b, (1,))[1].tolist() == [0.0, 1.5]


def reversed_lanes(v):
    return simd.shuffle(v, (7, 6, 5, 4, 3, 2, 1, 0))


def test_constant_picks_are_one_shuffle():
    text = unboxed.code(reversed_lanes, simd.arange(8, simd.float32))
    assert text.count("shufflevector") == 1 and "insertelement" not in text


def made(n, x, small):
    mixed = simd.vector((n, x, True))
    return (
        (mixed, simd.vector((n, 2), simd.uint8), simd.vector((True, n > 1)), simd.splat(small, 2)),
        (small * mixed.astype(float), simd.select(mixed > 1, 1, 2.5), mixed[n], list(mixed)),
        (mixed.lane is simd.float64, mixed.width, 2.5 in mixed, sum(mixed), f"{mixed}"),
    )


def test_making_vectors_and_reading_lanes():
    agree(made, *((n, 2.5, np.float32(0.1)) for n in (0, 2, 3, -1, 256)))


def misuse(which, v, ints):
    match which:
        case 0:
            return v + ints
        case 1:
            return v + simd.splat(1.0, 3)
        case 2:
            return ints * 0.5
        case 3:
            return ints / ints
        case 4:
            return v << 1
        case 5:
            return 1 if v > 0 else 2
        case 6:
            return simd.select(ints, v, v)
        case 7:
            return v + "one"
        case 8:
            return v.astype(str)
        case 9:
            return simd.sqrt(2.0)
        case 10:
            return simd.splat(1, 0)
        case 11:
            return ints // (ints - 1)
        case 12:
            return ints + 40000
        case 13:
            return ints[4]
    return v == None  # noqa: E711


def test_misuse_raises_alike():
    v, ints = simd.arange(4, float), simd.arange(4, simd.int16)
    errors = [TypeError] * 10 + [ValueError, ZeroDivisionError, OverflowError, IndexError]
    compiled = unboxed.jit(misuse)
    for which, error in enumerate(errors):
        messages = set()
        for function in (misuse, compiled):
            with pytest.raises(error) as caught:
                function(which, v, ints)
            messages.add(str(caught.value))
        assert len(messages) == 1 or which == 7
    assert compiled(14, v, ints) is False


def test_a_width_must_be_a_constant():
    assert "needs a constant" in str(refusal(lambda n: simd.splat(1.0, n), 4))
    assert "write a tuple" in str(refusal(lambda n: simd.vector([n, n]), 4))


def test_a_lane_beyond_int_ends_the_call():
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(lambda v: v[0])(simd.vector([2**63], simd.uint64))


@dataclass
class Holder:
    best: object = None


BIAS = simd.vector([0.5, 1.5, 2.5])


def held(vectors, holder, flag):
    for v in vectors:
        holder.best = v if holder.best is None else simd.maximum(holder.best, v + BIAS)
    either = vectors[0] > 1 if flag else 7 if len(vectors) > 1 else simd.arange(5, simd.int16)
    vectors.append(BIAS * 2)
    return [either, None, holder.best], either + either if not flag else ~either


def test_vectors_cross_in_containers_unions_and_globals():
    vectors = [simd.vector([1.0, 5.0, 2.0]), simd.vector([3.0, 0.0, 2.0])]
    agree(
        held, (vectors, Holder(), True), (vectors, Holder(), False), (vectors[:1], Holder(), False)
    )
    assert repr(pickle.loads(pickle.dumps(BIAS))) == "simd.vector([0.5, 1.5, 2.5], simd.float64)"


Quad = simd.Vector[simd.float32, 4]


@unboxed.python
def from_python(x: float) -> Quad:
    return simd.splat(x, 4, simd.float32)


@dataclass(frozen=True)
class Particle:
    alive: simd.Vector[bool, 4]
    at: Quad


def test_an_annotation_gives_the_lanes():
    agree(lambda x: from_python(x) * 2, (1.5,))
    assert (unboxed.layout(Particle).size, unboxed.layout(Particle).offset_of("at")) == (20, 4)


SCRIPT = """
import array, sys, unboxed
assert "unboxed.simd" not in sys.modules

@unboxed.jit
def total(xs):
    return unboxed.simd.load(xs, 1, 3).sum()

print(total(array.array("d", [1, 2, 3, 4])), "numpy" in sys.modules, "unboxed.lib" in sys.modules)
"""


@thorough
def test_it_loads_lazily_needs_no_numpy_and_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"))
    (script := tmp_path / "lazy.py").write_text(SCRIPT)
    runs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert runs == ["9.0 False True\n", "9.0 False False\n"]
