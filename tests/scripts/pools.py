"""Calls functions of `__main__` in a pool of the kind named, and checks them against CPython."""

import concurrent.futures
import contextlib
import multiprocessing
import sys
from dataclasses import dataclass

import unboxed

offset = 0


@dataclass(frozen=True)
class Point:
    x: int

    def doubled(self):
        return Point(2 * self.x)


@unboxed.jit
class Tally:
    def __init__(self):
        self.points = [Point(1)]

    def add(self, point):
        self.points.append(point)
        return self


@unboxed.jit
def moved(point):
    return Point(point.x + offset) if isinstance(point, Point) else None


def set_offset(value):
    global offset
    offset = value


@contextlib.contextmanager
def mapper(kind):
    """Where a plain function would see the worker's own globals, they are changed."""
    if kind in ("fork", "spawn"):
        with multiprocessing.get_context(kind).Pool(2, set_offset, (7,)) as pool:
            set_offset(-1)
            yield pool.map
    elif kind == "futures":
        context = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(2, context, set_offset, (7,)) as pool:
            yield pool.map
    elif kind == "joblib":
        import joblib

        set_offset(7)
        yield lambda f, items: joblib.Parallel(2)(map(joblib.delayed(f), items))
    else:
        from dask.distributed import Client

        set_offset(7)
        options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
        with Client(host="127.0.0.1", **options) as client:
            yield lambda f, items: client.gather([client.submit(f, item) for item in items])


def main(kind):
    points, step = [Point(x) for x in range(6)], 3
    with mapper(kind) as apply:
        assert list(apply(moved, points)) == [Point(point.x + 7) for point in points]
        closure = unboxed.jit(lambda point: type(point) is Point and point.doubled().x + step)
        assert list(apply(closure, points)) == [2 * point.x + step for point in points]
        (tally,) = apply(Tally().add, points[:1])
        assert isinstance(tally, Tally) and tally.points == [Point(1), Point(0)]
    assert closure(Point(4)) == 11
    print("agreed")


if __name__ == "__main__":
    main(sys.argv[1])
