"""The host's side of a launch: arrays, streams, the driver's errors, PTX and the cache."""

import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from oracle import ROOT

import unboxed
from unboxed import cuda
from unboxed.cuda import driver

from .support import assemble, require_tools

thorough = pytest.mark.thorough


def write_then_read(at, first, second, out):
    first[at] = 100 + at
    out[at] = second[at]


def test_arrays_that_overlap_still_do(device):
    whole, out = np.arange(12.0), np.zeros(3)
    cuda.launch(write_then_read, 3, whole[2:11:4], whole[::-1][1::4][::-1], out, device=device)
    assert out.tolist() == [100, 101, 102]
    assert whole.tolist() == [0, 1, 100, 3, 4, 5, 101, 7, 8, 9, 102, 11]
    fixed = np.frombuffer(whole.tobytes())[::2]
    cuda.launch(write_then_read, 3, whole[::2], fixed, out, device=device)
    assert out.tolist() == [0, 100, 4]
    with pytest.raises(ValueError, match="read-only"):
        cuda.launch(write_then_read, 3, fixed, fixed, out, device=device)


def axpy(at, a, x, y):
    y[at] += a * x[at]


class ByInterface:
    def __init__(self, held, **changes):
        self.held = held
        self.__cuda_array_interface__ = held.__cuda_array_interface__ | changes


class ByDLPack:
    """NumPy describes the device's memory without touching it."""

    def __init__(self, held):
        self.held, self.streams = held, []
        self.__array_interface__ = held.__cuda_array_interface__

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream, **newer):
        self.streams.append(stream)
        return np.asarray(self).__dlpack__(**newer)


class ByOldDLPack(ByDLPack):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream)


def new_stream():
    with driver.device_at(0):
        return int(driver.call("cuStreamCreate", 1))  # it does not wait for the default stream


def test_device_arrays_are_used_in_place_and_in_stream_order(gpu):
    x, y = cuda.to_device(np.zeros(300)), cuda.to_device(np.zeros(300))
    ours, theirs, ones = new_stream(), new_stream(), np.ones(300)
    with (gpu := driver.device_at(0)):
        gpu.send(x.__cuda_array_interface__["data"][0], ones.ctypes.data, ones.nbytes, theirs)
    cuda.launch(axpy, 300, 2.0, ByInterface(x, stream=theirs), y, stream=ours)
    new, old = ByDLPack(x), ByOldDLPack(y)
    cuda.launch(axpy, 300, 3.0, new, old, stream=ours)
    cuda.launch(axpy, 300, 4.0, new, old, device="cuda:0")
    assert new.streams == old.streams == [ours, 1]
    assert pickle.loads(pickle.dumps(y)).to_host().tolist() == [9.0] * 300
    address = y.__cuda_array_interface__["data"][0]
    with pytest.raises(ValueError, match="read-only"):
        cuda.launch(axpy, 300, 1.0, x, ByInterface(y, data=(address, True)))
    with pytest.raises(ValueError, match="aligned"):
        cuda.launch(axpy, 1, 1.0, x, ByInterface(y, data=(address + 4, False)))
    with pytest.raises(ValueError, match="one GPU"):
        cuda.launch(axpy, 1, 1.0, x, y, device="cuda:1")
    with pytest.raises(TypeError, match="memory of a GPU"):
        cuda.launch(axpy, 1, 1.0, x, y, device="cpu")


@thorough
def test_strided_and_structured_device_arrays(gpu):
    def kernel(at, records, out):
        out[at] = records[at]["b"]

    records = np.array([(1, 2.5), (3, 4.5)], np.dtype([("a", "u1"), ("b", "f8")], align=True))
    out = cuda.to_device(np.zeros(4))
    every_other = ByInterface(out, shape=(2,), strides=(16,))
    cuda.launch(kernel, 2, ByInterface(cuda.to_device(records)), every_other)
    assert out.to_host().tolist() == [2.5, 0, 4.5, 0]


def test_another_librarys_array_on_the_host(device):
    class Tensor:
        def __init__(self, array):
            self.array = array

        __dlpack__ = lambda self, **options: self.array.__dlpack__(**options)  # noqa: E731
        __dlpack_device__ = lambda self: (1, 0)  # noqa: E731

    y = np.ones(3)
    cuda.launch(axpy, 3, 2.0, Tensor(np.arange(3.0)), Tensor(y), device=device)
    assert y.tolist() == [1, 3, 5]


def test_what_the_driver_is_asked_for(mock):
    x, y, stream = cuda.to_device(np.ones(5)), cuda.to_device(np.zeros(5)), new_stream()
    cuda.launch(axpy, 5, 1.0, x, y)
    allocations, sent, launches = mock.allocations, mock.sent, mock.launches
    cuda.launch(axpy, 5, 2.0, x, y, stream=stream)
    cuda.launch(axpy, 0, 2.0, x, y)
    assert (mock.sent, mock.launches, mock.stream) == (sent, launches + 1, stream)
    with pytest.raises(IndexError):
        cuda.launch(axpy, 6, 2.0, np.ones(5), np.ones(5))
    del x, y
    assert mock.allocations == allocations - 2
    assert int(driver.call("cuCtxGetCurrent")) == 0


