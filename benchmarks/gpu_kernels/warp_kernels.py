"""The kernels for Warp. A shape is a row of the table that `benchmarks/gpu.py` makes."""

import warp as wp
from warp import float64 as f64
from warp import vec3d

wp.set_module_options({"enable_backward": False})
Table, Ints = wp.array2d(dtype=f64), wp.array(dtype=wp.int32)
Pairs, Singles, Doubles = wp.array2d(dtype=float), wp.array(dtype=float), wp.array(dtype=f64)
ZERO, HALF, ONE, EPSILON = f64(0.0), f64(0.5), f64(1.0), f64(1e-6)
EYE, LUMA = vec3d(0.1371, 2.2193, -5.0717), vec3d(0.2126, 0.7152, 0.0722)
SKY, SUN = vec3d(0.5, 0.7, 1.0), vec3d(-0.5, 0.9, -0.4)


@wp.func
def vec(shapes: Table, at: int, first: int):
    return vec3d(shapes[at, first], shapes[at, first + 1], shapes[at, first + 2])


@wp.func
def distance(shapes: Table, at: int, origin: vec3d, direction: vec3d):
    offset = vec(shapes, at, 1) - origin
    radius = shapes[at, 7]
    if shapes[at, 0] == ZERO:
        ahead = wp.dot(offset, direction)
        gap = ahead * ahead - wp.dot(offset, offset) + radius * radius
        if gap < ZERO:
            return -ONE
        t = ahead - wp.sqrt(gap)
    else:
        slope = wp.dot(vec(shapes, at, 4), direction)
        if wp.abs(slope) < EPSILON:
            return -ONE
        t = wp.dot(offset, vec(shapes, at, 4)) / slope
        if shapes[at, 0] > ONE and wp.length_sq(direction * t - offset) > radius * radius:
            return -ONE
    return wp.where(t < EPSILON, -ONE, t)


@wp.kernel
def raytrace(shapes: Table, picture: Table):
    row, column = wp.tid()
    n = f64(picture.shape[1])
    across, down = (f64(column) + HALF) / n, (f64(row) + HALF) / n
    direction = wp.normalize(vec3d(across - HALF, f64(0.1537) - down, f64(0.9)))
    sun = wp.normalize(SUN)
    origin, total, weight = vec3d(EYE), vec3d(), f64(1.0)
    depth = int(0)  # noqa: RUF046, UP018  (a bare literal is a constant to Warp)
    while weight > ZERO:
        hit, best = int(-1), f64(0.0)  # noqa: RUF046, UP018
        for at in range(shapes.shape[0]):
            t = distance(shapes, at, origin, direction)
            if t > ZERO and (hit < 0 or t < best):
                hit = at
                best = t
        if hit < 0:
            total += SKY * ((f64(0.6) + f64(0.4) * direction[1]) * weight)
            break
        origin += direction * best
        normal = vec(shapes, hit, 4)
        if shapes[hit, 0] == ZERO:
            normal = wp.normalize(origin - vec(shapes, hit, 1))
        elif wp.dot(normal, direction) >= ZERO:
            normal = -normal
        light = f64(0.15) + wp.max(ZERO, wp.dot(normal, sun))
        for at in range(shapes.shape[0]):
            if distance(shapes, at, origin, sun) > ZERO:
                light = f64(0.15)
                break
        square = int(wp.floor(origin[0]) + wp.floor(origin[2]))
        tint = vec(shapes, hit, wp.where(shapes[hit, 8] > ONE and square % 2 != 0, 12, 9))
        cosine = -wp.dot(normal, direction)
        mirror = shapes[hit, 15]
        if shapes[hit, 8] == ONE:
            mirror += (ONE - mirror) * wp.pow(ONE - cosine, f64(5.0))
        if depth == 4:
            mirror = ZERO
        total += tint * (light * (ONE - mirror) * weight)
        direction = wp.normalize(direction + normal * (f64(2.0) * cosine))
        weight *= mirror
        depth += 1
    picture[row, column] = wp.dot(total, LUMA)


@wp.kernel
def stencil(source: Table, target: Table):
    row, column = wp.tid()
    i, j = row + 1, column + 1
    centre = source[i, j]
    around = source[i - 1, j] + source[i + 1, j] + source[i, j - 1] + source[i, j + 1]
    target[i, j] = centre + f64(0.2) * (around - f64(4.0) * centre)


@wp.kernel
def gather(records: Pairs, trigger: Ints, index: Ints, out: Singles):
    i = wp.tid()
    if trigger[i] > 0:
        out[i] = records[index[i], 1] + 0.5


@wp.kernel
def launch(out: Doubles):
    out[wp.tid()] = ONE
