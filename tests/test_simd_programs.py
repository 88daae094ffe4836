"""Random chains of vector operations give the same compiled as uncompiled."""

import math
import random

import numpy as np
import pytest
from oracle import agree, load

from unboxed import simd

LANES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
LANES += ["float32", "float64"]
FOR_ALL = """
x + y; x - y; x * y; 2 - x; -x; abs(x); simd.minimum(x, y); simd.maximum(x, y)
simd.select(on, x, y); simd.select(on, 3, y); simd.shuffle(x, abs(at) % x.width, y)
simd.gather(a, at, on, y); simd.gather(far + abs(at), 0, on); simd.load(a, start, mask=on, fill=1)
x.replace(-1, 1); simd.expand(a, start, on, x); simd.expand(far, 1, on)
x.astype("{other}").astype(x.lane); on.astype(x.lane)
"""
FOR_FLOATS = "x / y; simd.sqrt(x); simd.floor(x); simd.ceil(y); simd.fma(x, y, x)"
FOR_INTS = "x // (y | 1); x % (y | 1); x >> y; x << y; x >> (y & 7); ~x ^ y"
PROGRAM = """
from unboxed import simd

def chain(a, b, indices, out, start):
    far, seen = simd.pointer(b, space={space}), []
    x, y, at = simd.load(a, 1, {width}), simd.load(far, 2, {width}), simd.load(indices, 0, {width})
    on = x < y
{steps}
    simd.scatter(out, at, x, on)
    simd.store(out, start + 3, x, on)
    simd.compress(far, 0, x, on)
    return seen, simd.compress(out, start, y, ~on), on.first(), on.any(), on.all()
"""


def program(rng, lane, width):
    text = f"{FOR_ALL.strip()}; {FOR_FLOATS if 'float' in lane else FOR_INTS}"
    steps = []
    for operation in rng.sample(text.replace("\n", "; ").split("; "), 9):
        steps += [f"z = {operation.format(other=rng.choice(LANES))}"]
        steps += ["seen.append(z.astype(float).tolist())"]
        steps += [rng.choice(["x = z", "y = z", "on = (z != y) ^ on"])]
    body = "\n".join(f"    {step}" for step in steps)
    return PROGRAM.format(space=rng.choice([0, 1, 3]), width=width, steps=body)


def numbers(rng, lane):
    if "float" in lane:
        edges = [0.0, -0.0, math.nan, math.inf, -math.inf, 2.0**63, 255.5, 1e-42]
        usual = [rng.uniform(-300, 300) for _ in range(16)]
    else:
        low, high = np.iinfo(lane).min, np.iinfo(lane).max
        edges = [low, high, 0, 1, high // 2 + 1]
        usual = [rng.randint(low, high) for _ in range(5)]
    return np.array(rng.choices(edges + usual, k=80), lane)


@pytest.mark.thorough
@pytest.mark.parametrize(("lane", "width"), [("float64", 1), ("uint8", 5), ("int32", 16)])
def test_a_random_chain(lane, width, tmp_path):
    rng = random.Random(width)
    path = tmp_path / f"chain_of_{width}.py"
    path.write_text(program(rng, lane, width))
    indices = np.array([rng.randint(-9, 9) for _ in range(40)])
    calls = [
        (numbers(rng, lane), numbers(rng, lane), indices, np.zeros(80, lane), start)
        for start in (0, 5, -3, -40, 60, 78) * 2
    ]
    agree(load(path).chain, *calls)


def test_a_mask_of_one_lane_goes_into_and_out_of_calls():
    def flipped(on, depth):
        return on if depth == 0 else ~flipped(on, depth - 1) & flipped(~on, depth // 9)

    def stored(a, out, start):
        x = simd.load(a, 0, 1)
        on = (x > 0.0) ^ (x != simd.load(a, 1, 1))
        simd.compress(out, start, x, ~on)
        simd.store(out, start, x, on)
        return flipped(on, len(a)).any()

    agree(stored, *((np.array([x, 1.0]), np.zeros(2), at) for x in (1.0, 2.0) for at in (0, -1)))
