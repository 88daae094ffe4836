"""The kernels for numba-cuda. A shape is a row of the table that `benchmarks/gpu.py` makes."""

import math

from numba import cuda, float32

device = cuda.jit(device=True)


@device
def vec(shapes, at, first):
    return shapes[at, first], shapes[at, first + 1], shapes[at, first + 2]


@device
def along(a, b, k):
    return a[0] + b[0] * k, a[1] + b[1] * k, a[2] + b[2] * k


@device
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@device
def unit(a):
    k = 1.0 / math.sqrt(dot(a, a))
    return a[0] * k, a[1] * k, a[2] * k


@device
def distance(shapes, at, origin, direction):
    point, radius = vec(shapes, at, 1), shapes[at, 7]
    offset = along(point, origin, -1.0)
    if shapes[at, 0] == 0:
        ahead = dot(offset, direction)
        gap = ahead * ahead - dot(offset, offset) + radius * radius
        if gap < 0.0:
            return -1.0
        t = ahead - math.sqrt(gap)
    else:
        slope = dot(vec(shapes, at, 4), direction)
        if abs(slope) < 1e-6:
            return -1.0
        t = dot(offset, vec(shapes, at, 4)) / slope
        spoke = along(along(origin, direction, t), point, -1.0)
        if shapes[at, 0] == 2 and dot(spoke, spoke) > radius * radius:
            return -1.0
    return -1.0 if t < 1e-6 else t


@cuda.jit
def raytrace(shapes, picture):
    column, row = cuda.grid(2)
    rows, n = picture.shape
    if row >= rows or column >= n:
        return
    sun, origin, total = unit((-0.5, 0.9, -0.4)), (0.1371, 2.2193, -5.0717), (0.0, 0.0, 0.0)
    direction = unit(((column + 0.5) / n - 0.5, 0.1537 - (row + 0.5) / n, 0.9))
    weight, depth = 1.0, 0
    while weight > 0.0:
        hit, best = -1, 0.0
        for at in range(len(shapes)):
            t = distance(shapes, at, origin, direction)
            if t > 0.0 and (hit < 0 or t < best):
                hit, best = at, t
        if hit < 0:
            total = along(total, (0.5, 0.7, 1.0), (0.6 + 0.4 * direction[1]) * weight)
            break
        origin, normal = along(origin, direction, best), vec(shapes, hit, 4)
        if shapes[hit, 0] == 0:
            normal = unit(along(origin, vec(shapes, hit, 1), -1.0))
        elif dot(normal, direction) >= 0.0:
            normal = -normal[0], -normal[1], -normal[2]
        light = 0.15 + max(0.0, dot(normal, sun))
        for at in range(len(shapes)):
            if distance(shapes, at, origin, sun) > 0.0:
                light = 0.15
                break
        square = int(math.floor(origin[0]) + math.floor(origin[2]))
        tint = vec(shapes, hit, 12 if shapes[hit, 8] == 2 and square & 1 else 9)
        cosine, mirror = -dot(normal, direction), shapes[hit, 15]
        if shapes[hit, 8] == 1:
            mirror += (1.0 - mirror) * (1.0 - cosine) ** 5
        if depth == 4:
            mirror = 0.0
        total = along(total, tint, light * (1.0 - mirror) * weight)
        direction = unit(along(direction, normal, 2.0 * cosine))
        weight, depth = weight * mirror, depth + 1
    picture[row, column] = dot(total, (0.2126, 0.7152, 0.0722))


@cuda.jit
def stencil(source, target):
    j, i = cuda.grid(2)
    i, j = i + 1, j + 1
    if i < source.shape[0] - 1 and j < source.shape[1] - 1:
        centre = source[i, j]
        around = source[i - 1, j] + source[i + 1, j] + source[i, j - 1] + source[i, j + 1]
        target[i, j] = centre + 0.2 * (around - 4.0 * centre)


@cuda.jit
def gather(records, trigger, index, out):
    i = cuda.grid(1)
    if i < len(out) and trigger[i] > 0:
        out[i] = records[index[i], 1] + float32(0.5)


@cuda.jit
def launch(out):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = 1.0
