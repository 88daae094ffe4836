"""Blocks, shared arrays, barriers, shuffles and atomics mean the same on both devices."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import unboxed
from unboxed import cuda, simd

from .support import agree, refusal

thorough = pytest.mark.thorough
TILE = 4


def warp_sum(value):
    for distance in (16, 8, 4, 2, 1):
        other = cuda.shuffle_down(value, distance)
        if cuda.lane_index() + distance < cuda.WARP_SIZE:
            value += other
    return value


def block_sums(at, values, sums, total):
    parts = cuda.shared(32, np.int64)
    part = warp_sum(values[at] if at < len(values) else np.int64(0))
    if cuda.lane_index() == 0:
        parts[cuda.thread_index() // cuda.WARP_SIZE] += part
    cuda.barrier()
    if cuda.thread_index() == 0:
        sums[cuda.block_index()] = sum(parts)
        cuda.atomic_add(total, 0, sums[cuda.block_index()])


def test_a_sum_by_warps_and_blocks(device):
    values = np.arange(2000) ** 2
    for block in (64, 1024):
        sums, total = np.zeros(2048 // block, np.int64), np.zeros(1, np.int64)
        cuda.launch(block_sums, 2048, values, sums, total, device=device, block=block)
        assert sums.tolist() == [values[at : at + block].sum() for at in range(0, 2048, block)]
        assert total[0] == values.sum()


def multiply(index, a, b, product):
    left, right = cuda.shared((TILE, TILE), np.float32), cuda.shared((TILE, TILE), np.float32)
    (row, column), y, x = index, cuda.thread_index(0), cuda.thread_index(1)
    total = cuda.local(1, np.float32)
    for start in range(0, a.shape[1], cuda.block_size(1)):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
        cuda.barrier()
        for k in range(TILE):
            total[0] += left[y, k] * right[k, x]
        cuda.barrier()
    if total[0] < 0:
        raise ValueError(f"{total[0]:.0f} in block {cuda.block_index(0)}, {cuda.block_index(1)}")
    product[index] = total[0]


@thorough
def test_a_product_in_tiles(device):
    a, b = (np.arange(96, dtype=np.float32).reshape(shape) for shape in [(8, 12), (12, 8)])
    product = np.zeros((8, 8), np.float32)
    cuda.launch(multiply, (8, 8), a, b, product, device=device, block=(TILE, TILE))
    assert product.tolist() == (a @ b).tolist()
    b[:, 6] = -1
    with pytest.raises(ValueError, match=r"-66 in block 0, 1") as caught:
        cuda.launch(multiply, (8, 8), a, b, product, device=device, block=(TILE, TILE))
    assert caught.value.thread_index == (0, 6)
    a[3] *= -1
    with pytest.raises(ValueError) as caught:
        cuda.launch(multiply, (8, 8), a, b, product, device=device, block=(TILE, TILE))
    row, column = caught.value.thread_index
    assert f"{(a @ b)[row, column]:.0f} in block {row // TILE}, {column // TILE}" in str(
        caught.value
    )
    for block in (16, (0, 1), (-1, -1), (33, 32)):
        with pytest.raises(ValueError, match="block"):
            cuda.launch(multiply, (8, 8), a, b, product, device=device, block=block)


@dataclass(frozen=True)
class Sample:
    weight: float
    flag: bool


def pass_on(at, out):
    if at % 5 == 4:
        return
    mine = Sample(at + 0.5, at % 2 == 0), np.int8(-at)
    sample, small = cuda.shuffle_xor(mine, 1)
    cuda.barrier()
    out[at] = sample.weight, sample.flag, small, cuda.shuffle_up(at, 2), cuda.shuffle(at, 40)


@thorough
def test_a_thread_that_has_ended_or_does_not_exist_gives_nothing(device):
    def source(at, lane):
        found = at - at % 40 % 32 + lane
        is_there = 0 <= lane < min(32, 40 - at % 40 // 32 * 32) and found < 75 and found % 5 != 4
        return found if is_there else at

    out = np.zeros((75, 5))
    cuda.launch(pass_on, 75, out, device=device, block=40)
    for at in (at for at in range(75) if at % 5 != 4):
        other, below = source(at, at % 40 % 32 ^ 1), source(at, at % 40 % 32 - 2)
        assert out[at].tolist() == [other + 0.5, other % 2 == 0, -other, below, at], at


@thorough
def test_atomics(device):
    def kernel(at, ints, floats, bits, claims):
        cuda.atomic_add(ints, (0, at % 3), at)
        cuda.atomic_min(ints, (1, -1), 50 - at)
        cuda.atomic_max(floats, 0, math.nan if at == 7 else at)
        cuda.atomic_add(floats, 1, 0.5)
        cuda.atomic_or(bits, 0, 1 << at % 32)
        cuda.atomic_xor(bits, 1, at)
        cuda.atomic_and(bits, 2, 255 - at % 4)
        if cuda.atomic_compare_exchange(claims, 0, 0, 1) == 0:
            cuda.atomic_add(claims, 1, 1 + cuda.atomic_exchange(claims, 2, 9))

    arrays = np.zeros((2, 3), np.int32), np.zeros(2, np.float32), np.full(3, 255, np.uint64)
    agree(device, kernel, 3000, *arrays, np.zeros(3))


@thorough
def test_a_warp_that_could_never_meet_is_an_error_on_the_cpu():
    def kernel(at):
        cuda.barrier() if at else cuda.shuffle(at, 0)

    with pytest.raises(RuntimeError, match="never end"):
        cuda.launch(kernel, 2, device="cpu", block=2)


def _recursive(at):
    cuda.barrier()
    if at:
        _recursive(at - 1)


@thorough
@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (_recursive, "recursive function"),
        (lambda at: cuda.shared(7000).fill(at), "56000 bytes of shared memory"),
        (lambda at: cuda.shared(at), "needs a constant"),
        (lambda at: cuda.shuffle(at or 0.5, 1), "one type"),
        (lambda at: cuda.atomic_add(cuda.shared(1, np.int8), 0, 1), "int8"),
    ],
)
def test_both_devices_refuse(kernel, reason):
    assert reason in str(refusal(kernel, 4, block=4))


@thorough
def test_blocks_must_be_asked_for(device):
    with pytest.raises(unboxed.CompileError, match="block=") as caught:
        cuda.launch(pass_on, 4, np.zeros((4, 5)), device=device)
    assert "cuda.shuffle_xor" in caught.value.span.text
    with pytest.raises(unboxed.CompileError, match="block="):
        unboxed.jit(warp_sum)(1)


@thorough
def test_a_pointer_names_the_memory_of_its_array(device):
    def kernel(at, table, out):
        tile = simd.pointer(cuda.shared(4), space=cuda.SHARED)
        mine = simd.pointer(cuda.local(2), space=cuda.LOCAL)
        tile[at] = mine[at % 2] = simd.pointer(table, space=cuda.CONSTANT)[at]
        cuda.barrier()
        simd.pointer(out, space=cuda.GLOBAL)[at] = tile[3 - at] + mine[0]

    def mistaken(at, out):
        simd.pointer(out, space=cuda.SHARED)[at] = 1.0

    out = np.zeros(4)
    cuda.launch(kernel, 4, cuda.constant(np.arange(4.0)), out, device=device, block=4)
    assert out.tolist() == [3, 2, 3, 0]
    assert refusal(mistaken, 4, out).fix == "pass `space=cuda.GLOBAL`."
