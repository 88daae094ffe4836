"""Arrays as arguments: those that are on a GPU already, and those bound for constant memory."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import weakref
from typing import Any, NamedTuple

from unboxed.cuda import driver

# DLPack's numbers for devices, and the letters of NumPy for its kinds of number.
_DL_CPU, _DL_CUDA, _DL_PINNED, _DL_MANAGED = 1, 2, 3, 13
_DL_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_DL_READ_ONLY = 1
#: Arguments of these classes are passed as they are. NumPy's join them as they are met.
PLAIN_CLASSES: set[type] = {int, float, bool, tuple, list, type(None)}


class DeviceView(NamedTuple):
    """An array in a GPU's memory. `sample` has no items, and gives compiled code the type."""

    sample: Any
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writeable: bool


class Constant:
    def __init__(self, array: Any) -> None:
        self.array = array


class ConstantView(NamedTuple):
    """A `Constant` as it crosses to compiled code, which only an argument of `launch` does."""

    array: Any


def constant(array: Any) -> Any:
    """As an argument of `launch`: a read-only copy of a NumPy array, in constant memory."""
    return Constant(array)


class DeviceArray:
    """An array in C order that stays on a GPU between launches. `to_device` makes one."""

    __module__ = "unboxed.cuda"

    def __init__(self, shape: tuple[int, ...], dtype: Any, nbytes: int, ordinal: int) -> None:
        self.shape, self.dtype, self.nbytes = shape, dtype, nbytes
        self._device = device = driver.device_at(ordinal)
        with device:
            address = device.allocate(nbytes) if nbytes else 0
        weakref.finalize(self, _release, device, address, os.getpid()).atexit = False
        strides = _dense_strides(shape, dtype.itemsize)
        self._ordinal, self._view = ordinal, _view(dtype, address, shape, strides, True)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        described = {"shape": self.shape, "typestr": self.dtype.str, "descr": self.dtype.descr}
        return described | {"data": (self._view.address, False), "version": 3}

    def to_host(self) -> Any:
        """A NumPy array that holds a copy of the items."""
        array = sys.modules["numpy"].empty(self.shape, self.dtype)
        if self.nbytes:
            with self._device:
                address, stream = self._view.address, driver.LEGACY_STREAM
                self._device.fetch_into(array.ctypes.data, address, self.nbytes, stream)
        return array

    def __reduce__(self) -> Any:
        return to_device, (self.to_host(),)

    def __repr__(self) -> str:
        return f"<DeviceArray of {self.dtype}, shape {self.shape}, on cuda:{self._ordinal}>"


def _release(device: driver.Device, address: int, owner: int) -> None:
    if address and os.getpid() == owner:
        with device:
            device.free(address)


def to_device(array: Any, device: str = "cuda") -> DeviceArray:
    """A copy of an array on a GPU, which launches use in place."""
    import numpy as np

    items = np.asarray(array, order="C")
    if items.dtype.hasobject:
        raise TypeError("an array of Python objects cannot be copied to a GPU")
    made = DeviceArray(items.shape, items.dtype, items.nbytes, max(driver.ordinal_in(device), 0))
    if items.nbytes:
        with made._device:
            stream = driver.LEGACY_STREAM
            made._device.send(made._view.address, items.ctypes.data, items.nbytes, stream)
            driver.call("cuStreamSynchronize", stream)
    return made


def _is_plain(value: Any) -> bool:
    cls = type(value)
    if cls.__module__ == "numpy":
        PLAIN_CLASSES.add(cls)
    return cls in PLAIN_CLASSES or isinstance(value, type)


def _dlpack_device(value: Any) -> int | None:
    return int(value.__dlpack_device__()[0]) if hasattr(type(value), "__dlpack_device__") else None


def _has_interface(value: Any) -> bool:
    """This runs no `__getattr__` of the user's."""
    name = "__cuda_array_interface__"
    try:
        return hasattr(type(value), name) or name in object.__getattribute__(value, "__dict__")
    except AttributeError:
        return False


def for_cpu(value: Any) -> Any:
    """An argument, or NumPy's view of it if it is another library's array."""
    if _is_plain(value):
        return value
    if type(value) is Constant:
        return ConstantView(value.array)
    place = _dlpack_device(value)
    if place in (_DL_CPU, _DL_PINNED):
        import numpy as np

        # A subclass, such as a masked array, means more than its items.
        return value if isinstance(value, np.ndarray) else np.from_dlpack(value)
    if place is not None or _has_interface(value):
        raise TypeError(
            f'this {type(value).__name__} is in the memory of a GPU, which device="cpu" cannot '
            "reach. Copy it to the host first."
        )
    return value


