"""The kernels as `unboxed` takes them. The ray tracer's classes are the workload's own."""

from benchmarks.workloads.raytrace import Ray, Vec

EYE, LUMA = Vec(0.1371, 2.2193, -5.0717), Vec(0.2126, 0.7152, 0.0722)


def raytrace(pixel, scene, picture):
    row, column = pixel
    n = picture.shape[1]
    direction = Vec((column + 0.5) / n - 0.5, 0.1537 - (row + 0.5) / n, 0.9).unit()
    picture[pixel] = scene.trace(Ray(EYE, direction)).dot(LUMA)


def stencil(cell, source, target):
    i, j = cell[0] + 1, cell[1] + 1
    centre = source[i, j]
    around = source[i - 1, j] + source[i + 1, j] + source[i, j - 1] + source[i, j + 1]
    target[i, j] = centre + 0.2 * (around - 4.0 * centre)


def gather(i, records, trigger, index, out):
    if trigger[i] > 0:
        out[i] = records[index[i], 1] + 0.5


def launch(i, out):
    out[i] = 1.0
