"""The calls that we make of CUDA's driver API, through NVIDIA's bindings.

Each device is used through its primary context, which is the one that PyTorch, CuPy, JAX and Numba
use. It is pushed for the length of a launch, so the caller's own context is left as it was.
"""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from typing import Any

from unboxed.cuda.protocol import (
    CONSTANTS_SYMBOL,
    MOST_PAYLOAD_BYTES,
    NO_THREAD,
    OLDEST,
    PAYLOAD_AT,
)

RECORD_SIZE = PAYLOAD_AT + MOST_PAYLOAD_BYTES
#: Objects that fit here need no allocation, and are not sent again while they stay the same.
ARENA_SIZE = 64 << 10
#: How the two exchange protocols, and the driver too, name the default stream.
LEGACY_STREAM = 1

# Left alone, ptxas gives a recursive kernel nearly all 255, which halves the threads that can run.
_REGISTERS_IN_A_BLOCK, _REGISTERS_IN_A_THREAD = 64 << 10, 128
_LOG_SIZE = 4096
_TRY_THE_CPU = 'Pass device="cpu" to run the kernel on this machine\'s threads.'


class DeviceError(RuntimeError):
    """There is no usable GPU, or its driver has reported an error."""

    __module__ = "unboxed.cuda"


@functools.cache
def start() -> Any:
    """The bindings, once the driver has been found and started."""
    try:
        from cuda.bindings import driver as api
    except ImportError:
        raise DeviceError(
            f"a GPU needs NVIDIA's CUDA bindings: pip install 'unboxed[cuda]'. {_TRY_THE_CPU}"
        ) from None
    try:
        (status,) = api.cuInit(0)
    except RuntimeError as error:
        raise DeviceError(
            f"there is no CUDA GPU: NVIDIA's driver is not installed. {_TRY_THE_CPU}"
        ) from error
    if status:
        raise DeviceError(f"there is no usable CUDA GPU: cuInit gave {status.name}. {_TRY_THE_CPU}")
    return api


def is_available() -> bool:
    """Whether there is a GPU that kernels can be launched on."""
    try:
        device_at(0)
    except DeviceError:
        return False
    return True


def call(name: str, *args: Any) -> Any:
    """A function of the driver. Gives its first result, if it has any."""
    api = start()
    status, *results = getattr(api, name)(*args)
    if status:
        known, text = api.cuGetErrorString(status)
        message = f"{name} gave {status.name}" + ("" if known else f": {text.decode()}")
        is_full = status == api.CUresult.CUDA_ERROR_OUT_OF_MEMORY
        raise (MemoryError if is_full else DeviceError)(message)
    return results[0] if results else None


def ordinal_in(device: str) -> int:
    """The number of the GPU that a name such as "cuda:1" asks for, or -1 for any."""
    if device == "cuda":
        return -1
    kind, _, number = str(device).partition(":")
    if kind != "cuda" or not (number.isascii() and number.isdigit() and len(number) < 6):
        raise ValueError(f'`device` must be "cpu", "cuda" or "cuda:N", not {device!r}')
    return int(number)


def stream_handle(stream: Any) -> int:
    """The `CUstream` of an int, or of a stream of cuda.core, CuPy, Numba or PyTorch."""
    if stream is None:
        return LEGACY_STREAM
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or not 0 <= handle < 1 << 63:
        raise TypeError(f"`stream` must be a CUDA stream or its handle, not {stream!r}")
    return handle or LEGACY_STREAM


def ordinal_of(address: int) -> int:
    """The GPU that holds an address."""
    attribute = start().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", attribute, address))


