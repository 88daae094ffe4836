"""Compares a launch with CPython's loop, and has ptxas check PTX."""

import copy
import importlib.util
import itertools
import os
import subprocess

import pytest
from oracle import shown

import unboxed
from unboxed import cuda


def require_tools():
    if not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.pathfinder")):
        pytest.skip("NVIDIA's wheels are missing: pip install 'unboxed[cuda]'")


def assemble(ptx, architectures=("sm_80", "sm_90")):
    from cuda.pathfinder import find_nvidia_binary_utility

    for architecture in architectures:
        command = [find_nvidia_binary_utility("ptxas"), f"-arch={architecture}", "-o", os.devnull]
        done = subprocess.run([*command, "-O1", "-"], input=ptx, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr


def in_python(kernel, size, *args):
    for index in itertools.product(*map(range, size)) if type(size) is tuple else range(size):
        kernel(index, *args)


def agree(device, kernel, size, *args, **options):
    """A launch must leave its arguments as CPython's loop does."""
    expected, found = copy.deepcopy(args), copy.deepcopy(args)
    in_python(kernel, size, *expected)
    assert cuda.launch(kernel, size, *found, device=device, **options) is None
    assert _shown(found) == _shown(expected)


def _shown(args):
    return [bytes(arg) if hasattr(arg, "_b_base_") else shown(arg) for arg in args]


def refusal(kernel, size, *args, **options):
    """The `CompileError` of a launch on the CPU, which the GPU's compiler must give too."""
    with pytest.raises(unboxed.CompileError) as on_cpu:
        cuda.launch(kernel, size, *args, device="cpu", **options)
    with pytest.raises(unboxed.CompileError) as on_gpu:
        cuda.ptx(kernel, size, *args)
    assert str(on_cpu.value) == str(on_gpu.value)
    return on_cpu.value
