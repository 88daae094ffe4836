"""Kernels on a GPU, beside numba-cuda, Warp and CUDA C++, and on this machine's threads.

Each time is that of one launch and the wait for it, by the wall clock, with the arrays already on
the device. Every contender's output must match that of `device="cpu"`.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Failed, Run, duration, heading, ratio, row

KERNELS = ("raytrace", "stencil", "gather", "launch")
_FOLDER = Path(__file__).with_name("gpu_kernels")

#: What launches a kernel and waits, and what fetches its last array.
Prepared = tuple[Callable[[], object], Callable[[], Any]]


def _table_of(scene: Any) -> Any:
    """For the peers: kind, point, normal, radius, material, two tints and shine."""
    import numpy as np

    rows = []
    for shape in scene.shapes:
        kind, body = type(shape).__name__, getattr(shape, "plane", shape)
        where = astuple(body)[:2] if kind != "Sphere" else (astuple(body.center), (0, 0, 0))
        material, paint = type(body.material).__name__, astuple(body.material)
        tints = paint if material == "Checker" else (paint[0], paint[0])
        shine = {"Matte": 0.0, "Checker": 0.2}.get(material, paint[-1])
        kinds = (
            ("Sphere", "Plane", "Disc").index(kind),
            ("Matte", "Metal", "Checker").index(material),
        )
        rows.append(
            np.hstack([kinds[0], *where, getattr(shape, "radius", 0), kinds[1], *tints, shine])
        )
    return np.array(rows)


def _problem(name: str, small: bool) -> tuple[tuple[int, ...], list[Any]]:
    """The size of the launch, and its arguments. The last is the output."""
    import numpy as np

    from benchmarks.workloads.raytrace import build_scene

    random, side = np.random.default_rng(0), 32 if small else 2048
    if name == "raytrace":
        return (side * 3 // 4, side), [build_scene(), np.zeros((side * 3 // 4, side))]
    if name == "stencil":
        plate = random.random((2 * side + 2, 2 * side + 2))
        return (2 * side, 2 * side), [plate, np.zeros_like(plate)]
    if name == "gather":
        n = 4 * side * side
        choices = (random.integers(0, limit, n, np.int32) for limit in (2, n))
        return (n,), [random.random((n, 2), np.float32), *choices, np.zeros(n, np.float32)]
    return (1,), [np.zeros(1)]


def _geometry(size: tuple[int, ...]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The blocks and the threads along x and y, with 256 threads to a block, as `unboxed` has."""
    if len(size) == 1:
        return (-(-size[0] // 256), 1), (256, 1)
    return (-(-size[1] // 32), -(-size[0] // 8)), (32, 8)


def _unboxed(name: str, size: tuple[int, ...], args: list[Any], device: str = "cuda") -> Prepared:
    from unboxed import cuda

    kernel = getattr(importlib.import_module("benchmarks.gpu_kernels.kernels"), name)
    if device == "cuda":
        args = [cuda.to_device(arg) if hasattr(arg, "dtype") else arg for arg in args]
    extents = size if len(size) > 1 else size[0]
    fetch = args[-1].to_host if device == "cuda" else args[-1].copy
    return lambda: cuda.launch(kernel, extents, *args, device=device), fetch


def _numba(name: str, size: tuple[int, ...], args: list[Any]) -> Prepared:
    module = importlib.import_module("benchmarks.gpu_kernels.numba_kernels")
    kernel, arrays = getattr(module, name)[_geometry(size)], [*map(module.cuda.to_device, args)]
    return lambda: (kernel(*arrays), module.cuda.synchronize()), arrays[-1].copy_to_host


def _warp(name: str, size: tuple[int, ...], args: list[Any]) -> Prepared:
    module = importlib.import_module("benchmarks.gpu_kernels.warp_kernels")
    wp, kernel = module.wp, getattr(module, name)
    arrays = [wp.array(arg, dtype=wp.dtype_from_numpy(arg.dtype)) for arg in args]
    return lambda: (wp.launch(kernel, size, arrays), wp.synchronize()), arrays[-1].numpy


def _cpp_ptx() -> str:
    """As everyone builds it: with fused multiplies and adds, and no checks."""
    from cuda.pathfinder import find_nvidia_binary_utility

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.ptx")
        command = [find_nvidia_binary_utility("nvcc"), "-ptx", "-O3", _FOLDER / "kernels.cu"]
        subprocess.run([*command, "-o", output], check=True)
        return output.read_text()


def _cpp(name: str, size: tuple[int, ...], args: list[Any]) -> Prepared:
    from unboxed import cuda
    from unboxed.cuda import driver

    device, arrays = driver.device_at(0), [*map(cuda.to_device, args)]
    addresses = (array.__cuda_array_interface__["data"][0] for array in arrays)
    values = (*(1, *size)[-2:], *addresses)
    parameters, (grid, block) = (values, (ctypes.c_int64,) * len(values)), _geometry(size)
    with device:
        _, function = device.function(-1 - KERNELS.index(name), _cpp_ptx(), name, 256)

    def launch(held: Any = arrays) -> None:
        with device:
            driver.call("cuLaunchKernel", function, *grid, 1, *block, 1, 0, 0, parameters, 0)
            driver.call("cuStreamSynchronize", 0)

    return launch, arrays[-1].to_host


_CONTENDERS = {"unboxed": _unboxed, "CUDA C++": _cpp, "numba-cuda": _numba, "Warp": _warp}
_MODULES = {"numba-cuda": "numba_cuda", "Warp": "warp"}


def _time(contender: str, name: str, run: Run) -> float:
    import numpy as np

    size, args = _problem(name, run.small)
    launch, fetch = _unboxed(name, size, [*args[:-1], args[-1].copy()], "cpu")
    launch()
    expected = fetch()
    if contender != "cpu":
        if name == "raytrace" and contender != "unboxed":
            args[0] = _table_of(args[0])
        launch, fetch = _CONTENDERS[contender](name, size, args)
        launch()
    # Where a peer rounds differently, a ray that grazes an edge may go another way.
    if np.isclose(fetch(), expected, rtol=1e-6).mean() < 0.999:
        raise Failed("its output is wrong")
    return harness.seconds_each(timeit.Timer(launch).timeit, run)


def gpu(run: Run) -> None:
    """kernels on a GPU, beside CUDA C++, numba-cuda and Warp; and on the CPU's threads"""
    from unboxed import cuda

    if not (names := run.selected(KERNELS)):
        return
    installed = [c for c in _CONTENDERS if importlib.util.find_spec(_MODULES.get(c, "unboxed"))]
    on_gpu = installed if cuda.is_available() else []
    ratios = [f"unboxed / {peer}" for peer in on_gpu[1:]]
    heading("Kernels", "kernel", 'device="cpu"', *on_gpu, *ratios)
    for name in names:
        cpu, *times = (
            run.attempt(
                f"{name}, {contender}", harness.in_fresh_process, _time, contender, name, run
            )
            for contender in ("cpu", *on_gpu)
        )
        row(name, *map(duration, (cpu, *times)), *(ratio(times[0], peer) for peer in times[1:]))
    if missing := [contender for contender in _CONTENDERS if contender not in on_gpu]:
        print(f"\nNot installed: {', '.join(missing)}." if on_gpu else "\nThere is no GPU here.")