class Device:
    """One GPU, and the little memory that every launch uses. `with` makes it this thread's."""

    def __init__(self, ordinal: int) -> None:
        self.api = start()
        if ordinal >= (count := call("cuDeviceGetCount")):
            raise DeviceError(f"there is no CUDA GPU {ordinal}: this machine has {count}")
        handle, names = call("cuDeviceGet", ordinal), self.api.CUdevice_attribute
        major, minor = (
            call("cuDeviceGetAttribute", name, handle)
            for name in (
                names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        if 10 * major + minor < int(OLDEST.__name__[3:]):
            raise DeviceError(f"this GPU is sm_{major}{minor}, and kernels need {OLDEST.__name__}")
        self._context = call("cuDevicePrimaryCtxRetain", handle)
        self._lock = threading.RLock()
        self._functions: dict[tuple[int, int], tuple[Any, Any]] = {}
        #: The bytes that the arena holds now.
        self.resident = b""
        with self:
            self.arena = self.allocate(ARENA_SIZE + RECORD_SIZE)
            self.record = self.arena + ARENA_SIZE
            alarm = call("cuMemHostAlloc", 8, self.api.CU_MEMHOSTALLOC_DEVICEMAP)
            self.alarm = ctypes.c_int64.from_address(int(alarm))
            self.alarm_address = int(call("cuMemHostGetDevicePointer", alarm, 0))
            self.clear_record(LEGACY_STREAM)

    def __enter__(self) -> None:
        self._lock.acquire()
        try:
            call("cuCtxPushCurrent", self._context)
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            self.api.cuCtxPopCurrent()
        finally:
            self._lock.release()

    def allocate(self, size: int) -> int:
        return int(call("cuMemAlloc", size))

    def free(self, address: int) -> None:
        """After a fault the context is lost, and this must not hide the first error."""
        self.api.cuMemFree(address)

    def send(self, address: int, source: Any, size: int, stream: int) -> None:
        call("cuMemcpyHtoDAsync", address, source, size, stream)

    def fetch_into(self, target: int, address: int, size: int, stream: int) -> None:
        call("cuMemcpyDtoHAsync", target, address, size, stream)
        call("cuStreamSynchronize", stream)

    def fetch(self, address: int, size: int, stream: int) -> Any:
        buffer = ctypes.create_string_buffer(size)
        self.fetch_into(ctypes.addressof(buffer), address, size, stream)
        return buffer

    def clear_record(self, stream: int) -> None:
        words = (ctypes.c_int64 * 2)(NO_THREAD, 0)
        self.send(self.record, ctypes.addressof(words), ctypes.sizeof(words), stream)
        call("cuStreamSynchronize", stream)
        self.alarm.value = 0

    def function(self, key: int, ptx: str, entry: str, threads: int) -> tuple[Any, Any]:
        """A module and its kernel, with few enough registers for a block of `threads`."""
        registers = min(_REGISTERS_IN_A_BLOCK >> (threads - 1).bit_length(), _REGISTERS_IN_A_THREAD)
        if (key, registers) not in self._functions:
            module = self._load(ptx, registers)
            self._functions[key, registers] = (
                module,
                call("cuModuleGetFunction", module, entry.encode()),
            )
        return self._functions[key, registers]

    def _load(self, ptx: str, registers: int) -> Any:
        names, log = self.api.CUjit_option, bytearray(_LOG_SIZE)
        options = {
            names.CU_JIT_ERROR_LOG_BUFFER: log,
            names.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: _LOG_SIZE,
            names.CU_JIT_MAX_REGISTERS: registers,
        }
        image = ptx.encode() + b"\0"
        try:
            return call("cuModuleLoadDataEx", image, len(options), [*options], [*options.values()])
        except DeviceError as error:
            error.add_note(log.partition(b"\0")[0].decode(errors="replace"))
            raise

    def constants_in(self, module: Any) -> int:
        return int(call("cuModuleGetGlobal", module, CONSTANTS_SYMBOL.encode()))

    def reserve_stack(self, size: int) -> None:
        """The driver sizes the stack by itself only for a kernel that has no recursion."""
        limit = self.api.CUlimit.CU_LIMIT_STACK_SIZE
        if call("cuCtxGetLimit", limit) < size:
            call("cuCtxSetLimit", limit, size)


_devices: dict[int, Device] = {}
_opening = threading.Lock()


def device_at(ordinal: int) -> Device:
    if ordinal not in _devices:
        with _opening:
            _devices[ordinal] = _devices.get(ordinal) or Device(ordinal)
    return _devices[ordinal]


def forget() -> None:
    """A child of `fork` cannot use its parent's contexts, and `cuInit` will tell it so."""
    start.cache_clear()
    _devices.clear()


os.register_at_fork(after_in_child=forget)
