"""Programs on `unboxed.simd` that need no NumPy, for the tests that run them on each processor."""

import ctypes

from unboxed import simd

COUNT = 75


class In(ctypes.Structure):
    _fields_ = (("a", ctypes.c_float), ("b", ctypes.c_float))


def triggered(inp, trigger, out):
    for i in range(len(out)):
        if trigger[i] > 0:
            out[i] = inp[i].b + 0.5


def example(seed: int) -> list[float]:
    records, trigger, out = (In * COUNT)(), (ctypes.c_int * COUNT)(), (ctypes.c_float * COUNT)()
    for i in range(COUNT):
        records[i].b, trigger[i], out[i] = i * 0.1, (i * seed) % 5 - 2, -1.0
    triggered(simd.pointer(records, space=1), trigger, out)
    return [x for x in out]


def _moves(source, target, places, mask, out):
    out.extend(simd.load(source, 3, mask=mask, fill=7).astype(float))
    out.extend(simd.gather(source, places, mask).astype(float))
    spread = simd.expand(source, 2, mask, fill=9)
    out.extend(spread.astype(float))
    simd.store(target, 0, spread + 1, mask)
    simd.scatter(target, places + 20, spread, mask)
    out.append(float(simd.compress(target, 40, spread * 2, mask)))


def _both_ways(source, target, lane_numbers, seed, out):
    for i in range(COUNT):
        source[i] = i
    places = (lane_numbers * seed + 1) % 7
    mask = (seed >> lane_numbers) & 1 == 1
    _moves(source, target, places, mask, out)
    out.extend([float(x) for x in target])
    _moves(simd.pointer(source, 1) + 1, simd.pointer(target, 2) + 1, places, ~mask, out)
    out.extend([float(x) for x in target])


def explicit(seed: int) -> list[float]:
    out = []
    doubles, shorts = ctypes.c_double * COUNT, ctypes.c_short * COUNT
    _both_ways(doubles(), doubles(), simd.arange(8), seed, out)
    _both_ways(shorts(), shorts(), simd.arange(5), seed, out)
    x = (simd.arange(13) * seed - 40).astype(simd.float32) / 7
    y = simd.fma(x, x, simd.minimum(simd.floor(x), -0.0))
    out.extend([y.sum(), y.min(), simd.sqrt(abs(y)).max(), float((x > 3).first())])
    out.extend((y.astype(simd.int8) // -3).astype(float))
    return out


def _conditional_gather(out, table, xs):
    for i in range(len(xs)):
        if xs[i] > 2:
            out[i] = table[xs[i]] / xs[i]


def _scatter(out, table, xs):
    for i in range(len(xs)):
        table[xs[i] + 3] = out[i]


def _total(xs):
    total = 0
    for x in xs:
        if x > 0:
            total += x * x // 3
    return total


def _search(xs):
    for i in range(len(xs)):
        if xs[i] + i == 60:
            return i
    return -1


def automatic(seed: int) -> list[float]:
    """Checked loops of each kind that vectorises. With some seeds, one raises part of the way."""
    xs = [(i * seed) % 23 - 3 for i in range(COUNT)]
    out, table, wide = [0.0] * COUNT, [i * 1.5 for i in range(20 - seed % 2)], [0.0] * 23
    try:
        _conditional_gather(out, table, xs)
    except IndexError:
        out[0] = -1.0
    _scatter(out, wide, xs)
    return [*out, *wide, float(_total(xs)), float(_search(xs))]
