"""Sphere tracing of a signed distance field, with soft shadows. Vectors are tuples."""

import math


def add(a, b):
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


def sub(a, b):
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


def scale(a, k):
    return (a[0] * k, a[1] * k, a[2] * k)


def dot(a, b):
    return sum(x * y for x, y in zip(a, b))


def length(a):
    x, y, z = a
    return math.sqrt(x * x + y * y + z * z)


def normalize(a):
    return scale(a, 1 / length(a))


def sphere(center, radius):
    return lambda p: length(sub(p, center)) - radius


def box(center, half):
    def distance(p):
        x, y, z = sub(p, center)
        qx, qy, qz = abs(x) - half, abs(y) - half, abs(z) - half
        outside = length((max(qx, 0), max(qy, 0), max(qz, 0)))
        return outside + min(max(qx, qy, qz), 0)

    return distance


def torus(center, major, minor):
    def distance(p):
        x, y, z = sub(p, center)
        ring = math.sqrt(x * x + z * z) - major
        return math.sqrt(ring * ring + y * y) - minor

    return distance


def smooth_min(a, b, k):
    h = max(k - abs(a - b), 0) / k
    return min(a, b) - h * h * k / 4


def scene_distance(shapes, p):
    nearest = p[1] + 1
    for shape in shapes:
        nearest = smooth_min(nearest, shape(p), 0.3)
    return nearest


def normal_at(shapes, p):
    e = 1e-4
    here = scene_distance(shapes, p)
    return normalize((
        scene_distance(shapes, add(p, (e, 0, 0))) - here,
        scene_distance(shapes, add(p, (0, e, 0))) - here,
        scene_distance(shapes, add(p, (0, 0, e))) - here,
    ))


def march(shapes, origin, direction):
    t = 0
    for _ in range(80):
        d = scene_distance(shapes, add(origin, scale(direction, t)))
        if d < 1e-3:
            return t
        t += d
        if t > 20:
            break
    return None


def soft_shadow(shapes, p, light):
    shade, t = 1, 0.05
    while t < 6:
        d = scene_distance(shapes, add(p, scale(light, t)))
        if d < 1e-3:
            return 0
        shade = min(shade, 8 * d / t)
        t += d
    return shade


def run(n):
    shapes = [sphere((-1.2, 0, 4), 0.8), box((1.1, -0.3, 4.5), 0.6), torus((0, -0.6, 3), 0.7, 0.2)]
    light = normalize((-0.5, 0.9, -0.6))
    eye = (0, 0.4, 0)
    checksum = 0
    for row in range(n):
        for column in range(n):
            direction = normalize(((column + 0.5) / n - 0.5, 0.35 - (row + 0.5) / n, 0.8))
            t = march(shapes, eye, direction)
            if t is None:
                brightness = 0.1
            else:
                p = add(eye, scale(direction, t))
                diffuse = max(dot(normal_at(shapes, p), light), 0)
                brightness = 0.05 + 0.9 * diffuse * soft_shadow(shapes, p, light)
            checksum += int(255 * brightness)
    return checksum
