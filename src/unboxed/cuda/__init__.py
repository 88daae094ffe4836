"""Runs a function for every index of a grid, on an NVIDIA GPU or on the CPU's threads.

A launch is a compiled call like any other, so guards, conversion and the cache are the usual ones.
`library` is its compiled side, and `compiler` makes the device's code from the same solved types.
The modules beside them talk to the driver, and import none of the compiler.
"""

from unboxed.cuda.arrays import DeviceArray, constant, to_device
from unboxed.cuda.driver import DeviceError, is_available
from unboxed.cuda.launching import launch, ptx
from unboxed.cuda.primitives import (
    atomic_add,
    atomic_and,
    atomic_compare_exchange,
    atomic_exchange,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xor,
    barrier,
    block_index,
    block_size,
    lane_index,
    local,
    shared,
    shuffle,
    shuffle_down,
    shuffle_up,
    shuffle_xor,
    thread_index,
)
from unboxed.cuda.protocol import CONSTANT, GLOBAL, LOCAL, SHARED, WARP_SIZE

__all__ = [
    "CONSTANT",
    "GLOBAL",
    "LOCAL",
    "SHARED",
    "WARP_SIZE",
    "DeviceArray",
    "DeviceError",
    "atomic_add",
    "atomic_and",
    "atomic_compare_exchange",
    "atomic_exchange",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_xor",
    "barrier",
    "block_index",
    "block_size",
    "constant",
    "is_available",
    "lane_index",
    "launch",
    "local",
    "ptx",
    "shared",
    "shuffle",
    "shuffle_down",
    "shuffle_up",
    "shuffle_xor",
    "thread_index",
    "to_device",
]