class Loans:
    """The arrays on a GPU that one launch borrows. With no stream, only their types are wanted."""

    def __init__(self, stream: int | None) -> None:
        self.stream = stream
        self._ordinals: set[int] = set()
        #: A capsule that is never consumed releases its tensor when it dies.
        self._capsules: list[object] = []

    def for_gpu(self, value: Any) -> Any:
        if type(value) is DeviceArray:
            self._ordinals.add(value._ordinal)
            return value._view
        if _is_plain(value):
            return value
        place = _dlpack_device(value)
        if place in (_DL_CUDA, _DL_MANAGED):
            try:
                return self._from_dlpack(value)
            except BufferError:  # DLPack has no structures
                if not _has_interface(value):
                    raise
        elif place is not None or not _has_interface(value):
            return for_cpu(value)
        return self._from_interface(value.__cuda_array_interface__)

    def ordinal(self, asked: int) -> int:
        """The GPU to run on: the one asked for, or else the one that holds the arrays."""
        found = sorted((self._ordinals | {asked}) - {-1})
        if len(found) > 1:
            raise ValueError(
                f"a launch and its arrays must be on one GPU, not on {found[0]} and {found[1]}"
            )
        return found[0] if found else 0

    def _from_interface(self, described: dict[str, Any]) -> DeviceView:
        from numpy import dtype as dtype_of
        from numpy.lib.format import descr_to_dtype

        if described.get("mask") is not None:
            raise TypeError("a kernel cannot take an array that has a mask")
        dtype = dtype_of(described["typestr"])
        if dtype.kind == "V" and "descr" in described:
            dtype = descr_to_dtype(described["descr"])
        shape, (address, is_read_only) = tuple(described["shape"]), described["data"]
        if self.stream and address:
            self._ordinals.add(ordinal := driver.ordinal_of(address))
            if described.get("stream") not in (None, self.stream):
                with driver.device_at(ordinal):
                    driver.call("cuStreamSynchronize", described["stream"])
        strides = described.get("strides") or _dense_strides(shape, dtype.itemsize)
        return _view(dtype, address or 0, shape, strides, not is_read_only)

    def _from_dlpack(self, value: Any) -> DeviceView:
        """The producer makes our stream wait for its own work. A stream of -1 asks for no wait."""
        from numpy import dtype as dtype_of

        try:
            capsule = value.__dlpack__(stream=self.stream or -1, max_version=(1, 0))
        except TypeError:  # it is older than DLPack 1.0
            capsule = value.__dlpack__(stream=self.stream or -1)
        self._capsules.append(capsule)
        name, flags = _capsule_name(capsule), 0
        tensor = _Tensor.from_address(start := _capsule_pointer(capsule, name))
        if name == b"dltensor_versioned":
            versioned = _VersionedTensor.from_address(start)
            if versioned.major != 1:
                raise BufferError(f"version {versioned.major} of DLPack is not supported")
            tensor, flags = versioned.tensor, versioned.flags
        if tensor.code not in _DL_KINDS or tensor.lanes != 1 or tensor.bits % 8:
            raise TypeError(f"the items of this {type(value).__name__} have no NumPy dtype")
        dtype = dtype_of(f"{_DL_KINDS[tensor.code]}{tensor.bits // 8}")
        shape = tuple(tensor.shape[: tensor.rank])
        strides = _dense_strides(shape, dtype.itemsize)
        if tensor.strides:
            strides = tuple(dtype.itemsize * step for step in tensor.strides[: tensor.rank])
        self._ordinals.add(tensor.ordinal)
        return _view(dtype, tensor.data + tensor.offset, shape, strides, not flags & _DL_READ_ONLY)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32),
        ("ordinal", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _dense_strides(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    strides = []
    for extent in reversed(shape):
        strides.append(size)
        size *= max(extent, 1)
    return tuple(reversed(strides))


def _view(dtype: Any, address: int, shape: Any, strides: Any, writeable: bool) -> DeviceView:
    shape, strides = tuple(map(int, shape)), tuple(map(int, strides))
    require_aligned(alignment_of(dtype) or 1, address, shape, strides)
    is_packed = bool(shape) and (strides[-1] == dtype.itemsize or shape[-1] < 2)
    return DeviceView(_sample(dtype, len(shape), is_packed), address, shape, strides, writeable)


@functools.lru_cache(maxsize=256)
def _sample(dtype: Any, rank: int, is_packed: bool) -> Any:
    whole = sys.modules["numpy"].zeros((1,) * (rank - 1) + (4,) * bool(rank), dtype)
    return whole if is_packed or not rank else whole[..., ::2]


def alignment_of(dtype: Any) -> int:
    """What an address must be a multiple of for each field to be aligned, or 0 if none will do."""
    if not dtype.names:
        return int(dtype.alignment)
    fields = [(alignment_of(held), offset) for held, offset, *_ in dtype.fields.values()]
    if any(not needed or offset % needed or dtype.itemsize % needed for needed, offset in fields):
        return 0
    return max(needed for needed, _ in fields)


def require_aligned(needed: int, address: int, shape: Any = (), strides: Any = ()) -> None:
    """A GPU faults where an item is not aligned, and that ends the process's use of it."""
    steps = (step for extent, step in zip(shape, strides, strict=True) if extent > 1)
    if 0 not in shape and any(number % needed for number in (address, *steps)):
        raise ValueError(
            f"the items of an argument are not aligned to {needed} bytes, as a GPU needs. "
            "Pass a copy of it."
        )
