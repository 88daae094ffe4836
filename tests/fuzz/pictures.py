"""Text that says all about some values: their contents, and which objects are the same one."""

import ctypes
import functools
import zlib
from collections import deque
from types import GeneratorType

import numpy as np

_C_DATA = ctypes.Structure | ctypes.Union | ctypes.Array
_LONGEST_LISTED = 100


class Album:
    """Numbers each mutable object when it is first drawn, and keeps that number in later pictures.

    So a picture taken before a call and one after it show an object that was swapped for a copy.
    """

    def __init__(self):
        self._numbered, self._drawn = {}, set()

    def picture(self, *values):
        self._drawn.clear()
        return tuple(map(self._draw, values))

    def _draw(self, value):
        cls = type(value)
        if _is_plain(cls):
            return repr(value)
        if isinstance(value, tuple):
            return f"{cls.__name__}({self._items(value)})"
        if cls is np.ndarray:
            return _array(value)
        if isinstance(value, _C_DATA):
            return f"{cls.__name__}({bytes(value).hex()})"
        if cls is GeneratorType or callable(value):
            return "a generator" if cls is GeneratorType else "a function"
        number, _ = self._numbered.setdefault(id(value), (len(self._numbered), value))
        if number in self._drawn:
            return f"#{number}"
        self._drawn.add(number)
        return f"#{number}={cls.__name__}({self._contents(value)})"

    def _contents(self, value):
        if isinstance(value, set | frozenset):
            return ", ".join(sorted(map(self._draw, value)))
        if isinstance(value, list | deque):
            return self._items(value)
        pairs = value.items() if isinstance(value, dict) else sorted(vars(value).items())
        return ", ".join(f"{self._draw(key)}: {self._draw(item)}" for key, item in pairs)

    def _items(self, items):
        are_plain = all(map(_is_plain, set(map(type, items))))
        return ", ".join(map(repr if are_plain else self._draw, items))


@functools.lru_cache(maxsize=256)
def _is_plain(cls):
    """Whether `repr` says all that there is to say."""
    holders = tuple | list | deque | dict | set | frozenset | np.ndarray | GeneratorType
    is_callable = any("__call__" in vars(base) for base in cls.__mro__)
    return not (issubclass(cls, holders) or is_callable or cls.__repr__ is object.__repr__)


def _array(array):
    if array.size <= _LONGEST_LISTED:
        return f"array({array.tolist()}, {array.dtype}, {array.shape})"
    if array.dtype.kind == "f":  # a NaN may have any sign and payload
        array = np.where(array == array, array, np.nan)
    return f"array(checksum {zlib.crc32(array.tobytes())}, {array.dtype}, {array.shape})"