def test_the_drivers_errors_are_named(mock):
    x = cuda.to_device(np.ones(5))
    with pytest.raises(ValueError, match="aligned"):
        cuda.launch(axpy, 1, 1.0, x, np.zeros(9, np.uint8)[1:].view(float))
    with pytest.raises(cuda.DeviceError, match="no CUDA GPU 3"):
        cuda.launch(axpy, 1, 1.0, np.ones(1), np.ones(1), device="cuda:3")
    with pytest.raises(cuda.DeviceError, match="cuStreamSynchronize gave CUDA_ERROR_ILLEGAL_ADD"):
        cuda.launch(axpy, 6, 1.0, x.to_host().repeat(2), ByInterface(x, shape=(6,)))
    mock.fault, room, mock.room = 0, mock.room, 100
    with pytest.raises(MemoryError, match="CUDA_ERROR_OUT_OF_MEMORY"):
        cuda.launch(axpy, 1, 1.0, np.ones(99), np.ones(99))
    mock.room = room


@thorough
def test_more_blocks_than_a_grid_has(gpu):
    def kernel(index, out):
        out[index] += index[0]

    out = np.zeros((66000, 1), np.int32)
    cuda.launch(kernel, out.shape, out, block=(1, 1))
    assert (out[:, 0] == np.arange(66000)).all()


@thorough
def test_a_large_graph_and_a_deep_stack(gpu):
    def depth(link):
        return 0 if link is None else 1 + 2 * depth(link[0]) % 1000

    def kernel(at, chains, out):
        out[at] = depth(chains[at * 5000])

    chains = [[None] for _ in range(5001)]
    for _ in range(200):
        chains[0] = [chains[0]]
    out = np.zeros(2)
    cuda.launch(kernel, 2, chains, out, stack=20_000)
    assert out.tolist() == [depth(chains[0]), 1]
    assert gpu is None or gpu.stack > 20_000
    with pytest.raises(RecursionError, match="stack"):
        cuda.launch(kernel, 2, chains, out, stack=1000)


def test_ptx_keeps_floats_exact_and_names_each_memory():
    def kernel(at, table, x, y):
        tile, mine = cuda.shared(32, np.float32), cuda.local(40, np.float32)
        tile[at] = mine[at] = table[at] * x[at] + y[at]
        cuda.barrier()
        y[at] = np.sqrt(tile[31 - at]) / mine[at // 2]

    require_tools()
    x = np.ones(32, np.float32)
    for arch in ("sm_80", "sm_90"):
        ptx = cuda.ptx(kernel, 32, cuda.constant(x), x, x, arch=arch)
        assemble(ptx, [arch])
        assert f".target {arch}" in ptx
    floats = set(re.findall(r"\b(?:add|sub|mul|div|sqrt|fma|mad|rcp)\.\S*f32", ptx))
    assert floats == {"mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"}
    assert {"global", "shared", "const", "local"} <= set(re.findall(r"\bld\.(\w+)\.b32", ptx))


def test_bad_options():
    with pytest.raises(ValueError, match="`device` must be"):
        cuda.launch(axpy, 1, device="gpu")
    with pytest.raises(ValueError, match="`arch` must be"):
        cuda.ptx(axpy, 1, arch="sm_12")
    with pytest.raises(TypeError, match="must be a function"):
        cuda.launch(None, 1, device="cpu")
    with pytest.raises(TypeError, match="`stream` must be"):
        driver.stream_handle("default")


PROGRAM = """
import sys
import numpy as np
import unboxed

def double(at: int, values: np.ndarray):
    values[at] *= 2

if __name__ == "__main__":
    values = np.ones(3)
    unboxed.cuda.launch(double, 3, values, device="cpu")
    print(values, ".entry kernel_double" in unboxed.cuda.ptx(double, 3, values))
    try:
        unboxed.cuda.launch(double, 3, values)
    except unboxed.cuda.DeviceError as error:
        print(values, 'device="cpu"' in str(error), "unboxed.frontend" in sys.modules)
"""


@thorough
def test_in_a_new_process_with_no_gpu(tmp_path):
    def run(*words):
        command = [sys.executable, *words]
        return subprocess.check_output(command, text=True, env=os.environ | settings, cwd=tmp_path)

    settings = {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(ROOT / "src")}
    (tmp_path / "doubling.py").write_text(PROGRAM)
    assert run("doubling.py") == "[2. 2. 2.] True\n[2. 2. 2.] True True\n"
    assert run("doubling.py") == "[2. 2. 2.] True\n[2. 2. 2.] True False\n"
    words = "doubling.py:double", "0", "np.ones(3)", "--stage", "ptx", "--cpu", "sm_80"
    assert ".target sm_80" in run("-m", "unboxed", "ir", *words)


@thorough
def test_fastmath_is_the_kernels_own_choice():
    x = np.ones(4)
    assert "fma." not in cuda.ptx(axpy, 4, 2.0, x, x)
    assert "fma." in cuda.ptx(unboxed.jit(fastmath=True)(axpy), 4, 2.0, x, x)


def test_a_plain_kernel_has_threads_and_vectors_on_the_cpu():
    def run(x, y):
        cuda.launch(axpy, len(y), 2.0, x, y, device="cpu")

    text = unboxed.code(run, np.ones(4), np.ones(4))
    assert re.search(r"fadd <\d+ x double>", text) and "start_team" in text
    x, y = np.ones(70_001), np.zeros(100_000)
    with pytest.raises(IndexError) as caught:
        cuda.launch(axpy, len(y), 2.0, x, y, device="cpu")
    assert caught.value.thread_index == 70_001
    assert (y[:70_001] == 2).all()
