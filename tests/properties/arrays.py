"""Pools of NumPy's arrays and scalars. The arrays lie in memory in every way that they can."""

import functools
import math
import random

import numpy as np

from properties.pools import Pool

#: In these, the items of the last axis are adjacent, which compiled code has a type of its own for.
PACKED = ("c", "c", "c", "unaligned", "frozen", "padded")
STRIDED = ("gaps", "c", "fortran", "fortran", "rolled", "reversed", "odd", "broadcast", *PACKED[3:])


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return [True, False]
    if dtype.kind == "f":
        info = np.finfo(dtype)
        limits = map(float, (info.max, info.min, info.smallest_subnormal))
        return [1.0, 0.0, -0.0, -1.0, 2.0, -2.5, 0.5, 0.1, 2.0**63, *limits, *_NOT_FINITE]
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return [1, 0, 2, 7, 65, max(least, -1), max(least, -3), least, most, most - 1]


_NOT_FINITE = (math.inf, -math.inf, math.nan)


@functools.lru_cache(4096)
def _items(dtype, shape, contents, seed):
    rng, count, is_float = random.Random(seed), math.prod(shape), dtype[0] == "f"
    if contents == "edges" or dtype == "?":
        items = rng.choices(edges(dtype), k=count)
    elif contents == "any" and is_float:
        items = [rng.uniform(-3, 3) for _ in range(count)]
    else:
        least = 0 if contents == "counts" or dtype[0] == "u" else -3
        items = rng.choices(range(least, 3 if contents == "counts" else 5), k=count)
    return np.array(items, dtype).reshape(shape)


def _room(items, layout):
    """An array of the same shape and dtype, inside more memory than it needs."""
    shape, dtype = items.shape, items.dtype
    if layout in ("unaligned", "odd"):
        step = dtype.itemsize + 3 * (layout == "odd")
        strides = [step * math.prod(shape[axis + 1 :]) for axis in range(items.ndim)]
        return np.ndarray(shape, dtype, np.zeros(step * items.size + 1, "u1"), 1, strides)
    if layout in ("gaps", "padded", "reversed"):
        cut = {"gaps": slice(1, None, 2), "padded": slice(1, -1), "reversed": slice(-2, 0, -1)}
        whole = np.zeros([2 * n + 1 if layout == "gaps" else n + 2 for n in shape], dtype)
        return whole[(*[cut[layout]] * items.ndim, ...)]
    if layout == "rolled" and shape:
        return np.moveaxis(np.zeros((*shape[1:], shape[0]), dtype), -1, 0)
    if layout == "swapped":
        return np.zeros(shape, dtype.newbyteorder())
    return np.zeros(shape, dtype, "F" if layout == "fortran" else "C")


def laid(dtype, shape, layout, contents, seed):
    items = _items(dtype, shape, contents, seed)
    if layout == "broadcast" and shape:
        return np.broadcast_to(items[:1].copy(), shape)
    array = _room(items, layout)
    array[...] = items
    array.flags.writeable = layout != "frozen"
    return array


def _shape(rng, rank):
    """Long enough, now and then, for vector code and for NumPy's own loops."""
    shape = rng.choices((0, 1, 2, 3, 4, 5), (1, 2, 4, 6, 2, 1), k=3)
    if rng.random() < 0.3:
        shape = shape[-1:] * 3
    elif rng.random() < 0.2:
        shape[-rng.randint(1, 2)] = rng.choices((9, 17, 70, 210, 2100), (4, 4, 4, 2, 1))[0]
    return tuple(shape[3 - rank :])


def arrays(dtype, rank, layouts=STRIDED, contents=("edges", "whole", "any"), longest=math.inf):
    """Those of one call mostly have shapes that broadcast together."""

    def source(shape, layout, kind, seed):
        return f"laid({dtype!r}, {shape}, {layout!r}, {kind!r}, {seed})"

    def make(rng, theme):
        shape = _shape(random.Random(theme) if rng.random() < 0.85 else rng, rank)
        shape = tuple(1 if rng.random() < 0.04 else min(n, longest) for n in shape)
        layout = "swapped" if rng.random() < 0.004 else rng.choice(layouts)
        return source(shape, layout, rng.choice(contents), rng.randrange(100))

    return _Arrays([source((3,) * rank, layouts[0], contents[-1], 0)], make)


class _Arrays(Pool):
    def draw(self, rng, theme):
        return self.make(rng, theme)


def scalars(dtype):
    return Pool(f"np.{np.dtype(dtype).name}({value!r})" for value in edges(dtype))
